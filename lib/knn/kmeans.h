#pragma once

#include "knn/worker.h"

namespace gb::knn {

struct Training {
  gb_metric metric;
  uint64_t seed;
  int64_t sample_rows;  // 0 for the default
  int iterations;       // likewise
};

// Fills `centroids`, which are packed floats and no more than the rows. They are always finite, and
// have unit length unless the metric is l2.
void train_centroids(const Worker& worker, const Vectors& data, const Training& training,
                     const Vectors& centroids);

}  // namespace gb::knn
