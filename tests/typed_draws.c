/* Random typed and timed graphs under each option: every back end gives the bits of one CPU thread,
 * and every edge is one that its seed may see. */
#include "support/samples.h"
#include "support/typed_graphs.h"

enum {
  kTimed = 1 << 0,
  kBlocks = 1 << 1,
  kDisjoint = 1 << 2,
  kReplace = 1 << 3,
  kWeights = 1 << 4,
  kLabor = 1 << 5,
  kLast = 1 << 6,
  kExclude = 1 << 7,
  kStrictWindow = 1 << 8,
  kWide = 1 << 9,         /* int64 arrays */
  kBounded = 1 << 10,     /* 32 in place of -1, so that no hop is counted */
  kHugeFanout = 1 << 11,  /* one whose bound passes 2^22, in place of -1 */
  kOneRelation = 1 << 12, /* and one type */
  kPlain = 1 << 13        /* that relation without a type */
};

enum { kHops = 2, kWindow = 60, kSeeds = 1100, kExcludedIds = 500 };

static const int64_t kFanouts[kRandomRelations][kHops] = {{40, 3}, {-1, 2}, {3, 33}, {0, 1},
                                                          {2, 2},  {2, -1}, {5, 0},  {4, 0}};

typedef struct {
  int way;
  HostTypedGraph host;
  List tree_times;
  const float* weights[kRandomRelations];
  gb_graph* graph;
  gb_typed_seeds seeds[2];
  gb_hop_options hops[kRandomRelations][kHops];
  gb_relation_options relations[kRandomRelations];
  gb_sample_input input;
  gb_sample_options options;
} Draw;

static int64_t fanout_of(int way, int r, int h) {
  if (kFanouts[r][h] != -1) return kFanouts[r][h];
  return way & kBounded ? 32 : way & kHugeFanout ? 5000 : -1;
}

static void add_relation_options(Fixture* f, Draw* d, int r) {
  const HostGraph csc = d->host.relations[r].csc;
  gb_hop_options hop = {sizeof hop, .replace = (d->way & kReplace) != 0};
  hop.method = d->way & kLabor  ? GB_SAMPLE_LABOR
               : d->way & kLast ? GB_SAMPLE_LAST
                                : GB_SAMPLE_UNIFORM;
  if (d->way & kWeights && r < 3) {
    float* weights = temporary(f, 4 * csc.indices.count);
    for (int64_t e = 0; e < csc.indices.count; ++e) weights[e] = (float)random_below(f, 5) / 3;
    hop.weights = place(f, f->backend->resident, weights, csc.indices.count, 1, GB_FLOAT32);
    d->weights[r] = weights;
  }
  for (int h = 0; h < kHops; ++h) {
    d->hops[r][h] = hop;
    d->hops[r][h].fanout = fanout_of(d->way, r, h);
  }
  gb_relation_options* own = &d->relations[r];
  *own = (gb_relation_options){sizeof *own, d->hops[r]};
  if (d->way & kExclude && r == 0) {
    own->exclude_edge_ids = *request(f, random_set(f, kExcludedIds, kExcludedIds), GB_INT32);
  }
  if (d->way & kExclude && r == 1) {
    const List hub = new_list(f, 300);
    for (int64_t i = 0; i < hub.count; ++i) hub.at[i] = 7;
    own->exclude_src = *request(f, (List){csc.indices.at + csc.indptr.at[7], hub.count}, GB_INT64);
    own->exclude_dst = *request(f, hub, GB_INT32);
  }
}

/* Type 0 has four relations into it, so that its seeds alone are above 4,096 units, from where a
 * pinned graph is read in address order. They come last, and take their nodes' times. */
static void add_seeds(Fixture* f, Draw* d) {
  const int64_t others = d->host.num_types > 1 ? 150 : 0;
  const List nodes = random_list(f, others > 0 ? kSeeds : 4 * kSeeds, d->host.types[0].num_nodes);
  nodes.at[3] = nodes.at[900] = 7;
  d->seeds[0] = typed_seeds(f, 1, random_list(f, others, 500));
  d->seeds[1] = typed_seeds(f, 0, nodes);
  d->input = (gb_sample_input){sizeof d->input, .typed_seeds = d->seeds + (others == 0),
                               others > 0 ? 2 : 1};
  int64_t* node_times = d->host.types[0].times.at;
  if (node_times == NULL) return;
  node_times[7] = kTimeLimit - 1; /* so that it sees most of its edges */
  const List times = random_list(f, others + nodes.count, kTimeLimit);
  d->seeds[0].times = *request(f, (List){times.at, others}, GB_INT32);
  for (int64_t i = 0; i < nodes.count; ++i) times.at[others + i] = node_times[nodes.at[i]];
  d->tree_times = times;
}

