// Running sums of computed sizes, in two launches, or one for a small count. Each block owns a
// stretch of the items: the first kernel sums the stretches and the second scans within them.
#pragma once

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "cuda/primitives/launch.cuh"

namespace gb::cuda {
namespace scan_detail {

constexpr int kThreads = 1024;
using BlockSum = cub::BlockReduce<int64_t, kThreads>;
using BlockScan = cub::BlockScan<int64_t, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;

template <class Size>
__global__ void __launch_bounds__(kThreads)
    measure(int64_t count, int64_t stretch, Size size, int64_t* sizes, int64_t* sums) {
  __shared__ BlockSum::TempStorage storage;
  const int64_t end = smaller(count, (blockIdx.x + 1) * stretch);
  int64_t sum = 0;
  for (int64_t i = blockIdx.x * stretch + threadIdx.x; i < end; i += kThreads) {
    sum += sizes[i] = size(i);
  }
  sum = BlockSum(storage).Sum(sum);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

// Without `sums` there is one block, which measures as it goes.
template <class Size, class Emit>
__global__ void __launch_bounds__(kThreads)
    accumulate(int64_t count, int64_t stretch, Size size, Emit emit, int64_t* offsets,
               const int64_t* sums) {
  __shared__ BlockScan::TempStorage storage;
  int64_t base = 0;
  int64_t offset = 0;
  if (blockIdx.x > 0) {
    BlockScan(storage).ExclusiveSum(threadIdx.x < blockIdx.x ? sums[threadIdx.x] : 0, offset, base);
  }
  const int64_t end = smaller(count, (blockIdx.x + 1) * stretch);
  for (int64_t tile = blockIdx.x * stretch; tile < end; tile += kThreads) {
    const int64_t i = tile + threadIdx.x;
    const int64_t own = i >= end ? 0 : sums != nullptr ? offsets[i] : size(i);
    int64_t tile_sum = 0;
    __syncthreads();
    BlockScan(storage).ExclusiveSum(own, offset, tile_sum);
    if (i < end) emit(i, offsets[i] = base + offset);
    base += tile_sum;
  }
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) emit(count, offsets[count] = base);
}

}  // namespace scan_detail

struct EmitNothing {
  __device__ void operator()(int64_t, int64_t) const {}
};

// Sets offsets[0..count] to the running sums of size(i), and calls emit(i, offsets[i]) for each.
// size(i) is called once, and may read offsets[i].
template <class Size, class Emit = EmitNothing>
void scan_sizes(Gpu& gpu, int64_t count, int64_t* offsets, Size size, Emit emit = {}) {
  using namespace scan_detail;
  const int64_t most = std::min(2 * gpu.traits().multiprocessors, kThreads);
  const int64_t stretch = round_up(ceil_div(std::max<int64_t>(count, 1), most), kThreads);
  const Grid grid{std::max<int64_t>(ceil_div(count, stretch), 1), kThreads};
  int64_t* sums = nullptr;
  if (grid.blocks > 1) {
    sums = gpu.scratch().take<int64_t>(grid.blocks);
    launch(gpu, measure<Size>, grid, count, stretch, size, offsets, sums);
  }
  launch(gpu, accumulate<Size, Emit>, grid, count, stretch, size, emit, offsets, sums);
}

}  // namespace gb::cuda
