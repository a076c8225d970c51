// The steps that a graph attention layer has beside a softmax and a weighted sum.
#pragma once

#include "aggregate/reductions.h"

namespace gb::aggregate {

// A value for each node and head. They are too few to be worth a kernel for each dtype.
struct Scores {
  Rows rows;
  gb_dtype dtype;

  GB_HD bool present() const { return rows.data != nullptr; }

  template <class Element>
  GB_HD Element& at(int64_t node, int64_t head) const {
    return reinterpret_cast<Element*>(rows.row(node))[head];
  }

  GB_HD float get(int64_t node, int64_t head) const {
    if (dtype == GB_FLOAT16) return widen(at<Half>(node, head));
    if (dtype == GB_BFLOAT16) return widen(at<BFloat16>(node, head));
    return at<float>(node, head);
  }

  GB_HD void set(int64_t node, int64_t head, float value) const {
    if (dtype == GB_FLOAT16) return narrow(value, at<Half>(node, head));
    if (dtype == GB_BFLOAT16) return narrow(value, at<BFloat16>(node, head));
    narrow(value, at<float>(node, head));
  }
};

struct EdgeScores {
  Csc graph;
  Scores of_sources;
  Scores own;
  float negative_slope;

  GB_HD float sum(int64_t source, int64_t column, int64_t head) const {
    return of_sources.get(source, head) + (own.present() ? own.get(column, head) : 0.0F);
  }
  GB_HD float slope(float sum) const { return sum > 0 ? 1.0F : negative_slope; }
};

struct WriteScore {
  EdgeScores scores;
  bool first_loop_only;
  Table<float> out;

  template <class Faults>
  GB_HD void inside(int64_t column, int64_t e, int64_t head, const Faults& faults) const {
    const int64_t source = scores.graph.indices[e];
    float score = kNaN;
    if (first_loop_only && source == column && e != scores.graph.indptr[column]) {
      score = -kInfinity;
    } else if (scores.graph.check_neighbour(e, source, faults)) {
      const float sum = scores.sum(source, column, head);
      score = sum * scores.slope(sum);
    }
    out.row(e)[head] = score;
  }
  GB_HD void outside(int64_t /*e*/, int64_t /*head*/) const {}
};

// From the gradient of an edge's score to that of the sum of its ends' scores, in place.
struct ApplySlope {
  EdgeScores scores;
  const int32_t* columns;
  int64_t heads;
  Table<float> gradients;

  GB_HD void operator()(int64_t item) const {
    const int64_t e = item / heads;
    const int64_t head = item - e * heads;
    const int64_t source = scores.graph.indices[e];
    if (in_range(columns[e], scores.graph.num_dst) && in_range(source, scores.graph.num_src))
      gradients.row(e)[head] *= scores.slope(scores.sum(source, columns[e], head));
  }
};

struct ApplyFactor {
  Table<float> from;
  Table<float> factors;
  int64_t heads;
  Table<float> to;

  GB_HD void operator()(int64_t item) const {
    const int64_t e = item / heads;
    const int64_t head = item - e * heads;
    to.row(e)[head] = from.row(e)[head] * factors.row(e)[head];
  }
};

// For each column and head, the sum of its edges' values.
struct SumOfEdges : Summed {
  Table<float> values;
  const uint32_t* edges;  // each one's row of `values`, or null if those are in order
  Scores out;

  template <class Faults>
  GB_HD void fold(Slice<1>* sum, const Chunk& chunk, Place place, const Faults&) const {
    GB_UNROLL_EDGES
    for (int64_t e = chunk.begin; e < chunk.end; ++e)
      sum->at[0] += values.row(edges != nullptr ? edges[e] : e)[place.head];
  }

  GB_HD void finish(Slice<1>* sum, const Chunk& chunk, Place place) const {
    out.set(chunk.column, place.head, sum->at[0]);
  }
};

}  // namespace gb::aggregate
