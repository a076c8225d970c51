// A hop's unit of work is a relation and a node of its frontier. Threads share the units of all
// relations, and then each type numbers the sources that were picked for it. A relation's place in
// the outputs is known only after the last hop, so they are written then.
#include <algorithm>
#include <numeric>

#include "graph/cpu.h"
#include "graph/numbering.h"
#include "graph/picks.h"
#include "runtime/scan.h"

namespace gb::graph::cpu {
namespace {

constexpr int64_t kAhead = 16;
constexpr int64_t kCopyGrain = 1 << 15;

template <class Value>
void put_all(Context& ctx, const Ids& array, int64_t count, Value value) {
  parallel_for(ctx.threads(), std::min(count, array.count), kCopyGrain,
               [&](int64_t begin, int64_t end) {
                 for (int64_t i = begin; i < end; ++i) array.set_checked(i, value(i), kThrow);
               });
}

// Calls visit(i) for each i in [begin, end), and prefetch(i) that many steps before. That must be
// GB_INLINED, or GCC drops it as a call without effect.
template <int64_t kSteps, class Prefetch, class Visit>
void visit_prefetching(int64_t begin, int64_t end, Prefetch prefetch, Visit visit) {
  for (int64_t i = begin; i < std::min(begin + kSteps, end); ++i) prefetch(i);
  for (int64_t i = begin; i < end; ++i) {
    if (i + kSteps < end) prefetch(i + kSteps);
    visit(i);
  }
}

// One hop's units and edges, with the relations in visiting order.
struct HopPicks {
  std::span<int64_t> first_unit;   // by visit, and one more
  std::span<int64_t> first_place;  // by type: of its frontier
  int64_t* offsets = nullptr;      // by unit, and one more
  int64_t* sources = nullptr;  // by edge: its position in the graph, its source's key, its place
  Ids edge_ids;

  int64_t units() const { return first_unit.back(); }
  int64_t units(int visit) const { return first_unit[visit + 1] - first_unit[visit]; }
  int64_t first_edge(int visit) const { return offsets[first_unit[visit]]; }
  int64_t edges(int visit) const { return first_edge(visit + 1) - first_edge(visit); }
};

// Consecutive units of one relation.
struct Run {
  int visit;
  const Relation& relation;
  int64_t begin;
  int64_t end;
  int64_t to_place;  // from a unit
};

// Where a relation's edges of one hop go.
struct Target {
  Ids sources;
  Ids destinations;
  Ids edge_ids;
  Ids indptr;
};

class Sampler {
 public:
  Sampler(Context& ctx, const SampleJob& job)
      : ctx_(ctx),
        scratch_(ctx.scratch()),
        job_(job),
        nodes_(scratch_.make<Numbering>(job.num_types())),
        keys_(scratch_.take<NodeKeys>(job.num_types())),
        hops_(scratch_.make<HopPicks>(job.num_hops)),
        tree_times_(job.schema.timed ? scratch_.take<int64_t>(job.num_seeds) : nullptr) {}

  ResultSize run() {
    plant_seeds();
    for (int h = 0; h < job_.num_hops; ++h) {
      lay_out_units(h);
      pick_edges(h);
      number_sources(h);
    }
    ResultSize size = write_edges();
    size.nodes = write_nodes();
    return size;
  }

 private:
  NodeKeys keys(int type) const { return keys_[type]; }
  const Relation& visited(int visit) const {
    return job_.schema.relations[job_.schema.visits[visit]];
  }
  int64_t& found(int type, int h) const {
    return job_.per_hop.nodes[type * (job_.num_hops + 1) + h];
  }

  // A lone relation's edge ids need not wait for the end: their places are known.
  bool holds_back_ids() const { return job_.num_relations() > 1 && job_.out.edge_ids.present(); }

  void plant_seeds() {
    for (int t = 0; t < job_.num_types(); ++t) {
      const Seeds& seeds = job_.seeds[t];
      new (keys_ + t) NodeKeys(job_.schema.types[t].width, job_.disjoint);
      nodes_[t].add_seeds(scratch_, seeds.nodes.count, !job_.schema.bipartite, [&](int64_t i) {
        return keys(t).of(seeds.first_tree + i,
                          seeds.plant(job_.schema.types[t], i, tree_times_, kThrow));
      });
      found(t, 0) = seeds.nodes.count;
    }
  }

