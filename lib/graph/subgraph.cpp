// One pass over the requested lists. Each task filters its edges into a buffer of its own, learns
// from the task before it where its output starts, and writes it there.
#include <atomic>
#include <cstring>
#include <limits>
#include <thread>

#include "graph/graph.h"
#include "graph/node_map.h"
#include "runtime/simd.h"
#include "runtime/thread_pool.h"

namespace gb::graph {
namespace {

constexpr int64_t kTaskSteps = 8192;          // keeps a task's buffers in the L2 cache
constexpr int64_t kMaxFilterBytes = 4 << 20;  // a larger filter misses the cache as the table does
constexpr int kSlotsPerNode = 2;
constexpr int64_t kUnknown = -1;

// One thread's buffers, and the stages that pass over them. Each stage is a loop of its own with no
// branch to mispredict. Edges are numbered from the task's first.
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
  }

  // Bad ids pass too, to be reported later.
  void filter(const NodeMap map, int64_t num_src) {
    constexpr int32_t kBatch = 512;
    const auto last_id =
        static_cast<Id>(smaller<int64_t>(num_src - 1, std::numeric_limits<Id>::max()));
    int32_t passed = 0;
    for (int32_t first = 0; first < edges_; first += kBatch) {
      uint32_t words[kBatch];
      uint32_t masks[kBatch];
      const int32_t count = smaller(kBatch, edges_ - first);
      run_vectorised(
          [&]() GB_VECTOR_LOOP { locate(map, ids_ + first, count, last_id, words, masks); });
#pragma GCC unroll 4
      for (int32_t i = 0; i < count; ++i) {
        kept_[passed] = first + i;
        passed += static_cast<int32_t>((map.filter()[words[i]] & masks[i]) == 0);
      }
    }
    count_ = passed;
  }

  // Turns the kept edges' ids into places, and returns how many there are.
  int64_t confirm(const NodeMap map, int64_t num_src) {
    constexpr int32_t kAhead = 16;
    int32_t kept = 0;
    bad_edge_ = -1;
    for (int32_t i = 0, count = count_; i < count; ++i) {
      __builtin_prefetch(
          map.first_probe(NodeMap::hash(ids_[kept_[smaller(i + kAhead, count - 1)]])));
      const int32_t edge = kept_[i];
      if (!in_range(ids_[edge], num_src)) [[unlikely]] {
        bad_edge_ = edge;  // held back, because the next task waits for this one's count
        break;
      }
      places_[kept] = map.resolve(ids_[edge], *map.first_probe(NodeMap::hash(ids_[edge])));
      kept_[kept] = edge;
      kept += static_cast<int32_t>(places_[kept] != NodeMap::kAbsent);
    }
    return count_ = kept;
  }

  void write(const Csc graph, const CscOutput out, int64_t base) const {
    const bool fits = base + count_ <= out.capacity;
    for (int32_t r = 0, i = 0; r < runs_; ++r) {
      const Run run = run_[r];
      const int32_t end = run_[r + 1].first_edge;
      if (bad_edge_ >= run.first_edge && bad_edge_ < end) {
        graph.check_neighbour(run.shift + bad_edge_, ids_[bad_edge_], ThrowFaults{});
      }
      if (run.opened >= 0) out.indptr.set(run.opened, base + i);
      for (; i < count_ && kept_[i] < end; ++i) {
        if (fits && out.indices.present()) out.indices.set(base + i, places_[i]);
        if (fits && out.edge_ids.present()) {
          out.edge_ids.set_checked(base + i, graph.edge_ids.or_position(run.shift + kept_[i]),
                                   ThrowFaults{});
        }
      }
    }
  }

 private:
  // Where in the filter each id is. A bad id gets an empty mask.
  static GB_HD void locate(const NodeMap map, const Id* __restrict ids, int32_t count, Id last_id,
                           uint32_t* __restrict words, uint32_t* __restrict masks) {
    for (int32_t i = 0; i < count; ++i) {
      const uint32_t code = NodeMap::hash(static_cast<std::make_unsigned_t<Id>>(ids[i]));
      const uint32_t valid =
          static_cast<uint32_t>(ids[i] >= 0) & static_cast<uint32_t>(ids[i] <= last_id);
      words[i] = map.filter_word(code);
      masks[i] = NodeMap::filter_mask(code) & -valid;
    }
  }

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

template <class Id>
int64_t sieve_lists(Context& ctx, const Csc& graph, const Segments& segments, const NodeMap& map,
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
    const int64_t kept = sieve.confirm(map, graph.num_src);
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

  NodeMap map(nodes, graph.num_src, kSlotsPerNode, kMaxFilterBytes);
  char* storage = ctx.scratch().take<char>(map.storage_bytes());
  std::memset(storage, 0xff, map.storage_bytes());
  map.attach(storage);
  // In order, on one thread: the first repeat is then the one reported.
  for (int64_t i = 0; i < nodes.count; ++i) {
    check_interrupt_at(i);
    if (i + 16 < nodes.count) __builtin_prefetch(map.first_probe(NodeMap::hash(nodes[i + 16])));
    map.insert(i, ThrowFaults{});
  }

  const int64_t edges =
      (graph.indices.wide() ? sieve_lists<int64_t> : sieve_lists<int32_t>)(ctx, graph, segments,
                                                                           map, out);
  out.indptr.set(nodes.count, edges);
  return edges;
}

}  // namespace gb::graph
