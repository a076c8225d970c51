#include "support/graphs.h"

static const gb_dtype kWidths[] = {GB_INT32, GB_INT64};

/* Its edge ids are CSC positions if the graph has none. */
static HostGraph reference_select(Fixture* f, HostGraph graph, List nodes) {
  const List indptr = new_list(f, nodes.count + 1);
  for (int64_t i = 0; i < nodes.count; ++i) {
    const int64_t node = nodes.at[i];
    indptr.at[i + 1] = indptr.at[i] + graph.indptr.at[node + 1] - graph.indptr.at[node];
  }
  const int64_t edges = indptr.at[nodes.count];
  const HostGraph result = {indptr, new_list(f, edges), new_list(f, edges)};
  for (int64_t i = 0; i < nodes.count; ++i) {
    for (int64_t slot = indptr.at[i]; slot < indptr.at[i + 1]; ++slot) {
      const int64_t edge = graph.indptr.at[nodes.at[i]] + slot - indptr.at[i];
      result.indices.at[slot] = graph.indices.at[edge];
      result.edge_ids.at[slot] = graph.edge_ids.count > 0 ? graph.edge_ids.at[edge] : edge;
    }
  }
  return result;
}

static void select_keeps_order_repeats_and_empty_columns(Fixture* f) {
  const gb_graph* graph = make_graph(f, example_graph(f), GB_INT64, GB_INT32);
  gb_csc_output out = csc_output(f, 4, 9, GB_INT64, GB_INT32);
  assert_ok(gb_index_select(f->ctx, graph, request(f, LIST(1, 5, 0, 1), GB_INT32), NULL, &out));
  const HostGraph wanted = {LIST(0, 2, 2, 4, 6), LIST(0, 2, 3, 1, 0, 2), LIST(2, 3, 0, 1, 2, 3)};
  assert_csc(f, out, wanted);
}

static void select_matches_reference_for_all_widths_and_sizes(Fixture* f) {
  HostGraph host = skewed_graph(f, 3000, 70000);
  const int64_t sizes[] = {0, 1, 31, 32, 33, 1024, 1025, 20000};
  for (int i = 0; i < 16; ++i) {
    if (i == 8) host.edge_ids = EMPTY_LIST;
    const gb_graph* graph = make_graph(f, host, kWidths[i % 2], kWidths[i / 2 % 2]);
    const List nodes = random_list(f, sizes[(i + i / 8 * 3) % 8], 3000);
    const HostGraph wanted = reference_select(f, host, nodes);
    gb_csc_output out = csc_output(f, nodes.count, wanted.indices.count + i % 3, kWidths[i / 4 % 2],
                                   kWidths[i / 8]);
    assert_ok(gb_index_select(f->ctx, graph, request(f, nodes, kWidths[i / 3 % 2]), NULL, &out));
    assert_csc(f, out, wanted);
  }
}

static void select_handles_many_nodes_without_edges(Fixture* f) {
  const HostGraph host = example_graph(f);
  const List nodes = new_list(f, 400000);
  for (int64_t i = 0; i < nodes.count; ++i) nodes.at[i] = i % 100000 == 7 ? 1 : 5;
  gb_csc_output out = csc_output(f, nodes.count, 8, GB_INT64, GB_INT32);
  assert_ok(gb_index_select(f->ctx, make_graph(f, host, GB_INT64, GB_INT32),
                            request(f, nodes, GB_INT32), NULL, &out));
  assert_csc(f, out, reference_select(f, host, nodes));
}

