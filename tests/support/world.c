#include "world.h"

#include <stdio.h>
#include <stdlib.h>

#include "stores.h"
#include "typed_graphs.h"
#include "vectors.h"

enum { kRoomBytes = 4 << 20 };

gb_context* new_context(const Fixture* f) {
  const gb_context_options options = {sizeof options, f->backend->device, f->backend->threads};
  gb_context* ctx = NULL;
  assert_ok(gb_context_create(&options, &ctx));
  return ctx;
}

static void free_changing_index(void* w) { gb_index_free(((World*)w)->changing); }

World* shared_world(Fixture* f, const World* w) {
  World* made = temporary(f, sizeof *made);
  *made = *w;
  made->own_ctx = new_context(f);
  defer(f, free_context, made->own_ctx);
  made->changing = NULL;
  defer(f, free_changing_index, made);
  made->folder = new_folder(f);
  snprintf(made->target_path, sizeof made->target_path, "%s/target", made->folder);
  made->room = output(f, kRoomBytes, 1, GB_UINT8);
  reset_world(made);
  return made;
}

gb_status create_two_types(gb_context* ctx, const gb_graph* graph, const gb_graph* back,
                           gb_graph** typed) {
  const gb_node_type types[kTypes] = {{sizeof *types, "a type with a long name", kNodes},
                                      {sizeof *types, NULL, kNodes}};
  const gb_relation relations[kRelations] = {{sizeof *relations, NULL, graph, 0, 0},
                                             {sizeof *relations, NULL, graph, 1, 0},
                                             {sizeof *relations, NULL, back, 0, 1}};
  return gb_graph_create_typed(ctx, types, kTypes, relations, kRelations, typed);
}

static void add_types_and_times(Fixture* f, World* w, HostGraph host) {
  w->times = place_ids(f, f->backend->resident, rising_times(f, host.indptr, kNodes), GB_INT64);
  const gb_graph_options options = {.csc_times = w->times};
  assert_ok(try_graph(f, host, GB_INT32, GB_INT32, &options, &w->timed));
  assert_ok(create_two_types(f->ctx, w->graph, w->graph, &w->typed));
  defer(f, free_graph, w->typed);
  assert_ok(create_two_types(f->ctx, w->timed, w->graph, &w->typed_and_timed));
  defer(f, free_graph, w->typed_and_timed);
}

World* new_world(Fixture* f) {
  const gb_memory resident = f->backend->resident;
  const HostGraph host = skewed_graph(f, kNodes, 700);
  World w = {.graph = make_graph(f, host, GB_INT64, GB_INT32)};
  gb_graph_info graph = {sizeof graph};
  assert_ok(gb_graph_get_info(w.graph, &graph));
  w.indptr = graph.indptr;
  w.indices = graph.indices;
  const Vectors weights = new_vectors(f, graph.num_edges, 1, GB_FLOAT32);
  for (int64_t e = 0; e < weights.rows; ++e) weights.values[e] = (float)random_below(f, 4);
  w.weights = *place_vectors(f, resident, weights);
  w.ids = *request(f, random_list(f, kIds, kNodes), GB_INT32);
  w.other_ids = *request(f, random_list(f, kIds, kNodes), GB_INT64);
  w.distinct_ids = *request(f, random_set(f, kIds, kNodes), GB_INT64);
  w.segments = *request(f, LIST(0, 3, 250, kNodes), GB_INT64);

  const Vectors rows = random_vectors(f, kNodes, kDims, GB_FLOAT32);
  w.table = *place_vectors(f, resident, rows);
  w.host_table = *place_vectors(f, GB_MEMORY_HOST, rows);
  w.queries =
      *place_vectors(f, f->backend->transient, random_vectors(f, kQueries, kDims, GB_FLOAT32));
  w.rows_path = write_file(f, ".npy", "", 0);
  assert_ok(gb_save_aligned(f->ctx, w.rows_path, &w.host_table, NULL));
  w.store = open_store(f, w.rows_path, (gb_store_options){.direct = GB_YES, .threads = 1});
  const gb_store_options cached = {
      .threads = 1, .cache_bytes = 9000, .gpu_cache_bytes = on_gpu(f) ? 5000 : 0};
  w.cached_store = open_store(f, w.rows_path, cached);
  w.flat = make_index(f, rows, (gb_index_options){0});
  w.ivf = make_index(f, rows, (gb_index_options){.kind = GB_INDEX_IVF_FLAT, .n_lists = 7});
  w.index_path = write_file(f, ".gbi", "", 0);
  assert_ok(gb_index_save(f->ctx, w.ivf, w.index_path));
  add_types_and_times(f, &w, host);
  return shared_world(f, &w);
}

