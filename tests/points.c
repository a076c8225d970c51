/* Radius search, farthest points, and kNN by cloud and in trees. */
#include <math.h>
#include <stdlib.h>

#include "support/graphs.h"
#include "support/stores.h"
#include "support/vectors.h"

/* Both sizes of a tree's points, and rows that are scanned. */
static const int64_t kDims[] = {2, 5, kMostTreeDims + 1};
static const gb_dtype kDtypes[] = {GB_FLOAT32, GB_FLOAT64, GB_BFLOAT16, GB_INT8};

/* One cloud is deeper than a GPU takes in one step. */
#define CLOUDS LIST(0, 0, 1, 1100, 1100, 1160)
#define QUERY_CLOUDS LIST(0, 2, 4, 60, 62, 70)
enum { kRows = 1160, kQueries = 70 };

/* Small integers, so that distances tie often and are exact in any order. */
static Vectors grid_points(Fixture* f, int64_t rows, int64_t dims, gb_dtype dtype) {
  const Vectors points = new_vectors(f, rows, dims, dtype);
  for (int64_t i = 0; i < rows * dims; ++i) {
    points.values[i] = (float)random_below(f, 40 / dims);
    if (dtype != GB_INT8 && i % 701 == 700) points.values[i] = i % 2 ? NAN : INFINITY;
  }
  return points;
}

static double squared_distance(Vectors a, int64_t i, Vectors b, int64_t j) {
  double sum = 0;
  for (int64_t d = 0; d < a.dims; ++d) {
    const double gap = a.values[i * a.dims + d] - b.values[j * a.dims + d];
    sum += gap * gap;
  }
  return sum;
}

/* Each row is followed by a value that is no part of it. */
static gb_array* strided(Fixture* f, gb_memory memory, Vectors rows) {
  const Vectors wide = new_vectors(f, rows.rows, rows.dims + 1, rows.dtype);
  for (int64_t i = 0; i < rows.rows; ++i) {
    memcpy(wide.values + i * wide.dims, rows.values + i * rows.dims, 4 * rows.dims);
    wide.values[i * wide.dims + rows.dims] = (float)(i % 100);
  }
  gb_array* array = place_vectors(f, memory, wide);
  array->row_stride = array->cols-- * gb_dtype_size(rows.dtype);
  return array;
}

static gb_csc_output radius_output(Fixture* f, int64_t queries, int64_t capacity, gb_dtype floats) {
  return (gb_csc_output){sizeof(gb_csc_output), output(f, queries + 1, 1, GB_INT32),
                         output(f, capacity, 1, GB_INT32),
                         .distances = output(f, capacity, 1, floats)};
}

static int by_value(const void* a, const void* b) {
  return (*(const int64_t*)a > *(const int64_t*)b) - (*(const int64_t*)a < *(const int64_t*)b);
}

/* The indices are distance * kRows + id. With the data as its own queries, none finds itself. */
static HostGraph plain_radius(Fixture* f, Vectors data, Vectors queries, List query_clouds,
                              double radius, int64_t most) {
  HostGraph found = {new_list(f, queries.rows + 1), new_list(f, queries.rows * data.rows)};
  const List clouds = CLOUDS;
  for (int64_t q = 0, c = 0; q < queries.rows; ++q) {
    while (query_clouds.at[c + 1] <= q) ++c;
    int64_t* own = found.indices.at + found.indptr.at[q];
    int64_t count = 0;
    for (int64_t row = clouds.at[c]; row < clouds.at[c + 1]; ++row) {
      const double distance = squared_distance(queries, q, data, row);
      if (distance < radius * radius && (queries.values != data.values || row != q))
        own[count++] = (int64_t)distance * kRows + row;
    }
    qsort(own, count, sizeof *own, by_value);
    found.indptr.at[q + 1] = found.indptr.at[q] + (most > 0 && most < count ? most : count);
  }
  found.indices.count = found.indptr.at[queries.rows];
  return found;
}

