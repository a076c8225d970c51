// Many hops with one wait. The host knows only bounds on each hop's nodes and edges, and sizes its
// launches and scratch memory by them; the true counts stay on the device until the end.
#include "cuda/graph/graph.h"
#include "cuda/graph/numbering.cuh"
#include "cuda/graph/picks.cuh"
#include "cuda/graph/walk.cuh"

namespace gb::cuda {
namespace {

using graph::Frontier;
using graph::SampleCounts;
using graph::SampleJob;
using graph::SampleOutput;

constexpr int kDepth = 2;
// Above this, waiting for a hop's true size costs less than working to its bound.
constexpr int64_t kMostUncountedEdges = 1 << 25;

struct Progress {
  SampleCounts counts;
  Frontier frontier;
};

// `visits` lists the nodes' picks in visiting order. Warps take turns along them.
__global__ void __launch_bounds__(kBlock)
    fetch_sources(const __grid_constant__ HopState state, graph::Segments visits, Offers offers,
                  const __grid_constant__ SampleOutput out, const int64_t* first_edge) {
  constexpr int64_t kTurnSteps = 8 * kDepth * kWarp;
  const graph::Csc& graph = state.graph;
  visits.count = state.frontier->size;
  const int64_t steps = visits.steps();
  for (int64_t begin = warp_index() * kTurnSteps; begin < steps;
       begin += warp_count() * kTurnSteps) {
    walk<kDepth>(visits, begin, smaller(steps, begin + kTurnSteps), [&](const Steps<kDepth>& at) {
      int64_t nodes[kDepth];
      int64_t slots[kDepth];
      int64_t edges[kDepth];
      int64_t sources[kDepth];
#pragma unroll
      for (int u = 0; u < kDepth; ++u) {
        if (!at.is_edge(u)) continue;
        const int64_t i = nodes[u] = state.order[at.segment(u)];
        const int64_t j = at.slot(u) - visits.offsets[at.segment(u)];
        const graph::Choice choice = state.choice(i);
        slots[u] = state.offsets[i] + j;
        edges[u] = choice.way() == graph::Choice::kComputed ? state.lists[i].start + choice.rank(j)
                                                            : state.picks[slots[u]];
        sources[u] = graph.indices[edges[u]];
      }
#pragma unroll
      for (int u = 0; u < kDepth; ++u) {
        if (!at.is_edge(u)) continue;
        const bool valid = graph.check_neighbour(edges[u], sources[u], state.faults);
        offers.make(slots[u],
                    state.keys.neighbour(state.node_key(nodes[u]), valid ? sources[u] : 0));
        const int64_t slot = *first_edge + slots[u];
        SampleOutput::put(out.destinations, slot, state.frontier->begin + nodes[u], state.faults);
        if (slot < out.edge_ids.count) {
          out.edge_ids.set_checked(slot, graph.edge_ids.or_position(edges[u]), state.faults);
        }
      }
    });
  }
}

// What the host knows: at most this many nodes so far, and at most this many in the frontier.
struct Bounds {
  int64_t nodes;
  int64_t frontier;

  // Negative if the hop must be counted.
  int64_t edges(int64_t fanout) const {
    return fanout < 0 || frontier > kMostUncountedEdges / std::max<int64_t>(fanout, 1)
               ? -1
               : frontier * fanout;
  }

