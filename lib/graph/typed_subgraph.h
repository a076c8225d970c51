// The steps of an induced subgraph of many relations. A unit is a relation and one of its
// destinations. Its list is cut into chunks, so that a hub is shared out, and each chunk notes in a
// word which of its edges are kept.
#pragma once

#include "graph/sample_job.h"

namespace gb::graph {

// Per node of one type: first with `checks` unset, and then with it.
struct EnterNode {
  KeyTable places;
  NodeType type;
  Ids nodes;
  bool checks;

  template <class Faults>
  GB_HD void operator()(int64_t i, const Faults& faults) const {
    if (!in_range(nodes[i], type.count)) {
      type.blame(faults).raise({FaultKind::kNodeRange, i, nodes[i], type.count});
    } else if (!checks) {
      places.keep_least(type.base + nodes[i], static_cast<uint32_t>(i));
    } else if (places.find(type.base + nodes[i]) != i) {
      type.blame(faults).raise({FaultKind::kRepeatedNode, i, nodes[i], 0});
    }
  }
};

struct InducedRelation {
  Relation relation;
  Ids destinations;
  int64_t first_unit;
};

struct Induction {
  static constexpr int64_t kChunk = 64;

  KeyTable places;
  const InducedRelation* relations;  // and one more, for the end of the units
  int num_relations;
  Span* lists;           // by unit
  int64_t* first_chunk;  // by unit, and one more
  uint64_t* kept;        // by chunk
  int64_t* first_edge;   // by chunk, and one more

  GB_HD int relation_of(int64_t unit) const {
    return partition_point(num_relations - 1,
                           [&](int r) { return relations[r + 1].first_unit <= unit; });
  }
  GB_HD int64_t unit_of(int64_t chunk) const {
    return segment_of(first_chunk, relations[num_relations].first_unit, chunk);
  }
  GB_HD Span edges_of(int64_t unit, int64_t chunk) const {
    const int64_t skipped = (chunk - first_chunk[unit]) * kChunk;
    return {lists[unit].start + skipped, smaller(lists[unit].size - skipped, int64_t{kChunk})};
  }
  GB_HD EdgeRange range_of(int r) const {
    const int64_t first = first_edge[first_chunk[relations[r].first_unit]];
    return {first, first_edge[first_chunk[relations[r + 1].first_unit]] - first};
  }
};

// Per unit.
struct OpenList : Induction {
  template <class Faults>
  GB_HD void operator()(int64_t unit, const Faults& faults) const {
    const InducedRelation& own = relations[relation_of(unit)];
    const Csc& graph = own.relation.graph;
    const int64_t node = own.destinations[unit - own.first_unit];
    lists[unit] =
        in_range(node, graph.num_dst) ? graph.column(0, node, own.relation.blame(faults)) : Span{};
    first_chunk[unit] = ceil_div(lists[unit].size, kChunk);
  }
};

// Per chunk.
struct SiftChunk : Induction {
  template <class Faults>
  GB_HD void operator()(int64_t chunk, const Faults& faults) const {
    const int64_t unit = unit_of(chunk);
    const Relation& relation = relations[relation_of(unit)].relation;
    const Span edges = edges_of(unit, chunk);
    uint64_t bits = 0;
    int64_t count = 0;
    for (int64_t i = 0; i < edges.size; ++i) {
      const int64_t source = relation.graph.indices[edges.start + i];
      const bool found =
          relation.graph.check_neighbour(edges.start + i, source, relation.blame(faults)) &&
          places.find(relation.src_base + source) != KeyTable::kUnset;
      bits |= static_cast<uint64_t>(found) << i;
      count += found ? 1 : 0;
    }
    kept[chunk] = bits;
    first_edge[chunk] = count;
  }
};

// Per chunk.
struct WriteChunk : Induction {
  SampleOutput out;

  template <class Faults>
  GB_HD void operator()(int64_t chunk, const Faults& faults) const {
    if (kept[chunk] == 0) return;
    const int64_t unit = unit_of(chunk);
    const int r = relation_of(unit);
    const Relation& relation = relations[r].relation;
    const EdgeRange range = range_of(r);
    const Ids sources = out.sources_of(range);
    const Ids destinations = out.destinations_of(range);
    int64_t slot = first_edge[chunk];
    int64_t edge = edges_of(unit, chunk).start;
    for (uint64_t bits = kept[chunk]; bits != 0; bits >>= 1, ++edge) {
      if ((bits & 1) == 0) continue;
      const int64_t place = places.find(relation.src_base + relation.graph.indices[edge]);
      SampleOutput::put(sources, slot - range.first, place, faults);
      SampleOutput::put(destinations, slot - range.first, unit - relations[r].first_unit, faults);
      SampleOutput::put(out.edge_ids, slot++, relation.graph.edge_ids.or_position(edge), faults);
    }
  }
};

// Per unit, and then per relation for its last offset.
struct WriteOffset : Induction {
  Ids indptr;
  int64_t* edges_per_relation;

  template <class Faults>
  GB_HD void operator()(int64_t i, const Faults& faults) const {
    const int64_t units = relations[num_relations].first_unit;
    const int r = i < units ? relation_of(i) : static_cast<int>(i - units);
    const int64_t unit = i < units ? i : relations[r + 1].first_unit;
    const int64_t offset = first_edge[first_chunk[unit]] - range_of(r).first;
    SampleOutput::put(indptr, unit + r, offset, faults);
    if (i >= units) edges_per_relation[r] = offset;
  }
};

}  // namespace gb::graph
