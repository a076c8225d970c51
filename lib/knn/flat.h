#pragma once

#include <optional>
#include <span>

#include "knn/index.h"
#include "knn/tree.h"

namespace gb::knn {

// Exact search over borrowed rows: by a tree where that pays, and otherwise by a scan.
class FlatIndex final : public Index {
 public:
  // How long the index will serve, which decides where its codes or its tree are kept.
  enum class Life {
    kOneSearch,  // nowhere: they are made a tile at a time
    kOneCall,    // in the call's scratch memory
    kLasting
  };

  // With `offsets`, which rise from 0 to the number of rows, each query keeps to one of those
  // segments. That is for kOneCall and resident rows. It borrows them too.
  FlatIndex(const Worker& worker, Source source, gb_metric metric, Life life,
            std::span<const int64_t> offsets = {});

  gb_index_info info() const override;
  // Rows in host memory or a file stream to any device.
  bool serves(gb_device device) const override {
    return device_ == GB_DEVICE_CPU || device_ == device;
  }

 private:
  void scan(const Worker& worker, ScanJob job, const SearchScope& scope) const override;
  void scan_tile(const Worker& worker, ScanJob job, const SearchScope& scope) const;
  Lists lists_for(const Worker& worker, int64_t queries, const QuerySegments& segments) const;
  bool has_segments() const { return offsets_.size() > 2; }

  Source source_;
  gb_device device_;
  gb_metric metric_;
  std::span<const int64_t> offsets_;
  Buffer storage_;  // of one of these two, if they last
  std::optional<Codes> codes_;
  std::optional<Tree> tree_;
  bool made_on_gpu_;
};

}  // namespace gb::knn