static void drop_the_type(Fixture* f, Draw* d, gb_dtype dtype) {
  const gb_graph_options options = {.csc_times = place_times(f, d->host.relations[0].times, dtype),
                                    .node_times = place_times(f, d->host.types[0].times, dtype)};
  assert_ok(try_graph(f, d->host.relations[0].csc, dtype, dtype, &options, &d->graph));
  d->input = (gb_sample_input){sizeof d->input, d->seeds[1].nodes};
  d->options.hops = d->hops[0];
  d->options.relations = NULL;
  d->options.exclude_edge_ids = d->relations[0].exclude_edge_ids;
}

static Draw* new_draw(Fixture* f, int way) {
  f->random_state = way;
  Draw* d = temporary(f, sizeof *d);
  *d = (Draw){way, random_typed_graph(f, way & kTimed)};
  if (way & (kOneRelation | kPlain)) d->host.num_types = d->host.num_relations = 1;
  for (int r = 0; r < d->host.num_relations; ++r) add_relation_options(f, d, r);
  add_seeds(f, d);
  const int narrows = (way & kStrictWindow) != 0;
  d->options = (gb_sample_options){.struct_size = sizeof d->options,
                                   .num_hops = kHops,
                                   .layout = way & kBlocks ? GB_LAYOUT_BLOCKS : GB_LAYOUT_FRONTIER,
                                   .seed = 77,
                                   .disjoint = way & kDisjoint,
                                   .relations = d->relations,
                                   .strict = narrows,
                                   .use_window = narrows,
                                   .window = narrows ? kWindow : 0};
  const gb_dtype dtype = way & kWide ? GB_INT64 : GB_INT32;
  if (way & kPlain) {
    drop_the_type(f, d, dtype);
  } else {
    d->graph = make_typed_graph(f, d->host, dtype);
  }
  return d;
}

static int64_t sum(const int64_t* counts, int64_t count) {
  int64_t total = 0;
  for (int64_t i = 0; i < count; ++i) total += counts[i];
  return total;
}

static int is_seen(const Draw* d, int r, int64_t position, int64_t tree) {
  const HostRelation relation = d->host.relations[r];
  if (d->weights[r] != NULL && d->weights[r][position] == 0) return 0;
  if (d->way & kExclude && r == 0 && relation.csc.edge_ids.at[position] < kExcludedIds) return 0;
  if (relation.times.at == NULL) return 1;
  const int64_t age = d->tree_times.at[tree] - relation.times.at[position];
  return d->way & kStrictWindow ? age > 0 && age <= kWindow : age >= 0;
}

static void assert_edges_are_seen(Fixture* f, const Draw* d, gb_sample_output out) {
  const List nodes = fetch_ids(f, out.nodes, out.num_nodes);
  const List trees = fetch_ids(f, out.trees, out.num_nodes);
  const List sources = fetch_ids(f, out.sources, out.num_edges);
  const List destinations = fetch_ids(f, out.destinations, out.num_edges);
  const List ids = fetch_ids(f, out.edge_ids, out.num_edges);
  int64_t e = 0;
  for (int r = 0; r < d->host.num_relations; ++r) {
    const HostRelation relation = d->host.relations[r];
    const HostGraph csc = relation.csc;
    const List positions = new_list(f, csc.edge_ids.count);
    for (int64_t i = 0; i < positions.count; ++i) positions.at[csc.edge_ids.at[i]] = i;
    for (; e < sum(out.edges_per_hop, (r + 1) * kHops); ++e) {
      const int64_t src = sum(out.nodes_per_hop, relation.src_type * (kHops + 1)) + sources.at[e];
      const int64_t dst =
          sum(out.nodes_per_hop, relation.dst_type * (kHops + 1)) + destinations.at[e];
      const int64_t position = positions.at[ids.at[e]];
      assert_int_equal(csc.indices.at[position], nodes.at[src]);
      assert_in_range(position, csc.indptr.at[nodes.at[dst]], csc.indptr.at[nodes.at[dst] + 1] - 1);
      assert_int_equal(trees.at[src], trees.at[dst]);
      assert_true(is_seen(d, r, position, trees.at[dst]));
    }
  }
  assert_int_equal(e, out.num_edges);
}

static gb_sample_output sample_into(Fixture* f, const Draw* d, gb_sample_output sizes) {
  Sampled* s = exact_room(f, sizes.num_nodes, sizes.num_edges, sizes.num_offsets);
  assert_ok(gb_sample(f->ctx, d->graph, &d->input, &d->options, &s->out));
  return s->out;
}

