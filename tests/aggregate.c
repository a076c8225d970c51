/* Reductions and softmaxes over columns, their gradients, and the grouping of edges. */
#include <math.h>
#include <unistd.h>

#include "support/graphs.h"
#include "support/matrices.h"

static const gb_dtype kDtypes[] = {GB_FLOAT32, GB_FLOAT16, GB_BFLOAT16};
#define FOR_EACH_REDUCTION(name) \
  for (gb_reduction name = GB_REDUCE_SUM; (name) <= GB_REDUCE_MAX; ++(name))

/* The arrays are matrices. */
typedef struct {
  HostGraph graph;
  gb_reduction reduce;
  gb_array x;
  gb_array weights; /* may be absent */
  gb_array out_grad;
  Spacing in, out;
  int narrow_ids;
  int relu; /* It is joined if `out_grad` is wider than `x`. */
} Problem;

typedef struct {
  gb_array out, x_grad, weights_grad;
} Results;

static int64_t columns_of(HostGraph graph) { return graph.indptr.count - 1; }

static HostGraph some_columns(HostGraph graph, int64_t first, int64_t count) {
  return (HostGraph){{graph.indptr.at + first, count + 1}, graph.indices};
}

/* Without heads it has no weights. */
static Problem random_problem(Fixture* f, HostGraph graph, int64_t sources, int64_t width,
                              int64_t heads, gb_dtype dtype) {
  Problem p = {graph, GB_REDUCE_SUM, random_matrix(f, sources, width, dtype)};
  if (heads > 0) p.weights = random_matrix(f, graph.indices.count, heads, GB_FLOAT32);
  p.out_grad = random_matrix(f, columns_of(graph), width, dtype);
  return p;
}

/* A problem's arrays on the back end. */
typedef struct {
  const gb_array *indptr, *indices, *x, *out_grad, *out, *x_grad, *weights_grad;
  gb_aggregate_options options;
} Arguments;

static Arguments arguments_of(Fixture* f, Problem p) {
  Arguments a = {.options = {sizeof a.options, .reduce = p.reduce, .relu = p.relu}};
  a.options.joined = p.out_grad.cols > p.x.cols;
  a.indptr = request(f, p.graph.indptr, p.narrow_ids ? GB_INT32 : GB_INT64);
  a.indices = request(f, p.graph.indices, p.narrow_ids ? GB_INT32 : GB_INT64);
  a.x = place_matrix(f, p.x, p.in);
  a.out_grad = place_matrix(f, p.out_grad, p.in);
  a.out = output_like(f, p.out_grad, p.out);
  a.x_grad = output_like(f, p.x, p.out);
  if (p.weights.dtype == GB_DTYPE_NONE) return a;
  a.options.weights = *place_matrix(f, p.weights, p.in);
  a.weights_grad = output_like(f, p.weights, p.out);
  return a;
}

static gb_status forward(Fixture* f, const Arguments* a) {
  return gb_aggregate(f->ctx, a->indptr, a->indices, a->x, &a->options, a->out);
}

static gb_status backward(Fixture* f, const Arguments* a) {
  return gb_aggregate_backward(f->ctx, a->indptr, a->indices, a->x, &a->options, a->out_grad,
                               a->x_grad, a->weights_grad);
}

static Results solve(Fixture* f, Problem p) {
  const Arguments a = arguments_of(f, p);
  assert_ok(forward(f, &a));
  assert_ok(backward(f, &a));
  Results results = {fetch_matrix(f, a.out), fetch_matrix(f, a.x_grad)};
  if (a.weights_grad != NULL) results.weights_grad = fetch_matrix(f, a.weights_grad);
  return results;
}

static int is_cut(const Problem* p, int64_t in_x) { return p->relu && element(p->x, in_x) <= 0; }

/* Adds what value i of column v gives to each result. */
static void add_reference(const Problem* p, int64_t v, int64_t i, Sums out, Sums x_grad,
                          Sums weights_grad) {
  const int64_t begin = p->graph.indptr.at[v], end = p->graph.indptr.at[v + 1];
  const int64_t width = p->x.cols, heads = p->weights.cols;
  const int64_t in_out = v * p->out_grad.cols + i;
  double peak = -INFINITY, ties = 0;
  for (int finds_peak = p->reduce == GB_REDUCE_MAX; finds_peak >= 0; --finds_peak) {
    for (int64_t e = begin; e < end; ++e) {
      const int64_t in_x = p->graph.indices.at[e] * width + i;
      const int64_t in_weights = e * heads + i * heads / width;
      const double x = is_cut(p, in_x) ? 0 : element(p->x, in_x);
      const double weight = heads > 0 ? element(p->weights, in_weights) : 1;
      const double rounded = (float)(weight * x); /* which decides the ties */
      if (finds_peak) {
        ties = rounded > peak ? 1 : ties + (rounded == peak);
        peak = fmax(peak, rounded);
        continue;
      }
      double share = p->reduce == GB_REDUCE_MEAN ? 1 / (double)(end - begin) : 1;
      if (p->reduce == GB_REDUCE_MAX) share = (rounded == peak) / ties;
      const double gradient = share * element(p->out_grad, in_out);
      add_term(out, in_out, share * weight * x);
      if (!is_cut(p, in_x)) add_term(x_grad, in_x, gradient * weight);
      if (heads > 0) add_term(weights_grad, in_weights, gradient * x);
    }
  }
  if (p->out_grad.cols == width) return;
  if (i == 0 && p->out_grad.cols > 2 * width) add_term(out, in_out + 2 * width, 1);
  if (is_cut(p, v * width + i)) return;
  add_term(out, in_out + width, element(p->x, v * width + i));
  add_term(x_grad, v * width + i, element(p->out_grad, in_out + width));
}

