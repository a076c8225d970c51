/* Graphs with types and times. */
#ifndef GBCORE_TESTS_TYPED_GRAPHS_H
#define GBCORE_TESTS_TYPED_GRAPHS_H

#include "graphs.h"

typedef struct {
  const char* name;
  int64_t num_nodes;
  List times; /* absent if `at` is NULL */
} HostType;

typedef struct {
  const char* name;
  int32_t src_type;
  int32_t dst_type;
  HostGraph csc;
  List times; /* likewise, in CSC order */
} HostRelation;

typedef struct {
  HostType* types;
  int32_t num_types;
  HostRelation* relations;
  int32_t num_relations;
} HostTypedGraph;

/* Four papers and three authors. `cites` is 2->0, 1->0 and 3->2, `writes` is 2->0, 0->0, 0->1 and
 * 1->2, and `rev_writes` is its reverse. */
enum { kPaper, kAuthor };
enum { kCites, kWrites, kRevWrites };
HostTypedGraph bibliography(Fixture* f);

/* Mostly short lists, some above 32, and column 7 with `hub_degree` edges. */
HostGraph sparse_relation(Fixture* f, int64_t num_src, int64_t num_dst, int64_t hub_degree);
/* Times below `limit` that never fall within a column. */
List rising_times(Fixture* f, List indptr, int64_t limit);

/* Types without nodes or with few, relations without edges or with hubs, and two relations between
 * the same types. If it is timed, type 0 and most relations have times below kTimeLimit. */
enum { kRandomTypes = 4, kRandomRelations = 8, kTimeLimit = 100 };
HostTypedGraph random_typed_graph(Fixture* f, int timed);

/* In the back end's resident memory; absent if `times.at` is NULL. */
gb_array place_times(Fixture* f, List times, gb_dtype dtype);
/* Even relations have arrays of `dtype`, and odd ones of int32. The relations' own handles are
 * freed before it returns. */
gb_graph* make_typed_graph(Fixture* f, HostTypedGraph host, gb_dtype dtype);

gb_typed_seeds typed_seeds(Fixture* f, int32_t type, List nodes);

#endif
