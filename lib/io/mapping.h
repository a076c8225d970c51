#pragma once

#include <cstdint>
#include <utility>

#include "io/file.h"

namespace gb::io {

class Mapping {
 public:
  // The file's first `bytes`, read-only.
  static Mapping of_file(const File& file, int64_t bytes);
  // Empty, with errno set, where the system refuses.
  static Mapping of_file_if_possible(const File& file, int64_t bytes);
  // Of a file that is open for writing.
  static Mapping writable(int fd, int64_t bytes);
  // Memory for reads in flight. A forked child does not get it, so that a copy-on-write cannot
  // part this process from a page that the disk is filling.
  static Mapping for_transfers(int64_t bytes);

  Mapping() = default;
  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  // Reads all of a file's mapping into the page cache, in order. It can be interrupted.
  void populate() const;

  char* data() const { return data_; }
  int64_t bytes() const { return bytes_; }

 private:
  Mapping(void* data, int64_t bytes) : data_(static_cast<char*>(data)), bytes_(bytes) {}

  char* data_ = nullptr;
  int64_t bytes_ = 0;
};

}  // namespace gb::io
