#include "knn/index.h"

#include "knn/steps.h"

namespace gb::knn {

void Index::search(const Worker& worker, const Search& search) const {
  constexpr int64_t kResultBytes = 512 << 20;
  const gb_index_info about = info();
  const int64_t k = std::min(search.k, about.rows);
  const int64_t queries = search.queries.count();
  const int64_t batch = worker.batch_size(
      queries, k * int64_t{sizeof(Neighbour)} + bytes_per_query(search.n_probes), kResultBytes);
  for (int64_t first = 0; first < queries; first += batch) {
    const Arena::Scope scope(worker.scratch());
    const int64_t count = std::min(batch, queries - first);
    ScanJob job;
    job.metric = about.metric;
    job.allow = search.allow;
    job.queries = search.queries.slice(first, count);
    job.k = k;
    job.best = worker.take_neighbours(count, k);
    if (k > 0) scan(worker, job, search.n_probes);
    worker.apply(count * search.k, steps::WriteResults{about.metric, job.best, k, search.k,
                                                       search.distances.slice(first, count),
                                                       search.ids.slice(first, count)});
  }
}

}  // namespace gb::knn
