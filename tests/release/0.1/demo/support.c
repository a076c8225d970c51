#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kMaxArrays = 256 };
static gb_buffer* buffers[kMaxArrays];
static int buffer_count;

void expect(int condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "demo: %s\n", what);
  exit(1);
}

void check(gb_status status) { expect(status == GB_OK, gb_last_error()); }

double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int64_t random_below(int64_t limit) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (int64_t)(state >> 24) % limit;
}

gb_array new_array(gb_memory memory, int64_t rows, int64_t cols, gb_dtype dtype) {
  const gb_device device = memory == GB_MEMORY_DEVICE ? GB_DEVICE_CUDA : GB_DEVICE_CPU;
  expect(buffer_count < kMaxArrays, "too many arrays");
  gb_buffer** buffer = &buffers[buffer_count++];
  check(gb_buffer_create(memory, device, rows * cols * gb_dtype_size(dtype), buffer));
  return (gb_array){gb_buffer_data(*buffer), rows, cols, 0, dtype, device};
}

gb_array copy_to(gb_context* ctx, gb_memory memory, gb_array array) {
  const gb_array copy = new_array(memory, array.rows, array.cols, array.dtype);
  check(gb_copy(ctx, &array, &copy));
  return copy;
}

int array_mark(void) { return buffer_count; }

void free_arrays(int mark) {
  while (buffer_count > mark) gb_buffer_free(buffers[--buffer_count]);
}

int64_t id_at(gb_array ids, int64_t i) {
  return ids.dtype == GB_INT64 ? ((int64_t*)ids.data)[i] : ((int32_t*)ids.data)[i];
}
