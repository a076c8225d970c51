// Marks and arithmetic for code that both back ends compile.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define GB_HD __host__ __device__ __forceinline__
#define GB_INLINED
#else
#define GB_HD inline __attribute__((always_inline))
// For code that must take on its caller's vector instructions.
#define GB_INLINED __attribute__((always_inline))
#endif

namespace gb {

template <class T>
GB_HD constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
GB_HD constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

GB_HD constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
GB_HD constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }
GB_HD constexpr int64_t round_down(int64_t a, int64_t b) { return a / b * b; }

// One unsigned comparison also rules out negative ids.
GB_HD constexpr bool in_range(int64_t id, int64_t limit) {
  return static_cast<uint64_t>(id) < static_cast<uint64_t>(limit);
}

// Bits needed to tell apart the values in [0, count).
GB_HD constexpr int bits_for(int64_t count) {
  int bits = 0;
  while (bits < 63 && (int64_t{1} << bits) < count) ++bits;
  return bits;
}

}  // namespace gb
