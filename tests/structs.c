/* Programs built against other versions of the headers pass shorter or longer structs. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/typed_graphs.h"

static void unmap_two_pages(void* pages) { munmap(pages, 2 * (size_t)getpagesize()); }

/* A copy of a struct that claims `size` bytes, with a page right behind it that cannot be touched.
 */
static void* resized(Fixture* f, const void* given, uint64_t size) {
  const size_t page = (size_t)getpagesize();
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_true(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
  defer(f, unmap_two_pages, pages);
  char* copy = pages + page - size;
  const uint64_t known = *(const uint64_t*)given;
  memcpy(copy, given, size < known ? size : known);
  memcpy(copy, &size, sizeof size);
  return copy;
}

/* An array of structs in which each claims `size` bytes. */
static void* respaced(Fixture* f, const void* given, int count, uint64_t size) {
  const uint64_t known = *(const uint64_t*)given;
  char* copy = temporary(f, count * (int64_t)size);
  for (int i = 0; i < count; ++i)
    memcpy(copy + i * size, resized(f, (const char*)given + i * known, size), size);
  return copy;
}

static gb_status sample_node_0(Fixture* f, const gb_sample_options* options,
                               gb_sample_output* out) {
  const gb_sample_input input = {sizeof input, *request(f, LIST(0), GB_INT64)};
  return gb_sample(f->ctx, make_graph(f, example_graph(f), GB_INT64, GB_INT32), &input, options,
                   out);
}

static const gb_hop_options kAll = {sizeof kAll, -1};
static const gb_sample_options kOneHop = {sizeof kOneHop, &kAll, 1};

static void outputs_of_any_version_are_filled(Fixture* f) {
  const gb_graph* graph = make_graph(f, example_graph(f), GB_INT64, GB_INT32);
  for (int later = 0; later < 2; ++later) {
    const gb_sample_output sample = {sizeof sample, output(f, 3, 1, GB_INT64),
                                     .sources = output(f, 2, 1, GB_INT64)};
    gb_sample_output* sampled =
        resized(f, &sample, later ? sizeof sample + 64 : offsetof(gb_sample_output, allocate));
    assert_ok(sample_node_0(f, &kOneHop, sampled));
    assert_int_equal(sampled->num_nodes, 3);
    assert_int_equal(sampled->num_offsets, 2);
    assert_ids(f, sample.nodes, LIST(0, 3, 1));

    const gb_csc_output csc = csc_output(f, 1, 2, GB_INT64, GB_INT32);
    gb_csc_output* selected =
        resized(f, &csc, later ? sizeof csc + 64 : offsetof(gb_csc_output, allocate));
    assert_ok(gb_index_select(f->ctx, graph, request(f, LIST(0), GB_INT64), NULL, selected));
    assert_int_equal(selected->num_edges, 2);
    assert_ids(f, csc.indices, LIST(3, 1));
  }
}

static void an_output_that_is_too_short_or_too_new_is_refused(Fixture* f) {
  const gb_sample_output out = {sizeof out, output(f, 3, 1, GB_INT64),
                                .sources = output(f, 2, 1, GB_INT64)};
  assert_fails(
      sample_node_0(f, &kOneHop, resized(f, &out, offsetof(gb_sample_output, num_offsets))),
      GB_ERR_ARGUMENT, "struct_size");
  char* newer = resized(f, &out, sizeof out + 8);
  newer[sizeof out] = 1;
  assert_fails(sample_node_0(f, &kOneHop, (gb_sample_output*)newer), GB_ERR_UNSUPPORTED,
               "later version");
}

static void a_loader_keeps_nothing_of_its_options(Fixture* f) {
  const uint64_t hop_sizes[] = {offsetof(gb_hop_options, method), sizeof kAll + 24};
  for (int i = 0; i < COUNT(hop_sizes); ++i) {
    char* hops = respaced(f, (gb_hop_options[]){kAll, kAll}, 2, hop_sizes[i]);
    int64_t excluded[] = {0};
    const gb_sample_options sampling = {sizeof sampling, (gb_hop_options*)hops, 2,
                                        .exclude_edge_ids = {excluded, 1, 1, 0, GB_INT64}};
    void* longer = resized(f, &sampling, sizeof sampling + 40);
    const gb_loader_options options = {sizeof options, longer};
    gb_loader* loader = NULL;
    assert_ok(gb_loader_create(
        f->ctx, make_graph(f, example_graph(f), GB_INT64, GB_INT32), request(f, LIST(0), GB_INT64),
        resized(f, &options, offsetof(gb_loader_options, features)), &loader));
    memset(hops, 0xff, 2 * hop_sizes[i]);
    memset(longer, 0xff, sizeof sampling);
    excluded[0] = 1;

    gb_batch* batch = NULL;
    gb_batch_info info = {sizeof info};
    assert_ok(gb_loader_start(loader, 0, 0));
    assert_ok(gb_loader_next(loader, -1, &batch));
    assert_ok(gb_batch_get_info(batch, resized(f, &info, offsetof(gb_batch_info, nodes))));
    assert_ok(gb_batch_get_info(batch, &info));
    assert_ids(f, info.nodes, LIST(0, 1, 2));
    gb_batch_release(batch, NULL);
    gb_loader_free(loader);
  }
}

static void structs_from_before_types_and_times_still_work(Fixture* f) {
  const HostGraph host = example_graph(f);
  const gb_array indptr = place_ids(f, f->backend->resident, host.indptr, GB_INT64);
  const gb_array indices = place_ids(f, f->backend->resident, host.indices, GB_INT64);
  const gb_graph_options options = {sizeof options};
  gb_graph* graph = NULL;
  assert_ok(gb_graph_create(f->ctx, &indptr, &indices,
                            resized(f, &options, offsetof(gb_graph_options, csc_times)), &graph));
  defer(f, free_graph, graph);
  const gb_graph_info empty = {sizeof empty};
  gb_graph_info* info = resized(f, &empty, offsetof(gb_graph_info, csc_times));
  assert_ok(gb_graph_get_info(graph, info));
  assert_int_equal(info->num_edges, 6);

  const gb_sample_input input = {sizeof input, *request(f, LIST(0), GB_INT64)};
  const gb_sample_output out = {sizeof out, output(f, 3, 1, GB_INT64),
                                .sources = output(f, 2, 1, GB_INT64)};
  assert_ok(gb_sample(f->ctx, graph, resized(f, &input, offsetof(gb_sample_input, times)),
                      resized(f, &kOneHop, offsetof(gb_sample_options, relations)),
                      resized(f, &out, offsetof(gb_sample_output, edges))));
  assert_ids(f, out.nodes, LIST(0, 3, 1));
  const gb_negative_options negatives = {sizeof negatives,
                                         .sources = *request(f, LIST(4, 2), GB_INT64)};
  const gb_array src = output(f, 2, 1, GB_INT64);
  assert_ok(gb_negative_sample(f->ctx, graph,
                               resized(f, &negatives, offsetof(gb_negative_options, reject_loops)),
                               &src, &out.sources));
  assert_ids(f, src, LIST(4, 2));
}

/* Types 0 and 1 have the example's nodes, and the relations 0 -> 1 and 1 -> 0 its edges. */
static gb_graph* two_types(Fixture* f, uint64_t extra) {
  const gb_graph* graph = make_graph(f, example_graph(f), GB_INT64, GB_INT32);
  const gb_node_type types[] = {{sizeof *types, NULL, 6}, {sizeof *types, NULL, 6}};
  const gb_relation relations[] = {{sizeof *relations, NULL, graph, 0, 1},
                                   {sizeof *relations, NULL, graph, 1, 0}};
  gb_graph* typed = NULL;
  assert_ok(gb_graph_create_typed(f->ctx, respaced(f, types, 2, sizeof *types + extra), 2,
                                  respaced(f, relations, 2, sizeof *relations + extra), 2, &typed));
  defer(f, free_graph, typed);
  return typed;
}

static void arrays_of_longer_typed_structs_are_stepped_through(Fixture* f) {
  enum { kExtra = 24 };
  const gb_typed_seeds seeds[] = {typed_seeds(f, 1, LIST(0)), typed_seeds(f, 0, LIST(1))};
  const gb_relation_options own[] = {
      {sizeof *own}, {sizeof *own, .exclude_edge_ids = *request(f, LIST(2), GB_INT64)}};
  gb_sample_options options = kOneHop;
  options.relations = respaced(f, own, 2, sizeof *own + kExtra);
  gb_sample_input input = {sizeof input, .num_typed_seeds = 2};
  char* longer = respaced(f, seeds, 2, sizeof *seeds + kExtra);
  input.typed_seeds = (gb_typed_seeds*)longer;
  gb_sample_output out = {sizeof out, output(f, 4, 1, GB_INT64),
                          .sources = output(f, 3, 1, GB_INT64)};
  const gb_graph* graph = two_types(f, kExtra);
  assert_ok(gb_sample(f->ctx, graph, &input, &options, &out));
  assert_ids(f, out.nodes, LIST(1, 3, 0, 2));

  longer[2 * (sizeof *seeds + kExtra) - 1] = 1;
  assert_fails(gb_sample(f->ctx, graph, &input, &options, &out), GB_ERR_UNSUPPORTED,
               "later version");
  input.typed_seeds = (gb_typed_seeds[]){seeds[0], {0}};
  assert_fails(gb_sample(f->ctx, graph, &input, &options, &out), GB_ERR_ARGUMENT,
               "typed_seeds[1] has another struct_size");
}

static void a_loader_keeps_nothing_of_its_groups(Fixture* f) {
  int64_t ends[] = {3, 0};
  const gb_array src = {ends, 1, 1, 0, GB_INT64};
  const gb_array dst = {ends + 1, 1, 1, 0, GB_INT64};
  const gb_typed_pairs pairs[] = {{sizeof *pairs, src, dst, .relation = 0},
                                  {sizeof *pairs, dst, src, .relation = 1}};
  const gb_relation_options own[] = {{sizeof *own, .exclude_src = src, .exclude_dst = dst},
                                     {sizeof *own}};
  gb_sample_options sampling = kOneHop;
  void* relations = respaced(f, own, 2, sizeof *own);
  void* groups = respaced(f, pairs, 2, sizeof *pairs + 8);
  sampling.relations = relations;
  const gb_loader_options options = {sizeof options, &sampling, .typed_pairs = groups,
                                     .num_groups = 2};
  gb_loader* loader = NULL;
  assert_ok(gb_loader_create(f->ctx, two_types(f, 0), NULL, &options, &loader));
  memset(relations, 0xff, sizeof own);
  memset(groups, 0xff, sizeof pairs);
  ends[0] = ends[1] = 5;

  gb_batch* batch = NULL;
  gb_batch_info info = {sizeof info};
  assert_ok(gb_loader_start(loader, 0, 0));
  assert_ok(gb_loader_next(loader, -1, &batch));
  assert_ok(gb_batch_get_info(batch, resized(f, &info, offsetof(gb_batch_info, times))));
  assert_ok(gb_batch_get_info(batch, &info));
  assert_ids(f, info.nodes, LIST(3, 1, 0, 4));
  gb_batch_release(batch, NULL);
  gb_loader_free(loader);
}

static void a_loader_from_before_padding_does_not_pad(Fixture* f) {
  const gb_loader_options options = {sizeof options, &kOneHop, .pad = 1};
  gb_loader* loader = NULL;
  assert_ok(gb_loader_create(f->ctx, make_graph(f, example_graph(f), GB_INT64, GB_INT32),
                             request(f, LIST(0), GB_INT64),
                             resized(f, &options, offsetof(gb_loader_options, pad)), &loader));
  gb_batch* batch = NULL;
  const gb_batch_info empty = {sizeof empty};
  gb_batch_info* info = resized(f, &empty, offsetof(gb_batch_info, node_mask));
  assert_ok(gb_loader_start(loader, 0, 0));
  assert_ok(gb_loader_next(loader, -1, &batch));
  assert_ok(gb_batch_get_info(batch, info));
  assert_int_equal(info->nodes.rows, 3);
  gb_batch_release(batch, NULL);
  gb_loader_free(loader);
}

static void aggregation_takes_options_of_any_version(Fixture* f) {
  const gb_array* indptr = request(f, LIST(0, 2), GB_INT32);
  const gb_array* ids = request(f, LIST(1, 0), GB_INT32);
  const gb_array x = place(f, f->backend->resident, (float[]){3, 5}, 2, 1, GB_FLOAT32);
  const gb_array out = output(f, 1, 1, GB_FLOAT32);
  const gb_aggregate_options max = {sizeof max, .reduce = GB_REDUCE_MAX};
  const void* shorter = resized(f, &max, offsetof(gb_aggregate_options, reduce));
  assert_ok(gb_aggregate(f->ctx, indptr, ids, &x, shorter, &out));
  assert_true(*(float*)fetch(f, out, 1) == 8);
  char* longer = resized(f, &max, sizeof max + 8);
  assert_ok(gb_aggregate(f->ctx, indptr, ids, &x, (void*)longer, &out));
  assert_true(*(float*)fetch(f, out, 1) == 5);
  longer[sizeof max] = 1;
  assert_fails(gb_aggregate(f->ctx, indptr, ids, &x, (void*)longer, &out), GB_ERR_UNSUPPORTED,
               "later version");

  const gb_group_options loops = {sizeof loops, 2, 2, .loops = 2};
  const gb_array offsets = output(f, 3, 1, GB_INT64);
  shorter = resized(f, &loops, offsetof(gb_group_options, loops));
  assert_ok(gb_group_edges(f->ctx, NULL, ids, shorter, &offsets, NULL, NULL, NULL));
  assert_ids(f, offsets, LIST(0, 1, 2));
  longer = resized(f, &loops, sizeof loops + 8);
  assert_ok(gb_group_edges(f->ctx, NULL, ids, (void*)longer, &offsets, NULL, NULL, NULL));
  assert_ids(f, offsets, LIST(0, 2, 4));
  longer[sizeof loops] = 1;
  assert_fails(gb_group_edges(f->ctx, NULL, ids, (void*)longer, &offsets, NULL, NULL, NULL),
               GB_ERR_UNSUPPORTED, "later version");
}

static void structs_from_before_clouds_and_distances_still_work(Fixture* f) {
  const gb_array line = place(f, f->backend->resident, (float[]){0, 1, 3, 7}, 4, 1, GB_FLOAT32);
  const gb_array halves = *request(f, LIST(0, 2, 4), GB_INT64);
  const gb_knn_options clouds = {sizeof clouds, .segments = halves, .query_segments = halves};
  gb_search_output nearest = {sizeof nearest, output(f, 4, 2, GB_FLOAT32),
                              output(f, 4, 2, GB_INT32)};
  assert_ok(gb_knn(f->ctx, &line, &line, resized(f, &clouds, offsetof(gb_knn_options, segments)),
                   &nearest));
  assert_ids(f, nearest.ids, LIST(0, 1, 1, 0, 2, 1, 3, 2));

  const gb_csc_output csc = {sizeof csc, output(f, 5, 1, GB_INT64), output(f, 4, 1, GB_INT32)};
  gb_csc_output* shorter = resized(f, &csc, offsetof(gb_csc_output, distances));
  assert_ok(gb_knn_graph(f->ctx, &line, 1, NULL, shorter));
  assert_ids(f, csc.indices, LIST(1, 0, 1, 2));
  assert_ok(gb_radius(f->ctx, &line, NULL, 2.5, NULL, shorter));
  assert_ids(f, csc.indices, LIST(1, 0, 2, 1));
}

static void points_and_walks_take_options_of_any_version(Fixture* f) {
  const gb_array line = place(f, f->backend->resident, (float[]){0, 1, 3, 7}, 4, 1, GB_FLOAT32);
  const gb_graph* graph = make_graph(f, example_graph(f), GB_INT64, GB_INT32);
  const gb_radius_options radius = {sizeof radius, 1, *request(f, LIST(0, 2, 4), GB_INT64)};
  const gb_farthest_options farthest = {sizeof farthest, .starts = *request(f, LIST(2), GB_INT64)};
  const gb_walk_options walk = {sizeof walk, .p = -1};
  for (int later = 0; later < 2; ++later) {
    gb_csc_output csc = {sizeof csc, output(f, 5, 1, GB_INT64), output(f, 4, 1, GB_INT32)};
    uint64_t size = later ? sizeof radius + 8 : offsetof(gb_radius_options, segments);
    assert_ok(gb_radius(f->ctx, &line, NULL, 9, resized(f, &radius, size), &csc));
    assert_ids(f, csc.indices, later ? LIST(1, 0, 3, 2) : LIST(1, 0, 1, 2));

    const gb_array picks = output(f, 2, 1, GB_INT64);
    size = later ? sizeof farthest + 8 : offsetof(gb_farthest_options, starts);
    assert_ok(gb_farthest_points(f->ctx, &line, 2, resized(f, &farthest, size), &picks));
    assert_ids(f, picks, LIST(later ? 2 : 0, 3));

    const gb_array nodes = output(f, 1, 2, GB_INT64);
    size = later ? sizeof walk + 8 : offsetof(gb_walk_options, p);
    assert_fails(gb_random_walk(f->ctx, graph, request(f, LIST(3), GB_INT64),
                                resized(f, &walk, size), &nodes, NULL),
                 later ? GB_ERR_ARGUMENT : GB_OK, later ? "p = -1" : "");
    if (!later) assert_ids(f, nodes, LIST(3, 4));
  }
}

int main(void) {
  const Test tests[] = {
      TEST(outputs_of_any_version_are_filled),
      TEST(an_output_that_is_too_short_or_too_new_is_refused),
      TEST(a_loader_keeps_nothing_of_its_options),
      TEST(structs_from_before_types_and_times_still_work),
      TEST(arrays_of_longer_typed_structs_are_stepped_through),
      TEST(a_loader_keeps_nothing_of_its_groups),
      TEST(a_loader_from_before_padding_does_not_pad),
      TEST(aggregation_takes_options_of_any_version),
      TEST(structs_from_before_clouds_and_distances_still_work),
      TEST(points_and_walks_take_options_of_any_version),
  };
  return run_on_backends(tests, COUNT(tests));
}
