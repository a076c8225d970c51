/* The loader on typed and timed graphs. */
#include "support/batches.h"
#include "support/typed_graphs.h"

static const gb_hop_options kAll[] = {{sizeof *kAll, -1}, {sizeof *kAll, -1}};
static const gb_sample_options kOneHop = {sizeof kOneHop, kAll, 1};
static const gb_sample_options kTwoHops = {sizeof kTwoHops, kAll, 2};

static void free_loader(void* loader) { gb_loader_free(loader); }

static gb_loader* start_loader(Fixture* f, const gb_graph* graph, const gb_array* seeds,
                               gb_loader_options options) {
  options.struct_size = sizeof options;
  options.device = f->backend->transient == GB_MEMORY_DEVICE ? f->backend->device : GB_DEVICE_CPU;
  gb_loader* loader = NULL;
  assert_ok(gb_loader_create(f->ctx, graph, seeds, &options, &loader));
  defer(f, free_loader, loader);
  assert_ok(gb_loader_start(loader, 0, 0));
  return loader;
}

static gb_batch_info first_batch(Fixture* f, const gb_graph* graph, gb_loader_options options) {
  options.shuffle = GB_NO;
  return next_batch(f, start_loader(f, graph, NULL, options));
}

#define assert_all(f, array, wanted) \
  (assert_int_equal((array).rows * (array).cols, (wanted).count), assert_ids(f, array, wanted))

static gb_graph* example(Fixture* f) { return make_typed_graph(f, bibliography(f), GB_INT32); }

static gb_array table(Fixture* f, List rows) {
  return place_ids(f, f->backend->resident, rows, GB_INT64);
}

static gb_typed_pairs typed_pairs(Fixture* f, int32_t relation, List src, List dst) {
  return (gb_typed_pairs){sizeof(gb_typed_pairs), *request(f, src, GB_INT32),
                          *request(f, dst, GB_INT64), .relation = relation};
}

static void features_follow_their_type_or_relation(Fixture* f) {
  const gb_typed_seeds papers = typed_seeds(f, kPaper, LIST(1, 0));
  const gb_feature features[] = {
      {sizeof *features, .table = table(f, LIST(20, 21, 22)), .type = kAuthor},
      {sizeof *features, .table = table(f, LIST(10, 11, 12, 13)), .type = kPaper},
      {sizeof *features, .table = table(f, LIST(30, 31, 32, 33)), 1, .relation = kRevWrites}};
  const gb_batch_info batch = first_batch(
      f, example(f),
      (gb_loader_options){0, &kTwoHops, features, 3, .typed_seeds = &papers, .num_groups = 1});
  assert_all(f, batch.nodes, LIST(1, 0, 2, 3, 0, 2, 1));
  assert_all(f, batch.edges, LIST(2, 0, 3, 1, 1, 2, 0, 1, 0, 2, 0, 1, 1, 2, 1, 0, 1, 0, 0, 1));
  assert_all(f, batch.edge_ids, LIST(0, 1, 2, 2, 0, 1, 3, 1, 2, 0));
  assert_all(f, batch.features[0], LIST(20, 22, 21));
  assert_all(f, batch.features[1], LIST(11, 10, 12, 13));
  assert_all(f, batch.features[2], LIST(31, 32, 30));
  assert_counts(batch.nodes_per_hop, LIST(2, 1, 1, 0, 2, 1));
  assert_counts(batch.edges_per_hop, LIST(2, 1, 3, 1, 0, 3));
  assert_counts(batch.edges_per_relation, LIST(3, 4, 3));
  assert_true(batch.edges.cols == 1 && batch.nodes.dtype == GB_INT32);
  assert_true(batch.times.dtype == GB_DTYPE_NONE && batch.pairs_per_group == NULL);
}

