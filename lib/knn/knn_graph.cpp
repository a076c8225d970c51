// Each row searches for one more neighbour than it needs, and drops itself or else the last.
#include "knn/knn_graph.h"

#include <algorithm>

#include "knn/steps.h"

namespace gb::knn {

int64_t build_knn_graph(const Worker& worker, const Vectors& data, gb_metric metric, int64_t k,
                        const std::vector<int64_t>& segments, const Ids& indptr,
                        const Ids& indices) {
  worker.fill(indptr.data, 0, indptr.width);
  if (data.count() == 0) return 0;
  ScanJob job{.metric = metric, .data = data, .codes = worker.make_codes(metric, data)};
  int64_t longest = data.count();
  if (segments.size() > 2) {
    std::vector<int64_t> sizes(segments.size() - 1);
    for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = segments[i + 1] - segments[i];
    longest = std::ranges::max(sizes);
    job.lists = {
        std::ssize(sizes), worker.upload(segments), worker.upload(sizes), nullptr, 1, longest};
  }
  k = std::min(k, longest - 1);
  job.k = k + 1;

  const int64_t batch = worker.batch_size(data.count(), 16 * (k + 3), 256 << 20);
  int64_t edges = 0;
  for (int64_t first = 0; first < data.count(); first += batch) {
    const Arena::Scope scope(worker.scratch());
    const int64_t count = std::min(batch, data.count() - first);
    job.queries = data.slice(first, count);
    job.best = worker.take_neighbours(count, job.k);
    if (job.lists.count > 0) {
      auto* probes = worker.scratch().take<Neighbour>(count);
      worker.apply(count, steps::ProbeOwnSegment{job.lists.starts, job.lists.count, first, probes});
      job.lists.probes = probes;
    }
    worker.scan(job);

    auto* offsets = worker.scratch().take<int64_t>(count + 1);
    worker.apply(count, steps::KeepOthers{job.best, k, first, offsets, {}, {}, 0}, job.k);
    worker.accumulate(offsets, count);
    worker.apply(count, steps::KeepOthers{job.best, k, first, offsets, indptr, indices, edges},
                 job.k);
    edges += worker.download(offsets + count, 1)[0];
  }
  return edges;
}

}  // namespace gb::knn
