#pragma once

#include <cstdint>
#include <utility>

#include "gbcore/memory.h"

namespace gb {

// Owns uninitialised memory of any kind. Pageable memory is aligned to 4,096 bytes.
class Buffer {
 public:
  Buffer() = default;
  Buffer(gb_memory memory, gb_device device, int64_t bytes);
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer();

  template <class T = char>
  T* data() const {
    return static_cast<T*>(data_);
  }
  int64_t bytes() const { return bytes_; }

 private:
  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    std::swap(memory_, other.memory_);
    std::swap(device_, other.device_);
  }

  void* data_ = nullptr;
  int64_t bytes_ = 0;
  gb_memory memory_ = GB_MEMORY_HOST;
  gb_device device_ = GB_DEVICE_CPU;
};

// a * b as a size in bytes; out of memory if no machine could hold it.
int64_t checked_bytes(int64_t a, int64_t b);

}  // namespace gb
