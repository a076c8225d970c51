#include <math.h>

#include "support/graphs.h"
#include "support/samples.h"

/* Every hop is like `hop`, but for its fanout. */
static gb_status try_sample(Fixture* f, const gb_graph* graph, List seeds, List fanouts,
                            gb_hop_options hop, gb_sample_options options, Sampled* s) {
  gb_hop_options hops[kMostHops];
  for (int h = 0; h < fanouts.count; ++h) {
    hops[h] = hop;
    hops[h].struct_size = sizeof hop;
    hops[h].fanout = fanouts.at[h];
  }
  options.struct_size = sizeof options;
  options.hops = hops;
  options.num_hops = (int32_t)fanouts.count;
  const gb_sample_input input = {sizeof input, *request(f, seeds, GB_INT64)};
  return gb_sample(f->ctx, graph, &input, &options, &s->out);
}

static const gb_hop_options kUniform = {0};
static const gb_sample_options kFrontier = {0};

static gb_sample_output small_sample(Fixture* f, const gb_graph* graph, List seeds, List fanouts,
                                     gb_hop_options hop, gb_sample_options options) {
  Sampled* s = room_for(f, 32, 32);
  assert_ok(try_sample(f, graph, seeds, fanouts, hop, options, s));
  return s->out;
}

static gb_graph* example(Fixture* f) { return make_graph(f, example_graph(f), GB_INT64, GB_INT32); }

static gb_hop_options weighted(Fixture* f, const double* weights, int64_t count) {
  return (gb_hop_options){.weights = place(f, f->backend->resident, weights, count, 1, GB_FLOAT64)};
}

static void frontier_layout_expands_only_new_nodes(Fixture* f) {
  const gb_sample_output out =
      small_sample(f, example(f), LIST(1, 0), LIST(-1, -1), kUniform, kFrontier);
  assert_true(out.num_nodes == 5 && out.num_edges == 6);
  assert_ids(f, out.nodes, LIST(1, 0, 2, 3, 4));
  assert_ids(f, out.sources, LIST(1, 2, 3, 0, 1, 4));
  assert_ids(f, out.destinations, LIST(0, 0, 1, 1, 2, 3));
  assert_ids(f, out.edge_ids, LIST(2, 3, 0, 1, 5, 4));
  assert_memory_equal(out.nodes_per_hop, LIST(2, 2, 1).at, 24);
  assert_memory_equal(out.edges_per_hop, LIST(4, 2).at, 16);
}

static void block_layout_expands_all_nodes(Fixture* f) {
  const gb_sample_options blocks = {.layout = GB_LAYOUT_BLOCKS};
  const gb_sample_output out = small_sample(f, example(f), LIST(0), LIST(-1, 9), kUniform, blocks);
  assert_int_equal(out.num_offsets, 6);
  assert_ids(f, out.nodes, LIST(0, 3, 1, 4, 2));
  assert_ids(f, out.indptr, LIST(0, 2, 0, 2, 3, 5));
  assert_ids(f, out.sources, LIST(1, 2, 1, 2, 3, 0, 4));
}

static void repeated_seeds_stay_and_disjoint_ones_grow_apart(Fixture* f) {
  gb_sample_output out = small_sample(f, example(f), LIST(0, 0), LIST(-1), kUniform, kFrontier);
  assert_ids(f, out.nodes, LIST(0, 0, 3, 1));
  assert_ids(f, out.sources, LIST(2, 3, 2, 3));
  const gb_sample_options disjoint = {.disjoint = 1};
  out = small_sample(f, example(f), LIST(2, 1), LIST(-1, 2), kUniform, disjoint);
  assert_ids(f, out.nodes, LIST(2, 1, 0, 0, 2, 3, 1, 3));
  assert_ids(f, out.trees, LIST(0, 1, 0, 1, 1, 0, 0, 1));
  assert_ids(f, out.sources, LIST(2, 3, 4, 5, 6, 7, 1, 3));
}

static void nodes_without_edges_give_none(Fixture* f) {
  const gb_graph* graph = make_graph(f, (HostGraph){LIST(0, 0, 1, 1), LIST(0)}, GB_INT32, GB_INT32);
  gb_sample_output out = small_sample(f, graph, LIST(2), LIST(5, 5), kUniform, kFrontier);
  assert_true(out.num_nodes == 1 && out.num_edges == 0);
  assert_fails(try_sample(f, graph, LIST(3), LIST(5), kUniform, kFrontier, room_for(f, 9, 9)),
               GB_ERR_RANGE, "seeds[0] = 3");
  const gb_hop_options replace = {.replace = 1};
  assert_int_equal(small_sample(f, example(f), LIST(5), LIST(1), replace, kFrontier).num_edges, 0);
  assert_int_equal(small_sample(f, example(f), LIST(0), LIST(0), kUniform, kFrontier).num_edges, 0);
  assert_ids(f, small_sample(f, graph, LIST(1), LIST(3), replace, kFrontier).sources,
             LIST(1, 1, 1));
  out = small_sample(f, graph, EMPTY_LIST, LIST(5, 5), kUniform, kFrontier);
  assert_true(out.num_nodes == 0 && out.num_offsets == 2);
  assert_ids(f, out.indptr, LIST(0, 0));
}

