#include <inttypes.h>

#include "fixture.h"

enum { kGuardBytes = 256 };

int64_t random_below(Fixture* f, int64_t limit) {
  f->random_state = f->random_state * 6364136223846793005U + 1442695040888963407U;
  return (int64_t)(f->random_state >> 24) % limit;
}

void* random_bytes(Fixture* f, int64_t bytes) {
  uint8_t* data = temporary(f, bytes);
  for (int64_t i = 0; i < bytes; ++i) data[i] = (uint8_t)(random_below(f, 1 << 24) >> 16);
  return data;
}

List new_list(Fixture* f, int64_t count) { return (List){temporary(f, count * 8), count}; }

List kept(Fixture* f, List list) {
  return (List){memcpy(new_list(f, list.count).at, list.at, list.count * 8), list.count};
}

List random_list(Fixture* f, int64_t count, int64_t limit) {
  const List list = new_list(f, count);
  for (int64_t i = 0; i < count; ++i) list.at[i] = random_below(f, limit);
  return list;
}

List random_set(Fixture* f, int64_t count, int64_t limit) {
  const List all = new_list(f, limit);
  for (int64_t i = 0; i < limit; ++i) {
    const int64_t other = random_below(f, i + 1);
    all.at[i] = all.at[other];
    all.at[other] = i;
  }
  return (List){all.at, count};
}

static void free_buffer(void* buffer) { gb_buffer_free(buffer); }

gb_array place(Fixture* f, gb_memory memory, const void* data, int64_t rows, int64_t cols,
               gb_dtype dtype) {
  gb_buffer* buffer = NULL;
  const gb_device device = memory == GB_MEMORY_DEVICE ? f->backend->device : GB_DEVICE_CPU;
  assert_ok(gb_buffer_create(memory, device, rows * cols * gb_dtype_size(dtype), &buffer));
  defer(f, free_buffer, buffer);
  const gb_array from = {(void*)data, rows, cols, 0, dtype, GB_DEVICE_CPU};
  const gb_array to = {gb_buffer_data(buffer), rows, cols, 0, dtype, device};
  assert_ok(gb_copy(f->ctx, &from, &to));
  return to;
}

gb_array place_ids(Fixture* f, gb_memory memory, List values, gb_dtype dtype) {
  if (dtype == GB_INT64) return place(f, memory, values.at, values.count, 1, dtype);
  int32_t* narrow = temporary(f, values.count * 4);
  for (int64_t i = 0; i < values.count; ++i) narrow[i] = (int32_t)values.at[i];
  return place(f, memory, narrow, values.count, 1, dtype);
}

gb_array* request(Fixture* f, List values, gb_dtype dtype) {
  gb_array* array = temporary(f, sizeof *array);
  *array = place_ids(f, f->backend->transient, values, dtype);
  return array;
}

typedef struct {
  gb_context* ctx;
  gb_array bytes;
} Guard;

static void check_guard(void* object) {
  const Guard* guard = object;
  uint8_t found[kGuardBytes];
  const gb_array host = {found, kGuardBytes, 1, 0, GB_UINT8, GB_DEVICE_CPU};
  assert_ok(gb_copy(guard->ctx, &guard->bytes, &host));
  for (int i = 0; i < kGuardBytes; ++i) assert_int_equal(found[i], POISON);
}

gb_array output(Fixture* f, int64_t rows, int64_t cols, gb_dtype dtype) {
  const int64_t bytes = rows * cols * gb_dtype_size(dtype);
  void* poison = memset(temporary(f, bytes + kGuardBytes), POISON, bytes + kGuardBytes);
  const gb_array all = place(f, f->backend->transient, poison, bytes + kGuardBytes, 1, GB_UINT8);
  Guard* guard = temporary(f, sizeof *guard);
  *guard = (Guard){f->ctx, {(char*)all.data + bytes, kGuardBytes, 1, 0, GB_UINT8, all.device}};
  defer(f, check_guard, guard);
  return (gb_array){all.data, rows, cols, 0, dtype, all.device};
}

void* fetch(Fixture* f, gb_array array, int64_t rows) {
  assert_true(rows <= array.rows);
  array.rows = rows;
  void* data = temporary(f, rows * array.cols * gb_dtype_size(array.dtype));
  const gb_array host = {data, rows, array.cols, 0, array.dtype, GB_DEVICE_CPU};
  assert_ok(gb_copy(f->ctx, &array, &host));
  return data;
}

List fetch_ids(Fixture* f, gb_array array, int64_t rows) {
  const int64_t count = rows * array.cols;
  void* data = fetch(f, array, rows);
  if (array.dtype == GB_INT64) return (List){data, count};
  const List wide = new_list(f, count);
  for (int64_t i = 0; i < count; ++i) wide.at[i] = ((int32_t*)data)[i];
  return wide;
}

void check_ids(Fixture* f, gb_array array, List wanted, const char* file, int line) {
  const List got = fetch_ids(f, array, wanted.count / array.cols);
  for (int64_t i = 0; i < wanted.count; ++i) {
    if (got.at[i] == wanted.at[i]) continue;
    print_error("entry %" PRId64 " is %" PRId64 ", not %" PRId64 "\n", i, got.at[i], wanted.at[i]);
    _fail(file, line);
  }
}
