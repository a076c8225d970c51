#include "io/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>

#include "runtime/error.h"
#include "runtime/interrupt.h"

namespace gb::io {

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

// O_NONBLOCK keeps a FIFO from hanging the open.
File::File(std::string path)
    : path_(std::move(path)), fd_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (!fd_) fail_io(errno, "cannot open ", path_);
  const mode_t mode = status().st_mode;
  if (S_ISDIR(mode)) fail_io(EISDIR, "cannot open ", path_);
  if (!S_ISREG(mode)) fail(GB_ERR_FILE, path_, " is not a regular file");
  if (::fcntl(fd(), F_SETFL, 0) != 0) fail_io(errno, "cannot open ", path_);
}

struct stat File::status() const {
  struct stat found {};
  if (::fstat(fd(), &found) != 0) fail_io(errno, "cannot examine ", path_);
  return found;
}

void File::read(int64_t offset, void* data, int64_t bytes) const {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t got = ::pread(fd(), static_cast<char*>(data) + done, bytes - done, offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) fail_io(errno, "cannot read ", path_, " at byte ", offset + done);
    if (got == 0) fail_shrunk(offset + bytes);
    done += got;
  }
}

void File::fail_shrunk(int64_t needed_size) const {
  fail(GB_ERR_IO, path_, " is now ", size(), " bytes, but this read needs ", needed_size,
       ": the file shrank after it was opened");
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  static std::atomic<uint64_t> serial = 0;
  std::error_code error;
  const auto target = std::filesystem::weakly_canonical(std::filesystem::path(".") / path_, error);
  if (error) fail_io(error.value(), "cannot write ", path_);
  target_ = target;
  folder_ = target.parent_path();
  struct stat old {};
  const bool replaces = ::stat(target_.c_str(), &old) == 0;
  if (replaces && S_ISDIR(old.st_mode)) fail_io(EISDIR, "cannot write ", path_);
  require(!replaces || S_ISREG(old.st_mode), path_, " is not a regular file");
  while (!fd_) {
    std::string name = text(folder_, "/.gbcore-", ::getpid(), "-", serial++, ".tmp");
    fd_ = Descriptor(::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!fd_ && errno != EEXIST) fail_io(errno, "cannot write ", path_);
    temporary_ = std::move(name);
  }
  // Some file systems have no modes to set, and the content matters more.
  if (replaces) ::fchmod(fd_.get(), old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicFile::append(const void* data, int64_t bytes) {
  constexpr int64_t kWriteBytes = 16 << 20;  // a save is interrupted between writes
  for (int64_t done = 0; done < bytes;) {
    check_interrupt();
    const ssize_t put = ::write(fd_.get(), static_cast<const char*>(data) + done,
                                std::min(bytes - done, kWriteBytes));
    if (put < 0 && errno == EINTR) continue;
    if (put <= 0) fail_io(put < 0 ? errno : ENOSPC, "cannot write ", path_);
    done += put;
  }
}

void AtomicFile::commit() {
  if (::fsync(fd_.get()) != 0 || ::close(fd_.release()) != 0 ||
      ::rename(temporary_.c_str(), target_.c_str()) != 0) {
    fail_io(errno, "cannot write ", path_);
  }
  temporary_.clear();
  // Makes the rename durable. If it cannot, a crash brings back the old file, which is whole.
  const Descriptor folder(::open(folder_.c_str(), O_RDONLY | O_CLOEXEC));
  if (folder) ::fsync(folder.get());
}

}  // namespace gb::io
