// Sums and maxima of neighbours' rows, as reductions for reduce.h. A product is added only through
// fmaf, so that no compiler has a choice in how to round it.
#pragma once

#include "aggregate/ends.h"
#include "aggregate/reduce.h"
#include "runtime/backend.h"

namespace gb::aggregate {

// The sources and weights of a graph's edges.
struct Neighbours {
  Ids indices;
  int64_t num_src;  // at least 1, if any column has an edge
  Weights weights;

  // Calls add(source, weight) for each edge. A bad id reads row 0 with the weight NaN, and is
  // reported after the loop, which thus has no branch to hold its loads back.
  template <class Faults, class Add>
  GB_HD void walk(const Chunk& chunk, Place place, const Faults& faults, Add add) const {
    bool all_valid = true;
    GB_UNROLL_EDGES
    for (int64_t e = chunk.begin; e < chunk.end; ++e) {
      const int64_t source = indices[e];
      const float weight = weights.of(e, place.head);
      const bool valid = in_range(source, num_src);
      all_valid &= valid;
      add(valid ? source : 0, valid ? weight : kNaN);
    }
    if (all_valid) return;
    int64_t e = chunk.begin;
    while (e + 1 < chunk.end && in_range(indices[e], num_src)) ++e;
    faults.raise({FaultKind::kNeighbourRange, e, indices[e], num_src});
  }

  template <class From>
  GB_INLINED void prefetch(int64_t edge, const From& rows, int64_t width) const {
    if (const int64_t source = indices[edge]; in_range(source, num_src))
      prefetch_row(reinterpret_cast<char*>(rows.row(source)), width * sizeof(*rows.row(0)) + 63);
  }
};

// The start and merge of anything that is summed.
struct Summed {
  static constexpr int kValues = 1;

  template <int N>
  static GB_HD void start(Slice<N>* sum, Place place) {
    place.fill(*sum, 0);
  }

  template <int N>
  static GB_HD void merge(Slice<N>* sum, const Slice<N>* later, Place place) {
    for (int i = 0; i < place.size<N>(); ++i) sum->at[i] += later->at[i];
  }
};

template <class From, class To>
struct WeightedSum : Summed {
  Neighbours neighbours;
  From x;
  To out;
  bool mean;

  GB_INLINED void prefetch(int64_t edge, int64_t width) const {
    neighbours.prefetch(edge, x, width);
  }

  template <int N, class Faults>
  GB_HD void fold(Slice<N>* sum, const Chunk& chunk, Place place, const Faults& faults) const {
    // A floor would cost a CPU a fifth of its time on rows that are in its cache.
    if constexpr (N == kLong && requires { x.floor; }) {
      if (x.floor == -kInfinity) return add(x.rows, sum, chunk, place, faults);
    }
    add(x, sum, chunk, place, faults);
  }

  template <class Reader, int N, class Faults>
  GB_HD void add(const Reader& rows, Slice<N>* sum, const Chunk& chunk, Place place,
                 const Faults& faults) const {
    neighbours.walk(chunk, place, faults, [&](int64_t source, float weight) GB_INLINED {
      const auto row = rows.template load<N>(source, place.first);
      for (int i = 0; i < place.size<N>(); ++i) sum->at[i] = fmaf(weight, row[i], sum->at[i]);
    });
  }

  template <int N>
  GB_HD void finish(Slice<N>* sum, const Chunk& chunk, Place place) const {
    if (mean && chunk.whole.size > 1) {
      for (int i = 0; i < place.size<N>(); ++i) sum->at[i] /= static_cast<float>(chunk.whole.size);
    }
    out.store(chunk.column, place, *sum);
  }
};

template <class Element>
using Sum = WeightedSum<Input<Element>, Output<Element>>;
// Runs over the transposed graph, whose columns are the rows of `x`.
template <class Element>
using SumGradient = WeightedSum<Table<Element>, InputGradient<Element>>;

// What the gradient of a maximum needs of each column: the maximum before it was rounded, and the
// share of the gradient that goes to each edge that reaches it.
struct Peaks {
  Table<float> values;
  Table<float> shares;

