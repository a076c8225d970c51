/* What the C fuzz targets share. */
#ifndef GBCORE_TESTS_FUZZ_INPUT_H
#define GBCORE_TESTS_FUZZ_INPUT_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gbcore/gbcore.h"

#define EXPECT(condition) expect((condition), #condition)

static inline void expect(int condition, const char* written) {
  if (condition) return;
  fprintf(stderr, "expected %s; the last error was: %s\n", written, gb_last_error());
  abort();
}

static inline gb_context* context(void) {
  static gb_context* ctx;
  const gb_context_options options = {sizeof options, .threads = 1};
  if (ctx == NULL) EXPECT(gb_context_create(&options, &ctx) == GB_OK);
  return ctx;
}

/* The path of a file that holds these bytes until the next call. */
static inline const char* as_file(const uint8_t* data, size_t size) {
  static int fd = -1;
  static char path[32];
  if (fd < 0) snprintf(path, sizeof path, "/proc/self/fd/%d", fd = memfd_create("input", 0));
  EXPECT(ftruncate(fd, 0) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
  return path;
}

#endif
