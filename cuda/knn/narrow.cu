// Finds a threshold without sorting. A query's entries are dealt into at least 4k classes; the
// classes' best are distinct rows, so the k-th largest of their lower bounds is a lower bound on
// the k-th nearness. It lets through about a tenth more than the exact k-th would.
#include "cuda/knn/passes.cuh"
#include "cuda/primitives/launch.cuh"

namespace gb::cuda {
namespace {

// Unsigned order is then the floats' order.
__device__ uint32_t ordered_bits(float value) {
  const uint32_t bits = __float_as_uint(value);
  return bits ^ (bits >> 31 != 0 ? ~0U : 1U << 31);
}

__device__ float from_ordered_bits(uint32_t bits) {
  return __uint_as_float(bits ^ (bits >> 31 != 0 ? 1U << 31 : ~0U));
}

// By one warp, a bit at a time.
__device__ uint32_t kth_largest(const uint32_t* keys, int count, int k) {
  uint32_t found = 0;
  for (uint32_t bit = 1U << 31; bit != 0; bit >>= 1) {
    int reaching = 0;
#pragma unroll 8
    for (int i = lane(); i < count; i += kWarp) reaching += keys[i] >= (found | bit);
    if (warp_total(reaching) >= k) found |= bit;
  }
  return found;
}

struct ScoreEntries {
  Coverage coverage;
  Scores scores;

  static constexpr bool kInPlace = false;

  __device__ const int32_t* starts(int64_t query) const {
    return coverage.pairing.score_starts + query * (coverage.lists.per_query + 1);
  }
  __device__ uint32_t count(int64_t query) const {
    const bool listed = coverage.lists.count > 0;
    return listed ? starts(query)[coverage.lists.per_query] : coverage.end_tile * kTileRows;
  }
  __device__ float upper(int64_t query, uint32_t i) const {
    return scores.values[query * scores.stride + i];
  }
  __device__ uint32_t row(int64_t query, uint32_t i) const {
    const knn::Lists& lists = coverage.lists;
    if (lists.count == 0) return coverage.order[i / kTileRows] * kTileRows + i % kTileRows;
    int probe = 0;
    for (auto above = static_cast<int>(lists.per_query); above - probe > 1;) {
      const int middle = (probe + above) / 2;
      (starts(query)[middle] <= i ? probe : above) = middle;
    }
    return lists.starts[lists.probes[query * lists.per_query + probe].id] + i -
           starts(query)[probe];
  }
};

struct CandidateEntries {
  Candidates candidates;

  static constexpr bool kInPlace = true;

  __device__ uint32_t count(int64_t query) const { return candidates.counts[query]; }
  __device__ float upper(int64_t query, uint32_t i) const { return candidates.of(query)[i].upper; }
  __device__ uint32_t row(int64_t query, uint32_t i) const { return candidates.of(query)[i].row; }
};

constexpr int kDepth = 8;  // loads in flight per thread

template <class Entries>
__device__ void load_uppers(const Entries& entries, uint32_t first, uint32_t step, uint32_t count,
                            float (&uppers)[kDepth]) {
#pragma unroll
  for (int u = 0; u < kDepth; ++u) {
    uppers[u] = first + u * step < count ? entries.upper(blockIdx.x, first + u * step) : NAN;
  }
}

template <class Entries>
__device__ float best_lower_bound(const Operands& operands, const Entries& entries,
                                  const QueryTerms& terms, uint32_t first, uint32_t step,
                                  uint32_t count) {
  float best = -INFINITY;
  uint32_t place = 0;
  for (; first < count; first += kDepth * step) {
    float uppers[kDepth];
    load_uppers(entries, first, step, count, uppers);
#pragma unroll
    for (int u = 0; u < kDepth; ++u) {
      place = uppers[u] > best ? first + u * step : place;
      best = fmaxf(best, uppers[u]);
    }
  }
  if (best == -INFINITY) return best;
  return operands.bounds.lower(best, operands.norms[entries.row(blockIdx.x, place)], terms);
}

// A block per query.
template <class Entries>
__global__ void __launch_bounds__(kBlock)
    narrow_entries(Operands operands, Entries entries, Candidates candidates, int classes, int k) {
  extern __shared__ uint32_t class_bounds[];
  __shared__ float threshold;
  __shared__ uint32_t kept;
  const int64_t query = blockIdx.x;
  const QueryTerms terms = operands.terms[query];
  const uint32_t count = entries.count(query);
  if (isnan(terms.threshold) || (Entries::kInPlace && count > candidates.capacity)) return;

  for (int c = threadIdx.x; c < classes; c += kBlock) {
    class_bounds[c] = ordered_bits(best_lower_bound(operands, entries, terms, c, classes, count));
  }
  __syncthreads();
  if (threadIdx.x < kWarp) {
    const float found = from_ordered_bits(kth_largest(class_bounds, classes, k));
    if (lane() == 0) {
      threshold = fmaxf(terms.threshold, found);
      kept = 0;
    }
  }
  __syncthreads();

  const auto keep = [&](Candidate candidate) {
    const uint32_t place = atomicAdd(&kept, 1);
    if (place < candidates.capacity) candidates.of(query)[place] = candidate;
  };
  if constexpr (Entries::kInPlace) {
    for (uint32_t i = threadIdx.x; i - threadIdx.x < count; i += kBlock) {
      const Candidate candidate = i < count ? candidates.of(query)[i] : Candidate{0, NAN};
      __syncthreads();
      if (candidate.upper >= threshold) keep(candidate);
    }
  } else {
    for (uint32_t first = threadIdx.x; first < count; first += kDepth * kBlock) {
      float uppers[kDepth];
      load_uppers(entries, first, kBlock, count, uppers);
#pragma unroll
      for (int u = 0; u < kDepth; ++u) {
        if (uppers[u] >= threshold) keep({first + u * kBlock, uppers[u]});
      }
    }
    // Finding a row takes a search, so the few that are kept do it side by side.
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < min(kept, candidates.capacity); i += kBlock) {
      candidates.of(query)[i].row = entries.row(query, candidates.of(query)[i].row);
    }
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  candidates.counts[query] = kept;
  operands.terms[query].threshold = kept > candidates.capacity ? NAN : threshold;
}

template <class Entries>
void narrow(Gpu& gpu, const Operands& operands, const Entries& entries, Candidates candidates,
            int64_t k) {
  const auto classes = static_cast<int>(round_up(4 * k, kBlock));
  launch(gpu, narrow_entries<Entries>, {operands.queries.count, kBlock, 4 * classes}, operands,
         entries, candidates, classes, static_cast<int>(k));
}

}  // namespace

void narrow_scores(Gpu& gpu, const Operands& operands, const Coverage& coverage, Scores scores,
                   Candidates candidates, int64_t k) {
  narrow(gpu, operands, ScoreEntries{coverage, scores}, candidates, k);
}

void narrow_candidates(Gpu& gpu, const Operands& operands, Candidates candidates, int64_t k) {
  narrow(gpu, operands, CandidateEntries{candidates}, candidates, k);
}

}  // namespace gb::cuda
