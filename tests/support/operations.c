#include "world.h"

enum { kRoom = 40000 }; /* for any result's edges or nodes */

static gb_array* ids_result(World* w, int64_t count) { return new_result(w, count, 1, GB_INT64); }
static gb_array* rows_result(World* w) { return new_result(w, kIds, kDims, GB_FLOAT32); }

static gb_csc_output csc_result(World* w, int64_t columns) {
  const gb_array indptr = *ids_result(w, columns + 1);
  return (gb_csc_output){sizeof(gb_csc_output), indptr, *ids_result(w, kRoom)};
}

static gb_status end_csc(World* w, const gb_csc_output* out, gb_status status) {
  if (status == GB_OK) w->results[w->result_count - 1].rows = out->num_edges;
  return status;
}

static gb_search_output search_result(World* w) {
  const gb_array distances = *new_result(w, kQueries, kNeighbours, GB_FLOAT32);
  return (gb_search_output){sizeof(gb_search_output), distances,
                            *new_result(w, kQueries, kNeighbours, GB_INT64)};
}

static gb_status create_context(World* w, gb_context* ctx) {
  const gb_context_options options = {sizeof options, w->room.device};
  gb_context* made = NULL;
  gb_status status = gb_context_create(&options, &made);
  if (status == GB_OK) status = gb_copy(ctx, &w->ids, new_result(w, kIds, 1, GB_INT32));
  gb_context_free(made);
  return status;
}

static gb_status create_buffer(World* w, gb_context* ctx) {
  gb_buffer* buffer = NULL;
  gb_status status = gb_buffer_create(GB_MEMORY_HOST, GB_DEVICE_CPU, 4 * kIds, &buffer);
  const gb_array middle = {gb_buffer_data(buffer), kIds, 1, .dtype = GB_INT32};
  if (status == GB_OK) status = gb_copy(ctx, &w->ids, &middle);
  if (status == GB_OK) status = gb_copy(ctx, &middle, new_result(w, kIds, 1, GB_INT32));
  gb_buffer_free(buffer);
  return status;
}

static gb_status create_graph(World* w, gb_context* ctx) {
  gb_graph* graph = NULL;
  gb_status status = gb_graph_create(ctx, &w->indptr, &w->indices, NULL, &graph);
  if (status == GB_OK) status = gb_in_degrees(ctx, graph, &w->ids, ids_result(w, kIds));
  gb_graph_free(graph);
  return status;
}

static gb_status select_columns(World* w, gb_context* ctx) {
  gb_csc_output out = csc_result(w, kIds);
  return end_csc(w, &out, gb_index_select(ctx, w->graph, &w->ids, NULL, &out));
}

static gb_status subgraph(World* w, gb_context* ctx) {
  gb_csc_output out = csc_result(w, kIds);
  return end_csc(w, &out, gb_subgraph(ctx, w->graph, &w->distinct_ids, &out));
}

static gb_status indptr_to_coo(World* w, gb_context* ctx) {
  return gb_indptr_to_coo(ctx, &w->indptr, NULL, ids_result(w, w->indices.rows));
}

static gb_status coo_to_csc(World* w, gb_context* ctx) {
  gb_csc_output out = csc_result(w, kNodes);
  return end_csc(w, &out, gb_coo_to_csc(ctx, &w->ids, &w->other_ids, kNodes, kNodes, &out));
}

static gb_status sample_with(World* w, gb_context* ctx, const gb_graph* graph,
                             const gb_sample_input* input, const gb_sample_options* options) {
  gb_array* nodes = ids_result(w, kRoom);
  gb_array* sources = ids_result(w, kRoom);
  gb_sample_output out = {sizeof out, *nodes, .sources = *sources};
  const gb_status status = gb_sample(ctx, graph, input, options, &out);
  nodes->rows = out.num_nodes;
  sources->rows = out.num_edges;
  return status;
}

static gb_status sample(World* w, gb_context* ctx) {
  const gb_hop_options hops[] = {{sizeof *hops, 3, .weights = w->weights},
                                 {sizeof *hops, 2, GB_SAMPLE_LABOR},
                                 {sizeof *hops, 2, .replace = 1},
                                 {sizeof *hops, -1}};
  const gb_sample_options options = {sizeof options, hops, COUNT(hops), .exclude_src = w->ids,
                                     .exclude_dst = w->other_ids};
  const gb_sample_input input = {sizeof input, w->ids};
  return sample_with(w, ctx, w->graph, &input, &options);
}

