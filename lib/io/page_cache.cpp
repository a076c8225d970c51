#include "io/page_cache.h"

#include <sys/uio.h>
#include <unistd.h>

#include <array>

namespace gb::io {

bool seems_cached(const File& file, const Pieces& pieces, std::span<const Want> wants) {
  constexpr int64_t kMostProbes = 256;
  const int64_t step = larger<int64_t>(16, std::ssize(wants) / kMostProbes);
  char byte = 0;
  const iovec probe{&byte, 1};
  for (int64_t i = 0; i < std::ssize(wants); i += step) {
    if (::preadv2(file.fd(), &probe, 1, pieces.start(wants[i].row), RWF_NOWAIT) != 1) return false;
  }
  return true;
}

// A write, because the kernel pins the pages of the other side, and those are the fewer.
bool copy_cached(const Mapping& file, const Pieces& pieces, std::span<const Want> wants, char* to) {
  std::array<iovec, kRowsPerCopy> rows;
  const auto row_bytes = static_cast<size_t>(pieces.bytes);
  for (size_t i = 0; i < wants.size(); ++i) {
    rows[i] = {file.data() + pieces.start(wants[i].row), row_bytes};
  }
  const iovec all{to, wants.size() * row_bytes};
  return ::process_vm_writev(::getpid(), rows.data(), wants.size(), &all, 1, 0) ==
         static_cast<ssize_t>(all.iov_len);
}

}  // namespace gb::io
