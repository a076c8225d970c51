/* Results of unknown size, in arrays that the call asks for. */
#include "support/graphs.h"

typedef struct {
  Fixture* f;
  int64_t most_rows; /* that it can provide */
  int64_t short_by;
  int calls;
  int64_t largest;
  gb_edge_data* edge_data;
} Allocator;

static gb_status provide(Allocator* from, gb_array* array, int64_t rows) {
  if (rows > from->largest) from->largest = rows;
  if (rows > from->most_rows) return GB_ERR_MEMORY;
  Fixture* f = from->f;
  gb_context* in_use = f->ctx;
  const gb_context_options options = {sizeof options, f->backend->device};
  assert_ok(gb_context_create(&options, &f->ctx));
  defer(f, free_context, f->ctx);
  *array = output(f, rows > 0 ? rows - from->short_by : 0, 1, GB_INT64);
  f->ctx = in_use;
  return GB_OK;
}

static gb_status allocate_csc(gb_csc_output* out) {
  Allocator* from = out->allocate_data;
  ++from->calls;
  if (from->edge_data != NULL) provide(from, &from->edge_data->out, out->num_edges);
  return provide(from, &out->indices, out->num_edges);
}

static gb_status allocate_sample(gb_sample_output* out) {
  Allocator* from = out->allocate_data;
  ++from->calls;
  provide(from, &out->indptr, out->num_offsets);
  provide(from, &out->sources, out->num_edges);
  return provide(from, &out->nodes, out->num_nodes);
}

static gb_csc_output allocated_csc(Allocator* from, int64_t columns) {
  return (gb_csc_output){sizeof(gb_csc_output), output(from->f, columns + 1, 1, GB_INT64),
                         .allocate = allocate_csc, .allocate_data = from};
}

/* Node 0 has an edge from each of `degree` others, and node 1 one from node 0. */
static HostGraph star(Fixture* f, int64_t degree) {
  const HostGraph host = {new_list(f, degree + 2), new_list(f, degree + 1)};
  for (int64_t v = 1; v < host.indptr.count; ++v) host.indptr.at[v] = degree + (v > 1);
  for (int64_t e = 0; e < degree; ++e) host.indices.at[e] = e + 1;
  return host;
}

static void a_short_guess_is_made_once_and_then_learned(Fixture* f) {
  const HostGraph host = star(f, 5000);
  const gb_graph* graph = make_graph(f, host, GB_INT64, GB_INT32);
  for (int round = 0; round < 2; ++round) {
    gb_edge_data column = {place_ids(f, f->backend->resident, host.indices, GB_INT64)};
    const gb_select_options options = {sizeof options, &column, 1};
    Allocator from = {f, INT64_MAX, .edge_data = &column};
    gb_csc_output out = allocated_csc(&from, 2);
    assert_ok(gb_index_select(f->ctx, graph, request(f, LIST(0, 1), GB_INT32), &options, &out));
    assert_int_equal(from.calls, 2 - round);
    assert_int_equal(out.num_edges, 5001);
    assert_ids(f, out.indices, host.indices);
    assert_ids(f, column.out, host.indices);

    from = (Allocator){f, INT64_MAX};
    const gb_hop_options all = {sizeof all, -1};
    const gb_sample_options sampling = {sizeof sampling, &all, 1};
    const gb_sample_input input = {sizeof input, *request(f, LIST(0), GB_INT32)};
    gb_sample_output sample = {sizeof sample, .allocate = allocate_sample, .allocate_data = &from};
    assert_ok(gb_sample(f->ctx, graph, &input, &sampling, &sample));
    assert_int_equal(from.calls, 2 - round);
    assert_int_equal(sample.num_nodes, 5001);
    assert_ids(f, sample.sources, ((List){host.indices.at, 5000}));
    assert_ids(f, sample.indptr, LIST(0, 5000));
  }
}

