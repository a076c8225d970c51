#include "graph/graph.h"

#include "cuda/graph/graph.h"
#include "graph/cpu.h"

namespace gb::graph {
namespace {

constexpr int64_t kTableCost = 16;  // a probe costs as much as touching this many elements

// Keys combine a node with a place in a list, such as its tree.
void require_key_room(const Csc& graph, int64_t places) {
  const int64_t nodes = NodeKeys::of(graph, false).stride;
  if (places > (int64_t{1} << 62) / nodes) {
    fail(GB_ERR_UNSUPPORTED, "a graph of ", nodes, " nodes is too large for this sample");
  }
}

KeyTable empty_table(const Backend& backend, Arena& memory, int64_t keys) {
  require_sample_size(2 * keys);
  const KeyTable table(memory, 2 * keys, UINT64_MAX);
  backend.fill(table.storage(), 0xff, table.bytes());
  return table;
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

KeyTable exclude_edge_ids(const Backend& backend, Arena& memory, const Csc& graph, const Ids& ids) {
  if (ids.count == 0) return {};
  const KeyTable table = empty_table(backend, memory, ids.count);
  backend.for_each(ids.count, ExcludeEdgeId{table, graph, ids}, kTableCost);
  return table;
}

PairSet exclude_pairs(const Backend& backend, Arena& memory, const Csc& graph, const Ids& src,
                      const Ids& dst) {
  if (dst.count == 0) return {};
  require_key_room(graph, dst.count);
  const PairSet set{empty_table(backend, memory, dst.count),
                    empty_table(backend, memory, dst.count)};
  backend.for_each(dst.count, ExcludeDestination{set, graph, dst}, kTableCost);
  backend.for_each(dst.count, ExcludePair{set, graph, src, dst}, kTableCost);
  return set;
}

SampleCounts sample(const Backend& backend, const SampleJob& job) {
  require_sample_size(job.seeds.count);
  require_key_room(job.graph, job.keys.disjoint ? job.seeds.count : 1);
  if (job.seeds.count > 0) return backend.dispatch(cpu::sample, cuda::sample, job);
  const Ids& indptr = job.out.indptr;  // a lone 0 for each hop
  backend.fill(indptr.data, 0,
               std::min<int64_t>(std::ssize(job.hops), indptr.count) * indptr.width);
  backend.wait();
  return {};
}

int64_t relabel(const Backend& backend, const Ids& seeds, const Ids& ids, const Ids& nodes,
                const Ids& local) {
  return backend.dispatch(cpu::relabel, cuda::relabel, seeds, ids, nodes, local);
}

void draw_negatives(const Backend& backend, const DrawNegative& draw) {
  constexpr int64_t kUsualDegree = 64;
  backend.for_each(draw.dst.count, draw, kUsualDegree);
}

}  // namespace gb::graph
