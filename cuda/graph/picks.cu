// Picks edges where that takes a look at a node's list: under weights, LABOR or exclusions.
//
// A team serves each list: a warp, or a whole block for a long one, since the longest list bounds
// the hop. The team's warps split the list into consecutive ranges. count_in_lists finds how many
// picks each node has, a scan places them, and pick_in_lists makes them in one of four ways:
//   pick_by_probes  exclusions alone: tries random edges until enough are present
//   pick_by_guess   plain LABOR: keeps the keys below a guessed threshold, then ranks those few
//   pick_smallest   the smallest keys, 32 to a pass, held in order in a warp's registers
//   pick_by_shares  with replacement: finds each draw among the running sums of the weights
// The first two may give up, and the last two then do the work.
//
// A team alone writes its node's picks, so teams never wait for each other. Warps meet only in
// Team::exchange and in pick_by_guess, whose barriers are explained there. Every branch around a
// barrier depends on the node alone, so the whole team takes it.
#include "cuda/graph/picks.cuh"

namespace gb::cuda {
namespace {

using graph::Choice;
using graph::Keyed;

constexpr int kThreads = 512;
constexpr int kBlocksPerMultiprocessor = 2;

// Each warp has a run of the list's ranks. Every method is called by the whole team.
template <int kWarps>
struct Team {
  __device__ explicit Team(int64_t degree)
      : begin(smaller(degree, warp() * round_up(ceil_div(degree, kWarps), kWarp))),
        end(smaller(degree, begin + round_up(ceil_div(degree, kWarps), kWarp))) {}

  static __device__ int warp() { return kWarps == 1 ? 0 : static_cast<int>(threadIdx.x) / kWarp; }

  static __device__ void sync() { kWarps == 1 ? __syncwarp() : __syncthreads(); }

  // Calls meet(w, value) with each warp's value in this lane. The first barrier waits for the
  // readers of the last exchange, and the second for the writers of this one.
  template <class T, class Meet>
  static __device__ void exchange(T value, Meet meet) {
    if constexpr (kWarps == 1) {
      meet(0, value);
    } else {
      __shared__ T values[kWarps][kWarp];
      __syncthreads();
      values[warp()][lane()] = value;
      __syncthreads();
#pragma unroll 1
      for (int other = 0; other < kWarps; ++other) meet(other, values[other][lane()]);
    }
  }

  struct Sums {
    int64_t before;  // this warp's run
    int64_t all;
  };

  template <class Term>
  __device__ Sums sum(Term term) const {
    int64_t own = 0;
    for (int64_t rank = begin + lane(); rank < end; rank += kWarp) own += term(rank);
    Sums sums{};
    exchange(warp_sum(own), [&](int other, int64_t value) {
      sums.before += other < warp() ? value : 0;
      sums.all += value;
    });
    return sums;
  }

  int64_t begin;
  int64_t end;
};

// The lanes hold the smallest edges so far, in order.
class Smallest {
 public:
  __device__ explicit Smallest(int count) : count_(count) {}

  __device__ Keyed held() const { return held_; }
  __device__ Keyed worst() const { return worst_; }

  __device__ void meet(Keyed edge) {
    unsigned waiting = __ballot_sync(kAllLanes, edge < worst_);
    while (waiting != 0) {
      const Keyed arriving = of_lane(edge, first_of(waiting));
      const Keyed before = of_lane(held_, max(lane() - 1, 0));
      if (arriving < held_) held_ = lane() > 0 && arriving < before ? before : arriving;
      worst_ = of_lane(held_, count_ - 1);
      waiting &= (waiting - 1) & __ballot_sync(kAllLanes, edge < worst_);
    }
  }

 private:
  static __device__ Keyed of_lane(const Keyed& own, int source) {
    return {from_lane(own.key, source), from_lane(own.rank, source)};
  }