/* Times are below kNodes, so ids serve as the times of seeds. */
static gb_status sample_timed(World* w, gb_context* ctx) {
  const gb_hop_options hops[] = {{sizeof *hops, 3, GB_SAMPLE_LAST}, {sizeof *hops, 2}};
  const gb_sample_options options = {sizeof options, hops, COUNT(hops), .use_window = 1,
                                     .window = kNodes / 2};
  const gb_sample_input input = {sizeof input, w->ids, w->other_ids};
  return sample_with(w, ctx, w->timed, &input, &options);
}

static gb_status sample_typed_and_timed(World* w, gb_context* ctx) {
  const gb_hop_options common[] = {{sizeof *common, 2}, {sizeof *common, 1, GB_SAMPLE_LABOR}};
  const gb_hop_options own[] = {{sizeof *own, -1}, {sizeof *own, 2, .weights = w->weights}};
  const gb_relation_options relations[kRelations] = {
      {sizeof *relations, own},
      {sizeof *relations, .exclude_edge_ids = w->ids},
      {sizeof *relations, .exclude_src = w->ids, .exclude_dst = w->other_ids}};
  const gb_sample_options options = {sizeof options, common, COUNT(common), .relations = relations};
  const gb_typed_seeds seeds[] = {{sizeof *seeds, w->other_ids, w->ids, 1},
                                  {sizeof *seeds, w->ids, w->other_ids, 0}};
  const gb_sample_input input = {sizeof input, .typed_seeds = seeds, COUNT(seeds)};
  return sample_with(w, ctx, w->typed_and_timed, &input, &options);
}

static gb_status typed_subgraph_of(World* w, gb_context* ctx, const gb_graph* graph) {
  const gb_array nodes[kTypes] = {w->distinct_ids, w->distinct_ids};
  int64_t edges[kRelations];
  gb_csc_output out = csc_result(w, kRelations * (kIds + 1) - 1);
  return end_csc(w, &out, gb_typed_subgraph(ctx, graph, nodes, &out, edges));
}

static gb_status typed_subgraph(World* w, gb_context* ctx) {
  return typed_subgraph_of(w, ctx, w->typed);
}

static gb_status create_typed_and_timed(World* w, gb_context* ctx) {
  const gb_graph_options options = {sizeof options, .csc_times = w->times};
  gb_graph* timed = NULL;
  gb_graph* typed = NULL;
  gb_status status = gb_graph_create(ctx, &w->indptr, &w->indices, &options, &timed);
  if (status == GB_OK) status = create_two_types(ctx, timed, w->graph, &typed);
  gb_graph_free(timed);
  if (status == GB_OK) status = typed_subgraph_of(w, ctx, typed);
  gb_graph_free(typed);
  return status;
}

static gb_status edge_times(World* w, gb_context* ctx) {
  int32_t in_order = 0;
  return gb_edge_times(ctx, w->graph, &w->times, NULL, ids_result(w, w->times.rows), &in_order);
}

static gb_status sort_by_time(World* w, gb_context* ctx) {
  const gb_array* indices = ids_result(w, w->indices.rows);
  const gb_array* edge_ids = ids_result(w, w->indices.rows);
  return gb_sort_by_time(ctx, w->graph, &w->indices, indices, edge_ids,
                         ids_result(w, w->indices.rows));
}

static gb_status relabel(World* w, gb_context* ctx) {
  gb_array* nodes = ids_result(w, kRoom);
  const gb_array room = *nodes;
  return gb_relabel(ctx, &w->ids, &w->other_ids, &room, ids_result(w, kIds), &nodes->rows);
}

static gb_status negative_sample(World* w, gb_context* ctx) {
  const gb_array* src = ids_result(w, kIds);
  return gb_negative_sample(ctx, w->graph, NULL, src, ids_result(w, kIds));
}

static gb_status gather(World* w, gb_context* ctx) {
  return gb_gather(ctx, &w->table, &w->ids, rows_result(w));
}

static gb_status aggregate(World* w, gb_context* ctx) {
  const gb_aggregate_options options = {sizeof options, w->weights, GB_REDUCE_MEAN};
  return gb_aggregate(ctx, &w->indptr, &w->indices, &w->table, &options,
                      new_result(w, kNodes, kDims, GB_FLOAT32));
}

static gb_array* scores_result(World* w) { return new_result(w, w->weights.rows, 1, GB_FLOAT32); }

