#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/stores.h"

static const gb_store_options kModes[] = {
    {.engine = GB_ENGINE_IO_URING, .direct = GB_YES},
    {.engine = GB_ENGINE_IO_URING,
     .direct = GB_YES,
     .threads = 3,
     .queue_depth = 2,
     .merge_gap = -1},
    {.engine = GB_ENGINE_IO_URING, .direct = GB_NO},
    {.engine = GB_ENGINE_PREAD, .direct = GB_YES},
    {.engine = GB_ENGINE_PREAD, .direct = GB_NO, .threads = 1, .merge_gap = 1 << 20},
    {.engine = GB_ENGINE_MMAP},
};

static List in_order(Fixture* f, int64_t count) {
  const List ids = new_list(f, count);
  for (int64_t i = 0; i < count; ++i) ids.at[i] = i;
  return ids;
}

static void every_engine_reads_rows_in_any_order(Fixture* f) {
  const int64_t shapes[][2] = {{2, 4097}, {70000, 1}, {9000, 400}, {900, 4096}, {3, 1500001}};
  for (int s = 0; s < COUNT(shapes); ++s) {
    const RowsFile file = rows_file(f, shapes[s][0], shapes[s][1]);
    for (int m = 0; m < COUNT(kModes); ++m) {
      const gb_store* store = open_store(f, file.path, kModes[m]);
      assert_reads(f, store, file, LIST(file.rows - 1));
      assert_reads(f, store, file, EMPTY_LIST);
      assert_reads(f, store, file, random_list(f, file.rows / 30 + 2, file.rows));
      assert_reads(f, store, file, random_list(f, file.rows * 3 / 2, file.rows));
      assert_reads(f, store, file, in_order(f, file.rows));
    }
  }
}

static void reads_leave_the_gaps_of_a_strided_output(Fixture* f) {
  const RowsFile file = rows_file(f, 8, 4096);
  for (int m = 0; m < COUNT(kModes); ++m) {
    const gb_array all = output(f, 16, 4096, GB_INT8);
    const gb_array even = {all.data, 8, 4096, 8192, GB_INT8, all.device};
    const gb_array odd = {(char*)all.data + 4096, 8, 4096, 8192, GB_INT8, all.device};
    const List ids = in_order(f, 8);
    assert_ok(gb_store_read(f->ctx, open_store(f, file.path, kModes[m]), request(f, ids, GB_INT64),
                            &even));
    assert_rows(f, file, ids, even);
    const uint8_t* gaps = fetch(f, odd, 8);
    for (int i = 0; i < 8 * 4096; ++i) assert_int_equal(gaps[i], POISON);
  }
}

static void repeats_and_neighbours_share_reads(Fixture* f) {
  const RowsFile file = rows_file(f, 1000, 4096);
  const gb_store* store =
      open_store(f, file.path, (gb_store_options){.engine = GB_ENGINE_IO_URING, .merge_gap = 4096});
  assert_reads(f, store, file, LIST(900, 3, 1, 3, 0, 900));
  gb_store_stats stats = store_stats(store);
  assert_true(stats.rows == 6 && stats.requests == 2 && stats.bytes == 5 * INT64_C(4096));

  assert_reads(f, store, file, new_list(f, 3000));
  assert_int_equal(store_stats(store).requests, 3);

  store = open_store(f, file.path, (gb_store_options){.merge_gap = -1});
  assert_reads(f, store, file, LIST(900, 3, 1, 3, 0, 900));
  stats = store_stats(store);
  assert_true(stats.requests == 4 && stats.bytes == 4 * INT64_C(4096));
}

static void small_file_uses_the_page_cache_by_default(Fixture* f) {
  const gb_store_stats stats =
      store_stats(open_store(f, rows_file(f, 4, 4).path, (gb_store_options){0}));
  assert_false(stats.direct);
  assert_non_null(strstr(stats.reason, "fits in free memory"));
}

static void bad_id_leaves_the_output_untouched(Fixture* f) {
  const RowsFile file = rows_file(f, 5, 1);
  const gb_store* store = open_store(f, file.path, (gb_store_options){0});
  gb_array out = output(f, 2, 1, GB_INT8);
  const gb_array* bad = request(f, LIST(0, 5), GB_INT32);
  gb_request* pending = NULL;
  assert_fails(gb_store_read(f->ctx, store, bad, &out), GB_ERR_RANGE, "ids[1] = 5");
  assert_fails(gb_store_read_async(f->ctx, store, bad, &out, &pending), GB_ERR_RANGE, "ids[1] = 5");
  assert_int_equal(*(uint8_t*)fetch(f, out, 1), POISON);
  assert_fails(gb_store_read(f->ctx, store, request(f, LIST(0, 0, 0), GB_INT32), &out),
               GB_ERR_CAPACITY, "needs 3");
  out.dtype = GB_UINT8;
  assert_fails(gb_store_read(f->ctx, store, bad, &out), GB_ERR_ARGUMENT, "1 uint8");
}

