/* The headers of release 0.1, joined and without their comments. */
#include <stdint.h>
#ifndef GBCORE_BASE_H
#define GBCORE_BASE_H 
#ifndef GB_API
#ifdef __cplusplus
#define GB_API extern "C" __attribute__((visibility("default")))
#else
#define GB_API __attribute__((visibility("default")))
#endif
#endif
#define GB_VERSION_MAJOR 0
#define GB_VERSION_MINOR 1
#define GB_VERSION_PATCH 0
GB_API int32_t gb_version(void);
typedef int32_t gb_status;
enum {
  GB_OK = 0,
  GB_ERR_ARGUMENT = 1,
  GB_ERR_RANGE = 2,
  GB_ERR_CAPACITY = 3,
  GB_ERR_MEMORY = 4,
  GB_ERR_IO = 5,
  GB_ERR_FILE = 6,
  GB_ERR_NO_DEVICE = 7,
  GB_ERR_CUDA = 8,
  GB_ERR_UNSUPPORTED = 9,
  GB_ERR_TIMEOUT = 10,
  GB_ERR_CANCELLED = 11,
  GB_ERR_INTERNAL = 12
};
GB_API const char* gb_last_error(void);
GB_API int32_t gb_last_errno(void);
typedef int32_t gb_dtype;
enum {
  GB_DTYPE_NONE = 0,
  GB_BOOL = 1,
  GB_INT8 = 2,
  GB_INT16 = 3,
  GB_INT32 = 4,
  GB_INT64 = 5,
  GB_UINT8 = 6,
  GB_UINT16 = 7,
  GB_UINT32 = 8,
  GB_UINT64 = 9,
  GB_FLOAT16 = 10,
  GB_BFLOAT16 = 11,
  GB_FLOAT32 = 12,
  GB_FLOAT64 = 13,
  GB_FLOAT128 = 14,
  GB_COMPLEX64 = 15,
  GB_COMPLEX128 = 16,
  GB_COMPLEX256 = 17
};
GB_API int32_t gb_dtype_size(gb_dtype dtype);
GB_API const char* gb_dtype_name(gb_dtype dtype);
typedef int32_t gb_device;
enum { GB_DEVICE_CPU = 0, GB_DEVICE_CUDA = 1 };
typedef struct gb_array {
  void* data;
  int64_t rows;
  int64_t cols;
  int64_t row_stride;
  gb_dtype dtype;
  gb_device device;
  uint64_t reserved[2];
} gb_array;
typedef int32_t gb_choice;
enum { GB_AUTO = 0, GB_YES = 1, GB_NO = 2 };
#endif
#ifndef GBCORE_CONTEXT_H
#define GBCORE_CONTEXT_H 
typedef struct gb_context gb_context;
typedef struct gb_context_options {
  uint64_t struct_size;
  gb_device device;
  int32_t threads;
  void* stream;
  int64_t scratch_limit;
} gb_context_options;
typedef struct gb_context_stats {
  uint64_t struct_size;
  int64_t host_scratch_bytes;
  int64_t device_scratch_bytes;
  int64_t scratch_allocations;
  int64_t kernel_launches;
  int64_t host_waits;
} gb_context_stats;
GB_API gb_status gb_cuda_device_count(int32_t* count);
typedef struct gb_device_info {
  uint64_t struct_size;
  char name[256];
  int64_t memory_bytes;
  int32_t compute_capability;
  int32_t multiprocessors;
} gb_device_info;
GB_API gb_status gb_cuda_get_device_info(gb_device device, gb_device_info* info);
GB_API gb_status gb_context_create(const gb_context_options* options, gb_context** ctx);
GB_API void gb_context_free(gb_context* ctx);
GB_API gb_status gb_context_set_stream(gb_context* ctx, void* stream);
GB_API gb_status gb_context_set_threads(gb_context* ctx, int32_t threads);
GB_API gb_status gb_context_set_scratch_limit(gb_context* ctx, int64_t bytes);
typedef int32_t (*gb_interrupt_check)(void* data);
GB_API gb_status gb_context_set_interrupt(gb_context* ctx, gb_interrupt_check check, void* data,
                                          int64_t interval_ms);
GB_API gb_status gb_context_set_deferred(gb_context* ctx, int32_t deferred);
GB_API gb_status gb_context_synchronize(gb_context* ctx);
GB_API gb_status gb_context_trim(gb_context* ctx);
GB_API gb_status gb_context_get_stats(const gb_context* ctx, gb_context_stats* stats);
#endif
#ifndef GBCORE_MEMORY_H
#define GBCORE_MEMORY_H 
typedef int32_t gb_memory;
enum {
  GB_MEMORY_HOST = 0,
  GB_MEMORY_PINNED = 1,
  GB_MEMORY_DEVICE = 2,
  GB_MEMORY_MANAGED = 3
};
typedef struct gb_buffer gb_buffer;
GB_API gb_status gb_buffer_create(gb_memory memory, gb_device device, int64_t bytes,
                                  gb_buffer** buffer);
