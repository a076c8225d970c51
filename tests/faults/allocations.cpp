#include "allocations.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <new>

// NOLINTBEGIN(*-reserved-identifier): the linker chooses these names.
extern "C" {
decltype(posix_memalign) __real_posix_memalign;
decltype(free) __real_free;
decltype(mmap) __real_mmap;
decltype(munmap) __real_munmap;
}

namespace {

std::atomic<int64_t> tried = 0;
std::atomic<int64_t> first_failure = 0;
std::atomic<int64_t> last_failure = 0;
std::atomic<int64_t> live = 0;

bool next_fails() {
  const int64_t number = ++tried;
  return number >= first_failure && number <= last_failure;
}

void* allocate(size_t bytes) noexcept {
  if (next_fails()) return nullptr;
  ++live;
  return std::malloc(std::max<size_t>(bytes, 1));
}

void release(void* data) noexcept {
  if (data != nullptr) --live;
  __real_free(data);
}

// free() also sees the tests' own memory, so the blocks to count are listed.
std::mutex aligned_mutex;
std::array<void*, 1 << 14> aligned_blocks;
size_t aligned_count = 0;

}  // namespace

void fail_allocations(int64_t first, int64_t last) {
  tried = 0;
  first_failure = first;
  last_failure = last;
}

int64_t restore_allocations() {
  last_failure = 0;
  return tried;
}

int64_t live_allocations() { return live; }

extern "C" int __wrap_posix_memalign(void** data, size_t alignment, size_t bytes) {
  if (next_fails() || __real_posix_memalign(data, alignment, bytes) != 0) return ENOMEM;
  const std::lock_guard lock(aligned_mutex);
  aligned_blocks.at(aligned_count++) = *data;
  ++live;
  return 0;
}

extern "C" void __wrap_free(void* data) {
  const std::lock_guard lock(aligned_mutex);
  void** end = aligned_blocks.data() + aligned_count;
  if (void** found = std::find(aligned_blocks.data(), end, data); found != end) {
    *found = aligned_blocks[--aligned_count];
    --live;
  }
  __real_free(data);
}

extern "C" void* __wrap_mmap(void* at, size_t bytes, int access, int flags, int fd, off_t offset) {
  errno = ENOMEM;
  void* data = next_fails() ? MAP_FAILED : __real_mmap(at, bytes, access, flags, fd, offset);
  if (data != MAP_FAILED) ++live;
  return data;
}

extern "C" int __wrap_munmap(void* data, size_t bytes) {
  --live;
  return __real_munmap(data, bytes);
}
// NOLINTEND(*-reserved-identifier)

void* operator new(size_t bytes) {
  void* data = allocate(bytes);
  if (data == nullptr) throw std::bad_alloc();
  return data;
}
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return allocate(bytes); }
void operator delete(void* data) noexcept { release(data); }
void operator delete(void* data, size_t) noexcept { release(data); }
