#include "io/direct.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "runtime/buffer.h"
#include "runtime/error.h"

namespace gb::io {
namespace {

constexpr int64_t kPageBytes = 4096;

DirectAccess refused(const std::string& why) { return {Descriptor(), 1, 1, why}; }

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

}  // namespace gb::io
