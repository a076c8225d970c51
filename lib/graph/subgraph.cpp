// One pass over the requested lists. Each task filters its edges into a buffer of its own, learns
// from the task before it where its output starts, and writes it there.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <limits>
#include <thread>

#include "graph/cpu.h"
#include "graph/node_bitmap.h"
#include "graph/node_map.h"
#include "runtime/simd.h"
#include "runtime/thread_pool.h"

namespace gb::graph::cpu {
namespace {

constexpr int64_t kTaskSteps = 8192;          // keeps a task's buffers in the L2 cache
constexpr int64_t kMaxFilterBytes = 4 << 20;  // a larger filter misses the cache as the table does
constexpr int kSlotsPerNode = 2;
constexpr int64_t kUnknown = -1;
constexpr int kGroup = 64;

// A bit for each of kGroup ids, set if the id is bad or passes the map's filter. The lookups have a
// loop of their own, so that the loops around them are vectorised.
template <class Map, class Id>
GB_INLINED inline uint64_t test_group(const Map& map, const Id* ids, Id last_id) {
  uint32_t words[kGroup];
  uint32_t masks[kGroup];
  for (int i = 0; i < kGroup; ++i) {
    const auto code = Map::hash(static_cast<std::make_unsigned_t<Id>>(ids[i]));
    const uint32_t valid =
        static_cast<uint32_t>(ids[i] >= 0) & static_cast<uint32_t>(ids[i] <= last_id);
    words[i] = map.filter_word(code) & -valid;
    masks[i] = Map::filter_mask(code) & -valid;
  }
  uint32_t found[kGroup];
#pragma GCC unroll 64
  for (int i = 0; i < kGroup; ++i) found[i] = map.filter()[words[i]];
  uint64_t passing = 0;
  for (int half = 0; half < kGroup; half += 32) {
    uint32_t bits = 0;
    for (int i = 0; i < 32; ++i) {
      bits |= static_cast<uint32_t>((found[half + i] & masks[half + i]) == 0) << i;
    }
    passing |= uint64_t{bits} << half;
  }
  return passing;
}

// One thread's buffers, and the stages that pass over them. Edges are numbered from the task's
// first.
template <class Id>
class Sieve {
 public:
  void collect(const Csc& graph, const Segments& segments, int64_t begin) {
    edges_ = runs_ = 0;
    for_each_piece(
        segments, begin, begin + kTaskSteps, graph.indices.rows(), [&](const Piece& piece) {
          run_[runs_++] = {piece.opens ? piece.segment : -1, piece.source - edges_, edges_};
          std::copy_n(static_cast<const Id*>(graph.indices.data) + piece.source, piece.size,
                      ids_ + edges_);
          edges_ += static_cast<int32_t>(piece.size);
        });
    run_[runs_].first_edge = edges_;
    std::fill(ids_ + edges_, ids_ + round_up(edges_, kGroup), 0);
  }

  // Keeps the edges whose ids the map may hold, up to the first bad id.
  template <class Map>
  void filter(const Map map, int64_t num_src) {
    const auto last_id =
        static_cast<Id>(smaller<int64_t>(num_src - 1, std::numeric_limits<Id>::max()));
    int32_t passed = 0;
    run_vectorised([&]() GB_INLINED {
      for (int32_t first = 0; first < edges_; first += kGroup) {
        uint64_t passing = test_group(map, ids_ + first, last_id);
        if (edges_ - first < kGroup) passing &= (uint64_t{1} << (edges_ - first)) - 1;
        for (; passing != 0; passing &= passing - 1) {
          kept_[passed++] = first + std::countr_zero(passing);
        }
      }
    });
    count_ = passed;
    // The error is held back, because the next task waits for this one's count.
    const auto* bad = std::find_if(kept_, kept_ + count_,
                                   [&](int32_t edge) { return !in_range(ids_[edge], num_src); });
    bad_edge_ = bad != kept_ + count_ ? *bad : -1;
    count_ = static_cast<int32_t>(bad - kept_);
  }

  // Finds the places of the kept edges' ids, and returns how many have one.
  int64_t confirm(const NodeMap map) {
    constexpr int32_t kAhead = 16;
    int32_t kept = 0;
    for (int32_t i = 0, count = count_; i < count; ++i) {
      __builtin_prefetch(
          map.first_probe(NodeMap::hash(ids_[kept_[smaller(i + kAhead, count - 1)]])));
      const int32_t edge = kept_[i];
      const int32_t place = map.resolve(ids_[edge], *map.first_probe(NodeMap::hash(ids_[edge])));
      if (place == NodeMap::kAbsent) continue;
      places_[kept] = place;
      kept_[kept++] = edge;
    }
    return count_ = kept;
  }

