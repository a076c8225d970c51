// Exact distances, and the k best of them: for the candidates that tensor cores leave, or for every
// row. A block serves one query; eight lanes share each distance.
#include "cuda/knn/elements.cuh"
#include "cuda/knn/knn.h"
#include "cuda/knn/passes.cuh"
#include "cuda/primitives/staging.cuh"

namespace gb::cuda {
namespace {

using knn::Neighbour;
using knn::ScanJob;

constexpr int kRound = kBlock;  // the most entries offered between two checks for room
constexpr int64_t kShortRowBytes = 2048;
constexpr int64_t kMostSharedEntries = 2048;

template <gb_metric kMetric, bool kByFours, class Element>
__device__ double exact_key(const Element* query, const Element* row, int64_t dims) {
  using Metric = knn::Distance<kMetric>;
  constexpr int kDepth = 4;
  double sums[Metric::kTerms][4] = {};
  for (int64_t first = lane() % kRowLanes * 4; first < dims; first += kDepth * knn::kPartialSums) {
    Four<Element> rows[kDepth];
#pragma unroll
    for (int u = 0; u < kDepth; ++u) {
      rows[u] = load_four<kByFours>(row, first + u * knn::kPartialSums, dims);
    }
#pragma unroll
    for (int u = 0; u < kDepth; ++u) {
      const auto queries = load_four<kByFours>(query, first + u * knn::kPartialSums, dims);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
#pragma unroll
        for (int term = 0; term < Metric::kTerms; ++term) {
          sums[term][i] =
              Metric::add(term, sums[term][i], widen(queries.at[i]), widen(rows[u].at[i]));
        }
      }
    }
  }
  double totals[Metric::kTerms];
#pragma unroll
  for (int term = 0; term < Metric::kTerms; ++term) {
    totals[term] = (sums[term][0] + sums[term][1]) + (sums[term][2] + sums[term][3]);
    for (int step = 1; step < kRowLanes; step *= 2) {
      totals[term] += __shfl_xor_sync(kAllLanes, totals[term], step);
    }
  }
  return Metric::key(totals);
}

// Collects what beats the k-th best so far, and sorts when its buffer is nearly full.
// Every method is called by the whole block.
class TopK {
 public:
  // Without `spill`, the buffer is in shared memory.
  __device__ TopK(int64_t k, int64_t capacity, Neighbour* spill) : k_(k), capacity_(capacity) {
    extern __shared__ Neighbour shared_entries[];
    __shared__ unsigned shared_count;
    entries_ = spill != nullptr ? spill + blockIdx.x * capacity : shared_entries;
    count_ = &shared_count;
    __syncthreads();
    if (threadIdx.x == 0) shared_count = 0;
    __syncthreads();
  }

  // From other blocks too, hence past the L1 cache.
  __device__ void offer_results(const Neighbour* results, int64_t count) {
    for (int64_t first = 0; first < count; first += kRound) {
      for (int64_t i = first + threadIdx.x; i < smaller(count, first + kRound); i += blockDim.x) {
        const Neighbour* result = results + i;
        offer({__ldcg(&result->key), __ldcg(reinterpret_cast<const long long*>(&result->id))});
      }
      end_round();
    }
  }

  // One round: the rows row_at(0) to row_at(count - 1), for a count up to kRound.
  template <class Element, bool kByFours, class RowAt>
  __device__ void offer_rows(const ScanJob& job, int64_t query, int count, RowAt row_at) {
    const Element* values = job.queries.row<Element>(query);
    const int64_t dims = job.data.dims;
    for (int i = threadIdx.x / kRowLanes; i - lane() / kRowLanes < count;
         i += blockDim.x / kRowLanes) {
      const int64_t row = row_at(min(i, count - 1));
      const int64_t id = job.id_of(row);
      const bool wanted = i < count && job.allow.allows(id);
      if (!__any_sync(kAllLanes, wanted)) continue;
      const Element* other = job.data.row<Element>(row);
      const double key =
          job.metric == GB_METRIC_L2   ? exact_key<GB_METRIC_L2, kByFours>(values, other, dims)
          : job.metric == GB_METRIC_IP ? exact_key<GB_METRIC_IP, kByFours>(values, other, dims)
                                       : exact_key<GB_METRIC_COSINE, kByFours>(values, other, dims);
      if (wanted && lane() % kRowLanes == 0) offer({key, id});
    }
    end_round();
  }

