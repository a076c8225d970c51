#include "api/graph.h"
#include "graph/graph.h"

using namespace gb;
using namespace gb::api;

namespace {

Ids per_edge_output(Call& call, const gb_array* array, const char* name, const graph::Csc& csc) {
  return as_ids(call.output(Argument(array, name).vector_of_ids().first(csc.num_edges)));
}

}  // namespace

gb_status gb_edge_times(gb_context* ctx, const gb_graph* graph, const gb_array* edge_times,
                        const gb_array* src_times, const gb_array* csc_times, int32_t* in_order) {
  return guard([&] {
    Call call(ctx);
    call.forget_scratch();
    deref(in_order, "in_order") = 0;
    require(edge_times != nullptr || src_times != nullptr,
            "edge_times and src_times are both NULL");
    graph::TimeEdge step{bind_graph(call, graph, GraphParts::kWithEdgeIds)};
    if (edge_times != nullptr) step.by_id = call.input_ids(edge_times, "edge_times");
    if (src_times != nullptr) {
      step.by_source = as_ids(call.input(Argument(src_times, "src_times")
                                             .vector_of_ids()
                                             .with_rows(step.graph.num_src, "one per source")));
    }
    step.times = per_edge_output(call, csc_times, "csc_times", step.graph);
    graph::validate(call, step.graph);
    *in_order = graph::time_edges(call, step) ? 1 : 0;
    call.finish();
  });
}

gb_status gb_sort_by_time(gb_context* ctx, const gb_graph* graph, const gb_array* csc_times,
                          const gb_array* sorted_indices, const gb_array* sorted_edge_ids,
                          const gb_array* sorted_times) {
  return guard([&] {
    Call call(ctx);
    call.forget_scratch();
    const graph::Csc csc = bind_graph(call, graph, GraphParts::kWithEdgeIds);
    const Ids times = as_ids(call.input(
        Argument(csc_times, "csc_times").vector_of_ids().with_rows(csc.num_edges, "one per edge")));
    const graph::TimeOrder out{per_edge_output(call, sorted_indices, "sorted_indices", csc),
                               per_edge_output(call, sorted_edge_ids, "sorted_edge_ids", csc),
                               per_edge_output(call, sorted_times, "sorted_times", csc)};
    graph::validate(call, csc);
    graph::sort_by_time(call, csc, times, out);
    call.finish();
  });
}
