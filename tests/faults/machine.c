/* Preloaded by test_limits.py. It shows a process 128 CPUs, and the files under $MOCK_MACHINE in
 * place of those that describe its memory and control groups. */
#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int sched_getaffinity(pid_t pid, size_t bytes, cpu_set_t* set) {
  (void)pid;
  if (bytes < CPU_ALLOC_SIZE(128)) {
    errno = EINVAL;
    return -1;
  }
  CPU_ZERO_S(bytes, set);
  for (int cpu = 0; cpu < 128; ++cpu) CPU_SET_S(cpu, bytes, set);
  return 0;
}

static FILE* open_mocked(const char* path, const char* mode) {
  static const char* const kMocked[] = {"/proc/self/cgroup", "/proc/self/mountinfo",
                                        "/proc/meminfo", "/sys/fs/cgroup"};
  const char* root = "";
  for (size_t i = 0; i < sizeof kMocked / sizeof *kMocked; ++i) {
    if (strncmp(path, kMocked[i], strlen(kMocked[i])) == 0) root = getenv("MOCK_MACHINE");
  }
  char moved[4096];
  snprintf(moved, sizeof moved, "%s%s", root, path);
  FILE* (*real)(const char*, const char*) = dlsym(RTLD_NEXT, "fopen64");
  return real(moved, mode);
}

/* C++ streams open files with one of these. */
FILE* fopen(const char* path, const char* mode) { return open_mocked(path, mode); }
FILE* fopen64(const char* path, const char* mode) { return open_mocked(path, mode); }
