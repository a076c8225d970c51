#include <cstring>

#include "graph/cpu.h"
#include "runtime/thread_pool.h"

namespace gb::graph::cpu {
namespace {

constexpr int64_t kTaskSteps = 1 << 16;

void copy_piece(const EdgeColumn& column, const Piece& piece) {
  if (column.kind != EdgeColumn::kBytes) {
    const Ids from = column.from_ids();
    const Ids to = column.to_ids();
    const bool labels = column.kind == EdgeColumn::kLabels;
    for (int64_t i = 0; i < piece.size; ++i) {
      const int64_t value = from.or_position(labels ? piece.segment : piece.source + i);
      to.set_checked(piece.slot + i, value, ThrowFaults{});
    }
  } else if (column.from.packed() && column.to.packed()) {
    std::memcpy(column.to.row(piece.slot), column.from.row(piece.source),
                piece.size * column.to.row_bytes);
  } else {
    for (int64_t i = 0; i < piece.size; ++i) {
      std::memcpy(column.to.row(piece.slot + i), column.from.row(piece.source + i),
                  column.to.row_bytes);
    }
  }
}

}  // namespace

int64_t select(Context& ctx, const SelectJob& job) {
  const Segments segments = find_columns(ctx, job.graph, job.nodes);
  const Ids& indptr = job.out.indptr;
  if (indptr.present()) {
    if (!indptr.holds(segments.edges())) return segments.edges();
    parallel_for(ctx.threads(), segments.count + 1, kTaskSteps, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) indptr.set(i, segments.offsets[i]);
    });
  }
  if (job.columns.empty() || segments.edges() > job.out.capacity) return segments.edges();

  // Each thread fills its own range of the output, so that no two wait on one huge-page fault.
  const int64_t task_steps = larger(kTaskSteps, ceil_div(segments.steps(), 4 * ctx.threads()));
  parallel_for(ctx.threads(), segments.steps(), task_steps, [&](int64_t begin, int64_t end) {
    for (const EdgeColumn& column : job.columns) {
      const Rows per_edge = column.kind == EdgeColumn::kLabels ? Rows{} : column.from;
      for_each_piece(segments, begin, end, per_edge, [&](const Piece& piece) {
        if (piece.size > 0) copy_piece(column, piece);
      });
    }
  });
  return segments.edges();
}

}  // namespace gb::graph::cpu
