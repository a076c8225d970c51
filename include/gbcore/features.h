/* Feature rows by id, from tables in memory, from files and from the caller's own functions.
 *
 * Ids may come in any order and may repeat. `out` has one row per id, and the source's dtype and
 * columns; extra rows are left alone, and too few are GB_ERR_CAPACITY. */
#ifndef GBCORE_FEATURES_H
#define GBCORE_FEATURES_H

#include "gbcore/base.h"
#include "gbcore/context.h"

/* Copies row ids[i] of the table to row i of out.
 * GB_ERR_RANGE: an id is outside [0, rows); out may be partly written. */
GB_API gb_status gb_gather(gb_context* ctx, const gb_array* table, const gb_array* ids,
                           const gb_array* out);

typedef struct gb_store gb_store;
typedef struct gb_request gb_request;

typedef int32_t gb_format;
enum {
  GB_FORMAT_AUTO = 0, /* .npy by its magic, the others by the file's extension */
  GB_FORMAT_NPY = 1,
  GB_FORMAT_VECS = 2, /* .fvecs, .bvecs, .ivecs: each row follows its int32 length */
  GB_FORMAT_BIN = 3,  /* .fbin, .u8bin, .i8bin, .ibin: uint32 rows and columns, then the rows */
  GB_FORMAT_RAW = 4   /* little-endian rows as the options describe them */
};

typedef int32_t gb_engine;
enum {
  GB_ENGINE_AUTO = 0,
  GB_ENGINE_IO_URING = 1, /* falls back to pread where the system refuses it */
  GB_ENGINE_PREAD = 2,
  GB_ENGINE_MMAP = 3 /* fastest on cached files, but a failing disk raises SIGBUS */
};

typedef struct gb_store_options {
  uint64_t struct_size;
  gb_format format;
  gb_dtype dtype;       /* for RAW, VECS and BIN; the last two default to the extension's */
  int64_t offset;       /* where the content starts in the file, such as a member of an archive */
  int64_t length;       /* the content's bytes; 0: up to the end of the file */
  const int64_t* shape; /* for RAW; a first entry of -1 means as many rows as the content holds */
  int64_t row_stride;   /* for RAW, in bytes; 0: packed */
  int32_t ndim;         /* for RAW: the entries of shape, 1 to 64 */
  gb_engine engine;
  /* O_DIRECT, a preference. GB_AUTO: only for content larger than half of the free memory. */
  gb_choice direct;
  int32_t threads;     /* per read; 0: chosen from the engine and the context's threads */
  int64_t merge_gap;   /* rows up to this many bytes apart share a read; 0: chosen; -1: never */
  int32_t queue_depth; /* io_uring reads in flight per thread, up to 4,096; 0: 128 */
  gb_device gpu_cache_device; /* for gpu_cache_bytes; 0: the first GPU */
  /* Caches of rows, in host memory and on a GPU, which serves reads into that GPU. The sizes count
   * the rows; bookkeeping adds up to 33 bytes a row, and up to 16 MiB to a small cache. Once a GPU
   * has read much from the host cache, that is pinned, and takes 20 bytes a row on the GPU. A
   * forked child's host cache starts empty, unless it is shared. */
  int64_t cache_bytes;
  int64_t gpu_cache_bytes;
  /* Nonzero: the host cache is one with those that this user's other stores, in any process, have
   * of the same size for the same unchanged file. It keeps the first rows that it gets, so preload
   * it unless it holds them all. Its bookkeeping is 8 bytes a row, and 4 for each row of the file.
   */
  int32_t shared_cache;
  int32_t reserved;
} gb_store_options;

typedef struct gb_store_info {
  uint64_t struct_size;
  int64_t rows;
  int64_t cols; /* the product of the other axes */
  gb_dtype dtype;
  int32_t ndim;
  const int64_t* shape;  /* ndim entries, owned by the store */
  int32_t big_endian;    /* rows are delivered in the host's order, at some cost */
  int32_t fortran_order; /* rows are delivered in C order, at one read per element */
} gb_store_info;

typedef struct gb_store_stats {
  uint64_t struct_size;
  gb_engine engine; /* in use now; GB_ENGINE_AUTO without a file */
  int32_t direct;
  int64_t rows;       /* asked for, since the store was opened */
  int64_t requests;   /* reads given to the system */
  int64_t bytes;      /* that those reads returned; for mmap, bytes copied */
  char reason[256];   /* why this engine and mode, and what keeps a GPU from reading in place */
  int64_t cache_hits; /* in rows; the host cache sees only what the GPU's missed */
  int64_t cache_misses;
  int64_t cache_bytes; /* held now */
  int64_t gpu_cache_hits;
  int64_t gpu_cache_misses;
  int64_t gpu_cache_bytes;
} gb_store_stats;

