#include <stdio.h>
#include <unistd.h>

#include "support/stores.h"

/* Only the nearest tier: the GPU's where outputs are on a GPU, or else the host's. */
static int uses_gpu_cache(const Fixture* f) { return f->backend->transient == GB_MEMORY_DEVICE; }

static gb_store* cached(Fixture* f, RowsFile file, int64_t rows) {
  gb_store_options options = {0};
  *(uses_gpu_cache(f) ? &options.gpu_cache_bytes : &options.cache_bytes) = rows * file.width;
  return open_store(f, file.path, options);
}

static int64_t hits(Fixture* f, const gb_store* store) {
  return uses_gpu_cache(f) ? store_stats(store).gpu_cache_hits : store_stats(store).cache_hits;
}

static void cached_reads_equal_uncached_at_any_size(Fixture* f) {
  const RowsFile file = rows_file(f, 3000, 52);
  const int64_t sizes[] = {0, 1, 52, 104, 5200, 100000, 1 << 30};
  for (int i = 0; i < 3 * COUNT(sizes); ++i) {
    const gb_store_options options = {
        .cache_bytes = sizes[i % 7], .gpu_cache_bytes = on_gpu(f) ? sizes[(i + i / 7 * 3) % 7] : 0};
    const gb_store* store = open_store(f, file.path, options);
    assert_reads(f, store, file, LIST(0, 1));
    for (int round = 0; round < 6; ++round) {
      assert_reads(f, store, file, random_list(f, round * 500, round % 2 ? 150 : file.rows));
    }
    const gb_store_stats stats = store_stats(store);
    assert_true(stats.cache_bytes <= options.cache_bytes &&
                stats.gpu_cache_bytes <= options.gpu_cache_bytes);
  }
}

static void hits_read_nothing_from_the_file(Fixture* f) {
  const RowsFile file = rows_file(f, 100, 400);
  const gb_store* store = cached(f, file, 10);
  assert_reads(f, store, file, LIST(3, 50, 3, 99));
  const int64_t requests = store_stats(store).requests;
  assert_reads(f, store, file, LIST(99, 3, 3));
  const gb_store_stats stats = store_stats(store);
  assert_true(stats.requests == requests && stats.rows == 7 && hits(f, store) == 3);
  assert_int_equal(stats.cache_misses + stats.gpu_cache_misses, 4);
  assert_int_equal(stats.cache_bytes + stats.gpu_cache_bytes, 3 * 400);
}

static void rows_in_use_outlast_a_scan(Fixture* f) {
  const RowsFile file = rows_file(f, 1000, 8);
  const gb_store* store = cached(f, file, 8);
  assert_ok(gb_store_preload(f->ctx, store, request(f, LIST(900, 901, 902), GB_INT32)));
  for (int64_t row = 0; row < 200; row += 2) {
    assert_reads(f, store, file, LIST(900, row, 901, row + 1, 902));
  }
  assert_int_equal(hits(f, store), 300);
}

static void preload_keeps_the_first_ids_that_fit(Fixture* f) {
  const RowsFile file = rows_file(f, 5000, 16);
  const gb_store* store = cached(f, file, 2000);
  const List ids = random_set(f, 5000, 5000);
  assert_ok(gb_store_preload(f->ctx, store, request(f, ids, GB_INT64)));
  assert_reads(f, store, file, (List){ids.at, 2000});
  assert_int_equal(hits(f, store), 2000);
  assert_fails(gb_store_preload(f->ctx, store, request(f, LIST(5000), GB_INT64)), GB_ERR_RANGE,
               "5000");
  const gb_array out = output(f, 2, 16, GB_INT8);
  assert_fails(gb_store_read(f->ctx, store, request(f, LIST(ids.at[0], -1), GB_INT32), &out),
               GB_ERR_RANGE, "ids[1] = -1");
  assert_int_equal(*(uint8_t*)fetch(f, out, 1), POISON);
}

/* Low rows are drawn most often, so the first `held` are the best that a cache could keep. */
static double share_of_best_hits(Fixture* f, const gb_store* store, RowsFile file, int64_t held,
                                 int rounds) {
  const int64_t before = hits(f, store);
  const gb_array out = output(f, 2000, file.width, GB_INT8);
  int64_t best = 0;
  for (int round = 0; round < rounds; ++round) {
    const List ids = new_list(f, out.rows);
    for (int64_t i = 0; i < ids.count; ++i) {
      ids.at[i] = random_below(f, 1 + random_below(f, 1 + random_below(f, file.rows)));
      best += ids.at[i] < held;
    }
    assert_ok(gb_store_read(f->ctx, store, request(f, ids, GB_INT32), &out));
  }
  return (double)(hits(f, store) - before) / (double)best;
}

