// A file as a source of rows. A GPU reads a file that fits in memory from the page cache, in place,
// which all processes share. The disk is swept once for all the fetches of a read.
#pragma once

#include "features/pinning.h"
#include "features/row_file.h"
#include "features/row_source.h"

namespace gb::features {

class FileSource final : public RowSource {
 public:
  FileSource(const std::string& path, const gb_store_options& options) : rows_(path, options) {}

  const RowFile* file() const override { return &rows_; }
  const io::RowLayout& layout() const override { return rows_.layout(); }
  gb_store_stats stats() const override;
  Origins read(Context& ctx, std::span<const Fetch> fetches,
               const ReadOptions& options) const override;

 private:
  // A mapping of its own: a forked child may not inherit pinned pages.
  struct PinnedPages {
    PinnedPages(const RowFile& rows, std::string file_identity);
    PinnedPages(const PinnedPages&) = delete;
    ~PinnedPages();

    std::string identity;
    io::Mapping mapping;
    std::optional<Pin> pin;
  };

  struct Pinning {
    std::mutex mutex;
    int64_t bytes_for_gpus = 0;
    bool under_way = false;
    std::shared_ptr<const PinnedPages> pages;
  };

  std::shared_ptr<const PinnedPages> pinned_pages(int64_t bytes) const;
  bool read_in_place(Context& ctx, const Fetch& fetch) const;

  RowFile rows_;
  mutable PerProcess<Pinning> pinning_;
};

}  // namespace gb::features
