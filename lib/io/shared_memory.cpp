// The memory is a memfd. Others find it among the descriptors that /proc lists, and open it there.
#include "io/shared_memory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "runtime/error.h"

namespace gb::io {
namespace {

namespace fs = std::filesystem;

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

// Processes and descriptors come and go meanwhile, so every failure means "not here".
template <class Visit>
void for_each_entry(const fs::path& folder, Visit visit) {
  std::error_code failed;
  for (fs::directory_iterator entry(folder, failed), end; !failed && entry != end;
       entry.increment(failed)) {
    visit(entry->path());
  }
}

Descriptor find(const std::string& name, int64_t bytes) {
  const std::string wanted = "/memfd:" + name + " (deleted)";
  const auto is_wanted = [&](const fs::path& link) {
    std::error_code failed;
    return fs::read_symlink(link, failed) == wanted;
  };
  Descriptor found;
  for_each_entry("/proc", [&](const fs::path& process) {
    if (found || std::isdigit(process.filename().c_str()[0]) == 0) return;
    for_each_entry(process / "fd", [&](const fs::path& link) {
      if (found || !is_wanted(link)) return;
      Descriptor opened(::open(link.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
      struct stat status {};
      // Its number may have gone to another file since the link was read.
      if (opened && is_wanted(text("/proc/self/fd/", opened.get())) &&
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