  int count_;
  Keyed held_{Choice::kAbsent, -1};
  Keyed worst_{Choice::kAbsent, -1};
};

// The `count` smallest, up to 32, of the edges above `floor`.
template <int kWarps>
__device__ Smallest find_smallest(const DeviceFaults& faults, const Choice& choice,
                                  const Team<kWarps>& team, Keyed floor, int count) {
  Smallest smallest(count);
  for (int64_t rank = team.begin + lane(); rank - lane() < team.end; rank += kWarp) {
    const Keyed edge{rank < team.end ? choice.key(rank, faults) : Choice::kAbsent, rank};
    smallest.meet(floor < edge ? edge : Keyed{Choice::kAbsent, rank});
  }
  if (kWarps == 1) return smallest;
  Smallest merged(count);
  team.exchange(lane() < count ? smallest.held() : Smallest(count).held(),
                [&](int, Keyed edge) { merged.meet(edge); });
  return merged;
}

template <int kWarps>
__device__ void pick_smallest(const DeviceFaults& faults, const Choice& choice,
                              const Team<kWarps>& team, int64_t count, int64_t start,
                              int64_t* picks) {
  const bool all = count != choice.hop().fanout;
  Keyed threshold = all ? Keyed{Choice::kAbsent, -1} : Keyed{0, -1};
  for (int64_t left = count; !all && left > 0; left -= kWarp) {
    const Smallest found = find_smallest(faults, choice, team, threshold,
                                         static_cast<int>(smaller<int64_t>(left, kWarp)));
    threshold = found.worst();
    if (count > kWarp) continue;
    int place = 0;
    for (int other = 0; other < count; ++other)
      place += from_lane(found.held().rank, other) < found.held().rank;
    if (team.warp() == 0 && lane() < count) picks[place] = start + found.held().rank;
    return;
  }
  const auto is_kept = [&](int64_t rank) {
    return !(threshold < Keyed{choice.key(rank, faults), rank});
  };
  if (kWarps > 1) picks += team.sum(is_kept).before;
  for (int64_t rank = team.begin + lane(); rank - lane() < team.end; rank += kWarp) {
    const bool kept = rank < team.end && is_kept(rank);
    const unsigned keepers = __ballot_sync(kAllLanes, kept);
    if (kept) picks[__popc(keepers & lanes_below())] = start + rank;
    picks += __popc(keepers);
  }
}

// Plain LABOR's keys are uniform, so a threshold can be guessed that a few more than `count` pass.
// That spares the insertions, which cost most. Returns false if too few or too many passed.
template <int kWarps>
__device__ bool pick_by_guess(const Choice& choice, const Team<kWarps>& team, int64_t count,
                              int64_t start, int64_t* picks) {
  constexpr int kRoom = 3 * kWarp;
  constexpr int kDepth = 4;
  struct Passed {
    uint64_t keys[kRoom];
    uint32_t ranks[kRoom];
    int count;
  };
  __shared__ Passed by_team[kThreads / kWarp / kWarps];
  if (count > kRoom / 2 || choice.degree() > UINT32_MAX) return false;
  Passed& passed = by_team[threadIdx.x / kWarp / kWarps];
  const float expected = count + 3 * sqrtf(count) + 4;
  const auto threshold = static_cast<uint64_t>(fminf(expected / choice.degree(), 1) * 0x1p63F);
  team.sync();  // The last list's keys have been ranked.
  if (team.warp() == 0 && lane() == 0) passed.count = 0;
  team.sync();  // The count is zero before any lane adds to it.
  for (int64_t first = team.begin + lane(); first < team.end; first += kDepth * kWarp) {
    int64_t sources[kDepth];
#pragma unroll
    for (int u = 0; u < kDepth; ++u)
      sources[u] = choice.source(smaller(first + u * kWarp, team.end - 1));
#pragma unroll
    for (int u = 0; u < kDepth && first + u * kWarp < team.end; ++u) {
      const uint64_t key = choice.unweighted_key(sources[u]);
      if (const int place = key < threshold ? atomicAdd(&passed.count, 1) : kRoom; place < kRoom) {
        passed.keys[place] = key;
        passed.ranks[place] = static_cast<uint32_t>(first + u * kWarp);
      }
    }
  }
  team.sync();  // Every key that passed has been stored.
  const int found = passed.count;
  if (found < count || found > kRoom) return false;
  if (team.warp() != 0) return true;

  // Counting finds the smallest, and then their stored order.
  __shared__ uint32_t kept_by_warp[kThreads / kWarp][kRoom / 2];
  uint32_t* kept = kept_by_warp[threadIdx.x / kWarp];
  for (int i = lane(); i < found; i += kWarp) {
    const Keyed own{passed.keys[i], passed.ranks[i]};
    int place = 0;
    for (int other = 0; other < found; ++other)
      place += Keyed{passed.keys[other], passed.ranks[other]} < own;
    if (place < count) kept[place] = passed.ranks[i];
  }
  __syncwarp();
  for (int i = lane(); i < count; i += kWarp) {
    int place = 0;
    for (int other = 0; other < count; ++other) place += kept[other] < kept[i];
    picks[place] = start + kept[i];
  }
  __syncwarp();
  return true;
}

template <int kWarps>
__device__ void pick_by_shares(const DeviceFaults& faults, const Choice& choice,
                               const Team<kWarps>& team, int64_t count, int64_t start,
                               int64_t* picks) {
  double largest = 0;
  for (int64_t rank = team.begin + lane(); rank < team.end; rank += kWarp) {
    largest = fmax(largest, choice.weight(rank, faults));
  }
  team.exchange(largest, [&](int, double other) { largest = fmax(largest, other); });
  for (int step = kWarp / 2; step > 0; step /= 2) {
    largest = fmax(largest, __shfl_xor_sync(kAllLanes, largest, step));
  }
  const auto share = [&](int64_t rank) {
    return rank < team.end ? choice.share(rank, largest, faults) : 0;
  };
  const auto shares = team.sum(share);

  // Each lane looks for its own draw among each 32 edges' running sums.
  for (int64_t j = lane(); j - lane() < count; j += kWarp) {
    int64_t target = j < count ? choice.target(j, shares.all) - shares.before : -1;
    for (int64_t first = team.begin; first < team.end && __any_sync(kAllLanes, target >= 0);
         first += kWarp) {
      const int64_t sums = warp_prefix_sum(share(first + lane()));
      int passed = 0;
      for (int step = kWarp / 2; step > 0; step /= 2) {
        if (from_lane(sums, passed + step - 1) <= target) passed += step;
      }
      const int64_t chunk = from_lane(sums, kWarp - 1);
      if (in_range(target, chunk)) picks[j] = start + first + passed;
      target -= chunk;
    }
  }
}

// Returns whether `fanout` probes met a present edge. `picks` may be null, to ask only that. The
// probes are few, so each warp makes them all and reaches the same answer without a barrier.
__device__ bool pick_by_probes(const Choice& choice, int64_t fanout, int64_t start,
                               int64_t* picks) {
  int64_t found = 0;
  for (int64_t t = lane(), probes = choice.probes(); t - lane() < probes; t += kWarp) {
    const int64_t rank = t < probes ? choice.probe(t) : -1;
    const unsigned present = __ballot_sync(kAllLanes, rank >= 0);
    const int64_t j = found + __popc(present & lanes_below());
    if (picks != nullptr && rank >= 0 && j < fanout) picks[choice.pick_of_probe(j)] = start + rank;
    if ((found += __popc(present)) >= fanout) return true;
  }
  return false;
}

// Calls visit(i, team) for each unit.
template <class Units, class Visit>
__device__ void for_each_list(const HopState<Units>& state, Visit visit) {
  for (unsigned next = blockIdx.x; next < state.progress->long_lists; next += gridDim.x) {
    const int64_t i = state.long_lists[next];
    visit(i, Team<kThreads / kWarp>(state.lists[i].size));
  }
  // From the last warp down, since the first blocks had the long lists.
  for (int64_t rank = warp_count() - 1 - warp_index(); rank < state.count(); rank += warp_count()) {
    const int64_t i = state.order[rank];
    if (state.lists[i].size <= kLongList) visit(i, Team<1>(state.lists[i].size));
  }
}

template <class Units>
__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor)
    count_in_lists(const __grid_constant__ HopState<Units> state) {
  wait_for_prior_grid();
  for_each_list(state, [&](int64_t i, const auto& team) {
    const Choice choice = state.choice(i);
    if (!choice.filtered() || pick_by_probes(choice, choice.hop().fanout, 0, nullptr)) return;
    const auto present =
        team.sum([&](int64_t rank) { return choice.weight(rank, state.faults) != 0; });
    if (team.warp() == 0 && lane() == 0) state.offsets[i] = choice.hop().count(present.all);
  });
}

template <class Units>
__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor)
    pick_in_lists(const __grid_constant__ HopState<Units> state) {
  wait_for_prior_grid();
  for_each_list(state, [&](int64_t i, const auto& team) {
    const int64_t count = state.offsets[i + 1] - state.offsets[i];
    if (count == 0) return;
    const Choice choice = state.choice(i);
    int64_t* picks = state.picks + state.offsets[i];
    // Asking first means that failed probes write nothing, which other warps might write as well.
    if (pick_by_probes(choice, choice.hop().fanout, 0, nullptr)) {
      if (team.warp() == 0) pick_by_probes(choice, count, state.lists[i].start, picks);
    } else if (choice.way() == Choice::kSmallest) {
      if (!choice.filtered() && pick_by_guess(choice, team, count, state.lists[i].start, picks))
        return;
      pick_smallest(state.faults, choice, team, count, state.lists[i].start, picks);
    } else if (choice.way() == Choice::kByShares) {
      pick_by_shares(state.faults, choice, team, count, state.lists[i].start, picks);
    }
  });
}

template <class Units>
Grid teams_for(const Gpu& gpu, const HopState<Units>& state) {
  return {blocks_for(gpu, state.most_units, 1, kBlocksPerMultiprocessor), kThreads};
}

}  // namespace

template <class Units>
void count_present(Gpu& gpu, const HopState<Units>& state) {
  launch(gpu, count_in_lists<Units>, teams_for(gpu, state), state);
}

template <class Units>
void pick_from_lists(Gpu& gpu, const HopState<Units>& state) {
  launch(gpu, pick_in_lists<Units>, teams_for(gpu, state), state);
}

template void count_present(Gpu&, const HopState<OneRelation>&);
template void count_present(Gpu&, const HopState<ManyRelations>&);
template void pick_from_lists(Gpu&, const HopState<OneRelation>&);
template void pick_from_lists(Gpu&, const HopState<ManyRelations>&);

}  // namespace gb::cuda