static void check_radius(Fixture* f, Vectors data, Vectors queries, double radius, int64_t most) {
  const int own = queries.values == data.values;
  const HostGraph wanted =
      plain_radius(f, data, queries, own ? CLOUDS : QUERY_CLOUDS, radius, most);
  gb_radius_options options = {sizeof options, most, *request(f, CLOUDS, GB_INT32)};
  if (!own) options.query_segments = *request(f, QUERY_CLOUDS, GB_INT64);
  gb_csc_output out = radius_output(f, queries.rows, wanted.indices.count, GB_FLOAT32);
  assert_ok(gb_radius(f->ctx, strided(f, f->backend->resident, data),
                      own ? NULL : strided(f, f->backend->transient, queries), radius, &options,
                      &out));
  assert_true(out.num_edges > queries.rows);
  assert_ids(f, out.indptr, wanted.indptr);
  const List ids = fetch_ids(f, out.indices, out.num_edges);
  const float* distances = fetch(f, out.distances, out.num_edges);
  for (int64_t e = 0; e < out.num_edges; ++e)
    assert_int_equal((int64_t)distances[e] * kRows + ids.at[e], wanted.indices.at[e]);
}

static void radius_matches_a_plain_search(Fixture* f) {
  for (int i = 0; i < COUNT(kDims) * COUNT(kDtypes); ++i) {
    const Vectors data = grid_points(f, kRows, kDims[i % 3], kDtypes[i / 3]);
    check_radius(f, data, grid_points(f, kQueries, data.dims, data.dtype), 5, i % 2 ? 70 : 0);
    if (i % 4 == i / 4) check_radius(f, data, data, 3, i == 5 ? 2 : 0);
  }
}

static void knn_keeps_to_each_cloud(Fixture* f) {
  const List clouds = CLOUDS;
  const List query_clouds = QUERY_CLOUDS;
  for (int i = 0; i < COUNT(kDims) * COUNT(kDtypes); ++i) {
    const Vectors data = grid_points(f, kRows, kDims[i % 3], kDtypes[i / 3]);
    const Vectors queries = grid_points(f, kQueries, data.dims, data.dtype);
    gb_knn_options options = {sizeof options, i % 5 == 4 ? GB_METRIC_IP : GB_METRIC_L2,
                              .segments = *request(f, clouds, GB_INT64),
                              .query_segments = *request(f, query_clouds, GB_INT32)};
    uint8_t* allowed = temporary(f, kRows);
    for (int row = 0; row < kRows; ++row) allowed[row] = i % 4 != 1 || row % 3 > 0;
    if (i % 4 == 1) options.allow = place(f, f->backend->transient, allowed, kRows, 1, GB_BOOL);
    gb_search_output out = search_output(f, kQueries, 3 + 6 * i, GB_INT64);
    assert_ok(gb_knn(f->ctx, strided(f, f->backend->resident, data),
                     strided(f, f->backend->transient, queries), &options, &out));
    for (int c = 0; c + 1 < clouds.count; ++c) {
      const int64_t first = query_clouds.at[c];
      const List ids = new_list(f, kRows);
      for (int row = 0; row < kRows; ++row)
        ids.at[row] = allowed[row] && clouds.at[c] <= row && row < clouds.at[c + 1] ? row : -1;
      gb_search_output part = out;
      part.ids.data = (int64_t*)out.ids.data + first * out.ids.cols;
      part.distances.data = (float*)out.distances.data + first * out.ids.cols;
      assert_nearest(f, part, data, ids.at,
                     some_rows(queries, first, query_clouds.at[c + 1] - first), options.metric);
    }
  }
}