GB_API gb_status gb_buffer_pin(void* data, int64_t bytes, gb_buffer** buffer);
GB_API void* gb_buffer_data(const gb_buffer* buffer);
GB_API void gb_buffer_free(gb_buffer* buffer);
GB_API gb_status gb_memory_kind(const void* data, gb_memory* memory);
GB_API gb_status gb_copy(gb_context* ctx, const gb_array* from, const gb_array* to);
#endif
#ifndef GBCORE_GRAPH_H
#define GBCORE_GRAPH_H 
typedef struct gb_graph gb_graph;
typedef struct gb_graph_options {
  uint64_t struct_size;
  gb_array edge_ids;
  int64_t num_src;
  gb_choice validate;
  int32_t reserved;
} gb_graph_options;
typedef struct gb_graph_info {
  uint64_t struct_size;
  int64_t num_src;
  int64_t num_dst;
  int64_t num_edges;
  gb_array indptr;
  gb_array indices;
  gb_array edge_ids;
} gb_graph_info;
GB_API gb_status gb_graph_create(gb_context* ctx, const gb_array* indptr, const gb_array* indices,
                                 const gb_graph_options* options, gb_graph** graph);
GB_API void gb_graph_free(gb_graph* graph);
GB_API gb_status gb_graph_get_info(const gb_graph* graph, gb_graph_info* info);
typedef struct gb_csc_output {
  uint64_t struct_size;
  gb_array indptr;
  gb_array indices;
  gb_array edge_ids;
  int64_t num_edges;
} gb_csc_output;
typedef struct gb_edge_data {
  gb_array values;
  gb_array out;
} gb_edge_data;
typedef struct gb_select_options {
  uint64_t struct_size;
  const gb_edge_data* edge_data;
  int32_t num_edge_data;
  int32_t exact_size;
  int32_t max_pinned_threads;
  int32_t reserved;
} gb_select_options;
GB_API gb_status gb_index_select(gb_context* ctx, const gb_graph* graph, const gb_array* nodes,
                                 const gb_select_options* options, gb_csc_output* out);
GB_API gb_status gb_subgraph(gb_context* ctx, const gb_graph* graph, const gb_array* nodes,
                             gb_csc_output* out);
GB_API gb_status gb_in_degrees(gb_context* ctx, const gb_graph* graph, const gb_array* nodes,
                               const gb_array* out);
GB_API gb_status gb_indptr_to_coo(gb_context* ctx, const gb_array* indptr, const gb_array* labels,
                                  const gb_array* out);
GB_API gb_status gb_coo_to_csc(gb_context* ctx, const gb_array* src, const gb_array* dst,
                               int64_t num_src, int64_t num_dst, gb_csc_output* out);
#endif
#ifndef GBCORE_FEATURES_H
#define GBCORE_FEATURES_H 
GB_API gb_status gb_gather(gb_context* ctx, const gb_array* table, const gb_array* ids,
                           const gb_array* out);
typedef struct gb_store gb_store;
typedef struct gb_request gb_request;
typedef int32_t gb_format;
enum {
  GB_FORMAT_AUTO = 0,
  GB_FORMAT_NPY = 1,
  GB_FORMAT_VECS = 2,
  GB_FORMAT_BIN = 3,
  GB_FORMAT_RAW = 4
};
typedef int32_t gb_engine;
enum {
  GB_ENGINE_AUTO = 0,
  GB_ENGINE_IO_URING = 1,
  GB_ENGINE_PREAD = 2,
  GB_ENGINE_MMAP = 3
};
typedef struct gb_store_options {
  uint64_t struct_size;
  gb_format format;
  gb_dtype dtype;
  int64_t offset;
  int64_t length;
  const int64_t* shape;
  int64_t row_stride;
  int32_t ndim;
  gb_engine engine;
  gb_choice direct;
  int32_t threads;
  int64_t merge_gap;
  int32_t queue_depth;
  gb_device gpu_cache_device;
  int64_t cache_bytes;
  int64_t gpu_cache_bytes;
} gb_store_options;
typedef struct gb_store_info {
  uint64_t struct_size;
  int64_t rows;
  int64_t cols;
  gb_dtype dtype;
  int32_t ndim;
  const int64_t* shape;
  int32_t big_endian;
  int32_t fortran_order;
} gb_store_info;
typedef struct gb_store_stats {
  uint64_t struct_size;
  gb_engine engine;
  int32_t direct;
  int64_t rows;
  int64_t requests;
  int64_t bytes;
  char reason[256];
  int64_t cache_hits;
  int64_t cache_misses;
  int64_t cache_bytes;
  int64_t gpu_cache_hits;
  int64_t gpu_cache_misses;
  int64_t gpu_cache_bytes;
} gb_store_stats;
GB_API gb_status gb_store_open(const char* path, const gb_store_options* options, gb_store** store);
GB_API void gb_store_free(gb_store* store);
GB_API gb_status gb_store_get_info(const gb_store* store, gb_store_info* info);
GB_API gb_status gb_store_get_stats(const gb_store* store, gb_store_stats* stats);
GB_API gb_status gb_store_read(gb_context* ctx, const gb_store* store, const gb_array* ids,
                               const gb_array* out);
