// The CPU sweep, included by sweep.cpp with GB_TARGET, kWidth, kRowsAtOnce and Coding set.
//
// Rough dot products rule rows out, and the few that are left get their exact distance. Queries lie
// across the vector lanes, so rows are read as they are stored. A row x is ruled out for a query q
// only if  q.x - bias(x) < threshold(q),  with both sides slackened by `epsilon`, which bounds the
// error of a float32 sum of `dims` products and of the coding, relative to |q| |x|:
//   l2      both centred     bias = (1 - e) |x|^2 / 2    threshold = ((1 - e) |q|^2 - worst) / 2
//   ip      q normalised     bias = -e |x|               threshold = -worst / |q|
//   cosine  both normalised  bias = -e                   threshold = 1 - worst
// A vector whose squares would leave float32's range is never ruled out.

#include "knn/exact_key_body.h"

using Lanes = float __attribute__((vector_size(4 * kWidth)));

template <class Element>
class Sweeper {
 public:
  GB_TARGET explicit Sweeper(const Sweep& sweep)
      : sweep_(sweep),
        job_(sweep.job),
        dims_(job_.data.dims),
        words_(Coding::words_for(dims_)),
        lanes_(round_up(sweep.queries, kWidth)),
        epsilon_(static_cast<float>(dims_ + 16) * 0x1p-23F + Coding::error(dims_)),
        rules_(reinterpret_cast<Rule*>(sweep.workspace)),
        thresholds_(reinterpret_cast<float*>(rules_ + lanes_)),
        query_units_(thresholds_ + lanes_),
        panel_(query_units_ + lanes_),
        rows_(panel_ + lanes_ * words_) {}

  GB_TARGET void run() {
    constexpr int64_t kBlockRows = 128 * kRowsAtOnce;
    pack_queries();
    const int64_t blocks = ceil_div(sweep_.row_end - sweep_.row_begin, kBlockRows);
    const int64_t step = scattering_step(blocks);
    for (int64_t visited = 0; visited < blocks; ++visited) {
      const int64_t begin = sweep_.row_begin + visited * step % blocks * kBlockRows;
      for (int64_t row = begin; row < std::min(begin + kBlockRows, sweep_.row_end); ++row) {
        if (job_.allow.entries == nullptr || job_.allow.allows(job_.id_of(row))) hold_row(row);
        if (held_ == kRowsAtOnce) score_held_rows();
      }
    }
    if (held_ > 0) score_held_rows();
  }

 private:
  // threshold = offset - slope * worst
  struct Rule {
    double offset;
    double slope;
  };

  // Writes the vector as centred floats, and returns the sum of their squares.
  GB_TARGET float centre(const Element* from, float* __restrict to) const {
    if (const float* centre = job_.codes.centre) {
      for (int64_t i = 0; i < dims_; ++i) to[i] = widen(from[i]) - centre[i];
    } else {
      for (int64_t i = 0; i < dims_; ++i) to[i] = widen(from[i]);
    }
    Lanes sums = {};
    int64_t i = 0;
    for (; i + kWidth <= dims_; i += kWidth) {
      Lanes values;
      std::memcpy(&values, to + i, sizeof values);
      sums += values * values;
    }
    float quarters[4] = {};
    for (int lane = 0; lane < kWidth; ++lane) quarters[lane % 4] += sums[lane];
    for (; i < dims_; ++i) quarters[0] += to[i] * to[i];
    return (quarters[0] + quarters[1]) + (quarters[2] + quarters[3]);
  }

  bool is_tame(float squares, bool normalised) const {
    return squares <= kMostSquares && (!normalised || squares >= kLeastSquares) && epsilon_ < 0.25F;
  }

  // Codes the vector in place, and returns what 1 in its code stands for.
  GB_TARGET float encode(float* values, float squares, bool tame) const {
    if (tame) return Coding::encode(values, dims_, squares + kLeastSquares);
    std::fill_n(values, words_, 0.0F);
    return 0;
  }

  GB_TARGET void pack_queries() {
    const bool l2 = job_.metric == GB_METRIC_L2;
    std::fill(panel_ + (lanes_ - kWidth) * words_, rows_ + kRowsAtOnce * dims_, 0.0F);
    std::fill(thresholds_ + sweep_.queries, thresholds_ + lanes_, kInfinity);
    std::fill_n(query_units_, lanes_, 0.0F);
    for (int64_t i = 0; i < sweep_.queries; ++i) {
      const float squares = centre(job_.queries.row<Element>(sweep_.query(i)), rows_);
      const bool tame = is_tame(squares, !l2);
      const float scale = l2 || !tame ? 1 : 1 / std::sqrt(squares);
      query_units_[i] = scale * encode(rows_, squares, tame);
      float* lane = panel_ + i / kWidth * kWidth * words_ + i % kWidth;
      for (int64_t word = 0; word < words_; ++word) lane[word * kWidth] = rows_[word];
      rules_[i] = !tame                         ? Rule{-kNoKey, 1}
                  : l2                          ? Rule{(1.0 - epsilon_) * squares / 2, 0.5}
                  : job_.metric == GB_METRIC_IP ? Rule{0, scale}
                                                : Rule{1, 1};
      tighten(i, Neighbour::none());
    }
    std::fill_n(rows_, dims_, 0.0F);
  }

