#include "graph/walk.h"

#include "api/graph.h"
#include "api/sampling.h"
#include "runtime/dtype.h"

using namespace gb;
using namespace gb::api;

namespace {

double checked_bias(double value, const char* name) {
  require(value == 0 || (value >= 1e-100 && value <= 1e100), name, " = ", value,
          " is outside 1e-100 to 1e100");
  return value == 0 ? 1 : value;
}

Argument table_of_ids(const gb_array* array, const char* name, int64_t rows) {
  const Argument table(array, name);
  require(table.dtype == GB_INT32 || table.dtype == GB_INT64, name, " is ",
          describe(table.dtype).name, ", but must be int32 or int64");
  return table.aligned().first(rows);
}

}  // namespace

gb_status gb_random_walk(gb_context* ctx, const gb_graph* graph, const gb_array* starts,
                         const gb_walk_options* options, const gb_array* nodes,
                         const gb_array* edge_ids) {
  return guard([&] {
    Call call(ctx);
    const gb_walk_options given = read_struct(options, "options");
    const auto parts = edge_ids != nullptr ? GraphParts::kWithEdgeIds : GraphParts::kStructure;
    graph::WalkJob job{.graph = bind_graph(call, graph, parts),
                       .p = checked_bias(given.p, "p"),
                       .q = checked_bias(given.q, "q"),
                       .seed = given.seed,
                       .starts = call.input_ids(starts, "starts")};
    require(graph->info.bipartite == 0,
            "a walk needs one set of nodes, but the graph is bipartite");
    job.weights = bind_weights(call, given.weights, job.graph);
    const Argument visited = table_of_ids(nodes, "nodes", job.starts.count);
    require(visited.cols > 0, "nodes needs a column for the starts");
    job.steps = visited.cols - 1;
    job.nodes = call.output(visited);
    if (edge_ids != nullptr) {
      const Argument taken = table_of_ids(edge_ids, "edge_ids", job.starts.count);
      require(taken.cols == job.steps, "edge_ids has ", taken.cols, " columns, but needs ",
              job.steps, ": one per step");
      job.edge_ids = call.output(taken);
    }
    // A sort's memory is as large as the graph, and is needed once.
    if (job.is_biased() && !graph->sorted_columns.has(call.context().device()))
      call.forget_scratch();
    graph::walk(call, job, graph->sorted_columns);
    call.finish();
  });
}
