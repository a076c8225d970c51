#include "writes.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

__thread WriteFaults write_faults;

static int step_fails(void) {
  if (++write_faults.steps != write_faults.fail_at) return 0;
  if (write_faults.failure == 0) raise(SIGKILL);
  errno = write_faults.failure;
  return 1;
}

/* NOLINTBEGIN(*-reserved-identifier): the linker chooses these names. */
__typeof__(write) __real_write;
__typeof__(fsync) __real_fsync;
__typeof__(rename) __real_rename;

ssize_t __wrap_write(int fd, const void* data, size_t bytes) {
  enum { kLongestWrite = 9999 };
  if (write_faults.fail_at != 0 && bytes > kLongestWrite) bytes = kLongestWrite;
  return step_fails() ? -1 : __real_write(fd, data, bytes);
}

int __wrap_fsync(int fd) { return step_fails() ? -1 : __real_fsync(fd); }

int __wrap_rename(const char* from, const char* to) {
  return step_fails() ? -1 : __real_rename(from, to);
}
/* NOLINTEND(*-reserved-identifier) */
