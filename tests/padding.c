/* Padded batches, beside those of a loader that does not pad. */
#include "support/batches.h"
#include "support/typed_graphs.h"

enum { kNodes = 3000, kMostHops = 2 };
static const gb_hop_options kHops[kMostHops] = {{sizeof *kHops, 3}, {sizeof *kHops, 2}};

/* A graph without types has one type and one relation here. */
typedef struct {
  HostTypedGraph host;
  const gb_graph* graph;
  const gb_array* seeds;
  gb_sample_options sampling;
  gb_loader_options options;
} Setup;

static void free_loader(void* loader) { gb_loader_free(loader); }

/* The row of id i is i + 1, so that no real row is zero. */
static gb_array numbered_rows(Fixture* f, int64_t count) {
  const List rows = new_list(f, count);
  for (int64_t i = 0; i < count; ++i) rows.at[i] = i + 1;
  return place_ids(f, f->backend->resident, rows, GB_INT32);
}

/* Every type has a feature, and then every relation. */
static Setup setup_of(Fixture* f, HostTypedGraph host, const gb_graph* graph) {
  const int count = host.num_types + host.num_relations;
  gb_feature* features = temporary(f, count * (int64_t)sizeof *features);
  for (int t = 0; t < host.num_types; ++t) {
    features[t] =
        (gb_feature){sizeof *features, NULL, numbered_rows(f, host.types[t].num_nodes), .type = t};
  }
  for (int r = 0; r < host.num_relations; ++r) {
    const gb_array rows = numbered_rows(f, host.relations[r].csc.indices.count);
    features[host.num_types + r] = (gb_feature){sizeof *features, NULL, rows, 1, .relation = r};
  }
  const gb_device device =
      f->backend->transient == GB_MEMORY_DEVICE ? f->backend->device : GB_DEVICE_CPU;
  return (Setup){host,
                 graph,
                 NULL,
                 {sizeof(gb_sample_options), kHops, kMostHops, .seed = 5},
                 {sizeof(gb_loader_options), NULL, features, count, device, .batch_size = 40}};
}

static Setup plain_setup(Fixture* f, HostGraph csc, List seeds, gb_dtype dtype) {
  HostType* type = temporary(f, sizeof *type);
  HostRelation* relation = temporary(f, sizeof *relation);
  type->num_nodes = csc.indptr.count - 1;
  relation->csc = csc;
  Setup s = setup_of(f, (HostTypedGraph){type, 1, relation, 1}, make_graph(f, csc, dtype, dtype));
  s.seeds = request(f, seeds, GB_INT32);
  return s;
}

/* Its last batch is short. */
static Setup random_setup(Fixture* f, gb_dtype dtype) {
  return plain_setup(f, skewed_graph(f, kNodes, 300), random_set(f, 130, kNodes), dtype);
}

static Setup typed_setup(Fixture* f, int timed) {
  const HostTypedGraph host = random_typed_graph(f, timed);
  Setup s = setup_of(f, host, make_typed_graph(f, host, GB_INT32));
  gb_typed_seeds* seeds = temporary(f, 2 * sizeof *seeds);
  for (int i = 0; i < 2; ++i) {
    seeds[i] = typed_seeds(f, 1 - i, random_set(f, 45, host.types[1 - i].num_nodes));
    if (timed) seeds[i].times = *request(f, random_list(f, 45, kTimeLimit), GB_INT64);
  }
  s.options.typed_seeds = seeds;
  s.options.num_groups = 2;
  return s;
}

static gb_status try_loader(Fixture* f, const Setup* s, gb_loader** loader) {
  gb_loader_options options = s->options;
  options.sampling = &s->sampling;
  const gb_status status = gb_loader_create(f->ctx, s->graph, s->seeds, &options, loader);
  defer(f, free_loader, *loader);
  return status;
}

static gb_loader* start_loader(Fixture* f, Setup s, int pad) {
  s.options.pad = pad;
  if (!pad) s.options.padded_nodes_per_hop = s.options.padded_edges_per_hop = NULL;
  gb_loader* loader = NULL;
  assert_ok(try_loader(f, &s, &loader));
  assert_ok(gb_loader_start(loader, 0, 0));
  return loader;
}

