//! The whole C API. The headers in `include/gbcore` state each item's contract.
//!
//! Structs grow with later releases, so start from `default()` and set the fields that you need.
#![allow(non_camel_case_types, missing_docs, clippy::unused_unit)]

use std::os::raw::{c_char, c_void};

#[macro_use]
mod declare;
#[cfg(test)]
mod check;

pub type gb_status = i32;
pub type gb_dtype = i32;
pub type gb_device = i32;
pub type gb_choice = i32;
pub type gb_memory = i32;
pub type gb_format = i32;
pub type gb_engine = i32;
pub type gb_metric = i32;
pub type gb_index_kind = i32;
pub type gb_sample_method = i32;
pub type gb_sample_layout = i32;
pub type gb_exclusion = i32;
pub type gb_stage = i32;
pub type gb_reduction = i32;
pub type gb_interrupt_check = Option<unsafe extern "C" fn(data: *mut c_void) -> i32>;
pub type gb_capture_allocator =
    Option<unsafe extern "C" fn(data: *mut c_void, bytes: i64) -> *mut c_void>;
pub type gb_read_rows = Option<
    unsafe extern "C" fn(
        data: *mut c_void,
        ids: *const gb_array,
        out: *const gb_array,
    ) -> gb_status,
>;
pub type Allocate<Output> = Option<unsafe extern "C" fn(out: *mut Output) -> gb_status>;

handles! { gb_context, gb_buffer, gb_graph, gb_store, gb_request, gb_index, gb_loader, gb_batch, gb_batch_part, }

constants! {
    GB_VERSION_MAJOR = 0, GB_VERSION_MINOR = 2, GB_VERSION_PATCH = 0,

    GB_OK = 0, GB_ERR_ARGUMENT = 1, GB_ERR_RANGE = 2, GB_ERR_CAPACITY = 3, GB_ERR_MEMORY = 4,
    GB_ERR_IO = 5, GB_ERR_FILE = 6, GB_ERR_NO_DEVICE = 7, GB_ERR_CUDA = 8, GB_ERR_UNSUPPORTED = 9,
    GB_ERR_TIMEOUT = 10, GB_ERR_CANCELLED = 11, GB_ERR_INTERNAL = 12,

    GB_DTYPE_NONE = 0, GB_BOOL = 1, GB_INT8 = 2, GB_INT16 = 3, GB_INT32 = 4, GB_INT64 = 5,
    GB_UINT8 = 6, GB_UINT16 = 7, GB_UINT32 = 8, GB_UINT64 = 9, GB_FLOAT16 = 10, GB_BFLOAT16 = 11,
    GB_FLOAT32 = 12, GB_FLOAT64 = 13, GB_FLOAT128 = 14, GB_COMPLEX64 = 15, GB_COMPLEX128 = 16,
    GB_COMPLEX256 = 17,

    GB_DEVICE_CPU = 0, GB_DEVICE_CUDA = 1,
    GB_AUTO = 0, GB_YES = 1, GB_NO = 2,
    GB_MEMORY_HOST = 0, GB_MEMORY_PINNED = 1, GB_MEMORY_DEVICE = 2, GB_MEMORY_MANAGED = 3,
    GB_FORMAT_AUTO = 0, GB_FORMAT_NPY = 1, GB_FORMAT_VECS = 2, GB_FORMAT_BIN = 3, GB_FORMAT_RAW = 4,
    GB_ENGINE_AUTO = 0, GB_ENGINE_IO_URING = 1, GB_ENGINE_PREAD = 2, GB_ENGINE_MMAP = 3,
    GB_METRIC_L2 = 0, GB_METRIC_IP = 1, GB_METRIC_COSINE = 2,
    GB_INDEX_FLAT = 0, GB_INDEX_IVF_FLAT = 1,
    GB_SAMPLE_UNIFORM = 0, GB_SAMPLE_LABOR = 1, GB_SAMPLE_LAST = 2,
    GB_LAYOUT_FRONTIER = 0, GB_LAYOUT_BLOCKS = 1,
    GB_EXCLUDE_NONE = 0, GB_EXCLUDE_PAIRS = 1, GB_EXCLUDE_PAIRS_AND_REVERSE = 2,
    GB_STAGE_SAMPLE = 0, GB_STAGE_FETCH = 1, GB_STAGE_CONSUME = 2,
    GB_REDUCE_SUM = 0, GB_REDUCE_MEAN = 1, GB_REDUCE_MAX = 2,
}

