// Many hops with one wait. The host knows only bounds on each hop's nodes and edges, and sizes its
// launches and scratch memory by them; the true counts stay on the device until the end.
#include "cuda/graph/graph.h"
#include "cuda/graph/merge_path.cuh"
#include "cuda/graph/numbering.cuh"
#include "cuda/graph/picks.cuh"

namespace gb::cuda {
namespace {

using graph::Choice;
using graph::Frontier;
using graph::SampleCounts;
using graph::SampleJob;
using graph::SampleOutput;

constexpr int kTurnSteps = 4 * kWarp;
constexpr int kFewBlocks = 6;  // per multiprocessor
// Above this, waiting for a hop's true size costs less than working to its bound.
constexpr int64_t kMostUncountedEdges = 1 << 25;

// Reads each picked edge's source and offers it to the numbering.
struct Fetch {
  HopState state;
  Offers offers;
  SampleOutput out;
  const int64_t* first_edge;

  // Node i's j-th pick. Only Floyd's picks depend on each other, so the caller makes those.
  __device__ void edge(int64_t i, int64_t j, const Choice& choice, int64_t floyd_rank) const {
    const int64_t slot = state.offsets[i] + j;
    const Choice::Way way = choice.way();
    const int64_t edge = way == Choice::kFloyd      ? state.lists[i].start + floyd_rank
                         : way == Choice::kComputed ? state.lists[i].start + choice.rank(j)
                                                    : state.picks[slot];
    const int64_t source = state.graph.indices[edge];
    const int64_t out_slot = *first_edge + slot;
    const int64_t id = out_slot < out.edge_ids.count ? state.graph.edge_ids.or_position(edge) : 0;
    const bool valid = state.graph.check_neighbour(edge, source, state.faults);
    offers.make(slot, state.keys.neighbour(state.node_key(i), valid ? source : 0));
    SampleOutput::put(out.destinations, out_slot, state.place(i), state.faults);
    SampleOutput::put(out.edge_ids, out_slot, id, state.faults);
  }
};

// For a fanout up to 32. A node has a lane for each pick, so its reads go out as few requests.
__global__ void __launch_bounds__(kBlock, kFewBlocks)
    fetch_few(const __grid_constant__ Fetch fetch) {
  static_assert(Choice::kMostFloyd <= kWarp);
  wait_for_prior_grid();
  const HopState& state = fetch.state;
  const auto fanout = static_cast<int>(state.hop.fanout);
  const int per_warp = kWarp / fanout;
  const int j = lane() % fanout;
  for (int64_t first = warp_index() * per_warp; first < state.nodes();
       first += warp_count() * per_warp) {
    const int64_t rank = first + lane() / fanout;
    const int64_t i = state.order[smaller(rank, state.nodes() - 1)];
    const Choice choice = state.choice(i);
    int64_t pick = choice.floyd_draw(j);
    for (int earlier = 0; earlier < fanout - 1; ++earlier) {
      const int64_t taken = from_lane(pick, lane() - j + earlier);
      if (earlier < j && taken == pick) pick = choice.floyd_spare(j);
    }
    if (lane() < per_warp * fanout && rank < state.nodes() &&
        j < state.offsets[i + 1] - state.offsets[i]) {
      fetch.edge(i, j, choice, pick);
    }
  }
}

// `visits` has the nodes' picks in visiting order.
__global__ void __launch_bounds__(kBlock, 4)
    fetch_many(const __grid_constant__ Fetch fetch, const int64_t* visits) {
  wait_for_prior_grid();
  for_each_warp_tile({visits, visits, fetch.state.nodes()}, kTurnSteps, kTurnSteps,
                     [&](const WarpTile& warp_tile) {
                       for (int edge = lane(); edge < warp_tile.edges(); edge += kWarp) {
                         const int64_t rank = warp_tile.segment(warp_tile.list_of(edge));
                         const int64_t i = fetch.state.order[rank];
                         fetch.edge(i, warp_tile.slot(edge) - visits[rank], fetch.state.choice(i),
                                    0);
                       }
                     });
}

void fetch_sources(Gpu& gpu, const Fetch& fetch) {
  const HopState& state = fetch.state;
  const int64_t fanout = state.hop.fanout;
  if (fanout > 0 && fanout <= kWarp) {
    const int64_t block_nodes = kWarp / fanout * (kBlock / kWarp);
    return launch(gpu, fetch_few, {blocks_for(gpu, state.most_nodes, block_nodes, kFewBlocks)},
                  fetch);
  }
  int64_t* visits = state.offsets;
  if (state.order.positions != nullptr) {
    visits = gpu.scratch().take<int64_t>(state.most_nodes + 1);
    scan_sizes(gpu, {state.most_nodes, &state.progress->frontier.size}, visits,
               [offsets = state.offsets, order = state.order] __device__(int64_t rank) {
                 return offsets[order[rank] + 1] - offsets[order[rank]];
               });
  }
  launch(gpu, fetch_many, {blocks_for(gpu, fetch.offers.most + state.most_nodes, 4 * kBlock, 4)},
         fetch, visits);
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
    ids[i] = i < state.nodes() ? state.keys.id(state.node_key(i)) : state.graph.num_dst - 1;
  });
  return address_order(gpu, ids_of(ids, state.most_nodes), graph.num_dst);
}

