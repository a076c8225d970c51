// The element-wise steps that copy a batch into fixed shapes.
//
// The nodes of a type and hop are a segment, and so are the edges of a relation and hop. Each
// segment keeps its real entries in front and is filled up behind them. Every segment of nodes has
// some padding, so that a hop's padding edges can run from the padding of the nodes that it finds
// to that of the nodes that it expands. They thus touch no real node, and keep the edges in order
// of destination.
#pragma once

#include "runtime/array.h"
#include "runtime/search.h"

namespace gb::loader {

// Where each segment starts before and after padding. Each type or relation has `per_owner`.
struct Segments {
  const int64_t* real;
  const int64_t* padded;
  int count;
  int per_owner;

  GB_HD int holding(int64_t padded_entry) const { return segment_of(padded, count, padded_entry); }
  GB_HD int64_t real_size(int s) const { return real[s + 1] - real[s]; }
  GB_HD int64_t padding(int s) const { return padded[s + 1] - padded[s] - real_size(s); }
  GB_HD int first_of_owner(int s) const { return s - s % per_owner; }

  // These two count from the owner's first entry.
  GB_HD int64_t first_padding(int s) const {
    return padded[s] + real_size(s) - padded[first_of_owner(s)];
  }
  GB_HD int64_t moved(int owner, int64_t place) const {
    const int first = owner * per_owner;
    const int s = first + segment_of(real + first, per_owner, real[first] + place);
    return place + (padded[s] - padded[first]) - (real[s] - real[first]);
  }

  // Padding repeats the id of its owner's first entry, whose rows the batch needs anyway.
  GB_HD int64_t padding_id(const Ids& ids, int s) const {
    const int first = first_of_owner(s);
    return real[first + per_owner] > real[first] ? ids[real[first]] : 0;
  }
};

struct PadNode {
  Segments segments;
  Ids nodes;
  Ids trees;
  int64_t num_trees;
  Ids new_nodes;
  Ids new_trees;
  bool* mask;

  GB_HD void operator()(int64_t i) const {
    const int s = segments.holding(i);
    const int64_t from = segments.real[s] + (i - segments.padded[s]);
    const bool real = mask[i] = from < segments.real[s + 1];
    new_nodes.set(i, real ? nodes[from] : segments.padding_id(nodes, s));
    if (new_trees.present()) new_trees.set(i, real ? trees[from] : num_trees);
  }
};

// The segments of nodes that a segment of edges joins.
struct Ends {
  int src;
  int dst;
  int first_column;  // the first segment of nodes that its indptr covers, up to `dst`
};

// A relation's sources lie at twice its first edge, and its destinations behind them.
struct EdgeLayout {
  const int64_t* starts;
  int first;
  int per_owner;

  GB_HD int64_t source(int64_t e) const { return starts[first] + e; }
  GB_HD int64_t destination(int64_t e) const { return starts[first + per_owner] + e; }
};

struct PadEdge {
  Segments nodes;
  Segments segments;
  const Ends* ends;
  const int64_t* edges;
  Ids edge_ids;
  int64_t* new_edges;
  Ids new_edge_ids;
  bool* mask;

  GB_HD void operator()(int64_t e) const {
    const int s = segments.holding(e);
    const int first = segments.first_of_owner(s);
    const EdgeLayout before{segments.real, first, segments.per_owner};
    const EdgeLayout after{segments.padded, first, segments.per_owner};
    const auto [src, dst, _] = ends[s];
    const int64_t from = segments.real[s] + (e - segments.padded[s]);
    int64_t& source = new_edges[after.source(e)];
    int64_t& destination = new_edges[after.destination(e)];
    mask[e] = from < segments.real[s + 1];
    if (mask[e]) {
      source = nodes.moved(src / nodes.per_owner, edges[before.source(from)]);
      destination = nodes.moved(dst / nodes.per_owner, edges[before.destination(from)]);
      return new_edge_ids.set(e, edge_ids[from]);
    }
    // Spread out, so that no padding node becomes a hub.
    const int64_t rank = from - segments.real[s + 1];
    source = nodes.first_padding(src) + rank % nodes.padding(src);
    destination = nodes.first_padding(dst) + rank * nodes.padding(dst) / segments.padding(s);
    new_edge_ids.set(e, segments.padding_id(edge_ids, s));
  }
};

// Runs after PadEdge, whose destinations it searches.
struct PadOffset {
  PadEdge of;
  const int64_t* starts;  // of each segment's offsets
  int64_t* indptr;

  GB_HD void operator()(int64_t i) const {
    const Segments& edges = of.segments;
    const int s = segment_of(starts, edges.count, i);
    const int first = of.ends[s].first_column;
    const int64_t column =
        i - starts[s] + of.nodes.padded[first] - of.nodes.padded[of.nodes.first_of_owner(first)];
    const EdgeLayout layout{edges.padded, edges.first_of_owner(s), edges.per_owner};
    const int64_t* destinations = of.new_edges + layout.destination(edges.padded[s]);
    indptr[i] = partition_point(edges.padded[s + 1] - edges.padded[s],
                                [&](int64_t e) { return destinations[e] < column; });
  }
};

}  // namespace gb::loader