static void plain_farthest(Fixture* f, Vectors data, int64_t begin, int64_t end, int64_t pick,
                           List picks) {
  double* gaps = temporary(f, 8 * data.rows);
  for (int64_t row = begin; row < end; ++row)
    gaps[row] = squared_distance(data, row, data, row) == 0 ? INFINITY : -1;
  for (int64_t i = begin; i < end && picks.count > 0 && gaps[pick] < 0; ++i)
    pick = pick + 1 < end ? pick + 1 : begin;
  for (int64_t i = 0; i < picks.count; ++i) {
    picks.at[i] = pick;
    gaps[pick] = -2;
    pick = begin;
    for (int64_t row = begin; row < end; ++row) {
      gaps[row] = fmin(gaps[row], squared_distance(data, row, data, picks.at[i]));
      if (gaps[row] > gaps[pick]) pick = row;
    }
  }
}

static void farthest_points_match_a_plain_loop(Fixture* f) {
  const List clouds = CLOUDS;
  const List counts = LIST(0, 1, 150, 0, 60);
  const List starts = LIST(9, 0, 1098, 0, 7);
  const gb_farthest_options options = {sizeof options, *request(f, clouds, GB_INT32),
                                       *request(f, counts, GB_INT32),
                                       *request(f, starts, GB_INT64)};
  for (int i = 0; i < COUNT(kDims) * COUNT(kDtypes); ++i) {
    const Vectors data = grid_points(f, kRows, kDims[i % 3], kDtypes[i / 3]);
    if (data.dtype != GB_INT8) data.values[1103 * data.dims] = NAN;
    const List wanted = new_list(f, 211);
    for (int64_t c = 0, first = 0; c < counts.count; first += counts.at[c++]) {
      plain_farthest(f, data, clouds.at[c], clouds.at[c + 1], clouds.at[c] + starts.at[c],
                     (List){wanted.at + first, counts.at[c]});
    }
    const gb_array out = output(f, wanted.count, 1, i % 2 ? GB_INT32 : GB_INT64);
    assert_ok(
        gb_farthest_points(f->ctx, strided(f, f->backend->resident, data), 0, &options, &out));
    assert_ids(f, out, wanted);
  }
}

enum { kResults = 5, kKept = 6, kPicks = 9 };

/* Room for all three searches of `rows` points in that many equal clouds. */
typedef struct {
  gb_array segments;
  gb_search_output nearest;
  gb_csc_output within;
  gb_array picks;
} Searches;

static Searches new_searches(Fixture* f, int64_t rows, int64_t clouds) {
  const List offsets = new_list(f, clouds + 1);
  for (int64_t c = 0; c <= clouds; ++c) offsets.at[c] = c * rows / clouds;
  Searches all = {*request(f, offsets, GB_INT64), search_output(f, rows, kKept, GB_INT64),
                  radius_output(f, rows, rows * kKept, GB_FLOAT64),
                  output(f, clouds * kPicks, 1, GB_INT64)};
  all.nearest.distances = output(f, rows, kKept, GB_FLOAT64);
  return all;
}

static void run_searches(Fixture* f, const gb_array* points, Searches* all) {
  const gb_knn_options knn = {sizeof knn, .segments = all->segments,
                              .query_segments = all->segments};
  const gb_radius_options radius = {sizeof radius, kKept, all->segments};
  const gb_farthest_options farthest = {sizeof farthest, all->segments};
  assert_ok(gb_knn(f->ctx, points, points, &knn, &all->nearest));
  assert_ok(gb_radius(f->ctx, points, NULL, INFINITY, &radius, &all->within));
  assert_ok(gb_farthest_points(f->ctx, points, kPicks, &farthest, &all->picks));
}

