/* Threads, forks and interrupts, against every operation. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/stores.h"
#include "support/vectors.h"
#include "support/world.h"

/* cmocka's assertions are for the main thread, so the others count. */
typedef struct {
  pthread_t thread;
  World* world;
  gb_context* ctx;
  const Outcome* wanted;
  int* stop; /* NULL: one pass */
  int first;
  int wrong;
} Runner;

static void* run_everything(void* given) {
  Runner* runner = given;
  for (int i = 0;
       runner->stop ? !__atomic_load_n(runner->stop, __ATOMIC_RELAXED) : i < kOperationCount; ++i) {
    const int chosen = (runner->first + i) % kOperationCount;
    reset_world(runner->world);
    const gb_status status = kOperations[chosen].run(runner->world, runner->ctx);
    const Outcome got = outcome_of(runner->world);
    runner->wrong += status != GB_OK || memcmp(&got, &runner->wanted[chosen], sizeof got) != 0;
  }
  return NULL;
}

static Outcome* all_outcomes(Fixture* f, World* w) {
  Outcome* wanted = temporary(f, kOperationCount * (int64_t)sizeof *wanted);
  for (int i = 0; i < kOperationCount; ++i) wanted[i] = expected_outcome(f, w, &kOperations[i]);
  return wanted;
}

static Runner new_runner(Fixture* f, const World* w, const Outcome* wanted, int first, int* stop) {
  const Runner runner = {0, shared_world(f, w), new_context(f), wanted, stop, first};
  defer(f, free_context, runner.ctx);
  return runner;
}

static void start(Runner* runners, int count, void* (*body)(void*)) {
  for (Runner* r = runners; r < runners + count; ++r) pthread_create(&r->thread, NULL, body, r);
}

static void assert_all_right(Runner* runners, int count) {
  for (int i = 0; i < count; ++i) pthread_join(runners[i].thread, NULL);
  for (int i = 0; i < count; ++i) assert_int_equal(runners[i].wrong, 0);
}

static void threads_share_graphs_stores_caches_and_indexes(Fixture* f) {
  /* racecheck itself can deadlock when threads launch kernels and allocate pinned memory. */
  const char* tool = getenv("GBCORE_CUDA_TOOL");
  if (tool != NULL && strcmp(tool, "racecheck") == 0) skip_because("racecheck may deadlock");
  World* w = new_world(f);
  const Outcome* wanted = all_outcomes(f, w);
  Runner runners[8];
  for (int i = 0; i < COUNT(runners); ++i) runners[i] = new_runner(f, w, wanted, i / 4 * 9, NULL);
  start(runners, COUNT(runners), run_everything);
  assert_all_right(runners, COUNT(runners));
}

/* Adds the queries as rows and removes them again, so that a search finds all of them or none. */
static void* change_or_search(void* given) {
  Runner* runner = given;
  const World* w = runner->world;
  int64_t ids[kQueries];
  float distances[kQueries];
  const gb_array id_view = {ids, kQueries, 1, .dtype = GB_INT64};
  gb_search_output out = {sizeof out, {distances, kQueries, 1, .dtype = GB_FLOAT32}, id_view};
  for (int round = 0; round < 100; ++round) {
    if (runner->first == 0) {
      for (int i = 0; i < kQueries; ++i) ids[i] = kNodes + i;
      runner->wrong += gb_index_add(runner->ctx, w->ivf, &w->queries, &id_view) != GB_OK;
      runner->wrong += gb_index_remove(runner->ctx, w->ivf, &id_view, NULL) != GB_OK;
    } else {
      runner->wrong += gb_index_search(runner->ctx, w->ivf, &w->queries, NULL, &out) != GB_OK;
      for (int i = 0; i < kQueries; ++i)
        runner->wrong += (ids[i] == kNodes + i) != (ids[0] == kNodes);
    }
  }
  return NULL;
}

static void searches_see_an_index_before_or_after_a_change(Fixture* f) {
  const World* w = new_world(f);
  Runner runners[3];
  for (int i = 0; i < COUNT(runners); ++i) runners[i] = new_runner(f, w, NULL, i, NULL);
  start(runners, COUNT(runners), change_or_search);
  assert_all_right(runners, COUNT(runners));
}

