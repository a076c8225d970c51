/* Graph attention and its gradients. */
#include <math.h>

#include "support/graphs.h"
#include "support/matrices.h"

/* The arrays are matrices. */
typedef struct {
  HostGraph graph;
  gb_array x, out_grad;
  gb_attention attention;
  Spacing spacing;
} Problem;

typedef struct {
  gb_array softmax, out, x_grad, source_grad, own_grad;
} Results;

/* A problem's arrays on the back end. */
typedef struct {
  const gb_array *indptr, *indices, *x, *out_grad, *softmax, *out, *x_grad, *source_grad, *own_grad;
  gb_attention attention;
} Arguments;

static int is_given(gb_array array) { return array.dtype != GB_DTYPE_NONE; }

static Problem random_problem(Fixture* f, HostGraph graph, int64_t sources, int64_t width,
                              int64_t heads, gb_dtype dtype) {
  const int64_t columns = graph.indptr.count - 1;
  Problem p = {graph, random_matrix(f, sources, width, dtype)};
  p.out_grad = random_matrix(f, columns, width, dtype);
  p.attention = (gb_attention){sizeof p.attention, .negative_slope = 0.25F};
  p.attention.source_scores = random_matrix(f, sources, heads, dtype);
  p.attention.own_scores = random_matrix(f, columns, heads, dtype);
  p.attention.factors = random_matrix(f, graph.indices.count, heads, GB_FLOAT32);
  return p;
}

static Arguments arguments_of(Fixture* f, Problem p) {
  const gb_attention* given = &p.attention;
  Arguments a = {request(f, p.graph.indptr, GB_INT64), .attention = *given};
  a.indices = request(f, p.graph.indices, GB_INT32);
  a.x = place_matrix(f, p.x, p.spacing);
  a.out_grad = place_matrix(f, p.out_grad, p.spacing);
  const gb_array per_edge = {NULL, p.graph.indices.count, given->source_scores.cols, 0, GB_FLOAT32};
  a.softmax = output_like(f, per_edge, p.spacing);
  a.out = output_like(f, p.out_grad, p.spacing);
  a.x_grad = output_like(f, p.x, p.spacing);
  a.attention.source_scores = *place_matrix(f, given->source_scores, p.spacing);
  a.source_grad = output_like(f, given->source_scores, p.spacing);
  if (is_given(given->factors)) a.attention.factors = *place_matrix(f, given->factors, p.spacing);
  if (!is_given(given->own_scores)) return a;
  a.attention.own_scores = *place_matrix(f, given->own_scores, p.spacing);
  a.own_grad = output_like(f, given->own_scores, p.spacing);
  return a;
}

static gb_status forward(Fixture* f, const Arguments* a) {
  return gb_attend(f->ctx, a->indptr, a->indices, a->x, &a->attention, a->softmax, a->out);
}

static gb_status backward(Fixture* f, const Arguments* a) {
  return gb_attend_backward(f->ctx, a->indptr, a->indices, a->x, &a->attention, a->softmax,
                            a->out_grad, a->x_grad, a->source_grad, a->own_grad);
}

static Results solve(Fixture* f, Problem p) {
  const Arguments a = arguments_of(f, p);
  assert_ok(forward(f, &a));
  assert_ok(backward(f, &a));
  Results results = {fetch_matrix(f, a.softmax), fetch_matrix(f, a.out), fetch_matrix(f, a.x_grad),
                     fetch_matrix(f, a.source_grad)};
  if (a.own_grad != NULL) results.own_grad = fetch_matrix(f, a.own_grad);
  return results;
}

typedef struct {
  Sums softmax, out, x_grad, source_grad, own_grad;
} Reference;

typedef struct {
  int64_t source;
  double slope, power, factor;
} Edge;

static Edge edge_of(const Problem* p, int64_t v, int64_t e, int64_t head) {
  const gb_attention* a = &p->attention;
  const int64_t heads = a->source_scores.cols, source = p->graph.indices.at[e];
  double sum = element(a->source_scores, source * heads + head);
  if (is_given(a->own_scores)) sum += element(a->own_scores, v * heads + head);
  const double slope = sum > 0 ? 1 : a->negative_slope;
  const int is_hidden = a->first_loop_only && source == v && e > p->graph.indptr.at[v];
  return (Edge){source, slope, is_hidden ? 0 : exp(slope * sum),
                is_given(a->factors) ? element(a->factors, e * heads + head) : 1};
}

/* Adds what that head of column v gives to each result. */
static void add_reference(const Problem* p, int64_t v, int64_t head, const Reference* r) {
  const int64_t begin = p->graph.indptr.at[v], end = p->graph.indptr.at[v + 1];
  const int64_t width = p->x.cols, heads = p->attention.source_scores.cols;
  double total = 0, mean = 0;
  for (int64_t e = begin; e < end; ++e) total += edge_of(p, v, e, head).power;
  for (int64_t e = begin; e < end; ++e) {
    const Edge edge = edge_of(p, v, e, head);
    const double weight = edge.factor * edge.power / total;
    add_term(r->softmax, e * heads + head, edge.power / total);
    for (int64_t i = head * width / heads; i < (head + 1) * width / heads; ++i) {
      const double x = element(p->x, edge.source * width + i);
      const double gradient = element(p->out_grad, v * width + i);
      add_term(r->out, v * width + i, weight * x);
      add_term(r->x_grad, edge.source * width + i, weight * gradient);
      add_term(r->source_grad, edge.source * heads + head, edge.slope * weight * x * gradient);
      add_term(r->own_grad, v * heads + head, edge.slope * weight * x * gradient);
      mean += weight * x * gradient;
    }
  }
  for (int64_t e = begin; e < end; ++e) {
    const Edge edge = edge_of(p, v, e, head);
    const double term = -edge.slope * edge.power / total * mean;
    add_term(r->source_grad, edge.source * heads + head, term);
    add_term(r->own_grad, v * heads + head, term);
  }
}