static void results_have_the_bits_of_one_cpu_thread(Fixture* f) {
  enum { kMany = 20000, kFew = 600 };
  Fixture* both[] = {f, reference_fixture(f)};
  double* values = temporary(f, sizeof(double[kMany][kMostTreeDims]));
  for (int i = 0; i < kMany * kMostTreeDims; ++i) values[i] = 1e6 + random_unit(f) / 3.0;
  const int64_t shapes[][2] = {{kMany, 3}, {kRows * 2 + 2, kMostTreeDims}, {kFew, 37}};
  for (int s = 0; s < COUNT(shapes); ++s) {
    const int64_t rows = shapes[s][0];
    void* results[2][kResults];
    int64_t bytes[kResults];
    for (int side = 0; side < 2; ++side) {
      Fixture* g = both[side];
      const gb_array points =
          place(g, g->backend->resident, values, rows, shapes[s][1], GB_FLOAT64);
      Searches all = new_searches(g, rows, 2);
      run_searches(g, &points, &all);
      assert_int_equal(all.within.num_edges, rows * kKept);
      const gb_array made[kResults] = {all.nearest.ids, all.nearest.distances, all.within.indices,
                                       all.within.distances, all.picks};
      for (int i = 0; i < kResults; ++i) {
        results[side][i] = fetch(g, made[i], made[i].rows);
        bytes[i] = made[i].rows * made[i].cols * gb_dtype_size(made[i].dtype);
      }
    }
    for (int i = 0; i < kResults; ++i) assert_memory_equal(results[0][i], results[1][i], bytes[i]);
  }
}

/* The density falls along the first axis, so columns have from none to over a hundred points. A GPU
 * keeps the short ones while it counts, and under the scratch limit only some of those. */
static void radius_is_the_same_for_columns_of_any_length(Fixture* f) {
  enum { kPoints = 20000, kMostEdges = 60 * kPoints };
  const int64_t caps[] = {0, 40, 64, 65, 0};
  Fixture* both[] = {f, reference_fixture(f)};
  const Vectors points = new_vectors(f, kPoints, 2, GB_FLOAT32);
  for (int i = 0; i < 2 * kPoints; ++i) {
    const float uniform = (1 - random_unit(f)) / 2;
    points.values[i] = i % 2 ? uniform : -logf(uniform);
  }
  const int stages_outputs = on_gpu(f) && f->backend->transient == GB_MEMORY_HOST; /* in scratch */
  for (int c = 0; c < COUNT(caps) - stages_outputs; ++c) {
    if (c + 1 == COUNT(caps)) assert_ok(gb_context_set_scratch_limit(f->ctx, 4 << 20));
    const gb_radius_options options = {sizeof options, caps[c]};
    gb_csc_output out[2];
    for (int side = 0; side < 2; ++side) {
      Fixture* g = both[side];
      out[side] = radius_output(g, kPoints, kMostEdges, GB_FLOAT64);
      assert_ok(gb_radius(g->ctx, place_vectors(g, g->backend->resident, points), NULL, 0.04,
                          &options, &out[side]));
    }
    const int64_t edges = out[1].num_edges;
    assert_true(edges > 25 * kPoints);
    assert_ids(f, out[0].indptr, fetch_ids(both[1], out[1].indptr, kPoints + 1));
    assert_ids(f, out[0].indices, fetch_ids(both[1], out[1].indices, edges));
    assert_memory_equal(fetch(f, out[0].distances, edges), fetch(both[1], out[1].distances, edges),
                        8 * edges);
  }
}

static void more_clouds_take_no_more_launches_and_scratch_is_reused(Fixture* f) {
  enum { kPoints = 3000 };
  const gb_array* points =
      place_vectors(f, f->backend->resident, random_vectors(f, kPoints, 3, GB_FLOAT32));
  int64_t launches[2];
  for (int many = 0; many < 2; ++many) {
    Searches all = new_searches(f, kPoints, many ? 300 : 10);
    run_searches(f, points, &all);
    const gb_context_stats before = context_stats(f);
    run_searches(f, points, &all);
    assert_int_equal(context_stats(f).scratch_allocations, before.scratch_allocations);
    launches[many] = context_stats(f).kernel_launches - before.kernel_launches;
  }
  assert_in_range(launches[1], on_gpu(f), launches[0]);
}