static void select_carries_payloads_of_any_width_and_alignment(Fixture* f) {
  HostGraph host = skewed_graph(f, 1000, 3000);
  host.edge_ids = EMPTY_LIST;
  const List nodes = random_list(f, 5000, 1000);
  const HostGraph wanted = reference_select(f, host, nodes);
  const int64_t edges = wanted.indices.count;
  const struct {
    int64_t width, skip, stride;
  } payloads[] = {{1, 0, 1},   {2, 0, 2}, {4, 0, 4},  {8, 0, 8},  {16, 0, 16},
                  {16, 4, 16}, {3, 0, 3}, {4, 0, 12}, {4, 20, 4}, {40, 1, 41}};
  gb_edge_data data[COUNT(payloads)];
  const char* sources[COUNT(payloads)];
  for (int p = 0; p < COUNT(payloads); ++p) {
    const int64_t bytes = payloads[p].skip + host.indices.count * payloads[p].stride;
    const char* all = random_bytes(f, bytes);
    const gb_array placed = place(f, f->backend->resident, all, bytes, 1, GB_UINT8);
    sources[p] = all + payloads[p].skip;
    data[p].values = (gb_array){(char*)placed.data + payloads[p].skip,
                                host.indices.count,
                                payloads[p].width,
                                payloads[p].stride,
                                GB_UINT8,
                                placed.device};
    data[p].out = output(f, edges, payloads[p].width, GB_UINT8);
  }
  const gb_select_options options = {sizeof options, data, COUNT(payloads), 0, 96};
  gb_csc_output out = csc_output(f, nodes.count, edges, GB_INT64, GB_INT32);
  assert_ok(gb_index_select(f->ctx, make_graph(f, host, GB_INT64, GB_INT32),
                            request(f, nodes, GB_INT64), &options, &out));
  assert_csc(f, out, wanted);
  for (int p = 0; p < COUNT(payloads); ++p) {
    const char* got = fetch(f, data[p].out, edges);
    for (int64_t slot = 0; slot < edges; ++slot) {
      assert_memory_equal(got + slot * payloads[p].width,
                          sources[p] + wanted.edge_ids.at[slot] * payloads[p].stride,
                          payloads[p].width);
    }
  }
}

static void select_reads_unaligned_indices_with_indptr_elsewhere(Fixture* f) {
  HostGraph host = skewed_graph(f, 3000, 500);
  host.edge_ids = EMPTY_LIST;
  const List shifted = new_list(f, host.indices.count + 5);
  memcpy(shifted.at + 5, host.indices.at, host.indices.count * 8);
  gb_array indices = place_ids(f, f->backend->resident, shifted, GB_INT32);
  indices.data = (int32_t*)indices.data + 5;
  indices.rows -= 5;
  const gb_array indptr =
      place_ids(f, on_gpu(f) ? GB_MEMORY_DEVICE : GB_MEMORY_HOST, host.indptr, GB_INT64);
  gb_graph* graph = NULL;
  assert_ok(gb_graph_create(f->ctx, &indptr, &indices, NULL, &graph));
  const List nodes = random_list(f, 9000, 3000);
  const HostGraph wanted = reference_select(f, host, nodes);
  gb_csc_output out = csc_output(f, nodes.count, wanted.indices.count, GB_INT64, GB_INT32);
  assert_ok(gb_index_select(f->ctx, graph, request(f, nodes, GB_INT32), NULL, &out));
  gb_graph_free(graph);
  assert_csc(f, out, wanted);
}

static void select_reports_the_size_it_needs(Fixture* f) {
  const gb_graph* graph = make_graph(f, example_graph(f), GB_INT64, GB_INT32);
  const gb_array* nodes = request(f, LIST(0, 1, 2), GB_INT32);
  gb_csc_output out = csc_output(f, 3, 4, GB_INT64, GB_INT32);
  assert_fails(gb_index_select(f->ctx, graph, nodes, NULL, &out), GB_ERR_CAPACITY, "5 edges");
  assert_int_equal(out.num_edges, 5);

  out.indices = out.edge_ids = (gb_array){0};
  assert_ok(gb_index_select(f->ctx, graph, nodes, NULL, &out));
  assert_int_equal(out.num_edges, 5);
  assert_ids(f, out.indptr, LIST(0, 2, 4, 5));

  out = csc_output(f, 2, 9, GB_INT64, GB_INT32);
  assert_fails(gb_index_select(f->ctx, graph, nodes, NULL, &out), GB_ERR_CAPACITY,
               "out->indptr has 3 rows, but needs 4");
}