static void assert_right(Fixture* f, Problem p) {
  const int64_t heads = p.attention.source_scores.cols, columns = p.out_grad.rows;
  const Reference r = {new_sums(f, p.graph.indices.count * heads), new_sums(f, columns * p.x.cols),
                       new_sums(f, p.x.rows * p.x.cols), new_sums(f, p.x.rows * heads),
                       new_sums(f, columns * heads)};
  for (int64_t i = 0; i < columns * heads; ++i) add_reference(&p, i / heads, i % heads, &r);
  const Results got = solve(f, p);
  assert_near(got.softmax, r.softmax);
  assert_near(got.out, r.out);
  assert_near(got.x_grad, r.x_grad);
  assert_near(got.source_grad, r.source_grad);
  assert_near(got.own_grad, r.own_grad);
}

static void any_shape_dtype_and_option_matches_the_reference(Fixture* f) {
  const int64_t widths_and_heads[][2] = {{1, 1}, {6, 3}, {32, 4}, {47, 1}};
  const gb_dtype dtypes[] = {GB_FLOAT32, GB_FLOAT16, GB_BFLOAT16};
  const HostGraph graph = columns_around_a_chunk(f);
  graph.indices.at[graph.indptr.at[3]] = 3; /* A third of its edges are loops. */
  for (int i = 0; i < 24; ++i) {
    const int64_t* shape = widths_and_heads[(i + i / 8) % 4];
    Problem p = random_problem(f, graph, kChunkSources, shape[0], shape[1], dtypes[i % 3]);
    if (i & 1) p.attention.own_scores = (gb_array){0};
    if (i & 2) p.attention.factors = (gb_array){0};
    p.attention.first_loop_only = i & 4;
    p.spacing = (Spacing){i % 5 == 1, i % 5};
    assert_right(f, p);
  }
}

static void indptr_may_cover_any_part_of_the_edges(Fixture* f) {
  const HostGraph loose = {LIST(1, 3, 3), LIST(-1, 0, 1, INT32_MAX)};
  assert_right(f, random_problem(f, loose, 2, 8, 2, GB_FLOAT32));
  const HostGraph no_columns = {LIST(0), LIST(0, 1)}, no_edges = {LIST(0, 0), new_list(f, 0)};
  assert_right(f, random_problem(f, no_columns, 2, 8, 2, GB_FLOAT32));
  assert_right(f, random_problem(f, no_edges, 2, 8, 2, GB_FLOAT32));
  assert_right(f, random_problem(f, no_edges, 0, 8, 2, GB_FLOAT32));
}

static void bits_are_those_of_one_cpu_thread(Fixture* f) {
  enum { kNodes = 3000 };
  const Problem p = random_problem(f, skewed_graph(f, kNodes, 5000), kNodes, 24, 3, GB_FLOAT32);
  const Results got = solve(f, p), wanted = solve(reference_fixture(f), p);
  assert_same_bits(got.softmax, wanted.softmax);
  assert_same_bits(got.out, wanted.out);
  assert_same_bits(got.x_grad, wanted.x_grad);
  assert_same_bits(got.source_grad, wanted.source_grad);
  assert_same_bits(got.own_grad, wanted.own_grad);
}

static void bad_arguments_and_ids_are_errors(Fixture* f) {
  const HostGraph graph = {LIST(0, 1, 3), LIST(0, 3, 1)};
  const Arguments valid = arguments_of(f, random_problem(f, graph, 4, 6, 2, GB_FLOAT32));
  Arguments given;
  assert_fails(
      gb_attend(f->ctx, valid.indptr, valid.indices, valid.x, NULL, valid.softmax, valid.out),
      GB_ERR_ARGUMENT, "attention is NULL");
  assert_refused(forward, given.x = floats(f, 4, 0), "x has no columns");
  assert_refused(forward, given.attention.source_scores = (gb_array){0}, "source_scores");
  assert_refused(forward, given.attention.source_scores.dtype = GB_FLOAT16, "but x is float32");
  assert_refused(forward, given.attention.source_scores = *floats(f, 4, 4), "4 heads");
  assert_refused(forward, given.attention.source_scores = *floats(f, 3, 2), "as many as x");
  assert_refused(forward, given.attention.own_scores = *floats(f, 4, 2), "one per column");
  assert_refused(forward, given.attention.own_scores = *floats(f, 2, 1),
                 "own_scores has rows of 1");
  assert_refused(forward, given.attention.factors = *floats(f, 3, 1), "factors has 1 heads");
  assert_refused(forward, given.softmax = floats(f, 2, 2), "one per edge");
  assert_refused(forward, given.out = floats(f, 2, 12), "out has rows of 12");
  assert_ok(forward(f, &valid));
  assert_refused(backward, given.x_grad = NULL, "x_grad is NULL");
  assert_refused(backward, given.source_grad = floats(f, 2, 2), "as many as x");
  assert_refused(backward, given.own_grad = floats(f, 4, 2), "one per column");
  given = valid;
  given.indices = request(f, LIST(0, 4, 1), GB_INT64);
  assert_fails(backward(f, &given), GB_ERR_RANGE, "indices[1] = 4");
  assert_fails(forward(f, &given), GB_ERR_RANGE, "indices[1] = 4");
}

int main(void) {
  const Test tests[] = {
      TEST(any_shape_dtype_and_option_matches_the_reference),
      TEST(indptr_may_cover_any_part_of_the_edges),
      TEST(bits_are_those_of_one_cpu_thread),
      TEST(bad_arguments_and_ids_are_errors),
  };
  return run_on_backends(tests, COUNT(tests));
}
