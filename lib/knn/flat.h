#pragma once

#include <optional>

#include "knn/index.h"

namespace gb::knn {

// Exact search over borrowed rows.
class FlatIndex final : public Index {
 public:
  // How long the index will serve, which decides where its codes are kept.
  enum class Life {
    kOneSearch,  // nowhere: they are made a tile at a time
    kOneCall,    // in the call's scratch memory
    kLasting
  };

  FlatIndex(const Worker& worker, Source source, gb_metric metric, Life life);

  // Keeps each query to one segment of the rows, for the rest of the call. `offsets` rise from 0
  // to the number of rows, which are resident.
  void set_segments(const Worker& worker, const std::vector<int64_t>& offsets);

  gb_index_info info() const override;
  // Rows in host memory or a file stream to any device.
  bool serves(gb_device device) const override {
    return device_ == GB_DEVICE_CPU || device_ == device;
  }

 private:
  void scan(const Worker& worker, ScanJob job, const SearchScope& scope) const override;

  Source source_;
  gb_device device_;
  gb_metric metric_;
  Buffer code_storage_;
  std::optional<Codes> codes_;
  Lists segments_;
};

}  // namespace gb::knn
