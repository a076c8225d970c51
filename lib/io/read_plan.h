// Turns row ids into few, ascending reads: rows are sorted, and repeats and near neighbours share
// one read.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/arena.h"
#include "runtime/array.h"

namespace gb::io {

struct Want {
  int64_t row;
  int64_t position;  // in the request
};

inline int64_t checked_row(const Ids& ids, int64_t i, int64_t rows) {
  if (!in_range(ids[i], rows)) throw_fault({FaultKind::kRowRange, i, ids[i], rows});
  return ids[i];
}

// Returns the wants ordered by row, in their own memory or in scratch. Their own keeps them all.
std::span<Want> sort_by_row(Arena& scratch, std::span<Want> wants, int64_t rows);

// Row r's bytes are at offset + r * stride.
struct Pieces {
  int64_t offset;
  int64_t stride;
  int64_t bytes;

  int64_t start(int64_t row) const { return offset + row * stride; }
};

struct MergeRule {
  int64_t alignment;  // of a read's offset and length
  int64_t max_gap;    // unwanted bytes between two rows of one read; negative: never merge
  int64_t max_bytes;  // at least one padded piece
};

struct Extent {
  std::span<const Want> wants;
  int64_t offset;
  int64_t length;  // aligned, so it may pass the end of the file
  int64_t needed;  // the bytes that must arrive
};

// The read that serves as many of the first wants as the rule allows.
Extent next_extent(std::span<const Want> sorted, const Pieces& pieces, const MergeRule& rule);

}  // namespace gb::io
