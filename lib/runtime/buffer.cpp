#include "runtime/buffer.h"

#include <sys/mman.h>

#include <cstdlib>

#include "cuda/runtime/runtime.h"
#include "runtime/error.h"
#include "runtime/portable.h"

namespace gb {
namespace {

constexpr int64_t kPageBytes = 4096;
constexpr int64_t kHugePageBytes = 2 << 20;

void* allocate_pageable(int64_t bytes) {
  const bool huge = bytes >= kHugePageBytes;
  void* data = nullptr;
  if (posix_memalign(&data, huge ? kHugePageBytes : kPageBytes, bytes) != 0) {
    fail(GB_ERR_MEMORY, "out of host memory: could not allocate ", bytes, " bytes");
  }
  // Only advice: huge pages spare random access most of its TLB misses.
  if (huge) madvise(data, round_down(bytes, kHugePageBytes), MADV_HUGEPAGE);
  return data;
}

}  // namespace

Buffer::Buffer(gb_memory memory, gb_device device, int64_t bytes)
    : bytes_(bytes), memory_(memory), device_(device) {
  if (bytes == 0) return;
  data_ =
      memory == GB_MEMORY_HOST ? allocate_pageable(bytes) : cuda::allocate(memory, device, bytes);
}

Buffer::~Buffer() {
  if (data_ == nullptr) return;
  if (memory_ == GB_MEMORY_HOST) {
    std::free(data_);
  } else {
    cuda::release(memory_, device_, data_);
  }
}

int64_t checked_bytes(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product) || !in_range(product, int64_t{1} << 60)) {
    fail(GB_ERR_MEMORY, "out of memory: ", a, " items of ", b, " bytes are needed");
  }
  return product;
}

}  // namespace gb
