// One pass over the requested lists. Each task filters its edges into a buffer of its own, learns
// from the task before it where its output starts, and writes it there.
#include <atomic>
#include <cstring>
#include <optional>
#include <thread>

#include "graph/graph.h"
#include "graph/node_map.h"
#include "runtime/thread_pool.h"

namespace gb::graph {
namespace {

constexpr int64_t kTaskSteps = 8192;          // keeps a task's buffers in the L2 cache
constexpr int64_t kMaxFilterBytes = 4 << 20;  // a larger filter misses the cache as the table does
constexpr int64_t kUnknown = -1;

struct Candidate {
  int64_t edge;
  int64_t id;  // the source's id, and then its place
};

// One thread's buffers, and the stages that pass over them.
class Sieve {
 public:
  template <class Id>
  void collect(const Csc& graph, const Id* indices, const NodeMap map, const Segments& segments,
               int64_t begin, int64_t end) {
    const int64_t num_src = graph.num_src;
    int32_t count = 0;
    opened_ = 0;
    fault_.reset();
    for_each_piece(segments, begin, end, graph.indices.rows(), [&](const Piece& piece) {
      if (piece.opens) {
        first_opened_ = piece.segment - opened_;
        openings_[opened_++] = count;
      }
      for (int64_t edge = piece.source; edge < piece.source + piece.size; ++edge) {
        const int64_t id = indices[edge];
        if (!in_range(id, num_src)) [[unlikely]] {
          if (!fault_) fault_ = Fault{FaultKind::kNeighbourRange, edge, id, num_src};
          continue;
        }
        // Written whether or not it passes: a branch here would be mispredicted.
        candidates_[count] = {edge, id};
        count += static_cast<int32_t>(map.may_hold(map.filter(), NodeMap::hash(id)));
      }
    });
    count_ = count;
  }

  // Returns the number of edges kept.
  int64_t confirm(const NodeMap map) {
    constexpr int32_t kAhead = 16;
    int32_t kept = 0;
    for (int32_t i = 0; i < count_; ++i) {
      if (i + kAhead < count_) {
        __builtin_prefetch(map.first_probe(NodeMap::hash(candidates_[i + kAhead].id)));
      }
      const auto [edge, id] = candidates_[i];
      const int32_t place = map.resolve(id, *map.first_probe(NodeMap::hash(id)));
      kept_before_[i] = kept;
      candidates_[kept] = {edge, place};
      kept += static_cast<int32_t>(place != NodeMap::kAbsent);
    }
    kept_before_[count_] = kept;
    return kept;
  }

  void write(const Csc& graph, const CscOutput out, int64_t base) const {
    if (fault_) throw_fault(*fault_);
    for (int32_t i = 0; i < opened_; ++i) {
      out.indptr.set(first_opened_ + i, base + kept_before_[openings_[i]]);
    }
    const int64_t kept = kept_before_[count_];
    if (base + kept > out.capacity) return;
    for (int64_t i = 0; out.indices.present() && i < kept; ++i) {
      out.indices.set(base + i, candidates_[i].id);
    }
    for (int64_t i = 0; out.edge_ids.present() && i < kept; ++i) {
      const int64_t id = graph.edge_ids.or_position(candidates_[i].edge);
      out.edge_ids.set_checked(base + i, id, ThrowFaults{});
    }
  }

 private:
  Candidate candidates_[kTaskSteps];
  int32_t kept_before_[kTaskSteps + 1];
  int32_t openings_[kTaskSteps];  // the candidates found before each list that opens in this task
  int64_t first_opened_;
  int32_t opened_;
  int32_t count_;
  std::optional<Fault> fault_;  // held back, because the next task waits for this one's count
};

}  // namespace

int64_t subgraph(Context& ctx, const Csc& graph, const Ids& nodes, const CscOutput& out) {
  const Segments segments = find_columns(ctx, graph, nodes);

  NodeMap map(nodes, graph.num_src, kMaxFilterBytes);
  char* storage = ctx.scratch().take<char>(map.storage_bytes());
  std::memset(storage, 0xff, map.storage_bytes());
  map.attach(storage);
  // In order, on one thread: the first repeat is then the one reported.
  for (int64_t i = 0; i < nodes.count; ++i) {
    if (i + 16 < nodes.count) __builtin_prefetch(map.first_probe(NodeMap::hash(nodes[i + 16])));
    map.insert(i, ThrowFaults{});
  }

  const int64_t tasks = ceil_div(segments.steps(), kTaskSteps);
  const int threads = static_cast<int>(smaller<int64_t>(ctx.threads(), tasks));
  auto* sieves = ctx.scratch().take<Sieve>(threads);
  auto* bases = ctx.scratch().take<int64_t>(tasks + 1);
  std::fill_n(bases, tasks + 1, kUnknown);
  bases[0] = 0;
  parallel_tasks(threads, tasks, [&](int64_t task, int lane) {
    Sieve& sieve = *new (sieves + lane) Sieve;
    const int64_t begin = task * kTaskSteps;
    graph.indices.typed([&](const auto* indices) {
      sieve.collect(graph, indices, map, segments, begin, begin + kTaskSteps);
    });
    const int64_t kept = sieve.confirm(map);
    int64_t base = kUnknown;
    while ((base = std::atomic_ref(bases[task]).load()) == kUnknown) std::this_thread::yield();
    std::atomic_ref(bases[task + 1]).store(base + kept);
    sieve.write(graph, out, base);
  });
  out.indptr.set(nodes.count, bases[tasks]);
  return bases[tasks];
}

}  // namespace gb::graph