// Keeps the counts, on the device and for the host, and writes each new node.
struct SampleWriter {
  Progress* progress;
  SampleCounts* reported;
  SampleOutput out;
  graph::NodeKeys keys;
  bool blocks;
  DeviceFaults faults;

  __device__ void operator()(int64_t place, int64_t key) const {
    SampleOutput::put(out.nodes, place, keys.id(key), faults);
    SampleOutput::put(out.trees, place, keys.tree(key), faults);
  }

  __device__ void set_edges(int hops, int64_t edges) const {
    reported->edges[hops] = progress->counts.edges[hops] = edges;
  }

  __device__ void set_nodes(int hops, int64_t nodes) const {
    reported->nodes[hops] = progress->counts.nodes[hops] = nodes;
    progress->frontier = Frontier::of(progress->counts, hops, blocks);
    progress->long_lists = 0;
  }
};

void count_picks(Gpu& gpu, const HopState& state, const SampleWriter& writer, int h) {
  const bool filtered = state.hop.weighted() || state.excluded.any();
  const bool opened = filtered || (state.graph.indptr.pinned() && state.order.positions != nullptr);
  if (opened) {
    for_each(gpu, state.most_nodes, [=] __device__(int64_t rank) {
      if (rank < state.nodes()) state.offsets[state.order[rank]] = state.open(state.order[rank]);
    });
  }
  if (filtered) count_present(gpu, state);
  const auto put = [=, offsets = state.offsets] __device__(int64_t i, int64_t offset, int64_t) {
    offsets[i] = offset;
    SampleOutput::put(writer.out.indptr, writer.progress->frontier.first_offset + i, offset,
                      writer.faults);
  };
  running_sums(
      gpu, {state.most_nodes, &state.progress->frontier.size},
      [=] __device__(int64_t i) { return opened ? state.offsets[i] : state.open(i); }, put,
      [=] __device__(int64_t nodes, int64_t edges) {
        put(nodes, edges, 0);
        writer.progress->hop_edges = edges;
        writer.set_edges(h + 1, writer.progress->counts.edges[h] + edges);
      });
}

