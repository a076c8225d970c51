// A single-pass scan across the blocks of one launch, by decoupled look-back (Merrill and Garland,
// 2016). A block works on one tile, and needs the sum of all tiles before it.
//
// Tiles form groups of blockDim.x. Each publishes its own sum at once, except the last of a group,
// which publishes the sum of everything up to and including itself. So thread t of a tile reads the
// tile t + 1 places back, as far as the last of the previous group, and the block adds up what its
// threads read. The wait is one round trip per group, where the usual look-back may make many.
//
// A tile's status is written once, by its thread 0, and read by any later tile. Waiting is safe
// only if every earlier tile has started, as blocks do in order of their index.
#pragma once

#include "cuda/primitives/launch.cuh"

namespace gb::cuda {

struct Offsets {
  int64_t own;  // of this warp
  int64_t end;  // of the whole tile
};

class LookBack {
 public:
  LookBack(Gpu& gpu, int64_t tiles) : status_(gpu.tile_status(tiles)) {}

  // By the whole block, whose size is a power of two; `sum` is the warp's. meanwhile() runs
  // between the two barriers, while the earlier tiles catch up. Each barrier publishes one shared
  // array, and also keeps the next call's writes from the other one until all have read it.
  template <class Meanwhile>
  __device__ Offsets exclusive_sum(int64_t tile, int64_t sum, Meanwhile meanwhile) const {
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
  // Each half carries the launch's tag, so no fence is needed and the status is never cleared.
  __device__ void publish(int64_t tile, uint64_t sum) const {
    asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(status_.words + 2 * tile),
                 "l"(sum << 32 | status_.tag), "l"(sum >> 32 << 32 | status_.tag));
  }

  __device__ int64_t await(int64_t tile) const {
    for (uint64_t low = 0, high = 0;;) {
      asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
                   : "=l"(low), "=l"(high)
                   : "l"(status_.words + 2 * tile));
      if (static_cast<uint32_t>(low) == status_.tag && static_cast<uint32_t>(high) == status_.tag) {
        return static_cast<int64_t>(high >> 32 << 32 | low >> 32);
      }
    }
  }

  TileStatus status_;
};

}  // namespace gb::cuda
