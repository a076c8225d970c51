#include "features/shared_placement.h"

#include <atomic>

#include "features/slot_map.h"

namespace gb::features {

SharedPlacement::SharedPlacement(char* memory, int64_t capacity)
    : capacity_(capacity),
      slots_taken_(reinterpret_cast<int64_t*>(memory)),
      row_in_(slots_taken_ + 1),
      slot_of_(reinterpret_cast<int32_t*>(row_in_ + capacity)) {}

void SharedPlacement::find(const Backend& backend, const Ids& rows, int32_t* slots) const {
  parallel_for(backend.context().threads(), rows.count, 4096, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      slots[i] = larger(std::atomic_ref(slot_of_[rows[i]]).load() - 1, kNoSlot);
    }
  });
}

int64_t SharedPlacement::row_in(int32_t slot) const {
  return std::atomic_ref(row_in_[slot]).load() - 1;
}

int64_t SharedPlacement::rows_held() const {
  return smaller(std::atomic_ref(*slots_taken_).load(), capacity_);
}

Moves SharedPlacement::place(const Backend& backend, const Wanted& offer, const Outlook&) {
  const int64_t most = smaller(offer.count(), capacity_ - rows_held());
  const auto take = [&](int width) { return as_ids(backend.take_rows(most, width)); };
  const Moves room{{take(sizeof(int64_t)), take(sizeof(int32_t))}, take(sizeof(int32_t))};
  int64_t claimed = 0;
  for (int64_t i = 0; i < offer.count() && claimed < most; ++i) {
    int32_t absent = 0;
    if (!std::atomic_ref(slot_of_[offer.rows[i]]).compare_exchange_strong(absent, kFilling))
      continue;
    room.wanted.rows.set(claimed, offer.rows[i]);
    room.wanted.positions.set(claimed++, offer.positions.or_position(i));
  }
  const int64_t first = std::atomic_ref(*slots_taken_).fetch_add(claimed);
  const int64_t placed = std::clamp<int64_t>(capacity_ - first, 0, claimed);
  for (int64_t i = 0; i < placed; ++i) room.slots.set(i, first + i);
  cancel({{room.wanted.rows.slice(placed, claimed - placed)}});
  return {{room.wanted.rows.slice(0, placed), room.wanted.positions.slice(0, placed)},
          room.slots.slice(0, placed)};
}

void SharedPlacement::publish(const Backend&, const Moves& moves, const Outlook&) {
  for (int64_t i = 0; i < moves.slots.count; ++i) {
    const int64_t row = moves.wanted.rows[i];
    std::atomic_ref(row_in_[moves.slots[i]]).store(row + 1, std::memory_order_release);
    std::atomic_ref(slot_of_[row])
        .store(static_cast<int32_t>(moves.slots[i] + 1), std::memory_order_release);
  }
}

void SharedPlacement::cancel(const Moves& moves) noexcept {
  for (int64_t i = 0; i < moves.wanted.count(); ++i)
    std::atomic_ref(slot_of_[moves.wanted.rows[i]]).store(0);
}

}  // namespace gb::features
