#pragma once

#include "io/read_plan.h"
#include "runtime/gpu.h"

namespace gb::cuda {

// out[i] = table[ids[i]]
GB_CUDA_FUNCTION(void gather(Gpu& gpu, const Rows& table, const Ids& ids, const Rows& out));

// Copies row i of `pieces` to `out + offsets[i]`. Each offset is a multiple of `offset_step`.
GB_CUDA_FUNCTION(void scatter(Stream stream, const Rows& pieces, const int64_t* offsets,
                              int64_t offset_step, char* out));

// The device memory of a features::DeviceCache. Empty slots and buckets hold -1.
struct CacheTable {
  Rows rows;
  int64_t* row_in;  // per slot
  int32_t* buckets;
  int64_t bucket_count;
  uint8_t* visited;
};

// Distinct rows, no more than the cache holds, for the slots from `hand` on.
struct Admission {
  const io::Want* wants;
  int64_t count;
  int64_t hand;
  bool visited;
  int32_t* slots;  // scratch, one per row
};

// Counts cache_misses.
GB_CUDA_FUNCTION(void look_up(Gpu& gpu, const CacheTable& table, const Ids& ids, int64_t id_limit,
                              int32_t* slots, io::Want* missed));
GB_CUDA_FUNCTION(void gather_hits(Gpu& gpu, const CacheTable& table, const int32_t* slots,
                                  const Rows& out));
// Counts cache_rows_added: the slots used for the first time.
GB_CUDA_FUNCTION(void admit(Gpu& gpu, const CacheTable& table, const Admission& offer,
                            const Rows& from));
GB_CUDA_FUNCTION(void rebuild_buckets(Gpu& gpu, const CacheTable& table));

}  // namespace gb::cuda
