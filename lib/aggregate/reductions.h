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

  // Calls add(load(source, weight), weight, counts) for each edge. A bad id reads row 0 with the
  // weight NaN, and is reported after the loop, which thus has no branch to hold its loads back.
  //
  // A GPU thread starts the loads of kRows edges before it waits for any. The last group is filled
  // with repeats that do not count: sampled columns are so short that a loop for the rest, with a
  // wait for each, would take most of the time.
  template <int kRows, class Faults, class Load, class Add>
  GB_HD void walk(const Chunk& chunk, Place place, const Faults& faults, Load load, Add add) const {
    bool all_valid = true;
    const auto look_up = [&](int64_t e, int64_t& source, float& weight) GB_INLINED {
      const int64_t id = indices[e];
      const float given = weights.of(e, place.head);
      const bool valid = in_range(id, num_src);
      all_valid &= valid;
      source = valid ? id : 0;
      weight = valid ? given : kNaN;
    };
    int64_t source[kRows];
    float weight[kRows];
#ifdef __CUDA_ARCH__
    const auto count = static_cast<int>(chunk.end - chunk.begin);
#pragma unroll 1
    for (int done = 0; done < count; done += kRows) {
      decltype(load(0, 0)) rows[kRows];
      for (int k = 0; k < kRows; ++k)
        look_up(chunk.begin + smaller(done + k, count - 1), source[k], weight[k]);
      for (int k = 0; k < kRows; ++k) rows[k] = load(source[k], weight[k]);
      for (int k = 0; k < kRows; ++k) add(rows[k], weight[k], done + k < count);
    }
#else
    for (int64_t e = chunk.begin; e < chunk.end; ++e) {
      look_up(e, *source, *weight);
      add(load(*source, *weight), *weight, true);
    }
#endif
    if (all_valid) return;
    int64_t e = chunk.begin;
    while (e + 1 < chunk.end && in_range(indices[e], num_src)) ++e;
    faults.raise({FaultKind::kNeighbourRange, e, indices[e], num_src});
  }

  template <class From>
  GB_INLINED void prefetch(int64_t edge, const From& rows, int64_t width) const {
    const int64_t source = indices[edge];
    if (!in_range(source, num_src)) return;
    const auto* row = reinterpret_cast<const char*>(rows.row(source));
    const int64_t bytes = width * sizeof(*rows.row(0));
    // The second level has room for more misses at once, which a column of long rows needs.
    if (bytes > 256) return prefetch_row<false>(row, bytes + 63);
    prefetch_row(row, bytes + 63);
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

  // The `add` of a walk.
  template <int N>
  static GB_HD auto adding_to(Slice<N>* sum, Place place) {
    return [=](const auto& row, float weight, bool counts) GB_INLINED {
      for (int i = 0; i < place.size<N>(); ++i)
        sum->at[i] = counts ? fmaf(weight, row[i], sum->at[i]) : sum->at[i];
    };
  }
};

// The `load` of a walk.
template <int N, class From>
GB_HD auto loading_from(const From& rows, Place place) {
  return [&rows, place](int64_t source, float /*weight*/)
             GB_INLINED { return rows.template load<N>(source, place.first); };
}

// The rows that a thread has in flight. Most columns of a batch's transpose have one edge.
constexpr int kForwardRows = 4;
constexpr int kBackwardRows = 2;

template <class From, class To, int kRows>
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
    const auto add = [&](const auto& rows) GB_INLINED {
      neighbours.walk<kRows>(chunk, place, faults, loading_from<N>(rows, place),
                             adding_to(sum, place));
    };
    // A floor would cost a CPU a fifth of its time on rows that are in its cache.
    if constexpr (N == kLong && requires { x.floor; }) {
      if (x.floor == -kInfinity) return add(x.rows);
    }
    add(x);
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
using Sum = WeightedSum<Input<Element>, Output<Element>, kForwardRows>;
// Runs over the transposed graph, whose columns are the rows of `x`.
template <class Element>
using SumGradient = WeightedSum<Table<Element>, InputGradient<Element>, kBackwardRows>;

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
    const auto add = [&](const auto& row, float weight, bool counts) GB_INLINED {
      for (int i = 0; i < place.size<N>(); ++i)
        offer(state[0].at[i], state[1].at[i], weight * row[i], counts ? 1 : 0);
    };
    neighbours.walk<kForwardRows>(chunk, place, faults, loading_from<N>(x, place), add);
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
    const auto load = [&](int64_t column, float weight) GB_INLINED {
      return peaks.template gradient<N>(column, place, weight, own);
    };
    neighbours.walk<kBackwardRows>(chunk, place, faults, load, adding_to(sum, place));
  }

  template <int N>
  GB_HD void finish(Slice<N>* sum, const Chunk& chunk, Place place) const {
    x_grad.store(chunk.column, place, *sum);
  }
};

}  // namespace gb::aggregate
