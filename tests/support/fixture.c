#include "fixture.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const Backend kBackends[] = {
    {"cpu", GB_DEVICE_CPU, 1, GB_MEMORY_HOST, GB_MEMORY_HOST},
    {"cpu-threads", GB_DEVICE_CPU, 8, GB_MEMORY_HOST, GB_MEMORY_HOST},
    {"cuda", GB_DEVICE_CUDA, 0, GB_MEMORY_DEVICE, GB_MEMORY_DEVICE},
    {"cuda-pinned", GB_DEVICE_CUDA, 0, GB_MEMORY_PINNED, GB_MEMORY_DEVICE},
    {"cuda-managed", GB_DEVICE_CUDA, 0, GB_MEMORY_MANAGED, GB_MEMORY_PINNED},
    {"cuda-host-ids", GB_DEVICE_CUDA, 0, GB_MEMORY_DEVICE, GB_MEMORY_HOST},
};

struct Cleanup {
  void (*release)(void*);
  void* object;
  Cleanup* next;
};

typedef struct {
  Fixture fixture;
  const Test* test;
  char name[128];
} Case;

static const char* setting(const char* name) {
  const char* value = getenv(name);
  return value != NULL ? value : "";
}

/* Whether the variable is empty or one of the choices. If not, it says what they are. */
static int is_valid(const char* name, const char* const* choices, int64_t count) {
  int valid = *setting(name) == 0;
  for (int64_t i = 0; i < count; ++i) valid |= strcmp(setting(name), choices[i]) == 0;
  if (valid) return 1;
  fprintf(stderr, "%s is '%s', but must be one of:", name, setting(name));
  for (int64_t i = 0; i < count; ++i) fprintf(stderr, " %s", choices[i]);
  fprintf(stderr, "\n");
  return 0;
}

static int settings_are_valid(void) {
  const char* backends[COUNT(kBackends)];
  for (int i = 0; i < COUNT(kBackends); ++i) backends[i] = kBackends[i].name;
  const char* const switches[] = {"0", "1"};
  const char* const widths[] = {"avx512", "avx2", "portable"};
  return is_valid("GBCORE_BACKEND", backends, COUNT(backends)) &&
         is_valid("GBCORE_REQUIRE_CUDA", switches, COUNT(switches)) &&
         is_valid("GBCORE_SIMD", widths, COUNT(widths));
}

static int names_a_test(const char* name_part, const Test* tests, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    if (strstr(tests[i].name, name_part) != NULL) return 1;
  }
  fprintf(stderr, "GBCORE_TEST is '%s', but must be part of one of:\n", name_part);
  for (int64_t i = 0; i < count; ++i) fprintf(stderr, "  %s\n", tests[i].name);
  return 0;
}

void skip_because(const char* reason) {
  print_message("skipped: %s\n", reason);
  skip();
}

void skip_if_emulated(const char* reason) {
  if (getenv("GBCORE_EMULATOR") != NULL) skip_because(reason);
}

static void run_case(void** state) {
  Case* one = *state;
  Fixture* f = &one->fixture;
  const gb_context_options options = {
      .struct_size = sizeof options, .device = f->backend->device, .threads = f->backend->threads};
  const gb_status status = gb_context_create(&options, &f->ctx);
  if (status == GB_ERR_NO_DEVICE && strcmp(setting("GBCORE_REQUIRE_CUDA"), "1") != 0) {
    skip_because(gb_last_error());
  }
  assert_ok(status);
  one->test->run(f);
}

static void end_fixture(void* fixture) {
  Fixture* f = fixture;
  while (f->cleanups != NULL) {
    const Cleanup cleanup = *f->cleanups;
    free(f->cleanups);
    f->cleanups = cleanup.next;
    cleanup.release(cleanup.object);
  }
  gb_context_free(f->ctx);
}

static int end_case(void** state) {
  end_fixture(&((Case*)*state)->fixture);
  return 0;
}

Fixture* reference_fixture(Fixture* f) {
  Fixture* reference = temporary(f, sizeof *reference);
  reference->backend = &kBackends[0];
  const gb_context_options options = {sizeof options, .threads = reference->backend->threads};
  assert_ok(gb_context_create(&options, &reference->ctx));
  defer(f, end_fixture, reference);
  return reference;
}

