#include "epoch.h"

#include <inttypes.h>
#include <stdio.h>

#include "verify.h"

static void verify_batch(gb_context* ctx, const Dataset* data, const gb_batch_info* batch) {
  const int mark = array_mark();
  const gb_array nodes = copy_to(ctx, GB_MEMORY_HOST, batch->nodes);
  verify_sample(data, nodes, copy_to(ctx, GB_MEMORY_HOST, batch->edges),
                copy_to(ctx, GB_MEMORY_HOST, batch->edge_ids));
  verify_rows(data, nodes, copy_to(ctx, GB_MEMORY_HOST, batch->features[0]));
  free_arrays(mark);
}

/* Half of the rows are cached in host memory, and a fifth on any GPU. */
static gb_store* behind_caches(gb_context* ctx, gb_device device, const Dataset* data) {
  const gb_array* x = &data->features;
  const int64_t bytes = x->rows * x->cols * gb_dtype_size(x->dtype);
  const gb_row_source source = {sizeof source, .store = data->store};
  const gb_store_options options = {sizeof options, .gpu_cache_device = device,
                                    .cache_bytes = bytes / 2,
                                    .gpu_cache_bytes = device == GB_DEVICE_CPU ? 0 : bytes / 5};
  gb_store* store = NULL;
  check(gb_store_create(ctx, &source, &options, &store));
  return store;
}

static void print_origins(const gb_loader_stats* stats) {
  const double mib = 1 << 20;
  printf("  %-10s %.1f MiB from the GPU's cache, %.1f from the host's, %.1f from the file\n", "",
         (double)stats->from_gpu_cache / mib, (double)stats->from_host_cache / mib,
         (double)(stats->from_file + stats->from_host_memory) / mib);
}

void run_epoch(gb_context* ctx, gb_device device, const gb_graph* graph, const Dataset* data,
               gb_array seeds) {
  const gb_hop_options hops[] = {{sizeof hops[0], .fanout = 10}, {sizeof hops[0], .fanout = 5}};
  const gb_sample_options sampling = {sizeof sampling, hops, .num_hops = 2};
  gb_store* cached = behind_caches(ctx, device, data);
  const gb_feature feature = {sizeof feature, cached};
  const gb_loader_options options = {sizeof options,    &sampling,        &feature,
                                     .num_features = 1, .device = device, .batch_size = 128,
                                     .prefetch = 4};
  gb_loader* loader = NULL;
  check(gb_loader_create(ctx, graph, &seeds, &options, &loader));
  check(gb_loader_start(loader, 0, 0));
  int64_t rows = 0;
  for (;;) {
    gb_batch* batch = NULL;
    check(gb_loader_next(loader, -1, &batch));
    if (batch == NULL) break;
    gb_batch_info info = {sizeof info};
    check(gb_batch_get_info(batch, &info));
    verify_batch(ctx, data, &info);
    rows += info.nodes.rows;
    gb_batch_release(batch, NULL);
  }
  gb_loader_stats stats = {sizeof stats};
  check(gb_loader_get_stats(loader, &stats));
  printf("  %-10s %7" PRId64 " rows  %9" PRId64
         " batches; each took %.3f ms to sample and %.3f to fetch\n",
         "epoch", rows, stats.batches, 1e3 * stats.sample_seconds / (double)stats.batches,
         1e3 * stats.fetch_seconds / (double)stats.batches);
  print_origins(&stats);
  gb_loader_free(loader);
  gb_store_free(cached);
}
