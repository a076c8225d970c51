#include "cuda/primitives/sort.cuh"

#include <cub/device/device_radix_sort.cuh>

#include "cuda/primitives/for_each.cuh"

namespace gb::cuda {

template <class Word>
Pairs<Word> sort_pairs(Gpu& gpu, Pairs<Word> pairs, int64_t count, int bits, Pairs<Word> spare) {
  if (count == 0 || bits == 0) return pairs;
  if (spare.keys == nullptr)
    spare = {gpu.scratch().take<Word>(count), gpu.scratch().take<Word>(count)};
  cub::DoubleBuffer<Word> keys(pairs.keys, spare.keys);
  cub::DoubleBuffer<Word> values(pairs.values, spare.values);
  size_t bytes = 0;
  const auto sort = [&](void* workspace) {
    check(cub::DeviceRadixSort::SortPairs(workspace, bytes, keys, values, static_cast<Word>(count),
                                          0, bits, static_cast<cudaStream_t>(gpu.stream())),
          "sort");
  };
  sort(nullptr);
  gpu.count_launch();
  sort(gpu.scratch().take<char>(static_cast<int64_t>(bytes)));
  return {keys.Current(), values.Current()};
}

template Pairs<uint32_t> sort_pairs(Gpu&, Pairs<uint32_t>, int64_t, int, Pairs<uint32_t>);
template Pairs<uint64_t> sort_pairs(Gpu&, Pairs<uint64_t>, int64_t, int, Pairs<uint64_t>);

VisitOrder address_order(Gpu& gpu, const Ids& ids, int64_t id_limit, int key_bits) {
  constexpr int64_t kWorthSorting = 4096;  // fewer random reads take less time than the sort
  if (!ids.present() || ids.count < kWorthSorting || ids.count > INT32_MAX) return {};
  const int bits = std::min(bits_for(id_limit), key_bits);
  const int shift = bits_for(id_limit) - bits;
  const Pairs<uint32_t> pairs{gpu.scratch().take<uint32_t>(ids.count),
                              gpu.scratch().take<uint32_t>(ids.count)};
  for_each(gpu, ids.count, [=] __device__(int64_t i) {
    pairs.keys[i] = static_cast<uint32_t>(ids[i] >> shift);
    pairs.values[i] = static_cast<uint32_t>(i);
  });
  return {sort_pairs(gpu, pairs, ids.count, bits).values};
}

}  // namespace gb::cuda