  __device__ void write(Neighbour* results) {
    const int64_t count = keep_best(*count_);
    for (int64_t i = threadIdx.x; i < k_; i += blockDim.x) {
      results[i] = i < count ? entries_[i] : Neighbour::none();
    }
  }

 private:
  __device__ void offer(const Neighbour& found) {
    if (knn::is_match(found.key) && found < worst_) entries_[atomicAdd(count_, 1)] = found;
  }

  __device__ void end_round() {
    __syncthreads();
    const int64_t count = *count_;
    __syncthreads();
    if (count + kRound > capacity_) keep_best(count);
  }

  // Each thread counts the entries before its own: two barriers, where a bitonic sort takes twenty.
  __device__ void sort_few(int count) {
    const Neighbour own = threadIdx.x < count ? entries_[threadIdx.x] : Neighbour::none();
    int place = 0;
    for (int i = 0; i < count && threadIdx.x < count; ++i) {
      place += i < threadIdx.x ? !(own < entries_[i]) : entries_[i] < own;
    }
    __syncthreads();
    if (threadIdx.x < count) entries_[place] = own;
    __syncthreads();
  }

  __device__ void sort_bitonic(int64_t count) {
    int64_t size = 1;
    while (size < count) size *= 2;
    for (int64_t i = count + threadIdx.x; i < size; i += blockDim.x)
      entries_[i] = Neighbour::none();
    __syncthreads();
    for (int64_t run = 2; run <= size; run *= 2) {
      for (int64_t gap = run / 2; gap > 0; gap /= 2) {
        for (int64_t pair = threadIdx.x; pair < size / 2; pair += blockDim.x) {
          const int64_t low = 2 * pair - (pair & (gap - 1));
          const Neighbour a = entries_[low];
          const Neighbour b = entries_[low + gap];
          if ((b < a) != ((low & run) == 0)) continue;
          entries_[low] = b;
          entries_[low + gap] = a;
        }
        __syncthreads();
      }
    }
  }

  __device__ int64_t keep_best(int64_t count) {
    count <= kBlock / 2 ? sort_few(static_cast<int>(count)) : sort_bitonic(count);
    if (count >= k_) worst_ = entries_[k_ - 1];
    count = smaller(count, k_);
    if (threadIdx.x == 0) *count_ = static_cast<unsigned>(count);
    __syncthreads();
    return count;
  }