static gb_status aggregate_backward(World* w, gb_context* ctx) {
  const gb_aggregate_options options = {sizeof options, w->weights, GB_REDUCE_MAX};
  const gb_array* x_grad = new_result(w, kNodes, kDims, GB_FLOAT32);
  return gb_aggregate_backward(ctx, &w->indptr, &w->indices, &w->table, &options, &w->table, x_grad,
                               scores_result(w));
}

static gb_status edge_softmax(World* w, gb_context* ctx) {
  return gb_edge_softmax(ctx, &w->indptr, &w->weights, scores_result(w));
}

static gb_status edge_softmax_backward(World* w, gb_context* ctx) {
  return gb_edge_softmax_backward(ctx, &w->indptr, &w->weights, &w->weights, scores_result(w));
}

static gb_status attend_and_backward(World* w, gb_context* ctx) {
  gb_attention attention = {sizeof attention, w->table, .factors = w->weights};
  attention.source_scores.cols = 1;
  attention.source_scores.row_stride = kDims * sizeof(float);
  const gb_array* softmax = scores_result(w);
  const gb_array* out = new_result(w, kNodes, kDims, GB_FLOAT32);
  const gb_status status =
      gb_attend(ctx, &w->indptr, &w->indices, &w->table, &attention, softmax, out);
  if (status != GB_OK) return status;
  const gb_array* x_grad = new_result(w, kNodes, kDims, GB_FLOAT32);
  return gb_attend_backward(ctx, &w->indptr, &w->indices, &w->table, &attention, softmax, out,
                            x_grad, new_result(w, kNodes, 1, GB_FLOAT32), NULL);
}

static gb_status group_edges(World* w, gb_context* ctx) {
  const gb_group_options options = {sizeof options, kNodes, kNodes, .loops = kIds};
  const gb_array* indptr = ids_result(w, kNodes + 1);
  const gb_array* sources = ids_result(w, kIds + options.loops);
  return gb_group_edges(ctx, &w->ids, &w->other_ids, &options, indptr, sources, NULL,
                        ids_result(w, sources->rows));
}

static gb_status read_rows(World* w, gb_context* ctx) {
  return gb_store_read(ctx, w->store, &w->ids, rows_result(w));
}

static gb_status read_cached(World* w, gb_context* ctx) {
  return gb_store_read(ctx, w->cached_store, &w->other_ids, rows_result(w));
}

static gb_status preload(World* w, gb_context* ctx) {
  const gb_status status = gb_store_preload(ctx, w->cached_store, &w->ids);
  return status != GB_OK ? status : read_cached(w, ctx);
}

static gb_status open_and_read_async(World* w, gb_context* ctx) {
  gb_status status = GB_OK;
  for (gb_engine engine = 0; engine <= GB_ENGINE_MMAP && status == GB_OK; ++engine) {
    const gb_store_options options = {sizeof options, .engine = engine, .direct = engine % 2,
                                      .threads = 2,   .queue_depth = 8, .cache_bytes = 500};
    gb_store* store = NULL;
    gb_request* read = NULL;
    status = gb_store_open(w->rows_path, &options, &store);
    if (status == GB_OK) status = gb_store_read_async(ctx, store, &w->ids, rows_result(w), &read);
    if (status == GB_OK) status = gb_request_wait(read, -1);
    gb_request_free(read);
    gb_store_free(store);
  }
  return status;
}

static gb_status gather_for_store(void* world, const gb_array* ids, const gb_array* out) {
  const gb_array* table = &((World*)world)->host_table;
  for (int64_t i = 0; i < ids->rows; ++i) {
    const int64_t id = ids->dtype == GB_INT64 ? ((int64_t*)ids->data)[i] : ((int32_t*)ids->data)[i];
    memcpy((float*)out->data + i * kDims, (float*)table->data + id * kDims, sizeof(float) * kDims);
  }
  return GB_OK;
}