  GB_TARGET void tighten(int64_t i, Neighbour found) {
    const double worst = offer(sweep_, sweep_.query(i), found);
    thresholds_[i] = static_cast<float>(rules_[i].offset - rules_[i].slope * worst);
  }

  GB_TARGET void hold_row(int64_t row) {
    const char* coming = job_.data.rows.row(row + kRowsAtOnce);
    for (int64_t at = 0; at < std::min<int64_t>(job_.data.rows.row_bytes, 1024); at += 64) {
      __builtin_prefetch(coming + at, 0, 2);
    }
    float* held = rows_ + held_ * dims_;
    const float squares = centre(job_.data.row<Element>(row), held);
    const bool tame = is_tame(squares, job_.metric == GB_METRIC_COSINE);
    float& unit = row_units_[held_] = encode(held, squares, tame);
    float& bias = biases_[held_];
    held_rows_[held_++] = row;
    if (!tame) {
      bias = -kInfinity;
    } else if (job_.metric == GB_METRIC_L2) {
      bias = (1 - epsilon_) * squares / 2 - kLeastSquares;
    } else if (job_.metric == GB_METRIC_IP) {
      bias = -epsilon_ * std::sqrt(squares + kLeastSquares);
    } else {
      unit /= std::sqrt(squares);
      bias = -epsilon_;
    }
  }

  GB_TARGET void score_held_rows() {
    std::fill(biases_ + held_, biases_ + kRowsAtOnce, kInfinity);
    int64_t lane = 0;
    for (; lane + 2 * kWidth <= lanes_; lane += 2 * kWidth) score<2>(lane);
    if (lane < lanes_) score<1>(lane);
    held_ = 0;
  }

  template <int kVectors>
  GB_TARGET void score(int64_t first_lane) {
    const int64_t dims = dims_;
    const int64_t words = words_;
    const auto* panel = reinterpret_cast<const Lanes*>(panel_ + first_lane * words);
    const float* rows = rows_;
    Coding::Sums sums[kVectors][kRowsAtOnce] = {};
    for (int64_t word = 0; word < words; ++word) {
      Lanes queries[kVectors];
      for (int v = 0; v < kVectors; ++v) Coding::load(queries[v], panel[v * words + word]);
#pragma GCC unroll 12
      for (int r = 0; r < kRowsAtOnce; ++r) {
        for (int v = 0; v < kVectors; ++v) {
          Coding::add_products(sums[v][r], queries[v], rows[r * dims + word]);
        }
      }
    }
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) {
      const int64_t lane = first_lane + v * kWidth;
      const Lanes units = *reinterpret_cast<const Lanes*>(query_units_ + lane);
      Lanes scores[kRowsAtOnce];
      Lanes best = Lanes{} - kInfinity;
#pragma GCC unroll 12
      for (int r = 0; r < kRowsAtOnce; ++r) {
        scores[r] = __builtin_convertvector(sums[v][r], Lanes) * row_units_[r] * units - biases_[r];
        best = scores[r] > best ? scores[r] : best;
      }
      const auto passed = best >= *reinterpret_cast<const Lanes*>(thresholds_ + lane);
      unsigned bits = 0;
      for (int i = 0; i < kWidth; ++i) bits |= passed[i] & 1U << i;
      for (; bits != 0; bits &= bits - 1) {
        const int i = std::countr_zero(bits);
        if (lane + i < sweep_.queries) confirm(lane + i, reinterpret_cast<float*>(scores) + i);
      }
    }
  }

  // The held rows' scores for query i are kWidth apart.
  GB_TARGET __attribute__((noinline)) void confirm(int64_t i, const float* scores) {
    const Element* query = job_.queries.row<Element>(sweep_.query(i));
    for (int r = 0; r < held_; ++r) {
      if (scores[r * kWidth] < thresholds_[i]) continue;
      const Element* row = job_.data.row<Element>(held_rows_[r]);
      const double key = job_.metric == GB_METRIC_L2 ? exact_key<GB_METRIC_L2>(query, row, dims_)
                         : job_.metric == GB_METRIC_IP
                             ? exact_key<GB_METRIC_IP>(query, row, dims_)
                             : exact_key<GB_METRIC_COSINE>(query, row, dims_);
      tighten(i, {key, job_.id_of(held_rows_[r])});
    }
  }

  const Sweep& sweep_;
  const ScanJob& job_;
  const int64_t dims_;
  const int64_t words_;  // of 32 bits, in a vector's code
  const int64_t lanes_;
  const float epsilon_;
  Rule* const rules_;
  float* const thresholds_;
  float* const query_units_;
  float* const panel_;  // for each kWidth queries, their codes word by word
  float* const rows_;
  float row_units_[kRowsAtOnce] = {};
  float biases_[kRowsAtOnce] = {};
  int64_t held_rows_[kRowsAtOnce] = {};
  int held_ = 0;
};

inline void run(const Sweep& sweep) {
  with_element(sweep.job.data.dtype,
               [&]<class Element>(Element) { Sweeper<Element>(sweep).run(); });
}
