/* Timed graphs: putting columns in time order, sampling from a point in time, and what is refused.
 */
#include "support/samples.h"
#include "support/typed_graphs.h"

static gb_graph* timed_graph(Fixture* f, HostGraph host, List times) {
  const gb_graph_options options = {.csc_times = place_times(f, times, GB_INT64)};
  gb_graph* graph = NULL;
  assert_ok(try_graph(f, host, GB_INT64, GB_INT32, &options, &graph));
  return graph;
}

static gb_status sort(Fixture* f, const gb_graph* graph, const gb_array* times,
                      gb_array sorted[3]) {
  for (int i = 0; i < 3; ++i) sorted[i] = output(f, times->rows, 1, i == 0 ? GB_INT32 : GB_INT64);
  return gb_sort_by_time(f->ctx, graph, times, &sorted[0], &sorted[1], &sorted[2]);
}

/* The example graph, whose edges 0 to 5 are at the times 5, 2, 4, 4, 6 and 1. */
static gb_graph* example(Fixture* f) {
  const HostGraph host = example_graph(f);
  const gb_graph* graph = make_graph(f, host, GB_INT64, GB_INT32);
  const gb_array times = output(f, 6, 1, GB_INT32);
  int32_t in_order = 1;
  assert_ok(gb_edge_times(f->ctx, graph, request(f, LIST(5, 2, 4, 4, 6, 1), GB_INT64), NULL, &times,
                          &in_order));
  assert_false(in_order);
  gb_array sorted[3];
  assert_ok(sort(f, graph, &times, sorted));
  return timed_graph(
      f, (HostGraph){host.indptr, fetch_ids(f, sorted[0], 6), fetch_ids(f, sorted[1], 6)},
      fetch_ids(f, sorted[2], 6));
}

typedef struct {
  const gb_graph* graph;
  gb_sample_input input;
  gb_hop_options hop; /* for each hop */
  gb_sample_options options;
  gb_sample_output out;
} Request;

static Request new_request(Fixture* f, const gb_graph* graph, List seeds, List times, int hops) {
  Request r = {graph,
               {sizeof r.input, *request(f, seeds, GB_INT32), *request(f, times, GB_INT64)},
               {sizeof r.hop, -1},
               {sizeof r.options, .num_hops = hops}};
  return r;
}

static gb_status sample(Fixture* f, Request* r) {
  const gb_hop_options hops[] = {r->hop, r->hop};
  gb_sample_options options = r->options;
  options.hops = hops;
  r->out = room_for(f, 9, 9)->out;
  return gb_sample(f->ctx, r->graph, &r->input, &options, &r->out);
}

static void each_seed_grows_a_tree_of_its_own_past(Fixture* f) {
  Request r = new_request(f, example(f), LIST(0, 0), LIST(5, 4), 2);
  assert_ok(sample(f, &r));
  assert_true(r.out.num_nodes == 7 && r.out.num_edges == 7);
  assert_ids(f, r.out.nodes, LIST(0, 0, 1, 3, 1, 2, 2));
  assert_ids(f, r.out.trees, LIST(0, 1, 0, 0, 1, 0, 1));
  assert_ids(f, r.out.sources, LIST(2, 3, 4, 0, 5, 1, 6));
  assert_ids(f, r.out.destinations, LIST(0, 0, 1, 2, 2, 4, 4));
  assert_ids(f, r.out.edge_ids, LIST(1, 0, 1, 2, 3, 2, 3));
}

static void last_takes_the_newest_edges(Fixture* f) {
  Request r = new_request(f, example(f), LIST(0, 0), LIST(5, 4), 2);
  r.hop = (gb_hop_options){sizeof r.hop, 1, GB_SAMPLE_LAST};
  assert_ok(sample(f, &r));
  assert_true(r.out.num_nodes == 5 && r.out.num_edges == 3);
  assert_ids(f, r.out.nodes, LIST(0, 0, 3, 1, 2));
  assert_ids(f, r.out.trees, LIST(0, 1, 0, 1, 1));
  assert_ids(f, r.out.sources, LIST(2, 3, 4));
  assert_ids(f, r.out.destinations, LIST(0, 1, 3));
  assert_ids(f, r.out.edge_ids, LIST(0, 1, 3));
}

