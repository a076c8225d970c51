// Reduces each column's edges, in two passes over the chunks of chunks.h. The first reduces the
// later chunks of long columns into partial results. The second reduces each column's first chunk,
// merges the column's partial results in order, and finishes it.
//
// A reduction has kValues slices of state and these methods:
//   start(state, place)                 sets the state of no edges
//   fold(state, chunk, place, faults)   adds a chunk's edges
//   merge(state, later, place)          adds a later chunk's state
//   finish(state, chunk, place)         writes the column's result
//   prefetch(edge, width)               tells a CPU what that edge will read, if it takes rows
#pragma once

#include "aggregate/chunks.h"
#include "aggregate/slices.h"

#ifdef __CUDA_ARCH__
// Four rows are in flight for each thread.
#define GB_UNROLL_EDGES _Pragma("unroll 4")
#else
#define GB_UNROLL_EDGES
#endif

namespace gb::aggregate {

template <class Reduction>
struct Pass {
  Csc graph;
  Shape shape;
  Reduction reduction;
  Table<float> partials;  // by tile
  bool later;

  int64_t units() const { return later ? tiles_of(graph) : graph.num_dst; }

  template <class Faults>
  GB_HD Chunk chunk(int64_t unit, const Faults& faults) const {
    return later ? later_chunk(graph, unit, faults) : first_chunk(graph, unit, faults);
  }

  template <int N, class Faults>
  GB_HD void run(const Chunk& chunk, Place place, const Faults& faults) const {
    constexpr int kValues = Reduction::kValues;
    Slice<N> state[kValues];
    reduction.start(state, place);
    reduction.fold(state, chunk, place, faults);
    if (later) {
      for (int v = 0; v < kValues; ++v)
        partials.store(chunk.begin / kChunk, {v * shape.width() + place.first, 0, place.long_size},
                       state[v]);
      return;
    }
    const int64_t end = chunk.whole.start + chunk.whole.size;
    GB_UNROLL_EDGES
    for (int64_t begin = chunk.end; begin < end; begin += kChunk) {
      Slice<N> partial[kValues];
      for (int v = 0; v < kValues; ++v) {
        const auto held = partials.load<N>(begin / kChunk, v * shape.width() + place.first);
        for (int i = 0; i < place.size<N>(); ++i) partial[v].at[i] = held[i];
      }
      reduction.merge(state, partial, place);
    }
    reduction.finish(state, chunk, place);
  }
};

// A pass as an element-wise step. Neighbouring threads take neighbouring slices of one chunk, so
// they read each id together and each row as a whole.
template <class Reduction, int N>
struct BySlice {
  Pass<Reduction> pass;
  int64_t lanes;  // the threads of a chunk, which take its slices in turns

  int64_t items() const { return pass.units() * lanes; }

  template <class Faults>
  GB_HD void operator()(int64_t item, const Faults& faults) const {
    const int64_t unit = item / lanes;
    const Chunk chunk = pass.chunk(unit, faults);
    if (pass.later && chunk.begin == chunk.end) return;
    for (int64_t first = (item - unit * lanes) * N; first < pass.shape.width(); first += lanes * N)
      pass.template run<N>(chunk, {first, first / pass.shape.per_head}, faults);
  }
};

}  // namespace gb::aggregate
