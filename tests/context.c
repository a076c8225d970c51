#include <pthread.h>
#include <unistd.h>

#include "support/graphs.h"

static void absent_gpu_is_an_error(Fixture* f) {
  const gb_context_options options = {.struct_size = sizeof options, .device = GB_DEVICE_CUDA + 99};
  gb_context* ctx = f->ctx;
  assert_int_equal(gb_context_create(&options, &ctx), GB_ERR_NO_DEVICE);
  assert_null(ctx);
}

static void structs_may_be_shorter_or_longer(Fixture* f) {
  struct {
    gb_context_options known;
    int64_t future;
  } longer = {{.struct_size = sizeof longer}, 0};
  gb_context* ctx = NULL;
  assert_ok(gb_context_create(&longer.known, &ctx));
  gb_context_free(ctx);
  longer.future = 1;
  assert_fails(gb_context_create(&longer.known, &ctx), GB_ERR_UNSUPPORTED, "later version");

  const gb_context_options shorter = {offsetof(gb_context_options, stream), .scratch_limit = -1};
  assert_ok(gb_context_create(&shorter, &ctx));
  gb_context_free(ctx);
  const gb_context_options unset = {0};
  assert_fails(gb_context_create(&unset, &ctx), GB_ERR_ARGUMENT, "struct_size = 0");

  gb_context_stats stats = {offsetof(gb_context_stats, host_waits), .host_waits = 77};
  assert_ok(gb_context_get_stats(f->ctx, &stats));
  assert_int_equal(stats.host_waits, 77);
}

static void malformed_arrays_are_named(Fixture* f) {
  const gb_array table = place_ids(f, f->backend->resident, LIST(1, 2, 3, 4), GB_INT32);
  const gb_array out = output(f, 4, 1, GB_INT32);
  const gb_array good = *request(f, LIST(0, 1, 2, 3), GB_INT32);
  void* data = good.data;
  const gb_device at = good.device;
  const struct {
    gb_array ids;
    const char* message;
  } cases[] = {
      {{NULL, 2, 1, 0, GB_INT32, at}, "ids has 2 rows but NULL data"},
      {{data, -1, 1, 0, GB_INT32, at}, "negative shape"},
      {{data, 2, 2, 0, GB_INT32, at}, "ids has 2 columns"},
      {{data, 2, 1, 8, GB_INT32, at}, "must be packed"},
      {{data, 2, 1, 2, GB_INT32, at}, "row_stride 2"},
      {{data, 2, 1, 0, GB_FLOAT32, at}, "ids is float32"},
      {{data, 2, 1, 0, 99, at}, "dtype 99"},
      {{data, 2, 1, 0, GB_INT32, GB_DEVICE_CUDA + 9}, "ids is on cuda:9"},
      {{data, 2, 1, 0, GB_INT32, at, {0, 1}}, "reserved"},
      {{data, INT64_MAX, 1, 0, GB_INT32, at}, "more rows than memory"},
      {{(char*)data + 1, 2, 1, 0, GB_INT32, at}, "not aligned"},
  };
  for (int i = 0; i < COUNT(cases); ++i) {
    assert_fails(gb_gather(f->ctx, &table, &cases[i].ids, &out), GB_ERR_ARGUMENT, cases[i].message);
  }
  assert_ok(gb_gather(f->ctx, &table, &good, &out));
}

static void memory_is_told_apart_and_pinned_in_place(Fixture* f) {
  const gb_array resident = place_ids(f, f->backend->resident, LIST(5, 6), GB_INT64);
  gb_memory kind = -1;
  assert_ok(gb_memory_kind(resident.data, &kind));
  assert_int_equal(kind, f->backend->resident);
  if (!on_gpu(f)) return;

  gb_array table = place_ids(f, GB_MEMORY_HOST, LIST(5, 6), GB_INT64);
  const gb_array* ids = request(f, LIST(1), GB_INT32);
  const gb_array out = output(f, 1, 1, GB_INT64);
  assert_fails(gb_gather(f->ctx, &table, ids, &out), GB_ERR_ARGUMENT, "pin()");
  gb_buffer* pinned = NULL;
  assert_ok(gb_buffer_pin(table.data, 16, &pinned));
  assert_ok(gb_gather(f->ctx, &table, ids, &out));
  gb_buffer_free(pinned);
  assert_ids(f, out, LIST(6));
  table.device = GB_DEVICE_CUDA;
  assert_fails(gb_gather(f->ctx, &table, ids, &out), GB_ERR_ARGUMENT, "its data is on the CPU");
}

