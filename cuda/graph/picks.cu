// Picks each node's edges. Uniform draws take a thread per node and never read its list. Weights,
// LABOR and exclusions must read all of it, with a warp per node.
#include "cuda/graph/picks.cuh"

#include "cuda/primitives/launch.cuh"

namespace gb::cuda {
namespace {

using graph::Choice;
using graph::Keyed;

__device__ Keyed of_lane(const Keyed& own, int source) {
  return {from_lane(own.key, source), from_lane(own.rank, source)};
}

__device__ Keyed keyed_edge(const Choice& choice, int64_t rank, const DeviceFaults& faults) {
  return {rank < choice.degree() ? choice.key(rank, faults) : Choice::kAbsent, rank};
}

// The `count`-th smallest, for a count up to 32, of the edges above `floor`. The lanes hold the
// smallest so far, in order.
__device__ Keyed next_threshold(const Choice& choice, Keyed floor, int count,
                                const DeviceFaults& faults) {
  Keyed held{Choice::kAbsent, -1};
  Keyed worst = held;
  for (int64_t first = 0; first < choice.degree(); first += kWarp) {
    const Keyed edge = keyed_edge(choice, first + lane(), faults);
    unsigned waiting = __ballot_sync(kAllLanes, floor < edge && edge < worst);
    while (waiting != 0) {
      const Keyed arriving = of_lane(edge, __ffs(static_cast<int>(waiting)) - 1);
      const Keyed before = of_lane(held, max(lane() - 1, 0));
      if (arriving < held) held = lane() > 0 && arriving < before ? before : arriving;
      worst = of_lane(held, count - 1);
      waiting &= (waiting - 1) & __ballot_sync(kAllLanes, edge < worst);
    }
  }
  return worst;
}

__device__ void pick_smallest(const Choice& choice, int64_t count, bool all, int64_t start,
                              int64_t* picks, const DeviceFaults& faults) {
  Keyed threshold = all ? Keyed{Choice::kAbsent, -1} : Keyed{0, -1};
  for (int64_t left = count; !all && left > 0; left -= kWarp) {
    threshold =
        next_threshold(choice, threshold, static_cast<int>(smaller<int64_t>(left, kWarp)), faults);
  }
  for (int64_t first = 0; first < choice.degree(); first += kWarp) {
    const bool kept = !(threshold < keyed_edge(choice, first + lane(), faults));
    const unsigned keepers = __ballot_sync(kAllLanes, kept);
    if (kept) picks[__popc(keepers & lanes_below())] = start + first + lane();
    picks += __popc(keepers);
  }
}

__device__ void pick_by_shares(const Choice& choice, int64_t count, int64_t start, int64_t* picks,
                               const DeviceFaults& faults) {
  double largest = 0;
  for (int64_t rank = lane(); rank < choice.degree(); rank += kWarp) {
    largest = fmax(largest, choice.weight(rank, faults));
  }
  for (int step = kWarp / 2; step > 0; step /= 2) {
    largest = fmax(largest, __shfl_xor_sync(kAllLanes, largest, step));
  }
  const auto share = [&](int64_t rank) {
    return rank < choice.degree() ? choice.share(rank, largest, faults) : 0;
  };
  int64_t total = 0;
  for (int64_t rank = lane(); rank < choice.degree(); rank += kWarp) total += share(rank);
  total = warp_sum(total);

  // Each lane looks for its own draw among each 32 edges' running sums.
  for (int64_t j = lane(); j - lane() < count; j += kWarp) {
    int64_t target = choice.target(j, total);
    for (int64_t first = 0; first < choice.degree(); first += kWarp) {
      const int64_t sums = warp_prefix_sum(share(first + lane()));
      int passed = 0;
      for (int step = kWarp / 2; step > 0; step /= 2) {
        if (from_lane(sums, passed + step - 1) <= target) passed += step;
      }
      const int64_t chunk = from_lane(sums, kWarp - 1);
      if (j < count && in_range(target, chunk)) picks[j] = start + first + passed;
      target -= chunk;
    }
  }
}

__global__ void __launch_bounds__(kBlock) count_present(const __grid_constant__ HopState state) {
  for (int64_t rank = warp_index(); rank < state.frontier->size; rank += warp_count()) {
    const int64_t i = state.order[rank];
    const Choice choice = state.choice(i);
    if (!choice.filtered()) continue;
    int64_t present = 0;
    for (int64_t edge = lane(); edge < choice.degree(); edge += kWarp) {
      present += choice.weight(edge, state.faults) != 0;
    }
    present = warp_sum(present);
    if (lane() == 0) state.offsets[i] = choice.count(present);
  }
}

__global__ void __launch_bounds__(kBlock) pick_by_warp(const __grid_constant__ HopState state) {
  for (int64_t rank = warp_index(); rank < state.frontier->size; rank += warp_count()) {
    const int64_t i = state.order[rank];
    const int64_t count = state.offsets[i + 1] - state.offsets[i];
    if (count == 0) continue;
    const Choice choice = state.choice(i);
    int64_t* picks = state.picks + state.offsets[i];
    if (choice.way() == Choice::kSmallest) {
      const bool all = count != state.hop.fanout;
      pick_smallest(choice, count, all, state.lists[i].start, picks, state.faults);
    } else if (choice.way() == Choice::kByShares) {
      pick_by_shares(choice, count, state.lists[i].start, picks, state.faults);
    }
  }
}

Grid warp_per_node(const Gpu& gpu, const HopState& state) {
  return {blocks_for(gpu, state.most_nodes, kBlock / kWarp, 64)};
}

}  // namespace

void count_picks(Gpu& gpu, const HopState& state) {
  for_each(gpu, state.most_nodes, [=] __device__(int64_t rank) {
    const int64_t i = state.order[rank];
    if (i >= state.frontier->size) {
      state.offsets[i] = 0;
      return;
    }
    const int64_t node = state.keys.id(state.node_key(i));
    state.lists[i] =
        state.hop.fanout == 0 ? graph::Span{} : state.graph.column(i, node, state.faults);
    state.offsets[i] = state.choice(i).count(state.lists[i].size);
  });
  if (state.hop.weighted() || state.excluded.any()) {
    launch(gpu, count_present, warp_per_node(gpu, state), state);
  }
}

void make_picks(Gpu& gpu, const HopState& state) {
  const graph::Hop& hop = state.hop;
  if (hop.labor || hop.weighted() || state.excluded.any()) {
    launch(gpu, pick_by_warp, warp_per_node(gpu, state), state);
  }
  if (hop.labor || hop.weighted() || hop.replace || hop.fanout <= 0) return;
  for_each(gpu, state.most_nodes, [=] __device__(int64_t i) {
    if (i >= state.frontier->size) return;
    const Choice choice = state.choice(i);
    if (choice.way() != Choice::kFloyd) return;
    int64_t
        edges[Choice::kMostFloyd];  // local memory interleaves the lanes, as the output does not
    choice.floyd(edges);
    for (int j = 0; j < state.hop.fanout; ++j) state.picks[state.offsets[i] + j] = edges[j];
  });
}

}  // namespace gb::cuda
