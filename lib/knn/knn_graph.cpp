// Each row searches for one more neighbour than it needs, and drops itself or else the last.
#include "knn/knn_graph.h"

#include <algorithm>

#include "knn/flat.h"
#include "knn/knn_graph_steps.h"
#include "knn/tiles.h"
#include "knn/trees.h"

namespace gb::knn {
namespace {

int64_t search_own_rows(const Worker& worker, const Index& index, const Vectors& data, int64_t k,
                        QuerySegments segments, const Ids& indptr, const Ids& indices) {
  const int64_t batch = worker.batch_size(data.count(), 16 * (k + 3), 256 << 20);
  int64_t edges = 0;
  for (int64_t first = 0; first < data.count(); first += batch) {
    const Arena::Scope scope(worker.scratch());
    const int64_t count = std::min(batch, data.count() - first);
    segments.first = first;
    const Neighbour* best =
        index.nearest(worker, data.slice(first, count), k + 1, {.segments = segments});
    auto* offsets = worker.scratch().take<int64_t>(count + 1);
    worker.for_each(count, steps::KeepOthers{best, k, first, offsets, {}, {}, 0}, k + 1);
    worker.exclusive_sum(offsets, count);
    worker.for_each(count, steps::KeepOthers{best, k, first, offsets, indptr, indices, edges},
                    k + 1);
    edges += worker.download(offsets + count, 1)[0];
  }
  return edges;
}

}  // namespace

int64_t most_knn_edges(std::span<const int64_t> segments, int64_t k) {
  int64_t edges = 0;
  for (size_t i = 1; i < segments.size(); ++i) {
    const int64_t rows = segments[i] - segments[i - 1];
    edges += checked_bytes(rows, std::clamp<int64_t>(rows - 1, 0, k));
  }
  return edges;
}

int64_t build_knn_graph(const Worker& worker, const Source& source, gb_metric metric, int64_t k,
                        std::span<const int64_t> segments, const Ids& indptr, const Ids& indices) {
  worker.fill(indptr.data, 0, indptr.width);
  if (source.vectors.count() == 0) return 0;
  Buffer copy;
  const Vectors data = make_resident(worker, source, copy);
  const FlatIndex index(worker, {data}, metric, FlatIndex::Life::kOneCall, segments);
  return search_own_rows(worker, index, data, std::min(k, largest_cloud(segments) - 1),
                         worker.place_segments(segments), indptr, indices);
}

}  // namespace gb::knn
