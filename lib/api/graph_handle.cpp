// Makes graphs, and binds them for a call.
#include <array>
#include <numeric>

#include "api/graph.h"
#include "graph/graph.h"

using namespace gb;
using namespace gb::api;
using graph::Csc;

namespace {

constexpr int64_t kMostNodes = int64_t{1} << 56;

Ids bind_array(const Call& call, const gb_array& array, const char* name) {
  return present(array) ? as_ids(call.resident(Argument(&array, name))) : Ids{};
}

bool is_bound(const Call& call, const gb_graph::Relation& relation) {
  return call.on_gpu() && relation.gpu == call.context().device();
}

Csc bind_csc(const Call& call, const gb_graph::Relation& relation, GraphParts parts) {
  const gb_graph_info& info = relation.info;
  const bool bound = is_bound(call, relation);
  const auto bind = [&](const gb_array& array, const Ids& on_gpu, const char* name) {
    return bound ? on_gpu : bind_array(call, array, name);
  };
  const Csc& known = relation.on_gpu;
  Csc csc{.num_src = info.num_src, .num_dst = info.num_dst, .num_edges = info.num_edges};
  if (parts >= GraphParts::kIndptr)
    csc.indptr = bind(info.indptr, known.indptr, "the graph's indptr");
  if (parts >= GraphParts::kStructure)
    csc.indices = bind(info.indices, known.indices, "the graph's indices");
  if (parts == GraphParts::kWithEdgeIds)
    csc.edge_ids = bind(info.edge_ids, known.edge_ids, "the graph's edge_ids");
  return csc;
}

Ids bind_times(const Call& call, const gb_graph::Relation& relation) {
  return is_bound(call, relation) ? relation.times_on_gpu
                                  : bind_array(call, relation.info.csc_times, "the graph's times");
}

void check_optional(const gb_array& array, const char* name, int64_t rows, const char* why) {
  if (present(array)) Argument(&array, name).vector_of_ids().with_rows(rows, why);
}

gb_graph_info describe_graph(const gb_array* indptr, const gb_array* indices,
                             const gb_graph_options& given) {
  check_choice(given.validate, "validate");
  require(given.reserved == 0 && given.reserved_2 == 0, "options has a nonzero reserved field");
  require(given.num_src >= -1, "num_src = ", given.num_src, " is negative");
  const int64_t num_dst = as_indptr(Argument(indptr, "indptr")).rows.count - 1;
  const int64_t num_edges = Argument(indices, "indices").vector_of_ids().rows.count;
  const int64_t num_src = given.num_src == 0 ? num_dst : std::max<int64_t>(given.num_src, 0);
  const bool bipartite = given.bipartite != 0 || num_src != num_dst;
  check_optional(given.edge_ids, "edge_ids", num_edges, "one per edge");
  check_optional(given.csc_times, "csc_times", num_edges, "one per edge");
  check_optional(given.node_times, "node_times", num_dst, "one per node");
  require(!present(given.node_times) || !bipartite,
          "a bipartite graph takes no node times: make a typed graph of it");
  require(!present(given.node_times) || present(given.csc_times),
          "node_times needs csc_times, since an edge is no earlier than its source");
  return {.num_src = num_src,
          .num_dst = num_dst,
          .num_edges = num_edges,
          .indptr = *indptr,
          .indices = *indices,
          .edge_ids = given.edge_ids,
          .csc_times = given.csc_times,
          .node_times = given.node_times,
          .bipartite = bipartite ? 1 : 0,
          .timed = present(given.csc_times) ? 1 : 0};
}

void add_type(const Call& call, gb_graph& graph, const gb_node_type& type) {
  const auto number = static_cast<int>(graph.types.size());
  graph.names.types.push_back(type.name != nullptr ? text("type ", type.name)
                                                   : text("type ", number));
  graph::naming(graph.names.types, number, [&] {
    require(in_range(type.num_nodes, kMostNodes - graph.info.num_dst),
            "num_nodes = ", type.num_nodes, " is not a number of nodes");
    check_optional(type.times, "times", type.num_nodes, "one per node");
    bind_array(call, type.times, "times");
  });
  graph.types.push_back({type.num_nodes, type.times});
  graph.info.num_src = graph.info.num_dst += type.num_nodes;
  graph.info.timed |= present(type.times) ? 1 : 0;
}

void add_relation(gb_graph& graph, const gb_relation& given) {
  const auto number = static_cast<int>(graph.relations.size());
  graph.names.relations.push_back(given.name != nullptr ? text("relation ", given.name)
                                                        : text("relation ", number));
  graph::naming(graph.names.relations, number, [&] {
    const gb_graph_info& info = deref(given.graph, "graph").info;
    require(info.num_types == 0, "its graph is typed itself");
    const auto check_side = [&](int type, int64_t nodes, const char* field, const char* side) {
      require(in_range(type, std::ssize(graph.types)), field, " = ", type, " is outside the ",
              graph.types.size(), " types");
      require(nodes == graph.types[type].count, "its graph has ", nodes, side, ", but ",
              graph.names.types[type], " has ", graph.types[type].count, " nodes");
    };
    check_side(given.src_type, info.num_src, "src_type", " sources");
    check_side(given.dst_type, info.num_dst, "dst_type", " destinations");
    require(info.timed != 0 || !present(graph.types[given.src_type].times),
            "its sources have times, so its graph needs times too");
  });
  gb_graph::Relation& relation = graph.relations.emplace_back(given.graph->relations[0]);
  relation.src_type = given.src_type;
  relation.dst_type = given.dst_type;
  graph.info.num_edges += relation.info.num_edges;
  graph.info.timed |= relation.info.timed;
}

}  // namespace

