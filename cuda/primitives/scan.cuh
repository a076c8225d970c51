// Running sums of computed sizes, in one launch and one pass.
#pragma once

#include <type_traits>

#include "cuda/primitives/for_each.cuh"
#include "cuda/primitives/look_back.cuh"

namespace gb::cuda {

// More than a GPU has threads, so that each should take several.
constexpr int64_t kManyItems = 300000;

// The host may know only a bound.
struct Count {
  int64_t most;
  const int64_t* actual = nullptr;
};

namespace scan_detail {

constexpr int kThreads = 512;

template <class Item>
__device__ auto size_of(const Item& item) {
  if constexpr (std::is_arithmetic_v<Item>) {
    return item;
  } else {
    return item.size;
  }
}

// Returns the sizes of the lanes below, and adds those of all lanes to `sum`.
template <class Size>
__device__ int64_t advance(int64_t& sum, Size size) {
  const int64_t before = sum;
  if constexpr (std::is_same_v<Size, bool>) {
    const unsigned votes = __ballot_sync(kAllLanes, size);
    sum += __popc(votes);
    return before + __popc(votes & lanes_below());
  } else {
    const int64_t sums = warp_prefix_sum<int64_t>(size);
    sum += from_lane(sums, kWarp - 1);
    return before + sums - size;
  }
}

template <int kItems, class Measure, class Emit, class Finish>
__global__ void __launch_bounds__(kThreads)
    scan_items(Count bound, LookBack look_back, const __grid_constant__ Measure measure,
               const __grid_constant__ Emit emit, const __grid_constant__ Finish finish) {
  wait_for_prior_grid();
  const int64_t count = bound.actual != nullptr ? *bound.actual : bound.most;
  const int64_t begin = int64_t{blockIdx.x} * kThreads * kItems;
  if (begin >= count && blockIdx.x > 0) return;
  const int64_t first = warp_index() * kWarp * kItems + lane();
  decltype(measure(first)) items[kItems]{};
#pragma unroll
  for (int u = 0; u < kItems; ++u) {
    if (first + u * kWarp < count) items[u] = measure(first + u * kWarp);
  }
  int64_t sum = 0;
  int64_t within[kItems];
#pragma unroll
  for (int u = 0; u < kItems; ++u) within[u] = advance(sum, size_of(items[u]));
  const Offsets offsets = look_back.exclusive_sum(blockIdx.x, sum, [] {});
#pragma unroll
  for (int u = 0; u < kItems; ++u) {
    if (first + u * kWarp < count) emit(first + u * kWarp, offsets.own + within[u], items[u]);
  }
  if (threadIdx.x == 0 && begin + kThreads * kItems >= count) finish(count, offsets.end);
}

}  // namespace scan_detail

// measure(i) gives a size, or an item with a `size`. emit(i, offset, item) then gets the sum of the
// sizes before it, and one thread calls finish(count, total). A thread takes `kItems` of them.
template <int kItems = 1, class Measure, class Emit, class Finish>
void running_sums(Gpu& gpu, Count count, Measure measure, Emit emit, Finish finish) {
  using namespace scan_detail;
  const int64_t tiles = std::max<int64_t>(ceil_div(count.most, kThreads * kItems), 1);
  launch(gpu, scan_items<kItems, Measure, Emit, Finish>, {tiles, kThreads}, count,
         LookBack(gpu, tiles), measure, emit, finish);
}

// Sets offsets[0..count] to the running sums of size(i), which may read offsets[i].
template <class Size>
void scan_sizes(Gpu& gpu, Count count, int64_t* offsets, Size size) {
  running_sums(
      gpu, count, size, [=] __device__(int64_t i, int64_t offset, int64_t) { offsets[i] = offset; },
      [=] __device__(int64_t end, int64_t total) { offsets[end] = total; });
}

}  // namespace gb::cuda
