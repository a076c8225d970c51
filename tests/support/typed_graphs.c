#include "typed_graphs.h"

static HostTypedGraph kept_graph(Fixture* f, const HostType* types, int32_t num_types,
                                 const HostRelation* relations, int32_t num_relations) {
  const int64_t type_bytes = num_types * (int64_t)sizeof *types;
  const int64_t relation_bytes = num_relations * (int64_t)sizeof *relations;
  return (HostTypedGraph){memcpy(temporary(f, type_bytes), types, type_bytes), num_types,
                          memcpy(temporary(f, relation_bytes), relations, relation_bytes),
                          num_relations};
}

HostTypedGraph bibliography(Fixture* f) {
  const HostGraph cites = {kept(f, LIST(0, 2, 2, 3, 3)), kept(f, LIST(2, 1, 3))};
  const HostGraph writes = {kept(f, LIST(0, 2, 3, 4, 4)), kept(f, LIST(2, 0, 0, 1))};
  const HostGraph rev_writes = {kept(f, LIST(0, 2, 3, 4)), kept(f, LIST(0, 1, 2, 0)),
                                kept(f, LIST(1, 2, 3, 0))};
  const HostType types[] = {{"paper", 4}, {"author", 3}};
  const HostRelation relations[] = {{"cites", kPaper, kPaper, cites},
                                    {"writes", kAuthor, kPaper, writes},
                                    {"rev_writes", kPaper, kAuthor, rev_writes}};
  return kept_graph(f, types, COUNT(types), relations, COUNT(relations));
}

HostGraph sparse_relation(Fixture* f, int64_t num_src, int64_t num_dst, int64_t hub_degree) {
  const List indptr = new_list(f, num_dst + 1);
  for (int64_t v = 0; v < num_dst && num_src > 0; ++v) {
    const int64_t degree = random_below(f, random_below(f, 25) == 0 ? 70 : 4);
    indptr.at[v + 1] = indptr.at[v] + (v == 7 ? hub_degree : degree);
  }
  const int64_t edges = indptr.at[num_dst];
  return (HostGraph){indptr, random_list(f, edges, num_src), random_set(f, edges, edges)};
}

List rising_times(Fixture* f, List indptr, int64_t limit) {
  const List times = new_list(f, indptr.at[indptr.count - 1]);
  for (int64_t v = 0; v + 1 < indptr.count; ++v) {
    const int64_t degree = indptr.at[v + 1] - indptr.at[v];
    for (int64_t j = 0; j < degree; ++j)
      times.at[indptr.at[v] + j] = (j * limit + random_below(f, limit)) / degree;
  }
  return times;
}

HostTypedGraph random_typed_graph(Fixture* f, int timed) {
  HostType types[kRandomTypes] = {{NULL, 3000}, {NULL, 500}, {NULL, 0}, {NULL, 40}};
  /* Not in order of source type, which is the order of the sampler's visits. */
  HostRelation relations[kRandomRelations] = {{NULL, 0, 0}, {NULL, 1, 0}, {NULL, 0, 1},
                                              {NULL, 3, 0}, {NULL, 2, 1}, {NULL, 0, 2},
                                              {NULL, 1, 3}, {NULL, 0, 0}};
  if (timed) types[0].times = random_list(f, types[0].num_nodes, kTimeLimit);
  for (HostRelation* r = relations; r < relations + kRandomRelations; ++r) {
    r->csc = sparse_relation(f, types[r->src_type].num_nodes, types[r->dst_type].num_nodes,
                             r->dst_type == 0 ? 2600 : 5);
    if (timed && r->src_type != 3) r->times = rising_times(f, r->csc.indptr, kTimeLimit);
  }
  return kept_graph(f, types, kRandomTypes, relations, kRandomRelations);
}

gb_array place_times(Fixture* f, List times, gb_dtype dtype) {
  return times.at != NULL ? place_ids(f, f->backend->resident, times, dtype) : (gb_array){0};
}

static gb_graph* relation_graph(Fixture* f, HostRelation host, int64_t num_src, gb_dtype dtype) {
  const gb_memory memory = f->backend->resident;
  gb_graph_options options = {sizeof options, .num_src = num_src > 0 ? num_src : -1,
                              .csc_times = place_times(f, host.times, dtype)};
  if (host.csc.edge_ids.count > 0)
    options.edge_ids = place_ids(f, memory, host.csc.edge_ids, dtype);
  const gb_array indptr = place_ids(f, memory, host.csc.indptr, dtype);
  const gb_array indices = place_ids(f, memory, host.csc.indices, dtype);
  gb_graph* graph = NULL;
  assert_ok(gb_graph_create(f->ctx, &indptr, &indices, &options, &graph));
  return graph;
}

gb_graph* make_typed_graph(Fixture* f, HostTypedGraph host, gb_dtype dtype) {
  gb_node_type* types = temporary(f, host.num_types * (int64_t)sizeof *types);
  for (int t = 0; t < host.num_types; ++t) {
    const HostType type = host.types[t];
    types[t] =
        (gb_node_type){sizeof *types, type.name, type.num_nodes, place_times(f, type.times, dtype)};
  }
  gb_relation* relations = temporary(f, host.num_relations * (int64_t)sizeof *relations);
  for (int r = 0; r < host.num_relations; ++r) {
    const HostRelation own = host.relations[r];
    const gb_graph* graph =
        relation_graph(f, own, types[own.src_type].num_nodes, r % 2 == 0 ? dtype : GB_INT32);
    relations[r] = (gb_relation){sizeof *relations, own.name, graph, own.src_type, own.dst_type};
  }
  gb_graph* typed = NULL;
  assert_ok(
      gb_graph_create_typed(f->ctx, types, host.num_types, relations, host.num_relations, &typed));
  defer(f, free_graph, typed);
  for (int r = 0; r < host.num_relations; ++r) gb_graph_free((gb_graph*)relations[r].graph);
  return typed;
}

gb_typed_seeds typed_seeds(Fixture* f, int32_t type, List nodes) {
  return (gb_typed_seeds){sizeof(gb_typed_seeds), *request(f, nodes, GB_INT64), .type = type};
}
