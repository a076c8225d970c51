/* Random walks. The Python suite tests their distributions. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "support/graphs.h"
#include "support/operations.h"

enum { kGraphNodes = 1000, kWalks = 400, kSteps = 12 };

static const double kBiases[][2] = {{0, 0}, {0.25, 4}, {1e100, 1e-100}, {1e-100, 1e100}};

/* Rows with a gap behind each, in which `assert_gaps_untouched` finds the poison. */
static gb_array strided_output(Fixture* f, int64_t cols, gb_dtype dtype) {
  gb_array array = output(f, kWalks, cols + 1, dtype);
  array.row_stride = array.cols-- * gb_dtype_size(dtype);
  return array;
}

static void assert_gaps_untouched(Fixture* f, gb_array array) {
  ++array.cols;
  const uint8_t* bytes = fetch(f, array, array.rows);
  for (int64_t i = 1; i <= array.rows; ++i)
    assert_int_equal(bytes[i * array.row_stride - 1], POISON);
}

typedef struct {
  List nodes;
  List edge_ids;
} Walks;

/* `weights` may be NULL. */
static Walks walk_on(Fixture* f, HostGraph host, List starts, const double* weights,
                     gb_walk_options options, gb_dtype dtype) {
  if (weights != NULL)
    options.weights = place(f, f->backend->resident, weights, host.indices.count, 1, GB_FLOAT64);
  const gb_array nodes = strided_output(f, kSteps + 1, dtype);
  const gb_array edge_ids = strided_output(f, kSteps, dtype);
  assert_ok(gb_random_walk(f->ctx, make_graph(f, host, dtype, dtype), request(f, starts, dtype),
                           &options, &nodes, &edge_ids));
  assert_gaps_untouched(f, nodes);
  assert_gaps_untouched(f, edge_ids);
  return (Walks){fetch_ids(f, nodes, kWalks), fetch_ids(f, edge_ids, kWalks)};
}

static void assert_step(HostGraph host, const double* weights, int64_t from, int64_t to,
                        int64_t id) {
  int open = 0;
  int taken = 0;
  for (int64_t e = host.indptr.at[from]; e < host.indptr.at[from + 1]; ++e) {
    if (weights != NULL && weights[e] == 0) continue;
    open = 1;
    taken |= host.indices.at[e] == to && host.edge_ids.at[e] == id;
  }
  assert_true(open ? taken : to == from && id == -1);
}

static void walks_follow_edges_as_on_one_cpu_thread(Fixture* f) {
  Fixture* reference = reference_fixture(f);
  const HostGraph host = skewed_graph(f, kGraphNodes, 3000);
  const List starts = random_list(f, kWalks, kGraphNodes);
  starts.at[0] = 7; /* the hub */
  double* given = temporary(f, 8 * host.indices.count);
  for (int64_t e = 0; e < host.indices.count; ++e) given[e] = (double)random_below(f, 4) / 3;
  for (int i = 0; i < 2 * COUNT(kBiases); ++i) {
    const double* weights = i % 2 ? given : NULL;
    const gb_walk_options options = {sizeof options, i, kBiases[i / 2][0], kBiases[i / 2][1]};
    const Walks got = walk_on(f, host, starts, weights, options, i % 3 ? GB_INT32 : GB_INT64);
    for (int64_t walk = 0; walk < kWalks; ++walk) {
      const int64_t* nodes = got.nodes.at + walk * (kSteps + 1);
      assert_int_equal(nodes[0], starts.at[walk]);
      for (int s = 0; s < kSteps; ++s)
        assert_step(host, weights, nodes[s], nodes[s + 1], got.edge_ids.at[walk * kSteps + s]);
    }
    const Walks wanted = walk_on(reference, host, starts, weights, options, GB_INT64);
    assert_counts(got.edge_ids.at, wanted.edge_ids);
  }
}

typedef struct {
  const gb_graph* graph;
  const gb_array* starts;
  gb_walk_options options;
  gb_array nodes;
  gb_array edge_ids;
} WalkCall;

static gb_status walk_with(gb_context* ctx, const WalkCall* call) {
  return gb_random_walk(ctx, call->graph, call->starts, &call->options, &call->nodes,
                        call->edge_ids.data != NULL ? &call->edge_ids : NULL);
}

static gb_status try_walk(Fixture* f, const WalkCall* call) { return walk_with(f->ctx, call); }

typedef struct {
  gb_context* ctx;
  WalkCall call;
  pthread_barrier_t* together;
  gb_status status;
} Walker;

static void* walk_together(void* given) {
  Walker* walker = given;
  pthread_barrier_wait(walker->together);
  walker->status = walk_with(walker->ctx, &walker->call);
  return NULL;
}

static void two_threads_may_make_the_first_biased_walk(Fixture* f) {
  /* racecheck itself can deadlock when threads launch kernels and allocate memory. */
  const char* tool = getenv("GBCORE_CUDA_TOOL");
  if (tool != NULL && strcmp(tool, "racecheck") == 0) skip_because("racecheck may deadlock");
  const HostGraph host = skewed_graph(f, 4000, 20000);
  const gb_array* starts = request(f, random_list(f, kWalks, 4000), GB_INT32);
  gb_context* other = new_context(f);
  defer(f, free_context, other);
  pthread_barrier_t together;
  pthread_barrier_init(&together, NULL, 2);
  for (int round = 0; round < 4; ++round) {
    const gb_graph* graph = make_graph(f, host, GB_INT64, GB_INT32);
    Walker walkers[3]; /* The last comes after the other two. */
    for (int i = 0; i < COUNT(walkers); ++i) {
      const gb_walk_options options = {sizeof options, 1, 0.5, 2};
      const gb_array nodes = output(f, kWalks, kSteps + 1, GB_INT32);
      walkers[i] = (Walker){i == 0 ? other : f->ctx, {graph, starts, options, nodes}, &together};
    }
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, walk_together, &walkers[0]), 0);
    walk_together(&walkers[1]);
    pthread_join(thread, NULL);
    assert_ok(try_walk(f, &walkers[2].call));
    for (int i = 0; i < 2; ++i) {
      assert_ok(walkers[i].status);
      assert_ids(f, walkers[i].call.nodes, fetch_ids(f, walkers[2].call.nodes, kWalks));
    }
  }
  pthread_barrier_destroy(&together);
}

