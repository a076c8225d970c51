/* Puts a graph's columns in time order, as `csc_times` in gb_graph_options wants them. Times are
 * vectors of GB_INT32 or GB_INT64 in any unit, and every value is valid. */
#ifndef GBCORE_TIMED_H
#define GBCORE_TIMED_H

#include "gbcore/base.h"
#include "gbcore/context.h"
#include "gbcore/graph.h"

/* Gives each edge, in CSC order, the later of its own time and its source's. `edge_times` is
 * indexed by edge id, and `src_times` by source; one of them may be NULL. *in_order is set to 1 if
 * each column is ordered by time and then by edge id already, and otherwise to 0.
 * GB_ERR_RANGE: an edge's id is outside `edge_times`. */
GB_API gb_status gb_edge_times(gb_context* ctx, const gb_graph* graph, const gb_array* edge_times,
                               const gb_array* src_times, const gb_array* csc_times,
                               int32_t* in_order);

/* Orders each column by `csc_times` and then by edge id, into three outputs of a row per edge. With
 * the graph's own indptr, they make the timed graph. On a GPU it takes 32 bytes of scratch memory
 * per edge, which are given back before it returns. */
GB_API gb_status gb_sort_by_time(gb_context* ctx, const gb_graph* graph, const gb_array* csc_times,
                                 const gb_array* sorted_indices, const gb_array* sorted_edge_ids,
                                 const gb_array* sorted_times);

#endif
