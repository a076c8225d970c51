// Threads pick each hop's edges. One thread then numbers their sources, since the order of first
// appearance is sequential, with its table lookups prefetched.
#include <algorithm>
#include <cstring>

#include "graph/cpu.h"
#include "runtime/scan.h"

namespace gb::graph::cpu {
namespace {

constexpr int64_t kAhead = 16;
constexpr ThrowFaults kThrow;

void clear(const KeyTable& table) { std::memset(table.storage(), 0xff, table.bytes()); }

class Numbering {
 public:
  Numbering(Arena& scratch, uint64_t key_limit) : scratch_(scratch), key_limit_(key_limit) {}

  int64_t count() const { return count_; }
  int64_t key(int64_t place) const { return keys_[place]; }

  // A seed keeps its place even if it repeats. Unless `findable`, no later key is taken for it.
  template <class KeyOf>
  void add_seeds(int64_t seeds, bool findable, KeyOf key_of) {
    keys_ = scratch_.take<int64_t>(seeds);
    for (count_ = 0; count_ < seeds; ++count_) keys_[count_] = key_of(count_);
    first_findable_ = findable ? 0 : seeds;
  }

  // Turns each key into its place.
  void number(int64_t* keys, int64_t count) {
    make_room(count);
    const KeyTable table = table_;
    int64_t next = count_;
    for (int64_t i = 0; i < count; ++i) {
      check_interrupt_at(i);
      if (i + kAhead < count) table.prefetch(keys[i + kAhead]);
      uint32_t& place = table.value(table.claim<false>(keys[i]));
      keys_[next] = keys[i];  // kept only if it is new: a branch here would be mispredicted
      const bool is_new = place == KeyTable::kUnset;
      keys[i] = place = is_new ? static_cast<uint32_t>(next) : place;
      next += static_cast<int64_t>(is_new);
    }
    count_ = next;
  }

 private:
  void make_room(int64_t more) {
    require_sample_size(count_ + more);
    keys_ = std::copy_n(keys_, count_, scratch_.take<int64_t>(count_ + more + 1)) - count_;
    if (count_ + more <= table_.capacity()) return;
    clear(table_ = KeyTable(scratch_, count_ + more, key_limit_));
    for (int64_t place = count_; place-- > first_findable_;) {
      table_.value(table_.claim<false>(keys_[place])) = static_cast<uint32_t>(place);
    }
  }

  Arena& scratch_;
  uint64_t key_limit_;
  KeyTable table_;
  int64_t* keys_ = nullptr;
  int64_t count_ = 0;
  int64_t first_findable_ = 0;
};

void pick_by_floyd(const Choice& choice, int64_t count, int64_t* ranks) {
  for (int64_t j = 0; j < count; ++j) {
    const int64_t drawn = choice.floyd_draw(j);
    bool taken = false;
    for (int64_t earlier = 0; earlier < j; ++earlier) taken |= ranks[earlier] == drawn;
    ranks[j] = taken ? choice.floyd_spare(j) : drawn;
  }
}

// Returns whether `fanout` probes met a present edge, and gives those to take(j, rank).
template <class Take>
bool pick_by_probes(const Choice& choice, int64_t fanout, Take take) {
  int64_t found = 0;
  for (int64_t t = 0, probes = choice.probes(); t < probes; ++t) {
    const int64_t rank = choice.probe(t);
    if (rank < 0) continue;
    take(found, rank);
    if (++found == fanout) return true;
  }
  return false;
}

// These two write `count` ranks, using as many entries of `work`.
void pick_smallest(const Choice& choice, int64_t count, int64_t* ranks, Keyed* work) {
  int64_t held = 0;
  for (int64_t rank = 0; rank < choice.degree(); ++rank) {
    const Keyed edge{choice.key(rank, kThrow), rank};
    if (edge.key == Choice::kAbsent || (held == count && work[0] < edge)) continue;
    if (held == count) std::pop_heap(work, work + held--);
    work[held++] = edge;
    std::push_heap(work, work + held);
  }
  for (int64_t j = 0; j < count; ++j) ranks[j] = work[j].rank;
  std::sort(ranks, ranks + count);
}

void pick_by_shares(const Choice& choice, int64_t count, int64_t* ranks, Keyed* work) {
  double largest = 0;
  int64_t total = 0;
  for (int64_t rank = 0; rank < choice.degree(); ++rank) {
    largest = std::max(largest, choice.weight(rank, kThrow));
  }
  for (int64_t rank = 0; rank < choice.degree(); ++rank)
    total += choice.share(rank, largest, kThrow);
  for (int64_t j = 0; j < count; ++j) work[j] = {static_cast<uint64_t>(choice.target(j, total)), j};
  std::sort(work, work + count);
  uint64_t passed = 0;
  for (int64_t j = 0, rank = -1; j < count; ++j) {
    while (passed <= work[j].key) passed += choice.share(++rank, largest, kThrow);
    ranks[work[j].rank] = rank;
  }
}

class HopSampler {
 public:
  HopSampler(Context& ctx, const SampleJob& job, const Numbering& nodes, const Hop& hop,
             Frontier frontier)
      : ctx_(ctx), job_(job), nodes_(nodes), hop_(hop), frontier_(frontier) {}

