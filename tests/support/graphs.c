#include "graphs.h"

HostGraph example_graph(Fixture* f) {
  return (HostGraph){kept(f, LIST(0, 2, 4, 5, 6, 6, 6)), kept(f, LIST(3, 1, 0, 2, 0, 4)),
                     kept(f, LIST(0, 1, 2, 3, 5, 4))};
}

HostGraph skewed_graph(Fixture* f, int64_t nodes, int64_t hub_degree) {
  const List indptr = new_list(f, nodes + 1);
  for (int64_t node = 0; node < nodes; ++node) {
    int64_t degree = random_below(f, 4) == 0 ? random_below(f, 100) : random_below(f, 5);
    if (node / 100 % 5 == 4) degree = 0;
    if (node == 7) degree = hub_degree;
    indptr.at[node + 1] = indptr.at[node] + degree;
  }
  const int64_t edges = indptr.at[nodes];
  return (HostGraph){indptr, random_list(f, edges, nodes), random_set(f, edges, edges)};
}

void free_graph(void* graph) { gb_graph_free(graph); }

gb_status try_graph(Fixture* f, HostGraph host, gb_dtype offsets, gb_dtype ids,
                    const gb_graph_options* options, gb_graph** graph) {
  const gb_memory memory = f->backend->resident;
  gb_graph_options all = options != NULL ? *options : (gb_graph_options){0};
  all.struct_size = sizeof all;
  if (host.edge_ids.count > 0) all.edge_ids = place_ids(f, memory, host.edge_ids, offsets);
  const gb_array indptr = place_ids(f, memory, host.indptr, offsets);
  const gb_array indices = place_ids(f, memory, host.indices, ids);
  const gb_status status = gb_graph_create(f->ctx, &indptr, &indices, &all, graph);
  defer(f, free_graph, *graph);
  return status;
}

gb_graph* make_graph(Fixture* f, HostGraph host, gb_dtype offsets, gb_dtype ids) {
  gb_graph* graph = NULL;
  assert_ok(try_graph(f, host, offsets, ids, NULL, &graph));
  return graph;
}

gb_graph* unchecked_graph(Fixture* f, List indptr, List indices) {
  const gb_graph_options options = {.validate = GB_NO};
  gb_graph* graph = NULL;
  assert_ok(try_graph(f, (HostGraph){indptr, indices}, GB_INT64, GB_INT64, &options, &graph));
  return graph;
}

gb_csc_output csc_output(Fixture* f, int64_t columns, int64_t capacity, gb_dtype offsets,
                         gb_dtype ids) {
  return (gb_csc_output){sizeof(gb_csc_output), output(f, columns + 1, 1, offsets),
                         output(f, capacity, 1, ids), output(f, capacity, 1, offsets), -1};
}

void check_csc(Fixture* f, gb_csc_output out, HostGraph wanted, const char* file, int line) {
  _assert_int_equal(out.num_edges, wanted.indices.count, file, line);
  check_ids(f, out.indptr, wanted.indptr, file, line);
  check_ids(f, out.indices, wanted.indices, file, line);
  check_ids(f, out.edge_ids, wanted.edge_ids, file, line);
}

HostGraph columns_around_a_chunk(Fixture* f) {
  const List degrees = LIST(128, 0, 127, 129, 1, 256, 0, 0, 257, 2, 3, 700, 5, 129, 0);
  const List indptr = new_list(f, degrees.count + 1);
  for (int64_t v = 0; v < degrees.count; ++v) indptr.at[v + 1] = indptr.at[v] + degrees.at[v];
  const List indices = random_list(f, indptr.at[degrees.count], kChunkSources - 1);
  for (int64_t e = 0; e < indices.count; e += 3) indices.at[e] = 3;
  return (HostGraph){indptr, indices};
}