static void assert_each_reduction_is_right(Fixture* f, Problem p) {
  FOR_EACH_REDUCTION (reduce) {
    p.reduce = reduce;
    const Sums out = new_sums(f, p.out_grad.rows * p.out_grad.cols);
    const Sums x_grad = new_sums(f, p.x.rows * p.x.cols);
    const Sums weights_grad = new_sums(f, p.weights.rows * p.weights.cols);
    for (int64_t v = 0; v < columns_of(p.graph); ++v) {
      for (int64_t i = 0; i < p.x.cols; ++i) add_reference(&p, v, i, out, x_grad, weights_grad);
    }
    const Results got = solve(f, p);
    assert_near(got.out, out);
    assert_near(got.x_grad, x_grad);
    assert_near(got.weights_grad, weights_grad);
  }
}

static Problem example(Fixture* f) {
  Problem p = random_problem(f, example_graph(f), 6, 1, 0, GB_FLOAT32);
  for (int i = 0; i < 6; ++i) ((float*)p.x.data)[i] = (float)i;
  return p;
}

static void reductions_match_the_worked_example(Fixture* f) {
  const gb_array wanted[] = {FLOATS(1, 4, 2, 0, 4, 0, 0), FLOATS(1, 2, 1, 0, 4, 0, 0),
                             FLOATS(1, 3, 2, 0, 4, 0, 0)};
  Problem p = example(f);
  FOR_EACH_REDUCTION (reduce) {
    p.reduce = reduce;
    assert_same_bits(solve(f, p).out, wanted[reduce]);
  }
  const Arguments a = arguments_of(f, p);
  assert_ok(gb_aggregate(f->ctx, a.indptr, a.indices, a.x, NULL, a.out));
  assert_same_bits(fetch_matrix(f, a.out), wanted[GB_REDUCE_SUM]);
}

/* A thread takes 1, 4, 8, 16 or 32 values of a head at a time. */
static void any_width_heads_and_dtype_match_the_reference(Fixture* f) {
  const int64_t widths_and_heads[][2] = {{1, 0},  {3, 1},  {4, 0},  {6, 6},  {8, 2}, {13, 0},
                                         {18, 2}, {24, 2}, {32, 0}, {47, 1}, {72, 2}};
  const HostGraph graph = columns_around_a_chunk(f);
  for (int i = 0; i < COUNT(widths_and_heads); ++i) {
    for (int d = 0; d < COUNT(kDtypes); ++d) {
      const int64_t* shape = widths_and_heads[i];
      Problem p = random_problem(f, graph, kChunkSources, shape[0], shape[1], kDtypes[d]);
      p.narrow_ids = (i + d) % 2;
      assert_each_reduction_is_right(f, p);
    }
  }
}

/* There a GPU thread takes two slices of a row. Of an odd number, the last takes one. */
static void wide_rows_on_short_columns_match_the_reference(Fixture* f) {
  const int64_t widths_and_heads[][2] = {{47, 0}, {132, 3}, {256, 4}};
  for (int i = 0; i < COUNT(widths_and_heads); ++i) {
    const int64_t* shape = widths_and_heads[i];
    assert_each_reduction_is_right(
        f, random_problem(f, example_graph(f), 6, shape[0], shape[1], GB_FLOAT32));
  }
}

static void rows_may_pass_a_relu_and_be_joined_to_their_own(Fixture* f) {
  /* The width, the heads, and the width of the output. */
  const int64_t shapes[][3] = {{8, 2, 8},  {1, 0, 2},   {3, 1, 8},    {4, 0, 9},
                               {8, 2, 16}, {12, 0, 32}, {260, 0, 528}};
  const HostGraph graph = columns_around_a_chunk(f);
  for (int i = 0; i < COUNT(shapes); ++i) {
    for (int relu = 0; relu <= 1; ++relu) {
      const gb_dtype dtype = kDtypes[(i + relu) % COUNT(kDtypes)];
      Problem p = random_problem(f, graph, kChunkSources, shapes[i][0], shapes[i][1], dtype);
      p.out_grad = random_matrix(f, columns_of(graph), shapes[i][2], dtype);
      p.relu = relu;
      assert_each_reduction_is_right(f, p);
    }
  }
  const Problem p = {{LIST(0, 2), LIST(0, 1)},
                     .x = FLOATS(3, NAN, -INFINITY, 0, 1, 2, 3),
                     .out_grad = FLOATS(8, 1, 2, 3, 4, 5, 6, 7, 8),
                     .relu = 1};
  const Results got = solve(f, p);
  assert_same_bits(got.out, FLOATS(8, NAN, 2, 3, NAN, 0, 0, 1, 0));
  assert_same_bits(got.x_grad, FLOATS(3, 5, 0, 0, 1, 2, 3));
}

