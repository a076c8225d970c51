// The element-wise steps of an aggregation's backward pass.
#pragma once

#include "aggregate/reductions.h"

namespace gb::aggregate {

// Notes each edge's column, and its source as a label to sort by. An edge outside all columns gets
// one past the last of each.
struct LabelEdge {
  Csc graph;
  int32_t* columns;
  uint32_t* sources;

  template <class Faults>
  GB_HD void inside(int64_t column, int64_t e, int64_t /*lane*/, const Faults& faults) const {
    const int64_t source = graph.indices[e];
    if (!graph.check_neighbour(e, source, faults)) return outside(e, 0);
    columns[e] = static_cast<int32_t>(column);
    sources[e] = static_cast<uint32_t>(source);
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
  Table<Element> x;
  Table<Element> out_grad;
  Peaks peaks;  // absent unless the reduction is a maximum
  Table<float> weights_grad;

  struct Edge {
    int64_t source;
    int64_t column;
    float weight;
  };

  template <int N>
  GB_HD void add(const Edge& edge, int64_t first, float* sums) const {
    const Slice<N> row = x.template load<N>(edge.source, first);
    const Slice<N> gradient = peaks.values.present()
                                  ? peaks.gradient(edge.column, first, edge.weight, row)
                                  : out_grad.template load<N>(edge.column, first);
    for (int i = 0; i < N; ++i) sums[i] = fmaf(gradient.at[i], row.at[i], sums[i]);
  }

  GB_HD float product(const Edge& edge, int64_t first) const {
    float sums[kSums] = {};
    const int64_t end = first + shape.per_head;
#ifdef __CUDA_ARCH__
    for (; shape.by_fours && first + kSums <= end; first += kSums) {
      add<4>(edge, first, sums);
      add<4>(edge, first + 4, sums + 4);
    }
#else
    for (; first + kSums <= end; first += kSums) add<kSums>(edge, first, sums);
#endif
    for (; first < end; first += kSums) {
      for (int i = 0; i < kSums; ++i) {
        if (first + i < end) add<1>(edge, first + i, sums + i);
      }
    }
    return ((sums[0] + sums[4]) + (sums[1] + sums[5])) +
           ((sums[2] + sums[6]) + (sums[3] + sums[7]));
  }

  GB_HD void operator()(int64_t item) const {
    const int64_t e = item / shape.heads;
    const int64_t head = item - e * shape.heads;
    const Edge edge{graph.indices[e], columns[e], weights.of(e, head)};
    const bool counts =
        in_range(edge.column, graph.num_dst) && in_range(edge.source, graph.num_src);
    narrow(counts ? product(edge, head * shape.per_head) / divisor(graph, edge.column, mean) : 0.0F,
           weights_grad.row(e)[head]);
  }
};

}  // namespace gb::aggregate