GB_API gb_status gb_store_preload(gb_context* ctx, const gb_store* store, const gb_array* ids);
GB_API gb_status gb_store_read_async(gb_context* ctx, const gb_store* store, const gb_array* ids,
                                     const gb_array* out, gb_request** request);
GB_API gb_status gb_request_wait(gb_request* request, int64_t timeout_ms);
GB_API gb_status gb_request_cancel(gb_request* request);
GB_API void gb_request_free(gb_request* request);
typedef struct gb_save_options {
  uint64_t struct_size;
  const int64_t* shape;
  int32_t ndim;
  int32_t reserved;
} gb_save_options;
GB_API gb_status gb_save_aligned(gb_context* ctx, const char* path, const gb_array* array,
                                 const gb_save_options* options);
#endif
#ifndef GBCORE_KNN_H
#define GBCORE_KNN_H 
typedef int32_t gb_metric;
enum {
  GB_METRIC_L2 = 0,
  GB_METRIC_IP = 1,
  GB_METRIC_COSINE = 2
};
typedef int32_t gb_index_kind;
enum {
  GB_INDEX_FLAT = 0,
  GB_INDEX_IVF_FLAT = 1
};
typedef struct gb_index gb_index;
typedef struct gb_index_options {
  uint64_t struct_size;
  gb_index_kind kind;
  gb_metric metric;
  const gb_store* store;
  gb_array ids;
  int64_t n_lists;
  uint64_t seed;
  int64_t train_rows;
  int32_t iterations;
  int32_t reserved;
} gb_index_options;
typedef struct gb_index_info {
  uint64_t struct_size;
  gb_index_kind kind;
  gb_metric metric;
  gb_dtype dtype;
  gb_device device;
  int64_t rows;
  int64_t dims;
  int64_t id_limit;
  int64_t bytes;
  int64_t n_lists;
  const int64_t* list_sizes;
} gb_index_info;
typedef struct gb_search_options {
  uint64_t struct_size;
  gb_array allow;
  int64_t n_probes;
} gb_search_options;
typedef struct gb_search_output {
  uint64_t struct_size;
  gb_array distances;
  gb_array ids;
  int64_t plain_scans;
} gb_search_output;
GB_API gb_status gb_index_create(gb_context* ctx, const gb_array* data,
                                 const gb_index_options* options, gb_index** index);
GB_API void gb_index_free(gb_index* index);
GB_API gb_status gb_index_get_info(const gb_index* index, gb_index_info* info);
GB_API gb_status gb_index_search(gb_context* ctx, const gb_index* index, const gb_array* queries,
                                 const gb_search_options* options, gb_search_output* out);
GB_API gb_status gb_index_add(gb_context* ctx, gb_index* index, const gb_array* rows,
                              const gb_array* ids);
GB_API gb_status gb_index_remove(gb_context* ctx, gb_index* index, const gb_array* ids,
                                 int64_t* removed);
GB_API gb_status gb_index_save(gb_context* ctx, const gb_index* index, const char* path);
GB_API gb_status gb_index_load(gb_context* ctx, const char* path, gb_index** index);
typedef struct gb_knn_options {
  uint64_t struct_size;
  gb_metric metric;
  int32_t reserved;
  const gb_store* store;
  gb_array allow;
} gb_knn_options;
GB_API gb_status gb_knn(gb_context* ctx, const gb_array* data, const gb_array* queries,
                        const gb_knn_options* options, gb_search_output* out);
typedef struct gb_knn_graph_options {
  uint64_t struct_size;
  gb_metric metric;
  int32_t reserved;
  gb_array segments;
} gb_knn_graph_options;
GB_API gb_status gb_knn_graph(gb_context* ctx, const gb_array* data, int64_t k,
                              const gb_knn_graph_options* options, gb_csc_output* out);