/* Under the first limit there is a tree for each part of the rows, and under the second none. */
static void knn_keeps_to_a_scratch_limit(Fixture* f) {
  const int64_t limits[] = {4 << 20, 1 << 20};
  const Vectors data = grid_points(f, 60000, 2, GB_FLOAT32);
  const Vectors queries = grid_points(f, 512, 2, GB_FLOAT32);
  for (int64_t i = 0; i < data.rows; ++i) data.values[2 * i] += (float)(i % 97) / 128;
  const gb_search_output wanted =
      search(f, make_index(f, data, (gb_index_options){0}), queries, 9, (gb_search_options){0});
  assert_nearest(f, wanted, data, NULL, some_rows(queries, 0, 4), GB_METRIC_L2);
  const gb_array* pageable = place_vectors(f, GB_MEMORY_HOST, data);
  const char* path = write_file(f, ".npy", "", 0);
  assert_ok(gb_save_aligned(f->ctx, path, pageable, NULL));
  const gb_array* sources[] = {place_vectors(f, f->backend->resident, data), NULL};
  const gb_store* stores[] = {NULL, open_store(f, path, (gb_store_options){0})};
  const gb_array* placed = place_vectors(f, f->backend->transient, queries);
  for (int i = 0; i < 3; ++i) {
    const gb_knn_options options = {sizeof options, .store = stores[i % 2]};
    gb_search_output out = search_output(f, queries.rows, 9, GB_INT32);
    assert_ok(gb_context_set_scratch_limit(f->ctx, limits[i / 2]));
    assert_ok(gb_knn(f->ctx, sources[i % 2], placed, &options, &out));
    assert_same_results(f, out, wanted);
  }
}

static void cosine_of_doubles_holds_beyond_the_range_of_floats(Fixture* f) {
  const double scales[] = {1e-120, 1e120};
  for (int i = 0; i < COUNT(scales); ++i) {
    const double s = scales[i];
    const double rows[] = {-s, 0, 0, s, s, 0, 1e200, 0};
    const gb_array data = place(f, f->backend->resident, rows, 4, 2, GB_FLOAT64);
    const gb_array query = place(f, f->backend->transient, rows + 4, 1, 2, GB_FLOAT64);
    const gb_knn_options options = {sizeof options, GB_METRIC_COSINE};
    gb_search_output out = search_output(f, 1, 4, GB_INT64);
    assert_ok(gb_knn(f->ctx, &data, &query, &options, &out));
    assert_ids(f, out.ids, LIST(2, 1, 0, -1));
    const float* distances = fetch(f, out.distances, 1);
    for (int rank = 0; rank < 3; ++rank) assert_true(fabsf(distances[rank] - (float)rank) < 1e-6F);
  }
}

static gb_array* line(Fixture* f) {
  return place_vectors(f, f->backend->resident, FLOAT_ROWS(1, 0, 1, 3, 7));
}

typedef struct {
  gb_array indices;
  int calls;
} Provider;

static gb_status provide(gb_csc_output* out) {
  Provider* from = out->allocate_data;
  ++from->calls;
  out->indices = from->indices;
  return out->num_edges == from->indices.rows ? GB_OK : GB_ERR_MEMORY;
}

static void radius_says_how_large_its_result_is(Fixture* f) {
  for (int i = 0; i < 3; ++i) {
    gb_csc_output out = radius_output(f, 4, 4, GB_FLOAT64);
    gb_array* shorter[] = {&out.indices, &out.distances, &out.indptr};
    *shorter[i] = output(f, shorter[i]->rows - 1, 1, shorter[i]->dtype);
    assert_fails(gb_radius(f->ctx, line(f), NULL, 2.5, NULL, &out), GB_ERR_CAPACITY, "");
    if (i < 2) assert_int_equal(out.num_edges, 4);
  }
  Provider from = {output(f, 4, 1, GB_INT64)};
  gb_csc_output out = {sizeof out, output(f, 5, 1, GB_INT64), .allocate = provide,
                       .allocate_data = &from};
  assert_ok(gb_radius(f->ctx, line(f), NULL, 2.5, NULL, &out));
  assert_ids(f, out.indices, LIST(1, 0, 2, 1));

  const Vectors equal = new_vectors(f, 300000, 1, GB_INT8);
  out.indptr = output(f, equal.rows + 1, 1, GB_INT64);
  assert_fails(
      gb_radius(f->ctx, place_vectors(f, f->backend->resident, equal), NULL, 1, NULL, &out),
      GB_ERR_MEMORY, "89999700000 neighbours");
  assert_int_equal(from.calls, 1);
}