/* Each alone must keep a GPU from moving four values at once, apart from the last. */
static void rows_may_be_strided_or_misaligned(Fixture* f) {
  const Spacing spacings[] = {{1, 0}, {2, 0}, {0, 1}, {0, 2}, {4, 4}};
  const HostGraph graph = some_columns(columns_around_a_chunk(f), 0, 5);
  for (int d = 0; d < 2; ++d) {
    Problem p = random_problem(f, graph, kChunkSources, 16, 2, kDtypes[d]);
    for (int i = 0; i < 2 * COUNT(spacings); ++i) {
      p.in = i % 2 ? kPacked : spacings[i / 2];
      p.out = i % 2 ? spacings[i / 2] : kPacked;
      assert_each_reduction_is_right(f, p);
    }
  }
}

/* The first column and the number of them. */
static const int64_t kParts[][2] = {{0, 3}, {3, 6}, {9, 3}, {11, 4}, {6, 2}, {4, 0}};

static void indptr_may_cover_any_part_of_the_edges(Fixture* f) {
  const HostGraph graph = columns_around_a_chunk(f);
  for (int i = 0; i < COUNT(kParts); ++i) {
    const HostGraph part = some_columns(graph, kParts[i][0], kParts[i][1]);
    assert_each_reduction_is_right(
        f, random_problem(f, part, kChunkSources, 8, 1 + i % 2, GB_FLOAT32));
  }
  /* What no column names is never an address. */
  const HostGraph loose = {LIST(1, 3), LIST(-1, 0, 1, INT64_MAX)};
  assert_each_reduction_is_right(f, random_problem(f, loose, 2, 8, 1, GB_FLOAT32));
  const HostGraph none = {LIST(INT64_MIN), LIST(0, 1)};
  assert_each_reduction_is_right(f, random_problem(f, none, 2, 8, 1, GB_FLOAT32));
}

static void anything_may_be_empty(Fixture* f) {
  const HostGraph no_edges = {LIST(0, 0, 0), new_list(f, 0)};
  assert_each_reduction_is_right(f, random_problem(f, no_edges, 3, 4, 2, GB_FLOAT32));
  assert_each_reduction_is_right(f, random_problem(f, no_edges, 0, 9, 0, GB_FLOAT16));
  assert_each_reduction_is_right(f, random_problem(f, example_graph(f), 6, 0, 1, GB_FLOAT32));
}

static void a_gradient_may_be_asked_for_alone(Fixture* f) {
  Problem p = random_problem(f, columns_around_a_chunk(f), kChunkSources, 12, 3, GB_BFLOAT16);
  FOR_EACH_REDUCTION (reduce) {
    p.reduce = reduce;
    const Results both = solve(f, p);
    const Arguments all = arguments_of(f, p);
    Arguments a = all;
    a.x_grad = NULL;
    assert_ok(backward(f, &a));
    assert_same_bits(fetch_matrix(f, a.weights_grad), both.weights_grad);
    a = all;
    a.weights_grad = NULL;
    if (reduce != GB_REDUCE_MAX) a.x = NULL;
    assert_ok(backward(f, &a));
    assert_same_bits(fetch_matrix(f, a.x_grad), both.x_grad);
  }
}

static void ties_share_the_gradient_of_a_maximum(Fixture* f) {
  const Problem p = {{LIST(0, 4, 5), LIST(0, 1, 2, 0, 3)},
                     GB_REDUCE_MAX,
                     FLOATS(2, 5, 0, 5, -1, 4, 0, -INFINITY, -7),
                     .out_grad = FLOATS(2, 3, 6, 1, 2)};
  const Results got = solve(f, p);
  assert_same_bits(got.out, FLOATS(2, 5, 0, -INFINITY, -7));
  assert_same_bits(got.x_grad, FLOATS(2, 2, 4, 1, 0, 0, 2, 1, 2));
}

static void nan_reaches_its_own_column_from_any_chunk(Fixture* f) {
  enum { kEdges = 300, kWidth = 8 };
  const List places = LIST(0, 127, 128, kEdges - 1);
  for (int64_t i = 0; i < places.count; ++i) {
    const HostGraph graph = {LIST(0, kEdges, kEdges + 1), new_list(f, kEdges + 1)};
    graph.indices.at[places.at[i]] = 1;
    graph.indices.at[kEdges] = 2;
    Problem p = random_problem(f, graph, 3, kWidth, 0, kDtypes[i % COUNT(kDtypes)]);
    const int64_t size = gb_dtype_size(p.x.dtype);
    memset((char*)p.x.data + kWidth * size, 0xff, size);
    FOR_EACH_REDUCTION (reduce) {
      p.reduce = reduce;
      const Results got = solve(f, p);
      for (int at = 0; at < 2 * kWidth; ++at) assert_true(!isnan(element(got.out, at)) == (at > 0));
      for (int at = 0; at < 3 * kWidth; ++at) {
        const int spoilt = reduce == GB_REDUCE_MAX && (at == 0 || at == kWidth);
        assert_true(!isnan(element(got.x_grad, at)) == !spoilt);
      }
    }
  }
}

/* By column: ties that go down and up to even, two halves of the last place that count together,
 * an overflow, subnormals, and infinities of both signs. */
