#include "knn/flat.h"

#include <algorithm>

#include "knn/search_steps.h"
#include "knn/tiles.h"

namespace gb::knn {

FlatIndex::FlatIndex(const Worker& worker, Source source, gb_metric metric, Life life)
    : source_(std::move(source)), device_(source_.device(worker)), metric_(metric) {
  const Vectors& data = source_.vectors;
  if (!source_.resident(worker)) return;
  if (life == Life::kOneCall) codes_ = worker.make_codes(metric, data);
  if (life == Life::kLasting && worker.on_gpu() && data.count() <= INT32_MAX) {
    code_storage_ = worker.allocate(1, worker.code_bytes(data));
    codes_ = worker.make_codes(metric, data, code_storage_.data());
  }
}

void FlatIndex::set_segments(const Worker& worker, const std::vector<int64_t>& offsets) {
  if (offsets.size() <= 2) return;
  std::vector<int64_t> sizes(offsets.size() - 1);
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = offsets[i + 1] - offsets[i];
  segments_ = {.count = std::ssize(sizes),
               .starts = worker.upload(offsets),
               .sizes = worker.upload(sizes),
               .most_rows = std::ranges::max(sizes)};
}

gb_index_info FlatIndex::info() const {
  const Vectors& data = source_.vectors;
  return {.kind = GB_INDEX_FLAT,
          .metric = metric_,
          .dtype = data.dtype,
          .device = device_,
          .rows = data.count(),
          .dims = data.dims,
          .id_limit = data.count(),
          .bytes = code_storage_.bytes()};
}

void FlatIndex::scan(const Worker& worker, ScanJob job, const SearchScope& scope) const {
  if (segments_.count > 0) {
    auto* probes = worker.scratch().take<Neighbour>(job.queries.count());
    worker.for_each(job.queries.count(), steps::ProbeOwnSegment{segments_.starts, segments_.count,
                                                                scope.first_row, probes});
    job.lists = segments_;
    job.lists.probes = probes;
  }
  if (codes_) {
    job.data = source_.vectors;
    job.codes = *codes_;
    return worker.scan(job);
  }
  // An index made on a CPU context has not asked CUDA whether its rows are pinned.
  Source source = source_;
  if (worker.on_gpu() && !source.read && source.vectors.rows.memory == GB_MEMORY_HOST) {
    source.vectors.rows.memory = cuda::locate(source.vectors.rows).memory;
  }
  const auto visit = [&](int64_t first, const Vectors& tile) {
    const Arena::Scope scratch(worker.scratch());
    job.data = tile;
    job.first_id = first;
    job.codes = worker.make_codes(metric_, tile);
    worker.scan(job);
  };
  for_each_tile(worker, source, std::ref(visit));
}

}  // namespace gb::knn
