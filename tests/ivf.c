#include "support/vectors.h"

static const gb_search_options kAllLists = {.n_probes = INT64_MAX};

/* Exactness does not depend on good centroids, and each round is slow under a sanitizer. */
static gb_index* make_ivf(Fixture* f, Vectors data, gb_metric metric, int64_t n_lists) {
  const gb_index_options options = {
      .kind = GB_INDEX_IVF_FLAT, .metric = metric, .n_lists = n_lists, .iterations = 3};
  return make_index(f, data, options);
}

static gb_index_info info_of(const gb_index* index) {
  gb_index_info info = {sizeof info};
  assert_ok(gb_index_get_info(index, &info));
  return info;
}

static void probing_all_lists_is_exact_search(Fixture* f) {
  const gb_dtype dtypes[] = {GB_FLOAT32, GB_FLOAT16, GB_INT8, GB_UINT8};
  const int64_t lists[] = {1, 2, 40, 200, 1500};
  for (int i = 0; i < 12; ++i) {
    const Vectors data = random_vectors(f, i % 5 == 4 ? 1500 : 3000, 5 + 13 * i, dtypes[i % 4]);
    const Vectors queries = random_vectors(f, i % 2 ? 70 : 5, data.dims, data.dtype);
    const gb_index* index = make_ivf(f, data, i % 3, lists[i % 5]);
    assert_nearest(f, search(f, index, queries, 10, kAllLists), data, NULL, queries, i % 3);
  }
}

/* So a row is stored in the very list that a search picks first. */
static void one_probe_finds_each_row_itself(Fixture* f) {
  const Vectors data = random_vectors(f, 9000, 16, GB_FLOAT32);
  const List ids = new_list(f, data.rows);
  for (int64_t i = 0; i < data.rows; ++i) ids.at[i] = i;
  const gb_search_options one = {.n_probes = 1};
  assert_ids(f, search(f, make_ivf(f, data, GB_METRIC_L2, 300), data, 1, one).ids, ids);
  assert_ids(f, search(f, make_ivf(f, data, GB_METRIC_COSINE, 300), data, 1, one).ids, ids);
}

static void lists_stay_balanced_on_lopsided_data(Fixture* f) {
  const Vectors data = random_vectors(f, 20000, 8, GB_FLOAT32);
  for (int64_t i = 0; i < data.rows * data.dims; ++i) {
    data.values[i] *= i / data.dims % 20 == 0 ? 30.F : 1.F; /* strays draw centroids away */
  }
  const gb_index_options options = {.kind = GB_INDEX_IVF_FLAT, .n_lists = 100};
  const gb_index_info info = info_of(make_index(f, data, options));
  int64_t squares = 0; /* what searches cost; plain k-means is 40% above even lists here */
  for (int list = 0; list < 100; ++list) {
    assert_in_range(info.list_sizes[list], 1, 2 * 200);
    squares += info.list_sizes[list] * info.list_sizes[list];
  }
  assert_in_range(squares, 100 * 200 * 200, 120 * 200 * 200);
}

static void build_survives_identical_rows(Fixture* f) {
  const Vectors data = new_vectors(f, 500, 4, GB_FLOAT32);
  data.values[4 * 321] = 1;
  for (gb_metric metric = 0; metric < 3; ++metric) {
    const Vectors queries = some_rows(data, 320, 2);
    const gb_search_output out = search(f, make_ivf(f, data, metric, 50), queries, 3, kAllLists);
    assert_nearest(f, out, data, NULL, queries, metric);
  }
}

static void build_is_repeatable_and_within_its_memory_bound(Fixture* f) {
  const Vectors data = random_vectors(f, 6000, 128, GB_FLOAT32);
  const gb_index_info first = info_of(make_ivf(f, data, GB_METRIC_L2, 40));
  const gb_index_info again = info_of(make_ivf(f, data, GB_METRIC_L2, 40));
  assert_memory_equal(first.list_sizes, again.list_sizes, 40 * sizeof(int64_t));
  assert_in_range(first.bytes, 6000 * 512, 6000 * 512 * 16 / 10 + 40 * 512);
}

