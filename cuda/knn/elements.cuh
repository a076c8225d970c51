// Eight lanes share a row, each reading four neighbouring elements out of every 32.
#pragma once

#include "cuda/primitives/launch.cuh"
#include "knn/scan_job.h"

namespace gb::cuda {

constexpr int kRowLanes = knn::kPartialSums / 4;

template <class Element>
struct alignas(smaller<size_t>(4 * sizeof(Element), 16)) Four {
  Element at[4];
};

// Whether every group of four is whole and aligned.
inline bool reads_by_fours(const knn::Vectors& vectors) {
  const int64_t four_bytes = 4 * vectors.rows.row_bytes / vectors.dims;
  const auto address = reinterpret_cast<intptr_t>(vectors.rows.data);
  return vectors.dims % 4 == 0 && (address | vectors.rows.stride) % four_bytes == 0;
}

// Zeros stand for what lies past the row's end.
template <bool kByFours, class Element, class Index>
__device__ Four<Element> load_four(const Element* row, Index first, Index dims) {
  if constexpr (kByFours) {
    return first < dims ? *reinterpret_cast<const Four<Element>*>(row + first) : Four<Element>{};
  }
  Four<Element> four{};
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (first + i < dims) four.at[i] = row[first + i];
  }
  return four;
}

// Calls body(Element{}, std::bool_constant<by_fours>{}).
template <class Body>
void with_layout(gb_dtype dtype, bool by_fours, Body body) {
  knn::with_element(dtype, [&](auto element) {
    by_fours ? body(element, std::true_type{}) : body(element, std::false_type{});
  });
}

template <class Body>
void with_job_layout(const knn::ScanJob& job, Body body) {
  with_layout(job.data.dtype, reads_by_fours(job.data) && reads_by_fours(job.queries), body);
}

}  // namespace gb::cuda
