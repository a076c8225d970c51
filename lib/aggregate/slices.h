// Runs of neighbouring values of a row, as floats. A GPU thread holds four, and a CPU as much of a
// head as it can. No value meets its neighbours, so the results are the same.
#pragma once

#include <cmath>

#include "runtime/array.h"
#include "runtime/floats.h"

namespace gb::aggregate {

// The room in a CPU's slice, whose size is known only at run time. Compilers vectorise loops of
// such a size more surely than short ones.
constexpr int kLong = 256;

template <int N>
struct Slice {
  float at[N];

  GB_HD float operator[](int i) const { return at[i]; }
};

// Where a slice lies in its row. It never spans two heads.
struct Place {
  int64_t first;
  int64_t head = 0;
  int long_size = 0;

  template <int N>
  GB_HD int size() const {
    return N == kLong ? long_size : N;
  }

  template <int N>
  GB_HD void fill(Slice<N>& slice, float value) const {
    for (int i = 0; i < size<N>(); ++i) slice.at[i] = value;
  }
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

  // A GPU reads the slice now. A CPU reads each value where it is used, which spares it a copy.
  template <int N>
  GB_HD auto load(int64_t i, int64_t first) const {
#ifdef __CUDA_ARCH__
    return *reinterpret_cast<const Packed<N>*>(row(i) + first);
#else
    return InPlace{row(i) + first};
#endif
  }

  template <int N>
  GB_HD void store(int64_t i, Place place, const Slice<N>& slice) const {
#ifdef __CUDA_ARCH__
    Packed<N> packed;
    for (int k = 0; k < place.size<N>(); ++k) narrow(slice.at[k], packed.at[k]);
    *reinterpret_cast<Packed<N>*>(row(i) + place.first) = packed;
#else
    Element* to = row(i) + place.first;
    for (int k = 0; k < place.size<N>(); ++k) narrow(slice.at[k], to[k]);
#endif
  }

 private:
  template <int N>
  struct alignas(N * sizeof(Element)) Packed {
    Element at[N];

    GB_HD float operator[](int i) const { return widen(at[i]); }
  };

  struct InPlace {
    const Element* at;

    GB_HD float operator[](int i) const { return widen(at[i]); }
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
