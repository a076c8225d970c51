#include "api/graph.h"

#include "api/results.h"
#include "graph/graph.h"
#include "graph/node_map.h"
#include "graph/size_hints.h"

using namespace gb;
using namespace gb::api;
using graph::Csc;
using graph::EdgeColumn;

namespace {

GraphParts parts_for(const graph::CscOutput& out) {
  return out.edge_ids.present() ? GraphParts::kWithEdgeIds : GraphParts::kStructure;
}

std::span<const EdgeColumn> bind_columns(Call& call, const Csc& csc,
                                         const gb_select_options& options, CscResult& result) {
  require(options.num_edge_data >= 0, "num_edge_data = ", options.num_edge_data, " is negative");
  require(options.num_edge_data == 0 || options.edge_data != nullptr, "edge_data is NULL");
  auto* columns = call.context().scratch().take<EdgeColumn>(int64_t{options.num_edge_data} + 2);
  size_t count = 0;
  const graph::CscOutput& out = result.buffers();
  if (out.indices.present()) columns[count++] = EdgeColumn::of_ids(csc.indices, out.indices);
  if (out.edge_ids.present()) columns[count++] = EdgeColumn::of_ids(csc.edge_ids, out.edge_ids);
  for (int i = 0; i < options.num_edge_data; ++i) {
    try {
      const Argument values(&options.edge_data[i].values, "values");
      const Argument copy(&options.edge_data[i].out, "out");
      columns[count] = {
          EdgeColumn::kBytes, call.resident(values.with_rows(csc.num_edges, "one per edge")),
          result.add_per_edge(copy.with_rows_like(values.dtype, values.cols, "values"))};
      if (values.cols > 0) ++count;
    } catch (const Error& error) {
      fail(error.status(), "edge_data[", i, "]: ", error.what());
    }
  }
  return {columns, count};
}

}  // namespace

gb_status gb_index_select(gb_context* ctx, const gb_graph* graph, const gb_array* nodes,
                          const gb_select_options* options, gb_csc_output* out) {
  return guard([&] {
    Call call(ctx);
    const gb_select_options given = read_struct(options, "options");
    require(given.reserved == 0, "options has a nonzero reserved field");
    require(in_range(given.max_pinned_threads, 1 << 30),
            "max_pinned_threads = ", given.max_pinned_threads, " is outside 0 to 2^30");
    graph::SelectJob job;
    job.nodes = call.input_ids(nodes, "nodes");
    CscResult result(call, out, job.nodes.count);
    require(given.exact_size == 0 || !result.allocates(), "exact_size takes no out->allocate");
    job.graph = bind_graph(call, graph, GraphParts::kSizes);
    job.max_pinned_threads = given.max_pinned_threads;
    fill_result(call, result, graph::select_hint(job.graph, job.nodes.count), [&] {
      job.graph = bind_graph(call, graph, parts_for(result.buffers()));
      job.columns = bind_columns(call, job.graph, given, result);
      if (given.exact_size != 0) {
        require(result.buffers().wants_edges(), "exact_size needs a per-edge output");
        result.buffers().exact = true;
        call.allow_deferral();
      }
      job.out = result.buffers();
      job.out.exact = call.deferred();  // A call that waits checks the size itself.
      return ResultSize{.edges = graph::select(call, job)};
    });
  });
}

gb_status gb_subgraph(gb_context* ctx, const gb_graph* graph, const gb_array* nodes,
                      gb_csc_output* out) {
  return guard([&] {
    Call call(ctx);
    if (deref(nodes, "nodes").rows > graph::NodeMap::kMaxNodes) {
      fail(GB_ERR_UNSUPPORTED, "nodes has ", nodes->rows, " entries, more than a subgraph's 2^30");
    }
    const Ids ids = call.input_ids(nodes, "nodes");
    CscResult result(call, out, ids.count);
    const Csc csc = bind_graph(call, graph, GraphParts::kSizes);
    require(csc.num_src == csc.num_dst, "a subgraph needs a square graph, but this one has ",
            csc.num_src, " sources and ", csc.num_dst, " destinations");
    require(graph->info.bipartite == 0,
            "a subgraph needs one set of nodes, but the graph is bipartite");
    fill_result(call, result, graph::subgraph_hint(csc, ids.count), [&] {
      const Csc bound = bind_graph(call, graph, parts_for(result.buffers()));
      return ResultSize{.edges = graph::subgraph(call, bound, ids, result.buffers())};
    });
  });
}