/* Opens a file of rows. Many threads may read a store at once, also after fork.
 * GB_ERR_IO: the file cannot be opened or read.
 * GB_ERR_NO_DEVICE: the GPU for a cache is absent.
 * GB_ERR_FILE: the content is truncated, malformed, or not an array of numbers. */
GB_API gb_status gb_store_open(const char* path, const gb_store_options* options, gb_store** store);
/* Fills row i of `out` with row ids[i]. The ids are in range, and both arrays are packed and
 * complete when it is called, as `out` must be when it returns. It runs on the thread of the read,
 * which may be a loader's, and on several at once. It may call gbcore on another context. A status
 * other than GB_OK ends the read with that status. */
typedef gb_status (*gb_read_rows)(void* data, const gb_array* ids, const gb_array* out);

/* Exactly one of `table`, `store` and `read`. */
typedef struct gb_row_source {
  uint64_t struct_size;
  gb_array table; /* in any kind of memory; a GPU reads a pageable one slowly, through the host */
  const gb_store* store; /* to put caches in front of its own */
  gb_read_rows read;
  void* read_data;
  gb_device read_device; /* where `read` wants its arrays */
  gb_dtype dtype;        /* for `read` */
  const int64_t* shape;  /* whose first entry is the rows; for a table, NULL means (rows, cols) */
  int32_t ndim;
  int32_t reserved;
} gb_row_source;

/* A store over such rows, with the caches of `options`; its other fields must be zero. It borrows
 * the table, store or `read_data`, whose rows must not change while a cache may hold them. If the
 * source is on a GPU, so must be the context of this call and of every read. A store over a
 * function cannot be searched. GB_ERR_NO_DEVICE: the GPU for a cache is absent. */
GB_API gb_status gb_store_create(gb_context* ctx, const gb_row_source* source,
                                 const gb_store_options* options, gb_store** store);

/* After every loader and flat index that borrows the store. Waits for its background reads. */
GB_API void gb_store_free(gb_store* store);
GB_API gb_status gb_store_get_info(const gb_store* store, gb_store_info* info);
GB_API gb_status gb_store_get_stats(const gb_store* store, gb_store_stats* stats);

/* Copies row ids[i] of the store to row i of out. Arrays on a GPU need a context on that GPU.
 * GB_ERR_RANGE: an id is outside [0, rows); out is untouched.
 * GB_ERR_IO: a read failed; out is partly written and no read is still in flight. */
GB_API gb_status gb_store_read(gb_context* ctx, const gb_store* store, const gb_array* ids,
                               const gb_array* out);

/* Puts into each cache the first of these rows that fit it. With a GPU cache, `ctx` is on its GPU.
 * GB_ERR_RANGE, GB_ERR_IO: as in gb_store_read; the caches hold only whole rows. */
GB_API gb_status gb_store_preload(gb_context* ctx, const gb_store* store, const gb_array* ids);

/* Checks and copies the ids, then starts the same read in the background. `out` must stay valid
 * and unused until the request has finished; the context is free for other calls at once.
 * GB_ERR_RANGE: an id is outside [0, rows); nothing was started. */
GB_API gb_status gb_store_read_async(gb_context* ctx, const gb_store* store, const gb_array* ids,
                                     const gb_array* out, gb_request** request);

/* Returns the read's status once it has finished; `out` is then ready on every stream. May be
 * repeated, from any thread. A negative timeout waits without limit.
 * GB_ERR_TIMEOUT: the read is still running.
 * GB_ERR_CANCELLED, GB_ERR_IO: it has ended so, and `out` is partly written.
 * GB_ERR_ARGUMENT: it was started before this process was forked. */
GB_API gb_status gb_request_wait(gb_request* request, int64_t timeout_ms);

/* Asks the read to stop, without waiting. It ends with GB_ERR_CANCELLED unless it finishes first.
 */
GB_API gb_status gb_request_cancel(gb_request* request);

/* Cancels the read if it is still running, and returns once nothing writes to `out`. */
GB_API void gb_request_free(gb_request* request);

typedef struct gb_save_options {
  uint64_t struct_size;
  const int64_t* shape; /* the shape to record, whose first entry is rows; NULL: (rows, cols) */
  int32_t ndim;
  int32_t reserved;
} gb_save_options;

/* Writes a host array as an .npy whose data starts at a multiple of 4,096 bytes. The path holds
 * either its old content or all of the new, whatever happens meanwhile.
 * GB_ERR_IO: the file cannot be written. */
GB_API gb_status gb_save_aligned(gb_context* ctx, const char* path, const gb_array* array,
                                 const gb_save_options* options);

#endif
