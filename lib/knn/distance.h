// The one definition of a distance. Element i goes into partial sum i % 32, in rising order, and
// the 32 sums are then added in pairs of neighbours. A GPU gives four of them to each of eight
// lanes, and a CPU keeps them in vectors: the roundings are the same.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "gbcore/knn.h"
#include "runtime/portable.h"

namespace gb::knn {

constexpr int kPartialSums = 32;
constexpr double kNoKey = std::numeric_limits<double>::infinity();

constexpr int64_t kMostDims = INT32_MAX;

inline bool is_metric(gb_metric metric) { return in_range(metric, GB_METRIC_COSINE + 1); }
inline bool is_element(gb_dtype dtype) {
  return dtype == GB_FLOAT32 || dtype == GB_FLOAT16 || dtype == GB_INT8 || dtype == GB_UINT8;
}

struct Half {
  uint16_t bits;
};

// Every element type widens to float exactly.
template <class Element>
GB_HD float widen(Element value) {
  return static_cast<float>(value);
}

GB_HD float widen(Half value) {
#ifdef __CUDA_ARCH__
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
#else
  const int32_t magnitude = value.bits & 0x7fff;
  const int32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 224 << 23 : 112 << 23);
  const auto subnormal = std::bit_cast<int32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  const int32_t is_subnormal = -static_cast<int32_t>(magnitude < 0x400);  // no branch, to vectorise
  const int32_t wide = (subnormal & is_subnormal) | (normal & ~is_subnormal);
  return std::bit_cast<float>(wide | (value.bits & 0x8000) << 16);
#endif
}

// Calls body(Element{}) for the dtype.
template <class Body>
decltype(auto) with_element(gb_dtype dtype, Body&& body) {
  switch (dtype) {
    case GB_FLOAT16: return body(Half{});
    case GB_INT8: return body(int8_t{});
    case GB_UINT8: return body(uint8_t{});
    default: return body(float{});
  }
}

// A key is a distance with smaller always nearer. It is finite exactly if both vectors are.
template <gb_metric kMetric>
struct Distance {
  // Cosine also sums each vector's squares.
  static constexpr int kTerms = kMetric == GB_METRIC_COSINE ? 3 : 1;

  static GB_HD double add(int term, double sum, double query, double row) {
    if (kMetric == GB_METRIC_L2) return fma(query - row, query - row, sum);
    return fma(term == 2 ? row : query, term == 1 ? query : row, sum);
  }

  static GB_HD double key(const double (&sums)[kTerms]) {
    if constexpr (kMetric == GB_METRIC_COSINE) {
      const double squares = sums[1] * sums[2];
      return squares == 0 ? 1 : 1 - sums[0] / sqrt(squares);
    }
    return kMetric == GB_METRIC_IP ? 0 - sums[0] : sums[0];
  }
};

GB_HD bool is_match(double key) { return fabs(key) < kNoKey; }

GB_HD double reported_distance(gb_metric metric, double key) {
  return metric == GB_METRIC_IP ? 0 - key : key;
}

struct alignas(16) Neighbour {
  double key;
  int64_t id;

  static GB_HD Neighbour none() { return {kNoKey, -1}; }

  GB_HD bool operator<(const Neighbour& other) const {
    return key < other.key || (key == other.key && id < other.id);
  }
};

}  // namespace gb::knn