static void an_induced_batch_has_all_edges_among_its_nodes(Fixture* f) {
  const gb_typed_seeds authors = typed_seeds(f, kAuthor, LIST(0));
  const gb_batch_info batch = first_batch(
      f, example(f),
      (gb_loader_options){0, &kOneHop, .induced = 1, .typed_seeds = &authors, .num_groups = 1});
  assert_all(f, batch.nodes, LIST(0, 1, 0));
  assert_all(f, batch.edges, LIST(1, 0, 0, 0, 0, 1, 0, 1, 0, 0));
  assert_all(f, batch.edge_ids, LIST(1, 1, 2, 1, 2));
  assert_all(f, batch.indptr, LIST(0, 1, 1, 0, 1, 2, 0, 2));
  assert_counts(batch.edges_per_relation, LIST(1, 2, 2));
  assert_null(batch.edges_per_hop);
}

static void pairs_of_two_relations_hide_themselves_and_their_reverses(Fixture* f) {
  gb_typed_pairs pairs[] = {typed_pairs(f, kWrites, LIST(2, 0), LIST(0, 1)),
                            typed_pairs(f, kCites, LIST(1), LIST(0))};
  pairs[0].reverse_relation = kRevWrites;
  const gb_batch_info batch =
      first_batch(f, example(f),
                  (gb_loader_options){0, &kOneHop, .exclude = GB_EXCLUDE_PAIRS_AND_REVERSE,
                                      .typed_pairs = pairs, .num_groups = 2});
  assert_all(f, batch.nodes, LIST(0, 1, 2, 0, 2));
  assert_all(f, batch.pairs, LIST(1, 0, 0, 1, 1, 0));
  assert_all(f, batch.input_ids, LIST(0, 1, 0));
  assert_all(f, batch.edge_ids, LIST(0, 1, 1));
  assert_counts(batch.edges_per_relation, LIST(1, 1, 1));
  assert_counts(batch.inputs_per_group, LIST(2, 1));
  assert_counts(batch.pairs_per_group, LIST(2, 1));
}

/* Nodes 0 to 3 begin at the times 0, 0, 0 and 9. The edges 1->0 and 2->0 are at 1 and 8. */
static gb_graph* timed_example(Fixture* f) {
  const gb_graph_options options = {.csc_times = place_times(f, LIST(1, 8), GB_INT32),
                                    .node_times = place_times(f, LIST(0, 0, 0, 9), GB_INT64)};
  gb_graph* graph = NULL;
  assert_ok(try_graph(f, (HostGraph){LIST(0, 2, 2, 2, 2), LIST(1, 2)}, GB_INT32, GB_INT32, &options,
                      &graph));
  return graph;
}

static void seeds_have_their_own_times_or_their_nodes(Fixture* f) {
  const gb_array* seeds = request(f, LIST(0, 3, 0), GB_INT32);
  gb_loader_options options = {0, &kOneHop, .shuffle = GB_NO};
  gb_batch_info batch = next_batch(f, start_loader(f, timed_example(f), seeds, options));
  assert_all(f, batch.times, LIST(0, 9, 0));
  assert_counts(batch.edges_per_relation, LIST(0));
  options.times = *request(f, LIST(7, 2, 8), GB_INT32);
  batch = next_batch(f, start_loader(f, timed_example(f), seeds, options));
  assert_all(f, batch.times, LIST(7, 2, 8));
  assert_all(f, batch.nodes, LIST(0, 3, 0, 1, 1, 2));
  assert_all(f, batch.trees, LIST(0, 1, 2, 0, 2, 2));
  assert_true(batch.edges.rows == 2 && batch.edges.cols == 3);
  assert_counts(batch.inputs_per_group, LIST(3));
}

/* At time 5 node 3 does not exist, and 2->0 is no edge yet. */
static void negatives_heed_only_the_nodes_and_edges_of_their_time(Fixture* f) {
  enum { kNegatives = 200 };
  const gb_loader_options options = {0, .pair_dst = *request(f, LIST(0), GB_INT32),
                                     .negatives = kNegatives,
                                     .times = *request(f, LIST(5), GB_INT32), .reject_loops = 1};
  const gb_batch_info batch =
      next_batch(f, start_loader(f, timed_example(f), request(f, LIST(1), GB_INT32), options));
  assert_counts(batch.pairs_per_group, LIST(1 + kNegatives));
  const List nodes = fetch_ids(f, batch.nodes, batch.nodes.rows);
  const List places = fetch_ids(f, batch.pairs, 2);
  const List drawn = new_list(f, 16);
  for (int j = 1; j <= kNegatives; ++j)
    drawn.at[4 * nodes.at[places.at[j]] + nodes.at[places.at[1 + kNegatives + j]]] = 1;
  assert_counts(drawn.at, LIST(0, 1, 1, 0, 0, 0, 1, 0, 1, 1, 0, 0, 0, 0, 0, 0));
}

