#include "io/direct.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include "runtime/buffer.h"
#include "runtime/error.h"

namespace gb::io {
namespace {

constexpr int64_t kPageBytes = 4096;

DirectAccess refused(const std::string& why) { return {Descriptor(), 1, 1, why}; }

// The number after `key` in a file of words, or the first word if there is no key.
int64_t number_in(const std::filesystem::path& path, const std::string& key, int64_t otherwise) {
  std::ifstream words(path);
  for (std::string word; word != key && words >> word;) {
  }
  int64_t number = 0;
  return words >> number ? number : otherwise;
}

int64_t control_group_limit() {
  int64_t limit = number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes", "", INT64_MAX);
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
      limit = std::min(limit, number_in("/sys/fs/cgroup" / group / "memory.max", "", INT64_MAX));
      if (!group.has_relative_path()) break;
    }
  }
  return limit;
}

}  // namespace

DirectAccess open_direct(const File& file) {
  Descriptor fd(::open(file.path().c_str(), O_RDONLY | O_CLOEXEC | O_DIRECT));
  if (!fd) return refused(errno_text(errno));
  struct stat again {};
  const struct stat first = file.status();
  if (::fstat(fd.get(), &again) != 0 || again.st_ino != first.st_ino ||
      again.st_dev != first.st_dev) {
    return refused("the file was replaced while it was being opened");
  }
#ifdef STATX_DIOALIGN
  struct statx told {};
  if (::statx(fd.get(), "", AT_EMPTY_PATH, STATX_DIOALIGN, &told) == 0 &&
      (told.stx_mask & STATX_DIOALIGN) != 0) {
    if (told.stx_dio_offset_align == 0 || told.stx_dio_mem_align > kPageBytes) {
      return refused("the file system does not offer it");
    }
    return {std::move(fd), told.stx_dio_offset_align, told.stx_dio_mem_align, ""};
  }
#endif
  // st_blksize often overstates the alignment, so try.
  const Buffer probe(GB_MEMORY_HOST, GB_DEVICE_CPU, kPageBytes);
  for (const int64_t alignment : {int64_t{512}, kPageBytes}) {
    if (::pread(fd.get(), probe.data(), alignment, 0) >= 0) {
      return {std::move(fd), alignment, alignment, ""};
    }
  }
  return refused(errno_text(errno));
}

int64_t available_memory() {
  return std::min(number_in("/proc/meminfo", "MemAvailable:", 0) * 1024, control_group_limit());
}

}  // namespace gb::io