static void fork_may_come_during_any_operation(Fixture* f) {
#ifdef SANITIZED
  skip_because("the sanitizers' own locks do not survive a fork");
#endif
  skip_if_emulated("qemu-user cannot fork beside threads"); /* before any of those runs */
  World* w = new_world(f);
  const Outcome* wanted = all_outcomes(f, w);
  int stop = 0;
  Runner runners[3];
  for (int i = 0; i < COUNT(runners); ++i) runners[i] = new_runner(f, w, wanted, 9 * i, &stop);
  Runner in_child = new_runner(f, w, wanted, 0, NULL);
  start(runners, COUNT(runners), run_everything);
  int failed_children = 0;
  for (int round = 0; round < 8; ++round) {
    const int child = fork_for_test();
    if (child == 0) {
      run_everything(&in_child);
      _exit(in_child.wrong);
    }
    failed_children += !child_succeeds(child);
  }
  __atomic_store_n(&stop, 1, __ATOMIC_RELAXED);
  assert_all_right(runners, COUNT(runners));
  assert_int_equal(failed_children, 0);
}

static void handles_may_be_freed_with_work_pending(Fixture* f) {
  enum { kReads = 6 };
  const RowsFile file = rows_file(f, 2000, 1024);
  const List ids = random_list(f, 1500, file.rows);
  const gb_store_options options = {sizeof options, .direct = GB_YES, .cache_bytes = 1 << 16};
  gb_store* store = NULL;
  gb_context* ctx = new_context(f);
  gb_request* reads[kReads];
  gb_array outs[kReads];
  assert_ok(gb_store_open(file.path, &options, &store));
  const gb_array* wanted = request(f, ids, GB_INT32);
  for (int i = 0; i < kReads; ++i) outs[i] = output(f, ids.count, file.width, GB_INT8);
  for (int i = 0; i < kReads; ++i)
    assert_ok(gb_store_read_async(ctx, store, wanted, &outs[i], &reads[i]));
  gb_context_free(ctx);
  for (int i = 0; i < kReads; i += 2) gb_request_free(reads[i]);
  const void* when_freed = fetch(f, outs[0], ids.count);
  gb_store_free(store);
  assert_memory_equal(fetch(f, outs[0], ids.count), when_freed, ids.count * file.width);
  for (int i = 1; i < kReads; i += 2) {
    assert_ok(gb_request_wait(reads[i], 0));
    assert_rows(f, file, ids, outs[i]);
    gb_request_free(reads[i]);
  }
}

static int32_t count_down(void* checks_left) { return --*(int*)checks_left == 0; }

static void interrupt_may_come_at_any_check(Fixture* f) {
  World* w = new_world(f);
  const uint64_t untouched = state_of(w);
  int interrupts = 0;
  FOR_EACH_OPERATION (operation) {
    const Outcome wanted = expected_outcome(f, w, operation);
    reset_world(w);
    for (int n = 1;; ++n, ++interrupts) {
      int checks_left = n;
      assert_ok(gb_context_set_interrupt(f->ctx, count_down, &checks_left, 0));
      const gb_status status = operation->run(w, f->ctx);
      assert_ok(gb_context_set_interrupt(f->ctx, NULL, NULL, 0));
      if (checks_left > 0) {
        assert_ok(status);
        break;
      }
      assert_fails(status, GB_ERR_CANCELLED, "interrupted");
      assert_int_equal(checks_left, 0);
      assert_int_equal(state_of(w), untouched);
      drop_results(w);
    }
    assert_outcome(w, operation, wanted);
  }
  assert_true(interrupts > kOperationCount);
}

static int32_t use_the_same_index(void* given) {
  Runner* runner = given;
  const World* w = runner->world;
  runner->wrong += gb_index_save(runner->ctx, w->changing, w->target_path) != GB_OK;
  runner->wrong += gb_index_remove(runner->ctx, w->changing, &w->ids, NULL) != GB_ERR_ARGUMENT;
  return 1;
}

static void interrupt_check_may_read_the_index_but_not_change_it(Fixture* f) {
  Runner runner = new_runner(f, new_world(f), NULL, 0, NULL);
  const World* w = runner.world;
  assert_ok(gb_context_set_interrupt(f->ctx, use_the_same_index, &runner, 0));
  const gb_status status = gb_index_add(f->ctx, w->changing, &w->table, NULL);
  assert_ok(gb_context_set_interrupt(f->ctx, NULL, NULL, 0));
  assert_fails(status, GB_ERR_CANCELLED, "interrupted");
  assert_int_equal(runner.wrong, 0);
}

int main(void) {
  const Test tests[] = {
      TEST(threads_share_graphs_stores_caches_and_indexes),
      TEST(searches_see_an_index_before_or_after_a_change),
      CPU_TEST(fork_may_come_during_any_operation),
      TEST(handles_may_be_freed_with_work_pending),
      TEST(interrupt_may_come_at_any_check),
      TEST(interrupt_check_may_read_the_index_but_not_change_it),
  };
  return run_on_backends(tests, COUNT(tests));
}
