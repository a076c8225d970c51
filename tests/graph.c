#include "support/graphs.h"

static void graph_validation_names_the_bad_entry(Fixture* f) {
  const struct {
    HostGraph graph;
    gb_status status;
    const char* message;
  } cases[] = {
      {{LIST(1, 2), LIST(0, 0)}, GB_ERR_ARGUMENT, "indptr[0] = 1, but must be 0"},
      {{LIST(0, 2, 1, 2), LIST(0, 0)}, GB_ERR_ARGUMENT, "indptr[2] = 1 is below the 2"},
      {{LIST(0, 1, 3), LIST(0, 0)}, GB_ERR_ARGUMENT, "indptr[2] = 3 is its last entry"},
      {{LIST(0, 1, 2), LIST(0, 2)}, GB_ERR_RANGE, "indices[1] = 2 is outside"},
      {{LIST(0, 1, 2), LIST(-1, 0)}, GB_ERR_RANGE, "indices[0] = -1 is outside"},
      {{EMPTY_LIST, EMPTY_LIST}, GB_ERR_ARGUMENT, "indptr is empty"},
      {{LIST(0, 1), LIST(0), LIST(0, 1)}, GB_ERR_ARGUMENT, "edge_ids has 2 rows, but needs 1"},
  };
  for (int i = 0; i < COUNT(cases); ++i) {
    gb_graph* graph = (gb_graph*)f;
    assert_fails(try_graph(f, cases[i].graph, GB_INT64, GB_INT32, NULL, &graph), cases[i].status,
                 cases[i].message);
    assert_null(graph);
  }
}

static void graph_describes_itself(Fixture* f) {
  const gb_graph_options options = {.num_src = 8};
  gb_graph* graph = NULL;
  assert_ok(try_graph(f, (HostGraph){LIST(0, 1, 3), LIST(7, 0, 2)}, GB_INT32, GB_INT64, &options,
                      &graph));
  gb_graph_info info = {sizeof info};
  assert_ok(gb_graph_get_info(graph, &info));
  assert_true(info.num_src == 8 && info.num_dst == 2 && info.num_edges == 3);
  assert_int_equal(info.edge_ids.dtype, GB_DTYPE_NONE);
  assert_ids(f, info.indices, LIST(7, 0, 2));
}

static void degrees_of_some_or_all_nodes(Fixture* f) {
  const HostGraph host = skewed_graph(f, 5000, 9000);
  const gb_graph* graph = make_graph(f, host, GB_INT64, GB_INT32);
  const List all = new_list(f, 5000);
  for (int64_t i = 0; i < all.count; ++i) all.at[i] = host.indptr.at[i + 1] - host.indptr.at[i];
  const gb_array out = output(f, 40000, 1, GB_INT32);
  assert_ok(gb_in_degrees(f->ctx, graph, NULL, &out));
  assert_ids(f, out, all);

  const List nodes = random_list(f, 40000, 5000);
  const List some = new_list(f, nodes.count);
  for (int64_t i = 0; i < nodes.count; ++i) some.at[i] = all.at[nodes.at[i]];
  assert_ok(gb_in_degrees(f->ctx, graph, request(f, nodes, GB_INT64), &out));
  assert_ids(f, out, some);
  assert_fails(gb_in_degrees(f->ctx, graph, request(f, LIST(0, 5000), GB_INT32), &out),
               GB_ERR_RANGE, "nodes[1] = 5000");
}

static void indptr_expands_to_columns_or_labels(Fixture* f) {
  const HostGraph host = skewed_graph(f, 5000, 90000);
  const List labels = random_list(f, 5000, 1 << 30);
  const List columns = new_list(f, host.indices.count);
  const List labelled = new_list(f, host.indices.count);
  for (int64_t node = 0; node < 5000; ++node) {
    for (int64_t e = host.indptr.at[node]; e < host.indptr.at[node + 1]; ++e) {
      columns.at[e] = node;
      labelled.at[e] = labels.at[node];
    }
  }
  const gb_array* indptr = request(f, host.indptr, GB_INT64);
  const gb_array out = output(f, columns.count, 1, GB_INT32);
  assert_ok(gb_indptr_to_coo(f->ctx, indptr, NULL, &out));
  assert_ids(f, out, columns);
  assert_ok(gb_indptr_to_coo(f->ctx, indptr, request(f, labels, GB_INT32), &out));
  assert_ids(f, out, labelled);
}