static void zero_weights_are_absent_and_bad_ones_are_errors(Fixture* f) {
  const gb_graph* graph =
      make_graph(f, (HostGraph){LIST(0, 2, 3), LIST(0, 1, 0)}, GB_INT32, GB_INT32);
  gb_hop_options hop = weighted(f, (double[]){0, 1, NAN}, 3);
  for (int i = 0; i < 6; ++i) {
    hop.method = i / 2 == 1 ? GB_SAMPLE_LABOR : GB_SAMPLE_UNIFORM;
    hop.replace = i / 2 == 2;
    const gb_sample_output out =
        small_sample(f, graph, LIST(0), LIST(i % 2 ? 2 : -1), hop, kFrontier);
    assert_int_equal(out.num_edges, i == 5 ? 2 : 1);
    assert_ids(f, out.edge_ids, ((List){LIST(1, 1).at, out.num_edges}));
    assert_fails(try_sample(f, graph, LIST(1), LIST(1), hop, kFrontier, room_for(f, 9, 9)),
                 GB_ERR_ARGUMENT, "weights[2] = nan");
  }
}

static void excluded_edges_are_absent(Fixture* f) {
  gb_sample_options options = {.exclude_edge_ids = *request(f, LIST(5, 0), GB_INT32)};
  gb_sample_output out = small_sample(f, example(f), LIST(0, 2), LIST(1), kUniform, options);
  assert_int_equal(out.num_edges, 1);
  assert_ids(f, out.edge_ids, LIST(1));
  options = (gb_sample_options){.exclude_src = *request(f, LIST(1, 2, 5), GB_INT32),
                                .exclude_dst = *request(f, LIST(0, 1, 0), GB_INT64)};
  out =
      small_sample(f, example(f), LIST(0, 1, 2), LIST(2), (gb_hop_options){.replace = 1}, options);
  assert_ids(f, out.edge_ids, LIST(0, 0, 2, 2, 5, 5));
  options.exclude_dst = *request(f, LIST(0, 6, 0), GB_INT64);
  assert_fails(try_sample(f, example(f), LIST(0), LIST(1), kUniform, options, room_for(f, 9, 9)),
               GB_ERR_RANGE, "[1] = 6");
}

static void rectangular_graph_takes_one_hop(Fixture* f) {
  const gb_graph_options options = {.num_src = 9};
  gb_graph* graph = NULL;
  assert_ok(try_graph(f, (HostGraph){LIST(0, 2, 3), LIST(8, 1, 8)}, GB_INT32, GB_INT32, &options,
                      &graph));
  const gb_sample_output out = small_sample(f, graph, LIST(1, 0), LIST(2), kUniform, kFrontier);
  assert_ids(f, out.nodes, LIST(1, 0, 8, 1));
  assert_ids(f, out.sources, LIST(2, 2, 3));
  assert_fails(try_sample(f, graph, LIST(0), LIST(1, 1), kUniform, kFrontier, room_for(f, 9, 9)),
               GB_ERR_ARGUMENT, "one hop");
}

static void a_square_graph_may_be_bipartite(Fixture* f) {
  const gb_graph_options options = {.bipartite = 1};
  gb_graph* graph = NULL;
  assert_ok(try_graph(f, example_graph(f), GB_INT32, GB_INT32, &options, &graph));
  gb_graph_info info = {sizeof info};
  assert_ok(gb_graph_get_info(graph, &info));
  assert_true(info.bipartite && info.num_types == 0);
  const gb_sample_output out = small_sample(f, graph, LIST(1, 0), LIST(-1), kUniform, kFrontier);
  assert_ids(f, out.nodes, LIST(1, 0, 0, 2, 3, 1));
  assert_ids(f, out.sources, LIST(2, 3, 4, 5));
  assert_fails(try_sample(f, graph, LIST(0), LIST(1, 1), kUniform, kFrontier, room_for(f, 9, 9)),
               GB_ERR_ARGUMENT, "one hop");
  const gb_array* nodes = request(f, LIST(0), GB_INT32);
  gb_csc_output csc = csc_output(f, 1, 9, GB_INT32, GB_INT32);
  assert_fails(gb_subgraph(f->ctx, graph, nodes, &csc), GB_ERR_ARGUMENT, "bipartite");
  gb_loader* loader = NULL;
  assert_fails(gb_loader_create(f->ctx, graph, nodes, NULL, &loader), GB_ERR_ARGUMENT, "bipartite");
}

