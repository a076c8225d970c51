/* Random walks. A walk depends only on the graph, the options and its place among the starts, and
 * is the same on both back ends. Errors of the graph are as in graph.h. */
#ifndef GBCORE_WALK_H
#define GBCORE_WALK_H

#include "gbcore/base.h"
#include "gbcore/context.h"
#include "gbcore/graph.h"

typedef struct gb_walk_options {
  uint64_t struct_size;
  uint64_t seed;
  /* node2vec's biases, from 1e-100 to 1e100; 0: 1. After a step from t to v, an entry of v's column
   * has its weight divided by `p` if it is t, and by `q` if it is neither t nor in t's column. The
   * first call with a bias sorts a copy of the columns, which the graph then keeps: 8 to 16 bytes
   * per edge. A step takes at most a search for each entry of the shorter of those two columns. */
  double p;
  double q;
  /* Optional, GB_FLOAT32 or GB_FLOAT64, one per edge in CSC order. A call reads them all, and takes
   * 8 bytes of scratch memory for each. */
  gb_array weights;
} gb_walk_options;

/* Row i of `nodes` is starts[i], and then the node after each step. A step goes to an entry of the
 * current node's column, and stays where it is if there is none of a positive weight. `nodes` has
 * one more column than there are steps. `edge_ids` may be NULL, and has a column for each step,
 * with -1 where the walk stayed. Both are GB_INT32 or GB_INT64.
 * GB_ERR_ARGUMENT: the graph is bipartite, or a weight is negative or not finite.
 * GB_ERR_RANGE: a start is outside the graph.
 * GB_ERR_CAPACITY: an output has fewer rows than there are starts. */
GB_API gb_status gb_random_walk(gb_context* ctx, const gb_graph* graph, const gb_array* starts,
                                const gb_walk_options* options, const gb_array* nodes,
                                const gb_array* edge_ids);

#endif
