// Plans a search. Tensor cores bound every distance; a first pass writes those bounds out and
// yields a threshold for each query. With lists, or with few rows, that pass covers everything.
// Otherwise it covers a scattered sample, and passes of growing length append only what reaches the
// threshold, which rises after each. What is left is ranked exactly. The host waits for none of
// this.
#include <cmath>

#include "cuda/knn/knn.h"
#include "cuda/knn/passes.cuh"
#include "cuda/primitives/scan.cuh"
#include "runtime/interrupt.h"

namespace gb::cuda {
namespace {

using knn::ScanJob;

constexpr int64_t kBatchesAhead = 16;
constexpr int64_t kBatchBytes = 1 << 30;
constexpr int64_t kLongRowBytes = 4096;  // ranking such a row costs more than ruling it out
constexpr int64_t kSampleRows = 8192;

// Zeroed by the launch that encodes the queries.
struct Counters {
  Counters(Gpu& gpu, const ScanJob& job)
      : count(1 + plain_blocks(gpu) + job.lists.count),
        listed(gpu.scratch().take<uint32_t>(count)),
        by_plain_block(listed + 1),
        by_list(by_plain_block + plain_blocks(gpu)) {}

  int64_t count;
  uint32_t* listed;  // the length of a QueryList
  uint32_t* by_plain_block;
  uint32_t* by_list;
};

Operands prepare_queries(Gpu& gpu, const ScanJob& job, const float* norms, Candidates candidates,
                         const Counters& counters) {
  const int64_t count = job.queries.count();
  const int64_t row_bytes = job.codes.rows.row_bytes;
  const int64_t stride = round_up(row_bytes, 16);
  const Rows codes{gpu.scratch().take<char>(count * stride), count, row_bytes, stride};
  const Operands operands{Bounds(job.metric, job.data, gpu.traits().has_warpgroups),
                          job.data.dtype,
                          job.codes.rows,
                          norms,
                          codes,
                          gpu.scratch().take<QueryTerms>(count)};
  encode_queries(gpu, job.queries, {job.codes.centre, nullptr, codes},
                 {operands, candidates, counters.listed, counters.count});
  return operands;
}

const float* allowed_norms(Gpu& gpu, const ScanJob& job) {
  if (job.allow.entries == nullptr) return job.codes.norms;
  float* norms = gpu.scratch().take<float>(job.data.count());
  for_each(gpu, job.data.count(), [=] __device__(int64_t row) {
    const int64_t id = job.id_of(row);
    norms[row] = id >= 0 && job.allow.allows(id) ? job.codes.norms[row] : NAN;
  });
  return norms;
}

// A warp per query places its probes' scores, and takes a rank among each list's queries.
__global__ void place_probes(knn::Lists lists, int64_t queries, int32_t* score_starts,
                             int32_t* ranks, uint32_t* list_queries) {
  wait_for_prior_grid();
  const int64_t query = warp_index();
  if (query >= queries) return;
  int32_t placed = 0;
  for (int64_t probe = lane(); probe - lane() <= lists.per_query; probe += kWarp) {
    const int64_t pair = query * lists.per_query + probe;
    const int64_t list = probe < lists.per_query ? lists.probes[pair].id : -1;
    const auto size =
        static_cast<int32_t>(list < 0 ? 0 : round_up(lists.sizes[list], kScoreAlignment));
    if (list >= 0) ranks[pair] = atomicAdd(list_queries + list, 1);
    const int32_t end = placed + warp_prefix_sum(size);
    if (probe <= lists.per_query) score_starts[pair + query] = end - size;
    placed = from_lane(end, kWarp - 1);
  }
}

Pairing pair_up(Gpu& gpu, const knn::Lists& lists, int64_t queries, int block_queries,
                uint32_t* list_queries) {
  Arena& scratch = gpu.scratch();
  const int64_t pair_count = queries * lists.per_query;
  auto* ranks = scratch.take<int32_t>(pair_count);
  auto* score_starts = scratch.take<int32_t>(pair_count + queries);
  auto* offsets = scratch.take<int64_t>(lists.count + 1);
  auto* pairs = scratch.take<int32_t>(pair_count);
  launch(gpu, place_probes, {ceil_div(queries * kWarp, kBlock)}, lists, queries, score_starts,
         ranks, list_queries);
  scan_sizes(gpu, {lists.count}, offsets, [=] __device__(int64_t list) {
    const int64_t pieces = ceil_div(lists.sizes[list], kListPieceTiles * kTileRows);
    return ceil_div(list_queries[list], block_queries) * pieces << 32 | list_queries[list];
  });
  for_each(gpu, pair_count, [=] __device__(int64_t pair) {
    const int64_t list = lists.probes[pair].id;
    if (list >= 0)
      pairs[static_cast<int32_t>(offsets[list]) + ranks[pair]] = static_cast<int32_t>(pair);
  });
  return {offsets, pairs, score_starts};
}

// The sizes of a search, which hold for every batch of its queries.
struct Plan {
  explicit Plan(const ScanJob& job) {
    const knn::Lists& lists = job.lists;
    tiles = ceil_div(job.data.count(), kTileRows);
    // A pass lets through about k rows for each time that it is longer than all before it.
    // Where appends would stall the tensor cores, more and shorter passes are cheaper.
    const int64_t most_growth = job.queries.count() > kNarrowQueries ? 7 : 16;
    scored_tiles = std::max(kSampleRows, 32 * job.k) / kTileRows;
    if (lists.count > 0 || tiles <= 2 * scored_tiles) scored_tiles = tiles;
    passes = static_cast<int>(std::ceil(std::log(ratio()) / std::log(most_growth)));
    score_stride = lists.count > 0 ? round_up(lists.most_rows, kScoreAlignment) +
                                         kScoreAlignment * lists.per_query
                                   : scored_tiles * kTileRows;
    // Sorted rows survive by whole tiles, about ten for each unit of growth at the worst.
    capacity = passes > 0 ? most_growth * std::max<int64_t>(10 * kTileRows, 4 * job.k)
                          : std::min(score_stride, std::max<int64_t>(2048, 8 * job.k));
    query_bytes =
        4 * score_stride + 8 * capacity + job.codes.rows.stride + 12 * lists.per_query + 64;
  }

