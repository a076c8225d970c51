// The element-wise steps of searching and building, written once. Worker::apply runs step(i) for
// each i on either back end.
#pragma once

#include "knn/scan_job.h"
#include "runtime/random.h"

namespace gb::knn::steps {

GB_HD bool is_finite(double value) { return fabs(value) < kNoKey; }

// The run that holds item i, given the runs' `count` + 1 offsets.
GB_HD int64_t run_of(const int64_t* offsets, int64_t count, int64_t i) {
  int64_t low = 0;
  for (int64_t high = count; high - low > 1;) {
    const int64_t middle = (low + high) / 2;
    (offsets[middle] <= i ? low : high) = middle;
  }
  return low;
}

struct ClearNeighbours {
  Neighbour* best;

  GB_HD void operator()(int64_t i) const { best[i] = Neighbour::none(); }
};

// Per result. There may be more columns than were searched for.
struct WriteResults {
  gb_metric metric;
  const Neighbour* best;
  int64_t k;
  int64_t columns;
  Rows distances;
  Rows ids;

  GB_HD void operator()(int64_t i) const {
    const int64_t query = i / columns;
    const int64_t column = i % columns;
    const Neighbour found = column < k ? best[query * k + column] : Neighbour::none();
    const double distance = reported_distance(metric, found.key);
    if (distances.row_bytes == 8 * columns) {
      reinterpret_cast<double*>(distances.row(query))[column] = distance;
    } else {
      reinterpret_cast<float*>(distances.row(query))[column] = static_cast<float>(distance);
    }
    Ids{ids.row(query), columns, ids.row_bytes == 4 * columns ? 4 : 8}.set(column, found.id);
  }
};

// Per dimension: a median of means over a few rows, which outliers do not move. Any centre gives
// the same results, and a good one gives tighter bounds.
struct FindCentre {
  Vectors data;
  float* centre;

  GB_HD void operator()(int64_t dim) const {
    constexpr int kGroups = 7;
    constexpr int kGroupRows = 8;
    float means[kGroups] = {};
    for (int i = 0; i < kGroups * kGroupRows; ++i) {
      means[i % kGroups] += data.at(Random(i + 1).below(data.count()), dim) / kGroupRows;
    }
    centre[dim] = 0;
    for (const float mean : means) {
      int below = 0;
      int above = 0;
      for (const float other : means) {
        below += static_cast<int>(other < mean);
        above += static_cast<int>(other > mean);
      }
      if (is_finite(mean) && larger(below, above) <= kGroups / 2) centre[dim] = mean;
    }
  }
};

// Per element: the chosen rows, or else all of them, as packed floats.
struct WidenRows {
  Vectors from;
  Ids chosen;
  float* to;

  GB_HD void operator()(int64_t i) const {
    const int64_t row = i / from.dims;
    to[i] = from.at(chosen.or_position(row), i - row * from.dims);
  }
};

// One row from each of `count` equal strata, with the strata in scattered order.
struct DrawSample {
  int64_t rows;
  int64_t count;
  int64_t step;
  Random random;
  int64_t* chosen;

  GB_HD void operator()(int64_t i) const {
    const int64_t stratum = (i * step + random.below(count)) % count;
    const int64_t begin = stratum * rows / count;
    chosen[i] = begin + random.at(i).below((stratum + 1) * rows / count - begin);
  }
};

// Per row. Rows of zeros, and those that are not finite, stay as they are.
struct Normalise {
  Vectors vectors;

  GB_HD void operator()(int64_t i) const {
    float* row = vectors.row<float>(i);
    double squares = 0;
    for (int64_t dim = 0; dim < vectors.dims; ++dim) squares += double{row[dim]} * row[dim];
    if (squares == 0 || !is_finite(squares)) return;
    const double scale = 1 / sqrt(squares);
    for (int64_t dim = 0; dim < vectors.dims; ++dim)
      row[dim] = static_cast<float>(row[dim] * scale);
  }
};

struct CopyFinite {
  const float* from;
  float* to;