  // Returns the keys of the picked edges' sources.
  std::span<int64_t> run(int64_t first_edge) {
    Arena& scratch = ctx_.scratch();
    lists_ = scratch.take<Span>(frontier_.size);
    offsets_ = scratch.take<int64_t>(frontier_.size + 1);
    parallel_for(ctx_.threads(), frontier_.size, kGrain, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) offsets_[i] = measure(i);
    });
    const int64_t edges =
        scan_sizes(1, scratch, frontier_.size, offsets_, [&](int64_t i) { return offsets_[i]; });
    require_sample_size(edges);
    picks_ = scratch.take<int64_t>(edges);
    const bool needs_work = hop_.labor || hop_.weighted() || job_.excluded.any();
    work_ = scratch.take<Keyed>(needs_work ? edges : 0);
    parallel_for(ctx_.threads(), frontier_.size, kGrain, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) pick(i);
      write_edges(begin, end, first_edge);
    });
    for (int64_t i = 0; job_.out.indptr.present() && i <= frontier_.size; ++i) {
      SampleOutput::put(job_.out.indptr, frontier_.first_offset + i, offsets_[i], kThrow);
    }
    return {picks_, static_cast<size_t>(edges)};
  }

 private:
  static constexpr int64_t kGrain = 512;

  int64_t node(int64_t i) const { return job_.keys.id(nodes_.key(frontier_.begin + i)); }

  Choice choice(int64_t i) const {
    return {job_.graph, hop_, job_.excluded, frontier_.begin + i, node(i), lists_[i]};
  }

  int64_t measure(int64_t i) const {
    if (i + kAhead < frontier_.size)
      __builtin_prefetch(job_.graph.indptr.address(node(i + kAhead)));
    lists_[i] = hop_.fanout == 0 ? Span{} : job_.graph.column(frontier_.begin + i, node(i), kThrow);
    const Choice edges = choice(i);
    if (edges.filtered() && pick_by_probes(edges, hop_.fanout, [](int64_t, int64_t) {}))
      return hop_.fanout;
    int64_t present = edges.degree();
    for (int64_t rank = 0; edges.filtered() && rank < edges.degree(); ++rank) {
      present -= static_cast<int64_t>(edges.weight(rank, kThrow) == 0);
    }
    return hop_.count(present);
  }

  void pick(int64_t i) const {
    const int64_t count = offsets_[i + 1] - offsets_[i];
    if (count == 0) return;
    const Choice edges = choice(i);
    int64_t* picks = picks_ + offsets_[i];
    switch (edges.way()) {
      case Choice::kFloyd: pick_by_floyd(edges, count, picks); break;
      case Choice::kSmallest:
      case Choice::kByShares:
        if (count == hop_.fanout &&
            pick_by_probes(edges, count, [&](int64_t j, int64_t rank) { picks[j] = rank; }))
          break;
        (edges.way() == Choice::kSmallest ? pick_smallest : pick_by_shares)(edges, count, picks,
                                                                            work_ + offsets_[i]);
        break;
      default:
        for (int64_t j = 0; j < count; ++j) picks[j] = edges.rank(j);
    }
    for (int64_t j = 0; j < count; ++j) picks[j] += lists_[i].start;
  }

  // Turns the picks of these nodes into their sources' keys.
  void write_edges(int64_t begin, int64_t end, int64_t first_edge) const {
    const Csc graph = job_.graph;
    const SampleOutput out = job_.out;
    const int64_t last = offsets_[end];
    for (int64_t i = begin; i < end; ++i) {
      const int64_t tree_base = job_.keys.neighbour(nodes_.key(frontier_.begin + i), 0);
      for (int64_t slot = offsets_[i], stop = offsets_[i + 1]; slot < stop; ++slot) {
        if (slot + 2 * kAhead < last) {
          __builtin_prefetch(graph.indices.address(picks_[slot + 2 * kAhead]));
          __builtin_prefetch(graph.edge_ids.address(picks_[slot + 2 * kAhead]));
        }
        const int64_t edge = picks_[slot];
        graph.check_neighbour(edge, graph.indices[edge], kThrow);
        picks_[slot] = tree_base + graph.indices[edge];
        SampleOutput::put(out.destinations, first_edge + slot, frontier_.begin + i, kThrow);
        SampleOutput::put(out.edge_ids, first_edge + slot, graph.edge_ids.or_position(edge),
                          kThrow);
      }
    }
  }

  Context& ctx_;
  const SampleJob& job_;
  const Numbering& nodes_;
  const Hop hop_;
  Frontier frontier_;
  Span* lists_ = nullptr;
  int64_t* offsets_ = nullptr;
  int64_t* picks_ = nullptr;
  Keyed* work_ = nullptr;
};

