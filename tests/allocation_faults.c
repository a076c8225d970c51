/* Every operation, with each of its allocations failing in turn. */
#include "faults/allocations.h"
#include "support/world.h"

static int64_t resources_held(void) { return live_allocations() + count_entries("/proc/self/fd"); }

typedef struct {
  World* world;
  const Operation* operation;
  uint64_t untouched;
  Outcome wanted;
} Trial;

static Trial new_trial(Fixture* f, World* w, const Operation* operation) {
  w->ignores_changing = !operation->changes_index;
  const Outcome wanted = expected_outcome(f, w, operation);
  reset_world(w);
  return (Trial){w, operation, state_of(w), wanted};
}

/* After a failure nothing has changed, and the same context then gives the right result. */
static void assert_right_or_recovers(const Trial* trial, gb_context* ctx, gb_status status) {
  const char* name = trial->operation->name;
  assert_ok(gb_context_set_scratch_limit(ctx, 0));
  if (status != GB_OK) {
    if (status != GB_ERR_MEMORY) fail_msg("%s: status %d, %s", name, status, gb_last_error());
    if (state_of(trial->world) != trial->untouched) fail_msg("%s changed something", name);
    drop_results(trial->world);
    assert_ok(trial->operation->run(trial->world, ctx));
  }
  assert_outcome(trial->world, trial->operation, trial->wanted);
  reset_world(trial->world);
}

/* Returns whether the operation got as far as allocation `first`. */
static int try_with_failures(Fixture* f, const Trial* trial, int64_t first, int64_t last) {
  enum { kAttempts = 20 }; /* A pool of threads or readers may grow, but only a leak always does. */
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const int64_t held = resources_held();
    gb_context* ctx = new_context(f);
    fail_allocations(first, last);
    const gb_status status = trial->operation->run(trial->world, ctx);
    const int64_t tried = restore_allocations();
    assert_right_or_recovers(trial, ctx, status);
    gb_context_free(ctx);
    if (resources_held() <= held) return tried >= first;
  }
  fail_msg("%s leaks when allocation %d fails", trial->operation->name, (int)first);
  return 0;
}

static void any_allocation_may_fail(Fixture* f) {
  World* w = new_world(f);
  int64_t failures = 0;
  FOR_EACH_OPERATION (operation) {
    const Trial trial = new_trial(f, w, operation);
    for (int64_t n = 1; try_with_failures(f, &trial, n, n); ++n, ++failures) {
      try_with_failures(f, &trial, n, INT64_MAX);
    }
  }
  assert_true(failures > 10 * kOperationCount);
}

static void any_scratch_limit_is_kept_or_reported(Fixture* f) {
  World* w = new_world(f);
  int64_t failures = 0;
  FOR_EACH_OPERATION (operation) {
    const Trial trial = new_trial(f, w, operation);
    gb_status status = GB_ERR_MEMORY;
    for (int64_t limit = 1; status != GB_OK; limit += 256 + limit / 4) {
      assert_ok(gb_context_set_scratch_limit(f->ctx, limit));
      status = operation->run(w, f->ctx);
      failures += status != GB_OK;
      assert_true(context_stats(f).device_scratch_bytes <= limit);
      assert_right_or_recovers(&trial, f->ctx, status);
    }
  }
  assert_true(failures > kOperationCount);
}

static void repeated_calls_allocate_nothing(Fixture* f) {
  World* w = new_world(f);
  FOR_EACH_OPERATION (operation) {
    int64_t tried = operation->reuses_scratch;
    /* Threads start when a call first finds none idle. */
    for (int attempt = 0; attempt < 20 && tried > 0; ++attempt) {
      drop_results(w);
      fail_allocations(0, 0);
      assert_ok(operation->run(w, f->ctx));
      tried = restore_allocations();
    }
    if (tried > 0) fail_msg("%s makes %d allocations", operation->name, (int)tried);
  }
}

int main(void) {
  const Test tests[] = {
      CPU_TEST(any_allocation_may_fail),
      TEST(any_scratch_limit_is_kept_or_reported),
      CPU_TEST(repeated_calls_allocate_nothing),
  };
  return run_on_backends(tests, COUNT(tests));
}
