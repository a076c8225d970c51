#include <pthread.h>
#include <unistd.h>

#include "support/batches.h"
#include "support/graphs.h"
#include "support/stores.h"

static const gb_hop_options kHops[] = {{sizeof(gb_hop_options), 3}, {sizeof(gb_hop_options), 2}};
static const gb_sample_options kSampling = {sizeof kSampling, kHops, 2, .seed = 5};

static gb_loader* start_loader(Fixture* f, const gb_graph* graph, List seeds,
                               gb_loader_options options) {
  options.struct_size = sizeof options;
  options.sampling = &kSampling;
  options.device = f->backend->transient == GB_MEMORY_DEVICE ? f->backend->device : GB_DEVICE_CPU;
  gb_loader* loader = NULL;
  assert_ok(gb_loader_create(f->ctx, graph, request(f, seeds, GB_INT32), &options, &loader));
  assert_ok(gb_loader_start(loader, 0, 0));
  return loader;
}

/* A 3-cycle has as many edges as nodes, so a mix-up of the two would go unnoticed by size. */
static void node_and_edge_features_follow_their_own_ids(Fixture* f) {
  const HostGraph cycle = {LIST(0, 1, 2, 3), LIST(2, 0, 1), LIST(2, 0, 1)};
  const RowsFile file = rows_file(f, 3, 5);
  const gb_feature features[] = {
      {sizeof(gb_feature), open_store(f, file.path, (gb_store_options){0})},
      {sizeof(gb_feature), NULL, place_ids(f, f->backend->resident, LIST(10, 11, 12), GB_INT64), 1},
      {sizeof(gb_feature), NULL, place_ids(f, GB_MEMORY_HOST, LIST(20, 21, 22), GB_INT32), 0}};
  gb_loader* loader = start_loader(f, make_graph(f, cycle, GB_INT64, GB_INT32), LIST(1),
                                   (gb_loader_options){.features = features, .num_features = 3});
  const gb_batch_info batch = next_batch(f, loader);
  gb_loader_free(loader);
  assert_ids(f, batch.nodes, LIST(1, 0, 2));
  assert_ids(f, batch.edges, LIST(1, 2, 0, 1));
  assert_rows(f, file, LIST(1, 0, 2), batch.features[0]);
  assert_ids(f, batch.features[1], LIST(10, 12));
  assert_ids(f, batch.features[2], LIST(21, 20, 22));
}

static void held_batches_stay_valid_and_a_run_resumes(Fixture* f) {
  enum { kBatches = 11 };
  const RowsFile file = rows_file(f, 3000, 40);
  const gb_feature feature = {sizeof feature,
                              open_store(f, file.path, (gb_store_options){.cache_bytes = 9000})};
  gb_loader* loader = start_loader(
      f, make_graph(f, skewed_graph(f, 3000, 99), GB_INT64, GB_INT32), random_set(f, 1001, 3000),
      (gb_loader_options){.features = &feature, .num_features = 1, .batch_size = 100});
  gb_batch_info held[kBatches];
  for (int i = 0; i < kBatches; ++i) held[i] = next_batch(f, loader);
  gb_batch* end = (gb_batch*)f;
  assert_ok(gb_loader_next(loader, 0, &end));
  assert_null(end);

  assert_ok(gb_loader_start(loader, 0, 7));
  const gb_batch_info resumed = next_batch(f, loader);
  assert_fails(gb_loader_start(loader, 0, 12), GB_ERR_ARGUMENT, "an epoch has 11");
  gb_loader_free(loader);
  assert_ids(f, resumed.edges, fetch_ids(f, held[7].edges, 2));
  for (int i = 0; i < kBatches; ++i) {
    assert_int_equal(held[i].input_ids.rows, i < 10 ? 100 : 1);
    assert_rows(f, file, fetch_ids(f, held[i].nodes, held[i].nodes.rows), held[i].features[0]);
  }
}

