/* Neighbour sampling, relabelling and negative sampling.
 *
 * A sample is a pure function of its inputs and seed: the same on both back ends and at any thread
 * count. A later release may change the draws, but not their distribution.
 *
 * In a timed graph each seed has a time and grows its own tree, as under `disjoint`. At every hop,
 * a tree sees the edges whose time is at most its seed's, and all edges that have no time. */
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
  GB_SAMPLE_LABOR = 1,
  /* In a timed graph: the newest edges seen, listed oldest first. A relation without times draws
   * uniformly. It refuses replacement, and of weights it heeds only the zeros. */
  GB_SAMPLE_LAST = 2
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

/* What differs among the relations of a typed graph. */
typedef struct gb_relation_options {
  uint64_t struct_size;       /* also the step from one element of an array of these to the next */
  const gb_hop_options* hops; /* optional: `num_hops` of them, in place of the common ones */
  gb_array exclude_edge_ids;  /* these three are as in gb_sample_options */
  gb_array exclude_src;
  gb_array exclude_dst;
} gb_relation_options;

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
  /* Optional: one for each relation of a typed graph, which takes weights and exclusions only
   * here. Relations draw independently of each other. */
  const gb_relation_options* relations;
  int32_t strict;     /* nonzero: a tree does not see the edges of its seed's very time */
  int32_t use_window; /* nonzero: nor those that are more than `window` before it */
  int64_t window;
} gb_sample_options;

/* Seeds of one type, as in gb_sample_input. */
typedef struct gb_typed_seeds {
  uint64_t struct_size; /* also the step from one element of an array of these to the next */
  gb_array nodes;
  gb_array times;
  int32_t type;
  int32_t reserved;
} gb_typed_seeds;

typedef struct gb_sample_input {
  uint64_t struct_size;
  gb_array seeds; /* may repeat; an edge from a repeated seed names its first place */
  gb_array times; /* one per seed, for a timed graph; if absent, those of the seeds' nodes */
  /* For a typed graph, in place of those two. No type comes twice. Trees are numbered in this
   * order. */
  const gb_typed_seeds* typed_seeds;
  int32_t num_typed_seeds;
  int32_t reserved;
} gb_sample_input;

/* Edges come hop by hop, and within a hop by expanded node. The arrays' rows are their capacities.
 * For a typed graph, each array has the results of the types or relations end to end, and a place
 * counts from the first node of its type. So `nodes_per_hop` has num_hops + 1 counts for each type
 * in turn, and `edges_per_hop` has num_hops for each relation. A type's nodes appear by hop, then
 * relation, then expanded node.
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
  /* Optional, in place of `sources` and `destinations`, with two rows per edge: each relation's
   * sources, and right behind them its destinations. */
  gb_array edges;
} gb_sample_output;

/* A bipartite graph takes one hop, and its sources are never taken for seeds. On a GPU the call
 * waits once, and once more for each hop whose fanout is -1 or allows more than 2^25 edges. With
 * types or times that limit is 2^22, summed over the relations, and a hop waits at most twice.
 * Launches do not grow with the number of relations.
 * GB_ERR_ARGUMENT: a seed of a timed graph has no time, or an option needs a timed graph.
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
  int32_t reject_loops; /* nonzero: so is a pair of one node, unless the graph is bipartite */
  int32_t reserved_2;
} gb_negative_options;

/* Fills `src` and `dst` with independent, uniform pairs of nodes, whatever their times.
 * GB_ERR_RANGE: one of the given sources is outside the graph.
 * GB_ERR_ARGUMENT: the graph is so dense that 4,096 draws of one pair were all rejected. */
GB_API gb_status gb_negative_sample(gb_context* ctx, const gb_graph* graph,
                                    const gb_negative_options* options, const gb_array* src,
                                    const gb_array* dst);

#endif
