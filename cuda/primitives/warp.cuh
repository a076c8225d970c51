// A thread's place in its warp and grid, and what the lanes of a warp do together. Every lane must
// reach a call that exchanges values.
#pragma once

#include <cstdint>

#include "runtime/portable.h"

namespace gb::cuda {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffffU;

__device__ inline int lane() { return static_cast<int>(threadIdx.x % kWarp); }
__device__ inline unsigned lanes_below() { return (1U << lane()) - 1; }
__device__ inline int first_of(unsigned bits) { return __ffs(static_cast<int>(bits)) - 1; }
__device__ inline int64_t thread_index() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline int64_t thread_count() { return int64_t{gridDim.x} * blockDim.x; }
__device__ inline int64_t warp_index() { return thread_index() / kWarp; }
__device__ inline int64_t warp_count() { return thread_count() / kWarp; }

template <class T>
__device__ T from_lane(T value, int source) {
  return __shfl_sync(kAllLanes, value, source);
}

template <class T>
__device__ T warp_sum(T value) {
  for (int step = kWarp / 2; step > 0; step /= 2) value += __shfl_xor_sync(kAllLanes, value, step);
  return value;
}

__device__ inline int warp_total(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(kAllLanes, value);
#else
  return warp_sum(value);
#endif
}

// Includes the lane's own value.
template <class T>
__device__ T warp_prefix_sum(T value) {
  for (int step = 1; step < kWarp; step *= 2) {
    const T below = __shfl_up_sync(kAllLanes, value, step);
    if (lane() >= step) value += below;
  }
  return value;
}

// The last i in [0, count) for which reached(i), which holds for 0 and for all up to some i.
// The whole warp searches, 32 ways at a time.
template <class Reached>
__device__ int64_t warp_search(int64_t count, Reached reached) {
  int64_t low = 0;
  while (count > 1) {
    const int64_t stride = (count + kWarp - 1) / kWarp;
    const int64_t ahead = lane() * stride;
    const unsigned votes = __ballot_sync(kAllLanes, ahead < count && reached(low + ahead));
    const int64_t skipped = (__popc(votes) - 1) * stride;
    low += skipped;
    count = smaller(stride, count - skipped);
  }
  return low;
}

__device__ inline unsigned warp_or(unsigned bits) {
#if __CUDA_ARCH__ >= 800
  return __reduce_or_sync(kAllLanes, bits);
#else
  for (int step = kWarp / 2; step > 0; step /= 2) bits |= __shfl_xor_sync(kAllLanes, bits, step);
  return bits;
#endif
}

__device__ inline unsigned warp_min(unsigned value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_min_sync(kAllLanes, value);
#else
  for (int step = kWarp / 2; step > 0; step /= 2)
    value = min(value, __shfl_xor_sync(kAllLanes, value, step));
  return value;
#endif
}

}  // namespace gb::cuda
