// Induced subgraph in two passes over the requested lists, with the same share for each warp: one
// counts the edges kept and one writes them. Lookups bound it, so each block holds the node set's
// Bloom filter in shared memory and only the ids that pass it reach the table.
#include "cuda/graph/columns.cuh"
#include "cuda/graph/graph.h"
#include "cuda/graph/walk.cuh"
#include "cuda/primitives/faults.cuh"
#include "graph/node_map.h"

namespace gb::cuda {
namespace {

using graph::NodeMap;

constexpr int kDepth = 4;
constexpr int kThreads = 1024;
constexpr int64_t kMaxFilterBytes = 128 << 10;

struct Scan {
  graph::Csc graph;
  graph::Segments segments;
  Ids selected;  // the lists copied end to end, if the graph's own are across PCIe
  NodeMap map;
  DeviceFaults faults;
};

// Calls visit(steps, ids, places) over this warp's share; a place is NodeMap::kAbsent for an edge
// that is not kept.
template <class Id, class Visit>
__device__ void look_up_share(const Scan& scan, Visit visit) {
  extern __shared__ uint4 shared_filter[];
  const Share share(scan.segments.steps(), kDepth * kWarp);
  if (blockIdx.x * (kThreads / kWarp) * share.size >= scan.segments.steps()) return;
  for (int i = threadIdx.x; i < scan.map.filter_bytes() / sizeof(uint4); i += kThreads) {
    shared_filter[i] = reinterpret_cast<const uint4*>(scan.map.filter())[i];
  }
  __syncthreads();

  const bool copied = scan.selected.present();
  const auto* sources = static_cast<const Id*>((copied ? scan.selected : scan.graph.indices).data);
  walk<kDepth>(scan.segments, share.begin, share.end, [&](const Steps<kDepth>& steps) {
    Id ids[kDepth];
    uint64_t probed[kDepth];
    bool passed[kDepth];
    int32_t places[kDepth];
#pragma unroll
    for (int u = 0; u < kDepth; ++u) {
      ids[u] = steps.is_edge(u) ? sources[copied ? steps.slot(u) : steps.source[u]] : 0;
    }
#pragma unroll
    for (int u = 0; u < kDepth; ++u) {
      const uint32_t code = NodeMap::hash(ids[u]);
      passed[u] = steps.is_edge(u) &&
                  scan.map.may_hold(reinterpret_cast<const uint32_t*>(shared_filter), code);
      if (passed[u]) probed[u] = *scan.map.first_probe(code);
    }
#pragma unroll
    for (int u = 0; u < kDepth; ++u) {
      places[u] = passed[u] ? scan.map.resolve(ids[u], probed[u]) : NodeMap::kAbsent;
    }
    visit(steps, ids, places);
  });
}

template <class Id>
__global__ void __launch_bounds__(kThreads) count_kept(Scan scan, int64_t* kept_by_warp) {
  int64_t kept = 0;
  const HeldFault<FaultKind::kNeighbourRange> bad_neighbour{};
  look_up_share<Id>(scan, [&](const Steps<kDepth>& steps, const Id* ids, const int32_t* places) {
#pragma unroll
    for (int u = 0; u < kDepth; ++u) {
      kept += places[u] != NodeMap::kAbsent;
      scan.graph.check_neighbour(steps.source[u], ids[u], bad_neighbour);
    }
  });
  bad_neighbour.report(scan.faults, scan.graph.num_src);
  kept = warp_sum(kept);
  if (lane() == 0) kept_by_warp[warp_index()] = kept;
}

// The edges kept by all warps before this one.
__device__ int64_t kept_before(const int64_t* kept_by_warp) {
  constexpr int kWarps = kThreads / kWarp;
  __shared__ int64_t earlier_blocks[kWarps];
  const int warp = threadIdx.x / kWarp;
  int64_t sum = 0;
  for (int i = threadIdx.x; i < blockIdx.x * kWarps; i += kThreads) sum += kept_by_warp[i];
  sum = warp_sum(sum);
  if (lane() == 0) earlier_blocks[warp] = sum;
  __syncthreads();
  return warp_sum((lane() < kWarps ? earlier_blocks[lane()] : 0) +
                  (lane() < warp ? kept_by_warp[blockIdx.x * kWarps + lane()] : 0));
}

template <class Id>
__global__ void __launch_bounds__(kThreads)
    write_kept(Scan scan, const int64_t* kept_by_warp, graph::CscOutput out, int64_t* total) {
  int64_t base = kept_before(kept_by_warp);
  if (thread_index() == thread_count() - 1) {
    const int64_t edges = base + kept_by_warp[warp_index()];
    out.indptr.set(scan.segments.count, edges);
    *total = edges;
  }
  const HeldFault<FaultKind::kValueOverflow> overflow{};
  look_up_share<Id>(scan, [&](const Steps<kDepth>& steps, const Id*, const int32_t* places) {
#pragma unroll
    for (int u = 0; u < kDepth; ++u) {
      const unsigned kept = __ballot_sync(kAllLanes, places[u] != NodeMap::kAbsent);
      const int64_t slot = base + __popc(kept & lanes_below());
      base += __popc(kept);
      if (steps.opens[u]) out.indptr.set(steps.segment(u), slot);
      if (places[u] == NodeMap::kAbsent || slot >= out.capacity) continue;
      if (out.indices.present()) out.indices.set(slot, places[u]);
      if (out.edge_ids.present()) {
        out.edge_ids.set_checked(slot, scan.graph.edge_ids.or_position(steps.source[u]), overflow);
      }
    }
  });
  overflow.report(scan.faults);
}

NodeMap build_map(Gpu& gpu, const graph::Csc& graph, const Ids& nodes) {
  int64_t filter_bytes = kMaxFilterBytes;
  while (filter_bytes >= gpu.traits().max_shared_bytes) filter_bytes /= 2;
  NodeMap map(nodes, graph.num_src, filter_bytes);
  char* storage = gpu.scratch().take<char>(map.storage_bytes());
  gpu.fill(storage, 0xff, map.storage_bytes());
  map.attach(storage);
  const DeviceFaults faults(gpu);
  for_each(gpu, nodes.count, [=] __device__(int64_t i) {
    if (graph.check_node(i, nodes[i], faults)) map.insert(i, faults);
  });
  return map;
}

// Both passes would cross PCIe, so pinned lists are fetched once. Their size costs a wait.
Ids fetch_lists(Gpu& gpu, const Ids& indices, const graph::Segments& segments, VisitOrder order) {
  gpu.wait();
  const int64_t edges = gpu.counts()[0];
  const Ids copy{gpu.scratch().take<char>(checked_bytes(edges, indices.width)), edges,
                 indices.width};
  const auto column = graph::EdgeColumn::of_ids(indices, copy);
  copy_edges(gpu, segments, {&column, 1}, edges, order, 0);
  return copy;
}

template <class Id>
void filter_edges(Gpu& gpu, const Scan& scan, const graph::CscOutput& out) {
  const Grid grid{gpu.traits().multiprocessors, kThreads, scan.map.filter_bytes()};
  int64_t* kept_by_warp = gpu.scratch().take<int64_t>(grid.blocks * kThreads / kWarp);
  launch(gpu, count_kept<Id>, grid, scan, kept_by_warp);
  launch(gpu, write_kept<Id>, grid, scan, kept_by_warp, out, gpu.counts());
}

}  // namespace

void subgraph(Gpu& gpu, const graph::Csc& graph, const Ids& nodes, const graph::CscOutput& out) {
  const bool over_pcie = graph.indptr.pinned() || graph.indices.pinned();
  const VisitOrder order = over_pcie ? address_order(gpu, nodes, graph.num_dst) : VisitOrder{};
  const graph::Segments segments = find_columns(gpu, graph, nodes, order, {});
  const NodeMap map = build_map(gpu, graph, nodes);
  const Ids selected =
      graph.indices.pinned() ? fetch_lists(gpu, graph.indices, segments, order) : Ids{};
  const Scan scan{graph, segments, selected, map, DeviceFaults(gpu)};
  if (graph.indices.wide()) {
    filter_edges<int64_t>(gpu, scan, out);
  } else {
    filter_edges<int32_t>(gpu, scan, out);
  }
}

}  // namespace gb::cuda
