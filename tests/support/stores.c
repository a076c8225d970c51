#include "stores.h"

RowsFile rows_file(Fixture* f, int64_t rows, int64_t width) {
  const RowsFile file = {write_file(f, ".npy", "", 0), random_bytes(f, rows * width), rows, width};
  const gb_array array = {(void*)file.data, rows, width, 0, GB_INT8};
  assert_ok(gb_save_aligned(f->ctx, file.path, &array, NULL));
  return file;
}

static void free_store(void* store) { gb_store_free(store); }

gb_status try_store(Fixture* f, const char* path, gb_store_options options, gb_store** store) {
  options.struct_size = sizeof options;
  const gb_status status = gb_store_open(path, &options, store);
  defer(f, free_store, *store);
  return status;
}

gb_store* open_store(Fixture* f, const char* path, gb_store_options options) {
  gb_store* store = NULL;
  assert_ok(try_store(f, path, options, &store));
  return store;
}

gb_status try_source(Fixture* f, gb_row_source source, gb_store_options options, gb_store** store) {
  source.struct_size = sizeof source;
  options.struct_size = sizeof options;
  const gb_status status = gb_store_create(f->ctx, &source, &options, store);
  defer(f, free_store, *store);
  return status;
}

gb_store* create_store(Fixture* f, gb_row_source source, gb_store_options options) {
  gb_store* store = NULL;
  assert_ok(try_source(f, source, options, &store));
  return store;
}

gb_store_stats store_stats(const gb_store* store) {
  gb_store_stats stats = {sizeof stats};
  assert_ok(gb_store_get_stats(store, &stats));
  return stats;
}

void assert_rows(Fixture* f, RowsFile file, List ids, gb_array out) {
  const char* got = fetch(f, out, ids.count);
  for (int64_t i = 0; i < ids.count; ++i) {
    assert_memory_equal(got + i * file.width, file.data + ids.at[i] * file.width, file.width);
  }
}

void assert_reads(Fixture* f, const gb_store* store, RowsFile file, List ids) {
  const gb_array out = output(f, ids.count, file.width, GB_INT8);
  assert_ok(gb_store_read(f->ctx, store, request(f, ids, GB_INT32), &out));
  assert_rows(f, file, ids, out);
}
