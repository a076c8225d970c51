// Cuts a scan into sweeps. Each reads its rows once, for as many queries as fit in the L2 cache.
#include "knn/cpu_scan.h"

#include <algorithm>

#include "runtime/scan.h"
#include "runtime/search.h"

namespace gb::knn {
namespace {

constexpr int64_t kPanelBytes = 256 << 10;
constexpr int64_t kLeastPieceRows = 4096;
constexpr int64_t kMostPieceProducts = int64_t{1} << 31;  // a scan is interrupted between pieces

// The queries that probe each list, or null where every query searches the one range of all rows.
struct Probers {
  int64_t* offsets = nullptr;
  int64_t* queries = nullptr;
};

Probers find_probers(Arena& scratch, const ScanJob& job) {
  const Lists& lists = job.lists;
  if (lists.count == 0) return {};
  const int64_t pairs = job.queries.count() * lists.per_query;
  const Probers probers{scratch.take<int64_t>(lists.count + 1), scratch.take<int64_t>(pairs)};
  std::fill_n(probers.offsets, lists.count + 1, 0);
  for (int64_t pair = 0; pair < pairs; ++pair) {
    if (lists.probes[pair].id >= 0) ++probers.offsets[lists.probes[pair].id];
  }
  std::partial_sum(probers.offsets, probers.offsets + lists.count + 1, probers.offsets);
  for (int64_t pair = pairs; pair-- > 0;) {
    const int64_t list = lists.probes[pair].id;
    if (list >= 0) probers.queries[--probers.offsets[list]] = pair / lists.per_query;
  }
  return probers;
}

template <class Body>
void for_each_result_row(Context& ctx, const ScanJob& job, Body&& body) {
  parallel_for(ctx.threads(), job.queries.count(), ceil_div(4096, job.k),
               [&](int64_t begin, int64_t end) {
                 for (int64_t q = begin; q < end; ++q) {
                   body(job.best + q * job.k, job.best + (q + 1) * job.k);
                 }
               });
}

}  // namespace

void cpu_scan(Context& ctx, const ScanJob& job) {
  Arena& scratch = ctx.scratch();
  const Probers probers = find_probers(scratch, job);
  const bool flat = probers.offsets == nullptr;
  const int64_t groups = flat ? 1 : job.lists.count;
  const auto queries_of = [&](int64_t group) {
    return flat ? job.queries.count() : probers.offsets[group + 1] - probers.offsets[group];
  };
  const auto rows_of = [&](int64_t group) {
    return flat ? job.data.count() : job.lists.sizes[group];
  };

  const int64_t panel_queries =
      round_up(std::clamp<int64_t>(kPanelBytes / (4 * job.data.dims), 1,
                                   std::min<int64_t>(job.queries.count(), 512)),
               Sweep::kQueryMultiple);
  int64_t panel_rows = 0;
  for (int64_t group = 0; group < groups; ++group) {
    panel_rows += ceil_div(queries_of(group), panel_queries) * rows_of(group);
  }
  const int64_t piece_rows =
      std::max(kLeastPieceRows, std::min(ceil_div(panel_rows, 16 * ctx.threads()),
                                         kMostPieceProducts / (panel_queries * job.data.dims)));
  auto* first_tasks = scratch.take<int64_t>(groups + 1);
  const int64_t tasks = scan_sizes(1, scratch, groups, first_tasks, [&](int64_t group) {
    return ceil_div(queries_of(group), panel_queries) * ceil_div(rows_of(group), piece_rows);
  });

  const int threads = static_cast<int>(std::min<int64_t>(ctx.threads(), tasks));
  const int64_t workspace_bytes = Sweep::workspace_bytes(panel_queries, job.data.dims);
  char* workspaces = scratch.take<char>(checked_bytes(threads, workspace_bytes));
  auto* locks = scratch.take<std::atomic_flag>(job.queries.count());
  std::uninitialized_value_construct_n(locks, job.queries.count());

  // Results in falling order are a heap with the worst on top.
  for_each_result_row(ctx, job, [](auto* begin, auto* end) { std::reverse(begin, end); });
  parallel_tasks(threads, tasks, [&](int64_t task, int lane) {
    const int64_t group = segment_of(first_tasks, groups, task);
    const int64_t panels = ceil_div(queries_of(group), panel_queries);
    const int64_t first_query = (task - first_tasks[group]) % panels * panel_queries;
    const int64_t first_row = (task - first_tasks[group]) / panels * piece_rows;
    const int64_t start = flat ? 0 : job.lists.starts[group];
    run_sweep({job, locks, flat ? nullptr : probers.queries + probers.offsets[group] + first_query,
               first_query, std::min(panel_queries, queries_of(group) - first_query),
               start + first_row, start + std::min(first_row + piece_rows, rows_of(group)),
               workspaces + lane * workspace_bytes});
  });
  for_each_result_row(ctx, job, [](auto* begin, auto* end) { std::sort(begin, end); });
}

}  // namespace gb::knn