static void reads_do_not_wear_down_a_preloaded_set(Fixture* f) {
  const RowsFile file = rows_file(f, 10000, 4);
  const gb_store* store = cached(f, file, 2000);
  assert_ok(gb_store_preload(f->ctx, store, request(f, random_set(f, 2000, 2000), GB_INT32)));
  share_of_best_hits(f, store, file, 2000, 200);
  assert_true(share_of_best_hits(f, store, file, 2000, 40) > 0.999);
}

static void a_cold_cache_learns_the_frequent_rows(Fixture* f) {
  const int64_t sizes[][2] = {{10000, 2000},
                              {400000, 1000}}; /* in the second, counters are hashed */
  for (int i = 0; i < COUNT(sizes); ++i) {
    const RowsFile file = rows_file(f, sizes[i][0], 4);
    const gb_store* store = cached(f, file, sizes[i][1]);
    share_of_best_hits(f, store, file, sizes[i][1], 200);
    assert_true(share_of_best_hits(f, store, file, sizes[i][1], 40) > 0.85);
  }
}

static void a_cache_follows_a_change_of_use_and_a_new_preload(Fixture* f) {
  const RowsFile file = rows_file(f, 300, 8);
  const gb_store* store = cached(f, file, 100);
  const List all = random_set(f, 300, 300);
  const gb_array out = output(f, 100, file.width, GB_INT8);
  assert_ok(gb_store_preload(f->ctx, store, request(f, all, GB_INT32)));
  for (int part = 0; part < 2; ++part) {
    const gb_array* ids = request(f, (List){all.at + 100 * part, 100}, GB_INT32);
    for (int round = 0; round < 150; ++round) assert_ok(gb_store_read(f->ctx, store, ids, &out));
  }
  const int64_t before = hits(f, store);
  assert_reads(f, store, file, (List){all.at + 100, 100});
  assert_ok(gb_store_preload(f->ctx, store, request(f, (List){all.at + 150, 150}, GB_INT32)));
  assert_reads(f, store, file, (List){all.at + 150, 100});
  assert_int_equal(hits(f, store) - before, 200);
}

static void a_gpu_sees_a_file_that_is_rewritten_or_cut(Fixture* f) {
  const RowsFile file = rows_file(f, 100, 400);
  const gb_store* store = open_store(f, file.path, (gb_store_options){0});
  const List ids = random_set(f, 100, 100);
  assert_reads(f, store, file, ids);
  if (uses_gpu_cache(f)) assert_non_null(strstr(store_stats(store).reason, "GPUs"));
  const RowsFile changed = {file.path, random_bytes(f, 100 * 400), 100, 400};
  usleep(20000); /* for the file's time to move on */
  assert_int_equal(truncate(file.path, 4096), 0);
  FILE* appended = fopen(file.path, "a");
  assert_int_equal(fwrite(changed.data, 400, 100, appended), 100);
  fclose(appended);
  assert_reads(f, store, changed, ids);
  assert_int_equal(truncate(file.path, 8192), 0);
  const gb_array out = output(f, 100, file.width, GB_INT8);
  assert_fails(gb_store_read(f->ctx, store, request(f, ids, GB_INT32), &out), GB_ERR_IO, "shrank");
}

static void overlapping_reads_all_get_whole_rows(Fixture* f) {
  enum { kReads = 60 };
  const RowsFile file = rows_file(f, 64, 4096);
  const gb_store_options options = {
      .direct = GB_YES, .cache_bytes = 5 * 4096, .gpu_cache_bytes = on_gpu(f) ? 7 * 4096 : 0};
  const gb_store* store = open_store(f, file.path, options);
  List ids[kReads];
  gb_array* placed[kReads];
  gb_array outs[kReads];
  gb_request* pending[kReads];
  for (int i = 0; i < kReads; ++i) {
    placed[i] = request(f, ids[i] = random_list(f, 6, i < 2 ? 1 : 16), GB_INT32);
    outs[i] = output(f, 6, file.width, GB_INT8);
  }
  for (int i = 0; i < kReads; ++i) {
    assert_ok(gb_store_read_async(f->ctx, store, placed[i], &outs[i], &pending[i]));
  }
  for (int i = 0; i < kReads; ++i) {
    assert_reads(f, store, file, ids[kReads - 1 - i]);
    assert_ok(gb_request_wait(pending[i], -1));
    gb_request_free(pending[i]);
    assert_rows(f, file, ids[i], outs[i]);
  }
}

int main(void) {
  const Test tests[] = {
      TEST(cached_reads_equal_uncached_at_any_size),
      TEST(hits_read_nothing_from_the_file),
      TEST(rows_in_use_outlast_a_scan),
      TEST(preload_keeps_the_first_ids_that_fit),
      TEST(reads_do_not_wear_down_a_preloaded_set),
      TEST(a_cold_cache_learns_the_frequent_rows),
      TEST(a_cache_follows_a_change_of_use_and_a_new_preload),
      TEST(a_gpu_sees_a_file_that_is_rewritten_or_cut),
      TEST(overlapping_reads_all_get_whole_rows),
  };
  return run_on_backends(tests, COUNT(tests));
}