/* The second read of each store meets what the first has left in its caches. */
static gb_status create_stores_and_read(World* w, gb_context* ctx) {
  const int64_t shape[] = {kNodes, kDims};
  const gb_row_source sources[] = {{sizeof *sources, w->table},
                                   {sizeof *sources, .store = w->store},
                                   {sizeof *sources, .read = gather_for_store, .read_data = w,
                                    .dtype = GB_FLOAT32, .shape = shape, .ndim = 2}};
  gb_status status = GB_OK;
  for (int i = 0; i < COUNT(sources) && status == GB_OK; ++i) {
    const gb_store_options options = {
        sizeof options, .cache_bytes = 20000, .shared_cache = sources[i].store != NULL,
        .gpu_cache_bytes = w->queries.device != GB_DEVICE_CPU ? 9000 : 0};
    gb_store* store = NULL;
    status = gb_store_create(ctx, &sources[i], &options, &store);
    if (status == GB_OK) status = gb_store_read(ctx, store, &w->ids, rows_result(w));
    if (status == GB_OK) status = gb_store_read(ctx, store, &w->other_ids, rows_result(w));
    gb_store_free(store);
  }
  return status;
}

static gb_status save_aligned(World* w, gb_context* ctx) {
  gb_array strided = w->host_table;
  strided.row_stride = 4 * strided.cols--;
  return gb_save_aligned(ctx, w->target_path, &strided, NULL);
}

static gb_status search(World* w, gb_context* ctx, const gb_index* index) {
  const gb_search_options options = {sizeof options, .n_probes = 3};
  gb_search_output out = search_result(w);
  return gb_index_search(ctx, index, &w->queries, &options, &out);
}

static gb_status search_flat(World* w, gb_context* ctx) { return search(w, ctx, w->flat); }
static gb_status search_ivf(World* w, gb_context* ctx) { return search(w, ctx, w->ivf); }

static gb_status knn(World* w, gb_context* ctx) {
  gb_search_output out = search_result(w);
  return gb_knn(ctx, &w->table, &w->queries, NULL, &out);
}

static gb_status search_excluding(World* w, gb_context* ctx) {
  gb_search_options options = {sizeof options, .exclude = w->ids};
  options.exclude.rows = w->queries.rows;
  gb_search_output out = search_result(w);
  return gb_index_search(ctx, w->ivf, &w->queries, &options, &out);
}

static gb_status knn_of_store(World* w, gb_context* ctx) {
  const gb_knn_options options = {sizeof options, GB_METRIC_COSINE, .store = w->store};
  gb_search_output out = search_result(w);
  return gb_knn(ctx, NULL, &w->queries, &options, &out);
}

static gb_status knn_graph(World* w, gb_context* ctx) {
  const gb_knn_graph_options options = {sizeof options, .segments = w->segments};
  gb_csc_output out = csc_result(w, kNodes);
  return end_csc(w, &out, gb_knn_graph(ctx, &w->table, 3, &options, &out));
}

/* The table's first columns, which are few enough for a tree. */
static gb_array points_of(const World* w) {
  gb_array points = w->table;
  points.row_stride = 4 * kDims;
  points.cols = 3;
  return points;
}

static gb_status knn_by_cloud(World* w, gb_context* ctx) {
  const gb_array points = points_of(w);
  const gb_knn_options options = {sizeof options, .segments = w->segments,
                                  .query_segments = w->segments};
  const gb_array distances = *new_result(w, kNodes, 2, GB_FLOAT64);
  gb_search_output out = {sizeof out, distances, *new_result(w, kNodes, 2, GB_INT32)};
  return gb_knn(ctx, &points, &points, &options, &out);
}

static gb_status create_tree(World* w, gb_context* ctx) {
  const gb_array points = points_of(w);
  gb_array queries = points;
  queries.rows = kQueries;
  gb_search_output out = search_result(w);
  gb_index* index = NULL;
  gb_status status = gb_index_create(ctx, &points, NULL, &index);
  if (status == GB_OK) status = gb_index_search(ctx, index, &queries, NULL, &out);
  gb_index_free(index);
  return status;
}

static gb_status radius_graph(World* w, gb_context* ctx) {
  const gb_array points = points_of(w);
  const gb_radius_options options = {sizeof options, .segments = w->segments};
  gb_csc_output out = csc_result(w, kNodes);
  return end_csc(w, &out, gb_radius(ctx, &points, NULL, 0.3, &options, &out));
}

/* More rows match than the first scan looks for. */
static gb_status radius_by_scans(World* w, gb_context* ctx) {
  gb_csc_output out = csc_result(w, kQueries);
  return end_csc(w, &out, gb_radius(ctx, &w->table, &w->queries, 3.5, NULL, &out));
}