static void a_window_is_exact_at_the_limits_of_int64(Fixture* f) {
  const gb_graph* graph =
      timed_graph(f, (HostGraph){LIST(0, 4), LIST(0, 0, 0, 0)}, LIST(INT64_MIN, -1, 0, INT64_MAX));
  Request r = new_request(f, graph, LIST(0, 0, 0), LIST(INT64_MAX, INT64_MIN, -1), 1);
  r.options.use_window = 1;
  r.options.window = INT64_MAX;
  assert_ok(sample(f, &r));
  assert_ids(f, r.out.indptr, LIST(0, 2, 3, 5));
  assert_ids(f, r.out.edge_ids, LIST(2, 3, 0, 0, 1));
  r.options.strict = 1;
  assert_ok(sample(f, &r));
  assert_ids(f, r.out.indptr, LIST(0, 1, 1, 2));
  r.options = (gb_sample_options){sizeof r.options, .num_hops = 1, .use_window = 1};
  assert_ok(sample(f, &r));
  assert_ids(f, r.out.indptr, LIST(0, 1, 2, 3));
  assert_ids(f, r.out.edge_ids, LIST(3, 0, 1));
}

static void a_bipartite_graph_may_have_times(Fixture* f) {
  const gb_graph_options options = {.num_src = 9,
                                    .csc_times = place_times(f, LIST(1, 5, 2), GB_INT32)};
  gb_graph* graph = NULL;
  assert_ok(try_graph(f, (HostGraph){LIST(0, 2, 3), LIST(0, 8, 8)}, GB_INT32, GB_INT32, &options,
                      &graph));
  Request r = new_request(f, graph, LIST(0, 1, 0), LIST(4, 4, 5), 1);
  assert_ok(sample(f, &r));
  assert_ids(f, r.out.nodes, LIST(0, 1, 0, 0, 8, 0, 8));
  assert_ids(f, r.out.trees, LIST(0, 1, 2, 0, 1, 2, 2));
  assert_ids(f, r.out.sources, LIST(3, 4, 5, 6));
}

static void an_edge_is_as_late_as_itself_and_its_source(Fixture* f) {
  const HostGraph host = skewed_graph(f, 700, 300);
  const gb_graph* graph = make_graph(f, host, GB_INT32, GB_INT64);
  const List own = random_list(f, host.indices.count, 1000);
  const List of_source = random_list(f, 700, 1000);
  for (int given = 1; given < 4; ++given) {
    const List wanted = new_list(f, own.count);
    for (int64_t e = 0; e < own.count; ++e) {
      const int64_t a = given & 1 ? own.at[host.edge_ids.at[e]] : -1;
      const int64_t b = given & 2 ? of_source.at[host.indices.at[e]] : -1;
      wanted.at[e] = a > b ? a : b;
    }
    const gb_array times = output(f, own.count, 1, GB_INT64);
    int32_t in_order = 1;
    assert_ok(gb_edge_times(f->ctx, graph, given & 1 ? request(f, own, GB_INT32) : NULL,
                            given & 2 ? request(f, of_source, GB_INT64) : NULL, &times, &in_order));
    assert_ids(f, times, wanted);
    assert_false(in_order);
  }
}

static int32_t is_in_order(Fixture* f, List edge_ids, List times) {
  const gb_graph* graph =
      make_graph(f, (HostGraph){LIST(0, 2, 2, 3), LIST(0, 1, 2), edge_ids}, GB_INT32, GB_INT32);
  const gb_array room = output(f, 3, 1, GB_INT64);
  int32_t in_order = -1;
  assert_ok(gb_edge_times(f->ctx, graph, request(f, times, GB_INT64), NULL, &room, &in_order));
  return in_order;
}

