#pragma once

#include "cuda/primitives/for_each.cuh"
#include "cuda/primitives/sort.cuh"
#include "graph/sample_job.h"

namespace gb::cuda {

// What the device knows of a sample, and the host does not.
struct Progress {
  graph::SampleCounts counts;
  graph::Frontier frontier;
  int64_t hop_edges;
  unsigned long_lists;
};

// One hop on the device. Its arrays have `most_nodes` entries, of which the frontier uses the
// first.
struct HopState {
  // Where whole lists are read, a longer one takes a block and not a warp.
  static constexpr int64_t kLongList = 2048;

  graph::Csc graph;
  graph::Hop hop;
  graph::Exclusions excluded;
  graph::NodeKeys keys;
  DeviceFaults faults;
  const int64_t* node_keys;
  Progress* progress;
  int64_t most_nodes;
  graph::Span* lists;
  int64_t* offsets;
  uint32_t* long_lists;  // null unless whole lists are read
  VisitOrder order;
  int64_t* picks;  // positions in the graph, for the nodes whose whole lists are read

  __device__ int64_t nodes() const { return progress->frontier.size; }
  __device__ int64_t place(int64_t i) const { return progress->frontier.begin + i; }
  __device__ int64_t node_key(int64_t i) const { return node_keys[place(i)]; }

  __device__ graph::Choice choice(int64_t i) const {
    return {graph, hop, excluded, place(i), keys.id(node_key(i)), lists[i]};
  }

  // Finds node i's list. Returns its number of picks, were no edge absent.
  __device__ int64_t open(int64_t i) const {
    const graph::Span list =
        hop.fanout == 0 ? graph::Span{} : graph.column(i, keys.id(node_key(i)), faults);
    lists[i] = list;
    if (long_lists != nullptr && list.size > kLongList) {
      long_lists[atomicAdd(&progress->long_lists, 1)] = static_cast<uint32_t>(i);
    }
    return hop.count(list.size);
  }
};

// Corrects the numbers of picks in `offsets` for edges that are absent.
void count_present(Gpu& gpu, const HopState& state);
// Fills `picks`.
void pick_from_lists(Gpu& gpu, const HopState& state);

}  // namespace gb::cuda