static List all_of(Fixture* f, gb_array array) {
  return array.dtype == GB_DTYPE_NONE ? new_list(f, 0) : fetch_ids(f, array, array.rows);
}

/* A batch on the host. `edge_counts` has one entry for each hop, or one in all if it is induced. */
typedef struct {
  gb_batch_info info;
  List node_counts, edge_counts;
  List nodes, trees, edges, edge_ids, indptr;
  const uint8_t *node_mask, *edge_mask;
} Batch;

static int node_segments(const Setup* s) { return s->sampling.num_hops + 1; }
static int edge_segments(const Setup* s) { return s->options.induced ? 1 : s->sampling.num_hops; }

static const uint8_t* mask_of(Fixture* f, gb_array mask) {
  return mask.dtype == GB_DTYPE_NONE ? temporary(f, 0) : fetch(f, mask, mask.rows);
}

/* Held until the test ends. */
static Batch next_counted(Fixture* f, const Setup* s, gb_loader* loader) {
  const gb_batch_info info = next_batch(f, loader);
  const int64_t* edge_counts = s->options.induced ? info.edges_per_relation : info.edges_per_hop;
  return (Batch){info,
                 {(int64_t*)info.nodes_per_hop, s->host.num_types * node_segments(s)},
                 {(int64_t*)edge_counts, s->host.num_relations * edge_segments(s)},
                 all_of(f, info.nodes),
                 all_of(f, info.trees),
                 all_of(f, info.edges),
                 all_of(f, info.edge_ids),
                 all_of(f, info.indptr),
                 mask_of(f, info.node_mask),
                 mask_of(f, info.edge_mask)};
}

static int64_t sum_before(List counts, int64_t end) {
  int64_t sum = 0;
  for (int64_t i = 0; i < end; ++i) sum += counts.at[i];
  return sum;
}

/* For each padded entry, the real one that it holds, or -1. */
static List origins_of(Fixture* f, List real, List padded, const uint8_t* mask, int64_t count) {
  assert_int_equal(sum_before(padded, padded.count), count);
  const List origins = new_list(f, count);
  for (int64_t segment = 0, i = 0, from = 0; segment < real.count; ++segment) {
    assert_true(padded.at[segment] >= real.at[segment]);
    for (int64_t rank = 0; rank < padded.at[segment]; ++rank, ++i) {
      assert_int_equal(mask[i], rank < real.at[segment]);
      origins.at[i] = mask[i] ? from++ : -1;
    }
  }
  return origins;
}

/* Those of one type or relation, which start at `first`, and their feature's rows. */
static void assert_ids_and_rows(Fixture* f, List real, List padded, List origins, int64_t first,
                                int64_t count, gb_array feature, int64_t limit) {
  assert_int_equal(feature.rows, count);
  const List rows = all_of(f, feature);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t id = padded.at[first + i], from = origins.at[first + i];
    assert_true(from >= 0 ? id == real.at[from] : id >= 0 && id < limit);
    assert_int_equal(rows.at[i], from >= 0 ? id + 1 : 0);
  }
}

static int64_t first_node(const Setup* s, const Batch* b, int64_t type) {
  return sum_before(b->node_counts, type * node_segments(s));
}

static int64_t first_edge(const Setup* s, const Batch* b, int64_t relation) {
  return sum_before(b->edge_counts, relation * edge_segments(s));
}

/* Side 0 has the sources, and side 1 the destinations. */
static int64_t end_of(const Setup* s, const Batch* b, int relation, int side, int64_t edge) {
  return b->edges.at[first_edge(s, b, relation + side) + edge];
}

/* Each segment of edges has the offsets of the nodes that it may lead into. */
static void assert_offsets_follow_destinations(const Setup* s, const Batch* b) {
  const int64_t* offset = b->indptr.at;
  for (int segment = 0, edge = 0; segment < b->edge_counts.count; ++segment) {
    const int r = segment / edge_segments(s), type = s->host.relations[r].dst_type;
    const int hop = s->options.induced ? s->sampling.num_hops : segment % edge_segments(s);
    const List nodes = {b->node_counts.at + type * node_segments(s), node_segments(s)};
    const int from_start = s->options.induced || s->sampling.layout == GB_LAYOUT_BLOCKS;
    assert_int_equal(*offset++, 0);
    for (int64_t v = sum_before(nodes, from_start ? 0 : hop); v < sum_before(nodes, hop + 1);
         ++v, ++offset) {
      assert_true(offset[0] >= offset[-1] && offset[0] <= b->edge_counts.at[segment]);
      for (int64_t e = offset[-1]; e < offset[0]; ++e)
        assert_int_equal(end_of(s, b, r, 1, edge++), v);
    }
    assert_int_equal(offset[-1], b->edge_counts.at[segment]);
  }
  assert_int_equal(offset - b->indptr.at, b->indptr.count);
}

