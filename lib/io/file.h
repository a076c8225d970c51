#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <utility>

namespace gb::io {

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

// A regular file, open for buffered reading.
class File {
 public:
  explicit File(std::string path);

  const std::string& path() const { return path_; }
  int fd() const { return fd_.get(); }
  struct stat status() const;
  int64_t size() const { return status().st_size; }

  // Reads exactly `bytes`, or fails.
  void read(int64_t offset, void* data, int64_t bytes) const;

  [[noreturn]] void fail_shrunk(int64_t needed_size) const;

 private:
  std::string path_;
  Descriptor fd_;
};

// A new file that takes its path only on commit, so that readers see the old content or the new.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  ~AtomicFile();

  void append(const void* data, int64_t bytes);
  void commit();

 private:
  std::string path_;
  std::string target_;  // the path, past any symbolic link
  std::string folder_;
  std::string temporary_;
  Descriptor fd_;
};

}  // namespace gb::io
