/* Graphs with node types and relations. Types and relations are known by their numbers, which are
 * their places in the arrays that made the graph. Each type numbers its nodes from 0, and each
 * relation its edges. gb_sample and gb_loader_create take such a graph as they take any other. */
#ifndef GBCORE_TYPED_H
#define GBCORE_TYPED_H

#include "gbcore/base.h"
#include "gbcore/context.h"
#include "gbcore/graph.h"

typedef struct gb_node_type {
  uint64_t struct_size; /* also the step from one element of an array of these to the next */
  const char* name;     /* optional, for error messages */
  int64_t num_nodes;
  /* Optional, as `node_times` in gb_graph_options. Every relation from this type then needs
   * `csc_times`, which gb_edge_times makes from these. */
  gb_array times;
} gb_node_type;

typedef struct gb_relation {
  uint64_t struct_size; /* also the step from one element of an array of these to the next */
  const char* name;     /* optional, for error messages */
  /* Not typed, and with as many sources and destinations as the two types have nodes. Its own
   * `node_times` and `bipartite` are not used. */
  const gb_graph* graph;
  int32_t src_type;
  int32_t dst_type;
} gb_relation;

/* Takes 1 to 65,536 types, and up to as many relations. It borrows the types' times and the
 * relations' arrays, but copies the names, and does not need the relations' handles afterwards.
 * GB_ERR_ARGUMENT: a relation's sizes are not those of its types, or it lacks its times. */
GB_API gb_status gb_graph_create_typed(gb_context* ctx, const gb_node_type* types,
                                       int32_t num_types, const gb_relation* relations,
                                       int32_t num_relations, gb_graph** graph);

/* As gb_subgraph, for all relations at once. `nodes` has an array for each type, which may be
 * absent. The relations' results lie end to end: each has in `out->indptr` an offset for each of
 * its destinations and one more, from 0. `edges_per_relation` is in host memory. On a GPU the call
 * waits twice.
 * GB_ERR_CAPACITY: as gb_csc_output says.
 * GB_ERR_UNSUPPORTED: there are 2^31 nodes or more.
 * GB_ERR_ARGUMENT: a node is repeated, or the graph is not typed. */
GB_API gb_status gb_typed_subgraph(gb_context* ctx, const gb_graph* graph, const gb_array* nodes,
                                   gb_csc_output* out, int64_t* edges_per_relation);

#endif