static void assert_draws_the_same(Fixture* f, List ways) {
  Fixture* reference = reference_fixture(f);
  for (int i = 0; i < ways.count; ++i) {
    const Draw* d = new_draw(reference, (int)ways.at[i]);
    gb_sample_output sizes = exact_room(reference, 0, 0, 0)->out;
    assert_fails(gb_sample(reference->ctx, d->graph, &d->input, &d->options, &sizes),
                 GB_ERR_CAPACITY, "");
    assert_true(sizes.num_edges > 5000);
    const gb_sample_output got = sample_into(f, new_draw(f, d->way), sizes);
    assert_same_sample(f, got, sample_into(reference, d, sizes));
    assert_edges_are_seen(f, d, got);
  }
}

static void layouts_draw_the_same(Fixture* f) {
  assert_draws_the_same(f, LIST(0, kBlocks | kWide | kBounded, kDisjoint | kBounded));
}

static void replacement_draws_the_same(Fixture* f) {
  assert_draws_the_same(f, LIST(kReplace | kBounded, kReplace | kWeights | kTimed | kWide));
}

static void weights_draw_the_same(Fixture* f) {
  assert_draws_the_same(f, LIST(kWeights | kBlocks, kWeights | kTimed | kBounded));
}

static void labor_draws_the_same(Fixture* f) {
  assert_draws_the_same(f, LIST(kLabor | kWide | kBounded, kLabor | kWeights | kTimed));
}

static void exclusions_draw_the_same(Fixture* f) {
  assert_draws_the_same(
      f, LIST(kExclude, kExclude | kTimed | kBounded, kExclude | kReplace | kBounded));
}

static void times_draw_the_same(Fixture* f) {
  assert_draws_the_same(f, LIST(kTimed | kWide, kTimed | kStrictWindow | kBlocks | kBounded));
}

static void the_newest_edges_are_the_same(Fixture* f) {
  assert_draws_the_same(
      f, LIST(kTimed | kLast | kBounded, kTimed | kLast | kWeights | kExclude | kStrictWindow));
}

static void counted_hops_draw_the_same(Fixture* f) {
  assert_draws_the_same(f, LIST(kHugeFanout, kHugeFanout | kTimed | kWeights));
}

static void one_relation_draws_the_same(Fixture* f) {
  assert_draws_the_same(f, LIST(kOneRelation | kExclude, kPlain | kTimed | kWide,
                                kPlain | kTimed | kLast | kExclude | kStrictWindow));
}

/* Ten seeds could reach all nodes, and each would then be a unit in each of 200 relations. */
static gb_sample_output sample_many_relations(Fixture* f, int64_t* waits) {
  enum { kManyNodes = 30000, kManyRelations = 200 };
  const gb_graph* shared =
      make_graph(f, sparse_relation(f, kManyNodes, kManyNodes, 50), GB_INT32, GB_INT32);
  const gb_node_type type = {sizeof type, NULL, kManyNodes};
  gb_relation relations[kManyRelations];
  for (int r = 0; r < kManyRelations; ++r)
    relations[r] = (gb_relation){sizeof *relations, NULL, shared};
  gb_graph* graph = NULL;
  assert_ok(gb_graph_create_typed(f->ctx, &type, 1, relations, kManyRelations, &graph));
  defer(f, free_graph, graph);
  const gb_typed_seeds seeds = typed_seeds(f, 0, random_set(f, 10, 10));
  const gb_sample_input input = {sizeof input, .typed_seeds = &seeds, 1};
  const gb_hop_options hops[] = {{sizeof *hops, 20}, {sizeof *hops, 2}};
  const gb_sample_options options = {sizeof options, hops, COUNT(hops)};
  gb_sample_output out = exact_room(f, 1000, 60000, 40000)->out;
  *waits = -context_stats(f).host_waits;
  assert_ok(gb_sample(f->ctx, graph, &input, &options, &out));
  *waits += context_stats(f).host_waits;
  return out;
}

static void a_frontier_whose_bound_passes_2_to_the_22_is_counted(Fixture* f) {
  int64_t waits = 0;
  const gb_sample_output wanted = sample_many_relations(reference_fixture(f), &waits);
  f->random_state = 0;
  assert_same_sample(f, sample_many_relations(f, &waits), wanted);
  assert_true(wanted.num_edges > 5000);
  const int copies_back = f->backend->transient == GB_MEMORY_HOST;
  assert_int_equal(waits, on_gpu(f) ? 2 + copies_back : 0);
}

int main(void) {
  const Test tests[] = {
      TEST(layouts_draw_the_same),
      TEST(replacement_draws_the_same),
      TEST(weights_draw_the_same),
      TEST(labor_draws_the_same),
      TEST(exclusions_draw_the_same),
      TEST(times_draw_the_same),
      TEST(the_newest_edges_are_the_same),
      TEST(counted_hops_draw_the_same),
      TEST(one_relation_draws_the_same),
      TEST(a_frontier_whose_bound_passes_2_to_the_22_is_counted),
  };
  return run_on_backends(tests, COUNT(tests));
}
