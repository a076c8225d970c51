// Load balancing over neighbour lists, by merge path (Merrill and Garland, 2016). The requested
// lists lie end to end as segments. Each takes one step to open and one per edge, so hubs are
// shared out and so are runs of empty lists. A warp takes a tile of consecutive steps, and needs
// only the number of lists that open before it to find its own lists and edges.
#pragma once

#include "cuda/primitives/launch.cuh"
#include "runtime/search.h"

namespace gb::cuda {

// How many lists open before each of the first tiles. The scan that lays out the lists notes this
// as it goes, which spares those tiles a search.
struct TileStarts {
  int64_t* opened = nullptr;
  int64_t count = 0;
  int step_bits = 0;  // of a tile

  static TileStarts take(Gpu& gpu, int64_t most_steps, int warp_steps) {
    const int64_t count = ceil_div(most_steps, warp_steps);
    return {gpu.scratch().take<int64_t>(count), count, bits_for(warp_steps)};
  }

  __device__ void mark(int64_t list, int64_t offset, int64_t size) const {
    const int64_t last = smaller((offset + list + size + 1) >> step_bits, count - 1);
    for (int64_t i = ((offset + list) >> step_bits) + 1; i <= last; ++i) opened[i] = list + 1;
  }
};

struct Segments {
  const int64_t* offsets;  // count + 1 running sums of the lists' sizes
  const int64_t* shifts;   // from an edge's slot among the requested ones to its place in the graph
  int64_t count;
  TileStarts tile_starts;

  __device__ int64_t edges() const { return offsets[count]; }
  __device__ int64_t opening_step(int64_t segment) const { return offsets[segment] + segment; }
  __device__ int64_t steps() const { return opening_step(count); }

  // How many lists open before the first step of a tile. The whole warp calls it.
  __device__ int64_t opened_before(int64_t step) const {
    if (step == 0) return 0;
    if (step >> tile_starts.step_bits < tile_starts.count)
      return tile_starts.opened[step >> tile_starts.step_bits];
    return warp_search(count + 1, [&](int64_t i) { return i == 0 || opening_step(i - 1) < step; });
  }
};

// Its edges are numbered from 0. The whole warp makes it, and calls for_each_edge.
class WarpTile {
 public:
  // The steps [begin, begin + size), given how many lists have opened before them.
  __device__ WarpTile(const Segments& segments, int64_t begin, int size, int64_t opened_before)
      : offsets_(segments.offsets + opened_before),
        shifts_(segments.shifts + opened_before),
        first_list_(opened_before),
        first_slot_(begin - opened_before) {
    for (unsigned inside = kAllLanes; inside == kAllLanes; opened_ += __popc(inside)) {
      const int64_t list = opened_before + opened_ + lane();
      if (list < segments.count) touch(segments.shifts + list);
      inside = __ballot_sync(kAllLanes,
                             list < segments.count && segments.opening_step(list) < begin + size);
    }
    edges_ = size - opened_;
  }

  __device__ int edges() const { return edges_; }
  __device__ int64_t slot(int edge) const { return first_slot_ + edge; }

  // Lists are numbered from the first that opens here; -1 is the one that was open already.
  __device__ int lists_opened() const { return opened_; }
  __device__ int64_t segment(int list) const { return first_list_ + list; }
  __device__ int first_edge(int list) const {
    return list < 0 ? 0 : static_cast<int>(offsets_[list] - first_slot_);
  }
  __device__ int64_t source(int list, int edge) const { return slot(edge) + shifts_[list]; }

  __device__ int list_of(int edge) const {
    return partition_point(opened_, [&](int list) { return offsets_[list] <= slot(edge); }) - 1;
  }

  // Calls visit(edge, source, segment), a list at a time. That takes the fewest instructions, but
  // suits only visits that do not wait for memory.
  template <class Visit>
  __device__ void for_each_edge(Visit visit) const {
    for (int first = -1; first < opened_; first += kWarp) {
      const int list = first + lane();
      const int begin = list < opened_ ? first_edge(list) : edges_;
      const int end = list + 1 < opened_ ? first_edge(list + 1) : edges_;
      const int64_t own_shift = begin < end ? source(list, 0) : 0;
      for (unsigned waiting = __ballot_sync(kAllLanes, begin < end); waiting != 0;
           waiting &= waiting - 1) {
        const int owner = first_of(waiting);
        const int bounds = from_lane(begin << 16 | end, owner);
        const int64_t shift = from_lane(own_shift, owner);
#pragma unroll 1
        for (int edge = (bounds >> 16) + lane(); edge < (bounds & 0xffff); edge += kWarp) {
          visit(edge, shift + edge, segment(first + owner));
        }
      }
    }
  }

 private:
  // Brings it into the L1 cache while the offsets are on their way too.
  static __device__ void touch(const int64_t* value) {
    asm volatile("prefetch.global.L1 [%0];" ::"l"(value));
  }

  const int64_t* offsets_;
  const int64_t* shifts_;
  int64_t first_list_;
  int64_t first_slot_;
  int opened_ = 0;
  int edges_;
};

// Calls visit(WarpTile) for every `size` steps. Warps take turns of `turn` steps, so that they stay
// close together: memory takes writes far faster along one front than in thousands of streams.
template <class Visit>
__device__ void for_each_warp_tile(const Segments& segments, int turn, int size, Visit visit) {
  const int64_t steps = segments.steps();
  for (int64_t first = warp_index() * turn; first < steps; first += warp_count() * turn) {
    int64_t opened = segments.opened_before(first);
    for (int64_t begin = first; begin < smaller(steps, first + turn); begin += size) {
      const WarpTile warp_tile(segments, begin,
                               static_cast<int>(smaller<int64_t>(steps - begin, size)), opened);
      visit(warp_tile);
      opened += warp_tile.lists_opened();
    }
  }
}

}  // namespace gb::cuda
