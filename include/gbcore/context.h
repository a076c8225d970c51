/* A context says where calls run, and holds their stream, thread count and scratch memory.
 *
 * It serves one thread at a time: any thread may use it, but no two calls that take it may overlap.
 * Calls on different contexts may. A CPU context makes no CUDA call, so it survives fork.
 *
 * On a CUDA context, work is ordered on the context's stream. Graphs and tables must be in device,
 * pinned or managed memory. Ids and outputs may also be pageable: they are then copied through
 * scratch memory. A call returns when its results are complete, except in deferred mode.
 *
 * Besides the errors that each function names, all those here that return a status can give:
 * GB_ERR_ARGUMENT: a pointer is NULL where that has no stated meaning, or a struct_size is not set.
 * GB_ERR_MEMORY: an allocation failed.
 * GB_ERR_CUDA: a CUDA call failed. */
#ifndef GBCORE_CONTEXT_H
#define GBCORE_CONTEXT_H

#include "gbcore/base.h"

typedef struct gb_context gb_context;

/* The default for `threads` is the number of CPUs that the calling thread may run on, or the CPU
 * quota of the process's control groups, rounded up, if that is less. The quota is read once. */
typedef struct gb_context_options {
  uint64_t struct_size;
  gb_device device;
  int32_t threads;       /* host threads per call, up to 1024; 0: the default */
  void* stream;          /* a borrowed cudaStream_t of `device`; NULL: the legacy default stream */
  int64_t scratch_limit; /* most scratch bytes per call, on host and device each; 0: no limit */
} gb_context_options;

typedef struct gb_context_stats {
  uint64_t struct_size;
  int64_t host_scratch_bytes; /* held now */
  int64_t device_scratch_bytes;
  int64_t scratch_allocations; /* these three count from the context's creation */
  int64_t kernel_launches;     /* a library sort counts as one */
  int64_t host_waits;
  int64_t threads; /* host threads per call, with the default worked out */
} gb_context_stats;

/* Sets *count to the number of usable GPUs. Any thread may call it at any time.
 * GB_ERR_NO_DEVICE: there is none; *count is 0 and the message says why. */
GB_API gb_status gb_cuda_device_count(int32_t* count);

typedef struct gb_device_info {
  uint64_t struct_size;
  char name[256];
  int64_t memory_bytes;
  int32_t compute_capability; /* 90 for 9.0 */
  int32_t multiprocessors;
} gb_device_info;

/* Fills the caller's `info`. Any thread may call it at any time.
 * GB_ERR_ARGUMENT: `device` is not a GPU.
 * GB_ERR_NO_DEVICE: that GPU is absent. */
GB_API gb_status gb_cuda_get_device_info(gb_device device, gb_device_info* info);

/* Sets *ctx to a new context, which the caller frees, or to NULL if it fails. The options are
 * copied, and NULL gives a CPU context. Any thread may call it at any time.
 * GB_ERR_ARGUMENT: an option is negative or too large, or a CPU context is given a stream.
 * GB_ERR_NO_DEVICE: the GPU asked for is absent.
 * GB_ERR_UNSUPPORTED: the options set a field that this version lacks. */
GB_API gb_status gb_context_create(const gb_context_options* options, gb_context** ctx);

/* Waits for the context's deferred work, whose faults are dropped, and frees its scratch memory.
 * The stream stays the caller's, and handles that were made with the context stay valid. */
GB_API void gb_context_free(gb_context* ctx);

/* Orders later calls on `stream`, which first waits for this context's deferred work. The stream is
 * borrowed, and must exist during each of those calls.
 * GB_ERR_ARGUMENT: a CPU context is given a stream other than NULL. */
GB_API gb_status gb_context_set_stream(gb_context* ctx, void* stream);

/* These two take the values of the options with the same names. Scratch memory that is held beyond
 * a new limit is freed.
 * GB_ERR_ARGUMENT: the value is negative, or `threads` is above 1024; the setting is as it was. */
GB_API gb_status gb_context_set_threads(gb_context* ctx, int32_t threads);
GB_API gb_status gb_context_set_scratch_limit(gb_context* ctx, int64_t bytes);

typedef int32_t (*gb_interrupt_check)(void* data);

/* Has long calls on this context run check(data) on the calling thread, at most once in
 * `interval_ms`, between pieces of their work. If it returns nonzero, the call ends with
 * GB_ERR_CANCELLED: its outputs are unspecified, and no handle or file has changed. A GPU first
 * finishes what is queued. The check may call gbcore on another context, but must not fork.
 * NULL, the default, checks nothing. `data` is borrowed until the check is replaced or the context
 * is freed.
 * GB_ERR_ARGUMENT: `interval_ms` is negative. */
GB_API gb_status gb_context_set_interrupt(gb_context* ctx, gb_interrupt_check check, void* data,
                                          int64_t interval_ms);

/* In deferred mode, gb_gather, a gb_index_select with `exact_size` and the calls of aggregate.h
 * return once their work is queued, unless one of their arrays is pageable. Their arrays must stay
 * valid until the stream has passed that work, and gb_context_synchronize reports their faults. A
 * CPU context never defers.
 *
 * Deferred calls may be captured into a CUDA graph. The context must be made before the capture and
 * outlive the graph, whose replays report their faults to it. */
GB_API gb_status gb_context_set_deferred(gb_context* ctx, int32_t deferred);

/* Returns that many bytes of device memory, aligned to 256, or NULL if it has none. */
typedef void* (*gb_capture_allocator)(void* data, int64_t bytes);

/* A captured call cannot use the context's scratch memory, which may move before a replay. It takes
 * its own from allocate(data, bytes), on the calling thread. That memory stays the caller's, and
 * must be there for the call's work in every replay, as that of a framework's graph pool is. `data`
 * is borrowed. Without an allocator, a captured call that needs scratch memory is GB_ERR_MEMORY. */
GB_API gb_status gb_context_set_capture_allocator(gb_context* ctx, gb_capture_allocator allocate,
                                                  void* data);

/* Waits for the context's stream, and reports the first deferred fault since the last report.
 * GB_ERR_RANGE, or another error of a deferred call: that call's outputs are unspecified, and the
 * context still works. */
GB_API gb_status gb_context_synchronize(gb_context* ctx);

/* The same if the GPU has met such a fault by now. Otherwise it returns at once, without a CUDA
 * call. During a capture it reports nothing. */
GB_API gb_status gb_context_poll(gb_context* ctx);

/* Gives the scratch memory back to the system. It grows again when needed. */
GB_API gb_status gb_context_trim(gb_context* ctx);

/* Fills the caller's `stats`. Like any call on the context, it must not overlap another. */
GB_API gb_status gb_context_get_stats(const gb_context* ctx, gb_context_stats* stats);

#endif