int run_on_backends(const Test* tests, int64_t count) {
  const char* only = setting("GBCORE_BACKEND");
  const char* name_part = setting("GBCORE_TEST");
  if (!settings_are_valid()) return EXIT_FAILURE;
  if (!names_a_test(name_part, tests, count)) return kNoSuchTest;
  Case* cases = calloc(count * COUNT(kBackends), sizeof *cases);
  struct CMUnitTest* units = calloc(count * COUNT(kBackends), sizeof *units);
  size_t used = 0;
  for (const Backend* backend = kBackends; backend < kBackends + COUNT(kBackends); ++backend) {
    if (*only != 0 && strcmp(only, backend->name) != 0) continue;
    for (const Test* test = tests; test < tests + count; ++test) {
      if (test->cpu_only && backend->device != GB_DEVICE_CPU) continue;
      if (strstr(test->name, name_part) == NULL) continue;
      Case* one = &cases[used];
      *one = (Case){{backend, NULL, NULL, 1}, test, ""};
      snprintf(one->name, sizeof one->name, "%s/%s", test->name, backend->name);
      units[used++] = (struct CMUnitTest){one->name, run_case, NULL, end_case, one};
    }
  }
  const int failures = _cmocka_run_group_tests("gbcore", units, used, NULL, NULL);
  free(units);
  free(cases);
  return failures != 0;
}

void check_status(gb_status got, gb_status wanted, const char* fragment, const char* file,
                  int line) {
  if (got == wanted && strstr(gb_last_error(), fragment) != NULL) return;
  print_error("wanted status %d \"%s\", got %d \"%s\"\n", wanted, fragment, got,
              got == GB_OK ? "" : gb_last_error());
  _fail(file, line);
}

gb_context_stats context_stats(Fixture* f) {
  gb_context_stats stats = {sizeof stats};
  assert_ok(gb_context_get_stats(f->ctx, &stats));
  return stats;
}

void free_context(void* ctx) { gb_context_free(ctx); }

void defer(Fixture* f, void (*release)(void*), void* object) {
  Cleanup* cleanup = malloc(sizeof *cleanup);
  *cleanup = (Cleanup){release, object, f->cleanups};
  f->cleanups = cleanup;
}

void* temporary(Fixture* f, int64_t bytes) {
  void* data = calloc(bytes > 0 ? bytes : 1, 1);
  defer(f, free, data);
  return data;
}

int fork_for_test(void) {
  skip_if_emulated("qemu-user cannot fork beside threads");
  const int pid = fork();
  assert_true(pid >= 0);
  if (pid != 0) return pid;
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  signal(SIGSEGV, SIG_DFL);
  alarm(120); /* A hang fails too. */
  return 0;
}

int child_succeeds(int pid) {
  int status = -1;
  waitpid(pid, &status, 0);
  return status == 0;
}

static void remove_file(void* path) { unlink(path); }

static char* name_pattern(Fixture* f, const char* suffix) {
  enum { kPathBytes = 4096 };
  const char* folder = getenv("TMPDIR");
  char* path = temporary(f, kPathBytes);
  snprintf(path, kPathBytes, "%s/gbcore-XXXXXX%s", folder != NULL ? folder : "/tmp", suffix);
  return path;
}

static void remove_folder(void* path) {
  DIR* folder = opendir(path);
  for (const struct dirent* entry; (entry = readdir(folder)) != NULL;) {
    unlinkat(dirfd(folder), entry->d_name, 0);
  }
  closedir(folder);
  rmdir(path);
}

const char* new_folder(Fixture* f) {
  char* path = name_pattern(f, "");
  assert_non_null(mkdtemp(path));
  defer(f, remove_folder, path);
  return path;
}

int64_t count_entries(const char* path) {
  int64_t count = -2;
  DIR* folder = opendir(path);
  while (readdir(folder) != NULL) ++count;
  closedir(folder);
  return count;
}

const char* write_file(Fixture* f, const char* suffix, const void* data, int64_t bytes) {
  char* path = name_pattern(f, suffix);
  const int fd = mkstemps(path, (int)strlen(suffix));
  assert_true(fd >= 0);
  defer(f, remove_file, path);
  assert_int_equal(write(fd, data, bytes), bytes);
  close(fd);
  return path;
}
