// The memory is a memfd. Others find it among the descriptors that /proc lists, and open it there.
#include "io/shared_memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <thread>

#include "runtime/error.h"

namespace gb::io {
namespace {

// Through a descriptor of its own, since a forked child shares the file's. Without the lock, two
// processes may each make the memory, which wastes some but is still right. So this gives up.
Descriptor take_turn(const File& file) {
  constexpr int kTries = 400;
  Descriptor own(::open(text("/proc/self/fd/", file.fd()).c_str(), O_RDONLY | O_CLOEXEC));
  for (int i = 0; i < kTries && ::flock(own.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
       ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return own;
}

// Calls visit(folder, name) for each entry. Processes and descriptors come and go meanwhile, so a
// folder that cannot be opened has none.
template <class Visit>
void for_each_entry(const std::string& path, Visit visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(path.c_str()), ::closedir);
  while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) {
    if (std::isdigit(entry->d_name[0]) != 0) visit(::dirfd(folder.get()), entry->d_name);
  }
}

bool links_to(int folder, const char* link, const std::string& target) {
  std::array<char, 512> found;
  const ssize_t length = ::readlinkat(folder, link, found.data(), found.size());
  return length > 0 && std::string_view(found.data(), length) == target;
}

Descriptor find(const std::string& name, int64_t bytes) {
  const std::string target = "/memfd:" + name + " (deleted)";
  Descriptor found;
  for_each_entry("/proc", [&](int, const char* process) {
    if (found) return;
    for_each_entry(text("/proc/", process, "/fd"), [&](int folder, const char* link) {
      if (found || !links_to(folder, link, target)) return;
      Descriptor opened(::openat(folder, link, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
      struct stat status {};
      // Its number may have gone to another file since the link was read.
      if (opened && links_to(AT_FDCWD, text("/proc/self/fd/", opened.get()).c_str(), target) &&
          ::fstat(opened.get(), &status) == 0 && status.st_uid == ::geteuid() &&
          status.st_size == bytes) {
        found = std::move(opened);
      }
    });
  });
  return found;
}

}  // namespace

SharedMemory::SharedMemory(const std::string& name, int64_t bytes, const File& meeting_place) {
  const Descriptor turn = take_turn(meeting_place);
  fd_ = find(name, bytes);
  if (!fd_) {
    fd_ = Descriptor(::memfd_create(name.c_str(), MFD_CLOEXEC));
    if (!fd_ || ::ftruncate(fd_.get(), bytes) != 0) fail_io(errno, "cannot make shared memory");
  }
  mapping_ = Mapping::writable(fd_.get(), bytes);
}

}  // namespace gb::io
