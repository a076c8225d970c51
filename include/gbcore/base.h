/* Statuses, element types and the array view, and the contract that every function keeps unless its
 * own comment says otherwise.
 *
 * Structs. One that starts with `struct_size` may grow at its end. Zero it, set `struct_size` to
 * its sizeof, then set the fields you need: zero is always the default, and NULL options mean
 * defaults. The library touches nothing past `struct_size`, so a program works with later
 * libraries. It works with earlier ones too, unless it sets a field that they lack. Other structs
 * never change.
 *
 * Ownership. A call keeps no pointer that it was given, unless it says that it borrows. Results go
 * into the caller's buffers, which must not overlap each other or the inputs. A new handle is the
 * caller's to free, and is NULL after a failure. Every `_free` accepts NULL, and waits for the
 * handle's pending work.
 *
 * Threads. Any thread may call any function. A context serves one call at a time; other handles
 * serve many threads at once. A handle is freed only when no other call uses it.
 *
 * Errors. Each function lists its own. Besides, any may fail with
 * GB_ERR_ARGUMENT: a pointer is NULL, or an array or option has a wrong dtype, shape, device or
 * value. GB_ERR_UNSUPPORTED: a struct sets a field that needs a later library. GB_ERR_MEMORY,
 * GB_ERR_CUDA or GB_ERR_INTERNAL, and with a context's interrupt, GB_ERR_CANCELLED. After a failure
 * the outputs' content is unspecified, and every handle is still usable.
 *
 * Results of unknown size. Give such a call either arrays that may be too small, or an `allocate`
 * function in its output struct. The call then sets the struct's counts to a guess, and calls
 * allocate(out), which sets the struct's arrays whole, with that many rows or more, and returns
 * GB_OK. If the guess falls short, or its memory cannot be had (GB_ERR_MEMORY), the call asks
 * again, and no longer uses the earlier arrays. Any other status ends the call with that status. In
 * the end the counts are the result's. The memory stays the caller's. `allocate` runs on the
 * calling thread, may be asked for no rows, and may call gbcore on another context. Guesses come
 * from the context's earlier results, so calls that are alike seldom run twice. */
#ifndef GBCORE_BASE_H
#define GBCORE_BASE_H

#include <stdint.h>

#ifndef GB_API
#ifdef __cplusplus
#define GB_API extern "C" __attribute__((visibility("default")))
#else
#define GB_API __attribute__((visibility("default")))
#endif
#endif

#define GB_VERSION_MAJOR 0
#define GB_VERSION_MINOR 2
#define GB_VERSION_PATCH 0

/* The loaded library's version, as major * 10000 + minor * 100 + patch. */
GB_API int32_t gb_version(void);

/* Later versions may add codes: treat an unknown one as a failure. */
typedef int32_t gb_status;
enum {
  GB_OK = 0,
  GB_ERR_ARGUMENT = 1,    /* wrong dtype, shape, device or content, or NULL */
  GB_ERR_RANGE = 2,       /* an id is negative or too large */
  GB_ERR_CAPACITY = 3,    /* an output is too small; nothing past its end was written */
  GB_ERR_MEMORY = 4,      /* out of memory, or over the context's scratch limit */
  GB_ERR_IO = 5,          /* the system failed a file operation; see gb_last_errno */
  GB_ERR_FILE = 6,        /* a file's content is damaged or of a kind that cannot be read */
  GB_ERR_NO_DEVICE = 7,   /* no such GPU, no driver, or a build without CUDA */
  GB_ERR_CUDA = 8,        /* a CUDA call failed */
  GB_ERR_UNSUPPORTED = 9, /* valid, but past a limit or needing a later version */
  GB_ERR_TIMEOUT = 10,    /* the work is still running */
  GB_ERR_CANCELLED = 11,
  GB_ERR_INTERNAL = 12 /* a bug in gbcore */
};

/* Why this thread's latest failed call failed. Never NULL; valid until its next failure. */
GB_API const char* gb_last_error(void);

/* The errno behind this thread's latest failure, or 0 if it had none. */
GB_API int32_t gb_last_errno(void);

typedef int32_t gb_dtype;
enum {
  GB_DTYPE_NONE = 0, /* marks an optional array as absent */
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
  GB_FLOAT128 = 14, /* NumPy's 16-byte long double */
  GB_COMPLEX64 = 15,
  GB_COMPLEX128 = 16,
  GB_COMPLEX256 = 17
};

/* Bytes per element, or 0 for an unknown dtype. */
GB_API int32_t gb_dtype_size(gb_dtype dtype);

/* NumPy's name for the dtype, or "unknown". Never NULL. */
GB_API const char* gb_dtype_name(gb_dtype dtype);

/* GPU n is GB_DEVICE_CUDA + n. */
typedef int32_t gb_device;
enum { GB_DEVICE_CPU = 0, GB_DEVICE_CUDA = 1 };

/* A borrowed view of `rows` rows, each of `cols` consecutive elements.
 *
 * Ids and offsets are vectors: one column of GB_INT32 or GB_INT64, packed and aligned. Each array
 * picks its own width; a result that does not fit its output's dtype is GB_ERR_ARGUMENT.
 * Pageable, pinned and managed memory are all GB_DEVICE_CPU: the library tells them apart. */
typedef struct gb_array {
  void* data; /* may be NULL when there are no elements */
  int64_t rows;
  int64_t cols;
  int64_t row_stride; /* in bytes; 0 means packed */
  gb_dtype dtype;
  gb_device device;
  uint64_t reserved[2]; /* must be zero */
} gb_array;

/* A choice that the library makes itself unless told. */
typedef int32_t gb_choice;
enum { GB_AUTO = 0, GB_YES = 1, GB_NO = 2 };

#endif
