/* Stores over tables, functions and other stores, and host caches that stores share. */
#include <unistd.h>

#include "support/stores.h"

typedef struct {
  RowsFile file;
  gb_context* ctx;
  gb_status status;
  int64_t rows_asked;
} Reader;

static gb_status read_rows(void* data, const gb_array* ids, const gb_array* out) {
  Reader* reader = data;
  int64_t host_ids[5000];
  const gb_array on_host = {host_ids, ids->rows, 1, .dtype = ids->dtype};
  gb_status status = gb_copy(reader->ctx, ids, &on_host);
  static char rows[COUNT(host_ids) * 52];
  for (int64_t i = 0; i < ids->rows; ++i) {
    const int64_t id = ids->dtype == GB_INT64 ? host_ids[i] : ((int32_t*)host_ids)[i];
    memcpy(rows + i * out->cols, reader->file.data + id * out->cols, out->cols);
  }
  if (reader->status != GB_OK) memset(rows, 0, sizeof rows);
  if (status == GB_OK)
    status = gb_copy(reader->ctx, &(gb_array){rows, ids->rows, out->cols, .dtype = GB_INT8}, out);
  reader->rows_asked += ids->rows;
  return status != GB_OK ? status : reader->status;
}

static gb_row_source function_of(Fixture* f, RowsFile file, gb_device device) {
  Reader* reader = temporary(f, sizeof *reader);
  int64_t* shape = temporary(f, 2 * sizeof *shape);
  const gb_context_options options = {sizeof options, f->backend->device};
  assert_ok(gb_context_create(&options, &reader->ctx));
  defer(f, free_context, reader->ctx);
  reader->file = file;
  shape[0] = file.rows;
  shape[1] = file.width;
  return (gb_row_source){.read = read_rows,
                         .read_data = reader,
                         .read_device = device,
                         .dtype = GB_INT8,
                         .shape = shape,
                         .ndim = 2};
}

static gb_row_source table_of(Fixture* f, RowsFile file, gb_memory memory) {
  return (gb_row_source){.table = place(f, memory, file.data, file.rows, file.width, GB_INT8)};
}

static void every_source_gives_its_rows_behind_any_caches(Fixture* f) {
  const RowsFile file = rows_file(f, 3000, 52);
  const gb_row_source sources[] = {
      table_of(f, file, f->backend->resident),
      table_of(f, file, GB_MEMORY_HOST),
      function_of(f, file, GB_DEVICE_CPU),
      function_of(f, file, f->backend->device),
      {.store = open_store(f, file.path, (gb_store_options){.cache_bytes = 9000})},
      {.store =
           open_store(f, file.path, (gb_store_options){.cache_bytes = 90000, .shared_cache = 1})}};
  const int64_t sizes[][2] = {{0, 0}, {5200, 0}, {0, 5200}, {100000, 104}, {1 << 30, 1 << 30}};
  for (int s = 0; s < COUNT(sources); ++s) {
    for (int i = 0; i < COUNT(sizes); ++i) {
      const gb_store_options options = {.cache_bytes = sizes[i][0],
                                        .gpu_cache_bytes = on_gpu(f) ? sizes[i][1] : 0};
      const gb_store* store = create_store(f, sources[s], options);
      if (sizes[i][0] > 0)
        assert_ok(gb_store_preload(f->ctx, store, request(f, LIST(7, 7, 9), GB_INT64)));
      for (int round = 0; round < 5; ++round) {
        assert_reads(f, store, file, random_list(f, round * 1200, round % 2 ? 150 : file.rows));
      }
      const gb_array out = output(f, 2, file.width, GB_INT8);
      assert_fails(gb_store_read(f->ctx, store, request(f, LIST(1, 3000), GB_INT32), &out),
                   GB_ERR_RANGE, "ids[1] = 3000");
      assert_int_equal(*(uint8_t*)fetch(f, out, 1), POISON);
      gb_request* pending = NULL;
      assert_ok(
          gb_store_read_async(f->ctx, store, request(f, LIST(2999, 7), GB_INT32), &out, &pending));
      assert_ok(gb_request_wait(pending, -1));
      gb_request_free(pending);
      assert_rows(f, file, LIST(2999, 7), out);
    }
  }
}

static void a_failed_read_leaves_no_row_in_a_cache(Fixture* f) {
  const RowsFile file = rows_file(f, 100, 8);
  const gb_row_source source = function_of(f, file, GB_DEVICE_CPU);
  Reader* reader = source.read_data;
  const gb_store* store = create_store(
      f, source, (gb_store_options){.cache_bytes = 80, .gpu_cache_bytes = on_gpu(f) ? 40 : 0});
  assert_reads(f, store, file, LIST(1, 2));
  reader->status = GB_ERR_IO;
  const gb_array out = output(f, 3, file.width, GB_INT8);
  assert_fails(gb_store_read(f->ctx, store, request(f, LIST(1, 3, 4), GB_INT32), &out), GB_ERR_IO,
               "read function");
  reader->status = GB_OK;
  assert_reads(f, store, file, LIST(4, 3, 2, 1));
  assert_reads(f, store, file, LIST(1, 2, 3, 4));
  assert_int_equal(reader->rows_asked, 6);
}