// Returns a bound on its edges.
int64_t sample_hop(Gpu& gpu, const SampleJob& job, Numbering& numbering, const SampleWriter& writer,
                   int h, Bounds bounds) {
  Arena& scratch = gpu.scratch();
  Progress* progress = writer.progress;
  const graph::Hop hop = job.hop(h);
  const bool reads_lists = hop.labor || hop.weighted() || job.excluded.any();
  HopState state{job.graph,
                 hop,
                 job.excluded,
                 job.keys,
                 writer.faults,
                 numbering.keys(),
                 progress,
                 bounds.frontier,
                 scratch.take<graph::Span>(bounds.frontier),
                 scratch.take<int64_t>(bounds.frontier + 1),
                 reads_lists ? scratch.take<uint32_t>(bounds.frontier) : nullptr};
  state.order = order_frontier(gpu, state);
  count_picks(gpu, state, writer, h);
  int64_t most_edges = bounds.edges(hop.fanout);
  if (most_edges < 0) {
    gpu.wait();
    most_edges = writer.reported->edges[h + 1] - writer.reported->edges[h];
  }
  graph::require_sample_size(std::max(most_edges, bounds.after(job, most_edges).nodes));
  numbering.reserve(most_nodes_ahead(job, bounds.after(job, most_edges), h + 1),
                    {bounds.nodes, &progress->counts.nodes[h]});

  const Arena::Scope scope(scratch);
  if (reads_lists) {
    state.picks = scratch.take<int64_t>(most_edges);
    pick_from_lists(gpu, state);
  }
  const Offers offers = numbering.open_round(most_edges, h + 1 == std::ssize(job.hops));
  const int64_t* first_edge = &progress->counts.edges[h];
  fetch_sources(gpu, {state, offers, job.out, first_edge});
  numbering.close_round(
      offers, &progress->hop_edges, &progress->counts.nodes[h], writer,
      [=, sources = job.out.sources, faults = writer.faults] __device__(int64_t i, int64_t place) {
        SampleOutput::put(sources, *first_edge + i, place, faults);
      },
      [=] __device__(int64_t nodes) { writer.set_nodes(h + 1, nodes); });
  return most_edges;
}

}  // namespace

SampleCounts sample(Gpu& gpu, const SampleJob& job) {
  const Arena::Scope staging(gpu.staging());
  const SampleWriter writer{gpu.scratch().take<Progress>(1),
                            gpu.staging().take<SampleCounts>(1),
                            job.out,
                            job.keys,
                            job.blocks,
                            DeviceFaults(gpu)};
  const Ids seeds = job.seeds;
  Bounds bounds{seeds.count, seeds.count};
  Numbering numbering(gpu, job.key_limit(), job.seeds_are_sources() ? 0 : seeds.count);
  numbering.reserve(most_nodes_ahead(job, bounds, 0), {});
  numbering.set_keys({seeds.count}, [=, graph = job.graph] __device__(int64_t i) {
    if (i == 0) {
      writer.set_edges(0, 0);
      writer.set_nodes(0, seeds.count);
    }
    const int64_t key = writer.keys.of_seed(graph, seeds, i, writer.faults);
    writer(i, key);
    return key;
  });
  for (int h = 0; h < std::ssize(job.hops); ++h) {
    bounds = bounds.after(job, sample_hop(gpu, job, numbering, writer, h, bounds));
  }
  gpu.wait();
  return *writer.reported;
}

int64_t relabel(Gpu& gpu, const Ids& seeds, const Ids& ids, const Ids& nodes, const Ids& local) {
  using graph::checked_label;
  const DeviceFaults faults(gpu);
  const auto add = [=] __device__(int64_t place, int64_t key) {
    SampleOutput::put(nodes, place, key, faults);
  };
  int64_t* first_new = gpu.scratch().take<int64_t>(1);
  Numbering numbering(gpu, UINT64_MAX, 0);
  numbering.reserve(seeds.count + ids.count, {});
  numbering.set_keys({seeds.count}, [=] __device__(int64_t i) {
    const int64_t key = checked_label(FaultKind::kNegativeSeed, seeds, i, faults);
    add(i, key);
    return key;
  });
  const Offers offers = numbering.open_round(ids.count, true);
  for_each(gpu, ids.count + 1, [=] __device__(int64_t i) {
    if (i < ids.count) return offers.make(i, checked_label(FaultKind::kNegativeId, ids, i, faults));
    *first_new = seeds.count;
  });
  numbering.close_round(
      offers, nullptr, first_new, add,
      [=] __device__(int64_t i, int64_t place) { local.set(i, place); },
      [total = &gpu.counts().nodes] __device__(int64_t places) { *total = places; });
  return gpu.wait_for_counts().nodes;
}

}  // namespace gb::cuda
