#pragma once

#include <atomic>

#include "graph/walk_steps.h"
#include "runtime/backend.h"

namespace gb::graph {

// A copy of a graph's columns in order of source, which the first biased walk on a device makes.
// Any thread may ask for it. It takes no lock, so a fork or an interrupt cannot leave it held.
class SortedColumns {
 public:
  SortedColumns() = default;
  SortedColumns(const SortedColumns&) = delete;
  ~SortedColumns();

  bool has(gb_device device) const { return find(device) != nullptr; }
  WalkEdges of(const Backend& backend, const Csc& graph) const;

 private:
  struct Copy {
    gb_device device;
    Buffer storage;
    Ids sources;
    Ids positions;
    Copy* next;
  };

  const Copy* find(gb_device device) const;

  mutable std::atomic<Copy*> copies_ = nullptr;
};

struct WalkJob {
  Csc graph;
  Rows weights;  // absent if its rows have no bytes
  double p;
  double q;
  uint64_t seed;
  Ids starts;
  int64_t steps;
  Rows nodes;
  Rows edge_ids;

  // A bias begins with the second step.
  bool is_biased() const { return (p != 1 || q != 1) && steps > 1 && starts.count > 0; }
};

void walk(const Backend& backend, const WalkJob& job, const SortedColumns& sorted);

}  // namespace gb::graph