static gb_status find_segments(World* w, gb_context* ctx) {
  int64_t offsets[8] = {0};
  int64_t count = 0;
  const gb_array out = {.data = offsets, .rows = COUNT(offsets), .cols = 1, .dtype = GB_INT64};
  const gb_status status = gb_find_segments(ctx, &w->segments, &out, NULL, &count);
  return status != GB_OK ? status : gb_copy(ctx, &out, new_result(w, out.rows, 1, GB_INT64));
}

static gb_status farthest_points(World* w, gb_context* ctx) {
  const gb_array points = points_of(w);
  const gb_farthest_options options = {sizeof options, w->segments};
  const gb_status status = gb_farthest_points(ctx, &points, 3, &options, ids_result(w, 9));
  return status != GB_OK ? status : gb_farthest_points(ctx, &w->table, 3, NULL, ids_result(w, 3));
}

static gb_status walk_on(World* w, gb_context* ctx, const gb_graph* graph) {
  const gb_walk_options options = {sizeof options, 1, 0.5, 2, w->weights};
  const gb_array* nodes = new_result(w, kIds, 4, GB_INT32);
  return gb_random_walk(ctx, graph, &w->ids, &options, nodes, new_result(w, kIds, 3, GB_INT64));
}

static gb_status random_walk(World* w, gb_context* ctx) { return walk_on(w, ctx, w->graph); }

/* A graph's first biased walk sorts its columns. */
static gb_status create_graph_and_walk(World* w, gb_context* ctx) {
  gb_graph* graph = NULL;
  gb_status status = gb_graph_create(ctx, &w->indptr, &w->indices, NULL, &graph);
  if (status == GB_OK) status = walk_on(w, ctx, graph);
  gb_graph_free(graph);
  return status;
}

static gb_status create_indexes(World* w, gb_context* ctx) {
  const gb_index_options kinds[] = {
      {sizeof *kinds}, {sizeof *kinds, GB_INDEX_IVF_FLAT, .n_lists = 3, .iterations = 3}};
  gb_status status = GB_OK;
  for (int i = 0; i < COUNT(kinds) && status == GB_OK; ++i) {
    gb_index* index = NULL;
    status = gb_index_create(ctx, &w->table, &kinds[i], &index);
    if (status == GB_OK) status = search(w, ctx, index);
    gb_index_free(index);
  }
  return status;
}

static gb_status add_rows(World* w, gb_context* ctx) {
  return gb_index_add(ctx, w->changing, &w->table, NULL);
}

static gb_status remove_rows(World* w, gb_context* ctx) {
  return gb_index_remove(ctx, w->changing, &w->ids, NULL);
}

static gb_status save_index(World* w, gb_context* ctx) {
  return gb_index_save(ctx, w->ivf, w->target_path);
}

static gb_status load_index(World* w, gb_context* ctx) {
  gb_index* index = NULL;
  gb_status status = gb_index_load(ctx, w->index_path, &index);
  if (status == GB_OK) status = search(w, ctx, index);
  gb_index_free(index);
  return status;
}

static gb_status keep_batch(World* w, gb_context* ctx, const gb_batch* batch) {
  gb_batch_info info = {sizeof info};
  gb_status status = gb_batch_get_info(batch, &info);
  for (int i = 0; i < 3 && status == GB_OK; ++i) {
    const gb_array* array = i < 2 ? &info.features[i] : &info.edges;
    status = gb_copy(ctx, array, new_result(w, array->rows, array->cols, array->dtype));
  }
  return status;
}

static gb_status run_epoch(World* w, gb_context* ctx, const gb_graph* graph,
                           gb_loader_options options) {
  const gb_hop_options hop = {sizeof hop, 2};
  const gb_sample_options sampling = {sizeof sampling, &hop, 1};
  const int typed = options.num_groups > 0;
  const gb_feature features[] = {{sizeof *features, w->cached_store},
                                 {sizeof *features, .table = w->table, .type = typed}};
  options.struct_size = sizeof options;
  options.sampling = &sampling;
  options.features = features;
  options.num_features = COUNT(features);
  options.device = w->queries.device;
  options.batch_size = kIds / 2;
  gb_loader* loader = NULL;
  gb_status status =
      gb_loader_create(ctx, graph, typed ? NULL : &w->distinct_ids, &options, &loader);
  if (status == GB_OK) status = gb_loader_start(loader, 1, 0);
  gb_batch* batch = NULL;
  while (status == GB_OK && (status = gb_loader_next(loader, -1, &batch)) == GB_OK && batch) {
    status = keep_batch(w, ctx, batch);
    gb_batch_release(batch, NULL);
  }
  gb_loader_free(loader);
  return status;
}

