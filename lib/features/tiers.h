// A file of rows behind its caches, if it has any: the GPU's first, then the host's.
#pragma once

#include "features/device_cache.h"
#include "features/host_cache.h"
#include "features/row_file.h"

namespace gb::features {

class Tiers {
 public:
  Tiers(const std::string& path, const gb_store_options& options);

  const io::RowLayout& layout() const { return file_.layout(); }
  gb_store_stats stats() const;

  // Whether a read into `out` looks its ids up on the context's GPU, and so takes them there too.
  bool looks_up_on_device(const Context& ctx, const Rows& out) const;

  // `out` is in host memory or on the context's GPU.
  void read(Context& ctx, const Ids& ids, const Rows& out,
            const std::atomic<bool>* cancelled = nullptr) const;
  // Consecutive rows into host memory, past the caches: a scan would only flush them.
  void read_range(int threads, int64_t first, const Rows& out, io::Want* plan) const;
  // Each cache takes the first ids that fit it. They are in host memory.
  void preload(Context& ctx, const Ids& ids) const;

 private:
  struct LazyHostCache {
    std::once_flag made;
    std::optional<HostCache> cache;
  };

  int64_t rows_in(int64_t bytes, const char* option) const;
  HostCache& host_cache() const;
  void read_to_host(Context& ctx, RowRead read) const;
  void read_to_device(Context& ctx, RowRead read) const;

  RowFile file_;
  int64_t host_capacity_;
  int64_t device_capacity_;
  bool has_host_cache_;
  // A forked child starts with an empty one: a lock of its parent's may be held for ever.
  mutable PerProcess<LazyHostCache> host_cache_;
  mutable std::optional<DeviceCache> device_cache_;
  mutable std::atomic<int64_t> rows_ = 0;
};

}  // namespace gb::features
