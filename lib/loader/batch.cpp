#include "loader/batch.h"

int64_t gb_batch::bytes() const {
  int64_t total = 0;
  for (const auto* array : {&input_ids, &sample.nodes, &sample.trees, &sample.edges,
                            &sample.edge_ids, &sample.indptr, &pairs}) {
    total += array->bytes();
  }
  for (const auto& rows : feature_rows) total += rows.bytes();
  return total;
}

namespace gb::loader {

Rows Reusable::rows(gb_memory memory, gb_device device, int64_t count, int64_t row_bytes) {
  const int64_t bytes = checked_bytes(count, row_bytes);
  if (bytes >= buffer_.bytes()) {
    buffer_ = Buffer();
    buffer_ = Buffer(memory, device, bytes + bytes / 16 + 256);  // batches vary a little
  }
  return {buffer_.data(), count, row_bytes, row_bytes, memory};
}

std::unique_ptr<gb_batch> BatchPool::take() {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) return std::make_unique<gb_batch>();
  std::unique_ptr<gb_batch> batch = std::move(idle_.front());
  idle_.erase(idle_.begin());
  lock.unlock();
  if (batch->released) batch->released->wait();
  return batch;
}

void BatchPool::give_back(std::unique_ptr<gb_batch> batch, const cuda::Stream* stream) noexcept {
  bool reusable = true;
  try {
    if (stream != nullptr && device_ != GB_DEVICE_CPU) {
      const cuda::DeviceScope scope(device_);
      if (!batch->released) batch->released.emplace();
      batch->released->record(*stream);
    }
  } catch (const std::exception&) {
    reusable = false;  // Freeing it instead waits for the whole device.
  }
  const std::lock_guard lock(mutex_);
  if (reusable && idle_.size() < most_idle_) {
    idle_.push_back(std::move(batch));
  } else {
    bytes_ -= batch->counted_bytes;
  }
}

void BatchPool::close() {
  const std::lock_guard lock(mutex_);
  most_idle_ = 0;
  idle_.clear();
}

void BatchPool::recount(gb_batch& batch) {
  bytes_ += batch.bytes() - std::exchange(batch.counted_bytes, batch.bytes());
}

}  // namespace gb::loader
