#include "support/graphs.h"

static HostGraph reference_subgraph(Fixture* f, HostGraph graph, List nodes) {
  const List place_plus_one = new_list(f, graph.indptr.count - 1);
  for (int64_t i = 0; i < nodes.count; ++i) place_plus_one.at[nodes.at[i]] = i + 1;
  HostGraph result = {new_list(f, nodes.count + 1), new_list(f, graph.indices.count),
                      new_list(f, graph.indices.count)};
  int64_t kept = 0;
  for (int64_t i = 0; i < nodes.count; ++i) {
    for (int64_t e = graph.indptr.at[nodes.at[i]]; e < graph.indptr.at[nodes.at[i] + 1]; ++e) {
      if (place_plus_one.at[graph.indices.at[e]] == 0) continue;
      result.indices.at[kept] = place_plus_one.at[graph.indices.at[e]] - 1;
      result.edge_ids.at[kept++] = graph.edge_ids.count > 0 ? graph.edge_ids.at[e] : e;
    }
    result.indptr.at[i + 1] = kept;
  }
  result.indices.count = result.edge_ids.count = kept;
  return result;
}

static void subgraph_relabels_in_request_order(Fixture* f) {
  const gb_graph* graph = make_graph(f, example_graph(f), GB_INT64, GB_INT32);
  gb_csc_output out = csc_output(f, 3, 3, GB_INT64, GB_INT32);
  assert_ok(gb_subgraph(f->ctx, graph, request(f, LIST(1, 3, 0), GB_INT32), &out));
  assert_csc(f, out, ((HostGraph){LIST(0, 1, 1, 3), LIST(2, 1, 0), LIST(2, 0, 1)}));

  graph = make_graph(f, (HostGraph){LIST(0, 0, 1), LIST(0)}, GB_INT32, GB_INT32);
  assert_ok(gb_subgraph(f->ctx, graph, request(f, LIST(1, 0), GB_INT32), &out));
  assert_csc(f, out, ((HostGraph){LIST(0, 1, 1), LIST(1), LIST(0)}));
}

static void subgraph_matches_reference_for_all_widths_and_sizes(Fixture* f) {
  const gb_dtype widths[] = {GB_INT32, GB_INT64};
  const int64_t sizes[] = {0, 1, 33, 1000, 5000, 40000, 90000, 2};
  HostGraph host = skewed_graph(f, 90000, 100000);
  for (int i = 0; i < COUNT(sizes); ++i) {
    if (i == 5) host.edge_ids = EMPTY_LIST;
    const gb_graph* graph = make_graph(f, host, widths[i / 2 % 2], widths[i % 2]);
    const List nodes = sizes[i] == 2 ? LIST(7, 400) : random_set(f, sizes[i], 90000);
    const HostGraph wanted = reference_subgraph(f, host, nodes);
    gb_csc_output out =
        csc_output(f, nodes.count, wanted.indices.count, widths[i / 4], widths[i / 3 % 2]);
    assert_ok(gb_subgraph(f->ctx, graph, request(f, nodes, widths[i / 2 % 2]), &out));
    assert_csc(f, out, wanted);
  }
}

static void subgraph_reports_the_size_it_needs(Fixture* f) {
  const HostGraph host = skewed_graph(f, 4000, 20000);
  const gb_graph* graph = make_graph(f, host, GB_INT64, GB_INT32);
  const gb_array* nodes = request(f, random_set(f, 4000, 4000), GB_INT32);
  gb_csc_output out = csc_output(f, 4000, host.indices.count - 1, GB_INT64, GB_INT32);
  assert_fails(gb_subgraph(f->ctx, graph, nodes, &out), GB_ERR_CAPACITY, "have room for");
  assert_int_equal(out.num_edges, host.indices.count);
  out.indices = out.edge_ids = (gb_array){0};
  assert_ok(gb_subgraph(f->ctx, graph, nodes, &out));
  assert_int_equal(out.num_edges, host.indices.count);
}

/* The CPU finds a request's nodes in a bitmap if the graph is small, and else in a hash table. */
static const int64_t kGraphSizes[] = {6, 2000000};

static List padded_indptr(Fixture* f, List indptr, int64_t nodes) {
  const List padded = new_list(f, nodes + 1);
  for (int64_t i = 0; i <= nodes; ++i)
    padded.at[i] = indptr.at[i < indptr.count ? i : indptr.count - 1];
  return padded;
}

static void subgraph_ignores_how_many_isolated_nodes_follow(Fixture* f) {
  HostGraph host = skewed_graph(f, 4000, 20000);
  const List nodes = random_set(f, 3000, 4000);
  const HostGraph wanted = reference_subgraph(f, host, nodes);
  host.indptr = padded_indptr(f, host.indptr, kGraphSizes[1]);
  const gb_dtype widths[] = {GB_INT32, GB_INT64};
  for (int i = 0; i < COUNT(widths); ++i) {
    gb_csc_output out = csc_output(f, nodes.count, wanted.indices.count, GB_INT64, widths[i]);
    assert_ok(gb_subgraph(f->ctx, make_graph(f, host, GB_INT64, widths[i]),
                          request(f, nodes, GB_INT32), &out));
    assert_csc(f, out, wanted);
  }
}