static void a_guess_follows_the_request_and_not_the_mean_degree(Fixture* f) {
  enum { kEdges = 3000000 };
  const HostGraph host = {LIST(0, 3, 3, kEdges), new_list(f, kEdges)};
  const gb_graph* graph = make_graph(f, host, GB_INT64, GB_INT32);
  Allocator from = {f, INT64_MAX};
  gb_csc_output out = allocated_csc(&from, 1);
  assert_ok(gb_index_select(f->ctx, graph, request(f, LIST(0), GB_INT32), NULL, &out));
  assert_ok(gb_subgraph(f->ctx, graph, request(f, LIST(0), GB_INT32), &out));
  assert_ids(f, out.indices, LIST(0, 0, 0));
  assert_in_range(from.largest, 3, 1000);
}

static void only_the_result_needs_to_fit_memory(Fixture* f) {
  const gb_graph* graph = make_graph(f, star(f, 5000), GB_INT64, GB_INT32);
  Allocator from = {f, 1};
  gb_csc_output out = allocated_csc(&from, 3);
  assert_ok(gb_index_select(f->ctx, graph, request(f, LIST(1, 2, 3), GB_INT32), NULL, &out));
  assert_true(from.largest > 1);
  assert_ids(f, out.indices, LIST(0));
  assert_fails(gb_index_select(f->ctx, graph, request(f, LIST(0, 2, 3), GB_INT32), NULL, &out),
               GB_ERR_MEMORY, "out->allocate");
}

static void too_little_from_the_allocator_is_an_error(Fixture* f) {
  Allocator from = {f, INT64_MAX, .short_by = 1};
  gb_csc_output out = allocated_csc(&from, 1);
  assert_fails(gb_index_select(f->ctx, make_graph(f, star(f, 5000), GB_INT64, GB_INT32),
                               request(f, LIST(0), GB_INT32), NULL, &out),
               GB_ERR_CAPACITY, "5000");
}

static void known_sizes_are_asked_for_exactly(Fixture* f) {
  const float points[] = {0, 1, 3, 7};
  const gb_array data = place(f, f->backend->resident, points, 4, 1, GB_FLOAT32);
  Allocator from = {f, 4};
  gb_csc_output out = allocated_csc(&from, 4);
  assert_ok(gb_knn_graph(f->ctx, &data, 1, NULL, &out));
  assert_ids(f, out.indices, LIST(1, 0, 1, 2));
  assert_ok(gb_coo_to_csc(f->ctx, request(f, LIST(3, 2), GB_INT32),
                          request(f, LIST(1, 0), GB_INT32), 4, 4, &out));
  assert_ids(f, out.indices, LIST(2, 3));
  assert_int_equal(from.calls, 2);
}

static gb_status use_the_calls_context(gb_csc_output* out) {
  Fixture* f = out->allocate_data;
  assert_fails(gb_copy(f->ctx, &out->indptr, &out->indptr), GB_ERR_ARGUMENT, "in another call");
  return GB_ERR_CANCELLED;
}

static void an_allocator_cannot_use_the_context_of_its_call(Fixture* f) {
  gb_csc_output out = {sizeof out, output(f, 2, 1, GB_INT64), .allocate = use_the_calls_context,
                       .allocate_data = f};
  assert_fails(gb_subgraph(f->ctx, make_graph(f, star(f, 3), GB_INT64, GB_INT32),
                           request(f, LIST(0), GB_INT32), &out),
               GB_ERR_CANCELLED, "out->allocate");
}

int main(void) {
  const Test tests[] = {
      TEST(a_short_guess_is_made_once_and_then_learned),
      TEST(a_guess_follows_the_request_and_not_the_mean_degree),
      TEST(only_the_result_needs_to_fit_memory),
      TEST(too_little_from_the_allocator_is_an_error),
      TEST(known_sizes_are_asked_for_exactly),
      TEST(an_allocator_cannot_use_the_context_of_its_call),
  };
  return run_on_backends(tests, COUNT(tests));
}