static void narrow_sums_are_rounded_once(Fixture* f) {
#define HALVES(...) MATRIX_OF(uint16_t, GB_FLOAT16, 6, __VA_ARGS__)
#define BFLOATS(...) MATRIX_OF(uint16_t, GB_BFLOAT16, 6, __VA_ARGS__)
  const gb_array x[] = {HALVES(0x3c00, 0x3c01, 0x3c00, 0x7bff, 0x03ff, 0x7c00, /**/
                               0x1000, 0x1000, 0x1000, 0x4c00, 0x8001, 0xfc00, /**/
                               0, 0, 0x1000, 0, 0, 0),
                        BFLOATS(0x3f80, 0x3f81, 0x3f80, 0x7f7f, 0x007f, 0x7f80, /**/
                                0x3b80, 0x3b80, 0x3b80, 0x7b00, 0x8001, 0xff80, /**/
                                0, 0, 0x3b80, 0, 0, 0)};
  const gb_array wanted[] = {HALVES(0x3c00, 0x3c02, 0x3c01, 0x7c00, 0x03fe, 0x7e00),
                             BFLOATS(0x3f80, 0x3f82, 0x3f81, 0x7f80, 0x007e, 0x7fc0)};
  for (int i = 0; i < COUNT(x); ++i) {
    const Problem p = {{LIST(0, 3), LIST(0, 1, 2)}, .x = x[i], .out_grad = wanted[i]};
    assert_same_bits(solve(f, p).out, wanted[i]);
  }
}

static Problem large_problem(Fixture* f, int64_t width, int64_t heads, gb_dtype dtype) {
  enum { kNodes = 2000 };
  const HostGraph graph = skewed_graph(f, kNodes, 5000);
  for (int64_t e = 0; e < graph.indices.count; e += 7) graph.indices.at[e] = 11;
  return random_problem(f, graph, kNodes, width, heads, dtype);
}

static void bits_are_those_of_one_cpu_thread(Fixture* f) {
  Fixture* reference = reference_fixture(f);
  Problem problems[] = {large_problem(f, 40, 2, GB_FLOAT32), large_problem(f, 7, 0, GB_FLOAT16),
                        large_problem(f, 11, 1, GB_BFLOAT16)};
  for (int i = 0; i < COUNT(problems); ++i) {
    FOR_EACH_REDUCTION (reduce) {
      problems[i].reduce = reduce;
      const Results got = solve(f, problems[i]), wanted = solve(reference, problems[i]);
      assert_same_bits(got.out, wanted.out);
      assert_same_bits(got.x_grad, wanted.x_grad);
      assert_same_bits(got.weights_grad, wanted.weights_grad);
    }
  }
}

/* A CPU takes the wide rows with vectors, and the narrow one by a GPU's steps. */
static void a_sum_depends_only_on_its_own_edges(Fixture* f) {
  enum { kColumn = 11, kWidth = 44, kValue = 41 };
  const Problem all =
      random_problem(f, columns_around_a_chunk(f), kChunkSources, kWidth, 1, GB_FLOAT32);
  const int64_t first = all.graph.indptr.at[kColumn];
  const int64_t edges = all.graph.indptr.at[kColumn + 1] - first;
  const HostGraph column = {LIST(0, edges), {all.graph.indices.at + first, edges}};
  Problem alone = random_problem(f, column, kChunkSources, 1, 1, GB_FLOAT32);
  alone.weights.data = (float*)all.weights.data + first;
  for (int i = 0; i < kChunkSources; ++i)
    ((float*)alone.x.data)[i] = ((float*)all.x.data)[i * kWidth + kValue];
  assert_true(element(solve(f, alone).out, 0) ==
              element(solve(f, all).out, kColumn * kWidth + kValue));
}

static gb_array* ids(Fixture* f, List values) { return request(f, values, GB_INT64); }

/* Each still leaves every edge in some column, so that a GPU carries on with defined values. */
static void bad_ids_and_offsets_are_errors(Fixture* f) {
  const struct {
    List indptr, indices;
    gb_status status;
    const char* words;
  } cases[] = {{LIST(0, 1, 2, 3), LIST(0, 4, 1), GB_ERR_RANGE, "indices[1] = 4"},
               {LIST(0, 1, 2, 3), LIST(0, 1, INT64_MIN), GB_ERR_RANGE, "indices[2] = -9"},
               {LIST(0, 3, 1, 3), LIST(0, 1, 2), GB_ERR_ARGUMENT, "indptr[2] = 1 is below"},
               {LIST(0, 1, 3, 4), LIST(0, 1, 2), GB_ERR_ARGUMENT, "indptr[3] = 4 is outside"},
               {LIST(-1, 0, 1, 3), LIST(0, 1, 2), GB_ERR_ARGUMENT, "indptr[0] = -1 is outside"}};
  for (int i = 0; i < COUNT(cases); ++i) {
    const HostGraph graph = {cases[i].indptr, cases[i].indices};
    Arguments a = arguments_of(f, random_problem(f, graph, 4, i % 2 ? 3 : 16, 1, GB_FLOAT32));
    FOR_EACH_REDUCTION (reduce) {
      a.options.reduce = reduce;
      assert_fails(forward(f, &a), cases[i].status, cases[i].words);
      assert_fails(backward(f, &a), cases[i].status, cases[i].words);
    }
    if (cases[i].status == GB_ERR_RANGE) continue;
    const gb_array* scores = &a.options.weights;
    assert_fails(gb_edge_softmax(f->ctx, a.indptr, scores, a.weights_grad), GB_ERR_ARGUMENT,
                 cases[i].words);
    assert_fails(gb_edge_softmax_backward(f->ctx, a.indptr, scores, scores, a.weights_grad),
                 GB_ERR_ARGUMENT, cases[i].words);
  }
  const HostGraph graph = columns_around_a_chunk(f);
  graph.indices.at[1500] = kChunkSources;
  Arguments a = arguments_of(f, random_problem(f, graph, kChunkSources, 8, 0, GB_FLOAT32));
  assert_fails(forward(f, &a), GB_ERR_RANGE, "indices[1500] = 50");
  assert_fails(backward(f, &a), GB_ERR_RANGE, "indices[1500] = 50");
  a.x = floats(f, 0, 8);
  assert_fails(forward(f, &a), GB_ERR_RANGE, "x has no rows");
  assert_each_reduction_is_right(f, example(f));
}