  int64_t k_;
  int64_t capacity_;
  Neighbour* entries_;
  unsigned* count_;
  Neighbour worst_ = Neighbour::none();
};

template <class Element, bool kByFours>
__global__ void __launch_bounds__(kBlock, 4)
    rank_rows(const __grid_constant__ ScanJob job, Candidates candidates, QueryList overflowed,
              int64_t capacity) {
  wait_for_prior_grid();
  const int64_t query = blockIdx.x;
  const uint32_t count = candidates.counts[query];
  if (count > candidates.capacity) {
    if (threadIdx.x == 0) overflowed.add(query);
    return;
  }
  if (job.data.rows.row_bytes <= kShortRowBytes && threadIdx.x < count) {
    const uint32_t row = candidates.of(query)[threadIdx.x].row;
    for (int byte = 0; byte < job.data.rows.row_bytes; byte += 128)
      prefetch(job.data.rows.row(row) + byte);
    if (job.ids != nullptr) prefetch(job.ids + row);
  }
  TopK top(job.k, capacity, nullptr);
  top.offer_results(job.best + query * job.k, job.k);
  for (uint32_t first = 0; first < count; first += kRound) {
    top.offer_rows<Element, kByFours>(job, query, min(count - first, kRound),
                                      [&](int i) { return candidates.of(query)[first + i].row; });
  }
  top.write(job.best + query * job.k);
}

struct PlainMemory {
  int64_t capacity;
  Neighbour* spill;
  Neighbour* partials;  // k for each block
  uint32_t* finished;   // zeroed, one for each block
  int64_t* tally;
};

// With fewer queries than blocks, several blocks share a query, and the last to finish merges.
template <class Element, bool kByFours>
__global__ void __launch_bounds__(kBlock, 4)
    scan_rows(const __grid_constant__ ScanJob job, QueryList list, PlainMemory memory) {
  constexpr int64_t kLeastShareRows = 4 * kRound;
  wait_for_prior_grid();
  __shared__ bool merges;
  const int64_t queries = list.queries != nullptr ? *list.count : job.queries.count();
  if (queries == 0) return;
  if (thread_index() == 0) *memory.tally += queries;
  const knn::Lists& lists = job.lists;
  const int64_t most_rows = lists.count > 0 ? lists.most_rows : job.data.count();
  const int64_t shares = larger<int64_t>(
      smaller(gridDim.x / queries, most_rows / larger(kLeastShareRows, 4 * job.k)), 1);
  for (int64_t task = blockIdx.x; task < queries * shares; task += gridDim.x) {
    const int64_t place = task / shares;
    const int64_t query = list.queries != nullptr ? list.queries[place] : place;
    Neighbour* results = job.best + query * job.k;
    TopK top(job.k, memory.capacity, memory.spill);
    if (task % shares == 0) top.offer_results(results, job.k);
    for (int64_t probe = 0; probe < lists.per_query; ++probe) {
      const int64_t id = lists.count > 0 ? lists.probes[query * lists.per_query + probe].id : 0;
      if (id < 0) continue;
      const int64_t start = lists.count > 0 ? lists.starts[id] : 0;
      const int64_t size = lists.count > 0 ? lists.sizes[id] : job.data.count();
      for (int64_t first = (task + probe) % shares * kRound; first < size;
           first += shares * kRound) {
        top.offer_rows<Element, kByFours>(job, query, smaller<int64_t>(size - first, kRound),
                                          [&](int i) { return start + first + i; });
      }
    }
    top.write(shares == 1 ? results : memory.partials + task * job.k);
    if (shares == 1) continue;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) merges = atomicAdd(memory.finished + place, 1) == shares - 1;
    __syncthreads();
    if (!merges) return;
    __threadfence();
    TopK all(job.k, memory.capacity, memory.spill);
    all.offer_results(memory.partials + place * shares * job.k, shares * job.k);
    all.write(results);
  }
}

int64_t buffer_entries(int64_t k) { return int64_t{1} << bits_for(k + k / 2 + kRound); }

template <class Body>
void with_job_layout(const ScanJob& job, Body body) {
  with_layout(job.data.dtype, reads_by_fours(job.data) && reads_by_fours(job.queries), body);
}

}  // namespace

void rank_candidates(Gpu& gpu, const ScanJob& job, Candidates candidates, QueryList overflowed) {
  static_assert(kMostNarrowedK * 3 / 2 + kRound <= kMostSharedEntries);
  const int64_t capacity = buffer_entries(job.k);
  // Smaller blocks let a thousand queries run in one wave.
  const int threads = job.queries.count() > plain_blocks(gpu) ? kBlock / 2 : kBlock;
  const Grid grid{job.queries.count(), threads, capacity * int64_t{sizeof(Neighbour)}};
  with_job_layout(job, [&]<class Element>(Element, auto by_fours) {
    launch(gpu, rank_rows<Element, by_fours()>, grid, job, candidates, overflowed, capacity);
  });
}

void scan_plainly(Gpu& gpu, const ScanJob& job, QueryList queries, uint32_t* counters) {
  Arena& scratch = gpu.scratch();
  PlainMemory memory{buffer_entries(job.k)};
  const bool spills = memory.capacity > kMostSharedEntries;
  const int64_t block_bytes = (job.k + (spills ? memory.capacity : 0)) * sizeof(Neighbour);
  const int64_t blocks = std::clamp<int64_t>(
      std::min<int64_t>(512 << 20, scratch.room() / 2) / block_bytes, 1, plain_blocks(gpu));
  memory.spill = spills ? scratch.take<Neighbour>(blocks * memory.capacity) : nullptr;
  memory.partials = scratch.take<Neighbour>(blocks * job.k);
  memory.finished = counters;
  memory.tally = &gpu.counts().plain_scans;
  const Grid grid{blocks, kBlock, spills ? 0 : memory.capacity * int64_t{sizeof(Neighbour)}};
  with_job_layout(job, [&]<class Element>(Element, auto by_fours) {
    launch(gpu, scan_rows<Element, by_fours()>, grid, job, queries, memory);
  });
}

}  // namespace gb::cuda
