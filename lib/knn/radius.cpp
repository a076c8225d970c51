#include "knn/radius.h"

#include "knn/radius_steps.h"
#include "knn/widening.h"
#include "runtime/limits.h"

namespace gb::knn {

RadiusSearch::RadiusSearch(const Worker& worker, const RadiusJob& job)
    : worker_(worker),
      job_(job),
      offsets_(worker.scratch().take<int64_t>(job.queries.count() + 1)) {
  const int64_t queries = job.queries.count();
  const bool by_tree = suits_tree(GB_METRIC_L2, job.data) &&
                       has_room_for_tree(worker, job.data, std::ssize(job.offsets) - 1);
  if (!by_tree || !job.skips_own) segments_ = worker.place_segments(job.query_offsets);
  if (by_tree) {
    const Tree tree = build_tree(worker, job.data, {.offsets = job.offsets});
    in_tree_ = job.skips_own ? TreeQueries{.tree = tree, .vectors = job.data, .are_own = true}
                             : ordered_queries(worker, tree, job.queries, segments_);
    kept_ = count_within(worker, in_tree_, job.bound, job.most, offsets_);
  } else {
    search_by_scans(index_.emplace(worker, Source{job.data}, GB_METRIC_L2,
                                   FlatIndex::Life::kOneCall, job.offsets),
                    {});
    worker.exclusive_sum(offsets_, queries);
  }
  size_ = worker.download(offsets_ + queries);
  require_room(size_, "");
}

void RadiusSearch::require_room(int64_t size, const char* how_many) const {
  constexpr int64_t kBytesEach = 12;
  constexpr int64_t kAlwaysFits = (64 << 20) / kBytesEach;  // Asking takes longer than these.
  if (size <= kAlwaysFits) return;
  const int64_t memory = worker_.on_gpu()
                             ? cuda::device_info(worker_.context().device()).memory_bytes
                             : available_memory();
  if (size > memory / kBytesEach) {
    fail(GB_ERR_MEMORY, "the result has ", how_many, size, " neighbours of ", kBytesEach,
         " bytes, but there are ", memory,
         " bytes of memory: pass a smaller radius, or max_neighbors");
  }
}

// A scan finds the k nearest, so k grows for those queries whose k-th is still inside. Without
// `columns` it only counts.
void RadiusSearch::search_by_scans(const FlatIndex& index, const Columns& columns) const {
  constexpr int64_t kFirstK = 64;
  const int64_t most_rows = larger<int64_t>(largest_cloud(job_.offsets), 1);
  const int64_t most_k = smaller(most_rows - 1, job_.most - (job_.skips_own ? 0 : 1)) + 1;
  const auto look = [&](const WideningBatch& batch) {
    const steps::KeepWithin step{batch, job_.bound, job_.most, job_.skips_own, offsets_, columns};
    worker_.for_each(batch.queries.count, step, batch.k + 1);
  };
  SearchScope scope{.segments = segments_};
  if (!suits_tree(GB_METRIC_L2, job_.data)) scope.bound = job_.bound;
  search_by_widening(worker_, index, job_.queries, scope,
                     {kFirstK, most_k, std::ref(look),
                      [this](int64_t found) { require_room(found, "at least "); }});
}

void RadiusSearch::write(const Ids& indptr, const Ids& indices, const Rows& distances) const {
  const Columns columns{offsets_, indptr, indices, distances};
  if (!index_) return find_within(worker_, in_tree_, job_.bound, size_, columns, kept_);
  worker_.fill(indptr.data, 0, indptr.width);
  search_by_scans(*index_, columns);
}

}  // namespace gb::knn