static void shrunken_file_is_an_error(Fixture* f) {
  for (int m = 0; m < COUNT(kModes); ++m) {
    const RowsFile file = rows_file(f, 100, 1000);
    const gb_store* store = open_store(f, file.path, kModes[m]);
    const gb_array out = output(f, 1, 1000, GB_INT8);
    const int64_t sizes[] = {4096 + 99999, 4096 + 50000};
    for (int s = 0; s < COUNT(sizes); ++s) {
      assert_int_equal(truncate(file.path, sizes[s]), 0);
      assert_fails(gb_store_read(f->ctx, store, request(f, LIST(99), GB_INT32), &out), GB_ERR_IO,
                   "the file shrank");
    }
  }
}

static void background_reads_finish_in_any_order(Fixture* f) {
  enum { kReads = 9 };
  const RowsFile file = rows_file(f, 5000, 400);
  const gb_store_options options = {.struct_size = sizeof options, .direct = GB_YES};
  gb_store* store = NULL;
  assert_ok(gb_store_open(file.path, &options, &store));
  List ids[kReads];
  gb_array outs[kReads];
  gb_request* pending[kReads];
  for (int i = 0; i < kReads; ++i) {
    ids[i] = random_list(f, INT64_C(500) * i, file.rows);
    outs[i] = output(f, ids[i].count, file.width, GB_INT8);
    assert_ok(
        gb_store_read_async(f->ctx, store, request(f, ids[i], GB_INT64), &outs[i], &pending[i]));
  }
  assert_ok(gb_request_wait(pending[4], -1));
  gb_store_free(store); /* waits for the others */
  for (int i = kReads - 1; i >= 0; --i) {
    assert_ok(gb_request_wait(pending[i], 0));
    assert_rows(f, file, ids[i], outs[i]);
    gb_request_free(pending[i]);
  }
}

static void axis_may_pass_two_to_the_31(Fixture* f) {
  const int64_t last = INT64_C(1) << 31;
  char header[128] = "\x93NUMPY\1\0\x76\0";
  memset(header + 10, ' ', sizeof header - 10);
  const char* dict = "{'descr': '|u1', 'fortran_order': False, 'shape': (2147483649,)}";
  header[10 + sprintf(header + 10, "%s", dict)] = ' ';
  const char* path = write_file(f, ".npy", header, sizeof header);
  const int fd = open(path, O_WRONLY);
  assert_int_equal(pwrite(fd, "*", 1, (int64_t)sizeof header + last), 1);
  close(fd);
  for (int m = 0; m < COUNT(kModes); ++m) {
    const gb_array out = output(f, 2, 1, GB_UINT8);
    assert_ok(gb_store_read(f->ctx, open_store(f, path, kModes[m]),
                            request(f, LIST(last, last - 1), GB_INT64), &out));
    assert_memory_equal(out.data, "*\0", 2);
  }
}

static int reads_first_row(Fixture* f, const gb_store* store, RowsFile file) {
  const gb_array* ids = request(f, random_list(f, 2000, file.rows), GB_INT64);
  const gb_array out = output(f, ids->rows, file.width, GB_INT8);
  gb_request* pending = NULL;
  const int ok = gb_store_read(f->ctx, store, ids, &out) == GB_OK &&
                 gb_store_read_async(f->ctx, store, ids, &out, &pending) == GB_OK &&
                 gb_request_wait(pending, 60000) == GB_OK;
  gb_request_free(pending);
  return ok && memcmp(out.data, file.data + *(int64_t*)ids->data * file.width, file.width) == 0;
}

static void store_survives_fork(Fixture* f) {
  const RowsFile file = rows_file(f, 5000, 400);
  for (int m = 0; m < COUNT(kModes); ++m) {
    const gb_store* store = open_store(f, file.path, kModes[m]);
    assert_true(reads_first_row(f, store, file));
    const int child = fork_for_test();
    const int ok = reads_first_row(f, store, file);
    if (child == 0) _exit(!ok);
    assert_true(child_succeeds(child));
    assert_true(ok);
  }
}