static void select_names_the_first_bad_node_and_recovers(Fixture* f) {
  const gb_graph* graph = make_graph(f, example_graph(f), GB_INT64, GB_INT32);
  const List nodes = new_list(f, 50000);
  for (int64_t i = 17; i < nodes.count; ++i) nodes.at[i] = 6 + i % 2 * (INT64_MIN + i);
  nodes.at[17] = -123456789012345;
  gb_csc_output out = csc_output(f, nodes.count, 100, GB_INT64, GB_INT32);
  assert_fails(gb_index_select(f->ctx, graph, request(f, nodes, GB_INT64), NULL, &out),
               GB_ERR_RANGE,
               "nodes[17] = -123456789012345 is outside the graph, which has 6 nodes");
  assert_fails(gb_index_select(f->ctx, graph, request(f, LIST(6), GB_INT32), NULL, &out),
               GB_ERR_RANGE, "nodes[0] = 6");
  assert_ok(gb_index_select(f->ctx, graph, request(f, LIST(3), GB_INT32), NULL, &out));
  assert_ids(f, out.indices, LIST(4));
}

static void select_checks_the_offsets_of_an_unvalidated_graph(Fixture* f) {
  const gb_graph* graph = unchecked_graph(f, LIST(0, 2, 1, 99, -4, 2), LIST(0, 0));
  gb_csc_output out = csc_output(f, 1, 100, GB_INT64, GB_INT64);
  const char* messages[] = {"indptr[2] = 1 is below", "indptr[3] = 99 is outside",
                            "indptr[3] = 99 is outside", "indptr[4] = -4 is outside"};
  for (int node = 1; node <= 4; ++node) {
    assert_fails(gb_index_select(f->ctx, graph, request(f, LIST(node), GB_INT32), NULL, &out),
                 GB_ERR_ARGUMENT, messages[node - 1]);
  }
}

static void select_refuses_a_total_past_an_int32_indptr(Fixture* f) {
  const HostGraph hub = {LIST(0, 1 << 16), new_list(f, 1 << 16)};
  const gb_graph* graph = make_graph(f, hub, GB_INT32, GB_INT32);
  const gb_array* nodes = request(f, new_list(f, 1 << 15), GB_INT32);
  gb_csc_output out = csc_output(f, nodes->rows, 16, GB_INT32, GB_INT32);
  assert_fails(gb_index_select(f->ctx, graph, nodes, NULL, &out), GB_ERR_ARGUMENT,
               "2147483648 edges, too many for an int32 indptr");
}

static void select_refuses_an_id_past_an_int32_output(Fixture* f) {
  const gb_graph_options wide = {.num_src = INT64_C(1) << 40};
  const HostGraph host = {LIST(0, 2), LIST(1, INT64_C(1) << 31)};
  gb_graph* graph = NULL;
  assert_ok(try_graph(f, host, GB_INT64, GB_INT64, &wide, &graph));
  gb_csc_output out = csc_output(f, 1, 2, GB_INT64, GB_INT32);
  assert_fails(gb_index_select(f->ctx, graph, request(f, LIST(0), GB_INT32), NULL, &out),
               GB_ERR_ARGUMENT, "entry 1 of an int32 output would be 2147483648");
}

static void select_checks_an_exact_size(Fixture* f) {
  const gb_graph* graph = make_graph(f, example_graph(f), GB_INT64, GB_INT32);
  const gb_array* nodes = request(f, LIST(0, 2), GB_INT32);
  const gb_select_options exact = {.struct_size = sizeof exact, .exact_size = 1};
  gb_csc_output out = csc_output(f, 2, 4, GB_INT64, GB_INT32);
  assert_fails(gb_index_select(f->ctx, graph, nodes, &exact, &out), GB_ERR_ARGUMENT,
               "3 edges, but its size was given as 4");
}

