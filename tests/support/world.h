/* The inputs and handles that operations.h works on. */
#ifndef GBCORE_TESTS_WORLD_H
#define GBCORE_TESTS_WORLD_H

#include "operations.h"

enum { kNodes = 600, kDims = 24, kIds = 300, kQueries = 9, kNeighbours = 5, kMostResults = 64 };

struct World {
  gb_array indptr, indices, weights, table, host_table;
  gb_array ids, other_ids, distinct_ids, queries, segments;
  const char* rows_path;  /* the table */
  const char* index_path; /* `ivf` */
  gb_array times;         /* by edge of `graph`, rising within each column */
  gb_graph* graph;
  gb_graph* timed; /* `graph` with `times` */
  gb_graph* typed; /* these two are made by create_two_types */
  gb_graph* typed_and_timed;
  gb_store* store;
  gb_store* cached_store;
  gb_index* flat;
  gb_index* ivf;

  /* Not shared. */
  gb_context* own_ctx;
  gb_index* changing;
  int ignores_changing; /* Searching and reloading it costs more than most operations do. */
  const char* folder;
  char target_path[4096];
  gb_array room;
  int64_t used_bytes;
  gb_array results[kMostResults];
  int result_count;
};

/* Two types of kNodes nodes. The relations are 0 -> 0 and 1 -> 0 of `graph`, and 0 -> 1 of `back`.
 */
enum { kTypes = 2, kRelations = 3 };
gb_status create_two_types(gb_context* ctx, const gb_graph* graph, const gb_graph* back,
                           gb_graph** typed);

/* Room for a result. Operations shorten it to what they wrote. */
gb_array* new_result(World* w, int64_t rows, int64_t cols, gb_dtype dtype);

#endif
