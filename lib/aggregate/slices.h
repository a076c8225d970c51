// Runs of N neighbouring values of a row, as floats. A GPU thread holds four and a CPU up to 32,
// and since no value meets its neighbours, the results are the same.
#pragma once

#include <cmath>

#include "runtime/array.h"
#include "runtime/floats.h"

namespace gb::aggregate {

template <int N>
struct Slice {
  float at[N];

  static GB_HD Slice all(float value) {
    Slice slice;
    for (int i = 0; i < N; ++i) slice.at[i] = value;
    return slice;
  }
};

// Where a slice lies in its row. It never spans two heads.
struct Place {
  int64_t first;
  int64_t head;
};

// A GPU moves a slice in one access, so there it must be aligned to its size.
template <class Element>
struct Table {
  char* data = nullptr;
  int64_t stride = 0;

  Table() = default;
  explicit Table(const Rows& rows) : data(rows.data), stride(rows.stride) {}

  GB_HD bool present() const { return data != nullptr; }
  GB_HD Element* row(int64_t i) const { return reinterpret_cast<Element*>(data + i * stride); }

  template <int N>
  GB_HD Slice<N> load(int64_t i, int64_t first) const {
    Slice<N> slice;
#ifdef __CUDA_ARCH__
    const Packed<N> packed = *reinterpret_cast<const Packed<N>*>(row(i) + first);
    const Element* from = packed.at;
#else
    const Element* from = row(i) + first;
#endif
    for (int k = 0; k < N; ++k) slice.at[k] = widen(from[k]);
    return slice;
  }

  template <int N>
  GB_HD void store(int64_t i, int64_t first, const Slice<N>& slice) const {
#ifdef __CUDA_ARCH__
    Packed<N> packed;
    for (int k = 0; k < N; ++k) narrow(slice.at[k], packed.at[k]);
    *reinterpret_cast<Packed<N>*>(row(i) + first) = packed;
#else
    Element* to = row(i) + first;
    for (int k = 0; k < N; ++k) narrow(slice.at[k], to[k]);
#endif
  }

 private:
  template <int N>
  struct alignas(N * sizeof(Element)) Packed {
    Element at[N];
  };
};

// Without weights, each edge has the weight 1.
struct Weights : Table<float> {
  using Table::Table;

  GB_HD float of(int64_t edge, int64_t head) const { return present() ? row(edge)[head] : 1.0F; }
};

struct Shape {
  int64_t heads;
  int64_t per_head;
  bool by_fours = false;  // whether every array lets a GPU take four values at a time

  GB_HD int64_t width() const { return heads * per_head; }
};

}  // namespace gb::aggregate