static void adds_and_removes_match_a_search_of_what_is_left(Fixture* f) {
  const gb_dtype dtypes[] = {GB_FLOAT32, GB_INT8};
  for (int d = 0; d < 2; ++d) {
    const Vectors all = random_vectors(f, 4000, 21, dtypes[d]);
    const Vectors queries = random_vectors(f, 9, 21, dtypes[d]);
    const List ids = new_list(f, all.rows);
    int64_t rows = 1000;
    for (int64_t i = 0; i < all.rows; ++i) ids.at[i] = i;
    gb_index* index = make_ivf(f, some_rows(all, 0, rows), GB_METRIC_L2, 16);
    const int64_t additions[] = {1, 0, 7, 1500, 20, 400};
    for (int step = 0; step < COUNT(additions); ++step) {
      const List added = {ids.at + rows, additions[step]};
      for (int64_t i = 0; step % 2 == 1 && i < added.count; ++i) added.at[i] += 5000;
      assert_ok(gb_index_add(
          f->ctx, index, place_vectors(f, f->backend->resident, some_rows(all, rows, added.count)),
          step % 2 == 1 ? request(f, added, GB_INT32) : NULL));
      rows += added.count;

      const List unwanted = random_list(f, 300, rows);
      int64_t known = 0;
      for (int64_t i = 0; i < unwanted.count; ++i) {
        int64_t* id = &ids.at[unwanted.at[i]];
        unwanted.at[i] = *id < 0 ? 99999 : *id;
        known += *id >= 0;
        *id = -1;
      }
      int64_t removed = -1;
      assert_ok(gb_index_remove(f->ctx, index, request(f, unwanted, GB_INT64), &removed));
      assert_int_equal(removed, known);
      assert_nearest(f, search(f, index, queries, 200, kAllLists), some_rows(all, 0, rows), ids.at,
                     queries, GB_METRIC_L2);
    }

    uint8_t* odd = memset(temporary(f, 1200), 0xaa, 1200);
    const gb_search_options filtered = {
        .allow = place(f, f->backend->transient, odd, 1200, 1, GB_UINT8), .n_probes = 16};
    for (int64_t i = 0; i < rows; ++i) ids.at[i] = ids.at[i] % 2 == 1 ? ids.at[i] : -1;
    assert_nearest(f, search(f, index, queries, 20, filtered), some_rows(all, 0, rows), ids.at,
                   queries, GB_METRIC_L2);
  }
}

static void saved_index_loads_and_goes_on_numbering(Fixture* f) {
  const Vectors data = random_vectors(f, 2000, 19, GB_UINT8);
  gb_index* index = make_ivf(f, data, GB_METRIC_COSINE, 30);
  assert_ok(gb_index_remove(f->ctx, index, request(f, LIST(1999, 3), GB_INT32), NULL));
  const char* path = write_file(f, ".gbi", "", 0);
  assert_ok(gb_index_save(f->ctx, index, path));
  gb_index* loaded = NULL;
  assert_ok(gb_index_load(f->ctx, path, &loaded));
  defer(f, free_index, loaded);
  const gb_search_options few = {.n_probes = 3};
  const Vectors queries = some_rows(data, 0, 50);
  assert_same_results(f, search(f, loaded, queries, 5, few), search(f, index, queries, 5, few));

  const Vectors row = some_rows(data, 3, 1);
  assert_ok(gb_index_add(f->ctx, loaded, place_vectors(f, f->backend->transient, row), NULL));
  assert_ids(f, search(f, loaded, row, 1, few).ids, LIST(2000));
  assert_int_equal(info_of(loaded).rows, 1999);
}

static void ivf_rejects_bad_requests_and_stays_whole(Fixture* f) {
  const Vectors data = FLOAT_ROWS(1, 1, 2, 3);
  const gb_array* placed = place_vectors(f, f->backend->resident, data);
  const gb_index_options too_many = {sizeof too_many, GB_INDEX_IVF_FLAT, .n_lists = 4};
  gb_index* index = NULL;
  assert_fails(gb_index_create(f->ctx, placed, &too_many, &index), GB_ERR_ARGUMENT,
               "n_lists = 4, but must be from 1 to the 3 rows");
  index = make_ivf(f, data, GB_METRIC_L2, 2);
  assert_fails(gb_index_add(f->ctx, index, placed, request(f, LIST(7, -1, 8), GB_INT32)),
               GB_ERR_RANGE, "ids[1] = -1");
  assert_fails(gb_index_add(f->ctx, index, placed, request(f, LIST(7), GB_INT32)), GB_ERR_ARGUMENT,
               "one for each row");
  assert_int_equal(info_of(index).rows, 3);

  assert_ok(gb_index_add(f->ctx, index, placed, request(f, LIST(7, 8, UINT32_MAX), GB_INT64)));
  gb_search_output out = search_output(f, 3, 1, GB_UINT32);
  assert_fails(gb_index_search(f->ctx, index, placed, NULL, &out), GB_ERR_ARGUMENT,
               "id 4294967295, which does not fit uint32");
  assert_fails(gb_index_add(f->ctx, make_index(f, data, (gb_index_options){0}), placed, NULL),
               GB_ERR_UNSUPPORTED, "flat index");

  assert_ok(
      gb_index_remove(f->ctx, index, request(f, LIST(0, 1, 2, 7, 8, UINT32_MAX), GB_INT64), NULL));
  assert_ok(gb_index_search(f->ctx, index, placed, NULL, &out));
  assert_ids(f, out.ids, LIST(-1, -1, -1));
}

int main(void) {
  const Test tests[] = {
      TEST(probing_all_lists_is_exact_search),
      TEST(one_probe_finds_each_row_itself),
      TEST(lists_stay_balanced_on_lopsided_data),
      TEST(build_survives_identical_rows),
      TEST(build_is_repeatable_and_within_its_memory_bound),
      TEST(adds_and_removes_match_a_search_of_what_is_left),
      TEST(saved_index_loads_and_goes_on_numbering),
      TEST(ivf_rejects_bad_requests_and_stays_whole),
  };
  return run_on_backends(tests, COUNT(tests));
}
