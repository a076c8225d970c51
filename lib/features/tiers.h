// A source of rows behind its caches, if it has any, which is a source in its turn: the GPU's
// first, then the host's.
#pragma once

#include "features/row_cache.h"
#include "features/row_file.h"
#include "features/row_source.h"

namespace gb::features {

class Tiers : public RowSource {
 public:
  Tiers(std::shared_ptr<const RowSource> source, const gb_store_options& options);

  const io::RowLayout& layout() const final { return source_->layout(); }
  gb_store_stats stats() const final;
  gb_device device() const final { return source_->device(); }
  bool gains_from_outlook(gb_device reader) const final;
  const RowFile* file() const final { return source_->file(); }

  Origins read(Context& ctx, std::span<const Fetch> fetches,
               const ReadOptions& options) const final;
  // Consecutive rows of its file into host memory, past the caches: a scan would only flush them.
  void read_range(int threads, int64_t first, const Rows& out, io::Want* plan) const;
  // Each cache takes the first ids that fit it. They are in host memory.
  void preload(Context& ctx, const Ids& ids) const;

 private:
  struct LazyHostCache {
    std::once_flag made;
    std::optional<RowCache> cache;
  };

  RowCache::Shape shape_for(int64_t bytes, const char* option) const;
  RowCache* host_cache() const;

  std::shared_ptr<const RowSource> source_;
  std::optional<RowCache::Shape> host_shape_;
  std::string shared_name_;  // empty unless processes share the host cache
  // A forked child makes its own: a lock of its parent's may be held for ever.
  mutable PerProcess<LazyHostCache> host_cache_;
  mutable std::optional<RowCache> gpu_cache_;
  mutable std::atomic<int64_t> rows_ = 0;
  mutable std::atomic<unsigned> preloads_ = 0;
};

}  // namespace gb::features