static void indptr_to_coo_rejects_a_bad_indptr(Fixture* f) {
  const gb_array out = output(f, 3, 1, GB_INT64);
  assert_fails(gb_indptr_to_coo(f->ctx, request(f, LIST(0, 3, 0, 3), GB_INT32), NULL, &out),
               GB_ERR_ARGUMENT, "must not fall");
  assert_fails(gb_indptr_to_coo(f->ctx, request(f, LIST(0, 2), GB_INT32), NULL, &out),
               GB_ERR_ARGUMENT, "there are 3 edges");
}

static HostGraph reference_csc(Fixture* f, List src, List dst, int64_t columns) {
  const HostGraph csc = {new_list(f, columns + 1), new_list(f, src.count), new_list(f, src.count)};
  const List filled = new_list(f, columns);
  for (int64_t e = 0; e < dst.count; ++e) ++csc.indptr.at[dst.at[e] + 1];
  for (int64_t v = 0; v < columns; ++v) csc.indptr.at[v + 1] += csc.indptr.at[v];
  for (int64_t e = 0; e < dst.count; ++e) {
    const int64_t slot = csc.indptr.at[dst.at[e]] + filled.at[dst.at[e]]++;
    csc.indices.at[slot] = src.at[e];
    csc.edge_ids.at[slot] = e;
  }
  return csc;
}

static void coo_to_csc_is_stable(Fixture* f) {
  const struct {
    int64_t edges, num_src, num_dst;
  } shapes[] = {{0, 0, 0},         {0, 5, 5},           {50, 9, 1},
                {400000, 70, 999}, {300000, 9, 300001}, {1000, INT64_C(1) << 39, 5000000}};
  for (int i = 0; i < COUNT(shapes); ++i) {
    const List src = random_list(f, shapes[i].edges, shapes[i].num_src);
    const List dst = random_list(f, shapes[i].edges, shapes[i].num_dst);
    const gb_dtype ids = i % 2 == 1 ? GB_INT64 : GB_INT32;
    gb_csc_output out = csc_output(f, shapes[i].num_dst, src.count, ids, ids);
    assert_ok(gb_coo_to_csc(f->ctx, request(f, src, ids), request(f, dst, GB_INT32),
                            shapes[i].num_src, shapes[i].num_dst, &out));
    assert_csc(f, out, reference_csc(f, src, dst, shapes[i].num_dst));
  }
}

static void coo_to_csc_rejects_bad_edges(Fixture* f) {
  const gb_array* good = request(f, LIST(0, 1, 2), GB_INT32);
  const gb_array* bad = request(f, LIST(0, -1, 3), GB_INT32);
  gb_csc_output out = csc_output(f, 3, 3, GB_INT64, GB_INT32);
  assert_fails(gb_coo_to_csc(f->ctx, bad, good, 3, 3, &out), GB_ERR_RANGE, "src[1] = -1");
  assert_fails(gb_coo_to_csc(f->ctx, good, bad, 3, 3, &out), GB_ERR_RANGE, "dst[1] = -1");
  assert_fails(gb_coo_to_csc(f->ctx, good, good, 3, 0, &out), GB_ERR_RANGE, "dst[0] = 0");
  assert_fails(gb_coo_to_csc(f->ctx, good, request(f, LIST(0), GB_INT32), 3, 3, &out),
               GB_ERR_ARGUMENT, "dst has 1 rows, but needs 3");
  out = csc_output(f, 3, 2, GB_INT64, GB_INT32);
  assert_fails(gb_coo_to_csc(f->ctx, good, good, 3, 3, &out), GB_ERR_CAPACITY, "3 edges");
}

int main(void) {
  const Test tests[] = {
      TEST(graph_validation_names_the_bad_entry), TEST(graph_describes_itself),
      TEST(degrees_of_some_or_all_nodes),         TEST(indptr_expands_to_columns_or_labels),
      TEST(indptr_to_coo_rejects_a_bad_indptr),   TEST(coo_to_csc_is_stable),
      TEST(coo_to_csc_rejects_bad_edges),
  };
  return run_on_backends(tests, COUNT(tests));
}