static void no_rows_or_no_queries_give_empty_results(Fixture* f) {
  for (int i = 0; i < COUNT(kDims); ++i) {
    const gb_array* some = strided(f, f->backend->resident, grid_points(f, 2, kDims[i], GB_INT8));
    gb_array none = *some;
    none.rows = 0;
    gb_csc_output out = radius_output(f, 2, 1, GB_FLOAT32);
    assert_ok(gb_radius(f->ctx, &none, some, 99, NULL, &out));
    assert_ids(f, out.indptr, LIST(0, 0, 0));
    const gb_radius_options no_clouds = {sizeof no_clouds, 0, *request(f, LIST(0), GB_INT64)};
    for (int own = 0; own < 2; ++own) {
      out = radius_output(f, 0, 1, GB_FLOAT32);
      assert_ok(own ? gb_radius(f->ctx, &none, NULL, 99, &no_clouds, &out)
                    : gb_radius(f->ctx, some, &none, 99, NULL, &out));
      assert_ids(f, out.indptr, LIST(0));
    }
    assert_ok(gb_farthest_points(f->ctx, &none, 0, NULL, &out.indices));
    assert_int_equal(*(uint8_t*)fetch(f, out.indices, 1), POISON);
  }
}

typedef struct {
  gb_array data;
  const gb_array* queries;
  double radius;
  gb_radius_options options;
  gb_csc_output out;
} RadiusCall;

static gb_status try_radius(Fixture* f, RadiusCall* call) {
  return gb_radius(f->ctx, &call->data, call->queries, call->radius, &call->options, &call->out);
}

static void radius_refuses_bad_arguments(Fixture* f) {
  const gb_array halves = *request(f, LIST(0, 2, 4), GB_INT64);
  const RadiusCall valid = {*line(f),
                            line(f),
                            1.5,
                            {sizeof valid.options, 0, halves, halves},
                            radius_output(f, 4, 6, GB_FLOAT32)};
  const gb_array absent = {0};
  RadiusCall given;
  assert_refused(try_radius, given.radius = -1, "the radius is -1");
  assert_refused(try_radius, given.radius = NAN, "the radius is nan");
  assert_refused(try_radius, given.options.max_neighbors = -1, "max_neighbors = -1");
  assert_refused(try_radius, given.data.dtype = GB_INT32, "data is int32");
  assert_refused(try_radius, given.data.dtype = GB_FLOAT16, "queries is float32");
  assert_refused(try_radius, given.data.rows = 3, "segments must rise from 0 to the 3 rows");
  assert_refused(try_radius, given.options.query_segments = *request(f, LIST(0, 5, 4), GB_INT32),
                 "query_segments must rise");
  assert_refused(try_radius, given.options.segments = *request(f, LIST(0, 4), GB_INT32),
                 "equally long");
  assert_refused(try_radius, given.options.segments = absent, "must both be given");
  assert_refused(try_radius, given.queries = NULL, "query_segments needs queries");
  assert_refused(try_radius, given.out.indices = absent, "out->indices");
  assert_refused(try_radius, given.out.edge_ids = output(f, 6, 1, GB_INT64), "edge");
  assert_refused(try_radius, given.out.distances.dtype = GB_INT32, "out->distances");
  given = valid;
  assert_fails(gb_knn_graph(f->ctx, line(f), 1, NULL, &given.out), GB_ERR_ARGUMENT,
               "only a radius search has out->distances");
  assert_ok(try_radius(f, &given));
  assert_ids(f, given.out.indices, LIST(0, 1, 1, 0, 2, 3));
}

