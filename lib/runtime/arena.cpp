#include "runtime/arena.h"

#include <algorithm>

#include "runtime/error.h"
#include "runtime/portable.h"

namespace gb {

void* Arena::take_bytes(int64_t bytes) {
  bytes = round_up(bytes, 256);
  if (bytes > room()) {
    fail(GB_ERR_MEMORY, "the call needs at least ", used_ + bytes,
         " bytes of scratch memory, but the context's limit is ", limit_);
  }
  void* data = nullptr;
  if (used_ + bytes <= block_.bytes()) {
    data = block_.data() + used_;
  } else {
    data = overflow_.emplace_back(memory_, device_, bytes).data();
    ++allocations_;
  }
  used_ += bytes;
  peak_ = std::max(peak_, used_);
  return data;
}

void Arena::end_call(bool grow_to_peak) noexcept {
  overflow_.clear();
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
