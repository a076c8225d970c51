#include "support/fixture.h"

static void gather_copies_rows_of_any_width_stride_and_alignment(Fixture* f) {
  const struct {
    int64_t width, skip, stride, ids;
  } shapes[] = {{1, 0, 1, 5000},     {2, 0, 2, 100},       {4, 0, 4, 9000},     {8, 0, 8, 1},
                {400, 0, 400, 5000}, {400, 4, 404, 300},   {512, 0, 512, 4097}, {33, 1, 35, 999},
                {48, 16, 64, 0},     {40000, 0, 40016, 9}, {20001, 0, 20001, 7}};
  for (int s = 0; s < COUNT(shapes); ++s) {
    const int64_t rows = 200;
    const int64_t width = shapes[s].width;
    const int64_t bytes = shapes[s].skip + (rows - 1) * shapes[s].stride + width;
    const char* host = random_bytes(f, bytes);
    const gb_array all = place(f, f->backend->resident, host, bytes, 1, GB_UINT8);
    const gb_array table = {
        (char*)all.data + shapes[s].skip, rows, width, shapes[s].stride, GB_UINT8, all.device};
    const List ids = random_list(f, shapes[s].ids, rows);
    const gb_array out = output(f, ids.count, width, GB_UINT8);
    assert_ok(gb_gather(f->ctx, &table, request(f, ids, s % 2 ? GB_INT64 : GB_INT32), &out));
    const char* got = fetch(f, out, ids.count);
    for (int64_t i = 0; i < ids.count; ++i) {
      assert_memory_equal(got + i * width, host + shapes[s].skip + ids.at[i] * shapes[s].stride,
                          width);
    }
  }
}

static void gather_leaves_the_gaps_of_a_strided_output(Fixture* f) {
  const uint16_t values[] = {1, 2, 3};
  const gb_array table = place(f, f->backend->resident, values, 3, 1, GB_BFLOAT16);
  const gb_array pairs = output(f, 2, 2, GB_BFLOAT16);
  const gb_array firsts = {pairs.data, 2, 1, 4, GB_BFLOAT16, pairs.device};
  assert_ok(gb_gather(f->ctx, &table, request(f, LIST(2, 0), GB_INT32), &firsts));
  const uint16_t wanted[] = {3, POISON * 0x101, 1, POISON * 0x101};
  assert_memory_equal(fetch(f, pairs, 2), wanted, sizeof wanted);
}

static void gather_rejects_bad_ids_and_outputs(Fixture* f) {
  gb_array table = place_ids(f, f->backend->resident, LIST(10, 11, 12), GB_INT32);
  gb_array out = output(f, 2, 1, GB_INT32);
  const gb_array* good = request(f, LIST(2, 0), GB_INT32);
  assert_fails(gb_gather(f->ctx, &table, request(f, LIST(0, 3), GB_INT32), &out), GB_ERR_RANGE,
               "ids[1] = 3 is outside the table, which has 3 rows");
  assert_fails(gb_gather(f->ctx, &table, request(f, LIST(0, 1, 2), GB_INT32), &out),
               GB_ERR_CAPACITY, "out has 2 rows, but needs 3");
  assert_ok(gb_gather(f->ctx, &table, good, &out));
  assert_ids(f, out, LIST(12, 10));

  table.cols = out.cols = 0;
  assert_fails(gb_gather(f->ctx, &table, request(f, LIST(-1), GB_INT32), &out), GB_ERR_RANGE,
               "ids[0] = -1");
  out.dtype = GB_FLOAT32;
  assert_fails(gb_gather(f->ctx, &table, good, &out), GB_ERR_ARGUMENT, "float32");
}

static void deferred_gather_reports_at_the_next_synchronize(Fixture* f) {
  const gb_array table = place_ids(f, f->backend->resident, LIST(10, 11, 12), GB_INT32);
  const gb_array out = output(f, 2, 1, GB_INT32);
  const gb_array* bad = request(f, LIST(0, 7), GB_INT32);
  assert_ok(gb_context_set_deferred(f->ctx, 1));
  const gb_status at_once = gb_gather(f->ctx, &table, bad, &out);
  const gb_status later = gb_context_synchronize(f->ctx);
  const int defers = f->backend->transient != GB_MEMORY_HOST;
  assert_ok(defers ? at_once : later);
  assert_fails(defers ? later : at_once, GB_ERR_RANGE, "ids[1] = 7");
}

int main(void) {
  const Test tests[] = {
      TEST(gather_copies_rows_of_any_width_stride_and_alignment),
      TEST(gather_leaves_the_gaps_of_a_strided_output),
      TEST(gather_rejects_bad_ids_and_outputs),
      TEST(deferred_gather_reports_at_the_next_synchronize),
  };
  return run_on_backends(tests, COUNT(tests));
}
