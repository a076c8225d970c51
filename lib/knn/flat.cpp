#include "knn/flat.h"

#include "knn/tiles.h"

namespace gb::knn {

FlatIndex::FlatIndex(const Worker& worker, Source source, gb_device device, gb_metric metric,
                     bool prepare)
    : source_(std::move(source)), device_(device), metric_(metric) {
  const Vectors& data = source_.vectors;
  if (!prepare || !worker.on_gpu() || !source_.resident(worker) || data.count() > INT32_MAX) return;
  code_storage_ = worker.allocate(1, worker.code_bytes(data));
  codes_ = worker.make_codes(metric, data, code_storage_.data());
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

void FlatIndex::scan(const Worker& worker, ScanJob job, int64_t /*n_probes*/) const {
  if (code_storage_.bytes() > 0) {
    job.data = source_.vectors;
    job.codes = codes_;
    return worker.scan(job);
  }
  // An index made on a CPU context has not asked CUDA whether its rows are pinned.
  Source source = source_;
  if (worker.on_gpu() && !source.read && source.vectors.rows.memory == GB_MEMORY_HOST) {
    source.vectors.rows.memory = cuda::locate(source.vectors.rows).memory;
  }
  const auto visit = [&](int64_t first, const Vectors& tile) {
    const Arena::Scope scope(worker.scratch());
    job.data = tile;
    job.first_id = first;
    job.codes = worker.make_codes(metric_, tile);
    worker.scan(job);
  };
  for_each_tile(worker, source, std::ref(visit));
}

}  // namespace gb::knn
