#include "features/gpu_mirror.h"

#include "features/cache_steps.h"

namespace gb::features {

void GpuMirror::note_changes(const Ids& slots) noexcept {
  const std::lock_guard lock(mutex_);
  all_changed_ |= std::ssize(changed_) + slots.count > table_.map().capacity;
  try {
    for (int64_t i = 0; !all_changed_ && i < slots.count; ++i)
      changed_.push_back(static_cast<int32_t>(slots[i]));
  } catch (const std::bad_alloc&) {
    all_changed_ = true;
  }
}

void GpuMirror::catch_up(const Backend& gpu, const Placement& placement) {
  constexpr int64_t kStep = 1 << 20;
  const int64_t changes = all_changed_ ? table_.map().capacity : std::ssize(changed_);
  for (int64_t first = 0; first < changes; first += kStep) {
    const Arena::Scope scope(gpu.scratch());
    std::vector<int32_t> slots(std::min(kStep, changes - first));
    std::vector<int64_t> rows(slots.size());
    for (int64_t i = 0; i < std::ssize(slots); ++i) {
      slots[i] = all_changed_ ? static_cast<int32_t>(first + i) : changed_[first + i];
      rows[i] = placement.row_in(slots[i]);
    }
    const steps::AssignSlots assign{table_.map(), gpu.upload(slots), gpu.upload(rows)};
    table_.make_room(gpu, std::ssize(slots));
    gpu.for_each(std::ssize(slots), assign);
  }
  changed_.clear();
  all_changed_ = false;
}

Split GpuMirror::look_up(const Backend& gpu, const Placement& placement, const Wanted& wanted) {
  const Wanted placed = wanted.on(gpu);
  auto* slots = gpu.scratch().take<int32_t>(wanted.count());
  const std::lock_guard lock(mutex_);
  const Settled settled(gpu.context());
  catch_up(gpu, placement);
  gpu.for_each(wanted.count(), steps::FindSlots{table_.map(), {}, placed.rows, slots});
  return split_by_slot(gpu, placed, slots, table_.map().capacity, rows_);
}

}  // namespace gb::features