  double ratio() const { return static_cast<double>(tiles) / static_cast<double>(scored_tiles); }

  int64_t end_tile(int pass) const {
    if (pass == passes) return tiles;
    return std::llround(static_cast<double>(scored_tiles) * std::pow(ratio(), 1.0 * pass / passes));
  }

  int64_t tiles;
  int64_t scored_tiles;
  int passes;  // after the first
  int64_t score_stride;
  int64_t capacity;
  int64_t query_bytes;
};

void search_batch(Gpu& gpu, const ScanJob& job, const Plan& plan, const float* norms) {
  Arena& scratch = gpu.scratch();
  const Arena::Scope scope(scratch);
  const int64_t queries = job.queries.count();
  const knn::Lists& lists = job.lists;
  const Candidates candidates{scratch.take<Candidate>(queries * plan.capacity),
                              scratch.take<uint32_t>(queries),
                              static_cast<uint32_t>(plan.capacity)};
  const Scores scores{scratch.take<float>(queries * plan.score_stride), plan.score_stride};
  const Counters counters(gpu, job);
  const QueryList overflowed{scratch.take<int32_t>(queries), counters.listed};
  const Operands operands = prepare_queries(gpu, job, norms, candidates, counters);

  // As if the queries' probes were spread evenly over the lists that they can reach.
  const int64_t sharing = lists.count > 0 ? queries * lists.per_query / lists.count : queries;
  Coverage coverage{sharing > 2 * kNarrowQueries,
                    {plan.tiles, knn::scattering_step(plan.tiles)},
                    0,
                    plan.scored_tiles,
                    lists};
  if (lists.count > 0) {
    coverage.pairing = pair_up(gpu, lists, queries, coverage.wide ? kWideQueries : kNarrowQueries,
                               counters.by_list);
  }
  write_scores(gpu, operands, coverage, scores);
  narrow_scores(gpu, operands, coverage, scores, candidates, job.k);
  for (int pass = 1; pass <= plan.passes; ++pass) {
    coverage.first_tile = std::exchange(coverage.end_tile, plan.end_tile(pass));
    append_survivors(gpu, operands, coverage, candidates);
    narrow_candidates(gpu, operands, candidates, job.k);
  }
  // Among so few, each candidate has a class of its own, and the threshold is as high as can be.
  if (plan.passes == 0 && job.data.rows.row_bytes >= kLongRowBytes)
    narrow_candidates(gpu, operands, candidates, job.k);
  rank_candidates(gpu, job, candidates, overflowed);
  scan_plainly(gpu, job, overflowed, counters.by_plain_block);
}

}  // namespace

void scan(Gpu& gpu, const ScanJob& job) {
  const Plan plan(job);
  if (job.codes.norms == nullptr || job.k > kMostNarrowedK || plan.score_stride > INT32_MAX) {
    const Counters counters(gpu, job);
    gpu.fill(counters.by_plain_block, 0, 4 * plain_blocks(gpu));
    return scan_plainly(gpu, job, {}, counters.by_plain_block);
  }
  const float* norms = allowed_norms(gpu, job);
  const int64_t queries = job.queries.count();
  const int64_t most = std::min(kBatchBytes, gpu.scratch().room() / 2) / plan.query_bytes;
  const int64_t batch = ceil_div(queries, ceil_div(queries, std::max<int64_t>(most, 1)));
  for (int64_t first = 0; first < queries; first += batch) {
    // Queued work cannot be interrupted, so a long search does not run far ahead.
    if (first / batch % kBatchesAhead == kBatchesAhead - 1) {
      gpu.wait();
      check_interrupt();
    }
    search_batch(gpu, job.for_queries(first, std::min(batch, queries - first)), plan, norms);
  }
}

Ids label(Gpu& gpu, const ScanJob& job, bool exact, uint32_t* labels) {
  const Counters counters(gpu, job);
  const QueryList doubtful{gpu.scratch().take<int32_t>(job.queries.count()), counters.listed};
  const Arena::Scope scope(gpu.scratch());
  find_nearest(gpu, prepare_queries(gpu, job, job.codes.norms, {}, counters),
               {exact, labels, doubtful});
  int64_t* count = &gpu.counts().doubtful_queries;
  for_each(gpu, 1, [=] __device__(int64_t) { *count = *doubtful.count; });
  gpu.wait();
  return ids_of(doubtful.queries, *count);
}

}  // namespace gb::cuda