  void lay_out_units(int h) {
    HopPicks& picks = hops_[h] = {scratch_.make<int64_t>(job_.num_relations() + 1),
                                  scratch_.make<int64_t>(job_.num_types())};
    for (int t = 0; t < job_.num_types() && !job_.blocks; ++t) {
      picks.first_place[t] = nodes_[t].count() - found(t, h);
    }
    for (int v = 0; v < job_.num_relations(); ++v) {
      const int type = visited(v).dst_type;
      picks.first_unit[v + 1] =
          picks.first_unit[v] + nodes_[type].count() - picks.first_place[type];
    }
    require_sample_size(picks.units());
  }

  template <class Body>
  void for_each_run(const HopPicks& picks, int64_t grain, Body body) const {
    parallel_for(ctx_.threads(), picks.units(), grain, [&](int64_t begin, int64_t end) {
      for (int v = segment_of(picks.first_unit.data(), job_.num_relations(), begin); begin < end;
           ++v) {
        const int64_t stop = std::min(end, picks.first_unit[v + 1]);
        const Relation& relation = visited(v);
        body(Run{v, relation, std::exchange(begin, stop), stop,
                 picks.first_place[relation.dst_type] - picks.first_unit[v]});
      }
    });
  }

  int64_t key(const Run& run, int64_t unit) const {
    return nodes_[run.relation.dst_type].key(unit + run.to_place);
  }
  int64_t node(const Run& run, int64_t unit) const {
    return keys(run.relation.dst_type).number(key(run, unit));
  }
  int64_t tree(const Run& run, int64_t unit) const {
    return keys(run.relation.dst_type).tree(key(run, unit));
  }
  Choice choice(const Run& run, const Hop& hop, int64_t unit) const {
    return {run.relation,    hop,         job_.excluded[run.relation.number], unit + run.to_place,
            node(run, unit), lists_[unit]};
  }

  void pick_edges(int h) {
    HopPicks& picks = hops_[h];
    const int64_t units = picks.units();
    const int64_t grain = std::clamp<int64_t>(units / 4 / ctx_.threads(), 128, 512);
    lists_ = scratch_.take<Span>(units);
    int64_t* offsets = picks.offsets = scratch_.take<int64_t>(units + 1);
    for_each_run(picks, grain, [&](const Run& run) {
      const Hop hop = job_.hop(run.relation.number, h);
      open_lists(run, hop);
      const bool filters = hop.weighted() || job_.excluded[run.relation.number].any();
      for (int64_t i = run.begin; i < run.end; ++i)
        offsets[i] = filters ? count_picks(choice(run, hop, i)) : hop.count(lists_[i].size);
    });
    const int64_t edges =
        scan_sizes(1, scratch_, units, offsets, [&](int64_t i) { return offsets[i]; });
    require_sample_size(edges);
    picks.sources = scratch_.take<int64_t>(edges);
    picks.edge_ids = holds_back_ids() ? ids_of(scratch_.take<int64_t>(edges), edges)
                                      : SampleOutput::from(job_.out.edge_ids, edges_so_far_);
    edges_so_far_ += edges;
    const bool needs_work = job_.reads_lists(h);
    auto* work = scratch_.take<Keyed>(needs_work ? edges : 0);
    for_each_run(picks, grain, [&](const Run& run) {
      const Hop hop = job_.hop(run.relation.number, h);
      pick_run(run, hop, picks, needs_work ? work : nullptr);
      fetch_sources(run, picks);
    });
  }

  void pick_run(const Run& run, const Hop& hop, const HopPicks picks, Keyed* work) const {
    const bool may_take_all =
        !hop.replace && !hop.weighted() && !job_.excluded[run.relation.number].any();
    for (int64_t i = run.begin; i < run.end; ++i) {
      const int64_t first = picks.offsets[i];
      const int64_t count = picks.offsets[i + 1] - first;
      const Span list = lists_[i];
      int64_t* edges = picks.sources + first;
      if (count == 0 || (may_take_all && count == list.size)) {
        std::iota(edges, edges + count, list.start);
        continue;
      }
      make_picks(choice(run, hop, i), count, edges, work != nullptr ? work + first : nullptr);
      for (int64_t j = 0; j < count; ++j) edges[j] += list.start;
    }
  }

