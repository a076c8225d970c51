#include "runtime/size_history.h"

#include <algorithm>
#include <cmath>

#include "runtime/random.h"

namespace gb {
namespace {

constexpr std::array kCounts = {&ResultSize::nodes, &ResultSize::edges, &ResultSize::offsets};

// Large requests overlap more than small ones, so each power of two has its own entry.
uint64_t key_of(const SizeHint& hint) {
  return Random(hint.kind).at(bits_for(hint.items)).bits() | 1;
}

// A sum of n terms varies by about 1 / sqrt(n) of itself. The cap is for a few huge terms.
double with_margin(double expected, double items) {
  return expected + std::min(expected * (0.01 + 8 / std::sqrt(items)), expected / 8 + 65536) + 64;
}

}  // namespace

ResultSize SizeHistory::guess(const SizeHint& hint) const {
  const auto* known = std::ranges::find(entries_, key_of(hint), &Entry::key);
  const auto items = static_cast<double>(hint.items);
  ResultSize room = hint.first_guess;
  for (size_t i = 0; i < kCounts.size(); ++i) {
    int64_t& count = room.*kCounts[i];
    if (known != entries_.end() && hint.items > 0) {
      count =
          static_cast<int64_t>(std::min(with_margin(known->per_item[i] * items, items), 0x1p62));
    }
    count = std::min(count, hint.most.*kCounts[i]);
  }
  return room;
}

void SizeHistory::remember(const SizeHint& hint, const ResultSize& size) {
  if (hint.kind == 0 || hint.items == 0) return;
  auto* entry = std::ranges::find(entries_, key_of(hint), &Entry::key);
  if (entry == entries_.end()) entry = &(entries_[oldest_++ % entries_.size()] = {key_of(hint)});
  for (size_t i = 0; i < kCounts.size(); ++i) {
    // A slowly falling maximum covers sizes that vary, and the cap forgets an outlier at once.
    const double latest = static_cast<double>(size.*kCounts[i]) / static_cast<double>(hint.items);
    entry->per_item[i] = std::clamp(0.99 * entry->per_item[i], latest, 1.5 * latest);
  }
}

}  // namespace gb
