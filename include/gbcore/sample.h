/* Neighbour sampling, relabelling and negative sampling.
 *
 * A sample is a pure function of its inputs and seed: the same on both back ends and at any thread
 * count. A later release may change the draws, but not their distribution. */
#ifndef GBCORE_SAMPLE_H
#define GBCORE_SAMPLE_H

#include "gbcore/base.h"
#include "gbcore/context.h"
#include "gbcore/graph.h"

typedef int32_t gb_sample_method;
enum {
  GB_SAMPLE_UNIFORM = 0, /* each node draws on its own, in proportion to any weights */
  /* One number per source, shared by all nodes and divided by any weight; each node keeps its
   * smallest. Fewer distinct sources are reached. It refuses replacement. */
  GB_SAMPLE_LABOR = 1
};

typedef struct gb_hop_options {
  uint64_t struct_size; /* also the step from one element of an array of these to the next */
  int64_t fanout;       /* -1: every edge once, in stored order */
  gb_sample_method method;
  int32_t replace; /* nonzero: exactly `fanout` edges, or none from a node that has none */
  /* Optional: GB_FLOAT32 or GB_FLOAT64, one per edge in CSC order. An edge of weight zero is
   * absent. A visited weight that is negative or not finite is GB_ERR_ARGUMENT. */
  gb_array weights;
} gb_hop_options;

typedef int32_t gb_sample_layout;
enum {
  GB_LAYOUT_FRONTIER = 0, /* PyG's: a hop expands the nodes that the last one found */
  GB_LAYOUT_BLOCKS = 1    /* DGL's: a hop expands all nodes so far */
};

typedef struct gb_sample_options {
  uint64_t struct_size;
  const gb_hop_options* hops; /* the first applies to the seeds */
  int32_t num_hops;           /* up to 60 */
  gb_sample_layout layout;
  uint64_t seed;
  int32_t disjoint; /* nonzero: each seed grows its own tree, which shares no node with another */
  int32_t reserved;
  /* Optional edges to treat as absent, by id, by their ends, or both. By ends is faster, since it
   * affects only the nodes in `exclude_dst`. A uniform draw tries a few edges of a long list, and
   * reads all of it only if most are excluded. */
  gb_array exclude_edge_ids;
  gb_array exclude_src;
  gb_array exclude_dst;
} gb_sample_options;

typedef struct gb_sample_input {
  uint64_t struct_size;
  gb_array seeds; /* may repeat; an edge from a repeated seed names its first place */
} gb_sample_input;

/* Edges come hop by hop, and within a hop by expanded node. The arrays' rows are their capacities.
 * GB_ERR_CAPACITY: one is too small; the counts are set, and say what is needed. */
typedef struct gb_sample_output {
  uint64_t struct_size;
  gb_array nodes;        /* the seeds, then the other nodes in order of first appearance */
  gb_array trees;        /* optional, per node: its seed's place, in a disjoint sample */
  gb_array sources;      /* per edge: the neighbour's place in `nodes` */
  gb_array destinations; /* optional, per edge: the expanded node's place */
  gb_array edge_ids;     /* optional */
  /* Optional. For each hop in turn, an offset for each node that it expands and one more, from 0.
   */
  gb_array indptr;
  int64_t* nodes_per_hop; /* optional, in host memory: the seeds, then each hop's new nodes */
  int64_t* edges_per_hop; /* likewise */
  int64_t num_nodes;      /* these three are set by the call */
  int64_t num_edges;
  int64_t num_offsets;
  /* Optional; see "Results of unknown size" in base.h. It gives each array that is wanted the rows
   * that those three counts say. */
  gb_status (*allocate)(struct gb_sample_output* out);
  void* allocate_data; /* for `allocate` alone */
} gb_sample_output;

/* A rectangular graph takes one hop, and its sources are never taken for seeds. On a GPU the call
 * waits once, and once more for each hop whose fanout is -1 or allows more than 2^25 edges.
 * GB_ERR_RANGE: a seed or an excluded edge is outside the graph.
 * GB_ERR_CAPACITY: as gb_sample_output says.
 * GB_ERR_UNSUPPORTED: the sample has 2^31 nodes or more, or that many edges in a hop. */
GB_API gb_status gb_sample(gb_context* ctx, const gb_graph* graph, const gb_sample_input* input,
                           const gb_sample_options* options, gb_sample_output* out);

/* `nodes` gets the seeds as given, then the other distinct ids in order of first appearance, and
 * local[i] is the first place of ids[i] in it.
 * GB_ERR_RANGE: a seed or id is negative.
 * GB_ERR_UNSUPPORTED: together they are 2^31 or more.
 * GB_ERR_CAPACITY: `nodes` is too small; *num_nodes is the size needed. */
GB_API gb_status gb_relabel(gb_context* ctx, const gb_array* seeds, const gb_array* ids,
                            const gb_array* nodes, const gb_array* local, int64_t* num_nodes);

typedef struct gb_negative_options {
  uint64_t struct_size;
  uint64_t seed;
  gb_array sources;       /* optional, one per pair: only destinations are then drawn */
  gb_choice reject_edges; /* unless GB_NO, a pair that is an edge of the graph is drawn again */
  int32_t reserved;
} gb_negative_options;

/* Fills `src` and `dst` with independent, uniform pairs of nodes.
 * GB_ERR_RANGE: one of the given sources is outside the graph.
 * GB_ERR_ARGUMENT: the graph is so dense that 4,096 draws of one pair all met edges. */
GB_API gb_status gb_negative_sample(gb_context* ctx, const gb_graph* graph,
                                    const gb_negative_options* options, const gb_array* src,
                                    const gb_array* dst);

#endif