static void sample_reports_sizes_and_bad_input(Fixture* f) {
  Sampled* s = room_for(f, 3, 2);
  assert_fails(try_sample(f, example(f), LIST(1, 0), LIST(2, 2), kUniform, kFrontier, s),
               GB_ERR_CAPACITY, "out->nodes has 3 rows, but needs 5");
  assert_true(s->out.num_nodes == 5 && s->out.num_edges == 6);
  const gb_hop_options both = {.method = GB_SAMPLE_LABOR, .replace = 1};
  assert_fails(try_sample(f, example(f), LIST(0), LIST(1), both, kFrontier, s), GB_ERR_ARGUMENT,
               "LABOR");
  assert_fails(try_sample(f, example(f), LIST(0), LIST(-2), kUniform, kFrontier, s),
               GB_ERR_ARGUMENT, "fanout = -2");
  const gb_graph* damaged = unchecked_graph(f, LIST(0, 1, 9), LIST(7));
  assert_fails(try_sample(f, damaged, LIST(0), LIST(1, 1), kUniform, kFrontier, s), GB_ERR_RANGE,
               "indices[0] = 7");
  assert_fails(try_sample(f, damaged, LIST(1), LIST(1), kUniform, kFrontier, s), GB_ERR_ARGUMENT,
               "indptr[2] = 9");
}

/* Samples in the given way: 0 and 1 replace or not, 2 and 3 with weights, 4 and 5 by LABOR. */
static gb_sample_output sample_skewed(Fixture* f, int way, List fanouts) {
  f->random_state = way;
  const HostGraph host = skewed_graph(f, way % 2 ? 3000 : 300000, 5000);
  double* weights = temporary(f, host.indices.count * 8);
  for (int64_t e = 0; e < host.indices.count; ++e) weights[e] = (double)random_below(f, 5) / 3;
  gb_hop_options hop =
      way == 2 || way == 3 || way == 5 ? weighted(f, weights, host.indices.count) : kUniform;
  hop.replace = way == 1 || way == 3;
  hop.method = way >= 4 ? GB_SAMPLE_LABOR : GB_SAMPLE_UNIFORM;
  gb_sample_options options = {.seed = 77, .layout = way % 2, .disjoint = way == 2};
  const List seeds = random_list(f, 900, 3000);
  seeds.at[3] = 7;
  if (way < 2) {
    options.exclude_src = *request(f, (List){host.indices.at + host.indptr.at[7], 900}, GB_INT32);
    options.exclude_dst = *request(f, seeds, GB_INT32);
  }
  Sampled* s = room_for(f, 200000, 400000);
  assert_ok(try_sample(f, make_graph(f, host, GB_INT64, way % 2 ? GB_INT64 : GB_INT32), seeds,
                       fanouts, hop, options, s));
  return s->out;
}

static void every_back_end_and_thread_count_draws_the_same(Fixture* f) {
  Fixture* reference = reference_fixture(f);
  for (int i = 0; i < 12; ++i) {
    const List fanouts = i < 6 ? LIST(5, 3, 4) : LIST(70, 2, -1);
    const gb_sample_output got = sample_skewed(f, i % 6, fanouts);
    assert_true(got.num_edges > 5000);
    assert_same_sample(f, got, sample_skewed(reference, i % 6, fanouts));
  }
}

static void bounded_fanouts_wait_once(Fixture* f) {
  const gb_graph* graph = example(f);
  const gb_hop_options hops[] = {{sizeof hops[0], 2}, {sizeof hops[0], 2}, {sizeof hops[0], 2}};
  const gb_sample_options options = {sizeof options, hops, 3};
  const gb_sample_input input = {sizeof input, *request(f, LIST(0, 1), GB_INT32)};
  Sampled* s = room_for(f, 9, 9);
  const int64_t before = context_stats(f).host_waits;
  assert_ok(gb_sample(f->ctx, graph, &input, &options, &s->out));
  const int copies_back = f->backend->transient == GB_MEMORY_HOST;
  assert_int_equal(context_stats(f).host_waits - before, on_gpu(f) ? 1 + copies_back : 0);
}