static void assert_same_lists(List got, List wanted) {
  assert_int_equal(got.count, wanted.count);
  if (wanted.count > 0) assert_counts(got.at, wanted);
}

static void assert_same_sample(Fixture* f, const Setup* s, const Batch* real, const Batch* b) {
  assert_int_equal(real->info.node_mask.dtype, GB_DTYPE_NONE);
  assert_true(b->info.node_mask.dtype == GB_BOOL && b->info.node_mask.rows == b->nodes.count);
  assert_true(b->info.edge_mask.dtype == GB_BOOL && b->info.edge_mask.rows == b->edge_ids.count);
  assert_int_equal(b->info.nodes.dtype, real->info.nodes.dtype);
  assert_int_equal(b->edges.count, 2 * b->edge_ids.count);
  const List nodes = origins_of(f, real->node_counts, b->node_counts, b->node_mask, b->nodes.count);
  const List edges =
      origins_of(f, real->edge_counts, b->edge_counts, b->edge_mask, b->edge_ids.count);
  int64_t trees = 0;
  for (int t = 0; t < s->host.num_types; ++t) {
    const int64_t first = first_node(s, b, t);
    assert_ids_and_rows(f, real->nodes, b->nodes, nodes, first, first_node(s, b, t + 1) - first,
                        b->info.features[t], s->host.types[t].num_nodes);
    trees += real->node_counts.at[t * node_segments(s)];
  }
  for (int r = 0; r < s->host.num_relations; ++r) {
    const HostRelation relation = s->host.relations[r];
    const int64_t first = first_edge(s, b, r), count = first_edge(s, b, r + 1) - first;
    assert_int_equal(b->info.edges_per_relation[r], count);
    assert_ids_and_rows(f, real->edge_ids, b->edge_ids, edges, first, count,
                        b->info.features[s->host.num_types + r], relation.csc.indices.count);
    for (int64_t i = 0; i < 2 * count; ++i) {
      const int side = i >= count, type = side ? relation.dst_type : relation.src_type;
      const int64_t e = first + i % count, from = edges.at[e];
      const int64_t node = first_node(s, b, type) + end_of(s, b, r, side, e);
      assert_in_range(node, first_node(s, b, type), first_node(s, b, type + 1) - 1);
      assert_int_equal(nodes.at[node],
                       from < 0 ? -1 : first_node(s, real, type) + end_of(s, real, r, side, from));
    }
  }
  assert_offsets_follow_destinations(s, real);
  assert_offsets_follow_destinations(s, b);

  assert_int_equal(b->trees.count, real->trees.count > 0 ? b->nodes.count : 0);
  for (int64_t i = 0; i < b->trees.count; ++i)
    assert_int_equal(b->trees.at[i], nodes.at[i] < 0 ? trees : real->trees.at[nodes.at[i]]);
  List times = all_of(f, b->info.times);
  if (times.count > 0) assert_int_equal(times.at[--times.count], times.at[0]);
  assert_same_lists(times, all_of(f, real->info.times));
  assert_same_lists(all_of(f, b->info.input_ids), all_of(f, real->info.input_ids));
  assert_same_lists(all_of(f, b->info.pairs), all_of(f, real->info.pairs));
}

typedef struct {
  Batch last;
  int growths; /* after the first batch */
} Epoch;

/* Shapes never shrink. */
static int grew(List before, List after) {
  for (int64_t i = 0; i < before.count; ++i) assert_true(after.at[i] >= before.at[i]);
  return sum_before(after, after.count) > sum_before(before, before.count);
}