enum { kTimed = 1, kPairs = 2, kInduced = 4 };

static gb_loader* random_loader(Fixture* f, int way) {
  static const gb_hop_options hops[] = {{sizeof *hops, 3}, {sizeof *hops, 2}};
  static const gb_sample_options sampling = {sizeof sampling, hops, 2, .seed = 5};
  f->random_state = way;
  const gb_graph* graph = make_typed_graph(f, random_typed_graph(f, way & kTimed), GB_INT64);
  gb_typed_seeds seeds[] = {typed_seeds(f, 1, random_set(f, 50, 500)),
                            typed_seeds(f, 0, random_set(f, 50, 3000))};
  gb_typed_pairs pairs[] = {typed_pairs(f, 1, random_list(f, 50, 500), random_list(f, 50, 3000)),
                            typed_pairs(f, 0, random_list(f, 50, 3000), random_list(f, 50, 3000))};
  pairs[0].reverse_relation = 2;
  double* weights = temporary(f, 3000 * sizeof *weights);
  for (int v = 0; v < 3000; ++v) weights[v] = (double)random_below(f, 3);
  pairs[0].negative_dst_weights = (gb_array){weights, 3000, 1, 0, GB_FLOAT64};
  if (way & kTimed)
    seeds[0].times = pairs[0].times = pairs[1].times =
        *request(f, random_list(f, 50, kTimeLimit), GB_INT32);
  const gb_feature feature = {sizeof feature, .table = table(f, random_list(f, 500, 999)),
                              .type = 1};
  gb_loader_options options = {
      0, &sampling, &feature, 1, .batch_size = 60, .induced = way & kInduced, .num_groups = 2};
  if (way & kPairs) {
    options.typed_pairs = pairs;
    options.negatives = 1.5;
    options.exclude = GB_EXCLUDE_PAIRS_AND_REVERSE;
    options.reject_loops = 1;
  } else {
    options.typed_seeds = seeds;
  }
  return start_loader(f, graph, NULL, options);
}

static void assert_same_array(Fixture* f, gb_array got, gb_array wanted) {
  assert_int_equal(got.dtype, wanted.dtype);
  assert_int_equal(got.rows, wanted.rows);
  if (wanted.dtype != GB_DTYPE_NONE) assert_ids(f, got, fetch_ids(f, wanted, wanted.rows));
}

static void every_back_end_makes_the_same_batches(Fixture* f) {
  Fixture* reference = reference_fixture(f);
  for (int way = 0; way <= kInduced; ++way) {
    gb_loader* loaders[] = {random_loader(f, way), random_loader(reference, way)};
    for (int number = 0; number < 2; ++number) {
      const gb_batch_info got = next_batch(f, loaders[0]);
      const gb_batch_info wanted = next_batch(reference, loaders[1]);
      assert_true(got.edge_ids.rows > 100 && got.inputs_per_group[0] > 0 &&
                  got.inputs_per_group[1] > 0);
      assert_memory_equal(got.edges_per_relation, wanted.edges_per_relation, 8 * kRandomRelations);
      assert_same_array(f, got.input_ids, wanted.input_ids);
      assert_same_array(f, got.nodes, wanted.nodes);
      assert_same_array(f, got.trees, wanted.trees);
      assert_same_array(f, got.edges, wanted.edges);
      assert_same_array(f, got.edge_ids, wanted.edge_ids);
      assert_same_array(f, got.indptr, wanted.indptr);
      assert_same_array(f, got.pairs, wanted.pairs);
      assert_same_array(f, got.times, wanted.times);
      assert_same_array(f, got.features[0], wanted.features[0]);
    }
  }
}

typedef struct {
  const gb_graph* graph;
  const gb_array* seeds;
  gb_typed_pairs pairs[2];
  gb_feature feature;
  gb_loader_options options;
} Request;