  Bounds after(const SampleJob& job, int64_t hop_edges) const {
    const auto found = static_cast<int64_t>(std::min<uint64_t>(hop_edges, job.key_limit()));
    const int64_t all = std::min<uint64_t>(nodes + found, job.seeds.count + job.key_limit());
    return {all, job.blocks ? all : found};
  }
};

// As far as the fanouts tell, so that the table is made once.
int64_t most_nodes_ahead(const SampleJob& job, Bounds bounds, size_t hop) {
  for (; hop < job.hops.size() && bounds.edges(job.hops[hop].fanout) >= 0; ++hop) {
    bounds = bounds.after(job, bounds.edges(job.hops[hop].fanout));
  }
  return bounds.nodes;
}

VisitOrder order_frontier(Gpu& gpu, const HopState& state) {
  const graph::Csc& graph = state.graph;
  if (!graph.indptr.pinned() && !graph.indices.pinned() && !state.hop.weights.pinned()) return {};
  auto* ids = gpu.scratch().take<int64_t>(state.most_nodes);
  // The sort is stable, so the unused entries stay last.
  for_each(gpu, state.most_nodes, [=] __device__(int64_t i) {
    ids[i] = i < state.frontier->size ? state.keys.id(state.node_key(i)) : state.graph.num_dst - 1;
  });
  return address_order(gpu, ids_of(ids, state.most_nodes), graph.num_dst);
}

// Returns a bound on its edges.
int64_t sample_hop(Gpu& gpu, const SampleJob& job, const graph::Exclusions& excluded,
                   Numbering& numbering, Progress* progress, int h, Bounds bounds) {
  Arena& scratch = gpu.scratch();
  const DeviceFaults faults(gpu);
  const SampleOutput out = job.out;
  const int64_t most_nodes = bounds.frontier;
  HopState state{job.graph,
                 job.hops[h],
                 excluded,
                 job.keys,
                 faults,
                 numbering.keys(),
                 &progress->frontier,
                 most_nodes,
                 {},
                 scratch.take<graph::Span>(most_nodes),
                 scratch.take<int64_t>(most_nodes + 1),
                 nullptr};
  int64_t* offsets = state.offsets;
  for_each(gpu, 1, [=, blocks = job.blocks] __device__(int64_t) {
    progress->frontier = Frontier::of(progress->counts, h, blocks);
  });
  state.order = order_frontier(gpu, state);
  count_picks(gpu, state);
  int64_t most_edges = bounds.edges(job.hops[h].fanout);
  int64_t* counted = most_edges < 0 ? gpu.counts() : nullptr;
  scan_sizes(
      gpu, most_nodes, offsets, [=] __device__(int64_t i) { return offsets[i]; },
      [=] __device__(int64_t i, int64_t offset) {
        if (i <= progress->frontier.size) {
          SampleOutput::put(out.indptr, progress->frontier.first_offset + i, offset, faults);
        }
        if (i < most_nodes) return;
        progress->counts.edges[h + 1] = progress->counts.edges[h] + offset;
        if (counted != nullptr) *counted = offset;
      });
  if (counted != nullptr) {
    gpu.wait();
    most_edges = *counted;
  }
  graph::require_sample_size(std::max(most_edges, bounds.after(job, most_edges).nodes));
  numbering.reserve(most_nodes_ahead(job, bounds.after(job, most_edges), h + 1),
                    &progress->counts.nodes[h], bounds.nodes);

  const Arena::Scope scope(scratch);
  state.picks = scratch.take<int64_t>(most_edges);
  make_picks(gpu, state);
  int64_t* visit_offsets = offsets;
  if (state.order.positions != nullptr) {
    visit_offsets = scratch.take<int64_t>(most_nodes + 1);
    scan_sizes(gpu, most_nodes, visit_offsets, [=, order = state.order] __device__(int64_t rank) {
      return offsets[order[rank] + 1] - offsets[order[rank]];
    });
  }
  const Offers offers = numbering.open_round(most_edges);
  const int64_t* first_edge = &progress->counts.edges[h];
  launch(gpu, fetch_sources, {blocks_for(gpu, most_edges + most_nodes, 8 * kDepth * kBlock, 32)},
         state, graph::Segments{visit_offsets, visit_offsets, 0}, offers, out, first_edge);
  numbering.close_round(offers, offsets + most_nodes, &progress->counts.nodes[h],
                        &progress->counts.nodes[h + 1], [=] __device__(int64_t i, int64_t place) {
                          SampleOutput::put(out.sources, *first_edge + i, place, faults);
                        });
  return most_edges;
}

}  // namespace

void sample(Gpu& gpu, const SampleJob& job) {
  static_assert(sizeof(SampleCounts) <= Gpu::kCounts * sizeof(int64_t));
  const DeviceFaults faults(gpu);
  const graph::Exclusions excluded = graph::find_exclusions(
      gpu.scratch(), job,
      [&](const graph::KeyTable& table) { gpu.fill(table.storage(), 0xff, table.bytes()); },
      [&](int64_t count, const auto& step) { for_each_checked(gpu, count, step); });

  auto* progress = gpu.scratch().take<Progress>(1);
  const Ids seeds = job.seeds;
  const graph::NodeKeys keys = job.keys;
  Bounds bounds{seeds.count, seeds.count};
  Numbering numbering(gpu, job.key_limit(), job.seeds_are_sources() ? 0 : seeds.count);
  numbering.reserve(most_nodes_ahead(job, bounds, 0), nullptr, 0);
  numbering.set_keys(seeds.count, nullptr, [=, graph = job.graph] __device__(int64_t i) {
    if (i == 0) {
      progress->counts.nodes[0] = seeds.count;
      progress->counts.edges[0] = 0;
    }
    return keys.of_seed(graph, seeds, i, faults);
  });
  const auto hops = static_cast<int>(job.hops.size());
  for (int h = 0; h < hops; ++h) {
    bounds = bounds.after(job, sample_hop(gpu, job, excluded, numbering, progress, h, bounds));
  }

  auto* counts = reinterpret_cast<SampleCounts*>(gpu.counts());
  for_each(gpu, std::max<int64_t>(bounds.nodes, hops + 1),
           [=, out = job.out, node_keys = numbering.keys()] __device__(int64_t i) {
             if (i <= hops) {
               counts->nodes[i] = progress->counts.nodes[i];
               counts->edges[i] = progress->counts.edges[i];
             }
             if (i >= progress->counts.nodes[hops]) return;
             SampleOutput::put(out.nodes, i, keys.id(node_keys[i]), faults);
             SampleOutput::put(out.trees, i, keys.tree(node_keys[i]), faults);
           });
}

void relabel(Gpu& gpu, const Ids& seeds, const Ids& ids, const Ids& nodes, const Ids& local) {
  using graph::checked_label;
  const DeviceFaults faults(gpu);
  const int64_t most = seeds.count + ids.count;
  int64_t* counts = gpu.scratch().take<int64_t>(3);  // ids, and nodes before and after
  Numbering numbering(gpu, UINT64_MAX, 0);
  numbering.reserve(most, nullptr, 0);
  numbering.set_keys(seeds.count, nullptr, [=] __device__(int64_t i) {
    return checked_label(FaultKind::kNegativeSeed, seeds, i, faults);
  });
  const Offers offers = numbering.open_round(ids.count);
  for_each(gpu, ids.count + 1, [=] __device__(int64_t i) {
    if (i < ids.count) return offers.make(i, checked_label(FaultKind::kNegativeId, ids, i, faults));
    counts[0] = ids.count;
    counts[1] = seeds.count;
  });
  numbering.close_round(offers, counts, counts + 1, counts + 2,
                        [=] __device__(int64_t i, int64_t place) { local.set(i, place); });
  for_each(gpu, most + 1, [=, keys = numbering.keys(), total = gpu.counts()] __device__(int64_t i) {
    if (i < counts[2]) SampleOutput::put(nodes, i, keys[i], faults);
    if (i == 0) *total = counts[2];
  });
}

void draw_negatives(Gpu& gpu, const graph::DrawNegative& draw) {
  for_each_checked(gpu, draw.dst.count, draw);
}

}  // namespace gb::cuda