static Epoch assert_padded_epoch(Fixture* f, Setup s) {
  gb_loader *plain = start_loader(f, s, 0), *padded = start_loader(f, s, 1);
  gb_loader_stats stats = {sizeof stats};
  assert_ok(gb_loader_get_stats(padded, &stats));
  assert_true(stats.batches_per_epoch > 1);
  for (Epoch epoch = {next_counted(f, &s, padded)};;) {
    const Batch real = next_counted(f, &s, plain);
    assert_same_sample(f, &s, &real, &epoch.last);
    if (real.info.number + 1 == stats.batches_per_epoch) return epoch;
    const Batch next = next_counted(f, &s, padded);
    epoch.growths += grew(epoch.last.node_counts, next.node_counts) |
                     grew(epoch.last.edge_counts, next.edge_counts);
    epoch.last = next;
  }
}

static void assert_each_layout_has_one_shape(Fixture* f, Setup given) {
  for (int variant = 0; variant < 4; ++variant) {
    Setup s = given;
    s.sampling.layout = variant == 1 ? GB_LAYOUT_BLOCKS : GB_LAYOUT_FRONTIER;
    s.sampling.disjoint = variant == 2;
    s.options.induced = variant == 3;
    assert_int_equal(assert_padded_epoch(f, s).growths, 0);
  }
}

static void padding_keeps_the_sample_in_every_layout(Fixture* f) {
  assert_each_layout_has_one_shape(f, random_setup(f, GB_INT32));
  assert_each_layout_has_one_shape(f, random_setup(f, GB_INT64));
}

static void types_and_relations_are_padded_unless_they_are_empty(Fixture* f) {
  assert_each_layout_has_one_shape(f, typed_setup(f, 0));
}

static void a_timed_batch_gets_one_more_tree(Fixture* f) {
  const Batch last = assert_padded_epoch(f, typed_setup(f, 1)).last;
  assert_int_equal(last.info.times.rows, last.info.input_ids.rows + 1);
}

static void pairs_keep_their_places(Fixture* f) {
  Setup s = random_setup(f, GB_INT32);
  s.options.pair_dst = *request(f, random_list(f, s.seeds->rows, kNodes), GB_INT64);
  s.options.negatives = 1.5;
  s.options.exclude = GB_EXCLUDE_PAIRS;
  s.options.prefetch = 4;
  for (s.sampling.disjoint = 0; s.sampling.disjoint < 2; ++s.sampling.disjoint)
    assert_int_equal(assert_padded_epoch(f, s).last.info.pairs.cols, 25);
}

static void a_graph_without_edges_gets_none(Fixture* f) {
  Setup s = plain_setup(f, (HostGraph){new_list(f, 9), EMPTY_LIST}, LIST(1, 5, 7), GB_INT32);
  s.options.batch_size = 2;
  assert_int_equal(assert_padded_epoch(f, s).last.edge_ids.count, 0);
}

static void seeds_are_padded_also_without_hops(Fixture* f) {
  Setup s = random_setup(f, GB_INT64);
  s.sampling.num_hops = 0;
  assert_each_layout_has_one_shape(f, s);
}

static Setup example_setup(Fixture* f, List seeds, List nodes_per_hop, List edges_per_hop) {
  Setup s = plain_setup(f, example_graph(f), seeds, GB_INT32);
  s.options.batch_size = 1;
  s.options.shuffle = GB_NO;
  s.options.padded_nodes_per_hop = kept(f, nodes_per_hop).at;
  s.options.padded_edges_per_hop = kept(f, edges_per_hop).at;
  return s;
}

static void given_shapes_are_copied_and_kept_while_they_fit(Fixture* f) {
  Setup s = example_setup(f, LIST(5, 0), LIST(2, 4, 3), LIST(4, 3));
  s.options.pad = 1;
  gb_loader* loader = NULL;
  assert_ok(try_loader(f, &s, &loader));
  memset((void*)s.options.padded_nodes_per_hop, 0xff, 24);
  assert_ok(gb_loader_start(loader, 0, 1));
  const Batch b = next_counted(f, &s, loader);
  assert_same_lists(b.nodes, LIST(0, 0, 3, 1, 0, 0, 4, 2, 0));
  assert_same_lists(b.edges, LIST(2, 3, 4, 5, 6, 0, 7, 0, 0, 1, 1, 2, 3, 3));
  assert_same_lists(b.indptr, LIST(0, 2, 4, 0, 1, 3, 3, 3));
  assert_int_equal(b.info.edges.rows, 2);

  s = example_setup(f, LIST(5, 0), LIST(2, 4, 3), LIST(7));
  s.options.induced = 1;
  const Epoch induced = assert_padded_epoch(f, s);
  assert_same_lists(induced.last.node_counts, LIST(2, 4, 3));
  assert_same_lists(induced.last.edge_counts, LIST(7));
  assert_null(induced.last.info.edges_per_hop);
}