static void a_failed_stage_reaches_the_caller_and_ends_the_epoch(Fixture* f) {
  const RowsFile file = rows_file(f, 6, 4096);
  const gb_feature feature = {sizeof feature, open_store(f, file.path, (gb_store_options){0})};
  assert_int_equal(truncate(file.path, 6 * INT64_C(4096)), 0);
  gb_loader* loader =
      start_loader(f, make_graph(f, example_graph(f), GB_INT64, GB_INT32), LIST(4, 5, 4),
                   (gb_loader_options){
                       .features = &feature, .num_features = 1, .batch_size = 1, .shuffle = GB_NO});
  assert_ids(f, next_batch(f, loader).nodes, LIST(4));
  gb_batch* batch = NULL;
  assert_fails(gb_loader_next(loader, -1, &batch), GB_ERR_IO, "shrank");
  assert_ok(gb_loader_next(loader, -1, &batch));
  assert_null(batch);
  assert_ok(gb_loader_start(loader, 1, 2));
  assert_int_equal(next_batch(f, loader).number, 2);
  gb_loader_free(loader);
}

static gb_loader_stats loader_stats(const gb_loader* loader) {
  gb_loader_stats stats = {sizeof stats};
  assert_ok(gb_loader_get_stats(loader, &stats));
  return stats;
}

/* Each node is a batch's seed, and has no edges. The rows are checked. */
static gb_loader_stats run_on_seeds(Fixture* f, RowsFile file, const gb_store* store, List seeds,
                                    gb_loader_options options) {
  const gb_feature feature = {sizeof feature, store};
  options.features = &feature;
  options.num_features = 1;
  options.shuffle = GB_NO;
  gb_loader* loader =
      start_loader(f, unchecked_graph(f, new_list(f, file.rows + 1), EMPTY_LIST), seeds, options);
  for (int64_t first = 0; first < seeds.count; first += options.batch_size) {
    gb_batch* batch = NULL;
    gb_batch_info info = {sizeof info};
    assert_ok(gb_loader_next(loader, -1, &batch));
    assert_ok(gb_batch_get_info(batch, &info));
    assert_rows(f, file, (List){seeds.at + first, options.batch_size}, info.features[0]);
    gb_batch_release(batch, NULL);
  }
  const gb_loader_stats stats = loader_stats(loader);
  gb_loader_free(loader);
  return stats;
}

/* Every row is used twice, three batches apart: only knowing the future tells which to keep. */
static void a_cache_keeps_the_rows_that_are_coming(Fixture* f) {
  const RowsFile file = rows_file(f, 3000, 8);
  const List seeds = new_list(f, 6000);
  for (int64_t i = 0; i < seeds.count; ++i) seeds.at[i] = i / 600 * 300 + i % 300;
  const int on_device = f->backend->transient == GB_MEMORY_DEVICE;
  for (int near = 0; near <= on_device; ++near) {
    gb_store_options options = {.direct = GB_YES};
    *(near ? &options.gpu_cache_bytes : &options.cache_bytes) = 300 * 8;
    const gb_loader_stats stats = run_on_seeds(f, file, open_store(f, file.path, options), seeds,
                                               (gb_loader_options){.batch_size = 100});
    assert_int_equal(near ? stats.from_gpu_cache : stats.from_host_cache, 3000 * 8);
    assert_int_equal(stats.from_file + stats.from_host_memory, 3000 * 8);
    assert_true(strlen(stats.advice) > 0);
  }
}

static void batches_share_a_sweep_within_their_memory(Fixture* f) {
  skip_if_emulated("the size of a sweep depends on a quick consumer");
  const RowsFile file = rows_file(f, 2000, 1001);
  const List seeds = random_list(f, 33 * 500, file.rows);
  int64_t bytes_read[2];
  for (int sweeps = 0; sweeps < 2; ++sweeps) {
    const gb_store* store =
        open_store(f, file.path, (gb_store_options){.engine = GB_ENGINE_PREAD, .direct = GB_YES});
    const gb_loader_options options = {.batch_size = 500, .prefetch = sweeps ? 8 : 2};
    assert_true(run_on_seeds(f, file, store, seeds, options).bytes <
                1.2 * (options.prefetch + 2) * 500 * 1001);
    bytes_read[sweeps] = store_stats(store).bytes;
  }
  assert_true(2 * bytes_read[1] < bytes_read[0]);
}