static void impossible_allocation_is_out_of_memory(Fixture* f) {
  gb_buffer* buffer = NULL;
  const gb_memory memory = on_gpu(f) ? GB_MEMORY_DEVICE : GB_MEMORY_HOST;
  assert_int_equal(gb_buffer_create(memory, f->backend->device, INT64_C(1) << 50, &buffer),
                   GB_ERR_MEMORY);
  assert_ids(f, *request(f, LIST(4), GB_INT32), LIST(4));
}

static void frees_accept_null(Fixture* f) {
  gb_context_free(NULL);
  gb_graph_free(NULL);
  gb_store_free(NULL);
  gb_request_free(NULL);
  gb_buffer_free(NULL);
  assert_ok(gb_context_synchronize(f->ctx));
}

static void scratch_is_reused_and_can_be_capped(Fixture* f) {
  const gb_graph* graph = make_graph(f, skewed_graph(f, 9000, 100), GB_INT64, GB_INT32);
  const gb_array* nodes = request(f, random_set(f, 9000, 9000), GB_INT32);
  gb_csc_output out = csc_output(f, 9000, 400000, GB_INT64, GB_INT32);
  assert_ok(gb_subgraph(f->ctx, graph, nodes, &out));
  assert_ok(gb_index_select(f->ctx, graph, nodes, NULL, &out));
  const int64_t allocations = context_stats(f).scratch_allocations;
  assert_ok(gb_subgraph(f->ctx, graph, nodes, &out));
  assert_ok(gb_index_select(f->ctx, graph, nodes, NULL, &out));
  assert_int_equal(context_stats(f).scratch_allocations, allocations);

  assert_ok(gb_context_set_scratch_limit(f->ctx, 4096));
  assert_fails(gb_subgraph(f->ctx, graph, nodes, &out), GB_ERR_MEMORY, "limit is 4096");
  assert_true(context_stats(f).host_scratch_bytes <= 4096 &&
              context_stats(f).device_scratch_bytes <= 4096);
  assert_ok(gb_context_set_scratch_limit(f->ctx, 0));
  assert_ok(gb_subgraph(f->ctx, graph, nodes, &out));
}

static void stats_tell_the_threads(Fixture* f) {
  assert_int_equal(context_stats(f).threads, f->backend->threads);
  assert_ok(gb_context_set_threads(f->ctx, 0));
  assert_in_range(context_stats(f).threads, 1, sysconf(_SC_NPROCESSORS_ONLN));
}

static void* fail_elsewhere(void* status) {
  *(gb_status*)status = gb_context_synchronize(NULL);
  return NULL;
}

static void last_error_is_per_thread(Fixture* f) {
  assert_fails(gb_context_set_threads(f->ctx, -2), GB_ERR_ARGUMENT, "threads = -2");
  pthread_t thread;
  gb_status status = GB_OK;
  pthread_create(&thread, NULL, fail_elsewhere, &status);
  pthread_join(thread, NULL);
  assert_fails(status, GB_ERR_ARGUMENT, "threads = -2");
}

static void threaded_context_survives_fork(Fixture* f) {
  const HostGraph host = skewed_graph(f, 30000, 100);
  const gb_graph* graph = make_graph(f, host, GB_INT64, GB_INT32);
  const gb_array* nodes = request(f, random_set(f, 30000, 30000), GB_INT32);
  gb_csc_output before = csc_output(f, 30000, host.indices.count, GB_INT64, GB_INT32);
  gb_csc_output after = csc_output(f, 30000, host.indices.count, GB_INT64, GB_INT32);
  assert_ok(gb_subgraph(f->ctx, graph, nodes, &before));
  const int child = fork_for_test();
  const int same = gb_subgraph(f->ctx, graph, nodes, &after) == GB_OK &&
                   memcmp(before.indices.data, after.indices.data, host.indices.count * 4) == 0;
  if (child == 0) _exit(!same);
  assert_true(child_succeeds(child));
  assert_true(same);
}

int main(void) {
  const Test tests[] = {
      CPU_TEST(absent_gpu_is_an_error),
      CPU_TEST(structs_may_be_shorter_or_longer),
      CPU_TEST(frees_accept_null),
      CPU_TEST(stats_tell_the_threads),
      CPU_TEST(last_error_is_per_thread),
      CPU_TEST(threaded_context_survives_fork),
      TEST(malformed_arrays_are_named),
      TEST(memory_is_told_apart_and_pinned_in_place),
      TEST(impossible_allocation_is_out_of_memory),
      TEST(scratch_is_reused_and_can_be_capped),
  };
  return run_on_backends(tests, COUNT(tests));
}