  // As in PyTorch, a maximum of NaN makes NaN of every edge's gradient.
  template <int N, class Row>
  GB_HD Slice<N> gradient(int64_t column, Place place, float weight, const Row& row) const {
    const auto peak = values.load<N>(column, place.first);
    const auto share = shares.load<N>(column, place.first);
    Slice<N> reached;
    for (int i = 0; i < place.size<N>(); ++i)
      reached.at[i] = weight * row[i] == peak[i] ? 1.0F : 0.0F;
    for (int i = 0; i < place.size<N>(); ++i) reached.at[i] *= share[i];
    return reached;
  }
};

// Its state is the maximum and the number of edges that reach it. It writes `out`, or else `peaks`.
template <class Element>
struct Maximum {
  static constexpr int kValues = 2;

  Neighbours neighbours;
  Input<Element> x;
  Output<Element> out;
  Table<Element> out_grad;
  Peaks peaks;

  GB_INLINED void prefetch(int64_t edge, int64_t width) const {
    neighbours.prefetch(edge, x, width);
  }

  template <int N>
  static GB_HD void start(Slice<N>* state, Place place) {
    place.fill(state[0], -kInfinity);
    place.fill(state[1], 0);
  }

  static GB_HD void offer(float& held, float& ties, float offered, float offered_ties) {
    ties = choose(offered > held, 0.0F, ties) + choose(offered >= held, offered_ties, 0.0F);
    held = choose(is_nan(offered), offered, choose(offered > held, offered, held));
  }

  template <int N>
  static GB_HD void merge(Slice<N>* state, const Slice<N>* later, Place place) {
    for (int i = 0; i < place.size<N>(); ++i)
      offer(state[0].at[i], state[1].at[i], later[0][i], later[1][i]);
  }

  template <int N, class Faults>
  GB_HD void fold(Slice<N>* state, const Chunk& chunk, Place place, const Faults& faults) const {
    neighbours.walk(chunk, place, faults, [&](int64_t source, float weight) GB_INLINED {
      const auto row = x.template load<N>(source, place.first);
      for (int i = 0; i < place.size<N>(); ++i)
        offer(state[0].at[i], state[1].at[i], weight * row[i], 1);
    });
  }

  template <int N>
  GB_HD void finish(Slice<N>* state, const Chunk& chunk, Place place) const {
    if (chunk.whole.size == 0) place.fill(state[0], 0);
    if (out.rows.present()) return out.store(chunk.column, place, state[0]);
    const auto gradient = out_grad.template load<N>(chunk.column, place.first);
    Slice<N> share;
    for (int i = 0; i < place.size<N>(); ++i)
      share.at[i] = choose(is_nan(state[0][i]), kNaN, state[1][i]);
    for (int i = 0; i < place.size<N>(); ++i) share.at[i] = gradient[i] / share[i];
    peaks.values.store(chunk.column, place, state[0]);
    peaks.shares.store(chunk.column, place, share);
  }
};

// It too runs over the transposed graph.
template <class Element>
struct MaximumGradient : Summed {
  Neighbours neighbours;
  Input<Element> x;
  Peaks peaks;
  InputGradient<Element> x_grad;

  GB_INLINED void prefetch(int64_t edge, int64_t width) const {
    neighbours.prefetch(edge, peaks.values, width);
    neighbours.prefetch(edge, peaks.shares, width);
  }

  template <int N, class Faults>
  GB_HD void fold(Slice<N>* sum, const Chunk& chunk, Place place, const Faults& faults) const {
    const auto own = x.template load<N>(chunk.column, place.first);
    neighbours.walk(chunk, place, faults, [&](int64_t column, float weight) GB_INLINED {
      const Slice<N> gradient = peaks.template gradient<N>(column, place, weight, own);
      for (int i = 0; i < place.size<N>(); ++i)
        sum->at[i] = fmaf(weight, gradient.at[i], sum->at[i]);
    });
  }

  template <int N>
  GB_HD void finish(Slice<N>* sum, const Chunk& chunk, Place place) const {
    x_grad.store(chunk.column, place, *sum);
  }
};

}  // namespace gb::aggregate