  int64_t confirm(const NodeBitmap map) {
    run_vectorised([&, count = count_]() GB_INLINED {
      for (int32_t i = 0; i < count; ++i) places_[i] = map.place_of(ids_[kept_[i]]);
    });
    return count_;
  }

  void write(const Csc graph, const CscOutput out, int64_t base) const {
    const bool fits = base + count_ <= out.capacity;
    if (fits && out.indices.present()) {
      out.indices.typed([&](auto* indices) { std::copy_n(places_, count_, indices + base); });
    }
    for (int32_t r = 0, i = 0; r < runs_; ++r) {
      const Run run = run_[r];
      const int32_t end = run_[r + 1].first_edge;
      if (bad_edge_ >= run.first_edge && bad_edge_ < end) {
        graph.check_neighbour(run.shift + bad_edge_, ids_[bad_edge_], ThrowFaults{});
      }
      if (run.opened >= 0) out.indptr.set(run.opened, base + i);
      for (; i < count_ && kept_[i] < end; ++i) {
        if (fits && out.edge_ids.present()) {
          out.edge_ids.set_checked(base + i, graph.edge_ids.or_position(run.shift + kept_[i]),
                                   ThrowFaults{});
        }
      }
    }
  }

 private:
  // The edges of one list.
  struct Run {
    int64_t opened;  // the list, if it opens here, or else -1
    int64_t shift;   // to an edge's place in the graph
    int32_t first_edge;
  };

  Id ids_[kTaskSteps];
  int32_t kept_[kTaskSteps];
  int32_t places_[kTaskSteps];
  Run run_[kTaskSteps + 1];
  int32_t edges_;
  int32_t runs_;
  int32_t count_;
  int32_t bad_edge_;
};

template <class Id, class Map>
int64_t sieve_lists(Context& ctx, const Csc& graph, const Segments& segments, const Map& map,
                    const CscOutput& out) {
  const int64_t tasks = ceil_div(segments.steps(), kTaskSteps);
  const int threads = static_cast<int>(smaller<int64_t>(ctx.threads(), tasks));
  auto* sieves = ctx.scratch().take<Sieve<Id>>(threads);
  auto* bases = ctx.scratch().take<int64_t>(tasks + 1);
  std::fill_n(bases, tasks + 1, kUnknown);
  bases[0] = 0;
  parallel_tasks(threads, tasks, [&](int64_t task, int lane) {
    Sieve<Id>& sieve = *new (sieves + lane) Sieve<Id>;
    sieve.collect(graph, segments, task * kTaskSteps);
    sieve.filter(map, graph.num_src);
    const int64_t kept = sieve.confirm(map);
    int64_t base = kUnknown;
    while ((base = std::atomic_ref(bases[task]).load()) == kUnknown) std::this_thread::yield();
    std::atomic_ref(bases[task + 1]).store(base + kept);
    sieve.write(graph, out, base);
  });
  return bases[tasks];
}

}  // namespace

int64_t subgraph(Context& ctx, const Csc& graph, const Ids& nodes, const CscOutput& out) {
  const Segments segments = find_columns(ctx, graph, nodes);

  const auto sieve = [&](const auto& map) {
    const int64_t edges = graph.indices.wide()
                              ? sieve_lists<int64_t>(ctx, graph, segments, map, out)
                              : sieve_lists<int32_t>(ctx, graph, segments, map, out);
    out.indptr.set(nodes.count, edges);
    return edges;
  };

  NodeMap map(nodes, graph.num_src, kSlotsPerNode, kMaxFilterBytes);
  char* storage = ctx.scratch().take<char>(map.storage_bytes());
  // A bitmap is faster, and where it fits the table's memory its cost also follows the request.
  if (NodeBitmap::storage_bytes(nodes.count, graph.num_src) <= map.storage_bytes()) {
    return sieve(NodeBitmap(nodes, graph.num_src, storage));
  }
  std::memset(storage, 0xff, map.storage_bytes());
  map.attach(storage);
  // In order, on one thread: the first repeat is then the one reported.
  for (int64_t i = 0; i < nodes.count; ++i) {
    check_interrupt_at(i);
    if (i + 16 < nodes.count) __builtin_prefetch(map.first_probe(NodeMap::hash(nodes[i + 16])));
    map.insert(i, ThrowFaults{});
  }
  return sieve(map);
}

}  // namespace gb::graph::cpu
