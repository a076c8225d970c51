#pragma once

#include "cuda/primitives/faults.cuh"
#include "cuda/primitives/sort.cuh"
#include "graph/sample_job.h"

namespace gb::cuda {

// One hop on the device. Its arrays have `most_nodes` entries, of which the frontier uses the
// first.
struct HopState {
  graph::Csc graph;
  graph::Hop hop;
  graph::Exclusions excluded;
  graph::NodeKeys keys;
  DeviceFaults faults;
  const int64_t* node_keys;
  const graph::Frontier* frontier;
  int64_t most_nodes;
  VisitOrder order;
  graph::Span* lists;
  int64_t* offsets;
  int64_t* picks;  // positions in the graph, unless the node's way is kComputed

  __device__ int64_t node_key(int64_t i) const { return node_keys[frontier->begin + i]; }

  __device__ graph::Choice choice(int64_t i) const {
    return {graph, hop, excluded, frontier->begin + i, keys.id(node_key(i)), lists[i]};
  }
};

// Sets `lists`, and each node's number of picks in `offsets`.
void count_picks(Gpu& gpu, const HopState& state);
void make_picks(Gpu& gpu, const HopState& state);

}  // namespace gb::cuda
