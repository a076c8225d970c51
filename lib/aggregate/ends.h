// The two ends of an aggregation: how it reads `x`, and how it writes its result or the gradient
// of `x`. What a layer does around it happens here, which spares a pass over the rows for each.
#pragma once

#include "aggregate/slices.h"

namespace gb::aggregate {

// Rows whose values are read as at least `floor`. NaN stays.
template <class Element>
struct Input {
  Table<Element> rows;
  float floor;

  template <class Row>
  struct Floored {
    Row row;
    float floor;

    GB_HD float operator[](int i) const {
      const float value = row[i];
      return floor > value ? floor : value;
    }
  };

  GB_HD Element* row(int64_t i) const { return rows.row(i); }

  template <int N>
  GB_HD auto load(int64_t i, int64_t first) const {
    auto slice = rows.template load<N>(i, first);
    return Floored<decltype(slice)>{slice, floor};
  }
};

template <class Element>
struct Output {
  Table<Element> rows;
  Input<Element> own;  // absent unless the rows are joined
  int64_t width;       // of `own`
  int64_t spare;       // the columns behind both

  template <int N>
  GB_HD void store(int64_t column, Place place, Slice<N>& slice) const {
    if (!own.rows.present()) return rows.store(column, place, slice);
    const auto given = own.template load<N>(column, place.first);
    rows.store(column, place, slice);
    for (int i = 0; i < place.size<N>(); ++i) slice.at[i] = given[i];
    rows.store(column, {width + place.first, 0, place.long_size}, slice);
    for (int64_t first = place.first; first < spare; first += width) {
      const auto size = static_cast<int>(smaller<int64_t>(place.long_size, spare - first));
      place.fill(slice, 0);
      if (first == 0) slice.at[0] = 1;
      rows.store(column, {2 * width + first, 0, size}, slice);
    }
  }
};

template <class Element>
struct InputGradient {
  Table<Element> rows;
  Table<Element> joined;  // the gradient of the first `joined_rows` as their columns' own
  int64_t joined_rows;
  Table<Element> rectified;  // `x`, if it was read through a ReLU

  template <int N>
  GB_HD void store(int64_t source, Place place, Slice<N>& slice) const {
    if (source < joined_rows) {
      const auto own = joined.template load<N>(source, place.first);
      for (int i = 0; i < place.size<N>(); ++i) slice.at[i] += own[i];
    }
    if (rectified.present()) {
      const auto x = rectified.template load<N>(source, place.first);
      for (int i = 0; i < place.size<N>(); ++i) slice.at[i] = choose(x[i] <= 0, 0.0F, slice[i]);
    }
    rows.store(source, place, slice);
  }
};

}  // namespace gb::aggregate
