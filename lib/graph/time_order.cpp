#include <algorithm>
#include <tuple>
#include <vector>

#include "graph/cpu.h"
#include "runtime/thread_pool.h"

namespace gb::graph::cpu {

// A task takes the columns that start in its share of the edges.
void sort_by_time(Context& ctx, const Csc& graph, const Ids& times, const TimeOrder& out) {
  parallel_for(ctx.threads(), graph.num_edges, 1 << 16, [&](int64_t begin, int64_t end) {
    std::vector<std::tuple<int64_t, int64_t, int64_t>> edges;  // time, id and position
    int64_t v = partition_point(graph.num_dst, [&](int64_t u) { return graph.indptr[u] < begin; });
    for (; v < graph.num_dst && graph.indptr[v] < end; ++v) {
      edges.clear();
      for (int64_t e = graph.indptr[v]; e < graph.indptr[v + 1]; ++e) {
        edges.emplace_back(times[e], graph.edge_ids.or_position(e), e);
      }
      std::ranges::sort(edges);
      int64_t to = graph.indptr[v];
      for (const auto& [time, id, from] : edges)
        out.put(to++, graph.indices[from], id, time, ThrowFaults{});
    }
  });
}

}  // namespace gb::graph::cpu