static void order_is_by_time_and_then_by_id_within_a_column(Fixture* f) {
  assert_int_equal(is_in_order(f, EMPTY_LIST, LIST(4, 5, 1)), 1);
  assert_int_equal(is_in_order(f, EMPTY_LIST, LIST(5, 4, 6)), 0);
  assert_int_equal(is_in_order(f, LIST(1, 2, 0), LIST(4, 4, 4)), 1);
  assert_int_equal(is_in_order(f, LIST(1, 0, 2), LIST(4, 4, 4)), 0);
}

static void sorting_ranks_each_edge_within_its_column(Fixture* f) {
  /* Above 2^16 edges, so that threads share them. */
  const HostGraph host = skewed_graph(f, 6500, 2100);
  const int64_t edges = host.indices.count;
  assert_true(edges > 1 << 16);
  const List times = random_list(f, edges, 4);
  for (int64_t e = 0; e < edges; ++e)
    times.at[e] = LIST(INT64_MIN, -1, 7, INT64_MAX).at[times.at[e]];
  const List wanted[] = {new_list(f, edges), new_list(f, edges), new_list(f, edges)};
  for (const int64_t* column = host.indptr.at; column < host.indptr.at + 6500; ++column) {
    for (int64_t e = column[0]; e < column[1]; ++e) {
      int64_t to = column[0];
      for (int64_t other = column[0]; other < column[1]; ++other) {
        to += times.at[other] != times.at[e] ? times.at[other] < times.at[e]
                                             : host.edge_ids.at[other] < host.edge_ids.at[e];
      }
      wanted[0].at[to] = host.indices.at[e];
      wanted[1].at[to] = host.edge_ids.at[e];
      wanted[2].at[to] = times.at[e];
    }
  }
  gb_array sorted[3];
  assert_ok(sort(f, make_graph(f, host, GB_INT64, GB_INT32), request(f, times, GB_INT64), sorted));
  for (int i = 0; i < 3; ++i) assert_ids(f, sorted[i], wanted[i]);
  assert_true(context_stats(f).device_scratch_bytes < 8 * edges);
}

static void bad_times_and_small_outputs_are_refused(Fixture* f) {
  const gb_graph* graph = make_graph(f, example_graph(f), GB_INT32, GB_INT32);
  const gb_array* five = request(f, new_list(f, 5), GB_INT64);
  const gb_array* late = request(f, LIST(0, 0, INT64_C(1) << 40, 0, 0, 0), GB_INT64);
  const gb_array floats = place(f, f->backend->transient, new_list(f, 6).at, 6, 1, GB_FLOAT64);
  const gb_array room = output(f, 6, 1, GB_INT64);
  const gb_array other = output(f, 6, 1, GB_INT64);
  const gb_array small = output(f, 5, 1, GB_INT64);
  const gb_array narrow = output(f, 6, 1, GB_INT32);
  int32_t flag = 0;
  assert_fails(gb_edge_times(f->ctx, graph, NULL, NULL, &room, &flag), GB_ERR_ARGUMENT,
               "both NULL");
  assert_fails(gb_edge_times(f->ctx, graph, late, NULL, &room, NULL), GB_ERR_ARGUMENT, "in_order");
  assert_fails(gb_edge_times(f->ctx, graph, five, NULL, &room, &flag), GB_ERR_RANGE, "5");
  assert_fails(gb_edge_times(f->ctx, graph, NULL, five, &room, &flag), GB_ERR_ARGUMENT,
               "one per source");
  assert_fails(gb_edge_times(f->ctx, graph, &floats, NULL, &room, &flag), GB_ERR_ARGUMENT,
               "float64");
  assert_fails(gb_edge_times(f->ctx, graph, late, NULL, &small, &flag), GB_ERR_CAPACITY,
               "csc_times");
  assert_fails(gb_edge_times(f->ctx, graph, late, NULL, &narrow, &flag), GB_ERR_ARGUMENT,
               "1099511627776");
  assert_fails(gb_sort_by_time(f->ctx, graph, five, &room, &other, &narrow), GB_ERR_ARGUMENT,
               "one per edge");
  assert_fails(gb_sort_by_time(f->ctx, graph, late, &room, &small, &other), GB_ERR_CAPACITY,
               "sorted_edge_ids");
  assert_fails(gb_sort_by_time(f->ctx, graph, late, &room, &other, &narrow), GB_ERR_ARGUMENT,
               "1099511627776");
  const gb_graph* damaged = unchecked_graph(f, LIST(0, 9, 6), new_list(f, 6));
  assert_fails(gb_edge_times(f->ctx, damaged, late, NULL, &room, &flag), GB_ERR_ARGUMENT, "indptr");
  assert_fails(gb_sort_by_time(f->ctx, damaged, late, &narrow, &room, &other), GB_ERR_ARGUMENT,
               "indptr");
}

