#include "io/mapping.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "runtime/error.h"
#include "runtime/interrupt.h"

namespace gb::io {

Mapping Mapping::of_file(const File& file, int64_t bytes) {
  Mapping mapping = of_file_if_possible(file, bytes);
  if (mapping.bytes() == bytes) return mapping;
  if (errno == ENOMEM) fail(GB_ERR_MEMORY, "out of address space to map ", file.path());
  fail_io(errno, "cannot map ", file.path());
}

Mapping Mapping::of_file_if_possible(const File& file, int64_t bytes) {
  void* data = ::mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file.fd(), 0);
  if (data == MAP_FAILED) return {};
  ::madvise(data, bytes, MADV_RANDOM);  // only advice
  return {data, bytes};
}

Mapping Mapping::writable(int fd, int64_t bytes) {
  void* data = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (data == MAP_FAILED) fail(GB_ERR_MEMORY, "out of memory to map ", bytes, " shared bytes");
  ::madvise(data, bytes, MADV_HUGEPAGE);  // only advice
  return {data, bytes};
}

// Only advice, which older kernels refuse: the pages then come when they are used.
void Mapping::populate() const {
  constexpr int kPopulateRead = 22;  // MADV_POPULATE_READ, of Linux 5.14
  constexpr int64_t kStep = 64 << 20;
  ::madvise(data_, bytes_, MADV_SEQUENTIAL);
  for (int64_t at = 0; at < bytes_; at += kStep) {
    ::madvise(data_ + at, std::min(kStep, bytes_ - at), kPopulateRead);
    check_interrupt();
  }
}

Mapping Mapping::for_transfers(int64_t bytes) {
  void* data = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED)
    fail(GB_ERR_MEMORY, "out of memory for ", bytes, " bytes of read buffers");
  Mapping mapping(data, bytes);
  if (::madvise(data, bytes, MADV_DONTFORK) != 0) fail_io(errno, "cannot set up read buffers");
  ::madvise(data, bytes, MADV_HUGEPAGE);  // only advice: each read then pins one page
  return mapping;
}

Mapping::~Mapping() {
  if (data_ != nullptr) ::munmap(data_, bytes_);
}

}  // namespace gb::io
