/* What a graph network does with a batch: reductions over the columns of a CSC, a softmax over each
 * column's edges, attention, and their gradients.
 *
 * These calls take `indptr` and `indices` as plain arrays, since a batch's are used only a few
 * times. `indptr` never falls, but may cover only a part of the edges: the others belong to no
 * column, and their per-edge results are zero. So a prefix of `indptr` gives a prefix of the rows.
 *
 * Rows of nodes are GB_FLOAT32, GB_FLOAT16 or GB_BFLOAT16, all alike within a call. Rows of edges
 * are GB_FLOAT32, in CSC order. Sums are made in float32 and rounded once, in an order that depends
 * only on the column's own edges. Both back ends give the same bits, at any thread count.
 *
 * Every call here can be deferred and captured; see context.h. Each may fail with
 * GB_ERR_RANGE: an entry of `indices` is outside the rows of `x`. In a deferred call, the rows that
 * depend on it become NaN.
 * GB_ERR_ARGUMENT: indptr falls, or points outside the edges. */
#ifndef GBCORE_AGGREGATE_H
#define GBCORE_AGGREGATE_H

#include "gbcore/base.h"
#include "gbcore/context.h"

typedef int32_t gb_reduction;
enum { GB_REDUCE_SUM = 0, GB_REDUCE_MEAN = 1, GB_REDUCE_MAX = 2 };

typedef struct gb_aggregate_options {
  uint64_t struct_size;
  /* Optional, a row per edge with a column per head. The heads cut each row of `x` into equal
   * parts. */
  gb_array weights;
  gb_reduction reduce;
  /* Nonzero reads `x` through a ReLU, also where it is joined. That spares a layer two passes over
   * its input. */
  int32_t relu;
  /* Nonzero makes `out` at least twice as wide as `x`. Its row v then holds the reduction, row v of
   * `x`, and in any further columns a one and zeros. So a GraphSAGE layer, with its bias, is one
   * matrix product of aligned width. `x` needs a row for each column, and may not be 0 wide. */
  int32_t joined;
  int32_t reserved;
} gb_aggregate_options;

/* Row v of `out` reduces the rows of `x` that column v names, each times its edge's weight. A mean
 * divides by the number of edges, an empty column gives zeros, and NaN wins a maximum. Scratch
 * memory is a row of float32 for every 128 edges, or two for a maximum. */
GB_API gb_status gb_aggregate(gb_context* ctx, const gb_array* indptr, const gb_array* indices,
                              const gb_array* x, const gb_aggregate_options* options,
                              const gb_array* out);

/* Given the gradient of gb_aggregate's `out`, writes those of `x` and of the weights. Either may be
 * NULL. So may `x`, if only `x_grad` of a sum or a mean without `relu` is wanted. Edges that tie
 * for a maximum share its gradient equally. For `x_grad` the edges are sorted by source, in about
 * 30 bytes of scratch memory each. GB_ERR_UNSUPPORTED: there are 2^31 edges, sources or columns, or
 * more. */
GB_API gb_status gb_aggregate_backward(gb_context* ctx, const gb_array* indptr,
                                       const gb_array* indices, const gb_array* x,
                                       const gb_aggregate_options* options,
                                       const gb_array* out_grad, const gb_array* x_grad,
                                       const gb_array* weights_grad);

/* For each head, which is a column of `scores`, the softmax over the edges into each node. A score
 * of minus infinity gives zero, unless all of its node's are so. Then they give NaN, as all do
 * beside a score of NaN or infinity. */
GB_API gb_status gb_edge_softmax(gb_context* ctx, const gb_array* indptr, const gb_array* scores,
                                 const gb_array* out);

/* Given gb_edge_softmax's `out` and its gradient, writes the gradient of the scores. */
GB_API gb_status gb_edge_softmax_backward(gb_context* ctx, const gb_array* indptr,
                                          const gb_array* out, const gb_array* out_grad,
                                          const gb_array* scores_grad);

/* How a graph attention layer weighs edges. An edge's score is the leaky ReLU of the sum of its
 * ends' scores. Those have the dtype of `x` and a column per head, and may be columns of the same
 * table. */
typedef struct gb_attention {
  uint64_t struct_size;
  /* A row for each of `x`. */
  gb_array source_scores;
  /* Optional, a row per column. */
  gb_array own_scores;
  /* Optional, a row per edge with a column per head. They multiply the softmax, as dropout does. */
  gb_array factors;
  float negative_slope;
  /* Nonzero gives no weight to an edge from v in column v, unless it is the column's first. So the
   * loops that gb_group_edges adds take the place of the graph's own. */
  int32_t first_loop_only;
} gb_attention;

/* Writes gb_edge_softmax of the edges' scores to `softmax`, and the sums with those weights to
 * `out`. Beside the scratch memory of those two calls, `factors` take their own size. */
GB_API gb_status gb_attend(gb_context* ctx, const gb_array* indptr, const gb_array* indices,
                           const gb_array* x, const gb_attention* attention,
                           const gb_array* softmax, const gb_array* out);

/* Given gb_attend's `softmax` and the gradient of its `out`, writes the gradients of `x` and of the
 * scores. `own_grad` may be NULL. It sorts and fails as gb_aggregate_backward does. */
GB_API gb_status gb_attend_backward(gb_context* ctx, const gb_array* indptr,
                                    const gb_array* indices, const gb_array* x,
                                    const gb_attention* attention, const gb_array* softmax,
                                    const gb_array* out_grad, const gb_array* x_grad,
                                    const gb_array* source_grad, const gb_array* own_grad);

typedef struct gb_group_options {
  uint64_t struct_size;
  /* The numbers of nodes, which have no default. */
  int64_t num_src;
  int64_t num_dst;
  /* Each of the first `loops` columns starts with one more edge, from its own node v. Its id is the
   * number of edges plus v. */
  int64_t loops;
  /* Whether `dst` never falls, as in a sample. GB_YES checks that on the way, and GB_NO sorts.
   * GB_AUTO looks first, for which a GPU waits. While its stream is captured it sorts instead. */
  gb_choice sorted;
  int32_t reserved;
} gb_group_options;

/* Puts the edges src[e] -> dst[e] in order of destination, and otherwise keeps their order. It is
 * gb_coo_to_csc for a batch: it keeps its scratch memory, and does not sort what is in order.
 * `indptr` says by its rows how many columns are wanted, up to `num_dst`. The other outputs may be
 * NULL, and have a row for every edge and loop, also for those into later columns. Edge ids are the
 * positions e. Without `sources`, `src` may be NULL.
 * GB_ERR_RANGE: an entry of src or dst is outside its number of nodes.
 * GB_ERR_ARGUMENT: `sorted` is GB_YES but dst falls, or there are more loops than nodes or columns.
 * GB_ERR_UNSUPPORTED: there are 2^31 edges or nodes, or more. */
GB_API gb_status gb_group_edges(gb_context* ctx, const gb_array* src, const gb_array* dst,
                                const gb_group_options* options, const gb_array* indptr,
                                const gb_array* sources, const gb_array* destinations,
                                const gb_array* edge_ids);

#endif