static gb_status create(Fixture* f, const gb_graph_options* options) {
  gb_graph* graph = NULL;
  return try_graph(f, example_graph(f), GB_INT32, GB_INT32, options, &graph);
}

static void a_graph_refuses_times_that_fall_or_do_not_fit(Fixture* f) {
  const gb_graph_options valid = {.csc_times = place_times(f, LIST(2, 5, 4, 4, 1, 0), GB_INT64),
                                  .node_times = place_times(f, new_list(f, 6), GB_INT32)};
  assert_ok(create(f, &valid));
  gb_graph_options given;
  assert_refused(create, given.csc_times = place_times(f, LIST(2, 5, 4, 3, 1, 6), GB_INT64),
                 "times[3] = 3");
  assert_refused(create, given.csc_times.rows = 5, "csc_times has 5");
  assert_refused(create, given.csc_times.dtype = GB_FLOAT64, "float64");
  assert_refused(create, given.csc_times = (gb_array){0}, "node_times needs csc_times");
  assert_refused(create, given.node_times.rows = 5, "node_times has 5");
  assert_refused(create, given.bipartite = 1, "takes no node times");
  assert_refused(create, given.reserved_2 = 1, "reserved");
}

static void options_of_time_need_times(Fixture* f) {
  Request valid = new_request(f, example(f), LIST(0, 1), LIST(5, 4), 1);
  valid.hop.method = GB_SAMPLE_LAST;
  Request given;
  assert_refused(sample, given.input.times = (gb_array){0}, "the seeds have no time");
  assert_refused(sample, given.input.times.rows = 1, "one per seed");
  assert_refused(sample, given.input.times.dtype = GB_FLOAT64, "float64");
  assert_refused(sample, given.hop.replace = 1, "does not sample with replacement");
  assert_refused(sample, given.hop.method = 3, "method = 3");
  assert_refused(sample, given.options.window = 2, "use_window is 0");
  assert_refused(sample, (given.options.use_window = 1, given.options.window = -1), "negative");

  const gb_array times = valid.input.times;
  valid.graph = make_graph(f, example_graph(f), GB_INT32, GB_INT32);
  valid.input.times = (gb_array){0};
  valid.hop.method = GB_SAMPLE_UNIFORM;
  assert_refused(sample, given.input.times = times, "time needs a graph with times");
  assert_refused(sample, given.hop.method = GB_SAMPLE_LAST, "\"last\" needs a graph with times");
  assert_refused(sample, given.options.strict = 1, "strict needs a graph with times");
  assert_refused(sample, given.options.use_window = 1, "window needs a graph with times");
}

int main(void) {
  const Test tests[] = {
      TEST(each_seed_grows_a_tree_of_its_own_past),
      TEST(last_takes_the_newest_edges),
      TEST(a_window_is_exact_at_the_limits_of_int64),
      TEST(a_bipartite_graph_may_have_times),
      TEST(an_edge_is_as_late_as_itself_and_its_source),
      TEST(order_is_by_time_and_then_by_id_within_a_column),
      TEST(sorting_ranks_each_edge_within_its_column),
      TEST(bad_times_and_small_outputs_are_refused),
      TEST(a_graph_refuses_times_that_fall_or_do_not_fit),
      TEST(options_of_time_need_times),
  };
  return run_on_backends(tests, COUNT(tests));
}
