// Makes codes and norms, bound by memory bandwidth. A row is read twice, the second time from
// cache.
#include <cuda_fp16.h>

#include "cuda/knn/bounds.cuh"
#include "cuda/knn/elements.cuh"
#include "cuda/knn/knn.h"

namespace gb::cuda {
namespace {

constexpr int64_t kMostTensorDims = 32768;  // beyond it, int32 sums of bytes could overflow
constexpr float kLongest = 0x1p36F;         // the terms of a bound then stay within float32

// Tensor cores align an fp16 subnormal as if it were the least normal number.
template <class Element>
constexpr float kShortest = std::is_same_v<Element, knn::Half> ? 0x1p-14F : 1 / kLongest;

template <class Element, bool kByFours>
__global__ void __launch_bounds__(kBlock)
    encode_rows(knn::Vectors data, knn::Codes codes, Ids chosen, int row_lanes) {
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
      const float value = knn::widen(four.at[i]);
      const float centred = value - centre.at[i];
      squares = fmaf(centred, centred, squares);
      magnitudes += fmaf(value, 0, fabsf(centred));
    }
  }
  for (int step = row_lanes / 2; step > 0; step /= 2) {
    squares += __shfl_xor_sync(kAllLanes, squares, step);
    magnitudes += __shfl_xor_sync(kAllLanes, magnitudes, step);
  }
  float norm = sqrtf(squares);
  const bool tame = norm >= kShortest<Element> && norm <= kLongest;
  if (!tame) norm = magnitudes > 0 ? INFINITY : magnitudes;
  if (active && first == 0) codes.norms[row] = norm;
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

// The architecture that the kernels were compiled for, which PTX can leave behind the GPU's own.
int compiled_architecture() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, encode_rows<float, true>), "load a kernel");
  return attributes.ptxVersion;
}

}  // namespace

bool can_use_tensor_cores(const Gpu&, const knn::Vectors& data) {
  return data.dims <= kMostTensorDims && data.count() <= INT32_MAX && compiled_architecture() >= 80;
}

void encode(Gpu& gpu, const knn::Vectors& data, const knn::Codes& codes, const Ids& rows) {
  const Ids chosen = rows.present() ? rows : Ids{nullptr, data.count()};
  const int row_lanes = data.dims > 512 ? kWarp : kRowLanes;
  with_layout(data.dtype, reads_by_fours(data), [&]<class Element>(Element, auto by_fours) {
    launch(gpu, encode_rows<Element, by_fours()>, {ceil_div(chosen.count * row_lanes, kBlock)},
           data, codes, chosen, row_lanes);
  });
}

}  // namespace gb::cuda
