// Induced subgraph in one pass over the requested lists. Lookups bound it, so each block holds the
// node set's Bloom filter in shared memory. The few ids that pass it queue up there, and reach the
// table with every lane busy. A block then learns from the tiles before it where its edges go.
//
// A block's tile is one merge-path tile for each warp, and each warp owns one queue. The filter is
// read-only after the first barrier. `drawn` passes the next tile's number from thread 0 to the
// block: it is written before the look-back's first barrier, and read before its second.
#include "cuda/graph/columns.cuh"
#include "cuda/graph/graph.h"
#include "cuda/primitives/staging.cuh"
#include "graph/node_map.h"

namespace gb::cuda {
namespace {

using graph::NodeMap;

constexpr int kMostThreads = 1024;
constexpr int64_t kMostFilterBytes = 96 << 10;  // more leaves too little L1 cache
constexpr int kAtOnce = 4;                      // lookups in flight per lane
constexpr int64_t kMarkedSteps = 1 << 25;       // later tiles search for their lists
constexpr int kQueueBytes = 2048;               // of ids, per warp
constexpr int kSlotsPerNode = 6;                // a warp waits for its longest run of probes

struct Sieve {
  graph::Csc graph;
  Segments segments;
  Ids selected;  // the lists copied end to end, if the graph's own are across PCIe
  NodeMap map;
  DeviceFaults faults;
};

// One warp's edges, in order. Each stage keeps some of them, in place.
template <class Id>
struct Queue {
  static constexpr int kSize = kQueueBytes / sizeof(Id);

  Id values[kSize];  // each one's source, and then its place
  uint16_t edges[kSize];

  __device__ void push(int& count, bool wanted, Id value, int edge) {
    const unsigned votes = __ballot_sync(kAllLanes, wanted);
    if (wanted) {
      values[count + __popc(votes & lanes_below())] = value;
      edges[count + __popc(votes & lanes_below())] = static_cast<uint16_t>(edge);
    }
    count += __popc(votes);
  }