gb_array* new_result(World* w, int64_t rows, int64_t cols, gb_dtype dtype) {
  char* data = (char*)w->room.data + w->used_bytes;
  w->used_bytes += (rows * cols * gb_dtype_size(dtype) + 255) / 256 * 256;
  if (w->used_bytes > kRoomBytes || w->result_count == kMostResults) abort();
  w->results[w->result_count] = (gb_array){data, rows, cols, 0, dtype, w->room.device};
  return &w->results[w->result_count++];
}

void drop_results(World* w) {
  if (w->used_bytes > 0) {
    gb_array used = w->room;
    used.rows = w->used_bytes;
    const gb_array zeros = {calloc(used.rows, 1), used.rows, 1, .dtype = GB_UINT8};
    assert_ok(gb_copy(w->own_ctx, &zeros, &used));
    free(zeros.data);
  }
  w->used_bytes = w->result_count = 0;
}

void reset_world(World* w) {
  drop_results(w);
  if (!w->ignores_changing) {
    gb_index_free(w->changing);
    assert_ok(gb_index_load(w->own_ctx, w->index_path, &w->changing));
  }
  FILE* file = fopen(w->target_path, "w");
  fputs("the old content", file);
  fclose(file);
}

static uint64_t hash(uint64_t seed, const void* data, int64_t bytes) {
  for (int64_t i = 0; i < bytes; ++i)
    seed = (seed ^ ((const uint8_t*)data)[i]) * 0x100000001b3U + 1;
  return seed;
}

static uint64_t hash_array(World* w, uint64_t seed, const gb_array* array) {
  const int64_t bytes = array->rows * array->cols * gb_dtype_size(array->dtype);
  const gb_array host = {malloc(bytes + 1), array->rows, array->cols, .dtype = array->dtype};
  assert_ok(gb_copy(w->own_ctx, array, &host));
  seed = hash(seed, host.data, bytes);
  free(host.data);
  return seed;
}

static uint64_t hash_changing_index(World* w) {
  gb_index_info info = {sizeof info};
  assert_ok(gb_index_get_info(w->changing, &info));
  int64_t found[2 * kNodes];
  float distances[COUNT(found)];
  gb_search_output all = {sizeof all,
                          {distances, 1, COUNT(found), .dtype = GB_FLOAT32},
                          {found, 1, COUNT(found), .dtype = GB_INT64}};
  gb_array query = w->queries;
  query.rows = 1;
  assert_ok(gb_index_search(w->own_ctx, w->changing, &query, NULL, &all));
  const uint64_t seed = hash(info.id_limit, info.list_sizes, 8 * info.n_lists);
  return hash(hash(seed, found, sizeof found), distances, sizeof distances);
}

uint64_t state_of(World* w) {
  uint64_t seed = w->ignores_changing ? 0 : hash_changing_index(w);
  FILE* file = fopen(w->target_path, "r");
  char part[4096];
  for (size_t got; (got = fread(part, 1, sizeof part, file)) > 0;) seed = hash(seed, part, got);
  fclose(file);
  return seed;
}

Outcome outcome_of(World* w) {
  Outcome outcome = {0, state_of(w)};
  for (int i = 0; i < w->result_count; ++i) {
    outcome.results = hash_array(w, outcome.results, &w->results[i]);
  }
  return outcome;
}

Outcome expected_outcome(Fixture* f, World* w, const Operation* operation) {
  reset_world(w);
  const Outcome before = outcome_of(w);
  assert_ok(operation->run(w, f->ctx));
  const Outcome after = outcome_of(w);
  assert_true(after.results != before.results || after.state != before.state);
  return after;
}

void assert_outcome(World* w, const Operation* operation, Outcome wanted) {
  const Outcome got = outcome_of(w);
  if (got.results != wanted.results) fail_msg("%s has other results", operation->name);
  if (got.state != wanted.state) fail_msg("%s left another index or file", operation->name);
}