static void farthest_points_refuse_bad_arguments(Fixture* f) {
  gb_array* data = line(f);
  const gb_array out = output(f, 3, 1, GB_INT32);
  assert_fails(gb_farthest_points(f->ctx, data, -1, NULL, &out), GB_ERR_ARGUMENT, "count is -1");
  assert_fails(gb_farthest_points(f->ctx, data, 5, NULL, &out), GB_ERR_ARGUMENT, "has 4 points");
  assert_fails(gb_farthest_points(f->ctx, data, 4, NULL, &out), GB_ERR_CAPACITY, "needs 4");
  assert_fails(gb_farthest_points(f->ctx, data, 1, NULL, NULL), GB_ERR_ARGUMENT, "out is NULL");
  gb_farthest_options options = {sizeof options, *request(f, LIST(0, 1, 4), GB_INT64),
                                 .starts = *request(f, LIST(0, 3), GB_INT64)};
  assert_fails(gb_farthest_points(f->ctx, data, 1, &options, &out), GB_ERR_RANGE,
               "the start 3 is outside the 3 points of the cloud at row 1");
  options.counts = *request(f, LIST(1), GB_INT64);
  assert_fails(gb_farthest_points(f->ctx, data, 1, &options, &out), GB_ERR_ARGUMENT,
               "one per cloud");
  assert_ok(gb_farthest_points(f->ctx, data, 3, NULL, &out));
  assert_ids(f, out, LIST(0, 3, 2));
  if (on_gpu(f)) return; /* It would first find that these rows are not there. */
  data->rows = (int64_t)1 << 31;
  assert_fails(gb_farthest_points(f->ctx, data, 1, NULL, &out), GB_ERR_UNSUPPORTED, "2^31");
}

static void labels_become_segments(Fixture* f) {
  const List batch = new_list(f, 10000);
  for (int64_t i = 0; i < batch.count; ++i) batch.at[i] = i / 2 * 3 - 7;
  gb_array segments = place_ids(f, GB_MEMORY_HOST, batch, GB_INT64);
  const gb_array labels = place_ids(f, GB_MEMORY_HOST, batch, GB_INT32);
  int64_t count = 0;
  assert_ok(gb_find_segments(f->ctx, request(f, batch, GB_INT32), &segments, &labels, &count));
  assert_int_equal(count, 5000);
  const List offsets = fetch_ids(f, segments, count + 1);
  const List names = fetch_ids(f, labels, count);
  for (int64_t i = 0; i <= count; ++i) assert_int_equal(offsets.at[i], 2 * i);
  for (int64_t i = 0; i < count; ++i) assert_int_equal(names.at[i], 3 * i - 7);

  assert_ok(gb_find_segments(f->ctx, request(f, EMPTY_LIST, GB_INT64), &segments, NULL, &count));
  assert_int_equal(count, 0);
  assert_fails(
      gb_find_segments(f->ctx, request(f, LIST(1, 1, 4, 2), GB_INT64), &segments, NULL, &count),
      GB_ERR_ARGUMENT, "falls at entry 3");
  segments.rows = 2;
  assert_fails(
      gb_find_segments(f->ctx, request(f, LIST(1, 1, 4), GB_INT64), &segments, NULL, &count),
      GB_ERR_CAPACITY, "segments");
  assert_int_equal(count, 2);
}

int main(void) {
  const Test tests[] = {
      TEST(labels_become_segments),
      TEST(radius_matches_a_plain_search),
      TEST(knn_keeps_to_each_cloud),
      TEST(farthest_points_match_a_plain_loop),
      TEST(results_have_the_bits_of_one_cpu_thread),
      TEST(more_clouds_take_no_more_launches_and_scratch_is_reused),
      TEST(knn_keeps_to_a_scratch_limit),
      TEST(cosine_of_doubles_holds_beyond_the_range_of_floats),
      TEST(radius_is_the_same_for_columns_of_any_length),
      TEST(radius_says_how_large_its_result_is),
      TEST(no_rows_or_no_queries_give_empty_results),
      TEST(radius_refuses_bad_arguments),
      TEST(farthest_points_refuse_bad_arguments),
  };
  return run_on_backends(tests, COUNT(tests));
}
