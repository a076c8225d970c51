#ifndef GBCORE_TESTS_GRAPHS_H
#define GBCORE_TESTS_GRAPHS_H

#include "fixture.h"

typedef struct {
  List indptr;
  List indices;
  List edge_ids; /* may be empty */
} HostGraph;

/* Edges 0 to 5 are 3->0, 1->0, 0->1, 2->1, 4->3 and 0->2, among six nodes. */
HostGraph example_graph(Fixture* f);
/* Has a hub, long runs of isolated nodes, loops and parallel edges. */
HostGraph skewed_graph(Fixture* f, int64_t nodes, int64_t hub_degree);
/* Aggregation cuts long columns into chunks of 128 edges. Source 3 has a third of the edges, and
 * the last source has none. */
enum { kChunkSources = 50 };
HostGraph columns_around_a_chunk(Fixture* f);

void free_graph(void* graph);

/* Leaves *graph NULL if it fails. `options` may be NULL. */
gb_status try_graph(Fixture* f, HostGraph host, gb_dtype offsets, gb_dtype ids,
                    const gb_graph_options* options, gb_graph** graph);
gb_graph* make_graph(Fixture* f, HostGraph host, gb_dtype offsets, gb_dtype ids);
gb_graph* unchecked_graph(Fixture* f, List indptr, List indices);

gb_csc_output csc_output(Fixture* f, int64_t columns, int64_t capacity, gb_dtype offsets,
                         gb_dtype ids);

#define assert_csc(f, out, wanted) check_csc((f), (out), (wanted), __FILE__, __LINE__)
void check_csc(Fixture* f, gb_csc_output out, HostGraph wanted, const char* file, int line);

#endif
