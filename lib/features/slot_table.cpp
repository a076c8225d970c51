#include "features/slot_table.h"

#include <cstring>

#include "features/cache_steps.h"

namespace gb::features {

Buffer filled_buffer(gb_device device, int64_t bytes, int byte) {
  Buffer buffer(device == GB_DEVICE_CPU ? GB_MEMORY_HOST : GB_MEMORY_DEVICE, device, bytes);
  if (device == GB_DEVICE_CPU) {
    if (bytes > 0) std::memset(buffer.data(), byte, bytes);
    return buffer;
  }
  const cuda::DeviceScope scope(device);
  const cuda::OwnedStream stream;
  cuda::fill_async(stream.get(), buffer.data(), byte, bytes);
  cuda::wait_for_stream(stream.get());
  return buffer;
}

// Up to twice the capacity of buckets are in use, so a third stay empty.
SlotTable::SlotTable(gb_device device, int64_t capacity, int64_t rows) {
  const auto size = RowTableSize::within(3 * capacity, rows);
  memory_ = filled_buffer(device, 8 * capacity + 4 * size.entries, 0xff);
  map_ = {memory_.data<int64_t>(), capacity, memory_.data<int32_t>() + 2 * capacity, size};
}

void SlotTable::make_room(const Backend& backend, int64_t rows) {
  if (map_.size.direct) return;
  if (added_since_rebuild_ + rows > map_.capacity) {
    backend.fill(map_.buckets, 0xff, 4 * map_.size.entries);
    backend.for_each(map_.capacity, steps::AddAgain{map_}, steps::kLookupCost);
    added_since_rebuild_ = 0;
  }
  added_since_rebuild_ += rows;
}

}  // namespace gb::features
