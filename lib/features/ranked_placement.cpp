#include "features/ranked_placement.h"

#include <array>

namespace gb::features {
namespace {

using steps::kLookupCost;
using steps::kPriorities;

// A row in every batch then counts to twice this, below kMostHeat.
constexpr double kRoundsPerHalving = 64;
// Victims then come from the coldest eighth at worst.
constexpr int64_t kSlotsPerCandidate = 8;
constexpr int64_t kLeastWindow = 256;
// A preload goes on until it has seen every slot, and should not take a step for each few.
constexpr int64_t kLeastPreloadWindow = 1 << 16;

// With the two bytes and the map of each slot, 11 counters make 33 bytes. A small cache gets more,
// up to 16 MiB, since a counter that many rows share tells little.
int64_t most_counters(int64_t capacity) {
  return larger(11 * capacity, smaller<int64_t>(256 * capacity, 1 << 24));
}

// Where each priority starts in a ranking.
using Starts = std::array<int64_t, kPriorities + 1>;

// The k-th best candidate beats the k-th worst slot if some priority lies between them.
int64_t count_winners(const Starts& candidates, const Starts& slots) {
  int64_t winners = 0;
  for (int bar = 0; bar < kPriorities - 1; ++bar) {
    winners = larger(winners, smaller(candidates[kPriorities - 1 - bar], slots[bar + 1]));
  }
  return winners;
}

}  // namespace

RankedPlacement::RankedPlacement(gb_device device, int64_t capacity, int64_t rows)
    : rows_(rows), table_(device, capacity, rows), preloads_(filled_buffer(device, capacity, 0)) {
  const auto counters = RowTableSize::within(most_counters(capacity), rows);
  counts_ = filled_buffer(device, round_up(capacity + counters.entries, 8), 0);
  heat_ = {counts_.data<uint8_t>(),
           {counts_.data<uint8_t>() + capacity, counters},
           preloads_.data<uint8_t>()};
}

void RankedPlacement::find(const Backend& backend, const Ids& rows, int32_t* slots) const {
  backend.for_each(rows.count, steps::FindSlots{table_.map(), heat_, rows, slots}, kLookupCost);
  rounds_ +=
      smaller(static_cast<double>(rows.count) / static_cast<double>(table_.map().capacity), 1.0);
}

void RankedPlacement::cool(const Backend& backend) {
  const auto halvings = static_cast<int>(smaller(rounds_ / kRoundsPerHalving, 7.0));
  if (halvings == 0) return;
  backend.for_each(counts_.bytes() / 8, steps::Cool{counts_.data<uint64_t>(), halvings});
  rounds_ = 0;
}

steps::RowBytes RankedPlacement::mark_coming(const Backend& backend,
                                             std::span<const Ids> coming) const {
  constexpr int64_t kBytesPerId = 16;  // so one row in 16 at most is taken for a coming one
  int64_t ids = 0;
  for (const Ids& batch : coming) ids += batch.count;
  if (ids == 0 || table_.map().capacity == rows_) return {};
  const auto size = RowTableSize::within(kBytesPerId * ids, rows_);
  const steps::RowBytes marks{backend.scratch().take<uint8_t>(size.entries), size};
  backend.fill(marks.bytes, 0, size.entries);
  for (int64_t ahead = std::ssize(coming); ahead-- > 0;) {  // the nearest batch writes last
    const auto priority = static_cast<uint8_t>(steps::kComingNext - ahead);
    backend.for_each(coming[ahead].count,
                     steps::MarkComing{marks, backend.local(coming[ahead]), rows_, priority},
                     kLookupCost);
  }
  return marks;
}

Grouping RankedPlacement::rank_candidates(const Backend& backend, const steps::Contest& contest,
                                          const Ids& rows) const {
  const KeyTable firsts(backend.scratch(), rows.count, rows_);
  auto* labels = backend.scratch().take<uint32_t>(rows.count);
  backend.fill(firsts.storage(), 0xff, firsts.bytes());
  backend.for_each(rows.count, steps::NoteFirsts{firsts, rows}, kLookupCost);
  backend.for_each(rows.count, steps::RankCandidates{contest, firsts, rows, labels}, kLookupCost);
  return backend.group(labels, rows.count, kPriorities);
}

Moves RankedPlacement::place(const Backend& backend, const Wanted& offer, const Outlook& outlook) {
  cool(backend);
  const int64_t capacity = table_.map().capacity;
  const int64_t least = outlook.preload != 0 ? kLeastPreloadWindow : kLeastWindow;
  const int64_t window = smaller(capacity, larger(kSlotsPerCandidate * offer.count(), least));
  const steps::Contest contest{table_.map(), heat_, mark_coming(backend, outlook.coming),
                               outlook.preload, hand_};
  const Grouping candidates = rank_candidates(backend, contest, offer.rows);
  auto* labels = backend.scratch().take<uint32_t>(window);
  backend.for_each(window, steps::RankSlots{contest, labels}, kLookupCost);
  const Grouping slots = backend.group(labels, window, kPriorities);

  Starts candidate_starts;
  Starts slot_starts;
  backend.copy(candidates.offsets, candidate_starts.data(), kPriorities + 1);
  backend.copy(slots.offsets, slot_starts.data(), kPriorities + 1);
  backend.wait();
  const int64_t winners = count_winners(candidate_starts, slot_starts);
  const int64_t empty = slot_starts[steps::kEmpty + 1];
  const auto take = [&](int width) { return as_ids(backend.take_rows(winners, width)); };
  const Moves moves{{take(sizeof(int64_t)), take(sizeof(int32_t))},
                    take(sizeof(int32_t)),
                    window,
                    winners < candidate_starts[kPriorities - 1]};
  backend.for_each(winners,
                   steps::Evict{contest, candidates.order, slots.order, offer.rows, offer.positions,
                                moves.wanted.rows, moves.wanted.positions, moves.slots},
                   kLookupCost);
  held_ -= larger<int64_t>(winners - empty, 0);
  // While the cache fills, the hand stays at its first empty slot.
  hand_ = (hand_ + (winners < empty ? winners : window)) % capacity;
  return moves;
}

void RankedPlacement::publish(const Backend& backend, const Moves& moves, const Outlook& outlook) {
  table_.make_room(backend, moves.slots.count);
  backend.for_each(
      moves.slots.count,
      steps::Publish{table_.map(), heat_, outlook.preload, moves.wanted.rows, moves.slots},
      kLookupCost);
  held_ += moves.slots.count;
}

}  // namespace gb::features
