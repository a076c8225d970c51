// Host memory that is pinned in place, so that GPUs read rows where they lie.
#pragma once

#include <string>

#include "runtime/array.h"

namespace gb::features {

// Pinning brings in every page, and takes several times as long as copying them once. So it waits
// until reads for a GPU have asked for a good share of the bytes.
inline bool worth_pinning(int64_t bytes_read, int64_t bytes) { return bytes_read >= bytes / 8; }

class Pin {
 public:
  enum Access { kReadOnly, kWritable };

  // A GPU must be current. Where the system refuses, the memory stays as it is.
  Pin(void* data, int64_t bytes, Access access);
  // One that was not even tried.
  explicit Pin(std::string refusal) : refusal_(std::move(refusal)) {}
  Pin(const Pin&) = delete;
  ~Pin();

  bool held() const { return data_ != nullptr; }
  const std::string& refusal() const { return refusal_; }

 private:
  void* data_ = nullptr;
  std::string refusal_;
};

}  // namespace gb::features
