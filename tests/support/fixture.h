/* Runs each test on every back end, and owns what the test allocates. */
#ifndef GBCORE_TESTS_FIXTURE_H
#define GBCORE_TESTS_FIXTURE_H

/* cmocka needs these first. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "gbcore/gbcore.h"

typedef struct {
  const char* name;
  gb_device device;
  int threads;
  gb_memory resident;  /* graphs and tables */
  gb_memory transient; /* ids and outputs */
} Backend;

typedef struct Cleanup Cleanup;

typedef struct {
  const Backend* backend;
  gb_context* ctx;
  Cleanup* cleanups;
  uint64_t random_state;
} Fixture;

typedef struct {
  const char* name;
  void (*run)(Fixture*);
  int cpu_only;
} Test;

#define TEST(function) \
  { #function, function, 0 }
#define CPU_TEST(function) \
  { #function, function, 1 }
#define COUNT(array) ((int64_t)(sizeof(array) / sizeof((array)[0])))

/* Returns main's exit status. GPU tests skip without a GPU, or fail if GBCORE_REQUIRE_CUDA=1.
 * GBCORE_BACKEND picks a back end, and GBCORE_TEST the tests with that in their names. */
int run_on_backends(const Test* tests, int64_t count);
/* The status if GBCORE_TEST matches nothing, which is no fault if it matches in another program. */
enum { kNoSuchTest = 3 };

/* Ends the test. The summary of `make test` gives the reason. */
void skip_because(const char* reason);
void skip_if_emulated(const char* reason);

#define assert_ok(call) check_status((call), GB_OK, "", __FILE__, __LINE__)
/* The message must contain `fragment`. */
#define assert_fails(call, status, fragment) \
  check_status((call), (status), (fragment), __FILE__, __LINE__)
/* Sets the test's `given` to its `valid` arguments, makes `change` to them, and expects
 * GB_ERR_ARGUMENT of attempt(f, &given). */
#define assert_refused(attempt, change, fragment) \
  assert_fails((given = valid, (change), attempt(f, &given)), GB_ERR_ARGUMENT, (fragment))
void check_status(gb_status got, gb_status wanted, const char* fragment, const char* file,
                  int line);

static inline int on_gpu(const Fixture* f) { return f->backend->device != GB_DEVICE_CPU; }

/* On one CPU thread, for results to compare with. It ends with `f`. */
Fixture* reference_fixture(Fixture* f);

gb_context_stats context_stats(Fixture* f);
void free_context(void* ctx);

/* Calls release(object) when the test ends, latest first. */
void defer(Fixture* f, void (*release)(void*), void* object);
/* Zeroed, and freed when the test ends. */
void* temporary(Fixture* f, int64_t bytes);

/* The same sequence in every test. */
int64_t random_below(Fixture* f, int64_t limit);
void* random_bytes(Fixture* f, int64_t bytes);

/* A list of integers on the host. */
typedef struct {
  int64_t* at;
  int64_t count;
} List;

#define LIST(...) ((List){(int64_t[]){__VA_ARGS__}, COUNT(((int64_t[]){__VA_ARGS__}))})
#define EMPTY_LIST ((List){NULL, 0})
List new_list(Fixture* f, int64_t count);
/* A copy that outlives the block of a LIST. */
List kept(Fixture* f, List list);
List random_list(Fixture* f, int64_t count, int64_t limit);
/* `count` distinct values below `limit`, in random order. */
List random_set(Fixture* f, int64_t count, int64_t limit);

/* Copies of host data in the given kind of memory. */
gb_array place(Fixture* f, gb_memory memory, const void* data, int64_t rows, int64_t cols,
               gb_dtype dtype);
gb_array place_ids(Fixture* f, gb_memory memory, List values, gb_dtype dtype);
/* In the back end's transient memory. */
gb_array* request(Fixture* f, List values, gb_dtype dtype);
/* Filled with POISON and followed by more of it, which must be intact when the test ends. */
gb_array output(Fixture* f, int64_t rows, int64_t cols, gb_dtype dtype);
enum { POISON = 0xa5 };

/* Packed host copies of an array's first rows. */
void* fetch(Fixture* f, gb_array array, int64_t rows);
List fetch_ids(Fixture* f, gb_array array, int64_t rows);

#define assert_ids(f, array, wanted) check_ids((f), (array), (wanted), __FILE__, __LINE__)
void check_ids(Fixture* f, gb_array array, List wanted, const char* file, int line);

/* For counts in host memory. */
#define assert_counts(got, wanted) assert_memory_equal((got), (wanted).at, 8 * (wanted).count)

/* In the child, a failed assertion aborts. It must end with _exit. */
int fork_for_test(void);
int child_succeeds(int pid);

/* A new file of these bytes, removed when the test ends. Its name ends in `suffix`. */
const char* write_file(Fixture* f, const char* suffix, const void* data, int64_t bytes);

/* A new folder, removed with its files when the test ends. */
const char* new_folder(Fixture* f);
int64_t count_entries(const char* folder);

#endif