static void aggregation_refuses_bad_arguments(Fixture* f) {
  const Arguments valid = arguments_of(f, random_problem(f, example_graph(f), 6, 4, 2, GB_FLOAT32));
  Arguments given;
  const gb_array halves = output(f, 6, 4, GB_FLOAT16);
  gb_array odd = *floats(f, 7, 4);
  odd.data = (char*)odd.data + 2;
  odd.rows = 6;
  assert_refused(forward, given.x = NULL, "x is NULL");
  assert_refused(forward, given.x = valid.indices, "must be float32, float16 or bfloat16");
  assert_refused(forward, given.x = &odd, "x is not aligned");
  assert_refused(forward, given.indices = valid.x, "must be int32 or int64");
  assert_refused(forward, given.indptr = ids(f, EMPTY_LIST), "indptr");
  assert_refused(forward, given.out = &halves, "out has rows of 4 float16");
  assert_refused(forward, given.out = floats(f, 5, 4), "one per column");
  assert_refused(forward, given.options.reduce = 3, "reduce = 3");
  assert_refused(forward, given.options.reserved = 1, "reserved");
  assert_refused(forward, given.options.joined = 1, "twice the 4 of x");
  assert_refused(forward, (given.options.joined = 1, given.x = floats(f, 5, 4)), "joined needs 6");
  assert_refused(forward, (given.options.joined = 1, given.x = floats(f, 6, 0)), "0 wide");
  assert_refused(forward, given.options.weights = halves, "weights is float16");
  assert_refused(forward, given.options.weights = *floats(f, 6, 3), "3 heads");
  assert_refused(forward, given.options.weights = *floats(f, 6, 0), "0 heads");
  assert_refused(forward, given.options.weights = *floats(f, 5, 2), "one per edge");

  assert_refused(backward, given.x = NULL, "x is NULL");
  assert_refused(backward,
                 (given.x = given.weights_grad = NULL, given.options.reduce = GB_REDUCE_MAX),
                 "x is NULL");
  assert_refused(backward, (given.x = given.weights_grad = NULL, given.options.relu = 1),
                 "x is NULL");
  assert_refused(backward, given.out_grad = floats(f, 6, 3), "out_grad has rows of 3");
  assert_refused(backward, given.x_grad = floats(f, 7, 4), "as many as x");
  assert_refused(backward, given.weights_grad = floats(f, 6, 1), "weights_grad has rows of 1");
  assert_refused(backward, given.options.weights = (gb_array){0}, "there are no weights");
  gb_array too_many = *valid.indices;
  too_many.rows = INT64_C(1) << 31;
  given = valid;
  given.indices = &too_many;
  assert_fails(backward(f, &given), GB_ERR_UNSUPPORTED, "2^31");

  const gb_array* scores = &valid.options.weights;
  assert_fails(gb_edge_softmax(f->ctx, valid.indptr, &halves, &halves), GB_ERR_ARGUMENT,
               "scores is float16");
  assert_fails(gb_edge_softmax(f->ctx, valid.indptr, scores, floats(f, 5, 2)), GB_ERR_ARGUMENT,
               "one per edge");
  assert_fails(gb_edge_softmax_backward(f->ctx, valid.indptr, scores, valid.x, valid.weights_grad),
               GB_ERR_ARGUMENT, "out_grad has rows of 4");
}

/* Its `x_grad` is that of the scores. */
static Results softmax(Fixture* f, List offsets, gb_array scores, gb_array out_grad,
                       Spacing spacing) {
  const gb_array* indptr = request(f, offsets, scores.cols % 2 ? GB_INT32 : GB_INT64);
  const gb_array* out = output_like(f, scores, spacing);
  const gb_array* scores_grad = output_like(f, scores, spacing);
  assert_ok(gb_edge_softmax(f->ctx, indptr, place_matrix(f, scores, spacing), out));
  assert_ok(gb_edge_softmax_backward(f->ctx, indptr, out, place_matrix(f, out_grad, spacing),
                                     scores_grad));
  return (Results){fetch_matrix(f, out), fetch_matrix(f, scores_grad)};
}

/* Far too large for their powers to fit a float, and spread over e^16. */
static gb_array random_scores(Fixture* f, int64_t edges, int64_t heads) {
  const gb_array scores = random_matrix(f, edges, heads, GB_FLOAT32);
  float* values = scores.data;
  for (int64_t i = 0; i < edges * heads; ++i) values[i] = values[i] * 8 + (i % heads ? -200 : 200);
  return scores;
}