static void subgraph_rejects_repeated_nodes(Fixture* f) {
  for (int i = 0; i < COUNT(kGraphSizes); ++i) {
    HostGraph host = example_graph(f);
    host.indptr = padded_indptr(f, host.indptr, kGraphSizes[i]);
    const gb_graph* graph = make_graph(f, host, GB_INT64, GB_INT32);
    gb_csc_output out = csc_output(f, 9000, 6, GB_INT64, GB_INT32);
    assert_fails(gb_subgraph(f->ctx, graph, request(f, LIST(0, 0, 1), GB_INT32), &out),
                 GB_ERR_ARGUMENT, "nodes[1] = 0 repeats node 0");
    const List many = random_list(f, 9000, 6);
    memcpy(many.at, LIST(4, 2, 5, 2).at, 4 * sizeof(int64_t));
    assert_fails(gb_subgraph(f->ctx, graph, request(f, many, GB_INT32), &out), GB_ERR_ARGUMENT,
                 "nodes[3] = 2 repeats");
  }
}

static void subgraph_rejects_bad_nodes_and_neighbours(Fixture* f) {
  for (int i = 0; i < COUNT(kGraphSizes); ++i) {
    const gb_graph* graph =
        unchecked_graph(f, padded_indptr(f, LIST(0, 1, 2, 3, 4), kGraphSizes[i]),
                        LIST(1, INT64_C(1) << 32, -1, kGraphSizes[i]));
    gb_csc_output out = csc_output(f, 2, 6, GB_INT64, GB_INT32);
    assert_fails(gb_subgraph(f->ctx, graph, request(f, LIST(0, -1), GB_INT32), &out), GB_ERR_RANGE,
                 "nodes[1] = -1");
    assert_fails(gb_subgraph(f->ctx, graph, request(f, LIST(0, 1), GB_INT32), &out), GB_ERR_RANGE,
                 "indices[1] = 4294967296");
    assert_fails(gb_subgraph(f->ctx, graph, request(f, LIST(2), GB_INT32), &out), GB_ERR_RANGE,
                 "indices[2] = -1");
    assert_fails(gb_subgraph(f->ctx, graph, request(f, LIST(3), GB_INT32), &out), GB_ERR_RANGE,
                 "indices[3] = ");
    assert_ok(gb_subgraph(f->ctx, graph, request(f, LIST(0), GB_INT32), &out));
    assert_int_equal(out.num_edges, 0);
  }
}

static void subgraph_rejects_a_rectangular_graph(Fixture* f) {
  const gb_graph_options options = {.num_src = 9};
  gb_graph* graph = NULL;
  assert_ok(try_graph(f, example_graph(f), GB_INT64, GB_INT32, &options, &graph));
  gb_csc_output out = csc_output(f, 1, 6, GB_INT64, GB_INT32);
  assert_fails(gb_subgraph(f->ctx, graph, request(f, LIST(0), GB_INT32), &out), GB_ERR_ARGUMENT,
               "9 sources and 6 destinations");
}

static int64_t scratch_for_small_subgraph(Fixture* f, int64_t nodes) {
  const gb_graph* graph = make_graph(f, (HostGraph){new_list(f, nodes + 1)}, GB_INT32, GB_INT32);
  gb_csc_output out = csc_output(f, 500, 0, GB_INT64, GB_INT32);
  assert_ok(gb_context_trim(f->ctx));
  assert_ok(gb_subgraph(f->ctx, graph, request(f, random_set(f, 500, 500), GB_INT32), &out));
  const gb_context_stats stats = context_stats(f);
  return stats.host_scratch_bytes + stats.device_scratch_bytes;
}

static void subgraph_scratch_does_not_follow_the_graph(Fixture* f) {
  const int64_t small = scratch_for_small_subgraph(f, 500);
  assert_true(small > 0);
  assert_int_equal(scratch_for_small_subgraph(f, 2000000), small);
}

int main(void) {
  const Test tests[] = {
      TEST(subgraph_relabels_in_request_order),
      TEST(subgraph_matches_reference_for_all_widths_and_sizes),
      TEST(subgraph_reports_the_size_it_needs),
      TEST(subgraph_ignores_how_many_isolated_nodes_follow),
      TEST(subgraph_rejects_repeated_nodes),
      TEST(subgraph_rejects_bad_nodes_and_neighbours),
      TEST(subgraph_rejects_a_rectangular_graph),
      TEST(subgraph_scratch_does_not_follow_the_graph),
  };
  return run_on_backends(tests, COUNT(tests));
}