static gb_status load_nodes(World* w, gb_context* ctx) {
  return run_epoch(w, ctx, w->graph,
                   (gb_loader_options){.induced = 1, .prefetch = 4, .threads = 4});
}

static gb_status load_pairs(World* w, gb_context* ctx) {
  const gb_loader_options pairs = {.pair_dst = w->ids, .negatives = 1, .exclude = GB_EXCLUDE_PAIRS};
  return run_epoch(w, ctx, w->graph, pairs);
}

static gb_status load_typed_nodes(World* w, gb_context* ctx) {
  const gb_typed_seeds seeds = {sizeof seeds, w->distinct_ids, .type = 1};
  const gb_loader_options options = {.induced = 1, .typed_seeds = &seeds, .num_groups = 1};
  return run_epoch(w, ctx, w->typed, options);
}

static gb_status load_timed_pairs(World* w, gb_context* ctx) {
  const gb_typed_pairs pairs = {sizeof pairs, w->distinct_ids, w->ids,
                                w->other_ids, .relation = 1,   .reverse_relation = 2};
  const gb_loader_options options = {.negatives = 0.5,
                                     .exclude = GB_EXCLUDE_PAIRS_AND_REVERSE,
                                     .typed_pairs = &pairs,
                                     .num_groups = 1};
  return run_epoch(w, ctx, w->typed_and_timed, options);
}

static gb_status load_padded(World* w, gb_context* ctx) {
  /* Too small, so that they grow. Trial samples would only repeat the sampler's allocations. */
  const int64_t shapes[] = {1, 1};
  const gb_loader_options options = {.times = w->other_ids,
                                     .pad = 1,
                                     .padded_nodes_per_hop = shapes,
                                     .padded_edges_per_hop = shapes};
  return run_epoch(w, ctx, w->timed, options);
}

#define OPERATION(function, ...) \
  { #function, function, __VA_ARGS__ }

const Operation kOperations[] = {
    OPERATION(create_context, 0),
    OPERATION(create_buffer, 0),
    OPERATION(create_graph, 0),
    OPERATION(select_columns, 1),
    OPERATION(subgraph, 1),
    OPERATION(indptr_to_coo, 1),
    OPERATION(coo_to_csc, 0),
    OPERATION(sample, 1),
    OPERATION(sample_timed, 1),
    OPERATION(sample_typed_and_timed, 1),
    OPERATION(typed_subgraph, 1),
    OPERATION(create_typed_and_timed, 0),
    OPERATION(edge_times, 0),
    OPERATION(sort_by_time, 0),
    OPERATION(relabel, 1),
    OPERATION(negative_sample, 1),
    OPERATION(gather, 1),
    OPERATION(aggregate, 1),
    OPERATION(aggregate_backward, 1),
    OPERATION(edge_softmax, 1),
    OPERATION(edge_softmax_backward, 1),
    OPERATION(attend_and_backward, 1),
    OPERATION(group_edges, 1),
    OPERATION(read_rows, 1),
    OPERATION(read_cached, 1),
    OPERATION(preload, 0),
    OPERATION(open_and_read_async, 0),
    OPERATION(create_stores_and_read, 0),
    OPERATION(save_aligned, 0),
    OPERATION(search_flat, 1),
    OPERATION(search_ivf, 1),
    OPERATION(search_excluding, 1),
    OPERATION(knn, 1),
    OPERATION(knn_of_store, 1),
    OPERATION(knn_graph, 0),
    OPERATION(knn_by_cloud, 1),
    OPERATION(create_tree, 0),
    OPERATION(radius_graph, 1),
    OPERATION(radius_by_scans, 1),
    OPERATION(find_segments, 1),
    OPERATION(farthest_points, 1),
    OPERATION(random_walk, 1),
    OPERATION(create_graph_and_walk, 0),
    OPERATION(create_indexes, 0),
    OPERATION(add_rows, .changes_index = 1),
    OPERATION(remove_rows, .changes_index = 1),
    OPERATION(save_index, 0),
    OPERATION(load_index, 0),
    OPERATION(load_nodes, 0),
    OPERATION(load_pairs, 0),
    OPERATION(load_typed_nodes, 0),
    OPERATION(load_timed_pairs, 0),
    OPERATION(load_padded, 0),
};
const int kOperationCount = COUNT(kOperations);