namespace gb::api {

Csc bind_graph(const Call& call, const gb_graph* graph, GraphParts parts) {
  require(deref(graph, "graph").info.num_types == 0,
          "the graph is typed, but this call takes one relation");
  return bind_csc(call, graph->relations[0], parts);
}

graph::Schema bind_schema(const Call& call, const gb_graph* graph, Arena& host_memory) {
  const gb_graph_info& info = deref(graph, "graph").info;
  const auto types = host_memory.make<graph::NodeType>(std::ssize(graph->types));
  const auto relations = host_memory.make<graph::Relation>(std::ssize(graph->relations));
  const graph::Schema schema{types,         relations,           graph->visits,
                             &graph->names, info.bipartite != 0, info.timed != 0};
  int64_t base = 0;
  for (int t = 0; t < std::ssize(types); ++t) {
    const gb_graph::Type& type = graph->types[t];
    const int64_t width = std::max({type.count, schema.bipartite ? info.num_src : 0, int64_t{1}});
    const Ids times = graph::naming(
        graph->names.types, t, [&] { return bind_array(call, type.times, "the nodes' times"); });
    types[t] = {type.count, width, std::exchange(base, base + width), times, schema.blame(t)};
  }
  int64_t columns = 0;
  for (int r = 0; r < std::ssize(relations); ++r) {
    const gb_graph::Relation& given = graph->relations[r];
    relations[r] = graph::naming(graph->names.relations, r, [&] {
      return graph::Relation{bind_csc(call, given, GraphParts::kWithEdgeIds),
                             bind_times(call, given),
                             r,
                             given.src_type,
                             given.dst_type,
                             types[given.src_type].base,
                             types[given.dst_type].base,
                             std::exchange(columns, columns + given.info.num_dst),
                             schema.blame(r)};
    });
  }
  return schema;
}

}  // namespace gb::api

gb_status gb_graph_create(gb_context* ctx, const gb_array* indptr, const gb_array* indices,
                          const gb_graph_options* options, gb_graph** graph) {
  return guard([&] {
    gb_graph*& made = new_handle(graph, "graph");
    Call call(ctx);
    const gb_graph_options given = read_struct(options, "options");
    const gb_graph_info info = describe_graph(indptr, indices, given);
    gb_graph::Relation relation{info};
    const Csc csc = bind_csc(call, relation, GraphParts::kWithEdgeIds);
    const Ids times = bind_times(call, relation);
    bind_array(call, info.node_times, "node_times");
    if (given.validate != GB_NO) {
      graph::validate(call, csc);
      graph::validate_times(call, csc, times);
    }
    // Also without a check: other streams may use the graph as soon as this returns.
    call.drain_stream();
    const auto is_on_gpu = [](const gb_array& array) {
      return !present(array) || array.device != GB_DEVICE_CPU;
    };
    if (std::ranges::all_of(std::array{*indptr, *indices, info.edge_ids, info.csc_times},
                            is_on_gpu)) {
      relation = {info, 0, 0, indptr->device, csc, times};
    }
    made = new gb_graph{info, {{info.num_dst, info.node_times}}, {relation}, {0}};
  });
}

gb_status gb_graph_create_typed(gb_context* ctx, const gb_node_type* types, int32_t num_types,
                                const gb_relation* relations, int32_t num_relations,
                                gb_graph** graph) {
  return guard([&] {
    gb_graph*& made = new_handle(graph, "graph");
    const Call call(ctx);
    require(in_range(num_types - int64_t{1}, graph::kMostTypes), "there are ", num_types,
            " types, but a typed graph has 1 to ", graph::kMostTypes);
    require(in_range(num_relations, graph::kMostTypes + 1), "there are ", num_relations,
            " relations, but a typed graph has 0 to ", graph::kMostTypes);
    auto typed = std::make_unique<gb_graph>();
    typed->info = {.num_types = num_types, .num_relations = num_relations};
    for (int t = 0; t < num_types; ++t) add_type(call, *typed, read_element(types, t, "types"));
    for (int r = 0; r < num_relations; ++r)
      add_relation(*typed, read_element(relations, r, "relations"));
    typed->visits.resize(num_relations);
    std::iota(typed->visits.begin(), typed->visits.end(), 0);
    std::ranges::sort(typed->visits, {},
                      [&](int r) { return std::pair(typed->relations[r].src_type, r); });
    call.drain_stream();
    made = typed.release();
  });
}

void gb_graph_free(gb_graph* graph) { delete graph; }

gb_status gb_graph_get_info(const gb_graph* graph, gb_graph_info* info) {
  return guard([&] { write_struct(info, deref(graph, "graph").info, "info"); });
}
