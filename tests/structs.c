/* Programs built against other versions of the headers pass shorter or longer structs. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/graphs.h"

static void unmap_two_pages(void* pages) { munmap(pages, 2 * (size_t)getpagesize()); }

/* A copy of a struct that claims `size` bytes, with a page right behind it that cannot be touched.
 */
static void* resized(Fixture* f, const void* given, uint64_t size) {
  const size_t page = (size_t)getpagesize();
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_true(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
  defer(f, unmap_two_pages, pages);
  char* copy = pages + page - size;
  const uint64_t known = *(const uint64_t*)given;
  memcpy(copy, given, size < known ? size : known);
  memcpy(copy, &size, sizeof size);
  return copy;
}

static gb_status sample_node_0(Fixture* f, const gb_sample_options* options,
                               gb_sample_output* out) {
  const gb_sample_input input = {sizeof input, *request(f, LIST(0), GB_INT64)};
  return gb_sample(f->ctx, make_graph(f, example_graph(f), GB_INT64, GB_INT32), &input, options,
                   out);
}

static const gb_hop_options kAll = {sizeof kAll, -1};
static const gb_sample_options kOneHop = {sizeof kOneHop, &kAll, 1};

static void outputs_of_any_version_are_filled(Fixture* f) {
  const gb_graph* graph = make_graph(f, example_graph(f), GB_INT64, GB_INT32);
  for (int later = 0; later < 2; ++later) {
    const gb_sample_output sample = {sizeof sample, output(f, 3, 1, GB_INT64),
                                     .sources = output(f, 2, 1, GB_INT64)};
    gb_sample_output* sampled =
        resized(f, &sample, later ? sizeof sample + 64 : offsetof(gb_sample_output, allocate));
    assert_ok(sample_node_0(f, &kOneHop, sampled));
    assert_int_equal(sampled->num_nodes, 3);
    assert_int_equal(sampled->num_offsets, 2);
    assert_ids(f, sample.nodes, LIST(0, 3, 1));

    const gb_csc_output csc = csc_output(f, 1, 2, GB_INT64, GB_INT32);
    gb_csc_output* selected =
        resized(f, &csc, later ? sizeof csc + 64 : offsetof(gb_csc_output, allocate));
    assert_ok(gb_index_select(f->ctx, graph, request(f, LIST(0), GB_INT64), NULL, selected));
    assert_int_equal(selected->num_edges, 2);
    assert_ids(f, csc.indices, LIST(3, 1));
  }
}

static void an_output_that_is_too_short_or_too_new_is_refused(Fixture* f) {
  const gb_sample_output out = {sizeof out, output(f, 3, 1, GB_INT64),
                                .sources = output(f, 2, 1, GB_INT64)};
  assert_fails(
      sample_node_0(f, &kOneHop, resized(f, &out, offsetof(gb_sample_output, num_offsets))),
      GB_ERR_ARGUMENT, "struct_size");
  char* newer = resized(f, &out, sizeof out + 8);
  newer[sizeof out] = 1;
  assert_fails(sample_node_0(f, &kOneHop, (gb_sample_output*)newer), GB_ERR_UNSUPPORTED,
               "later version");
}

static void a_loader_keeps_nothing_of_its_options(Fixture* f) {
  const uint64_t hop_sizes[] = {offsetof(gb_hop_options, method), sizeof kAll + 24};
  for (int i = 0; i < COUNT(hop_sizes); ++i) {
    char* hops = temporary(f, 2 * (int64_t)hop_sizes[i]);
    for (int h = 0; h < 2; ++h)
      memcpy(hops + h * hop_sizes[i], resized(f, &kAll, hop_sizes[i]), hop_sizes[i]);
    int64_t excluded[] = {0};
    const gb_sample_options sampling = {sizeof sampling, (gb_hop_options*)hops, 2,
                                        .exclude_edge_ids = {excluded, 1, 1, 0, GB_INT64}};
    void* longer = resized(f, &sampling, sizeof sampling + 40);
    const gb_loader_options options = {sizeof options, longer};
    gb_loader* loader = NULL;
    assert_ok(gb_loader_create(
        f->ctx, make_graph(f, example_graph(f), GB_INT64, GB_INT32), request(f, LIST(0), GB_INT64),
        resized(f, &options, offsetof(gb_loader_options, features)), &loader));
    memset(hops, 0xff, 2 * hop_sizes[i]);
    memset(longer, 0xff, sizeof sampling);
    excluded[0] = 1;

    gb_batch* batch = NULL;
    gb_batch_info info = {sizeof info};
    assert_ok(gb_loader_start(loader, 0, 0));
    assert_ok(gb_loader_next(loader, -1, &batch));
    assert_ok(gb_batch_get_info(batch, resized(f, &info, offsetof(gb_batch_info, nodes))));
    assert_ok(gb_batch_get_info(batch, &info));
    assert_ids(f, info.nodes, LIST(0, 1, 2));
    gb_batch_release(batch, NULL);
    gb_loader_free(loader);
  }
}

int main(void) {
  const Test tests[] = {
      TEST(outputs_of_any_version_are_filled),
      TEST(an_output_that_is_too_short_or_too_new_is_refused),
      TEST(a_loader_keeps_nothing_of_its_options),
  };
  return run_on_backends(tests, COUNT(tests));
}
