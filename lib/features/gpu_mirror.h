// A copy of a host cache's map on a GPU, so that ids that hit never leave the GPU. It catches up
// with the cache's changes before each lookup.
#pragma once

#include <mutex>
#include <vector>

#include "features/placement.h"
#include "features/slot_table.h"

namespace gb::features {

class GpuMirror {
 public:
  GpuMirror(gb_device device, int64_t capacity, int64_t rows)
      : device_(device), rows_(rows), table_(device, capacity, rows) {}

  gb_device device() const { return device_; }

  // The cache's lock is held for both. `slots` are in host memory.
  void note_changes(const Ids& slots) noexcept;
  Split look_up(const Backend& gpu, const Placement& placement, const Wanted& wanted);

 private:
  void catch_up(const Backend& gpu, const Placement& placement);

  gb_device device_;
  int64_t rows_;
  std::mutex mutex_;
  SlotTable table_;
  std::vector<int32_t> changed_;
  bool all_changed_ = true;
};

}  // namespace gb::features