static void large_reads_cross_between_pageable_and_gpu_memory(Fixture* f) {
  const RowsFile file = rows_file(f, 3000, 4096);
  const List ids = random_list(f, 9001, file.rows); /* over two buffers of 16 MiB */
  assert_reads(f, create_store(f, table_of(f, file, GB_MEMORY_HOST), (gb_store_options){0}), file,
               ids);
  assert_reads(f, create_store(f, table_of(f, file, f->backend->resident), (gb_store_options){0}),
               file, ids);
}

static void a_store_of_a_table_can_be_searched(Fixture* f) {
  const float points[] = {0, 1, 3, 7};
  const gb_row_source source = {.table = place(f, f->backend->resident, points, 4, 1, GB_FLOAT32)};
  gb_knn_options options = {sizeof options,
                            .store = create_store(f, source, (gb_store_options){0})};
  const gb_array query = place(f, f->backend->transient, points + 2, 1, 1, GB_FLOAT32);
  gb_search_output out = {sizeof out, output(f, 1, 2, GB_FLOAT32), output(f, 1, 2, GB_INT64)};
  assert_ok(gb_knn(f->ctx, NULL, &query, &options, &out));
  assert_ids(f, out.ids, LIST(2, 1));
  options.store =
      create_store(f, function_of(f, rows_file(f, 4, 1), GB_DEVICE_CPU), (gb_store_options){0});
  assert_fails(gb_knn(f->ctx, NULL, &query, &options, &out), GB_ERR_UNSUPPORTED, "can be searched");
}

static void bad_sources_are_named(Fixture* f) {
  gb_row_source source = table_of(f, rows_file(f, 4, 6), GB_MEMORY_HOST);
  gb_store* store = NULL;
  assert_fails(try_source(f, (gb_row_source){0}, (gb_store_options){0}, &store), GB_ERR_ARGUMENT,
               "exactly one");
  assert_fails(try_source(f, source, (gb_store_options){.direct = GB_YES}, &store), GB_ERR_ARGUMENT,
               "only the options for caches");
  assert_fails(
      try_source(f, source, (gb_store_options){.cache_bytes = 6, .shared_cache = 1}, &store),
      GB_ERR_ARGUMENT, "from a file");
  source.shape = LIST(4, 2, 2).at;
  source.ndim = 3;
  assert_fails(try_source(f, source, (gb_store_options){0}, &store), GB_ERR_ARGUMENT,
               "4 rows of 6");
}

static void processes_share_a_cache_until_the_file_changes(Fixture* f) {
  const RowsFile file = rows_file(f, 500, 40);
  const gb_store_options options = {.cache_bytes = 300 * 40, .shared_cache = 1};
  const gb_store* store = open_store(f, file.path, options);
  const List ids = random_set(f, 400, file.rows);
  const int child = fork_for_test();
  if (child == 0) {
    assert_reads(f, open_store(f, file.path, options), file, ids);
    _exit(0);
  }
  assert_true(child_succeeds(child));
  assert_reads(f, store, file, (List){ids.at, 300});
  assert_int_equal(store_stats(store).requests, 0);
  assert_reads(f, store, file, ids);
  assert_int_equal(store_stats(store).cache_bytes, options.cache_bytes);

  const RowsFile changed = {file.path, random_bytes(f, 500 * 40), 500, 40};
  assert_ok(gb_save_aligned(f->ctx, file.path,
                            &(gb_array){(void*)changed.data, 500, 40, 0, GB_INT8}, NULL));
  assert_reads(f, open_store(f, file.path, options), changed, ids);
}

static void rows_that_another_store_shares_are_hits(Fixture* f) {
  const RowsFile file = rows_file(f, 500, 40);
  const gb_store_options options = {.cache_bytes = 500 * 40, .shared_cache = 1};
  const gb_store* stores[] = {open_store(f, file.path, options), open_store(f, file.path, options)};
  assert_reads(f, stores[0], file, random_set(f, 100, 100));
  assert_reads(f, stores[1], file, random_set(f, 500, 500));
  assert_reads(f, stores[0], file, random_set(f, 500, 500));
  assert_reads(f, stores[0], file, random_set(f, 500, 500));
  assert_int_equal(store_stats(stores[0]).cache_misses, 100);
  assert_int_equal(store_stats(stores[1]).cache_misses, 400);
}

int main(void) {
  const Test tests[] = {
      TEST(every_source_gives_its_rows_behind_any_caches),
      TEST(a_failed_read_leaves_no_row_in_a_cache),
      TEST(large_reads_cross_between_pageable_and_gpu_memory),
      TEST(a_store_of_a_table_can_be_searched),
      TEST(bad_sources_are_named),
      CPU_TEST(processes_share_a_cache_until_the_file_changes),
      TEST(rows_that_another_store_shares_are_hits),
  };
  return run_on_backends(tests, COUNT(tests));
}