  GB_HD void operator()(int64_t i) const { to[i] = is_finite(from[i]) ? from[i] : 0; }
};

// Per element of the centroids. An empty cluster keeps its own.
struct AverageClusters {
  Vectors rows;
  const uint32_t* members;
  const int64_t* offsets;
  float* centroids;

  GB_HD void operator()(int64_t i) const {
    const int64_t cluster = i / rows.dims;
    const int64_t dim = i - cluster * rows.dims;
    const int64_t begin = offsets[cluster];
    const int64_t end = offsets[cluster + 1];
    double sum = 0;
    for (int64_t m = begin; m < end; ++m) sum += rows.row<float>(members[m])[dim];
    if (end > begin) centroids[i] = static_cast<float>(sum / static_cast<double>(end - begin));
  }
};

// Per element of each split: moves a starved centroid next to a crowded one, a little towards one
// of its members, so that the two share that cluster from the next round on.
struct SplitClusters {
  struct Split {
    int64_t starved;
    int64_t crowded;
    int64_t member;  // a place in `members`
  };

  Vectors rows;
  const uint32_t* members;
  const Split* splits;
  float* centroids;

  GB_HD void operator()(int64_t i) const {
    const Split split = splits[i / rows.dims];
    const int64_t dim = i % rows.dims;
    const double centroid = centroids[split.crowded * rows.dims + dim];
    const double member = rows.row<float>(members[split.member])[dim];
    centroids[split.starved * rows.dims + dim] =
        static_cast<float>(centroid + (member - centroid) / 64);
  }
};

// A row that matched no centroid gets the label `no_label`.
struct TakeLabels {
  const Neighbour* nearest;
  Ids positions;
  uint32_t no_label;
  uint32_t* labels;

  GB_HD void operator()(int64_t i) const {
    const int64_t id = nearest[i].id;
    labels[positions.or_position(i)] = id < 0 ? no_label : static_cast<uint32_t>(id);
  }
};

// The slots of runs laid end to end: run r has its items from starts[r] on.
struct ListSlots {
  const int64_t* offsets;
  const int64_t* starts;
  int64_t runs;
  int64_t* slots;

  GB_HD void operator()(int64_t i) const {
    const int64_t run = run_of(offsets, runs, i);
    slots[i] = starts[run] + i - offsets[run];
  }
};

struct PlaceIds {
  Ids given;  // absent: first_id + position
  int64_t first_id;
  Ids order;
  Ids slots;
  int64_t* ids;

  GB_HD void operator()(int64_t i) const {
    ids[slots[i]] = given.present() ? given[order[i]] : first_id + order[i];
  }
};

// Per query of a kNN graph: it probes its own segment.
struct ProbeOwnSegment {
  const int64_t* offsets;
  int64_t segments;
  int64_t first_row;
  Neighbour* probes;

  GB_HD void operator()(int64_t i) const {
    probes[i] = {0, run_of(offsets, segments, first_row + i)};
  }
};

// Per row: of its k + 1 nearest, the first k that are not itself. Without `indices` it counts them
// into `offsets`, and with them it writes at `offsets`.
struct KeepOthers {
  const Neighbour* best;
  int64_t k;
  int64_t first_row;
  int64_t* offsets;
  Ids indptr;
  Ids indices;
  int64_t first_edge;

  GB_HD void operator()(int64_t i) const {
    const int64_t start = indices.present() ? first_edge + offsets[i] : 0;
    int64_t kept = 0;
    for (int64_t rank = 0; rank <= k && kept < k; ++rank) {
      const int64_t id = best[i * (k + 1) + rank].id;
      if (id < 0 || id == first_row + i) continue;
      if (start + kept < indices.count) indices.set(start + kept, id);
      ++kept;
    }
    if (indices.present()) {
      indptr.set(first_row + i + 1, start + kept);
    } else {
      offsets[i] = kept;
    }
  }
};

}  // namespace gb::knn::steps
