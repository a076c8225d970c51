// Requested neighbour lists laid end to end, so that work can be split evenly whatever the degrees.
// Each list takes one step to open and one per edge: hubs are shared out, and so are runs of empty
// lists.
#pragma once

#include <cstdint>

#include "runtime/array.h"
#include "runtime/search.h"

namespace gb::graph {

struct Segments {
  const int64_t* offsets;  // count + 1 running sums of the lists' sizes
  const int64_t* starts;   // where each list begins in the graph
  int64_t count;

  int64_t edges() const { return offsets[count]; }
  int64_t opening_step(int64_t segment) const { return offsets[segment] + segment; }
  int64_t steps() const { return opening_step(count); }
};

// The part of one list that falls into a range of steps.
struct Piece {
  int64_t segment;
  int64_t source;  // its first edge in the graph
  int64_t slot;    // and among the requested edges
  int64_t size;
  bool opens;
};

// Visits the pieces in steps [begin, end), and prefetches coming lists from `per_edge`.
template <class Visit>
void for_each_piece(const Segments& segments, int64_t begin, int64_t end, const Rows& per_edge,
                    Visit&& visit) {
  constexpr int64_t kListsAhead = 4;
  constexpr int64_t kBytesAhead = 1024;  // of a list; by then the hardware follows it
  int64_t segment = partition_point(
      segments.count - 1, [&](int64_t s) { return segments.opening_step(s + 1) <= begin; });
  for (; segment < segments.count && segments.opening_step(segment) < end; ++segment) {
    if (segment + kListsAhead < segments.count) {
      const int64_t list = segment + kListsAhead;
      const int64_t size = segments.offsets[list + 1] - segments.offsets[list];
      const char* coming = per_edge.row(segments.starts[list]);
      for (int64_t byte = 0; byte < smaller(size * per_edge.stride + 63, kBytesAhead); byte += 64) {
        __builtin_prefetch(coming + byte, 0, 2);
      }
    }
    const int64_t first_edge = segments.opening_step(segment) + 1;
    const int64_t from = larger(begin, first_edge) - first_edge;
    const int64_t to = smaller(end, segments.opening_step(segment + 1)) - first_edge;
    visit(Piece{segment, segments.starts[segment] + from, segments.offsets[segment] + from,
                to - from, first_edge > begin});
  }
}

}  // namespace gb::graph
