#include "samples.h"

Sampled* exact_room(Fixture* f, int64_t nodes, int64_t edges, int64_t offsets) {
  Sampled* s = temporary(f, sizeof *s);
  s->out = (gb_sample_output){sizeof s->out,
                              output(f, nodes, 1, GB_INT32),
                              output(f, nodes, 1, GB_INT64),
                              output(f, edges, 1, GB_INT32),
                              output(f, edges, 1, GB_INT64),
                              output(f, edges, 1, GB_INT64),
                              output(f, offsets, 1, GB_INT64),
                              s->nodes_per_hop,
                              s->edges_per_hop};
  return s;
}

Sampled* room_for(Fixture* f, int64_t nodes, int64_t edges) {
  return exact_room(f, nodes, edges, kMostHops * (nodes + 1));
}

void assert_same_sample(Fixture* f, gb_sample_output got, gb_sample_output wanted) {
  assert_int_equal(got.num_nodes, wanted.num_nodes);
  assert_int_equal(got.num_edges, wanted.num_edges);
  assert_int_equal(got.num_offsets, wanted.num_offsets);
  assert_memory_equal(got.nodes_per_hop, wanted.nodes_per_hop, 8 * kMostCounts);
  assert_memory_equal(got.edges_per_hop, wanted.edges_per_hop, 8 * kMostCounts);
  assert_ids(f, got.nodes, fetch_ids(f, wanted.nodes, wanted.num_nodes));
  assert_ids(f, got.trees, fetch_ids(f, wanted.trees, wanted.num_nodes));
  assert_ids(f, got.sources, fetch_ids(f, wanted.sources, wanted.num_edges));
  assert_ids(f, got.destinations, fetch_ids(f, wanted.destinations, wanted.num_edges));
  assert_ids(f, got.edge_ids, fetch_ids(f, wanted.edge_ids, wanted.num_edges));
  assert_ids(f, got.indptr, fetch_ids(f, wanted.indptr, wanted.num_offsets));
}
