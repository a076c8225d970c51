// Load balancing over neighbour lists. A warp takes any range of steps (see graph/segments.h),
// holds 32 lists at a time in its lanes, and hands each lane its edges with one reduction and one
// shuffle per 32 steps. It needs no shared memory and no barrier.
#pragma once

#include "cuda/primitives/launch.cuh"
#include "graph/segments.h"

namespace gb::cuda {

// One lane's share of kDepth * 32 consecutive steps; step u is 32 * u after the first.
template <int kDepth>
struct Steps {
  int64_t source[kDepth];  // the edge's position in the graph; negative if this step is no edge
  int list[kDepth];        // counted from first_segment
  bool opens[kDepth];
  int64_t first_step;
  int64_t first_segment;

  __device__ bool is_edge(int u) const { return source[u] >= 0; }
  __device__ int64_t segment(int u) const { return first_segment + list[u]; }
  // The edge's position among the requested edges.
  __device__ int64_t slot(int u) const {
    return (first_step - first_segment - 1) + (kWarp * u - list[u]);
  }
};

// Calls visit(Steps) for the steps [begin, end), with the whole warp converged.
template <int kDepth, class Visit>
__device__ void walk(const graph::Segments& segments, int64_t begin, int64_t end, Visit visit) {
  if (begin >= end) return;
  struct Group {
    int64_t opening;  // of this lane's list
    int64_t start;
    int64_t end;  // of all 32
  };
  const auto load = [&](int64_t first) {
    const int64_t own = first + lane();
    return Group{segments.opening_step(smaller(own, segments.count)),
                 segments.starts[smaller(own, segments.count - 1)],
                 segments.opening_step(smaller(first + kWarp, segments.count))};
  };

  int64_t first_segment =
      last_reached(segments.count, [&](int64_t i) { return segments.opening_step(i) <= begin; });
  Group next = load(first_segment);
  for (int64_t at = begin; at < end; first_segment += kWarp) {
    const Group group = next;
    next = load(first_segment + kWarp);
    const int64_t stop = smaller(end, group.end);
    const int64_t step_to_source = group.start - group.opening - 1;
    int current = from_lane(group.opening, 0) < at ? 0 : -1;
    for (; at < stop; at += kDepth * kWarp) {
      constexpr int64_t kSpan = kDepth * kWarp;
      const auto opening =
          static_cast<int>(larger<int64_t>(-1, smaller(group.opening - at, kSpan)));
      const auto remaining = static_cast<int>(smaller(stop - at, kSpan));
      Steps<kDepth> steps;
      steps.first_step = at + lane();
      steps.first_segment = first_segment;
#pragma unroll
      for (int u = 0; u < kDepth; ++u) {
        const unsigned openings = warp_or(opening >> 5 == u ? 1U << (opening & 31) : 0);
        const bool inside = u * kWarp + lane() < remaining;
        const bool opens = (openings >> lane() & 1) != 0;
        steps.list[u] = current + __popc(openings << (kWarp - 1 - lane()));
        current += __popc(openings);
        const int64_t source = from_lane(step_to_source, steps.list[u]) + steps.first_step;
        steps.source[u] = inside && !opens ? source + u * kWarp : -1;
        steps.opens[u] = inside && opens;
      }
      visit(steps);
    }
    at = stop;
  }
}

// This warp's share when the grid splits `steps` evenly, in multiples of `unit`.
struct Share {
  __device__ Share(int64_t steps, int64_t unit)
      : size(round_up(ceil_div(steps, warp_count()), unit)),
        begin(warp_index() * size),
        end(smaller(steps, begin + size)) {}

  int64_t size;
  int64_t begin;
  int64_t end;
};

}  // namespace gb::cuda
