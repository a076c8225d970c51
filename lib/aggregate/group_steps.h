// The element-wise steps that put a batch's edges in order of destination.
#pragma once

#include "runtime/array.h"
#include "runtime/atomics.h"
#include "runtime/search.h"

namespace gb::aggregate {

// Outputs may be absent, and so may `src`.
struct GroupJob {
  Ids src;
  Ids dst;
  int64_t num_src;
  int64_t num_dst;
  int64_t loops;
  Ids indptr;
  Ids sources;
  Ids destinations;
  Ids edge_ids;

  // Where faults do not throw, a bad id stands as the nearest good one. Edges that are in order
  // stay so, and still fill every slot, which the caller's queued work may use as an index.
  template <class Faults>
  static GB_HD int64_t checked(const Ids& ends, int64_t e, int64_t limit, FaultKind kind,
                               const Faults& faults) {
    if (in_range(ends[e], limit)) return ends[e];
    faults.raise({kind, e, ends[e], limit});
    return larger<int64_t>(smaller(ends[e], limit - 1), 0);
  }
  template <class Faults>
  GB_HD int64_t source(int64_t e, const Faults& faults) const {
    return src.present() ? checked(src, e, num_src, FaultKind::kSourceRange, faults) : 0;
  }
  template <class Faults>
  GB_HD int64_t destination(int64_t e, const Faults& faults) const {
    return checked(dst, e, num_dst, FaultKind::kDestinationRange, faults);
  }
  GB_HD bool falls_at(int64_t e) const { return e > 0 && dst[e] < dst[e - 1]; }
};

struct FindDisorder {
  GroupJob job;
  uint32_t* in_order;  // cleared if they are not

  template <class Faults>
  GB_HD void operator()(int64_t e, const Faults& faults) const {
    job.source(e, faults);
    job.destination(e, faults);
    if (job.falls_at(e) && atomic_load(in_order) != 0) atomic_and(in_order, 0U);
  }
};

struct LabelByDestination {
  GroupJob job;
  uint32_t* labels;

  template <class Faults>
  GB_HD void operator()(int64_t e, const Faults& faults) const {
    labels[e] = static_cast<uint32_t>(job.destination(e, faults));
  }
};

// Item i writes the i-th edge in the new order, and the start and any loop of column i.
struct WriteGroups {
  GroupJob job;
  Grouping sorted;  // null if the edges are in order as they are

  int64_t items() const { return larger(job.dst.count, job.indptr.count); }

  GB_HD void put(int64_t slot, int64_t source, int64_t destination, int64_t id) const {
    if (job.sources.present()) job.sources.set(slot, source);
    if (job.destinations.present()) job.destinations.set(slot, destination);
    if (job.edge_ids.present()) job.edge_ids.set(slot, id);
  }

  template <class Faults>
  GB_HD void operator()(int64_t i, const Faults& faults) const {
    const bool given = sorted.offsets == nullptr;
    const int64_t edges = job.dst.count;
    if (i < edges) {
      const int64_t e = given ? i : sorted.order[i];
      const int64_t source = job.source(e, faults);
      const int64_t column = job.destination(e, faults);
      if (given && job.falls_at(e))
        faults.raise({FaultKind::kDestinationFalls, e, job.dst[e], job.dst[e - 1]});
      put(i + smaller(column + 1, job.loops), source, column, e);
    }
    if (i < job.indptr.count) {
      int64_t start = smaller(i, job.loops);
      if (given) {
        if (i > 0) start += partition_point(edges, [&](int64_t e) { return job.dst[e] < i; });
      } else {
        start += sorted.offsets[i];
      }
      job.indptr.set(i, start);
      if (i < job.loops) put(start, i, i, edges + i);
    }
  }
};

}  // namespace gb::aggregate
