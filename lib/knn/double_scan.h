// The scan of float64 rows that no tree takes. No filter serves them, so each distance is exact.
#pragma once

#include "knn/best.h"
#include "knn/scan_job.h"

namespace gb::knn {

// The distance of distance.h, between a(i) and b(i).
template <gb_metric kMetric, class A, class B>
GB_HD double plain_key(int64_t dims, A a, B b) {
  using Metric = Distance<kMetric>;
  double totals[Metric::kTerms];
  for (int term = 0; term < Metric::kTerms; ++term) {
    double sums[kPartialSums] = {};
    for (int64_t at = 0; at < dims; at += kPartialSums) {
      const auto count = static_cast<int>(smaller<int64_t>(dims - at, +kPartialSums));
      for (int i = 0; i < count; ++i) sums[i] = Metric::add(term, sums[i], a(at + i), b(at + i));
    }
    for (int count = kPartialSums / 2; count > 0; count /= 2) {
      for (int i = 0; i < count; ++i) sums[i] = sums[2 * i] + sums[2 * i + 1];
    }
    totals[term] = sums[0];
  }
  if constexpr (kMetric == GB_METRIC_COSINE) {
    // The product of two squared lengths can leave the range of doubles, as that of floats cannot.
    if (!is_finite(totals[1]) || !is_finite(totals[2])) return kNoKey;
    const double squares = totals[1] * totals[2];
    if (totals[1] > 0 && totals[2] > 0 && (squares < 0x1p-1022 || !is_finite(squares)))
      return 1 - totals[0] / (sqrt(totals[1]) * sqrt(totals[2]));
  }
  return Metric::key(totals);
}

namespace steps {

// Per query: a run of the rows, or of its segment's.
struct ScanDoubles {
  ScanJob job;
  int64_t begin;
  int64_t end;

  GB_HD void operator()(int64_t query) const {
    const Lists& lists = job.lists;
    const int64_t start = lists.count > 0 ? lists.starts[lists.probes[query].id] : 0;
    const int64_t size = lists.count > 0 ? lists.sizes[lists.probes[query].id] : job.data.count();
    const auto own = [at = job.queries.row<double>(query)](int64_t i) GB_INLINED { return at[i]; };
    Best best(job.best + query * job.k, job.k, kNoKey);
    for (int64_t row = start + begin; row < start + smaller(end, size); ++row) {
      if (!job.allow.allows(job.id_of(row))) continue;
      const auto other = [at = job.data.row<double>(row)](int64_t i) GB_INLINED { return at[i]; };
      const int64_t dims = job.data.dims;
      const double key = job.metric == GB_METRIC_L2 ? plain_key<GB_METRIC_L2>(dims, own, other)
                         : job.metric == GB_METRIC_IP
                             ? plain_key<GB_METRIC_IP>(dims, own, other)
                             : plain_key<GB_METRIC_COSINE>(dims, own, other);
      if (is_match(key)) best.offer({key, job.id_of(row)});
    }
    best.finish();
  }
};

}  // namespace steps
}  // namespace gb::knn
