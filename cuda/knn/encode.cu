// Makes codes and norms, bound by memory bandwidth. A row is read twice, the second time from
// cache.
#include <cuda_fp16.h>

#include "cuda/knn/elements.cuh"
#include "cuda/knn/knn.h"
#include "cuda/knn/passes.cuh"

namespace gb::cuda {
namespace {

constexpr int64_t kMostTensorDims = 32768;  // beyond it, int32 sums of bytes could overflow
constexpr float kLongest = 0x1p36F;         // the terms of a bound then stay within float32

// Tensor cores align an fp16 subnormal as if it were the least normal number.
template <class Element>
constexpr float kShortest = std::is_same_v<Element, Half> ? 0x1p-14F : 1 / kLongest;

// A row has some lanes of a warp, or a whole block.
__device__ float2 sum_over_row(float2 own, int row_lanes) {
  for (int step = min(row_lanes, kWarp) / 2; step > 0; step /= 2) {
    own.x += __shfl_xor_sync(kAllLanes, own.x, step);
    own.y += __shfl_xor_sync(kAllLanes, own.y, step);
  }
  if (row_lanes <= kWarp) return own;
  __shared__ float2 by_warp[kBlock / kWarp];
  if (lane() == 0) by_warp[threadIdx.x / kWarp] = own;
  __syncthreads();
  float2 all{};
  for (const float2& sums : by_warp) all = {all.x + sums.x, all.y + sums.y};
  return all;
}

struct KeepNorms {
  float* norms;

  __device__ void begin() const {}
  __device__ void operator()(int64_t row, float norm) const { norms[row] = norm; }
};

struct StartQueries {
  Start start;

  __device__ void begin() const {
    for (int64_t i = thread_index(); i < start.counter_count; i += thread_count())
      start.counters[i] = 0;
  }
  __device__ void operator()(int64_t query, float norm) const {
    const Candidates& candidates = start.candidates;
    start.operands.terms[query] = start.operands.bounds.query(norm);
    if (candidates.counts != nullptr)
      candidates.counts[query] = isinf(norm) ? candidates.capacity + 1 : 0;
  }
};

template <class Element, bool kByFours, class UseNorm>
__global__ void __launch_bounds__(kBlock)
    encode_rows(knn::Vectors data, knn::Codes codes, Ids chosen, int row_lanes, UseNorm use_norm) {
  wait_for_prior_grid();
  use_norm.begin();
  constexpr bool kRecoded = std::is_same_v<Element, float>;
  const int64_t index = thread_index() / row_lanes;
  const bool active = index < chosen.count;
  const int64_t row = active ? chosen.or_position(index) : 0;
  const int64_t dims = active ? data.dims : 0;
  const int first = static_cast<int>(threadIdx.x % row_lanes) * 4;
  const Element* values = data.row<Element>(row);
  const auto centre_at = [&](int64_t at) {
    return codes.centre != nullptr ? load_four<kByFours>(codes.centre, at, dims) : Four<float>{};
  };

  float squares = 0;
  float magnitudes = 0;  // tells zeros from underflow; NaN if an element is not finite
#pragma unroll 4
  for (int64_t at = first; at < dims; at += 4 * row_lanes) {
    const Four<Element> four = load_four<kByFours>(values, at, dims);
    const Four<float> centre = centre_at(at);
    for (int i = 0; i < 4; ++i) {
      const float value = widen(four.at[i]);
      const float centred = value - centre.at[i];
      squares = fmaf(centred, centred, squares);
      magnitudes += fmaf(value, 0, fabsf(centred));
    }
  }
  const float2 sums = sum_over_row({squares, magnitudes}, row_lanes);
  squares = sums.x;
  magnitudes = sums.y;
  float norm = sqrtf(squares);
  const bool tame = norm >= kShortest<Element> && norm <= kLongest;
  if (!tame) norm = magnitudes > 0 ? INFINITY : magnitudes;
  if (active && first == 0) use_norm(row, norm);
  if (codes.rows.data == data.rows.data) return;

  const float scale = kCodeLength / norm;
  const int64_t padded_dims = round_up(dims, kRecoded ? 8 : 16 / sizeof(Element));
#pragma unroll 4
  for (int64_t at = first; at < padded_dims; at += 4 * row_lanes) {
    const Four<Element> four = load_four<kByFours>(values, at, dims);
    if constexpr (kRecoded) {
      const Four<float> centre = centre_at(at);
      Four<__half> code;
      for (int i = 0; i < 4; ++i) {
        code.at[i] = __float2half_rn(tame ? (four.at[i] - centre.at[i]) * scale : 0);
      }
      reinterpret_cast<Four<__half>*>(codes.rows.row(row))[at / 4] = code;
    } else {
      reinterpret_cast<Four<Element>*>(codes.rows.row(row))[at / 4] = four;
    }
  }
}

template <class UseNorm>
void encode_with(Gpu& gpu, const knn::Vectors& data, const knn::Codes& codes, const Ids& chosen,
                 UseNorm use_norm) {
  const int row_lanes = data.dims > 2048 ? kBlock : data.dims > 512 ? kWarp : kRowLanes;
  with_layout(data.dtype, reads_by_fours(data), [&]<class Element>(Element, auto by_fours) {
    launch(gpu, encode_rows<Element, by_fours(), UseNorm>,
           {ceil_div(chosen.count * row_lanes, kBlock)}, data, codes, chosen, row_lanes, use_norm);
  });
}

}  // namespace

bool can_use_tensor_cores(const Gpu& gpu, const knn::Vectors& data) {
  return data.dims <= kMostTensorDims && data.count() <= INT32_MAX &&
         gpu.traits().code_architecture >= 80;
}

void encode(Gpu& gpu, const knn::Vectors& data, const knn::Codes& codes, const Ids& rows) {
  encode_with(gpu, data, codes, rows.present() ? rows : Ids{nullptr, data.count()},
              KeepNorms{codes.norms});
}

void encode_queries(Gpu& gpu, const knn::Vectors& queries, const knn::Codes& codes,
                    const Start& start) {
  encode_with(gpu, queries, codes, {nullptr, queries.count()}, StartQueries{start});
}

}  // namespace gb::cuda