static void read_only_file_opens_for_an_ordinary_user(Fixture* f) {
  const RowsFile file = rows_file(f, 5, 5);
  assert_int_equal(chmod(file.path, 0444), 0);
  const int child = fork_for_test();
  if (child == 0) {
    const uid_t nobody = 65534;
    gb_store* store = NULL;
    _exit((getuid() == 0 && setuid(nobody) != 0) || try_store(f, file.path, kModes[0], &store) ||
          !reads_first_row(f, store, file));
  }
  assert_true(child_succeeds(child));
}

static void open_names_what_is_wrong(Fixture* f) {
  gb_store* store = NULL;
  const char* path = rows_file(f, 5, 5).path;
  assert_fails(gb_store_open(NULL, NULL, &store), GB_ERR_ARGUMENT, "path is NULL");
  assert_fails(gb_store_open("no/such.npy", NULL, &store), GB_ERR_IO, "no/such.npy");
  assert_int_equal(gb_last_errno(), ENOENT);
  assert_fails(gb_store_open(".", NULL, &store), GB_ERR_IO, "directory");
  assert_fails(try_store(f, path, (gb_store_options){.engine = 9}, &store), GB_ERR_ARGUMENT,
               "engine = 9");
  assert_fails(try_store(f, path, (gb_store_options){.queue_depth = -1}, &store), GB_ERR_ARGUMENT,
               "queue_depth = -1");
  assert_fails(
      try_store(f, path, (gb_store_options){.format = GB_FORMAT_RAW, .dtype = GB_INT8}, &store),
      GB_ERR_ARGUMENT, "need a shape");
  assert_int_equal(truncate(path, 4100), 0);
  assert_fails(gb_store_open(path, NULL, &store), GB_ERR_FILE,
               "is 4100 bytes, but its header promises 4121: the file is truncated");
}

/* Rows (1, 2) and (3, 4) of int32, in each format. */
static void each_format_gives_its_rows(Fixture* f) {
  const int32_t vecs[] = {2, 1, 2, 2, 3, 4};
  const int32_t bin[] = {2, 2, 1, 2, 3, 4};
  const int64_t shape[] = {-1, 2};
  const char fortran[] =
      "\x93NUMPY\1\0\x33\0{'descr':'>i4','fortran_order':True,'shape':(2,2)}\n"
      "\0\0\0\1\0\0\0\3\0\0\0\2\0\0\0\4";
  const gb_store_options raw = {.format = GB_FORMAT_RAW,
                                .dtype = GB_INT32,
                                .offset = 4,
                                .shape = shape,
                                .row_stride = 12,
                                .ndim = 2};
  const gb_store* stores[] = {
      open_store(f, write_file(f, ".ivecs", vecs, sizeof vecs), kModes[0]),
      open_store(f, write_file(f, ".ibin", bin, sizeof bin), kModes[0]),
      open_store(f, write_file(f, ".dat", vecs, sizeof vecs), raw),
      open_store(f, write_file(f, ".dat", fortran, sizeof fortran - 1), kModes[0]),
  };
  for (int s = 0; s < COUNT(stores); ++s) {
    gb_store_info info = {sizeof info};
    assert_ok(gb_store_get_info(stores[s], &info));
    assert_true(info.rows == 2 && info.cols == 2 && info.ndim == 2 && info.dtype == GB_INT32);
    const gb_array out = output(f, 3, 2, GB_INT32);
    assert_ok(gb_store_read(f->ctx, stores[s], request(f, LIST(1, 0, 1), GB_INT32), &out));
    assert_ids(f, out, LIST(3, 4, 1, 2, 3, 4));
  }
}

int main(void) {
  const Test tests[] = {
      CPU_TEST(repeats_and_neighbours_share_reads),
      CPU_TEST(small_file_uses_the_page_cache_by_default),
      CPU_TEST(axis_may_pass_two_to_the_31),
      CPU_TEST(store_survives_fork),
      CPU_TEST(read_only_file_opens_for_an_ordinary_user),
      CPU_TEST(open_names_what_is_wrong),
      TEST(every_engine_reads_rows_in_any_order),
      TEST(reads_leave_the_gaps_of_a_strided_output),
      TEST(bad_id_leaves_the_output_untouched),
      TEST(shrunken_file_is_an_error),
      TEST(background_reads_finish_in_any_order),
      TEST(each_format_gives_its_rows),
  };
  return run_on_backends(tests, COUNT(tests));
}
