/* gbcore's main job, on each back end that this machine has: from some seeds, find their
 * neighbourhood, take its induced subgraph, and fetch its feature rows from disk. Then run an
 * epoch of sampled minibatches.
 *
 * Usage: demo [FOLDER], where FOLDER has indptr.npy, indices.npy and features.npy. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "epoch.h"
#include "verify.h"

enum { kSeeds = 1024, kRepeats = 5 };

typedef struct {
  const char* name;
  gb_device device;
  gb_memory graph_memory;
  gb_memory batch_memory;
} Backend;

typedef gb_status (*ColumnsCall)(gb_context*, const gb_graph*, const gb_array*, gb_csc_output*);

static gb_status select_columns(gb_context* ctx, const gb_graph* graph, const gb_array* nodes,
                                gb_csc_output* out) {
  return gb_index_select(ctx, graph, nodes, NULL, out);
}

/* Counts, allocates, fills, and returns the result in host memory. */
static gb_csc_output timed_columns(gb_context* ctx, const gb_graph* graph, gb_memory memory,
                                   gb_array nodes, ColumnsCall call, const char* name) {
  gb_csc_output out = {sizeof out, new_array(memory, nodes.rows + 1, 1, GB_INT64)};
  check(call(ctx, graph, &nodes, &out));
  out.indices = new_array(memory, out.num_edges, 1, GB_INT64);
  check(call(ctx, graph, &nodes, &out));
  const double start = seconds();
  for (int i = 0; i < kRepeats; ++i) check(call(ctx, graph, &nodes, &out));
  const double each = (seconds() - start) / kRepeats;
  printf("  %-10s %7" PRId64 " nodes %9" PRId64 " edges %9.3f ms %9.1f M edges/s\n", name,
         nodes.rows, out.num_edges, each * 1e3, (double)out.num_edges / each / 1e6);
  out.indptr = copy_to(ctx, GB_MEMORY_HOST, out.indptr);
  out.indices = copy_to(ctx, GB_MEMORY_HOST, out.indices);
  return out;
}

static gb_array timed_rows(gb_context* ctx, const Dataset* data, gb_memory memory, gb_array nodes) {
  const gb_array rows = new_array(memory, nodes.rows, data->features.cols, data->features.dtype);
  check(gb_store_read(ctx, data->store, &nodes, &rows));
  const double start = seconds();
  check(gb_store_read(ctx, data->store, &nodes, &rows));
  const double time = seconds() - start;
  const double mib = (double)(rows.rows * rows.cols * gb_dtype_size(rows.dtype)) / (1 << 20);
  gb_store_stats stats = {sizeof stats};
  check(gb_store_get_stats(data->store, &stats));
  printf("  %-10s %7" PRId64 " rows  %9.1f MiB   %9.3f ms %9.1f MiB/s (%s)\n", "features",
         rows.rows, mib, time * 1e3, mib / time, stats.reason);
  return copy_to(ctx, GB_MEMORY_HOST, rows);
}

/* The seeds, then their other neighbours. */
static gb_array neighbourhood(const Dataset* data, gb_array seeds, gb_array neighbours) {
  gb_array nodes = new_array(GB_MEMORY_HOST, seeds.rows + neighbours.rows, 1, GB_INT64);
  char* seen = new_array(GB_MEMORY_HOST, data->indptr.rows, 1, GB_BOOL).data;
  memset(seen, 0, data->indptr.rows);
  nodes.rows = 0;
  for (int64_t i = 0; i < seeds.rows + neighbours.rows; ++i) {
    const int64_t node = i < seeds.rows ? id_at(seeds, i) : id_at(neighbours, i - seeds.rows);
    if (!seen[node]) ((int64_t*)nodes.data)[nodes.rows++] = node;
    seen[node] = 1;
  }
  return nodes;
}

static void run(const Backend* backend, const Dataset* data, gb_array seeds) {
  printf("%s\n", backend->name);
  const int mark = array_mark();
  const gb_memory memory = backend->batch_memory;
  const gb_context_options options = {.struct_size = sizeof options, .device = backend->device};
  gb_context* ctx = NULL;
  check(gb_context_create(&options, &ctx));
  const gb_array indptr = copy_to(ctx, backend->graph_memory, data->indptr);
  const gb_array indices = copy_to(ctx, backend->graph_memory, data->indices);
  gb_graph* graph = NULL;
  check(gb_graph_create(ctx, &indptr, &indices, NULL, &graph));

  const gb_csc_output around =
      timed_columns(ctx, graph, memory, copy_to(ctx, memory, seeds), select_columns, "neighbours");
  verify_neighbours(data, seeds, around.indptr, around.indices);

  const gb_array nodes = neighbourhood(data, seeds, around.indices);
  const gb_array placed_nodes = copy_to(ctx, memory, nodes);
  const gb_csc_output within =
      timed_columns(ctx, graph, memory, placed_nodes, gb_subgraph, "subgraph");
  verify_subgraph(data, nodes, within.indptr, within.indices);
  verify_rows(data, nodes, timed_rows(ctx, data, memory, placed_nodes));
  run_epoch(ctx, backend->device, graph, data, seeds);
  printf("  results checked\n");

  gb_graph_free(graph);
  gb_context_free(ctx);
  free_arrays(mark);
}

int main(int argc, char** argv) {
  static const Backend kOnCpu = {"cpu", GB_DEVICE_CPU, GB_MEMORY_HOST, GB_MEMORY_HOST};
  static const Backend kOnDevice = {"cuda, graph on the device", GB_DEVICE_CUDA, GB_MEMORY_DEVICE,
                                    GB_MEMORY_DEVICE};
  static const Backend kPinned = {"cuda, graph pinned", GB_DEVICE_CUDA, GB_MEMORY_PINNED,
                                  GB_MEMORY_DEVICE};
  gb_context* ctx = NULL;
  check(gb_context_create(NULL, &ctx));
  const Dataset data = argc > 1 ? load_dataset(ctx, argv[1]) : generate_dataset(ctx);
  const int64_t nodes = data.indptr.rows - 1;
  expect(nodes > 0, "the graph has no nodes");
  printf("%s: %" PRId64 " nodes, %" PRId64 " edges, %" PRId64 " %s features\n",
         argc > 1 ? argv[1] : "power-law graph", nodes, data.indices.rows, data.features.cols,
         gb_dtype_name(data.features.dtype));

  const gb_array seeds = new_array(GB_MEMORY_HOST, kSeeds, 1, GB_INT64);
  for (int i = 0; i < kSeeds; ++i) ((int64_t*)seeds.data)[i] = random_below(nodes);
  run(&kOnCpu, &data, seeds);
  int32_t gpus = 0;
  if (gb_cuda_device_count(&gpus) == GB_OK) {
    run(&kOnDevice, &data, seeds);
    run(&kPinned, &data, seeds);
  } else {
    printf("cuda skipped: %s\n", gb_last_error());
  }

  gb_store_free(data.store);
  gb_context_free(ctx);
  free_arrays(0);
  return 0;
}