/* Node 0 needs 3 places at its first hop, since nodes always keep one for padding. */
static void a_batch_that_outgrows_a_shape_grows_only_that(Fixture* f) {
  const Epoch epoch =
      assert_padded_epoch(f, example_setup(f, LIST(5, 0, 5), LIST(2, 2, 3), LIST(2, 0)));
  const int64_t *nodes = epoch.last.node_counts.at, *edges = epoch.last.edge_counts.at;
  assert_int_equal(epoch.growths, 1);
  assert_true(nodes[0] == 2 && nodes[1] > 2 && nodes[2] == 3 && edges[0] == 2 && edges[1] >= 3);
}

static void first_shapes_are_little_larger_than_batches(Fixture* f) {
  Setup s = plain_setup(f, skewed_graph(f, kNodes, 300), random_set(f, 2000, kNodes), GB_INT32);
  s.options.batch_size = 1000;
  const Epoch epoch = assert_padded_epoch(f, s);
  int64_t real = 0;
  for (int64_t i = 0; i < epoch.last.nodes.count; ++i) real += epoch.last.node_mask[i];
  assert_true(epoch.growths == 0 && epoch.last.nodes.count < real + real / 4);
}

static gb_status create(Fixture* f, const Setup* s) {
  gb_loader* loader = NULL;
  return try_loader(f, s, &loader);
}

static void bad_shapes_are_refused(Fixture* f) {
  Setup valid = example_setup(f, LIST(0), LIST(2, 4, 3), LIST(4, 3));
  valid.options.pad = 1;
  Setup given;
  assert_refused(create, given.options.pad = 0, "need pad");
  assert_refused(create, given.options.reserved = 1, "reserved");
  assert_refused(create, given.options.padded_nodes_per_hop = NULL, "padded_nodes_per_hop is NULL");
  assert_refused(create, given.options.padded_edges_per_hop = NULL, "padded_edges_per_hop is NULL");
  assert_refused(create, given.options.padded_nodes_per_hop = kept(f, LIST(2, 4, -1)).at,
                 "holds -1");
  assert_refused(create, given.options.padded_edges_per_hop = kept(f, LIST(4, INT64_MAX)).at,
                 "outside 0 to 2^31");
}

static int32_t count_down(void* checks_left) { return --*(int*)checks_left == 0; }

static void trial_samples_can_be_interrupted(Fixture* f) {
  Setup s = random_setup(f, GB_INT32);
  s.options.pad = 1;
  int checks_left = 10;
  assert_ok(gb_context_set_interrupt(f->ctx, count_down, &checks_left, 0));
  const gb_status status = create(f, &s);
  assert_ok(gb_context_set_interrupt(f->ctx, NULL, NULL, 0));
  assert_fails(status, GB_ERR_CANCELLED, "interrupted");
  assert_ok(create(f, &s));
}

int main(void) {
  const Test tests[] = {
      TEST(padding_keeps_the_sample_in_every_layout),
      TEST(types_and_relations_are_padded_unless_they_are_empty),
      TEST(a_timed_batch_gets_one_more_tree),
      TEST(pairs_keep_their_places),
      TEST(a_graph_without_edges_gets_none),
      TEST(seeds_are_padded_also_without_hops),
      TEST(given_shapes_are_copied_and_kept_while_they_fit),
      TEST(a_batch_that_outgrows_a_shape_grows_only_that),
      TEST(first_shapes_are_little_larger_than_batches),
      TEST(bad_shapes_are_refused),
      TEST(trial_samples_can_be_interrupted),
  };
  return run_on_backends(tests, COUNT(tests));
}
