/* Graphs in CSC form: column v lists the sources of the edges into v. Both back ends give the same
 * bits. Every call that reads a graph may fail with
 * GB_ERR_RANGE: a node id is outside the graph, as given or in a graph that was not validated.
 * GB_ERR_ARGUMENT: a GPU cannot reach the graph's memory, or an unvalidated indptr is damaged. The
 * calls here that read edges refuse a typed graph: give them one of its relations. */
#ifndef GBCORE_GRAPH_H
#define GBCORE_GRAPH_H

#include "gbcore/base.h"
#include "gbcore/context.h"

typedef struct gb_graph gb_graph;

typedef struct gb_graph_options {
  uint64_t struct_size;
  gb_array edge_ids;  /* optional, one per edge; without it an edge's id is its CSC position */
  int64_t num_src;    /* 0: as many as destinations; -1: none */
  gb_choice validate; /* GB_NO skips the O(edges) check; addresses are still checked when used */
  int32_t reserved;
  /* Optional: each edge's time, in CSC order. It never falls within a column; see timed.h. */
  gb_array csc_times;
  /* Optional, beside `csc_times`: one per node, which is the node's default time as a seed, and
   * before which it is no negative. Not for a bipartite graph. */
  gb_array node_times;
  /* Nonzero: sources and destinations are different nodes, also if they are equally many. */
  int32_t bipartite;
  int32_t reserved_2;
} gb_graph_options;

typedef struct gb_graph_info {
  uint64_t struct_size;
  int64_t num_src;
  int64_t num_dst;
  int64_t num_edges;
  gb_array indptr;
  gb_array indices;
  gb_array edge_ids;
  gb_array csc_times;
  gb_array node_times;
  int32_t bipartite; /* as given, or because the sides differ in size */
  /* Zero unless the graph is typed. The counts above are then its totals, and it has no arrays. */
  int32_t num_types;
  int32_t num_relations;
  int32_t timed; /* nonzero if any node or edge has a time */
} gb_graph_info;

/* Borrows the arrays, which must outlive the graph unchanged. Each may be in its own kind of
 * memory, such as `indptr` on the GPU and `indices` pinned. Any context that can reach them may
 * use the graph, from many threads at once.
 * GB_ERR_ARGUMENT: indptr does not rise from 0 to the number of edges, or a column's times fall.
 * GB_ERR_RANGE: an entry of indices is outside [0, num_src). */
GB_API gb_status gb_graph_create(gb_context* ctx, const gb_array* indptr, const gb_array* indices,
                                 const gb_graph_options* options, gb_graph** graph);
/* After every loader that borrows the graph. */
GB_API void gb_graph_free(gb_graph* graph);
/* The arrays in `info` are those that the graph borrows. */
GB_API gb_status gb_graph_get_info(const gb_graph* graph, gb_graph_info* info);

/* Where a CSC result goes. The rows of `indices` and `edge_ids` are their capacities.
 * GB_ERR_CAPACITY: they are too small; `num_edges` is the size needed. */
typedef struct gb_csc_output {
  uint64_t struct_size;
  gb_array indptr;   /* one more entry than the result has columns */
  gb_array indices;  /* optional */
  gb_array edge_ids; /* optional */
  int64_t num_edges; /* set by the call */
  /* Optional; see "Results of unknown size" in base.h. It gives `num_edges` rows to each per-edge
   * output that is wanted, also to those in a select's `edge_data`. */
  gb_status (*allocate)(struct gb_csc_output* out);
  void* allocate_data; /* for `allocate` alone */
  gb_array distances;  /* optional, only for gb_radius: GB_FLOAT32 or GB_FLOAT64, one per edge */
} gb_csc_output;

/* A per-edge array to carry through a select. Rows of 1, 2, 4, 8 or 16 bytes are the fastest. */
typedef struct gb_edge_data {
  gb_array values; /* one row per edge of the graph, in CSC order */
  gb_array out;    /* the same dtype and columns; its rows are its capacity */
} gb_edge_data;

typedef struct gb_select_options {
  uint64_t struct_size;
  const gb_edge_data* edge_data;
  int32_t num_edge_data;
  /* Nonzero: the result is known to fill its smallest per-edge output exactly. A smaller result is
   * then GB_ERR_ARGUMENT. This lets deferred mode skip the wait. */
  int32_t exact_size;
  /* Most GPU threads that copy from pinned memory, to leave room for other kernels.
   * 0: enough to fill the link. */
  int32_t max_pinned_threads;
  int32_t reserved;
} gb_select_options;

/* Column i of the result is column nodes[i] of the graph. Nodes may repeat; ids are not
 * relabelled. With no per-edge output, this only counts.
 * GB_ERR_CAPACITY: as gb_csc_output says.
 * GB_ERR_ARGUMENT: `exact_size` is wrong, or comes with `out->allocate`. */
GB_API gb_status gb_index_select(gb_context* ctx, const gb_graph* graph, const gb_array* nodes,
                                 const gb_select_options* options, gb_csc_output* out);

/* The edges with both ends in `nodes`. Column i is nodes[i]; sources become positions in `nodes`
 * and keep their stored order.
 * GB_ERR_CAPACITY: as gb_csc_output says.
 * GB_ERR_UNSUPPORTED: there are more than 2^30 nodes.
 * GB_ERR_ARGUMENT: a node is repeated, or the graph is bipartite. */
GB_API gb_status gb_subgraph(gb_context* ctx, const gb_graph* graph, const gb_array* nodes,
                             gb_csc_output* out);

/* out[i] is the number of edges into nodes[i], or into node i if `nodes` is NULL.
 * GB_ERR_CAPACITY: `out` has fewer rows than that. */
GB_API gb_status gb_in_degrees(gb_context* ctx, const gb_graph* graph, const gb_array* nodes,
                               const gb_array* out);

/* out[e] is the column that holds edge e, or labels[column] if `labels` is not NULL.
 * GB_ERR_ARGUMENT: indptr does not rise from 0 to the rows of `out`. */
GB_API gb_status gb_indptr_to_coo(gb_context* ctx, const gb_array* indptr, const gb_array* labels,
                                  const gb_array* out);

/* Sorts the edges src[e] -> dst[e] by destination, keeping their order otherwise. Edge ids are
 * the positions e. `out->indptr` has num_dst + 1 entries. Its scratch memory, 12 to 32 bytes per
 * edge, is given back before it returns.
 * GB_ERR_RANGE: an entry of src or dst is outside its number of nodes.
 * GB_ERR_CAPACITY: as gb_csc_output says. */
GB_API gb_status gb_coo_to_csc(gb_context* ctx, const gb_array* src, const gb_array* dst,
                               int64_t num_src, int64_t num_dst, gb_csc_output* out);

#endif
