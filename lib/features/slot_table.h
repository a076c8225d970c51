#pragma once

#include "features/slot_map.h"
#include "runtime/backend.h"

namespace gb::features {

// Memory on the host or a GPU that is filled with one byte.
Buffer filled_buffer(gb_device device, int64_t bytes, int byte);

// Owns a SlotMap: up to 20 bytes a slot.
class SlotTable {
 public:
  SlotTable(gb_device device, int64_t capacity, int64_t rows);

  const SlotMap& map() const { return map_; }
  // Comes before adding this many rows, up to the capacity.
  void make_room(const Backend& backend, int64_t rows);

 private:
  Buffer memory_;
  SlotMap map_;
  int64_t added_since_rebuild_ = 0;
};

}  // namespace gb::features
