// The passes of a tensor-core search, and the memory that they share.
#pragma once

#include "cuda/knn/bounds.cuh"
#include "runtime/gpu.h"

namespace gb::cuda {

constexpr int kTileRows = 128;
constexpr int kWideQueries = 128;   // per block, where many queries share their rows
constexpr int kNarrowQueries = 32;  // where few do, and memory bounds the pass
constexpr int kScoreAlignment = 8;  // a list's scores start on a 32-byte sector
constexpr int kListPieceTiles = 8;  // longer lists are shared between blocks

struct Operands {
  Bounds bounds;
  gb_dtype dtype;
  Rows rows;
  const float* norms;
  Rows queries;
  QueryTerms* terms;
};

// Without lists, tile t of a search is tile t * step % count of the rows.
struct TileOrder {
  int64_t count;
  int64_t step;

  __device__ int64_t operator[](int64_t t) const { return t * step % count; }
};

// The (query, probe) pairs of a search with lists, ordered by list.
struct Pairing {
  // Per list, and at the end: the blocks' items before it << 32 | the pairs before it.
  const int64_t* offsets;
  const int32_t* pairs;
  // Per query, for each probe and at the end: where its scores start.
  const int32_t* score_starts;
};

// What one pass covers: tiles [first_tile, end_tile) for all queries, or else all pairs.
struct Coverage {
  bool wide;
  TileOrder order;
  int64_t first_tile;
  int64_t end_tile;
  knn::Lists lists;
  Pairing pairing;
};

// An upper bound for each row that a query meets, in the order of the pass.
struct Scores {
  float* values;
  int64_t stride;
};

struct alignas(8) Candidate {
  uint32_t row;
  float upper;
};

// A count above the capacity means that the query must be searched without tensor cores.
struct Candidates {
  Candidate* entries;
  uint32_t* counts;
  uint32_t capacity;

  __device__ Candidate* of(int64_t query) const { return entries + query * capacity; }
};

// A list of queries that grows on the device.
struct QueryList {
  int32_t* queries;  // null stands for all
  uint32_t* count;

  __device__ void add(int64_t query) const {
    queries[atomicAdd(count, 1)] = static_cast<int32_t>(query);
  }
};

// tensor_scan.cu
void write_scores(Gpu& gpu, const Operands& operands, const Coverage& coverage, Scores scores);
void append_survivors(Gpu& gpu, const Operands& operands, const Coverage& coverage,
                      Candidates candidates);
void find_nearest(Gpu& gpu, const Operands& operands, bool exact, uint32_t* labels,
                  QueryList doubtful);

// narrow.cu: raise each query's threshold, and keep as its candidates what still reaches it.
constexpr int64_t kMostNarrowedK = 1024;
void narrow_scores(Gpu& gpu, const Operands& operands, const Coverage& coverage, Scores scores,
                   Candidates candidates, int64_t k);
void narrow_candidates(Gpu& gpu, const Operands& operands, Candidates candidates, int64_t k);

// exact.cu: merge into job.best by exact distance.
void rank_candidates(Gpu& gpu, const knn::ScanJob& job, Candidates candidates,
                     QueryList overflowed);
void scan_plainly(Gpu& gpu, const knn::ScanJob& job, QueryList queries);

}  // namespace gb::cuda