static void deferred_select_skips_the_wait_and_reports_the_first_fault(Fixture* f) {
  const gb_graph* graph = make_graph(f, example_graph(f), GB_INT64, GB_INT32);
  const gb_select_options exact = {.struct_size = sizeof exact, .exact_size = 1};
  const gb_array* good = request(f, LIST(0, 2), GB_INT32);
  const gb_array* too_many = request(f, LIST(0, 1), GB_INT32);
  const gb_array* bad = request(f, LIST(9, 0), GB_INT32);
  gb_csc_output out = csc_output(f, 2, 3, GB_INT64, GB_INT32);
  assert_ok(gb_context_set_deferred(f->ctx, 1));
  if (f->backend->transient == GB_MEMORY_HOST) { /* These cannot defer, and report at once. */
    assert_fails(gb_index_select(f->ctx, graph, bad, &exact, &out), GB_ERR_RANGE, "nodes[0] = 9");
    assert_ok(gb_context_synchronize(f->ctx));
    return;
  }
  const int64_t waits = context_stats(f).host_waits;
  assert_ok(gb_index_select(f->ctx, graph, good, &exact, &out));
  assert_int_equal(context_stats(f).host_waits, waits);
  assert_ok(gb_context_synchronize(f->ctx));
  assert_ids(f, out.indices, LIST(3, 1, 0));

  assert_ok(gb_index_select(f->ctx, graph, too_many, &exact, &out));
  assert_ok(gb_index_select(f->ctx, graph, bad, &exact, &out));
  assert_ok(gb_index_select(f->ctx, graph, good, NULL, &out));
  assert_fails(gb_context_synchronize(f->ctx), GB_ERR_CAPACITY, "4 edges");
  assert_ok(gb_context_synchronize(f->ctx));
}

static void select_rejects_malformed_arguments(Fixture* f) {
  const gb_graph* graph = make_graph(f, example_graph(f), GB_INT64, GB_INT32);
  const gb_array* nodes = request(f, LIST(0, 1), GB_INT32);
  gb_csc_output out = csc_output(f, 2, 4, GB_INT64, GB_INT32);
  assert_fails(gb_index_select(NULL, graph, nodes, NULL, &out), GB_ERR_ARGUMENT, "ctx is NULL");
  assert_fails(gb_index_select(f->ctx, NULL, nodes, NULL, &out), GB_ERR_ARGUMENT, "graph is NULL");
  assert_fails(gb_index_select(f->ctx, graph, NULL, NULL, &out), GB_ERR_ARGUMENT, "nodes is NULL");
  assert_fails(gb_index_select(f->ctx, graph, nodes, NULL, NULL), GB_ERR_ARGUMENT, "out is NULL");

  gb_edge_data data = {*nodes, out.indices};
  gb_select_options options = {sizeof options, &data, 1};
  assert_fails(gb_index_select(f->ctx, graph, nodes, &options, &out), GB_ERR_ARGUMENT,
               "edge_data[0]: values has 2 rows, but needs 6");
  options.edge_data = NULL;
  assert_fails(gb_index_select(f->ctx, graph, nodes, &options, &out), GB_ERR_ARGUMENT,
               "edge_data is NULL");
}

int main(void) {
  const Test tests[] = {
      TEST(select_keeps_order_repeats_and_empty_columns),
      TEST(select_matches_reference_for_all_widths_and_sizes),
      TEST(select_handles_many_nodes_without_edges),
      TEST(select_carries_payloads_of_any_width_and_alignment),
      TEST(select_reads_unaligned_indices_with_indptr_elsewhere),
      TEST(select_reports_the_size_it_needs),
      TEST(select_names_the_first_bad_node_and_recovers),
      TEST(select_checks_the_offsets_of_an_unvalidated_graph),
      TEST(select_refuses_a_total_past_an_int32_indptr),
      TEST(select_refuses_an_id_past_an_int32_output),
      TEST(select_checks_an_exact_size),
      TEST(deferred_select_skips_the_wait_and_reports_the_first_fault),
      TEST(select_rejects_malformed_arguments),
  };
  return run_on_backends(tests, COUNT(tests));
}
