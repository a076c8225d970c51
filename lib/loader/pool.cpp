#include "loader/pool.h"

namespace gb::loader {

Rows Reusable::rows(int64_t count, int64_t row_bytes) {
  const int64_t bytes = checked_bytes(count, row_bytes);
  if (bytes >= buffer_.bytes()) {
    buffer_ = Buffer();
    buffer_ = Buffer(memory_, device_, bytes + bytes / 16 + 256);  // batches vary a little
  }
  return {buffer_.data(), count, row_bytes, row_bytes, memory_};
}

// With room for all that it keeps, so that giving back cannot fail.
Pool::Pool(Options options) : options_(std::move(options)), idle_(options_.most_idle.size()) {
  for (size_t kind = 0; kind < kinds(); ++kind) idle_[kind].reserve(options_.most_idle[kind]);
}

void Pool::close() {
  const std::lock_guard lock(mutex_);
  std::ranges::fill(options_.most_idle, 0);
  for (auto& blocks : idle_) blocks.clear();
}

Rows Lease::rows(int64_t count, int64_t row_bytes) {
  if (!block_) {
    std::unique_lock lock(pool_->mutex_);
    if (auto& idle = pool_->idle_[kind_]; !idle.empty()) {
      block_ = std::move(idle.front());
      idle.erase(idle.begin());
    } else {
      block_ = std::make_unique<Pool::Block>(pool_->options_.memory, pool_->options_.gpu);
    }
    lock.unlock();
    const auto began = std::chrono::steady_clock::now();
    if (block_->released) block_->released->wait();
    blocked_ = std::chrono::steady_clock::now() - began;
  }
  pool_->bytes_ -= block_->memory.bytes();
  const Rows rows = block_->memory.rows(count, row_bytes);
  pool_->bytes_ += block_->memory.bytes();
  return rows;
}

void Lease::free_block() {
  pool_->bytes_ -= block_->memory.bytes();
  block_.reset();
}

void Lease::finish_on(cuda::Stream stream) noexcept {
  if (!block_ || pool_->options_.memory == GB_MEMORY_HOST) return;
  try {
    const cuda::DeviceScope scope(pool_->options_.gpu);
    if (!block_->released) block_->released.emplace();
    if (!pool_->options_.any_stream || !block_->released->record_for_all())
      block_->released->record(stream);
  } catch (const std::exception&) {
    free_block();  // That waits for the whole device instead.
  }
}

Lease::~Lease() {
  if (!block_) return;
  std::unique_lock lock(pool_->mutex_);
  if (auto& idle = pool_->idle_[kind_]; idle.size() < pool_->options_.most_idle[kind_]) {
    idle.push_back(std::move(block_));
    return;
  }
  lock.unlock();
  free_block();
}

}  // namespace gb::loader
