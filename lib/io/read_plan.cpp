#include "io/read_plan.h"

#include <algorithm>
#include <array>
#include <utility>

namespace gb::io {

std::span<Want> sort_by_row(Arena& scratch, std::span<Want> wants, int64_t rows) {
  constexpr int kDigitBits = 11;
  constexpr size_t kDigits = 1 << kDigitBits;
  if (wants.size() < kDigits / 8) {
    std::ranges::sort(wants, {}, &Want::row);
    return wants;
  }
  std::span<Want> other(scratch.take<Want>(std::ssize(wants)), wants.size());
  if (std::ranges::is_sorted(wants, {}, &Want::row)) return wants;
  for (int shift = 0; shift < bits_for(rows); shift += kDigitBits) {
    std::array<int64_t, kDigits> cursors{};
    for (const Want& want : wants) ++cursors[(want.row >> shift) % kDigits];
    int64_t total = 0;
    for (int64_t& cursor : cursors) total += std::exchange(cursor, total);
    for (const Want& want : wants) other[cursors[(want.row >> shift) % kDigits]++] = want;
    std::swap(wants, other);
  }
  return wants;
}

Extent next_extent(std::span<const Want> sorted, const Pieces& pieces, const MergeRule& rule) {
  const int64_t mask = rule.alignment - 1;
  const auto padded = [mask](int64_t end) { return (end + mask) & ~mask; };
  const int64_t offset = pieces.start(sorted[0].row) & ~mask;
  int64_t end = pieces.start(sorted[0].row) + pieces.bytes;
  size_t count = 1;
  for (; count < sorted.size(); ++count) {
    const int64_t start = pieces.start(sorted[count].row);
    const int64_t new_end = padded(start + pieces.bytes);
    const bool read_anyway = new_end == padded(end);
    const bool near = rule.max_gap >= 0 && (start & ~mask) - padded(end) <= rule.max_gap;
    if (!read_anyway && (!near || new_end - offset > rule.max_bytes)) break;
    end = start + pieces.bytes;
  }
  return {sorted.first(count), offset, padded(end) - offset, end - offset};
}

}  // namespace gb::io