static void a_failed_sweep_is_reported_in_the_turn_of_its_batch(Fixture* f) {
  const RowsFile file = rows_file(f, 6, 4096);
  const gb_feature feature = {sizeof feature, open_store(f, file.path, (gb_store_options){0})};
  assert_int_equal(truncate(file.path, 6 * INT64_C(4096)), 0);
  gb_loader* loader =
      start_loader(f, unchecked_graph(f, new_list(f, 7), EMPTY_LIST), LIST(0, 1, 2, 5, 3, 4),
                   (gb_loader_options){.features = &feature,
                                       .num_features = 1,
                                       .batch_size = 1,
                                       .shuffle = GB_NO,
                                       .prefetch = 8});
  for (int64_t i = 0; i < 3; ++i) assert_rows(f, file, LIST(i), next_batch(f, loader).features[0]);
  gb_batch* batch = NULL;
  assert_fails(gb_loader_next(loader, -1, &batch), GB_ERR_IO, "shrank");
  gb_loader_free(loader);
}

static void many_samplers_give_the_batches_of_one(Fixture* f) {
  const gb_graph* graph = make_graph(f, skewed_graph(f, 3000, 99), GB_INT64, GB_INT32);
  const List seeds = random_set(f, 1500, 3000);
  gb_loader* one =
      start_loader(f, graph, seeds, (gb_loader_options){.batch_size = 50, .threads = 1});
  gb_loader* many =
      start_loader(f, graph, seeds, (gb_loader_options){.batch_size = 50, .threads = 14});
  for (int i = 0; i < 30; ++i) {
    const gb_batch_info wanted = next_batch(f, one);
    const gb_batch_info got = next_batch(f, many);
    assert_int_equal(got.number, i);
    assert_ids(f, got.edge_ids, fetch_ids(f, wanted.edge_ids, wanted.edge_ids.rows));
  }
  gb_loader_free(one);
  gb_loader_free(many);
}

static void a_detached_array_outlives_its_batch_alone(Fixture* f) {
  enum { kBatches = 40 };
  const RowsFile file = rows_file(f, kBatches, 1 << 16);
  const gb_feature feature = {sizeof feature, open_store(f, file.path, (gb_store_options){0})};
  const List seeds = random_set(f, kBatches, kBatches);
  const int pins = on_gpu(f) && f->backend->transient != GB_MEMORY_DEVICE;
  gb_loader* loader =
      start_loader(f, unchecked_graph(f, new_list(f, kBatches + 1), EMPTY_LIST), seeds,
                   (gb_loader_options){.features = &feature,
                                       .num_features = 1,
                                       .batch_size = 1,
                                       .shuffle = GB_NO,
                                       .pinned_for = pins ? f->backend->device : GB_DEVICE_CPU,
                                       .any_stream = 1});
  gb_batch_part* parts[kBatches];
  gb_array nodes[kBatches];
  for (int i = 0; i < kBatches; ++i) {
    gb_batch* batch = NULL;
    gb_batch_info info = {sizeof info};
    assert_ok(gb_loader_next(loader, -1, &batch));
    assert_ok(gb_batch_get_info(batch, &info));
    nodes[i] = info.nodes;
    assert_ok(gb_batch_detach(batch, &info.nodes, &parts[i]));
    gb_batch_part* again = NULL;
    assert_fails(gb_batch_detach(batch, &info.nodes, &again), GB_ERR_ARGUMENT, "still holds");
    gb_memory memory = GB_MEMORY_HOST;
    assert_ok(gb_memory_kind(info.features[0].data, &memory));
    assert_int_equal(memory == GB_MEMORY_PINNED, pins);
    gb_batch_release(batch, NULL);
  }
  assert_true(loader_stats(loader).bytes < 6 * file.width);
  gb_loader_free(loader);
  for (int i = 0; i < kBatches; ++i) {
    assert_ids(f, nodes[i], LIST(seeds.at[i]));
    gb_batch_part_release(parts[i], NULL);
  }
}

