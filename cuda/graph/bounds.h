// What the host knows of a sample that is under way: for each type, at most how many nodes it has,
// and at most how many are in its frontier.
#pragma once

#include <algorithm>

#include "graph/sample_job.h"

namespace gb::cuda {

class Bounds {
 public:
  // Above `most_uncounted`, waiting for a hop's true size costs less than working to its bound.
  Bounds(const graph::SampleJob& job, Arena& host_memory, int64_t most_uncounted)
      : job_(job),
        memory_(host_memory),
        most_uncounted_(most_uncounted),
        types_(host_memory.make<OfType>(job.num_types())) {
    for (int t = 0; t < job.num_types(); ++t)
      set(t, job.seeds[t].nodes.count, job.seeds[t].nodes.count);
  }

  void set(int type, int64_t nodes, int64_t frontier) { types_[type] = {nodes, frontier}; }

  int64_t nodes() const {
    int64_t sum = 0;
    for (const OfType& type : types_) sum += type.nodes;
    return sum;
  }

  int64_t units(int relation) const {
    return types_[job_.schema.relations[relation].dst_type].frontier;
  }

  int64_t units() const {
    int64_t sum = 0;
    for (int r = 0; r < job_.num_relations(); ++r) sum += units(r);
    return sum;
  }

  int64_t fanout(int relation, int h) const {
    return units(relation) > 0 ? job_.hops[relation * job_.num_hops + h].fanout : 0;
  }

  bool must_count(int h) const {
    int64_t room = most_uncounted_;
    for (int r = 0; r < job_.num_relations(); ++r) {
      if (fanout(r, h) < 0 || (fanout(r, h) > 0 && units(r) > room / fanout(r, h))) return true;
      room -= units(r) * fanout(r, h);
    }
    return false;
  }

  // Passes a hop in which each relation has at most edges_of(relation). Returns their sum.
  template <class EdgesOf>
  int64_t pass(EdgesOf edges_of) {
    int64_t edges = 0;
    for (const graph::Relation& relation : job_.schema.relations) {
      const int64_t own = edges_of(relation.number);
      types_[relation.src_type].reached += own;
      edges += own;
    }
    for (int t = 0; t < job_.num_types(); ++t) {
      const uint64_t keys = job_.key_limit(job_.schema.types[t].width);
      const auto found = static_cast<int64_t>(std::min<uint64_t>(types_[t].reached, keys));
      const auto all = static_cast<int64_t>(
          std::min<uint64_t>(types_[t].nodes + found, job_.seeds[t].nodes.count + keys));
      set(t, all, job_.blocks ? all : found);
    }
    return edges;
  }

  int64_t pass_uncounted(int h) {
    return pass([&](int relation) { return units(relation) * fanout(relation, h); });
  }

  // As far as the fanouts tell from that hop on, so that the table of nodes is made once.
  int64_t nodes_ahead(int h) const {
    const Arena::Scope scope(memory_);
    Bounds ahead(job_, memory_, most_uncounted_);
    std::ranges::copy(types_, ahead.types_.begin());
    for (; h < job_.num_hops && !ahead.must_count(h); ++h) ahead.pass_uncounted(h);
    return ahead.nodes();
  }

 private:
  struct OfType {
    int64_t nodes;
    int64_t frontier;
    int64_t reached = 0;  // within pass()
  };

  const graph::SampleJob& job_;
  Arena& memory_;
  int64_t most_uncounted_;
  std::span<OfType> types_;
};

}  // namespace gb::cuda