structs! {
    gb_array {
        data: *mut c_void, rows: i64, cols: i64, row_stride: i64, dtype: gb_dtype,
        device: gb_device, reserved: [u64; 2],
    }
    gb_context_options {
        struct_size: u64, device: gb_device, threads: i32, stream: *mut c_void, scratch_limit: i64,
    }
    gb_device_info {
        struct_size: u64, name: [c_char; 256], memory_bytes: i64, compute_capability: i32,
        multiprocessors: i32,
    }
    gb_context_stats {
        struct_size: u64, host_scratch_bytes: i64, device_scratch_bytes: i64,
        scratch_allocations: i64, kernel_launches: i64, host_waits: i64, threads: i64,
    }

    gb_graph_options {
        struct_size: u64, edge_ids: gb_array, num_src: i64, validate: gb_choice, reserved: i32,
        csc_times: gb_array, node_times: gb_array, bipartite: i32, reserved_2: i32,
    }
    gb_graph_info {
        struct_size: u64, num_src: i64, num_dst: i64, num_edges: i64, indptr: gb_array,
        indices: gb_array, edge_ids: gb_array, csc_times: gb_array, node_times: gb_array,
        bipartite: i32, num_types: i32, num_relations: i32, timed: i32,
    }
    gb_node_type { struct_size: u64, name: *const c_char, num_nodes: i64, times: gb_array, }
    gb_relation {
        struct_size: u64, name: *const c_char, graph: *const gb_graph, src_type: i32, dst_type: i32,
    }
    gb_csc_output {
        struct_size: u64, indptr: gb_array, indices: gb_array, edge_ids: gb_array, num_edges: i64,
        allocate: Allocate<gb_csc_output>, allocate_data: *mut c_void, distances: gb_array,
    }
    gb_edge_data { values: gb_array, out: gb_array, }
    gb_select_options {
        struct_size: u64, edge_data: *const gb_edge_data, num_edge_data: i32, exact_size: i32,
        max_pinned_threads: i32, reserved: i32,
    }

    gb_store_options {
        struct_size: u64, format: gb_format, dtype: gb_dtype, offset: i64, length: i64,
        shape: *const i64, row_stride: i64, ndim: i32, engine: gb_engine, direct: gb_choice,
        threads: i32, merge_gap: i64, queue_depth: i32, gpu_cache_device: gb_device,
        cache_bytes: i64, gpu_cache_bytes: i64, shared_cache: i32, reserved: i32,
    }
    gb_row_source {
        struct_size: u64, table: gb_array, store: *const gb_store, read: gb_read_rows, read_data: *mut c_void,
        read_device: gb_device, dtype: gb_dtype, shape: *const i64, ndim: i32, reserved: i32,
    }
    gb_store_info {
        struct_size: u64, rows: i64, cols: i64, dtype: gb_dtype, ndim: i32, shape: *const i64,
        big_endian: i32, fortran_order: i32,
    }
    gb_store_stats {
        struct_size: u64, engine: gb_engine, direct: i32, rows: i64, requests: i64, bytes: i64,
        reason: [c_char; 256], cache_hits: i64, cache_misses: i64, cache_bytes: i64,
        gpu_cache_hits: i64, gpu_cache_misses: i64, gpu_cache_bytes: i64,
    }
    gb_save_options { struct_size: u64, shape: *const i64, ndim: i32, reserved: i32, }

    gb_index_options {
        struct_size: u64, kind: gb_index_kind, metric: gb_metric, store: *const gb_store,
        ids: gb_array, n_lists: i64, seed: u64, train_rows: i64, iterations: i32, reserved: i32,
    }
    gb_index_info {
        struct_size: u64, kind: gb_index_kind, metric: gb_metric, dtype: gb_dtype,
        device: gb_device, rows: i64, dims: i64, id_limit: i64, bytes: i64, n_lists: i64,
        list_sizes: *const i64,
    }
    gb_search_options {
        struct_size: u64, allow: gb_array, n_probes: i64, keep_recall: i32, reserved: i32,
        exclude: gb_array, exclude_offsets: gb_array,
    }
    gb_search_output { struct_size: u64, distances: gb_array, ids: gb_array, plain_scans: i64, }
    gb_knn_options {
        struct_size: u64, metric: gb_metric, reserved: i32, store: *const gb_store, allow: gb_array,
        segments: gb_array, query_segments: gb_array, exclude: gb_array, exclude_offsets: gb_array,
    }
    gb_knn_graph_options {
        struct_size: u64, metric: gb_metric, reserved: i32, segments: gb_array,
        store: *const gb_store,
    }

    gb_radius_options {
        struct_size: u64, max_neighbors: i64, segments: gb_array, query_segments: gb_array,
    }
    gb_farthest_options { struct_size: u64, segments: gb_array, counts: gb_array, starts: gb_array, }
    gb_walk_options { struct_size: u64, seed: u64, p: f64, q: f64, weights: gb_array, }

    gb_hop_options {
        struct_size: u64, fanout: i64, method: gb_sample_method, replace: i32, weights: gb_array,
    }
    gb_relation_options {
        struct_size: u64, hops: *const gb_hop_options, exclude_edge_ids: gb_array,
        exclude_src: gb_array, exclude_dst: gb_array,
    }
    gb_sample_options {
        struct_size: u64, hops: *const gb_hop_options, num_hops: i32, layout: gb_sample_layout,
        seed: u64, disjoint: i32, reserved: i32, exclude_edge_ids: gb_array, exclude_src: gb_array,
        exclude_dst: gb_array, relations: *const gb_relation_options, strict: i32, use_window: i32,
        window: i64,
    }
    gb_typed_seeds { struct_size: u64, nodes: gb_array, times: gb_array, r#type: i32, reserved: i32, }
    gb_sample_input {
        struct_size: u64, seeds: gb_array, times: gb_array, typed_seeds: *const gb_typed_seeds,
        num_typed_seeds: i32, reserved: i32,
    }
    gb_sample_output {
        struct_size: u64, nodes: gb_array, trees: gb_array, sources: gb_array,
        destinations: gb_array, edge_ids: gb_array, indptr: gb_array, nodes_per_hop: *mut i64,
        edges_per_hop: *mut i64, num_nodes: i64, num_edges: i64, num_offsets: i64,
        allocate: Allocate<gb_sample_output>, allocate_data: *mut c_void, edges: gb_array,
    }
    gb_negative_options {
        struct_size: u64, seed: u64, sources: gb_array, reject_edges: gb_choice, reserved: i32,
        reject_loops: i32, reserved_2: i32,
    }

    gb_feature {
        struct_size: u64, store: *const gb_store, table: gb_array, per_edge: i32, reserved: i32,
        r#type: i32, relation: i32,
    }
    gb_typed_pairs {
        struct_size: u64, src: gb_array, dst: gb_array, times: gb_array,
        negative_src_weights: gb_array, negative_dst_weights: gb_array, relation: i32,
        reverse_relation: i32,
    }
    gb_loader_options {
        struct_size: u64, sampling: *const gb_sample_options, features: *const gb_feature,
        num_features: i32, device: gb_device, batch_size: i64, shuffle: gb_choice, drop_last: i32,
        rank: i32, world_size: i32, prefetch: i32, induced: i32, pair_dst: gb_array,
        negatives: f64, negatives_keep_sources: i32, reject_edges: gb_choice,
        exclude: gb_exclusion, threads: i32, negative_src_weights: gb_array,
        negative_dst_weights: gb_array, pinned_for: gb_device, any_stream: i32, times: gb_array,
        typed_seeds: *const gb_typed_seeds, typed_pairs: *const gb_typed_pairs, num_groups: i32,
        reject_loops: i32, pad: i32, reserved: i32, padded_nodes_per_hop: *const i64,
        padded_edges_per_hop: *const i64,
    }
    gb_batch_info {
        struct_size: u64, epoch: i64, number: i64, input_ids: gb_array, nodes: gb_array,
        trees: gb_array, edges: gb_array, edge_ids: gb_array, indptr: gb_array, pairs: gb_array,
        nodes_per_hop: *const i64, edges_per_hop: *const i64, features: *const gb_array,
        num_hops: i32, num_features: i32, times: gb_array, edges_per_relation: *const i64,
        inputs_per_group: *const i64, pairs_per_group: *const i64, node_mask: gb_array,
        edge_mask: gb_array,
    }
    gb_loader_stats {
        struct_size: u64, batches_per_epoch: i64, batches: i64, bytes: i64, sample_seconds: f64,
        fetch_seconds: f64, consume_seconds: f64, wait_seconds: f64, bottleneck: gb_stage,
        reserved: i32, from_gpu_cache: i64, from_gpu_memory: i64, from_host_cache: i64,
        from_host_memory: i64, from_file: i64, from_function: i64, advice: [c_char; 256],
    }

    gb_aggregate_options {
        struct_size: u64, weights: gb_array, reduce: gb_reduction, relu: i32, joined: i32, reserved: i32,
    }
    gb_attention {
        struct_size: u64, source_scores: gb_array, own_scores: gb_array, factors: gb_array,
        negative_slope: f32, first_loop_only: i32,
    }
    gb_group_options {
        struct_size: u64, num_src: i64, num_dst: i64, loops: i64, sorted: gb_choice, reserved: i32,
    }
}

functions! {
    fn gb_version() -> i32;
    fn gb_last_error() -> *const c_char;
    fn gb_last_errno() -> i32;
    fn gb_dtype_size(dtype: gb_dtype) -> i32;
    fn gb_dtype_name(dtype: gb_dtype) -> *const c_char;

    fn gb_cuda_device_count(count: *mut i32) -> gb_status;
    fn gb_cuda_get_device_info(device: gb_device, info: *mut gb_device_info) -> gb_status;
    fn gb_context_create(options: *const gb_context_options, ctx: *mut *mut gb_context) -> gb_status;
    fn gb_context_free(ctx: *mut gb_context) -> ();
    fn gb_context_set_stream(ctx: *mut gb_context, stream: *mut c_void) -> gb_status;
    fn gb_context_set_threads(ctx: *mut gb_context, threads: i32) -> gb_status;
    fn gb_context_set_scratch_limit(ctx: *mut gb_context, bytes: i64) -> gb_status;
    fn gb_context_set_interrupt(ctx: *mut gb_context, check: gb_interrupt_check, data: *mut c_void,
        interval_ms: i64) -> gb_status;
    fn gb_context_set_deferred(ctx: *mut gb_context, deferred: i32) -> gb_status;
    fn gb_context_set_capture_allocator(ctx: *mut gb_context, allocate: gb_capture_allocator,
        data: *mut c_void) -> gb_status;
    fn gb_context_synchronize(ctx: *mut gb_context) -> gb_status;
    fn gb_context_poll(ctx: *mut gb_context) -> gb_status;
    fn gb_context_trim(ctx: *mut gb_context) -> gb_status;
    fn gb_context_get_stats(ctx: *const gb_context, stats: *mut gb_context_stats) -> gb_status;

    fn gb_buffer_create(memory: gb_memory, device: gb_device, bytes: i64,
        buffer: *mut *mut gb_buffer) -> gb_status;
    fn gb_buffer_pin(data: *mut c_void, bytes: i64, buffer: *mut *mut gb_buffer) -> gb_status;
    fn gb_buffer_data(buffer: *const gb_buffer) -> *mut c_void;
    fn gb_buffer_free(buffer: *mut gb_buffer) -> ();
    fn gb_memory_kind(data: *const c_void, memory: *mut gb_memory) -> gb_status;
    fn gb_copy(ctx: *mut gb_context, from: *const gb_array, to: *const gb_array) -> gb_status;

    fn gb_graph_create(ctx: *mut gb_context, indptr: *const gb_array, indices: *const gb_array,
        options: *const gb_graph_options, graph: *mut *mut gb_graph) -> gb_status;
    fn gb_graph_free(graph: *mut gb_graph) -> ();
    fn gb_graph_get_info(graph: *const gb_graph, info: *mut gb_graph_info) -> gb_status;
    fn gb_index_select(ctx: *mut gb_context, graph: *const gb_graph, nodes: *const gb_array,
        options: *const gb_select_options, out: *mut gb_csc_output) -> gb_status;
    fn gb_subgraph(ctx: *mut gb_context, graph: *const gb_graph, nodes: *const gb_array,
        out: *mut gb_csc_output) -> gb_status;
    fn gb_in_degrees(ctx: *mut gb_context, graph: *const gb_graph, nodes: *const gb_array,
        out: *const gb_array) -> gb_status;
    fn gb_indptr_to_coo(ctx: *mut gb_context, indptr: *const gb_array, labels: *const gb_array,
        out: *const gb_array) -> gb_status;
    fn gb_coo_to_csc(ctx: *mut gb_context, src: *const gb_array, dst: *const gb_array,
        num_src: i64, num_dst: i64, out: *mut gb_csc_output) -> gb_status;

    fn gb_graph_create_typed(ctx: *mut gb_context, types: *const gb_node_type, num_types: i32,
        relations: *const gb_relation, num_relations: i32, graph: *mut *mut gb_graph) -> gb_status;
    fn gb_typed_subgraph(ctx: *mut gb_context, graph: *const gb_graph, nodes: *const gb_array,
        out: *mut gb_csc_output, edges_per_relation: *mut i64) -> gb_status;
    fn gb_edge_times(ctx: *mut gb_context, graph: *const gb_graph, edge_times: *const gb_array,
        src_times: *const gb_array, csc_times: *const gb_array, in_order: *mut i32) -> gb_status;
    fn gb_sort_by_time(ctx: *mut gb_context, graph: *const gb_graph, csc_times: *const gb_array,
        sorted_indices: *const gb_array, sorted_edge_ids: *const gb_array,
        sorted_times: *const gb_array) -> gb_status;

    fn gb_gather(ctx: *mut gb_context, table: *const gb_array, ids: *const gb_array,
        out: *const gb_array) -> gb_status;
    fn gb_store_open(path: *const c_char, options: *const gb_store_options,
        store: *mut *mut gb_store) -> gb_status;
    fn gb_store_create(ctx: *mut gb_context, source: *const gb_row_source,
        options: *const gb_store_options, store: *mut *mut gb_store) -> gb_status;
    fn gb_store_free(store: *mut gb_store) -> ();
    fn gb_store_get_info(store: *const gb_store, info: *mut gb_store_info) -> gb_status;
    fn gb_store_get_stats(store: *const gb_store, stats: *mut gb_store_stats) -> gb_status;
    fn gb_store_read(ctx: *mut gb_context, store: *const gb_store, ids: *const gb_array,
        out: *const gb_array) -> gb_status;
    fn gb_store_preload(ctx: *mut gb_context, store: *const gb_store,
        ids: *const gb_array) -> gb_status;
    fn gb_store_read_async(ctx: *mut gb_context, store: *const gb_store, ids: *const gb_array,
        out: *const gb_array, request: *mut *mut gb_request) -> gb_status;
    fn gb_request_wait(request: *mut gb_request, timeout_ms: i64) -> gb_status;
    fn gb_request_cancel(request: *mut gb_request) -> gb_status;
    fn gb_request_free(request: *mut gb_request) -> ();
    fn gb_save_aligned(ctx: *mut gb_context, path: *const c_char, array: *const gb_array,
        options: *const gb_save_options) -> gb_status;

    fn gb_index_create(ctx: *mut gb_context, data: *const gb_array,
        options: *const gb_index_options, index: *mut *mut gb_index) -> gb_status;
    fn gb_index_free(index: *mut gb_index) -> ();
    fn gb_index_get_info(index: *const gb_index, info: *mut gb_index_info) -> gb_status;
    fn gb_index_search(ctx: *mut gb_context, index: *const gb_index, queries: *const gb_array,
        options: *const gb_search_options, out: *mut gb_search_output) -> gb_status;
    fn gb_index_add(ctx: *mut gb_context, index: *mut gb_index, rows: *const gb_array,
        ids: *const gb_array) -> gb_status;
    fn gb_index_remove(ctx: *mut gb_context, index: *mut gb_index, ids: *const gb_array,
        removed: *mut i64) -> gb_status;
    fn gb_index_save(ctx: *mut gb_context, index: *const gb_index,
        path: *const c_char) -> gb_status;
    fn gb_index_load(ctx: *mut gb_context, path: *const c_char,
        index: *mut *mut gb_index) -> gb_status;
    fn gb_knn(ctx: *mut gb_context, data: *const gb_array, queries: *const gb_array,
        options: *const gb_knn_options, out: *mut gb_search_output) -> gb_status;
    fn gb_knn_graph(ctx: *mut gb_context, data: *const gb_array, k: i64,
        options: *const gb_knn_graph_options, out: *mut gb_csc_output) -> gb_status;

    fn gb_radius(ctx: *mut gb_context, data: *const gb_array, queries: *const gb_array, radius: f64,
        options: *const gb_radius_options, out: *mut gb_csc_output) -> gb_status;
    fn gb_find_segments(ctx: *mut gb_context, batch: *const gb_array, segments: *const gb_array,
        labels: *const gb_array, num_segments: *mut i64) -> gb_status;
    fn gb_farthest_points(ctx: *mut gb_context, data: *const gb_array, count: i64,
        options: *const gb_farthest_options, out: *const gb_array) -> gb_status;
    fn gb_random_walk(ctx: *mut gb_context, graph: *const gb_graph, starts: *const gb_array,
        options: *const gb_walk_options, nodes: *const gb_array,
        edge_ids: *const gb_array) -> gb_status;

    fn gb_sample(ctx: *mut gb_context, graph: *const gb_graph, input: *const gb_sample_input,
        options: *const gb_sample_options, out: *mut gb_sample_output) -> gb_status;
    fn gb_relabel(ctx: *mut gb_context, seeds: *const gb_array, ids: *const gb_array,
        nodes: *const gb_array, local: *const gb_array, num_nodes: *mut i64) -> gb_status;
    fn gb_negative_sample(ctx: *mut gb_context, graph: *const gb_graph,
        options: *const gb_negative_options, src: *const gb_array,
        dst: *const gb_array) -> gb_status;

    fn gb_loader_create(ctx: *mut gb_context, graph: *const gb_graph, seeds: *const gb_array,
        options: *const gb_loader_options, loader: *mut *mut gb_loader) -> gb_status;
    fn gb_loader_free(loader: *mut gb_loader) -> ();
    fn gb_loader_start(loader: *mut gb_loader, epoch: i64, first_batch: i64) -> gb_status;
    fn gb_loader_stop(loader: *mut gb_loader) -> gb_status;
    fn gb_loader_next(loader: *mut gb_loader, timeout_ms: i64,
        batch: *mut *mut gb_batch) -> gb_status;
    fn gb_loader_get_stats(loader: *const gb_loader, stats: *mut gb_loader_stats) -> gb_status;
    fn gb_batch_get_info(batch: *const gb_batch, info: *mut gb_batch_info) -> gb_status;
    fn gb_batch_detach(batch: *mut gb_batch, array: *const gb_array,
        part: *mut *mut gb_batch_part) -> gb_status;
    fn gb_batch_part_release(part: *mut gb_batch_part, stream: *mut c_void) -> ();
    fn gb_batch_release(batch: *mut gb_batch, stream: *mut c_void) -> ();

    fn gb_aggregate(ctx: *mut gb_context, indptr: *const gb_array, indices: *const gb_array,
        x: *const gb_array, options: *const gb_aggregate_options, out: *const gb_array) -> gb_status;
    fn gb_aggregate_backward(ctx: *mut gb_context, indptr: *const gb_array, indices: *const gb_array,
        x: *const gb_array, options: *const gb_aggregate_options, out_grad: *const gb_array,
        x_grad: *const gb_array, weights_grad: *const gb_array) -> gb_status;
    fn gb_edge_softmax(ctx: *mut gb_context, indptr: *const gb_array, scores: *const gb_array,
        out: *const gb_array) -> gb_status;
    fn gb_edge_softmax_backward(ctx: *mut gb_context, indptr: *const gb_array, out: *const gb_array,
        out_grad: *const gb_array, scores_grad: *const gb_array) -> gb_status;
    fn gb_attend(ctx: *mut gb_context, indptr: *const gb_array, indices: *const gb_array,
        x: *const gb_array, attention: *const gb_attention, softmax: *const gb_array,
        out: *const gb_array) -> gb_status;
    fn gb_attend_backward(ctx: *mut gb_context, indptr: *const gb_array, indices: *const gb_array,
        x: *const gb_array, attention: *const gb_attention, softmax: *const gb_array,
        out_grad: *const gb_array, x_grad: *const gb_array, source_grad: *const gb_array,
        own_grad: *const gb_array) -> gb_status;
    fn gb_group_edges(ctx: *mut gb_context, src: *const gb_array, dst: *const gb_array,
        options: *const gb_group_options, indptr: *const gb_array, sources: *const gb_array,
        destinations: *const gb_array, edge_ids: *const gb_array) -> gb_status;
}
