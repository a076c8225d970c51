#include "dataset.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { kPathBytes = 4096 };

static gb_store* open_direct(const char* path) {
  const gb_store_options options = {.struct_size = sizeof options, .direct = GB_YES};
  gb_store* store = NULL;
  check(gb_store_open(path, &options, &store));
  return store;
}

/* Maps the file, which is another way than the direct reads that this is compared with. */
static gb_array load_whole(gb_context* ctx, const char* folder, const char* name, char* path) {
  snprintf(path, kPathBytes, "%s/%s", folder, name);
  const gb_store_options options = {.struct_size = sizeof options, .engine = GB_ENGINE_MMAP};
  gb_store* store = NULL;
  gb_store_info info = {sizeof info};
  check(gb_store_open(path, &options, &store));
  check(gb_store_get_info(store, &info));
  const gb_array whole = new_array(GB_MEMORY_HOST, info.rows, info.cols, info.dtype);
  const int mark = array_mark();
  const gb_array ids = new_array(GB_MEMORY_HOST, info.rows, 1, GB_INT64);
  for (int64_t i = 0; i < ids.rows; ++i) ((int64_t*)ids.data)[i] = i;
  check(gb_store_read(ctx, store, &ids, &whole));
  free_arrays(mark);
  gb_store_free(store);
  return whole;
}

Dataset load_dataset(gb_context* ctx, const char* folder) {
  char path[kPathBytes];
  Dataset data;
  data.indptr = load_whole(ctx, folder, "indptr.npy", path);
  data.indices = load_whole(ctx, folder, "indices.npy", path);
  data.features = load_whole(ctx, folder, "features.npy", path);
  data.store = open_direct(path);
  return data;
}

/* Node v is drawn in proportion to 1 / sqrt(v), which gives degrees a power law. */
static gb_array power_law_nodes(int64_t count, int64_t nodes) {
  const gb_array ids = new_array(GB_MEMORY_HOST, count, 1, GB_INT32);
  for (int64_t i = 0; i < count; ++i) {
    const double uniform = (double)random_below(1 << 30) / (1 << 30);
    ((int32_t*)ids.data)[i] = (int32_t)(pow(uniform, 2) * (double)nodes);
  }
  return ids;
}

Dataset generate_dataset(gb_context* ctx) {
  const int64_t nodes = 250000;
  const int64_t edges = 5000000;
  const int64_t cols = 100;
  Dataset data = {new_array(GB_MEMORY_HOST, nodes + 1, 1, GB_INT64),
                  new_array(GB_MEMORY_HOST, edges, 1, GB_INT32), NULL,
                  new_array(GB_MEMORY_HOST, nodes, cols, GB_FLOAT32)};
  const gb_array src = power_law_nodes(edges, nodes);
  const gb_array dst = power_law_nodes(edges, nodes);
  gb_csc_output csc = {sizeof csc, data.indptr, data.indices};
  check(gb_coo_to_csc(ctx, &src, &dst, nodes, nodes, &csc));

  for (int64_t i = 0; i < nodes * cols; ++i) {
    ((float*)data.features.data)[i] = (float)random_below(1 << 24);
  }
  char path[kPathBytes];
  const char* folder = getenv("TMPDIR");
  snprintf(path, sizeof path, "%s/gbcore-demo-XXXXXX", folder != NULL ? folder : "/tmp");
  const int fd = mkstemp(path);
  expect(fd >= 0, "cannot create a temporary file: set TMPDIR to a writable folder");
  close(fd);
  check(gb_save_aligned(ctx, path, &data.features, NULL));
  data.store = open_direct(path);
  unlink(path);
  return data;
}
