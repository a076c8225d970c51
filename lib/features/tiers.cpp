#include "features/tiers.h"

#include <unistd.h>

namespace gb::features {
namespace {

// Positions within a read are 31 bits wide.
constexpr int64_t kMostRowsAtOnce = 1 << 30;

// A fetch with positions is what some cache has left of a part, and so is short enough.
void cut_up(std::span<const Fetch> fetches, Fetch* parts) {
  for (const Fetch& fetch : fetches) {
    for (int64_t first = 0; first < fetch.wanted.count(); first += kMostRowsAtOnce) {
      const int64_t count = std::min(kMostRowsAtOnce, fetch.wanted.count() - first);
      *parts++ = fetch.wanted.positions.present() ? fetch
                                                  : Fetch{{fetch.wanted.rows.slice(first, count)},
                                                          fetch.out.slice(first, count)};
    }
  }
}

}  // namespace

Tiers::Tiers(std::shared_ptr<const RowSource> source, const gb_store_options& options)
    : source_(std::move(source)) {
  require(options.shared_cache == 0 || file() != nullptr,
          "shared_cache needs rows that come from a file");
  require(options.shared_cache == 0 || options.cache_bytes > 0, "shared_cache needs cache_bytes");
  require(options.reserved == 0, "options has a nonzero reserved field");
  const RowCache::Shape on_host = shape_for(options.cache_bytes, "cache_bytes");
  const RowCache::Shape on_gpu = shape_for(options.gpu_cache_bytes, "gpu_cache_bytes");
  if (options.cache_bytes > 0) host_shape_ = on_host;
  if (options.shared_cache != 0) {
    // A write through a mapping changes the file's time only if its page was clean.
    ::fdatasync(file()->file().fd());
    shared_name_ = text("gbcore-cache-1-", file()->identity(), "-", on_host.capacity);
  }
  host_cache();
  if (options.gpu_cache_bytes == 0) return;
  const gb_device device =
      options.gpu_cache_device == 0 ? GB_DEVICE_CUDA : options.gpu_cache_device;
  cuda::require_device(device);
  gpu_cache_.emplace(device, on_gpu);
}

RowCache::Shape Tiers::shape_for(int64_t bytes, const char* option) const {
  require(bytes >= 0, option, " = ", bytes, " is negative");
  const int64_t row_bytes = layout().row_bytes();
  const int64_t fitting = row_bytes == 0 ? 0 : bytes / row_bytes;
  return {std::min({fitting, layout().rows(), int64_t{1} << 29}), layout().rows(), row_bytes};
}

RowCache* Tiers::host_cache() const {
  if (!host_shape_) return nullptr;
  LazyHostCache& lazy = host_cache_.get();
  std::call_once(lazy.made, [&] {
    if (shared_name_.empty()) {
      lazy.cache.emplace(GB_DEVICE_CPU, *host_shape_);
    } else {
      lazy.cache.emplace(*host_shape_, shared_name_, file()->file());
    }
  });
  return &*lazy.cache;
}

gb_store_stats Tiers::stats() const {
  gb_store_stats stats = source_->stats();
  stats.rows = rows_;
  if (const RowCache* cache = host_cache()) {
    stats.cache_hits = cache->hits();
    stats.cache_misses = cache->misses();
    stats.cache_bytes = cache->bytes_held();
    if (!shared_name_.empty())
      add_reason(stats, "the host cache is shared with those of the same size");
    if (cache->capacity() == 0) add_reason(stats, "cache_bytes is less than one row");
    const std::string refusal = cache->why_not_pinned();
    if (!refusal.empty()) add_reason(stats, "the host cache is not pinned for GPUs: " + refusal);
  }
  if (gpu_cache_) {
    if (gpu_cache_->capacity() == 0) add_reason(stats, "gpu_cache_bytes is less than one row");
    stats.gpu_cache_hits = gpu_cache_->hits();
    stats.gpu_cache_misses = gpu_cache_->misses();
    stats.gpu_cache_bytes = gpu_cache_->bytes_held();
  }
  return stats;
}

bool Tiers::gains_from_outlook(gb_device reader) const {
  const auto chooses = [&](int64_t capacity) { return capacity > 0 && capacity < layout().rows(); };
  return (host_shape_ && shared_name_.empty() && chooses(host_shape_->capacity)) ||
         (gpu_cache_ && gpu_cache_->device() == reader && chooses(gpu_cache_->capacity())) ||
         source_->gains_from_outlook(reader);
}

Origins Tiers::read(Context& ctx, std::span<const Fetch> fetches,
                    const ReadOptions& options) const {
  require(device() == GB_DEVICE_CPU || device() == ctx.device(),
          "the store's rows are on a GPU, so a read needs a context on that GPU");
  int64_t count = 0;
  for (const Fetch& fetch : fetches) {
    rows_ += fetch.wanted.count();
    count += ceil_div(fetch.wanted.count(), kMostRowsAtOnce);
  }
  if (count == 0 || layout().cols == 0) return {};

  const Arena::Scope on_host(ctx.scratch());
  const Arena::Scope on_gpu(Backend(ctx).scratch());
  const std::span parts(ctx.scratch().take<Fetch>(count), count);
  auto* past_gpu_cache = ctx.scratch().take<Wanted>(count);
  cut_up(fetches, parts.data());
  const bool for_gpu = parts[0].out.on_device();
  RowCache* near =
      gpu_cache_ && for_gpu && gpu_cache_->device() == ctx.device() ? &*gpu_cache_ : nullptr;
  RowCache* far = host_cache();
  Origins origins;
  const auto serve = [&](RowCache* cache, Fetch& fetch) {
    const int64_t before = fetch.bytes();
    if (cache != nullptr) fetch.wanted = cache->serve(ctx, fetch.wanted, fetch.out);
    return before - fetch.bytes();
  };
  for (int64_t i = 0; i < count; ++i) {
    origins.gpu_cache += serve(near, parts[i]);
    past_gpu_cache[i] = parts[i].wanted;
    origins.host_cache += serve(far, parts[i]);
  }
  if (for_gpu && far != nullptr && !far->pinned()) origins.relayed += origins.host_cache;
  origins += source_->read(ctx, parts, options);
  if (!for_gpu) Backend(ctx).wait();  // A GPU may be writing the pinned rows that the host admits.

  const Outlook outlook{
      options.coming.first(std::min<size_t>(options.coming.size(), Outlook::kMostBatches))};
  for (int64_t i = 0; i < count; ++i) {
    if (far != nullptr) far->admit(ctx, parts[i].wanted, parts[i].out, outlook);
    if (near != nullptr) near->admit(ctx, past_gpu_cache[i], parts[i].out, outlook);
  }
  return origins;
}

void Tiers::read_range(int threads, int64_t first, const Rows& out, io::Want* plan) const {
  for (int64_t i = 0; i < out.count; ++i) plan[i] = {first + i, i};
  file()->read_sorted({.wants = {plan, plan + out.count}, .out = out, .context_threads = threads});
  rows_ += out.count;
}

void Tiers::preload(Context& ctx, const Ids& ids) const {
  constexpr int64_t kChunkBytes = 32 << 20;
  require(host_shape_ || gpu_cache_, "the store has no cache to preload");
  for (const gb_device device :
       {source_->device(), gpu_cache_ ? gpu_cache_->device() : GB_DEVICE_CPU}) {
    require(device == GB_DEVICE_CPU || device == ctx.device(),
            "preloading a GPU cache, or from a GPU, needs a context on its GPU");
  }
  check_rows(ctx, *this, ids);
  const std::array caches = {host_cache(), gpu_cache_ ? &*gpu_cache_ : nullptr};
  int64_t wanted = 0;
  for (const RowCache* cache : caches) {
    if (cache != nullptr) wanted = std::max(wanted, std::min(ids.count, cache->capacity()));
  }
  const Outlook outlook{.preload = static_cast<uint8_t>(1 + preloads_++ % UINT8_MAX)};
  const int64_t step = ceil_div(kChunkBytes, std::max<int64_t>(layout().row_bytes(), 64));
  const Backend host = Backend::host_of(ctx);
  for (int64_t first = 0; first < wanted; first += step) {
    const Arena::Scope on_host(host.scratch());
    const Arena::Scope on_gpu(Backend(ctx).scratch());
    const int64_t count = std::min(step, wanted - first);
    const Fetch fetch{{ids.slice(first, count)}, host.take_rows(count, layout().row_bytes())};
    source_->read(ctx, {&fetch, 1}, {});
    for (RowCache* cache : caches) {
      if (cache == nullptr || first >= cache->capacity()) continue;
      cache->admit(ctx, {ids.slice(first, std::min(count, cache->capacity() - first))}, fetch.out,
                   outlook);
    }
    check_interrupt();
  }
}

}  // namespace gb::features
