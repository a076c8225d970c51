#pragma once

#include "knn/index.h"

namespace gb::knn {

// Exact search over borrowed rows.
class FlatIndex final : public Index {
 public:
  // `device` is where the rows are. Without `prepare`, each search makes the codes that it needs.
  FlatIndex(const Worker& worker, Source source, gb_device device, gb_metric metric, bool prepare);

  gb_index_info info() const override;

 private:
  void scan(const Worker& worker, ScanJob job, int64_t n_probes) const override;

  Source source_;
  gb_device device_;
  gb_metric metric_;
  Buffer code_storage_;
  Codes codes_;
};

}  // namespace gb::knn
