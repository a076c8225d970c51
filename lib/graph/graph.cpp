#include "graph/graph.h"

#include "cuda/graph/graph.h"
#include "graph/cpu.h"
#include "runtime/parts.h"

namespace gb::graph {
namespace {

constexpr int64_t kTableCost = 16;  // a probe costs as much as touching this many elements

// Keys combine a node with a place in a list, such as its tree.
void require_key_room(int64_t nodes, int64_t places) {
  if (places > (int64_t{1} << 62) / larger<int64_t>(nodes, 1)) {
    fail(GB_ERR_UNSUPPORTED, "a graph of ", nodes, " nodes is too large for this sample");
  }
}

// Calls visit(table, keys) for each table that these edges need.
template <class Visit>
void for_each_table(std::span<const ExcludedEdges> edges, PairSet Exclusions::*set,
                    std::span<Exclusions> excluded, Visit visit) {
  for (size_t r = 0; r < edges.size(); ++r) {
    if (edges[r].ids.count > 0) visit(excluded[r].edge_ids, edges[r].ids.count);
    if (edges[r].dst.count == 0) continue;
    visit((excluded[r].*set).destinations, edges[r].dst.count);
    visit((excluded[r].*set).pairs, edges[r].dst.count);
  }
}

}  // namespace

void validate(const Backend& backend, const Csc& graph) {
  backend.dispatch(cpu::validate, cuda::validate, graph);
}

void in_degrees(const Backend& backend, const Csc& graph, const Ids& nodes, const Ids& out) {
  backend.dispatch(cpu::in_degrees, cuda::in_degrees, graph, nodes, out);
}

int64_t select(const Backend& backend, const SelectJob& job) {
  return backend.dispatch(cpu::select, cuda::select, job);
}

int64_t subgraph(const Backend& backend, const Csc& graph, const Ids& nodes, const CscOutput& out) {
  return backend.dispatch(cpu::subgraph, cuda::subgraph, graph, nodes, out);
}

void coo_to_csc(const Backend& backend, const Ids& src, const Ids& dst, int64_t num_src,
                int64_t num_dst, const CscOutput& out) {
  backend.dispatch(cpu::coo_to_csc, cuda::coo_to_csc, src, dst, num_src, num_dst, out);
}

// A select of every column, whose one per-edge output is the column's label.
void indptr_to_coo(const Backend& backend, const Ids& indptr, const Rows& labels, const Ids& out) {
  const EdgeColumn column{EdgeColumn::kLabels, labels, out.rows()};
  const SelectJob job{
      .graph = {.indptr = indptr, .num_dst = indptr.count - 1, .num_edges = out.count},
      .nodes = {nullptr, indptr.count - 1},
      .out = {.capacity = out.count},
      .columns = {&column, 1}};
  validate(backend, job.graph);
  select(backend, job);
}

bool time_edges(const Backend& backend, const TimeEdge& step) {
  auto* disorder = backend.scratch().take<int32_t>(1);
  backend.fill(disorder, 0, sizeof *disorder);
  backend.for_each(step.graph.num_edges, step);
  backend.for_each(step.graph.num_edges, CheckTimeOrder{step.graph, step.times, disorder});
  return backend.download(disorder) == 0;
}

void validate_times(const Backend& backend, const Csc& graph, const Ids& times) {
  backend.for_each(times.count, CheckTimeOrder{graph, times, nullptr});
}

void sort_by_time(const Backend& backend, const Csc& graph, const Ids& times,
                  const TimeOrder& out) {
  backend.dispatch(cpu::sort_by_time, cuda::sort_by_time, graph, times, out);
}

// The tables share one block, so that one fill empties them all.
void exclude(const Backend& backend, Arena& memory, const Schema& schema,
             std::span<const ExcludedEdges> edges, PairSet Exclusions::*set,
             std::span<Exclusions> excluded) {
  int64_t bytes = 0;
  for_each_table(edges, set, excluded, [&](KeyTable& table, int64_t keys) {
    require_sample_size(2 * keys);
    require_key_room(schema.width(), keys);
    bytes += (table = KeyTable(2 * keys, UINT64_MAX)).bytes();
  });
  if (bytes == 0) return;
  char* storage = memory.take<char>(bytes);
  backend.fill(storage, 0xff, bytes);
  for_each_table(edges, set, excluded, [&](KeyTable& table, int64_t) {
    table.attach(std::exchange(storage, storage + table.bytes()));
  });
  const auto& relations = schema.relations;
  const auto ids = [&](int64_t r) -> StepPart<ExcludeEdgeId> {
    return {edges[r].ids.count,
            {excluded[r].edge_ids, relations[r].graph, relations[r].blame, edges[r].ids}};
  };
  const auto destinations = [&](int64_t r) -> StepPart<ExcludeDestination> {
    return {edges[r].dst.count,
            {excluded[r].*set, relations[r].graph, relations[r].blame, edges[r].dst}};
  };
  const auto pairs = [&](int64_t r) -> StepPart<ExcludePair> {
    return {edges[r].dst.count,
            {excluded[r].*set, relations[r].graph, relations[r].blame, edges[r].src, edges[r].dst}};
  };
  for_each_part<ExcludeEdgeId>(backend, std::ssize(edges), ids, kTableCost);
  for_each_part<ExcludeDestination>(backend, std::ssize(edges), destinations, kTableCost);
  for_each_part<ExcludePair>(backend, std::ssize(edges), pairs, kTableCost);
}

ResultSize sample(const Backend& backend, SampleJob job) {
  require_sample_size(job.num_seeds);
  require_key_room(job.schema.width(), job.disjoint ? job.num_seeds : 1);
  const auto zeroed = [&](int64_t*& counts, int64_t size) {
    if (counts == nullptr) counts = backend.context().scratch().take<int64_t>(size);
    std::fill_n(counts, size, 0);
  };
  zeroed(job.per_hop.nodes, int64_t{job.num_types()} * (job.num_hops + 1));
  zeroed(job.per_hop.edges, std::ssize(job.hops));
  return job.schema.naming_faults([&]() -> ResultSize {
    if (job.num_seeds > 0) return backend.dispatch(cpu::sample, cuda::sample, job);
    const Ids& indptr = job.out.indptr;  // a lone 0 for each hop of each relation
    backend.fill(indptr.data, 0,
                 std::min<int64_t>(std::ssize(job.hops), indptr.count) * indptr.width);
    backend.wait();
    return {.offsets = std::ssize(job.hops)};
  });
}

int64_t relabel(const Backend& backend, const Ids& seeds, const Ids& ids, const Ids& nodes,
                const Ids& local) {
  return backend.dispatch(cpu::relabel, cuda::relabel, seeds, ids, nodes, local);
}

void draw_negatives(const Backend& backend, std::span<const DrawNegative> draws) {
  constexpr int64_t kUsualDegree = 64;
  const auto part = [&](int64_t i) -> StepPart<DrawNegative> {
    return {draws[i].dst.count, draws[i]};
  };
  for_each_part<DrawNegative>(backend, std::ssize(draws), part, kUsualDegree);
}

}  // namespace gb::graph