#endif
#ifndef GBCORE_SAMPLE_H
#define GBCORE_SAMPLE_H 
typedef int32_t gb_sample_method;
enum {
  GB_SAMPLE_UNIFORM = 0,
  GB_SAMPLE_LABOR = 1
};
typedef struct gb_hop_options {
  uint64_t struct_size;
  int64_t fanout;
  gb_sample_method method;
  int32_t replace;
  gb_array weights;
} gb_hop_options;
typedef int32_t gb_sample_layout;
enum {
  GB_LAYOUT_FRONTIER = 0,
  GB_LAYOUT_BLOCKS = 1
};
typedef struct gb_sample_options {
  uint64_t struct_size;
  const gb_hop_options* hops;
  int32_t num_hops;
  gb_sample_layout layout;
  uint64_t seed;
  int32_t disjoint;
  int32_t reserved;
  gb_array exclude_edge_ids;
  gb_array exclude_src;
  gb_array exclude_dst;
} gb_sample_options;
typedef struct gb_sample_input {
  uint64_t struct_size;
  gb_array seeds;
} gb_sample_input;
typedef struct gb_sample_output {
  uint64_t struct_size;
  gb_array nodes;
  gb_array trees;
  gb_array sources;
  gb_array destinations;
  gb_array edge_ids;
  gb_array indptr;
  int64_t* nodes_per_hop;
  int64_t* edges_per_hop;
  int64_t num_nodes;
  int64_t num_edges;
  int64_t num_offsets;
} gb_sample_output;
GB_API gb_status gb_sample(gb_context* ctx, const gb_graph* graph, const gb_sample_input* input,
                           const gb_sample_options* options, gb_sample_output* out);
GB_API gb_status gb_relabel(gb_context* ctx, const gb_array* seeds, const gb_array* ids,
                            const gb_array* nodes, const gb_array* local, int64_t* num_nodes);
typedef struct gb_negative_options {
  uint64_t struct_size;
  uint64_t seed;
  gb_array sources;
  gb_choice reject_edges;
  int32_t reserved;
} gb_negative_options;
GB_API gb_status gb_negative_sample(gb_context* ctx, const gb_graph* graph,
                                    const gb_negative_options* options, const gb_array* src,
                                    const gb_array* dst);
#endif
#ifndef GBCORE_LOADER_H
#define GBCORE_LOADER_H 
typedef struct gb_loader gb_loader;
typedef struct gb_batch gb_batch;
typedef struct gb_feature {
  uint64_t struct_size;
  const gb_store* store;
  gb_array table;
  int32_t per_edge;
  int32_t reserved;
} gb_feature;
typedef int32_t gb_exclusion;
enum {
  GB_EXCLUDE_NONE = 0,
  GB_EXCLUDE_PAIRS = 1,
  GB_EXCLUDE_PAIRS_AND_REVERSE = 2
};
typedef struct gb_loader_options {
  uint64_t struct_size;
  const gb_sample_options* sampling;
  const gb_feature* features;
  int32_t num_features;
  gb_device device;
  int64_t batch_size;
  gb_choice shuffle;
  int32_t drop_last;
  int32_t rank;
  int32_t world_size;
  int32_t prefetch;
  int32_t induced;
  gb_array pair_dst;
  double negatives;
  int32_t negatives_keep_sources;
  gb_choice reject_edges;
  gb_exclusion exclude;
  int32_t threads;
  gb_array negative_src_weights;
  gb_array negative_dst_weights;
} gb_loader_options;
typedef struct gb_batch_info {
  uint64_t struct_size;
  int64_t epoch;
  int64_t number;
  gb_array input_ids;
  gb_array nodes;
  gb_array trees;
  gb_array edges;
  gb_array edge_ids;
  gb_array indptr;
  gb_array pairs;
  const int64_t* nodes_per_hop;
  const int64_t* edges_per_hop;
  const gb_array* features;
  int32_t num_hops;
  int32_t num_features;
} gb_batch_info;
typedef int32_t gb_stage;
enum { GB_STAGE_SAMPLE = 0, GB_STAGE_FETCH = 1, GB_STAGE_CONSUME = 2 };
typedef struct gb_loader_stats {
  uint64_t struct_size;
  int64_t batches_per_epoch;
  int64_t batches;
  int64_t bytes;
  double sample_seconds;
  double fetch_seconds;
  double consume_seconds;
  double wait_seconds;
  gb_stage bottleneck;
  int32_t reserved;
} gb_loader_stats;
GB_API gb_status gb_loader_create(gb_context* ctx, const gb_graph* graph, const gb_array* seeds,
                                  const gb_loader_options* options, gb_loader** loader);
GB_API void gb_loader_free(gb_loader* loader);
GB_API gb_status gb_loader_start(gb_loader* loader, int64_t epoch, int64_t first_batch);
GB_API gb_status gb_loader_stop(gb_loader* loader);
GB_API gb_status gb_loader_next(gb_loader* loader, int64_t timeout_ms, gb_batch** batch);
GB_API gb_status gb_loader_get_stats(const gb_loader* loader, gb_loader_stats* stats);
GB_API gb_status gb_batch_get_info(const gb_batch* batch, gb_batch_info* info);
GB_API void gb_batch_release(gb_batch* batch, void* stream);
#endif