static void bad_exclusions_are_refused_on_construction(Fixture* f) {
  const gb_graph* graph = make_graph(f, example_graph(f), GB_INT64, GB_INT32);
  gb_sample_options sampling = kSampling;
  const gb_loader_options options = {sizeof options, &sampling};
  const gb_array* seeds = request(f, LIST(0), GB_INT32);
  gb_loader* loader = NULL;
  sampling.exclude_edge_ids = *request(f, LIST(1, -6), GB_INT32);
  assert_fails(gb_loader_create(f->ctx, graph, seeds, &options, &loader), GB_ERR_RANGE, "6");
  sampling = kSampling;
  sampling.exclude_src = sampling.exclude_dst = *request(f, LIST(-1), GB_INT32);
  assert_fails(gb_loader_create(f->ctx, graph, seeds, &options, &loader), GB_ERR_RANGE, "-1");
}

typedef struct {
  gb_loader* loader;
  int64_t epoch; /* whose batches are counted */
  int seen[200];
  gb_status failure;
} Consumer;

static void* consume(void* data) {
  Consumer* consumer = data;
  for (;;) {
    gb_batch* batch = NULL;
    gb_batch_info info = {sizeof info};
    const gb_status status = gb_loader_next(consumer->loader, -1, &batch);
    if (status != GB_OK && status != GB_ERR_CANCELLED) consumer->failure = status;
    if (batch == NULL) return NULL;
    gb_batch_get_info(batch, &info);
    if (info.epoch == consumer->epoch) ++consumer->seen[info.number];
    gb_batch_release(batch, NULL);
  }
}

static void a_restart_under_another_consumer_loses_no_batch(Fixture* f) {
  gb_loader* loader =
      start_loader(f, make_graph(f, skewed_graph(f, 3000, 99), GB_INT64, GB_INT32),
                   random_set(f, 2000, 3000), (gb_loader_options){.batch_size = 10});
  for (int64_t epoch = 1; epoch < 20; epoch += 2) {
    Consumer other = {loader, epoch};
    Consumer own = {loader, epoch};
    pthread_t thread;
    assert_ok(gb_loader_start(loader, epoch - 1, 0));
    assert_int_equal(pthread_create(&thread, NULL, consume, &other), 0);
    usleep(50 * (unsigned)epoch);
    assert_ok(gb_loader_start(loader, epoch, 0));
    consume(&own);
    pthread_join(thread, NULL);
    assert_int_equal(own.failure | other.failure, GB_OK);
    for (int i = 0; i < COUNT(own.seen); ++i) assert_int_equal(own.seen[i] + other.seen[i], 1);
  }
  gb_loader_free(loader);
}

int main(void) {
  const Test tests[] = {
      TEST(node_and_edge_features_follow_their_own_ids),
      TEST(held_batches_stay_valid_and_a_run_resumes),
      TEST(a_failed_stage_reaches_the_caller_and_ends_the_epoch),
      TEST(a_cache_keeps_the_rows_that_are_coming),
      TEST(batches_share_a_sweep_within_their_memory),
      TEST(a_failed_sweep_is_reported_in_the_turn_of_its_batch),
      TEST(many_samplers_give_the_batches_of_one),
      TEST(a_detached_array_outlives_its_batch_alone),
      TEST(bad_exclusions_are_refused_on_construction),
      TEST(a_restart_under_another_consumer_loses_no_batch),
  };
  return run_on_backends(tests, COUNT(tests));
}
