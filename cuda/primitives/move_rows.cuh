// Moves rows between computed addresses, in the widest words that their alignment allows. Threads
// cover the words of consecutive rows, so short and long rows both fill every warp. From pinned
// memory, each row is padded out to whole 128-byte lines and rows go in address order.
#pragma once

#include <initializer_list>

#include "cuda/primitives/launch.cuh"

namespace gb::cuda::rows {

constexpr int kDepth = 4;  // loads in flight per thread
constexpr int kLineBytes = 128;
// Enough requests in flight to fill the link, on few multiprocessors: a model's kernels need all of
// one's registers, and so could not run beside many small blocks.
constexpr int kPinnedThreads = 1024;
inline int64_t pinned_blocks() { return getenv("GB_PB") ? atoi(getenv("GB_PB")) : 16; }
#define kPinnedBlocks pinned_blocks()

struct Move {
  const char* from;  // null to skip the row
  char* to;
};

struct Shape {
  int64_t rows;
  int64_t row_bytes;
  int64_t row_words;  // with any padding
  int line_mask;      // of the source address: the padding in front
  bool over_pcie;
};

template <class Word, class Locate>
__global__ void __launch_bounds__(kPinnedThreads) move_rows_kernel(Shape shape, Locate locate) {
  wait_for_prior_grid(!shape.over_pcie);
  const int tile_words = static_cast<int>(blockDim.x) * kDepth;
  const int64_t words = shape.rows * shape.row_words;
  for (int64_t tile = int64_t{blockIdx.x} * tile_words; tile < words;
       tile += int64_t{gridDim.x} * tile_words) {
    // One 64-bit division for the tile leaves 32-bit ones for its words.
    const int64_t first_row = tile / shape.row_words;
    const int64_t first_word = tile - first_row * shape.row_words;
    const auto in_first =
        static_cast<uint32_t>(smaller<int64_t>(shape.row_words - first_word, tile_words));
    const auto in_others = static_cast<uint32_t>(smaller<int64_t>(shape.row_words, tile_words));
    const Word* from[kDepth];
    Word* to[kDepth];
#pragma unroll
    for (int u = 0; u < kDepth; ++u) {
      const uint32_t index = u * blockDim.x + threadIdx.x;
      const bool first = index < in_first;
      const int64_t row = first_row + (first ? 0 : 1 + (index - in_first) / in_others);
      const int64_t word = first ? first_word + index : (index - in_first) % in_others;
      const Move move = row < shape.rows ? locate(row) : Move{};
      const int64_t byte =
          word * int64_t{sizeof(Word)} - (reinterpret_cast<intptr_t>(move.from) & shape.line_mask);
      const bool inside = move.from != nullptr && in_range(byte, shape.row_bytes);
      from[u] = inside ? reinterpret_cast<const Word*>(move.from + byte) : nullptr;
      to[u] = reinterpret_cast<Word*>(move.to + byte);
    }
    Word values[kDepth];
#pragma unroll
    for (int u = 0; u < kDepth; ++u) {
      if (from[u] != nullptr) values[u] = *from[u];
    }
#pragma unroll
    for (int u = 0; u < kDepth; ++u) {
      if (from[u] != nullptr) *to[u] = values[u];
    }
  }
}

// The largest power of two, up to `most`, that divides them all.
inline int64_t common_alignment(std::initializer_list<int64_t> values, int64_t most) {
  for (const int64_t value : values) most |= value;
  return most & -most;
}

inline int64_t address(const void* data) { return reinterpret_cast<intptr_t>(data); }

// `from` gives the sources' size, alignment and memory; each target is a multiple of `to_step`.
template <class Queue, class Locate>
void move(Queue& queue, int64_t rows, const Rows& from, int64_t to_step, Locate locate) {
  const int64_t word_bytes =
      common_alignment({address(from.data), from.stride, from.row_bytes, to_step}, 16);
  Shape shape{rows, from.row_bytes, from.row_bytes / word_bytes, 0, from.pinned()};
  if (from.pinned() && from.row_bytes > kLineBytes / 4) {
    const int64_t padding =
        kLineBytes - common_alignment({address(from.data), from.stride}, kLineBytes);
    shape.row_words = round_up(from.row_bytes + padding, kLineBytes) / word_bytes;
    shape.line_mask = kLineBytes - 1;
  }
  const int threads = from.pinned() ? kPinnedThreads : kBlock;
  const Grid grid{std::min<int64_t>(ceil_div(rows * shape.row_words, threads * kDepth),
                                    from.pinned() ? kPinnedBlocks : INT32_MAX),
                  threads};
  switch (word_bytes) {
    case 1: return launch(queue, move_rows_kernel<uint8_t, Locate>, grid, shape, locate);
    case 2: return launch(queue, move_rows_kernel<uint16_t, Locate>, grid, shape, locate);
    case 4: return launch(queue, move_rows_kernel<uint32_t, Locate>, grid, shape, locate);
    case 8: return launch(queue, move_rows_kernel<uint64_t, Locate>, grid, shape, locate);
    default: return launch(queue, move_rows_kernel<uint4, Locate>, grid, shape, locate);
  }
}

}  // namespace gb::cuda::rows