static gb_status create(Fixture* f, Request* r) {
  r->options.features = &r->feature;
  if (r->options.num_groups != 0) r->options.typed_pairs = r->pairs;
  gb_loader* loader = NULL;
  const gb_status status = gb_loader_create(f->ctx, r->graph, r->seeds, &r->options, &loader);
  gb_loader_free(loader);
  return status;
}

static void bad_groups_and_features_are_refused_by_name(Fixture* f) {
  Request valid = {
      example(f),
      NULL,
      {typed_pairs(f, kCites, LIST(1), LIST(0)), typed_pairs(f, kWrites, LIST(2), LIST(3))},
      {sizeof valid.feature, .table = table(f, LIST(1, 2, 3)), .type = kAuthor},
      {sizeof valid.options, &kOneHop, .num_features = 1, .exclude = GB_EXCLUDE_PAIRS_AND_REVERSE,
       .num_groups = 2}};
  valid.pairs[1].reverse_relation = kRevWrites;
  Request given = valid;
  assert_ok(create(f, &given));
  const gb_typed_seeds seeds = typed_seeds(f, kPaper, LIST(0));
  const char* elsewhere = "either typed_seeds or typed_pairs";
  assert_refused(create, given.seeds = &seeds.nodes, elsewhere);
  assert_refused(create, given.options.pair_dst = seeds.nodes, elsewhere);
  assert_refused(create, given.options.times = seeds.nodes, elsewhere);
  assert_refused(create, given.options.typed_seeds = &seeds, elsewhere);
  assert_refused(create, given.options.num_groups = -1, elsewhere);
  assert_refused(create, given.graph = timed_example(f), "not typed");
  assert_refused(create, given.pairs[1].relation = 3, "typed_pairs[1].relation = 3");
  assert_refused(create, given.pairs[1].relation = kCites, "relation cites comes twice");
  assert_refused(create, given.pairs[1].dst.rows = 0, "relation writes: dst has 0 entries");
  assert_refused(create, given.pairs[1].src = (gb_array){0}, "relation writes: src has no dtype");
  assert_refused(create, given.pairs[1].times = seeds.nodes, "needs a graph with times");
  assert_refused(create, given.pairs[1].reverse_relation = -1, "reverse_relation = -1");
  assert_refused(create, given.pairs[1].reverse_relation = kCites, "cites cannot be its reverse");
  assert_refused(create, given.pairs[1].negative_dst_weights = seeds.nodes, "need negatives");
  assert_refused(create, given.feature.type = 2, "type = 2");
  assert_refused(create, given.feature.relation = 1, "relation = 1");
  assert_refused(create, given.feature.per_edge = 1, "one of the graph's relations");
  assert_refused(create, given.feature.type = kPaper, "type paper: features[0] has 3 rows");
  given = valid;
  given.pairs[1].src = given.pairs[1].dst;
  assert_fails(create(f, &given), GB_ERR_RANGE, "relation writes: src[0] = 3");
}

static void bad_times_are_refused(Fixture* f) {
  const gb_array* one = request(f, LIST(1), GB_INT32);
  const Request valid = {
      timed_example(f), one,
      .options = {sizeof valid.options, &kOneHop, .pair_dst = *one, .negatives = 1, .times = *one}};
  Request given = valid;
  assert_ok(create(f, &given));
  assert_refused(create, given.options.times = (gb_array){0}, "the pairs have no time");
  assert_refused(create, given.options.times.rows = 0, "one per seed");
  assert_refused(create, given.options.times = *request(f, LIST(-1), GB_INT32),
                 "pair 0 has the time -1");
  assert_refused(create, given.options.induced = 1, "induced");
}

int main(void) {
  const Test tests[] = {
      TEST(features_follow_their_type_or_relation),
      TEST(an_induced_batch_has_all_edges_among_its_nodes),
      TEST(pairs_of_two_relations_hide_themselves_and_their_reverses),
      TEST(seeds_have_their_own_times_or_their_nodes),
      TEST(negatives_heed_only_the_nodes_and_edges_of_their_time),
      TEST(every_back_end_makes_the_same_batches),
      TEST(bad_groups_and_features_are_refused_by_name),
      TEST(bad_times_are_refused),
  };
  return run_on_backends(tests, COUNT(tests));
}
