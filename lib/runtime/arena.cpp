#include "runtime/arena.h"

#include <algorithm>

#include "runtime/error.h"
#include "runtime/portable.h"

namespace gb {

void* Arena::take_bytes(int64_t bytes) {
  bytes = round_up(bytes, 256);
  if (lender_ != nullptr) return borrow(bytes);
  if (bytes > room()) {
    fail(GB_ERR_MEMORY, "the call needs at least ", used_ + bytes,
         " bytes of scratch memory, but the context's limit is ", limit_);
  }
  void* data = nullptr;
  if (used_ + bytes <= block_.bytes()) {
    data = block_.data() + used_;
  } else {
    data = take_overflow(bytes);
  }
  used_ += bytes;
  peak_ = std::max(peak_, used_);
  return data;
}

void* Arena::take_overflow(int64_t bytes) {
  const auto spare = overflow_.begin() + static_cast<std::ptrdiff_t>(overflows_in_use_);
  const auto fitting = std::find_if(spare, overflow_.end(), [&](const Buffer& buffer) {
    return bytes <= buffer.bytes() && buffer.bytes() <= 2 * bytes;
  });
  if (fitting != overflow_.end()) {
    std::iter_swap(spare, fitting);
  } else {
    int64_t held = bytes;
    for (const Buffer& buffer : overflow_) held += buffer.bytes();
    if (held > std::min(limit_, 2 * (peak_ + bytes))) overflow_.resize(overflows_in_use_);
    overflow_.emplace_back(memory_, device_, bytes);
    std::swap(overflow_[overflows_in_use_], overflow_.back());
    ++allocations_;
  }
  return overflow_[overflows_in_use_++].data();
}

void* Arena::borrow(int64_t bytes) const {
  if (bytes == 0) return nullptr;
  if (lender_->take == nullptr)
    fail(GB_ERR_MEMORY, "a captured call needs scratch memory: set a capture allocator");
  void* data = lender_->take(lender_->data, bytes);
  if (data == nullptr) fail(GB_ERR_MEMORY, "the capture allocator has no ", bytes, " bytes");
  // A misaligned access would spoil the GPU for the whole process.
  require(reinterpret_cast<uintptr_t>(data) % 256 == 0,
          "the capture allocator's memory is not aligned to 256 bytes");
  return data;
}

void Arena::end_call(bool grow_to_peak) noexcept {
  lender_ = nullptr;
  overflow_.clear();
  overflows_in_use_ = 0;
  used_ = 0;
  const int64_t peak = std::exchange(peak_, 0);
  if (!grow_to_peak || peak <= block_.bytes()) return;
  trim();
  try {
    // The margin absorbs requests whose sizes vary a little.
    block_ = Buffer(memory_, device_, std::min(limit_, peak + peak / 8));
    ++allocations_;
  } catch (const std::exception&) {
    // The call itself is done. The next one allocates as it goes and reports any failure.
    return;
  }
}

void Arena::set_limit(int64_t bytes) {
  require(bytes >= 0, "scratch_limit = ", bytes, " is negative");
  limit_ = bytes == 0 ? INT64_MAX : bytes;
  if (block_.bytes() > limit_) trim();
}

}  // namespace gb