template <class Value>
void put_all(Context& ctx, const Ids& array, int64_t first, int64_t count, Value value) {
  count = std::min(count, array.count - first);
  parallel_for(ctx.threads(), std::max<int64_t>(count, 0), 1 << 16,
               [&](int64_t begin, int64_t end) {
                 for (int64_t i = begin; i < end; ++i)
                   array.set_checked(first + i, value(i), kThrow);
               });
}

}  // namespace

SampleCounts sample(Context& ctx, const SampleJob& job) {
  SampleCounts counts{};
  Numbering nodes(ctx.scratch(), job.key_limit());
  nodes.add_seeds(job.seeds.count, job.seeds_are_sources(),
                  [&](int64_t i) { return job.keys.of_seed(job.graph, job.seeds, i, kThrow); });
  counts.nodes[0] = nodes.count();
  for (int h = 0; h < std::ssize(job.hops); ++h) {
    const std::span<int64_t> sources =
        HopSampler(ctx, job, nodes, job.hop(h), Frontier::of(counts, h, job.blocks))
            .run(counts.edges[h]);
    nodes.number(sources.data(), std::ssize(sources));
    put_all(ctx, job.out.sources, counts.edges[h], std::ssize(sources),
            [&](int64_t i) { return sources[i]; });
    counts.nodes[h + 1] = nodes.count();
    counts.edges[h + 1] = counts.edges[h] + std::ssize(sources);
  }
  put_all(ctx, job.out.nodes, 0, nodes.count(),
          [&](int64_t i) { return job.keys.id(nodes.key(i)); });
  put_all(ctx, job.out.trees, 0, nodes.count(),
          [&](int64_t i) { return job.keys.tree(nodes.key(i)); });
  return counts;
}

int64_t relabel(Context& ctx, const Ids& seeds, const Ids& ids, const Ids& nodes,
                const Ids& local) {
  Numbering numbering(ctx.scratch(), UINT64_MAX);
  numbering.add_seeds(seeds.count, true, [&](int64_t i) {
    return checked_label(FaultKind::kNegativeSeed, seeds, i, kThrow);
  });
  auto* keys = ctx.scratch().take<int64_t>(ids.count);
  for (int64_t i = 0; i < ids.count; ++i) {
    keys[i] = checked_label(FaultKind::kNegativeId, ids, i, kThrow);
  }
  numbering.number(keys, ids.count);
  put_all(ctx, local, 0, ids.count, [&](int64_t i) { return keys[i]; });
  put_all(ctx, nodes, 0, numbering.count(), [&](int64_t i) { return numbering.key(i); });
  return numbering.count();
}

}  // namespace gb::graph::cpu