static gb_array six_weights(Fixture* f, float last) {
  return place(f, f->backend->resident, (float[]){0, 1, 0, 1, 1, last}, 6, 1, GB_FLOAT32);
}

static WalkCall example_walk(Fixture* f) {
  return (WalkCall){make_graph(f, example_graph(f), GB_INT64, GB_INT32),
                    request(f, LIST(0, 3), GB_INT64),
                    {sizeof(gb_walk_options), .weights = six_weights(f, 1)},
                    output(f, 2, 3, GB_INT32),
                    output(f, 2, 2, GB_INT32)};
}

static void walks_refuse_bad_arguments(Fixture* f) {
  const WalkCall valid = example_walk(f);
  gb_graph* bipartite = NULL;
  gb_graph* typed = NULL;
  assert_ok(try_graph(f, example_graph(f), GB_INT64, GB_INT32, &(gb_graph_options){.bipartite = 1},
                      &bipartite));
  const gb_node_type type = {sizeof type, NULL, 6};
  const gb_relation relation = {sizeof relation, NULL, valid.graph};
  assert_ok(gb_graph_create_typed(f->ctx, &type, 1, &relation, 1, &typed));
  defer(f, free_graph, typed);
  WalkCall given;
  assert_refused(try_walk, given.graph = bipartite, "bipartite");
  assert_refused(try_walk, given.graph = typed, "type");
  assert_refused(try_walk, given.graph = NULL, "graph is NULL");
  assert_refused(try_walk, given.options.p = -1, "p = -1");
  assert_refused(try_walk, given.options.p = 1e101, "p = 1e+101");
  assert_refused(try_walk, given.options.q = NAN, "q = nan");
  assert_refused(try_walk, given.options.weights = six_weights(f, -1), "weights[5]");
  assert_refused(try_walk, given.options.weights = six_weights(f, INFINITY), "weights[5]");
  assert_refused(try_walk, given.options.weights.rows = 5, "one per edge");
  assert_refused(try_walk, given.nodes.dtype = GB_FLOAT32, "nodes is float32");
  assert_refused(try_walk, given.nodes.cols = 0, "a column for the starts");
  assert_refused(try_walk, given.edge_ids.cols = 1, "edge_ids has 1 columns, but needs 2");
  given = valid;
  given.starts = request(f, LIST(0, 6), GB_INT32);
  assert_fails(try_walk(f, &given), GB_ERR_RANGE, "starts[1] = 6");
  given.starts = request(f, LIST(0, 1, 2), GB_INT32);
  assert_fails(try_walk(f, &given), GB_ERR_CAPACITY, "nodes");
  given.nodes = output(f, 3, 3, GB_INT64);
  assert_fails(try_walk(f, &given), GB_ERR_CAPACITY, "edge_ids");
  assert_ok(try_walk(f, &valid));
  assert_ids(f, valid.nodes, LIST(0, 1, 2, 3, 4, 4));
  assert_ids(f, valid.edge_ids, LIST(1, 3, 4, -1));
}

static void an_edge_id_must_fit_its_output(Fixture* f) {
  WalkCall call = example_walk(f);
  const HostGraph host = example_graph(f);
  host.edge_ids.at[1] = (int64_t)1 << 31;
  call.graph = make_graph(f, host, GB_INT64, GB_INT32);
  assert_fails(try_walk(f, &call), GB_ERR_ARGUMENT, "2147483648");
}

static void walks_report_the_faults_of_an_unchecked_graph(Fixture* f) {
  WalkCall call = example_walk(f);
  const gb_array weights = call.options.weights;
  const gb_graph* far_source = unchecked_graph(f, LIST(0, 2, 4, 5, 6), LIST(9, 9, 0, 2, 0, 1));
  const gb_graph* far_offset = unchecked_graph(f, LIST(0, 99, 4, 5, 6), LIST(3, 1, 0, 2, 0, 1));
  for (int i = 0; i < 4; ++i) {
    call.options.weights = i % 2 ? weights : (gb_array){0};
    call.options.q = i < 2 ? 1 : 2;
    call.graph = far_source;
    assert_fails(try_walk(f, &call), GB_ERR_RANGE, "= 9");
    call.graph = far_offset;
    assert_fails(try_walk(f, &call), GB_ERR_ARGUMENT, "indptr");
  }
}

int main(void) {
  const Test tests[] = {
      TEST(walks_follow_edges_as_on_one_cpu_thread),
      TEST(two_threads_may_make_the_first_biased_walk),
      TEST(walks_refuse_bad_arguments),
      TEST(an_edge_id_must_fit_its_output),
      TEST(walks_report_the_faults_of_an_unchecked_graph),
  };
  return run_on_backends(tests, COUNT(tests));
}
