// Moves rows between computed addresses, in the widest words that their alignment allows. Threads
// cover the words of consecutive rows, so short and long rows both fill every warp. From pinned
// memory, each row is padded out to whole 128-byte lines and rows go in address order.
#pragma once

#include <initializer_list>

#include "cuda/primitives/launch.cuh"

namespace gb::cuda::rows {

constexpr int kDepth = 4;  // loads in flight per thread
constexpr int kTileWords = kBlock * kDepth;
constexpr int kLineBytes = 128;
constexpr int64_t kPinnedBlocks = 64;  // enough requests in flight to fill the link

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
__global__ void __launch_bounds__(kBlock) move_rows_kernel(Shape shape, Locate locate) {
  wait_for_prior_grid(!shape.over_pcie);
  const int64_t words = shape.rows * shape.row_words;
  for (int64_t tile = int64_t{blockIdx.x} * kTileWords; tile < words;
       tile += int64_t{gridDim.x} * kTileWords) {
    // One 64-bit division for the tile leaves 32-bit ones for its words.
    const int64_t first_row = tile / shape.row_words;
    const int64_t first_word = tile - first_row * shape.row_words;
    const auto in_first =
        static_cast<uint32_t>(smaller<int64_t>(shape.row_words - first_word, kTileWords));
    const auto in_others = static_cast<uint32_t>(smaller<int64_t>(shape.row_words, kTileWords));
    const Word* from[kDepth];
    Word* to[kDepth];
#pragma unroll
    for (int u = 0; u < kDepth; ++u) {
      const uint32_t index = u * kBlock + threadIdx.x;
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

// A model that runs beside a gather over PCIe loses every multiprocessor that the gather touches,
// so this kernel fills the link from a few. Each lane locates one row, and the warp then covers
// those rows' words with many loads in flight, passing the addresses by shuffles.
constexpr int kLeanThreads = 1024;
constexpr int kLeanDepth = 8;
constexpr int64_t kMostLeanWords = 1024;  // of a row; longer ones would leave most warps idle
constexpr int64_t kLeanBlocks =
    6;  // for 16-byte words: four just fill PCIe 5 when nothing else runs

template <class Word, class Locate>
__global__ void __launch_bounds__(kLeanThreads) move_rows_lean(Shape shape, Locate locate) {
  wait_for_prior_grid(!shape.over_pcie);
  const auto row_words = static_cast<int>(shape.row_words);
  const auto row_bytes = static_cast<unsigned>(shape.row_bytes);
  const int warp_rows = min(kWarp, static_cast<int>(kMostLeanWords) / row_words);
  const uint64_t reciprocal = (uint64_t{1} << 32) / row_words + 1;  // exact for these few words
  for (int64_t first = warp_index() * warp_rows; first < shape.rows;
       first += warp_count() * warp_rows) {
    const Move own =
        lane() < warp_rows && first + lane() < shape.rows ? locate(first + lane()) : Move{};
    for (int index = lane(); index - lane() < warp_rows * row_words; index += kLeanDepth * kWarp) {
      Word values[kLeanDepth];
      int places[kLeanDepth];  // byte * 32 + row, or -1 for no word
#pragma unroll
      for (int u = 0; u < kLeanDepth; ++u) {
        const auto row = static_cast<int>((index + u * kWarp) * reciprocal >> 32);
        const intptr_t from = from_lane(reinterpret_cast<intptr_t>(own.from), row);
        const unsigned byte =
            (index + u * kWarp - row * row_words) * sizeof(Word) - (from & shape.line_mask);
        const bool inside = row < warp_rows && from != 0 && byte < row_bytes;
        places[u] = inside ? static_cast<int>(byte) * kWarp + row : -1;
        if (inside) values[u] = *reinterpret_cast<const Word*>(from + byte);
      }
#pragma unroll
      for (int u = 0; u < kLeanDepth; ++u) {
        const intptr_t to = from_lane(reinterpret_cast<intptr_t>(own.to), places[u] & (kWarp - 1));
        if (places[u] >= 0) *reinterpret_cast<Word*>(to + places[u] / kWarp) = values[u];
      }
    }
  }
}

// Whether a move from pinned memory may take much of the GPU, as one whose caller only waits for
// it.
enum class Footprint { kAny, kLean };

template <Footprint kFootprint, class Word, class Queue, class Locate>
void move_words(Queue& queue, const Shape& shape, const Locate& locate) {
  // Narrow words carry too few bytes for so few blocks.
  if constexpr (kFootprint == Footprint::kLean && sizeof(Word) >= 4) {
    if (shape.line_mask != 0 && shape.row_words <= kMostLeanWords) {
      const int64_t block_rows =
          kLeanThreads / kWarp * std::min<int64_t>(kWarp, kMostLeanWords / shape.row_words);
      const int64_t blocks =
          std::min<int64_t>(ceil_div(shape.rows, block_rows), kLeanBlocks * 16 / sizeof(Word));
      return launch(queue, move_rows_lean<Word, Locate>, {blocks, kLeanThreads}, shape, locate);
    }
  }
  const int64_t blocks = ceil_div(shape.rows * shape.row_words, kTileWords);
  launch(queue, move_rows_kernel<Word, Locate>,
         {std::min<int64_t>(blocks, shape.over_pcie ? kPinnedBlocks : INT32_MAX)}, shape, locate);
}

// The largest power of two, up to `most`, that divides them all.
inline int64_t common_alignment(std::initializer_list<int64_t> values, int64_t most) {
  for (const int64_t value : values) most |= value;
  return most & -most;
}

inline int64_t address(const void* data) { return reinterpret_cast<intptr_t>(data); }

// `from` gives the sources' size, alignment and memory; each target is a multiple of `to_step`.
template <Footprint kFootprint = Footprint::kAny, class Queue, class Locate>
void move(Queue& queue, int64_t rows, const Rows& from, int64_t to_step, Locate locate) {
  if (from.row_bytes == 0) return;
  const int64_t word_bytes =
      common_alignment({address(from.data), from.stride, from.row_bytes, to_step}, 16);
  Shape shape{rows, from.row_bytes, from.row_bytes / word_bytes, 0, from.pinned()};
  if (from.pinned() && from.row_bytes > kLineBytes / 4) {
    const int64_t padding =
        kLineBytes - common_alignment({address(from.data), from.stride}, kLineBytes);
    shape.row_words = round_up(from.row_bytes + padding, kLineBytes) / word_bytes;
    shape.line_mask = kLineBytes - 1;
  }
  switch (word_bytes) {
    case 1: return move_words<kFootprint, uint8_t>(queue, shape, locate);
    case 2: return move_words<kFootprint, uint16_t>(queue, shape, locate);
    case 4: return move_words<kFootprint, uint32_t>(queue, shape, locate);
    case 8: return move_words<kFootprint, uint64_t>(queue, shape, locate);
    default: return move_words<kFootprint, uint4>(queue, shape, locate);
  }
}

}  // namespace gb::cuda::rows
