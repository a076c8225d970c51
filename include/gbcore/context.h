/* A context says where calls run, and holds their stream, thread count and scratch memory.
 *
 * It serves one thread at a time. A CPU context makes no CUDA call, so it survives fork.
 *
 * On a CUDA context, work is ordered on the context's stream. Graphs and tables must be in device,
 * pinned or managed memory. Ids and outputs may also be pageable: they are then copied through
 * scratch memory. A call returns when its results are complete, except in deferred mode. */
#ifndef GBCORE_CONTEXT_H
#define GBCORE_CONTEXT_H

#include "gbcore/base.h"

typedef struct gb_context gb_context;

typedef struct gb_context_options {
  uint64_t struct_size;
  gb_device device;
  int32_t threads;       /* host threads per call; 0: the CPUs that this process may use */
  void* stream;          /* a cudaStream_t; NULL: the legacy default stream */
  int64_t scratch_limit; /* most scratch bytes per call, on host and device each; 0: no limit */
} gb_context_options;

typedef struct gb_context_stats {
  uint64_t struct_size;
  int64_t host_scratch_bytes; /* held now */
  int64_t device_scratch_bytes;
  int64_t scratch_allocations; /* these three count from the context's creation */
  int64_t kernel_launches;     /* a library sort counts as one */
  int64_t host_waits;
} gb_context_stats;

/* Sets *count to the number of usable GPUs.
 * GB_ERR_NO_DEVICE: there is none; *count is 0 and the message says why. */
GB_API gb_status gb_cuda_device_count(int32_t* count);

typedef struct gb_device_info {
  uint64_t struct_size;
  char name[256];
  int64_t memory_bytes;
  int32_t compute_capability; /* 90 for 9.0 */
  int32_t multiprocessors;
} gb_device_info;

/* GB_ERR_NO_DEVICE, from these two: the GPU asked for is absent. */
GB_API gb_status gb_cuda_get_device_info(gb_device device, gb_device_info* info);
GB_API gb_status gb_context_create(const gb_context_options* options, gb_context** ctx);
GB_API void gb_context_free(gb_context* ctx);

/* Orders later calls on `stream`, which first waits for this context's deferred work. */
GB_API gb_status gb_context_set_stream(gb_context* ctx, void* stream);

/* These two take the values of the options with the same names. */
GB_API gb_status gb_context_set_threads(gb_context* ctx, int32_t threads);
GB_API gb_status gb_context_set_scratch_limit(gb_context* ctx, int64_t bytes);

typedef int32_t (*gb_interrupt_check)(void* data);

/* Has long calls on this context run check(data) on the calling thread, at most once in
 * `interval_ms`, between pieces of their work. If it returns nonzero, the call ends with
 * GB_ERR_CANCELLED: its outputs are unspecified, and no handle or file has changed. A GPU first
 * finishes what is queued. The check may call gbcore on another context, but must not fork.
 * NULL, the default, checks nothing. */
GB_API gb_status gb_context_set_interrupt(gb_context* ctx, gb_interrupt_check check, void* data,
                                          int64_t interval_ms);

/* In deferred mode, gb_gather and a gb_index_select with `exact_size` return once their work is
 * queued, unless one of their arrays is pageable. Their arrays must stay valid until the stream has
 * passed that work, and gb_context_synchronize reports their faults. A CPU context never defers. */
GB_API gb_status gb_context_set_deferred(gb_context* ctx, int32_t deferred);

/* Waits for the context's stream, and reports the first deferred fault since the last report. */
GB_API gb_status gb_context_synchronize(gb_context* ctx);

/* Gives the scratch memory back to the system. It grows again when needed. */
GB_API gb_status gb_context_trim(gb_context* ctx);

GB_API gb_status gb_context_get_stats(const gb_context* ctx, gb_context_stats* stats);

#endif
