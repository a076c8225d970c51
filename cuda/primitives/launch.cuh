#pragma once

#include <algorithm>

#include "cuda/runtime/status.cuh"
#include "runtime/gpu.h"

namespace gb::cuda {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffffU;
constexpr int kBlock = 256;

struct Grid {
  int64_t blocks;
  int threads = kBlock;
  int64_t shared_bytes = 0;
};

// Every kernel starts with this. From sm_90 on, a kernel may be launched while the one before it
// still runs, which hides about two microseconds between them, and waits for it here.
__device__ inline void follow_stream() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Always the most there is, since other threads may be launching this kernel with other sizes.
void allow_all_shared_memory(const void* kernel);

template <class... Params, class... Args>
void launch_on(Stream stream, bool early, void (*kernel)(Params...), Grid grid,
               const Args&... args) {
  constexpr int64_t kSharedBytesWithoutAsking = 32 << 10;  // 48 KiB, less the static share
  if (grid.blocks == 0) return;
  if (grid.shared_bytes > kSharedBytesWithoutAsking)
    allow_all_shared_memory(reinterpret_cast<const void*>(kernel));
  cudaLaunchAttribute overlap{cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{static_cast<unsigned>(grid.blocks),
                                  static_cast<unsigned>(grid.threads),
                                  static_cast<size_t>(grid.shared_bytes),
                                  static_cast<cudaStream_t>(stream),
                                  &overlap,
                                  early ? 1U : 0U};
  check(cudaLaunchKernelEx(&config, kernel, args...), "launch a kernel");
}

template <class... Params, class... Args>
void launch(Stream stream, void (*kernel)(Params...), Grid grid, const Args&... args) {
  launch_on(stream, false, kernel, grid, args...);
}

template <class... Params, class... Args>
void launch(Gpu& gpu, void (*kernel)(Params...), Grid grid, const Args&... args) {
  if (grid.blocks > 0) gpu.count_launch();
  launch_on(gpu.stream(), gpu.traits().code_architecture >= 90, kernel, grid, args...);
}

// As a kernel, which can overlap its neighbours as a memset cannot. The bytes are aligned to 16.
void fill_words(Gpu& gpu, void* data, uint32_t word, int64_t bytes);

// Enough blocks for `items`, but at most `per_multiprocessor` on each.
inline int64_t blocks_for(const Gpu& gpu, int64_t items, int64_t items_per_block,
                          int per_multiprocessor) {
  return std::min<int64_t>(ceil_div(items, items_per_block),
                           gpu.traits().multiprocessors * per_multiprocessor);
}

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
__device__ int64_t last_reached(int64_t count, Reached reached) {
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

__device__ inline void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

template <class Body>
__global__ void for_each_kernel(int64_t count, const __grid_constant__ Body body) {
  follow_stream();
  for (int64_t i = thread_index(); i < count; i += thread_count()) body(i);
}

// Calls body(i) for each i in [0, count).
template <class Body>
void for_each(Gpu& gpu, int64_t count, Body body) {
  launch(gpu, for_each_kernel<Body>, {blocks_for(gpu, count, kBlock, 32)}, count, body);
}

}  // namespace gb::cuda