gb_status gb_typed_subgraph(gb_context* ctx, const gb_graph* graph, const gb_array* nodes,
                            gb_csc_output* out, int64_t* edges_per_relation) {
  return guard([&] {
    Call call(ctx);
    Arena& scratch = call.context().scratch();
    const graph::Schema schema = bind_schema(call, graph, scratch);
    require(schema.typed(), "the graph is not typed: use gb_subgraph");
    deref(nodes, "nodes");
    deref(edges_per_relation, "edges_per_relation");
    const std::span<Ids> ids = scratch.make<Ids>(std::ssize(schema.types));
    for (int t = 0; t < std::ssize(ids); ++t) {
      ids[t] = graph::naming(schema.names->types, t,
                             [&] { return call.optional_ids(nodes[t], "nodes"); });
    }
    int64_t offsets = 0;
    for (const graph::Relation& relation : schema.relations)
      offsets += ids[relation.dst_type].count + 1;
    CscResult result(call, out, offsets - 1);
    fill_result(call, result, graph::typed_subgraph_hint(schema, ids), [&] {
      const graph::CscOutput& csc = result.buffers();
      const graph::SampleOutput to{
          .sources = csc.indices, .edge_ids = csc.edge_ids, .indptr = csc.indptr};
      return ResultSize{.edges =
                            graph::typed_subgraph(call, schema, ids, to, edges_per_relation).edges};
    });
  });
}

gb_status gb_in_degrees(gb_context* ctx, const gb_graph* graph, const gb_array* nodes,
                        const gb_array* out) {
  return guard([&] {
    Call call(ctx);
    const Csc csc = bind_graph(call, graph, GraphParts::kIndptr);
    const Ids ids = nodes != nullptr ? call.input_ids(nodes, "nodes") : Ids{nullptr, csc.num_dst};
    const Ids degrees = as_ids(call.output(Argument(out, "out").vector_of_ids().first(ids.count)));
    graph::in_degrees(call, csc, ids, degrees);
    call.finish();
  });
}

gb_status gb_indptr_to_coo(gb_context* ctx, const gb_array* indptr, const gb_array* labels,
                           const gb_array* out) {
  return guard([&] {
    Call call(ctx);
    const Ids offsets = as_ids(call.input(as_indptr(Argument(indptr, "indptr"))));
    const Ids columns = as_ids(call.output(Argument(out, "out").vector_of_ids()));
    Rows names;
    if (labels != nullptr) {
      names = call.input(Argument(labels, "labels")
                             .vector_of_ids()
                             .with_rows(offsets.count - 1, "one per column"));
    }
    graph::indptr_to_coo(call, offsets, names, columns);
    call.finish();
  });
}

gb_status gb_coo_to_csc(gb_context* ctx, const gb_array* src, const gb_array* dst, int64_t num_src,
                        int64_t num_dst, gb_csc_output* out) {
  return guard([&] {
    Call call(ctx);
    call.forget_scratch();
    require(num_src >= 0, "num_src = ", num_src, " is negative");
    require(in_range(num_dst, INT64_MAX), "num_dst = ", num_dst, " is not a number of nodes");
    const Ids sources = call.input_ids(src, "src");
    const Ids destinations = as_ids(call.input(
        Argument(dst, "dst").vector_of_ids().with_rows(sources.count, "as many as src")));
    CscResult result(call, out, num_dst);
    const ResultSize size{.edges = sources.count};
    fill_result(call, result, SizeHint::filling(size), [&] {
      result.set_size(size, true);
      graph::coo_to_csc(call, sources, destinations, num_src, num_dst, result.buffers());
      return size;
    });
  });
}