static void assert_softmax_is_right(Fixture* f, HostGraph graph, int64_t heads, Spacing spacing) {
  const int64_t edges = graph.indices.count;
  const gb_array scores = random_scores(f, edges, heads);
  const gb_array out_grad = random_matrix(f, edges, heads, GB_FLOAT32);
  const Sums out = new_sums(f, edges * heads), scores_grad = new_sums(f, edges * heads);
  for (int64_t item = 0; item < columns_of(graph) * heads; ++item) {
    const int64_t begin = graph.indptr.at[item / heads] * heads + item % heads;
    const int64_t end = graph.indptr.at[item / heads + 1] * heads;
    double total = 0, rising = 0, falling = 0;
    for (int64_t i = begin; i < end; i += heads) total += exp(element(scores, i));
    for (int64_t i = begin; i < end; i += heads) {
      add_term(out, i, exp(element(scores, i)) / total);
      *(element(out_grad, i) > 0 ? &rising : &falling) += out.values[i] * element(out_grad, i);
    }
    for (int64_t i = begin; i < end; i += heads) {
      add_term(scores_grad, i, out.values[i] * element(out_grad, i));
      add_term(scores_grad, i, out.values[i] * -rising);
      add_term(scores_grad, i, out.values[i] * -falling);
    }
  }
  const Results got = softmax(f, graph.indptr, scores, out_grad, spacing);
  assert_near(got.out, out);
  assert_near(got.x_grad, scores_grad);
}

static void softmax_and_its_gradient_match_the_reference(Fixture* f) {
  const HostGraph graph = columns_around_a_chunk(f);
  assert_softmax_is_right(f, graph, 1, kPacked);
  assert_softmax_is_right(f, graph, 8, kPacked);
  assert_softmax_is_right(f, graph, 3, (Spacing){1, 2});
  for (int i = 0; i < COUNT(kParts); ++i)
    assert_softmax_is_right(f, some_columns(graph, kParts[i][0], kParts[i][1]), 2, kPacked);
  assert_softmax_is_right(f, (HostGraph){LIST(0, 0), EMPTY_LIST}, 2, kPacked);
}

static void softmax_of_scores_that_are_not_finite(Fixture* f) {
  const float low = -INFINITY;
  const gb_array scores = FLOATS(5, 1, low, NAN, INFINITY, 3e38F, low, low, 1, 1, -3e38F);
  assert_same_bits(softmax(f, LIST(0, 2), scores, scores, kPacked).out,
                   FLOATS(5, 1, NAN, NAN, NAN, 1, 0, NAN, NAN, NAN, 0));

  /* Whole chunks of minus infinity come before and behind one finite score. */
  enum { kEdges = 400 };
  float values[kEdges][2], wanted[kEdges][2];
  for (int e = 0; e < kEdges; ++e) {
    values[e][0] = e == 200 ? -1000 : low;
    wanted[e][0] = (float)(e == 200);
    values[e][1] = e == kEdges - 1 ? NAN : values[e][0];
    wanted[e][1] = NAN;
  }
  const gb_array column = {values, kEdges, 2, 0, GB_FLOAT32};
  assert_same_bits(softmax(f, LIST(0, kEdges), column, column, kPacked).out,
                   ((gb_array){wanted, kEdges, 2, 0, GB_FLOAT32}));
}

static void softmax_has_the_bits_of_one_cpu_thread(Fixture* f) {
  const HostGraph graph = skewed_graph(f, 4000, 5000);
  const gb_array scores = random_scores(f, graph.indices.count, 3);
  const gb_array out_grad = random_matrix(f, scores.rows, scores.cols, GB_FLOAT32);
  const Results got = softmax(f, graph.indptr, scores, out_grad, kPacked);
  const Results wanted = softmax(reference_fixture(f), graph.indptr, scores, out_grad, kPacked);
  assert_same_bits(got.out, wanted.out);
  assert_same_bits(got.x_grad, wanted.x_grad);
}

typedef struct {
  const gb_array *src, *dst, *indptr, *sources, *destinations, *edge_ids;
  gb_group_options options;
} Grouping;

static gb_array* id_output(Fixture* f, int64_t count, gb_dtype dtype) {
  return output_like(f, (gb_array){NULL, count, 1, 0, dtype}, kPacked);
}

static Grouping grouping_of(Fixture* f, List src, List dst, gb_group_options options,
                            int64_t columns, gb_dtype dtype) {
  Grouping g = {request(f, src, GB_INT32), request(f, dst, dtype),
                id_output(f, columns + 1, dtype)};
  g.sources = id_output(f, dst.count + options.loops, dtype);
  g.destinations = id_output(f, dst.count + options.loops, GB_INT32);
  g.edge_ids = id_output(f, dst.count + options.loops, GB_INT64);
  g.options = options;
  g.options.struct_size = sizeof options;
  return g;
}

static gb_status group(Fixture* f, const Grouping* g) {
  return gb_group_edges(f->ctx, g->src, g->dst, &g->options, g->indptr, g->sources, g->destinations,
                        g->edge_ids);
}

static void assert_grouped(Fixture* f, List src, List dst, gb_group_options options,
                           int64_t columns) {
  const int64_t slots = dst.count + options.loops;
  const List indptr = new_list(f, options.num_dst + 1);
  const List sources = new_list(f, slots), ends = new_list(f, slots), order = new_list(f, slots);
  for (int64_t v = 0, slot = 0; v < options.num_dst; indptr.at[++v] = slot) {
    for (int64_t e = v < options.loops ? -1 : 0; e < dst.count; ++e) {
      if (e >= 0 && dst.at[e] != v) continue;
      sources.at[slot] = e < 0 ? v : src.at[e];
      order.at[slot] = e < 0 ? dst.count + v : e;
      ends.at[slot++] = v;
    }
  }
  const Grouping g = grouping_of(f, src, dst, options, columns, columns % 2 ? GB_INT32 : GB_INT64);
  assert_ok(group(f, &g));
  assert_ids(f, *g.indptr, ((List){indptr.at, columns + 1}));
  assert_ids(f, *g.sources, sources);
  assert_ids(f, *g.destinations, ends);
  assert_ids(f, *g.edge_ids, order);
}

