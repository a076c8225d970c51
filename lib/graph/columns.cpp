// Work on indptr alone: validation, degrees, and locating requested columns.
#include "graph/cpu.h"
#include "runtime/scan.h"
#include "runtime/thread_pool.h"

namespace gb::graph::cpu {
namespace {

constexpr int64_t kGrain = 1 << 16;

Span requested_column(const Csc& graph, const Ids& nodes, int64_t i) {
  constexpr int64_t kAhead = 16;
  if (i + kAhead < nodes.count) {
    const int64_t coming = nodes.or_position(i + kAhead);
    if (in_range(coming, graph.num_dst)) __builtin_prefetch(graph.indptr.address(coming));
  }
  return graph.column(i, nodes.or_position(i), ThrowFaults{});
}

}  // namespace

void validate(Context& ctx, const Csc& graph) {
  parallel_for(ctx.threads(), graph.num_dst + 1, kGrain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) graph.check_indptr_entry(i, ThrowFaults{});
  });
  graph.indices.typed([&](const auto* indices) {
    parallel_for(ctx.threads(), graph.indices.count, kGrain, [&](int64_t begin, int64_t end) {
      for (int64_t e = begin; e < end; ++e) graph.check_neighbour(e, indices[e], ThrowFaults{});
    });
  });
}

void in_degrees(Context& ctx, const Csc& graph, const Ids& nodes, const Ids& out) {
  parallel_for(ctx.threads(), nodes.count, kGrain / 4, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      out.set_checked(i, requested_column(graph, nodes, i).size, ThrowFaults{});
    }
  });
}

Segments find_columns(Context& ctx, const Csc& graph, const Ids& nodes) {
  auto* offsets = ctx.scratch().take<int64_t>(nodes.count + 1);
  auto* starts = ctx.scratch().take<int64_t>(nodes.count);
  scan_sizes(ctx.threads(), ctx.scratch(), nodes.count, offsets, [&](int64_t i) {
    const Span column = requested_column(graph, nodes, i);
    starts[i] = column.start;
    return column.size;
  });
  return {offsets, starts, nodes.count};
}

}  // namespace gb::graph::cpu
