// The element-wise steps of an aggregation's backward pass.
#pragma once

#include "aggregate/reductions.h"

namespace gb::aggregate {

// Notes each edge's column, and its source as a label to sort by. An edge outside all columns gets
// one past the last of each, and a bad id one past the last source.
struct LabelEdge {
  Csc graph;
  int32_t* columns;
  uint32_t* sources;

  template <class Faults>
  GB_HD void inside(int64_t column, int64_t e, int64_t /*lane*/, const Faults& faults) const {
    const int64_t source = graph.indices[e];
    const bool valid = graph.check_neighbour(e, source, faults);
    columns[e] = static_cast<int32_t>(column);
    sources[e] = static_cast<uint32_t>(valid ? source : graph.num_src);
  }

  GB_HD void outside(int64_t e, int64_t /*lane*/) const {
    columns[e] = static_cast<int32_t>(graph.num_dst);
    sources[e] = static_cast<uint32_t>(graph.num_src);
  }
};

// What a column's sum is divided by.
GB_HD float divisor(const Csc& graph, int64_t column, bool mean) {
  return mean ? static_cast<float>(graph.indptr[column + 1] - graph.indptr[column]) : 1.0F;
}

// Writes the transposed graph's indices and weights. A mean's divisor goes into those weights.
struct TransposeEdge {
  Csc graph;
  const int32_t* columns;
  const uint32_t* order;
  Weights weights;
  int64_t heads;
  bool mean;
  int32_t* new_indices;
  Weights new_weights;

  GB_HD void operator()(int64_t slot) const {
    const int64_t e = order[slot];
    const int32_t column = new_indices[slot] = columns[e];
    if (!new_weights.present() || !in_range(column, graph.num_dst)) return;
    const float by = divisor(graph, column, mean);
    for (int64_t head = 0; head < heads; ++head)
      new_weights.row(slot)[head] = weights.of(e, head) / by;
  }
};

// An item is an edge and a head: the product of its source's row and its column's gradient. Value i
// goes into partial sum i % 8, which suits both a CPU's vector and a GPU's 32-byte sector.
template <class Element>
struct WeightGradient {
  static constexpr int kSums = 8;

  Csc graph;
  Shape shape;
  const int32_t* columns;
  Weights weights;
  bool mean;
  Input<Element> x;
  Table<Element> out_grad;
  Peaks peaks;  // absent unless the reduction is a maximum
  Table<float> weights_grad;

  struct Edge {
    int64_t source;
    int64_t column;
    float weight;
  };

  // Adds that slice's products to the sums, from the first on.
  template <int N>
  GB_HD void add(const Edge& edge, Place place, float* sums) const {
    const auto row = x.template load<N>(edge.source, place.first);
    const auto add_with = [&](const auto& gradient) GB_INLINED {
      const int size = place.size<N>();
      int i = 0;
      for (; i + kSums <= size; i += kSums) {
#ifndef __CUDACC__
#pragma GCC unroll 1  // Unrolled, it is not seen as one vector.
#endif
        for (int k = 0; k < kSums; ++k) sums[k] = fmaf(gradient[i + k], row[i + k], sums[k]);
      }
      for (int k = 0; i + k < size; ++k) sums[k] = fmaf(gradient[i + k], row[i + k], sums[k]);
    };
    if (!peaks.values.present())
      return add_with(out_grad.template load<N>(edge.column, place.first));
    add_with(peaks.template gradient<N>(edge.column, place, edge.weight, row));
  }

  GB_HD float product(const Edge& edge, int64_t first) const {
    float sums[kSums] = {};
    const int64_t end = first + shape.per_head;
#ifdef __CUDA_ARCH__
    for (; shape.by_fours && first < end; first += kSums) {
      add<4>(edge, {first}, sums);
      if (first + 4 < end) add<4>(edge, {first + 4}, sums + 4);
    }
    for (; first < end; first += kSums) {
#pragma unroll
      for (int i = 0; i < kSums; ++i) {
        if (first + i < end) add<1>(edge, {first + i}, sums + i);
      }
    }
#else
    for (; first < end; first += kLong)
      add<kLong>(edge, {first, 0, static_cast<int>(smaller<int64_t>(end - first, kLong))}, sums);
#endif
    return ((sums[0] + sums[4]) + (sums[1] + sums[5])) +
           ((sums[2] + sums[6]) + (sums[3] + sums[7]));
  }

  GB_HD void operator()(int64_t item) const {
    const int64_t e = item / shape.heads;
    const int64_t head = item - e * shape.heads;
    const Edge edge{graph.indices[e], columns[e], weights.of(e, head)};
    float gradient = 0;
    if (in_range(edge.column, graph.num_dst)) {
      gradient = in_range(edge.source, graph.num_src)
                     ? product(edge, head * shape.per_head) / divisor(graph, edge.column, mean)
                     : kNaN;
    }
    narrow(gradient, weights_grad.row(e)[head]);
  }
};

}  // namespace gb::aggregate