static void edges_are_grouped_in_order_behind_their_loops(Fixture* f) {
  enum { kEdges = 20000, kSrc = 90, kDst = 70 };
  const List src = random_list(f, kEdges, kSrc);
  const List mixed = random_list(f, kEdges, kDst / 2 - 1), sorted = new_list(f, kEdges);
  for (int64_t e = 0; e < kEdges; ++e) {
    mixed.at[e] = 2 * mixed.at[e] + 1;
    sorted.at[e] = 1 + e * e / (INT64_C(1000) * kEdges) * 3;
  }
  const int64_t loops_and_columns[][2] = {{0, kDst}, {kDst, kDst}, {5, 31}, {0, 0}};
  for (int i = 0; i < COUNT(loops_and_columns); ++i) {
    for (gb_choice said = GB_AUTO; said <= GB_NO; ++said) {
      const gb_group_options options = {0, kSrc, kDst, loops_and_columns[i][0], said};
      const int64_t columns = loops_and_columns[i][1];
      assert_grouped(f, src, sorted, options, columns);
      if (said != GB_YES) assert_grouped(f, src, mixed, options, columns);
      assert_grouped(f, new_list(f, 0), new_list(f, 0), options, columns);
    }
  }
  assert_grouped(f, LIST(2, 1), LIST(0, 0), (gb_group_options){0, 3, 1, 1, GB_NO}, 1);
}

static void grouping_needs_only_the_destinations(Fixture* f) {
  const gb_group_options options = {sizeof options, .num_dst = 3};
  const gb_array* indptr = id_output(f, 4, GB_INT32);
  assert_ok(
      gb_group_edges(f->ctx, NULL, ids(f, LIST(2, 0, 2)), &options, indptr, NULL, NULL, NULL));
  assert_ids(f, *indptr, LIST(0, 1, 1, 3));
}

static void grouping_refuses_bad_arguments(Fixture* f) {
  const Grouping valid =
      grouping_of(f, LIST(3, 1, 0), LIST(0, 2, 2), (gb_group_options){0, 4, 5, 2}, 5, GB_INT64);
  Grouping given;
  assert_refused(group, (given.dst = ids(f, LIST(0, 4, 1)), given.options.sorted = GB_YES),
                 "dst[2] = 1 is below the 4");
  assert_refused(group, given.options.num_src = 1, "loops = 2");
  assert_refused(group, given.indptr = id_output(f, 2, GB_INT64), "loops = 2");
  assert_refused(group, given.options.num_dst = 4, "indptr has 5 columns");
  assert_refused(group, given.options.loops = -1, "negative");
  assert_refused(group, given.options.loops = 1, "one per edge and loop");
  assert_refused(group, given.options.sorted = 3, "sorted");
  assert_refused(group, given.options.reserved = 1, "reserved");
  assert_refused(group, given.src = NULL, "src is NULL");
  assert_refused(group, given.src = ids(f, LIST(0)), "as many as dst");
  for (gb_choice said = GB_AUTO; said <= GB_NO; ++said) {
    given = valid;
    given.options.sorted = said;
    given.dst = ids(f, LIST(0, 2, 5));
    assert_fails(group(f, &given), GB_ERR_RANGE, "dst[2] = 5");
    given.dst = ids(f, LIST(-1, 2, 2));
    assert_fails(group(f, &given), GB_ERR_RANGE, "dst[0] = -1");
    given.dst = valid.dst;
    given.src = ids(f, LIST(3, 4, 0));
    assert_fails(group(f, &given), GB_ERR_RANGE, "src[1] = 4");
  }
  given = valid;
  given.options.num_dst = INT64_C(1) << 31;
  assert_fails(group(f, &given), GB_ERR_UNSUPPORTED, "2^31");
  assert_ok(group(f, &valid));
}

static int defers(const Fixture* f) { return f->backend->transient != GB_MEMORY_HOST; }

/* The fault of a call with this status, once the GPU has met it. */
static gb_status fault_of(Fixture* f, gb_status status) {
  if (!defers(f)) return status;
  assert_ok(status);
  for (int ms = 0; ms < 60000 && (status = gb_context_poll(f->ctx)) == GB_OK; ++ms) usleep(1000);
  return status;
}

static void a_deferred_fault_is_polled_once_and_leaves_nan(Fixture* f) {
  Problem p = {{LIST(0, 1, 3, 4), LIST(1, 0, 2, 0)},
               .x = FLOATS(1, 3, 5),
               FLOATS(1, 1, 1, 1, 2),
               FLOATS(1, 1, 0, 1)};
  assert_ok(gb_context_set_deferred(f->ctx, 1));
  assert_ok(gb_context_poll(f->ctx));
  FOR_EACH_REDUCTION (reduce) {
    p.reduce = reduce;
    const Arguments a = arguments_of(f, p);
    assert_fails(fault_of(f, forward(f, &a)), GB_ERR_RANGE, "indices[2] = 2");
    assert_fails(fault_of(f, backward(f, &a)), GB_ERR_RANGE, "indices[2] = 2");
    assert_ok(gb_context_poll(f->ctx));
    assert_ok(gb_context_synchronize(f->ctx));
    if (!defers(f)) continue;
    assert_same_bits(fetch_matrix(f, a.out), FLOATS(1, 5, NAN, 6));
    const gb_array weights_grad = fetch_matrix(f, a.weights_grad);
    assert_true(element(weights_grad, 0) == 5 && isnan(element(weights_grad, 2)));
  }
  const Grouping g =
      grouping_of(f, LIST(0, 1), LIST(1, 0), (gb_group_options){0, 2, 2, 2, GB_YES}, 2, GB_INT64);
  assert_fails(fault_of(f, group(f, &g)), GB_ERR_ARGUMENT, "dst[1] = 0");
}

