// What a tensor-core product proves about a distance. docs/knn.md derives it.
//
// Nearness is  q.x - |x|^2 / 2  for l2,  q.x  for ip and  q.x / |x|  for cosine: for one query,
// each orders rows as the distance does. Given the product s of their codes, nearness in units of
// the query's own scale lies between lower() and
//     upper = s * row.scale + query.error * row.spread - query.inverse_scale * row.bias.
// Float32 vectors are coded as fp16, centred and scaled to length kCodeLength. Others are their
// own codes.
#pragma once

#include "knn/scan_job.h"

namespace gb::cuda {

constexpr float kCodeLength = 256;  // far from both ends of fp16's range

// A norm is NaN for a vector that matches nothing, which then fails every comparison. It is
// infinite for one too long or too short for these bounds, which then passes every comparison.
struct RowTerms {
  float scale;
  float spread;
  float bias;
};

struct alignas(16) QueryTerms {
  float error;
  float inverse_scale;
  float threshold;  // a proven lower bound on the k-th nearness; NaN once the query is given up
  float margin;     // for the float64 rounding of the distance itself
};

class Bounds {
 public:
  Bounds(gb_metric metric, const knn::Vectors& data, bool on_hopper)
      : metric_(metric),
        recoded_(data.dtype == GB_FLOAT32),
        rounding_(static_cast<float>(data.dims / 8 + 32) * 0x1p-24F) {
    // Each 16-term step may truncate its 17 addends and its sum. Hopper keeps two more bits of
    // each addend. Integer sums are exact.
    const float per_term = on_hopper ? 0x1.8p-25F : 0x1.4p-23F;
    const bool floats = recoded_ || data.dtype == GB_FLOAT16;
    const float summing = floats ? static_cast<float>(round_up(data.dims, 16)) * per_term : 0;
    const float coding = recoded_ ? 0x1.04p-10F : 0;  // two fp16 roundings, and 1.5% to spare
    epsilon_ = coding + summing + rounding_;
  }

  __device__ RowTerms row(float norm) const {
    if (isinf(norm)) return {0, norm, 0};
    if (metric_ == GB_METRIC_COSINE) {
      return {recoded_ ? 1 / kCodeLength : norm > 0 ? __frcp_rn(norm) : 0, 0 * norm + 1, 0};
    }
    const float bias = metric_ == GB_METRIC_L2 ? norm * norm * (0.5F - 0.5F * rounding_) : 0;
    return {recoded_ ? norm / kCodeLength : 1, norm, bias};
  }

  __device__ QueryTerms query(float norm) const {
    const float inverse_scale = recoded_ && norm > 0 ? kCodeLength / norm : 1;
    const float length = norm * inverse_scale;
    return {fmaxf(epsilon_ * length, 0x1p-60F), inverse_scale, isfinite(norm) ? -INFINITY : NAN,
            metric_ == GB_METRIC_L2 ? norm * length * rounding_ * 0x1p-26F : 0};
  }

  static __device__ float upper(float product, const RowTerms& row, const QueryTerms& query) {
    return fmaf(product, row.scale, fmaf(-query.inverse_scale, row.bias, query.error * row.spread));
  }

  __device__ float lower(float upper, float norm, const QueryTerms& query) const {
    if (isinf(norm)) return -INFINITY;
    const RowTerms terms = row(norm);
    return upper - (2 * query.error * terms.spread +
                    2.5F * rounding_ * query.inverse_scale * terms.bias + query.margin);
  }

 private:
  gb_metric metric_;
  bool recoded_;
  float rounding_;  // bounds the relative error of a squared norm and of the steps above
  float epsilon_;   // bounds the error of a product, relative to the two lengths
};

}  // namespace gb::cuda
