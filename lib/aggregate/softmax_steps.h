// A softmax over each column's edges and its gradient. Each is a reduction by column and head, and
// then a visit to every edge.
#pragma once

#include "aggregate/reductions.h"

namespace gb::aggregate {

// e^x for x <= 0, within two units in the last place. The math libraries of the two back ends round
// differently. Results near the subnormals become zero.
GB_HD float exp_of_negative(float x) {
  constexpr float kRounder = 0x1.8p23F;  // adding it leaves a whole number in the low bits
  const float shifted = fmaf(x, 0x1.715476p0F, kRounder);
  const float twos = shifted - kRounder;
  const float rest = fmaf(twos, -0x1.7f7d1cp-20F, fmaf(twos, -0x1.62e4p-1F, x));
  float series = fmaf(1.0F / 5040, rest, 1.0F / 720);
  series = fmaf(fmaf(fmaf(series, rest, 1.0F / 120), rest, 1.0F / 24), rest, 1.0F / 6);
  series = fmaf(fmaf(fmaf(series, rest, 0.5F), rest, 1.0F), rest, 1.0F);
  const float power = series * float_of_bits((bits_of(shifted) + 127) << 23);
  return x < -86.0F ? 0.0F : power;
}

// Its state is the greatest score, and the sum of e^(score - greatest).
struct SoftmaxTotal {
  static constexpr int kValues = 2;

  Table<float> scores;
  Table<float> greatest;
  Table<float> totals;

  // A chunk of nothing but minus infinity must add zero to its column.
  static GB_HD float below(float score, float top) {
    return exp_of_negative(score - (top == -kInfinity ? 0.0F : top));
  }

  static GB_HD void start(Slice<1>* state, Place /*place*/) {
    state[0] = {-kInfinity};
    state[1] = {0};
  }

  template <class Faults>
  GB_HD void fold(Slice<1>* state, const Chunk& chunk, Place place, const Faults&) const {
    float& top = state[0].at[0];
    for (int64_t e = chunk.begin; e < chunk.end; ++e) top = larger(top, scores.row(e)[place.head]);
    for (int64_t e = chunk.begin; e < chunk.end; ++e)
      state[1].at[0] += below(scores.row(e)[place.head], top);
  }

  static GB_HD void merge(Slice<1>* state, const Slice<1>* later, Place /*place*/) {
    const float top = larger(state[0].at[0], later[0].at[0]);
    const float earlier = state[1].at[0] * below(state[0].at[0], top);
    state[1] = {fmaf(later[1].at[0], below(later[0].at[0], top), earlier)};
    state[0] = {top};
  }

  GB_HD void finish(Slice<1>* state, const Chunk& chunk, Place place) const {
    greatest.store(chunk.column, place, state[0]);
    totals.store(chunk.column, place, state[1]);
  }
};

struct WriteSoftmax {
  SoftmaxTotal of;
  Table<float> out;

  template <class Faults>
  GB_HD void inside(int64_t column, int64_t e, int64_t head, const Faults&) const {
    const float power = exp_of_negative(of.scores.row(e)[head] - of.greatest.row(column)[head]);
    narrow(power / of.totals.row(column)[head], out.row(e)[head]);
  }
  GB_HD void outside(int64_t e, int64_t head) const { out.row(e)[head] = 0; }
};

// The mean of a column's gradients, weighted by its softmax.
struct SoftmaxMean : Summed {
  Table<float> out;
  Table<float> out_grad;
  Table<float> means;

  template <class Faults>
  GB_HD void fold(Slice<1>* sum, const Chunk& chunk, Place place, const Faults&) const {
    for (int64_t e = chunk.begin; e < chunk.end; ++e)
      *sum = {fmaf(out.row(e)[place.head], out_grad.row(e)[place.head], sum->at[0])};
  }

  GB_HD void finish(Slice<1>* sum, const Chunk& chunk, Place place) const {
    means.store(chunk.column, place, *sum);
  }
};

struct WriteSoftmaxGradient {
  SoftmaxMean of;
  Table<float> scores_grad;

  template <class Faults>
  GB_HD void inside(int64_t column, int64_t e, int64_t head, const Faults&) const {
    const float above_mean = of.out_grad.row(e)[head] - of.means.row(column)[head];
    narrow(of.out.row(e)[head] * above_mean, scores_grad.row(e)[head]);
  }
  GB_HD void outside(int64_t e, int64_t head) const { scores_grad.row(e)[head] = 0; }
};

}  // namespace gb::aggregate
