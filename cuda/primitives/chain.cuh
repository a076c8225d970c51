// Lets the tiles of one launch learn the sum of all tiles before them. Tiles form groups of one for
// each thread of a block. A tile reads the sums of its group's earlier tiles all at once, and the
// last of a group passes on the whole total: so the wait is one round trip, not one per tile.
//
// Every earlier tile must have started, as blocks do in order of their index.
#pragma once

#include "cuda/primitives/launch.cuh"

namespace gb::cuda {

struct Offsets {
  int64_t own;  // of this warp
  int64_t end;  // of the whole tile
};

class Chain {
 public:
  Chain(Gpu& gpu, int64_t tiles) : board_(gpu.sum_board(tiles)) {}

  // By the whole block, whose size is a power of two; `sum` is the warp's. meanwhile() runs
  // after a barrier, while the earlier tiles catch up.
  template <class Meanwhile>
  __device__ Offsets place(int64_t tile, int64_t sum, Meanwhile meanwhile) const {
    __shared__ int64_t warp_sums[kWarp];
    __shared__ int64_t earlier_sums[kWarp];
    const int warp = static_cast<int>(threadIdx.x) / kWarp;
    const bool is_warp = lane() < blockDim.x / kWarp;
    if (lane() == 0) warp_sums[warp] = sum;
    __syncthreads();
    const int64_t sums = warp_prefix_sum(is_warp ? warp_sums[lane()] : 0);
    const int64_t total = from_lane(sums, kWarp - 1);
    const auto in_group = static_cast<unsigned>(tile) & (blockDim.x - 1);
    const bool last = in_group == blockDim.x - 1;
    if (threadIdx.x == 0 && !last) publish(tile, total);
    meanwhile();

    const bool reads = threadIdx.x <= in_group && threadIdx.x < tile;
    const int64_t read = warp_sum(reads ? await(tile - 1 - threadIdx.x) : 0);
    if (lane() == 0) earlier_sums[warp] = read;
    __syncthreads();
    const int64_t before = warp_sum(is_warp ? earlier_sums[lane()] : 0);
    if (threadIdx.x == 0 && last) publish(tile, before + total);
    return {before + from_lane(sums, warp) - sum, before + total};
  }

 private:
  // Each half carries the launch's tag, so no fence is needed and the board is never cleared.
  __device__ void publish(int64_t tile, uint64_t sum) const {
    asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(board_.words + 2 * tile),
                 "l"(sum << 32 | board_.tag), "l"(sum >> 32 << 32 | board_.tag));
  }

  __device__ int64_t await(int64_t tile) const {
    for (uint64_t low = 0, high = 0;;) {
      asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
                   : "=l"(low), "=l"(high)
                   : "l"(board_.words + 2 * tile));
      if (static_cast<uint32_t>(low) == board_.tag && static_cast<uint32_t>(high) == board_.tag) {
        return static_cast<int64_t>(high >> 32 << 32 | low >> 32);
      }
    }
  }

  SumBoard board_;
};

}  // namespace gb::cuda