  void open_lists(const Run& run, const Hop& hop) const {
    const Relation relation = run.relation;
    Span* lists = lists_;
    if (hop.fanout == 0) return std::fill(lists + run.begin, lists + run.end, Span{});
    const auto find_column = [&](int64_t i) GB_INLINED {
      __builtin_prefetch(relation.graph.indptr.address(lists[i].start = node(run, i)));
    };
    visit_prefetching<kAhead>(run.begin, run.end, find_column, [&](int64_t i) {
      lists[i] = relation.graph.column(0, lists[i].start, relation.blame(kThrow));
    });
    if (!relation.times.present()) return;
    // A search starts in the middle, and goes on in one of the quarters.
    const auto start_search = [&](int64_t i) GB_INLINED {
      for (const int quarters : {2, 1, 3})
        __builtin_prefetch(relation.times.address(lists[i].start + lists[i].size * quarters / 4));
    };
    visit_prefetching<kAhead / 2>(run.begin, run.end, start_search, [&](int64_t i) {
      lists[i] = job_.horizon.seen(relation.times, lists[i], tree_times_[tree(run, i)]);
    });
  }

  // Turns the picks of these units into their sources' keys.
  void fetch_sources(const Run& run, const HopPicks picks) const {
    const Csc graph = run.relation.graph;
    int64_t* edges = picks.sources;
    const auto prefetch = [&](int64_t slot) GB_INLINED {
      __builtin_prefetch(graph.indices.address(edges[slot]));
      if (graph.edge_ids.present()) __builtin_prefetch(graph.edge_ids.address(edges[slot]));
    };
    visit_prefetching<2 * kAhead>(
        picks.offsets[run.begin], picks.offsets[run.end], prefetch, [&](int64_t slot) {
          const int64_t edge = edges[slot];
          edges[slot] = graph.indices[edge];
          graph.check_neighbour(edge, edges[slot], run.relation.blame(kThrow));
          SampleOutput::put(picks.edge_ids, slot, graph.edge_ids.or_position(edge), kThrow);
        });
    for (int64_t i = run.begin; job_.disjoint && i < run.end; ++i) {
      const int64_t tree_base = keys(run.relation.src_type).of(tree(run, i), 0);
      for (int64_t slot = picks.offsets[i], stop = picks.offsets[i + 1]; slot < stop; ++slot)
        edges[slot] += tree_base;
    }
  }

  void number_sources(int h) {
    const HopPicks& picks = hops_[h];
    const std::span<Span> of_type = scratch_.make<Span>(job_.num_types());
    for (int v = job_.num_relations(); v-- > 0;) {
      Span& edges = of_type[visited(v).src_type];
      edges = {picks.first_edge(v), edges.size + picks.edges(v)};
      job_.per_hop.edges[visited(v).number * job_.num_hops + h] = picks.edges(v);
    }
    for (int t = 0; t < job_.num_types(); ++t) {
      nodes_[t].make_room(scratch_, of_type[t].size, job_.key_limit(job_.schema.types[t].width));
    }
    const bool worth_threads = picks.offsets[picks.units()] > 4096;
    parallel_tasks(worth_threads ? ctx_.threads() : 1, job_.num_types(), [&](int64_t t, int) {
      const int64_t before = nodes_[t].count();
      nodes_[t].number(picks.sources + of_type[t].start, of_type[t].size);
      found(static_cast<int>(t), h + 1) = nodes_[t].count() - before;
    });
  }

  int64_t write_nodes() const {
    int64_t written = 0;
    for (int t = 0; t < job_.num_types(); ++t) {
      const Numbering& nodes = nodes_[t];
      const NodeKeys own = keys(t);
      put_all(ctx_, SampleOutput::from(job_.out.nodes, written), nodes.count(),
              [&](int64_t i) { return own.number(nodes.key(i)); });
      put_all(ctx_, SampleOutput::from(job_.out.trees, written), nodes.count(),
              [&](int64_t i) { return own.tree(nodes.key(i)); });
      written += nodes.count();
    }
    return written;
  }