/* Work that is queued behind the call may index with its outputs. */
static void deferred_groups_hold_only_good_ids(Fixture* f) {
  assert_ok(gb_context_set_deferred(f->ctx, 1));
  for (gb_choice said = GB_YES; said <= GB_NO; ++said) {
    const gb_group_options options = {0, 2, 2, 2, said};
    const Grouping g = grouping_of(f, LIST(0, 1, 1), LIST(-1, 1, 7), options, 2, GB_INT64);
    assert_fails(fault_of(f, group(f, &g)), GB_ERR_RANGE, "dst[0] = -1");
    if (!defers(f)) continue;
    assert_ids(f, *g.destinations, LIST(0, 0, 1, 1, 1));
    assert_ids(f, *g.edge_ids, LIST(3, 0, 4, 1, 2));
  }
}

/* All five calls, and what they added to the context's counts. */
static gb_context_stats cost_of_a_step(Fixture* f, Arguments a, const Grouping* g) {
  const gb_array* scores = &a.options.weights;
  const gb_context_stats before = context_stats(f);
  assert_ok(group(f, g));
  assert_ok(gb_edge_softmax(f->ctx, a.indptr, scores, a.weights_grad));
  assert_ok(gb_edge_softmax_backward(f->ctx, a.indptr, scores, scores, a.weights_grad));
  FOR_EACH_REDUCTION (reduce) {
    a.options.reduce = reduce;
    assert_ok(forward(f, &a));
    assert_ok(backward(f, &a));
  }
  gb_context_stats cost = context_stats(f);
  cost.scratch_allocations -= before.scratch_allocations;
  cost.kernel_launches -= before.kernel_launches;
  cost.host_waits -= before.host_waits;
  assert_ok(gb_context_synchronize(f->ctx));
  return cost;
}

static void* count_request(void* requests, int64_t bytes) {
  *(int64_t*)requests += bytes;
  return NULL;
}

static void a_step_has_a_fixed_cost_and_allocates_only_at_first(Fixture* f) {
  const Problem problems[] = {
      large_problem(f, 8, 2, GB_FLOAT32),
      random_problem(f, columns_around_a_chunk(f), kChunkSources, 8, 2, GB_FLOAT32)};
  int64_t* requested = temporary(f, sizeof *requested);
  assert_ok(gb_context_set_capture_allocator(f->ctx, count_request, requested));
  assert_ok(gb_context_set_deferred(f->ctx, 1));
  gb_context_stats first = {0};
  for (int i = 0; i < 3; ++i) {
    const Problem p = problems[i % 2];
    const gb_group_options options = {0, p.x.rows, p.x.rows, .sorted = GB_NO};
    const Grouping g = grouping_of(f, p.graph.indices, p.graph.indices, options, 9, GB_INT32);
    const Arguments a = arguments_of(f, p);
    const gb_context_stats cost = cost_of_a_step(f, a, &g);
    if (i == 0) first = cost;
    assert_int_equal(cost.scratch_allocations > 0, i == 0);
    assert_int_equal(cost.kernel_launches, first.kernel_launches);
    assert_int_equal(cost.kernel_launches > 0, on_gpu(f));
    assert_int_equal(cost.host_waits > 0, on_gpu(f) && !defers(f));
  }
  assert_int_equal(*requested, 0); /* Nothing was captured. */
}

int main(void) {
  const Test tests[] = {
      TEST(reductions_match_the_worked_example),
      TEST(any_width_heads_and_dtype_match_the_reference),
      TEST(wide_rows_on_short_columns_match_the_reference),
      TEST(rows_may_pass_a_relu_and_be_joined_to_their_own),
      TEST(rows_may_be_strided_or_misaligned),
      TEST(indptr_may_cover_any_part_of_the_edges),
      TEST(anything_may_be_empty),
      TEST(a_gradient_may_be_asked_for_alone),
      TEST(ties_share_the_gradient_of_a_maximum),
      TEST(nan_reaches_its_own_column_from_any_chunk),
      TEST(narrow_sums_are_rounded_once),
      TEST(bits_are_those_of_one_cpu_thread),
      TEST(a_sum_depends_only_on_its_own_edges),
      TEST(bad_ids_and_offsets_are_errors),
      TEST(aggregation_refuses_bad_arguments),
      TEST(softmax_and_its_gradient_match_the_reference),
      TEST(softmax_of_scores_that_are_not_finite),
      TEST(softmax_has_the_bits_of_one_cpu_thread),
      TEST(edges_are_grouped_in_order_behind_their_loops),
      TEST(grouping_needs_only_the_destinations),
      TEST(grouping_refuses_bad_arguments),
      TEST(a_deferred_fault_is_polled_once_and_leaves_nan),
      TEST(deferred_groups_hold_only_good_ids),
      TEST(a_step_has_a_fixed_cost_and_allocates_only_at_first),
  };
  return run_on_backends(tests, COUNT(tests));
}
