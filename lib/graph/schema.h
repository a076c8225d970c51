// A graph as node types and relations. One without types is a single type and a single relation.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/csc.h"
#include "runtime/search.h"

namespace gb::graph {

constexpr int kMostTypes = 1 << 16;  // and relations

// Says whose fault it is. A kernel has room for only a position, so the number of the type or
// relation goes into that position's high bits.
struct Blame {
  static constexpr int kBits = 40;  // that a kernel can report

  int64_t first = 0;
  int64_t most = INT64_MAX;

  template <class Faults>
  struct Of {
    const Faults& faults;
    const Blame& blame;

    GB_HD void raise(Fault fault) const {
      fault.position = blame.first + smaller(fault.position, blame.most);
      faults.raise(fault);
    }
  };

  template <class Faults>
  GB_HD Of<Faults> operator()(const Faults& faults) const {
    return {faults, *this};
  }
};

// Each type has a range of `width` numbers from `base`, which tell its nodes from all others.
struct NodeType {
  int64_t count;
  int64_t width;  // at least 1, and in a bipartite graph also the number of sources
  int64_t base;
  Ids times;
  Blame blame;
};

struct Relation {
  Csc graph;
  Ids times;  // in CSC order
  int number;
  int src_type;
  int dst_type;
  int64_t src_base;
  int64_t dst_base;
  int64_t first_column;  // among those of all relations
  Blame blame;

  bool pinned() const { return graph.indptr.pinned() || graph.indices.pinned() || times.pinned(); }
};

// Which edges are seen from a point in time.
struct Horizon {
  bool strict = false;
  int64_t window = -1;  // or none

  GB_HD Span seen(const Ids& times, Span list, int64_t now) const {
    if (!times.present()) return list;
    const int64_t end = partition_point(list.size, [&](int64_t i) {
      return strict ? times[list.start + i] < now : times[list.start + i] <= now;
    });
    if (window < 0) return {list.start, end};
    // An age is never negative, so as an unsigned number it is exact.
    const int64_t begin = partition_point(end, [&](int64_t i) {
      return static_cast<uint64_t>(now) - static_cast<uint64_t>(times[list.start + i]) >
             static_cast<uint64_t>(window);
    });
    return {list.start + begin, end - begin};
  }
};

// As messages call them. A graph without types has none.
struct Names {
  std::vector<std::string> types;
  std::vector<std::string> relations;
};

struct Schema {
  std::span<const NodeType> types;
  std::span<const Relation> relations;
  // The relations by source type, and otherwise as given. That keeps each type's order of first
  // appearance, and puts the nodes that a hop finds for a type side by side.
  std::span<const int> visits;
  const Names* names = nullptr;
  bool bipartite = false;  // a single type, whose seeds are not among its sources
  bool timed = false;

  bool typed() const { return !names->types.empty(); }
  int64_t width() const { return types.back().base + types.back().width; }

  int blame_shift() const {
    return Blame::kBits - bits_for(larger(types.size(), relations.size()));
  }
  Blame blame(int number) const {
    if (!typed()) return {};
    return {int64_t{number} << blame_shift(), (int64_t{1} << blame_shift()) - 1};
  }

  // Runs body(), and has the faults that it meets name their type or relation.
  template <class Body>
  auto naming_faults(Body body) const {
    try {
      return body();
    } catch (const FaultError& error) {
      throw_named(error);
    }
  }

 private:
  [[noreturn]] void throw_named(const FaultError& error) const;
};

// Runs body(), and starts its errors with that type's or relation's name, if there are names.
template <class Body>
auto naming(const std::vector<std::string>& names, int number, Body body) {
  try {
    return body();
  } catch (const Error& error) {
    if (names.empty()) throw;
    fail(error.status(), names[number], ": ", error.what());
  }
}

}  // namespace gb::graph