  ResultSize write_edges() const {
    const SampleOutput& out = job_.out;
    const int hops = job_.num_hops;
    const std::span<int> visit_of = scratch_.make<int>(job_.num_relations());
    for (int v = 0; v < job_.num_relations(); ++v) visit_of[visited(v).number] = v;
    const std::span<Target> targets = scratch_.make<Target>(std::ssize(job_.hops));
    ResultSize size;
    for (int r = 0; r < job_.num_relations(); ++r) {
      const int v = visit_of[r];
      EdgeRange range{size.edges, 0};
      for (const HopPicks& picks : hops_) range.count += picks.edges(v);
      for (int h = 0; h < hops; ++h) {
        const int64_t earlier = size.edges - range.first;
        targets[r * hops + h] = {
            SampleOutput::from(out.sources_of(range), earlier),
            SampleOutput::from(out.destinations_of(range), earlier),
            holds_back_ids() ? SampleOutput::from(out.edge_ids, size.edges) : Ids{},
            SampleOutput::from(out.indptr, size.offsets)};
        size.edges += hops_[h].edges(v);
        size.offsets += hops_[h].units(v) + 1;
        SampleOutput::put(out.indptr, size.offsets - 1, hops_[h].edges(v), kThrow);
      }
    }
    for (int h = 0; h < hops; ++h) {
      const HopPicks& picks = hops_[h];
      const int64_t edges = picks.offsets[picks.units()];
      const int64_t grain = kCopyGrain * picks.units() / (picks.units() + edges + 1) + 1;
      for_each_run(picks, grain, [&](const Run& run) {
        write_run(run, picks, targets[run.relation.number * hops + h]);
      });
    }
    return size;
  }

  // Places fit any width. What does not fit its output is skipped, since the call then fails.
  static void write_run(const Run& run, const HopPicks picks, const Target target) {
    const int64_t first = picks.first_edge(run.visit);
    const int64_t begin = picks.offsets[run.begin];
    const int64_t end = picks.offsets[run.end];
    const auto write = [&](const Ids& array, auto fill) {
      if (begin < end && end - first <= array.count) array.typed(fill);
    };
    write(target.sources, [&](auto* to) {
      std::copy(picks.sources + begin, picks.sources + end, to + (begin - first));
    });
    write(target.destinations, [&](auto* to) {
      for (int64_t i = run.begin; i < run.end; ++i)
        std::fill(to + (picks.offsets[i] - first), to + (picks.offsets[i + 1] - first),
                  i + run.to_place);
    });
    for (int64_t slot = begin; target.edge_ids.present() && slot < end; ++slot)
      SampleOutput::put(target.edge_ids, slot - first, picks.edge_ids[slot], kThrow);
    for (int64_t i = run.begin; target.indptr.present() && i < run.end; ++i) {
      SampleOutput::put(target.indptr, i - picks.first_unit[run.visit], picks.offsets[i] - first,
                        kThrow);
    }
  }

  Context& ctx_;
  Arena& scratch_;
  const SampleJob& job_;
  std::span<Numbering> nodes_;  // by type
  NodeKeys* keys_;              // likewise
  std::span<HopPicks> hops_;
  int64_t* tree_times_;
  Span* lists_ = nullptr;  // by unit of the current hop: the edges that it sees
  int64_t edges_so_far_ = 0;
};

}  // namespace

ResultSize sample(Context& ctx, const SampleJob& job) { return Sampler(ctx, job).run(); }

int64_t relabel(Context& ctx, const Ids& seeds, const Ids& ids, const Ids& nodes,
                const Ids& local) {
  Numbering numbering;
  numbering.add_seeds(ctx.scratch(), seeds.count, true, [&](int64_t i) {
    return checked_label(FaultKind::kNegativeSeed, seeds, i, kThrow);
  });
  auto* keys = ctx.scratch().take<int64_t>(ids.count);
  for (int64_t i = 0; i < ids.count; ++i) {
    keys[i] = checked_label(FaultKind::kNegativeId, ids, i, kThrow);
  }
  numbering.make_room(ctx.scratch(), ids.count, UINT64_MAX);
  numbering.number(keys, ids.count);
  put_all(ctx, local, ids.count, [&](int64_t i) { return keys[i]; });
  put_all(ctx, nodes, numbering.count(), [&](int64_t i) { return numbering.key(i); });
  return numbering.count();
}

}  // namespace gb::graph::cpu
