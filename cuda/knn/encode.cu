// Takes vectors apart as bounds.cuh says, and makes their codes. Memory bandwidth bounds it: a row
// is read up to three times, but only once from beyond the caches.
#include <cuda_fp16.h>

#include "cuda/knn/elements.cuh"
#include "cuda/knn/knn.h"
#include "cuda/knn/passes.cuh"

namespace gb::cuda {
namespace {

constexpr int64_t kMostTensorDims = 32768;  // beyond it, int32 sums of bytes could overflow
constexpr float kLongest = 0x1p36F;         // the terms of a bound then stay within float32

// A row has some lanes of a warp, or a whole block.
__device__ float3 sum_over_row(float3 own, int row_lanes) {
  for (int step = min(row_lanes, kWarp) / 2; step > 0; step /= 2) {
    own.x += __shfl_xor_sync(kAllLanes, own.x, step);
    own.y += __shfl_xor_sync(kAllLanes, own.y, step);
    own.z += __shfl_xor_sync(kAllLanes, own.z, step);
  }
  if (row_lanes <= kWarp) return own;
  __shared__ float3 by_warp[kBlock / kWarp];
  __syncthreads();
  if (lane() == 0) by_warp[threadIdx.x / kWarp] = own;
  __syncthreads();
  float3 all{};
  for (const float3& sums : by_warp) all = {all.x + sums.x, all.y + sums.y, all.z + sums.z};
  return all;
}

// One thread's share of a row. All threads of the row call each method.
template <class Element, bool kByFours>
struct RowShare {
  static constexpr bool kRecoded = !std::is_integral_v<Element> && !std::is_same_v<Element, Half>;
  // Tensor cores align an fp16 subnormal as if it were the least normal number.
  static constexpr float kShortest = std::is_same_v<Element, Half> ? 0x1p-14F : 1 / kLongest;

  const Element* values;
  const float* centre;
  int dims;
  int lanes;

  __device__ int first() const { return static_cast<int>(threadIdx.x % lanes) * 4; }
  __device__ Four<float> centre_at(int at) const {
    return kRecoded ? load_four<kByFours>(centre, at, dims) : Four<float>{};
  }

  // Sums what add(sums, value, centre's value) adds.
  template <class Add>
  __device__ float3 sum(Add add) const {
    float3 sums{};
#pragma unroll 4
    for (int at = first(); at < dims; at += 4 * lanes) {
      const Four<Element> four = load_four<kByFours>(values, at, dims);
      const Four<float> of_centre = centre_at(at);
      for (int i = 0; i < 4; ++i) add(sums, knn::value_of(four.at[i]), of_centre.at[i]);
    }
    return sum_over_row(sums, lanes);
  }

  template <class Value>
  static __device__ Value rest(Value value, float scale, float shared) {
    return fma(value, Value{scale}, Value{-shared});
  }

  // Of scale * row - share * centre, with `allowance` added to its norm.
  __device__ Parts measure(float scale, float share, float allowance = 0) const {
    const float3 sums = sum([&](float3& to, auto value, float of_centre) {
      const auto exact = rest(value, scale, share * of_centre);
      const auto rounded = static_cast<float>(exact);
      to.x = fmaf(rounded, rounded, to.x);
      // This tells zeros from underflow, or is NaN.
      if constexpr (std::is_same_v<Element, double>) {
        to.y += static_cast<float>(value * 0 + (exact != 0));
      } else {
        to.y += fmaf(value, 0, fabsf(exact));
      }
      to.z = fmaf(rounded, of_centre, to.z);
    });
    const float norm = sqrtf(sums.x) + allowance;
    const bool tame = norm >= kShortest && norm <= kLongest;
    return {tame ? norm : sums.y + allowance > 0 ? INFINITY : sums.y, share, 0, sums.z};
  }

