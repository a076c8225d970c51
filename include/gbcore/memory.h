/* Allocating, pinning and copying, so that callers need no CUDA of their own. */
#ifndef GBCORE_MEMORY_H
#define GBCORE_MEMORY_H

#include "gbcore/base.h"
#include "gbcore/context.h"

typedef int32_t gb_memory;
enum {
  GB_MEMORY_HOST = 0,   /* pageable */
  GB_MEMORY_PINNED = 1, /* host memory that every GPU can read and write */
  GB_MEMORY_DEVICE = 2,
  GB_MEMORY_MANAGED = 3
};

typedef struct gb_buffer gb_buffer;

/* Allocates uninitialised memory, aligned to 4,096 bytes if pageable and to 256 otherwise.
 * `device` must name a GPU for device memory, and may be GB_DEVICE_CPU for the other kinds.
 * GB_ERR_NO_DEVICE: the kind is not GB_MEMORY_HOST, and the GPU is absent. */
GB_API gb_status gb_buffer_create(gb_memory memory, gb_device device, int64_t bytes,
                                  gb_buffer** buffer);

/* Pins the caller's writable host memory in place, until the buffer is freed. The memory stays the
 * caller's, and must outlive the buffer.
 * GB_ERR_NO_DEVICE: there is no GPU.
 * GB_ERR_CUDA: the system refuses, as it does if a part is pinned already. */
GB_API gb_status gb_buffer_pin(void* data, int64_t bytes, gb_buffer** buffer);

/* NULL for a NULL or empty buffer. */
GB_API void* gb_buffer_data(const gb_buffer* buffer);
/* No work on any stream may still use the memory. */
GB_API void gb_buffer_free(gb_buffer* buffer);

/* Tells which kind of memory `data` points into. Starts CUDA if there is a GPU. */
GB_API gb_status gb_memory_kind(const void* data, gb_memory* memory);

/* Copies between arrays of one shape and dtype, and waits for the copy.
 * If either is on a GPU, `ctx` must be a CUDA context. */
GB_API gb_status gb_copy(gb_context* ctx, const gb_array* from, const gb_array* to);

#endif