static void relabel_numbers_by_first_appearance(Fixture* f) {
  const int64_t large = INT64_C(1) << 50;
  gb_array nodes = output(f, 5, 1, GB_INT64);
  const gb_array local = output(f, 5, 1, GB_INT32);
  const gb_array* seeds = request(f, LIST(5, 2, 5), GB_INT32);
  const gb_array* ids = request(f, LIST(large, 2, 5, 1, large), GB_INT64);
  int64_t count = 0;
  assert_ok(gb_relabel(f->ctx, seeds, ids, &nodes, &local, &count));
  assert_ids(f, nodes, LIST(5, 2, 5, large, 1));
  assert_ids(f, local, LIST(3, 1, 0, 4, 3));
  nodes = output(f, 4, 1, GB_INT64);
  assert_fails(gb_relabel(f->ctx, seeds, ids, &nodes, &local, &count), GB_ERR_CAPACITY, "needs 5");
  assert_int_equal(count, 5);
  assert_fails(gb_relabel(f->ctx, seeds, request(f, LIST(1, -1), GB_INT32), &nodes, &local, &count),
               GB_ERR_RANGE, "ids[1] = -1");
}

static void negatives_avoid_edges_or_say_that_they_cannot(Fixture* f) {
  const gb_graph* nearly_full =
      make_graph(f, (HostGraph){LIST(0, 2, 3), LIST(1, 0, 1)}, GB_INT32, GB_INT32);
  const gb_array src = output(f, 3, 1, GB_INT32);
  const gb_array dst = output(f, 3, 1, GB_INT64);
  assert_ok(gb_negative_sample(f->ctx, nearly_full, NULL, &src, &dst));
  assert_ids(f, src, LIST(0, 0, 0));
  assert_ids(f, dst, LIST(1, 1, 1));
  gb_negative_options options = {sizeof options, 0, *request(f, LIST(0, 1, 0), GB_INT32)};
  assert_fails(gb_negative_sample(f->ctx, nearly_full, &options, &src, &dst), GB_ERR_ARGUMENT,
               "pair 1 were edges");
  options.reject_edges = GB_NO;
  assert_ok(gb_negative_sample(f->ctx, nearly_full, &options, &src, &dst));
  assert_ids(f, src, LIST(0, 1, 0));
}

/* Of 300 negatives on two nodes without edges. */
static int count_loops(Fixture* f, int bipartite, int reject_loops) {
  const gb_graph_options sides = {.bipartite = bipartite};
  gb_graph* graph = NULL;
  assert_ok(try_graph(f, (HostGraph){LIST(0, 0, 0)}, GB_INT32, GB_INT32, &sides, &graph));
  const gb_negative_options options = {sizeof options, .reject_edges = GB_NO,
                                       .reject_loops = reject_loops};
  const gb_array src = output(f, 300, 1, GB_INT32);
  const gb_array dst = output(f, 300, 1, GB_INT32);
  assert_ok(gb_negative_sample(f->ctx, graph, &options, &src, &dst));
  const List from = fetch_ids(f, src, src.rows);
  const List to = fetch_ids(f, dst, dst.rows);
  int loops = 0;
  for (int i = 0; i < from.count; ++i) loops += from.at[i] == to.at[i];
  return loops;
}

static void negatives_avoid_loops_unless_the_graph_is_bipartite(Fixture* f) {
  assert_int_equal(count_loops(f, 0, 1), 0);
  assert_in_range(count_loops(f, 0, 0), 100, 200);
  assert_in_range(count_loops(f, 1, 1), 100, 200);
  const gb_graph* lone = make_graph(f, (HostGraph){LIST(0, 0)}, GB_INT32, GB_INT32);
  gb_negative_options options = {sizeof options, .reject_loops = 1};
  const gb_array src = output(f, 1, 1, GB_INT32);
  const gb_array dst = output(f, 1, 1, GB_INT32);
  assert_fails(gb_negative_sample(f->ctx, lone, &options, &src, &dst), GB_ERR_ARGUMENT, "pair 0");
  options.reserved_2 = 1;
  assert_fails(gb_negative_sample(f->ctx, lone, &options, &src, &dst), GB_ERR_ARGUMENT, "reserved");
}

int main(void) {
  const Test tests[] = {
      TEST(frontier_layout_expands_only_new_nodes),
      TEST(block_layout_expands_all_nodes),
      TEST(repeated_seeds_stay_and_disjoint_ones_grow_apart),
      TEST(nodes_without_edges_give_none),
      TEST(zero_weights_are_absent_and_bad_ones_are_errors),
      TEST(excluded_edges_are_absent),
      TEST(rectangular_graph_takes_one_hop),
      TEST(a_square_graph_may_be_bipartite),
      TEST(sample_reports_sizes_and_bad_input),
      TEST(every_back_end_and_thread_count_draws_the_same),
      TEST(bounded_fanouts_wait_once),
      TEST(relabel_numbers_by_first_appearance),
      TEST(negatives_avoid_edges_or_say_that_they_cannot),
      TEST(negatives_avoid_loops_unless_the_graph_is_bipartite),
  };
  return run_on_backends(tests, COUNT(tests));
}