  // Also sets what the row is multiplied by before it loses its share of the centre.
  __device__ Parts take_apart(gb_metric metric, const Bounds& bounds, bool is_query,
                              float& scale) const {
    float length = 1;
    float share = 1;
    float centre_length = 0;
    if (kRecoded && metric == GB_METRIC_COSINE) {
      length = measure(1, 0).norm;
    } else if (kRecoded && metric == GB_METRIC_IP && is_query) {
      const float3 sums = sum([](float3& to, auto value, float of_centre) {
        to.x = fmaf(static_cast<float>(value), of_centre, to.x);
        to.y = fmaf(of_centre, of_centre, to.y);
      });
      centre_length = sqrtf(sums.y);
      share = sums.x / sums.y;
      if (!(centre_length >= kShortest && centre_length <= kLongest &&
            fabsf(share) * centre_length <= kLongest)) {
        share = 0;
      }
    }
    scale = length > 0 ? 1 / length : 0;
    Parts parts =
        measure(scale, share, share != 0 ? bounds.allowance(fabsf(share) * centre_length) : 0);
    parts.centre_length = centre_length;
    parts.is_zero = length == 0;
    if (!isfinite(length)) parts.norm = length;
    return parts;
  }

  // Padded with zeros to 16 bytes.
  __device__ void write_code(const Parts& parts, float scale, char* code) const {
    const bool tame = parts.norm > 0 && isfinite(parts.norm);
    const float to_length = kCodeLength / parts.norm;
    const auto padded_dims = static_cast<int>(round_up(dims, kRecoded ? 8 : 16 / sizeof(Element)));
#pragma unroll 4
    for (int at = first(); at < padded_dims; at += 4 * lanes) {
      const Four<Element> four = load_four<kByFours>(values, at, dims);
      if constexpr (kRecoded) {
        const Four<float> of_centre = centre_at(at);
        Four<__half> halves;
        for (int i = 0; i < 4; ++i) {
          const auto exact = rest(knn::value_of(four.at[i]), scale, parts.share * of_centre.at[i]);
          halves.at[i] = __float2half_rn(tame ? static_cast<float>(exact) * to_length : 0);
        }
        reinterpret_cast<Four<__half>*>(code)[at / 4] = halves;
      } else {
        reinterpret_cast<Four<Element>*>(code)[at / 4] = four;
      }
    }
  }
};

// Of queries if `start` has terms, and otherwise of rows.
template <class Element, bool kByFours>
__global__ void __launch_bounds__(kBlock, resident_blocks(kBlock, sizeof(Element) < 8 ? 6 : 4))
    encode_rows(knn::Vectors data, knn::Codes codes, Ids chosen, int row_lanes, Start start) {
  wait_for_prior_grid();
  for (int64_t i = thread_index(); i < start.counter_count; i += thread_count())
    start.counters[i] = 0;
  const int64_t index = thread_index() / row_lanes;
  const bool active = index < chosen.count;
  const int64_t row = active ? chosen.or_position(index) : 0;
  const RowShare<Element, kByFours> own{data.row<Element>(row), codes.centre,
                                        active ? static_cast<int>(data.dims) : 0, row_lanes};
  float scale = 1;
  const Parts parts = own.take_apart(codes.metric, start.bounds, start.terms != nullptr, scale);
  if (active && own.first() == 0) {
    if (start.terms != nullptr) start.terms[row] = start.bounds.query(parts);
    if (start.candidate_counts != nullptr) start.candidate_counts[row] = 0;
    if (start.terms == nullptr) codes.measures[row] = start.bounds.measure(parts);
  }
  if (codes.rows.data != data.rows.data) own.write_code(parts, scale, codes.rows.row(row));
}

void encode_with(Gpu& gpu, const knn::Vectors& data, const knn::Codes& codes, const Ids& chosen,
                 const Start& start) {
  const int row_lanes = data.dims > 2048 ? kBlock : data.dims > 512 ? kWarp : kRowLanes;
  with_layout(data.dtype, reads_by_fours(data), [&]<class Element>(Element, auto by_fours) {
    launch(gpu, encode_rows<Element, by_fours()>, {ceil_div(chosen.count * row_lanes, kBlock)},
           data, codes, chosen, row_lanes, start);
  });
}

}  // namespace

bool can_use_tensor_cores(const knn::Vectors& data) {
  return data.dims <= kMostTensorDims && data.count() <= INT32_MAX;
}

void encode(Gpu& gpu, const knn::Vectors& data, const knn::Codes& codes, const Ids& rows) {
  encode_with(gpu, data, codes, rows.present() ? rows : Ids{nullptr, data.count()},
              {Bounds(codes.metric, data, gpu.traits())});
}

void encode_queries(Gpu& gpu, const knn::Vectors& queries, const knn::Codes& codes,
                    const Start& start) {
  encode_with(gpu, queries, codes, {nullptr, queries.count()}, start);
}

}  // namespace gb::cuda