  __device__ int count_before(int edge, int count) const {
    return partition_point(count, [&](int i) { return edges[i] < edge; });
  }
};

template <class Id>
__device__ void prefetch_edges(const Sieve& sieve, const WarpTile& warp_tile) {
  const int edge = min(lane() * Queue<Id>::kSize / kWarp, warp_tile.edges() - 1);
  if (edge >= 0)
    prefetch(sieve.graph.indices.address(warp_tile.source(warp_tile.list_of(edge), edge)));
}

// Bad ids pass too, so that they are reported outside this loop.
template <class Id>
__device__ int filter_edges(const Sieve& sieve, const uint32_t* filter, const WarpTile& warp_tile,
                            Queue<Id>& queue) {
  using Unsigned = std::make_unsigned_t<Id>;
  const bool copied = sieve.selected.present();
  const auto* ids = static_cast<const Id*>((copied ? sieve.selected : sieve.graph.indices).data);
  warp_tile.for_each_edge([&](int edge, int64_t source, int64_t) {
    stage(queue.values + edge, ids + (copied ? warp_tile.slot(edge) : source));
  });
  await_staged();
  const auto limit = static_cast<Unsigned>(
      smaller<uint64_t>(sieve.graph.num_src, Unsigned{1} << (8 * sizeof(Id) - 1)));
  int count = 0;
  for (int first = lane(); first - lane() < warp_tile.edges(); first += kAtOnce * kWarp) {
    Id read[kAtOnce];
    bool passes[kAtOnce];
#pragma unroll
    for (int u = 0; u < kAtOnce; ++u) {
      read[u] = queue.values[first + u * kWarp];
      const auto id = static_cast<Unsigned>(read[u]);
      passes[u] = (sieve.map.may_hold(filter, NodeMap::hash(id)) | (id >= limit)) &
                  (first + u * kWarp < warp_tile.edges());
    }
    __syncwarp();
#pragma unroll
    for (int u = 0; u < kAtOnce; ++u) queue.push(count, passes[u], read[u], first + u * kWarp);
  }
  __syncwarp();
  return count;
}

template <class Id>
__device__ int confirm_edges(const Sieve& sieve, const WarpTile& warp_tile, Queue<Id>& queue,
                             int count) {
  int kept = 0;
  for (int first = lane(); first - lane() < count; first += kAtOnce * kWarp) {
    Id ids[kAtOnce];
    int edges[kAtOnce];
    uint64_t probed[kAtOnce];
#pragma unroll
    for (int u = 0; u < kAtOnce; ++u) {
      const int i = min(first + u * kWarp, count - 1);
      edges[u] = queue.edges[i];
      ids[u] = queue.values[i];
      probed[u] = *sieve.map.first_probe(NodeMap::hash(ids[u]));
    }
    __syncwarp();
#pragma unroll
    for (int u = 0; u < kAtOnce; ++u) {
      if (first - lane() + u * kWarp >= count) break;
      int32_t place = NodeMap::kAbsent;
      if (!in_range(ids[u], sieve.graph.num_src)) {
        sieve.graph.check_neighbour(warp_tile.source(warp_tile.list_of(edges[u]), edges[u]), ids[u],
                                    sieve.faults);
      } else if (first + u * kWarp < count) {
        place = sieve.map.resolve(ids[u], probed[u]);
      }
      queue.push(kept, place != NodeMap::kAbsent, place, edges[u]);
    }
  }
  __syncwarp();
  return kept;
}

template <class Id>
__device__ void write_edges(const Sieve& sieve, const WarpTile& warp_tile, const Queue<Id>& queue,
                            int kept, const graph::CscOutput& out, int64_t base) {
  for (int list = lane(); list < warp_tile.lists_opened(); list += kWarp) {
    out.indptr.set(warp_tile.segment(list),
                   base + queue.count_before(warp_tile.first_edge(list), kept));
  }
  if (base + kept > out.capacity) return;
  for (int i = lane(); i < kept; i += kWarp) {
    if (out.indices.present()) out.indices.set(base + i, queue.values[i]);
    if (!out.edge_ids.present()) continue;
    const int64_t source = warp_tile.source(warp_tile.list_of(queue.edges[i]), queue.edges[i]);
    out.edge_ids.set_checked(base + i, sieve.graph.edge_ids.or_position(source), sieve.faults);
  }
}

// Blocks draw tiles in order, so a tile waits only for tiles that are running.
struct Tiles {
  LookBack look_back;
  unsigned* last_drawn;  // starts with all bits set
  int64_t most_steps;
};

template <class Id>
__global__ void __launch_bounds__(kMostThreads)
    sieve_lists(const __grid_constant__ Sieve sieve, Tiles tiles,
                const __grid_constant__ graph::CscOutput out, int64_t* total) {
  wait_for_prior_grid();
  extern __shared__ uint4 shared[];
  __shared__ unsigned drawn;
  const int64_t steps = sieve.segments.steps();
  const int64_t tile_steps = blockDim.x / kWarp * Queue<Id>::kSize;
  if (steps > tiles.most_steps) {
    return sieve.faults.raise(
        {FaultKind::kColumnsOverlap, 0, sieve.segments.edges(), sieve.graph.num_edges});
  }
  if (blockIdx.x * tile_steps >= steps) return;
  const auto draw = [&] { return threadIdx.x == 0 ? atomicAdd(tiles.last_drawn, 1) + 1 : 0; };
  const auto warp_tile_of = [&](int64_t tile) {
    const int64_t begin =
        smaller(tile * tile_steps + threadIdx.x / kWarp * Queue<Id>::kSize, steps);
    const auto size = static_cast<int>(smaller<int64_t>(steps - begin, Queue<Id>::kSize));
    return WarpTile(sieve.segments, begin, size,
                    size > 0 ? sieve.segments.opened_before(begin) : sieve.segments.count);
  };
  unsigned next = draw();
  const auto filter_parts = static_cast<int>(sieve.map.filter_bytes() / sizeof(uint4));
#pragma unroll 8
  for (int i = threadIdx.x; i < filter_parts; i += blockDim.x) {
    shared[i] = __ldg(reinterpret_cast<const uint4*>(sieve.map.filter()) + i);
  }
  auto& queue = reinterpret_cast<Queue<Id>*>(shared + filter_parts)[threadIdx.x / kWarp];

  if (threadIdx.x == 0) drawn = next;
  __syncthreads();
  next = drawn;
  __syncthreads();
  for (int64_t tile = next; tile * tile_steps < steps; tile = next) {
    const WarpTile warp_tile = warp_tile_of(tile);
    const int passed =
        filter_edges(sieve, reinterpret_cast<const uint32_t*>(shared), warp_tile, queue);
    next = draw();
    const int kept = confirm_edges(sieve, warp_tile, queue, passed);
    if (threadIdx.x == 0) drawn = next;
    // All blocks go in step, so memory would idle while they wait for each other.
    const Offsets offsets = tiles.look_back.exclusive_sum(tile, kept, [&] {
      next = drawn;
      if (!sieve.selected.present()) prefetch_edges<Id>(sieve, warp_tile_of(next));
    });
    write_edges(sieve, warp_tile, queue, kept, out, offsets.own);
    if (threadIdx.x == 0 && (tile + 1) * tile_steps >= steps) {
      out.indptr.set(sieve.segments.count, *total = offsets.end);
    }
  }
}

// Both the filter and the queues shrink on GPUs with less shared memory.
Grid plan_blocks(const Gpu& gpu, int64_t& filter_bytes) {
  constexpr int64_t kStaticBytes = 1 << 10;
  const int64_t room = gpu.traits().max_shared_bytes - kStaticBytes;
  for (filter_bytes = kMostFilterBytes; 2 * filter_bytes > room;) filter_bytes /= 2;
  Grid grid{gpu.traits().multiprocessors, kMostThreads};
  while (filter_bytes + (grid.shared_bytes = grid.threads / kWarp * sizeof(Queue<int32_t>)) > room)
    grid.threads /= 2;
  return grid;
}

// Pinned lists are fetched by the select, which asks the link for fewer lines. It costs a wait.
Ids fetch_lists(Gpu& gpu, const Ids& indices, const Segments& segments, VisitOrder order) {
  gpu.wait();
  const int64_t edges = gpu.counts().edges;
  const Ids copy{gpu.scratch().take<char>(checked_bytes(edges, indices.width)), edges,
                 indices.width};
  const auto column = graph::EdgeColumn::of_ids(indices, copy);
  copy_edges(gpu, segments, {&column, 1}, edges, order, 0);
  return copy;
}

}  // namespace

int64_t subgraph(Gpu& gpu, const graph::Csc& graph, const Ids& nodes, const graph::CscOutput& out) {
  if (nodes.count == 0) {
    find_columns(gpu, graph, nodes, {}, out, {});
    return gpu.wait_for_counts().edges;
  }
  const DeviceFaults faults(gpu);
  int64_t filter_bytes = 0;
  Grid grid = plan_blocks(gpu, filter_bytes);
  NodeMap map(nodes, graph.num_src, kSlotsPerNode, filter_bytes);
  grid.shared_bytes += map.filter_bytes();
  char* storage = gpu.scratch().take<char>(map.storage_bytes() + 16);
  fill_words(gpu, storage, ~0U, map.storage_bytes() + 16);
  map.attach(storage);

  const bool over_pcie = graph.indptr.pinned() || graph.indices.pinned();
  const VisitOrder order = over_pcie ? address_order(gpu, nodes, graph.num_dst) : VisitOrder{};
  const int warp_steps = kQueueBytes / graph.indices.width;
  const TileStarts tile_starts = TileStarts::take(gpu, kMarkedSteps, warp_steps);
  const Segments segments =
      find_columns(gpu, graph, nodes, order, {}, tile_starts, [=] __device__(int64_t i) {
        if (in_range(nodes[i], graph.num_dst)) map.insert(i, faults);
      });
  const Ids selected =
      graph.indices.pinned() ? fetch_lists(gpu, graph.indices, segments, order) : Ids{};
  const int64_t most_steps = graph.num_edges + nodes.count;
  const Tiles tiles{LookBack(gpu, ceil_div(most_steps, grid.threads / kWarp * warp_steps)),
                    reinterpret_cast<unsigned*>(storage + map.storage_bytes()), most_steps};
  launch(gpu, graph.indices.wide() ? sieve_lists<int64_t> : sieve_lists<int32_t>, grid,
         Sieve{graph, segments, selected, map, faults}, tiles, out, &gpu.counts().edges);
  return gpu.wait_for_counts().edges;
}

}  // namespace gb::cuda
