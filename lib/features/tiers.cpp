#include "features/tiers.h"

#include "runtime/backend.h"

namespace gb::features {
namespace {

Rows take_packed(Arena& scratch, int64_t count, int64_t row_bytes, gb_memory memory) {
  return {scratch.take<char>(checked_bytes(count, row_bytes)), count, row_bytes, row_bytes, memory};
}

}  // namespace

Tiers::Tiers(const std::string& path, const gb_store_options& options)
    : file_(path, options),
      host_capacity_(rows_in(options.cache_bytes, "cache_bytes")),
      device_capacity_(rows_in(options.gpu_cache_bytes, "gpu_cache_bytes")),
      has_host_cache_(options.cache_bytes > 0) {
  if (has_host_cache_) host_cache();
  if (options.gpu_cache_bytes == 0) return;
  const gb_device device =
      options.gpu_cache_device == 0 ? GB_DEVICE_CUDA : options.gpu_cache_device;
  cuda::require_device(device);
  device_cache_.emplace(device, device_capacity_, layout().row_bytes());
}

int64_t Tiers::rows_in(int64_t bytes, const char* option) const {
  require(bytes >= 0, option, " = ", bytes, " is negative");
  const int64_t fitting = bytes / std::max<int64_t>(layout().row_bytes(), 1);
  return std::min({fitting, layout().rows(), int64_t{1} << 29});
}

HostCache& Tiers::host_cache() const {
  LazyHostCache& lazy = host_cache_.get();
  std::call_once(lazy.made, [&] { lazy.cache.emplace(host_capacity_, layout().row_bytes()); });
  return *lazy.cache;
}

gb_store_stats Tiers::stats() const {
  gb_store_stats stats = file_.stats();
  stats.rows = rows_;
  if (has_host_cache_) {
    const TierStats& tier = host_cache().stats();
    stats.cache_hits = tier.hits;
    stats.cache_misses = tier.misses;
    stats.cache_bytes = tier.rows_held * layout().row_bytes();
  }
  if (device_cache_) {
    const TierStats& tier = device_cache_->stats();
    stats.gpu_cache_hits = tier.hits;
    stats.gpu_cache_misses = tier.misses;
    stats.gpu_cache_bytes = tier.rows_held * layout().row_bytes();
  }
  return stats;
}

bool Tiers::looks_up_on_device(const Context& ctx, const Rows& out) const {
  return device_cache_ && device_cache_->device() == ctx.device() && out.on_device() &&
         out.span_bytes() > 0;
}

void Tiers::read_to_host(Context& ctx, RowRead read) const {
  if (!has_host_cache_ || layout().cols == 0) return file_.read(ctx.scratch(), read);
  HostCache& cache = host_cache();
  read.wants = cache.serve(ctx.threads(), read.wants, read.out);
  file_.read(ctx.scratch(), read);
  cache.admit(ctx.threads(), ctx.scratch(), read.wants, read.out, false);
}

void Tiers::read_to_device(Context& ctx, RowRead read) const {
  Gpu& gpu = ctx.gpu();
  const int64_t count = std::ssize(read.wants);
  if (count == 0 || layout().cols == 0) return;
  if (!has_host_cache_) {
    const cuda::Event ready;
    ready.record(gpu.stream());
    read.device = ctx.device();
    read.ready = &ready;
    return file_.read(ctx.scratch(), read);
  }
  // The host cache needs the rows in host memory, so they go up together afterwards.
  const Rows out = read.out;
  auto* offsets = gpu.staging().take<int64_t>(count);
  auto* in_order = ctx.scratch().take<io::Want>(count);
  for (int64_t i = 0; i < count; ++i) {
    offsets[i] = read.wants[i].position * out.stride;
    in_order[i] = {read.wants[i].row, i};
  }
  read.wants = {in_order, read.wants.size()};
  read.out = take_packed(gpu.staging(), count, out.row_bytes, GB_MEMORY_PINNED);
  read_to_host(ctx, read);
  const Rows uploaded = take_packed(gpu.scratch(), count, out.row_bytes, GB_MEMORY_DEVICE);
  auto* uploaded_offsets = gpu.scratch().take<int64_t>(count);
  gpu.copy(read.out, uploaded);
  cuda::copy_async(gpu.stream(), offsets, uploaded_offsets, 8 * count);
  cuda::scatter(gpu.stream(), uploaded, uploaded_offsets, out.stride, out.data);
  gpu.wait();
}

void Tiers::read(Context& ctx, const Ids& ids, const Rows& out,
                 const std::atomic<bool>* cancelled) const {
  RowRead read{.out = out, .context_threads = ctx.threads(), .cancelled = cancelled};
  if (!looks_up_on_device(ctx, out)) {
    read.wants = io::list_wants(ctx.scratch(), ids, layout().rows());
    rows_ += ids.count;
    return out.on_device() ? read_to_device(ctx, read) : read_to_host(ctx, read);
  }
  Ids placed = ids;
  if (ids.memory == GB_MEMORY_HOST) {
    placed.data = ctx.gpu().scratch().take<char>(ids.count * ids.width);
    Backend(ctx).copy(ids.rows(), placed.rows());
  }
  read.wants = device_cache_->serve(ctx, placed, layout().rows(), out);
  rows_ += ids.count;
  read_to_device(ctx, read);
  device_cache_->admit(ctx, read.wants, layout().rows(), out, false);
}

void Tiers::read_range(int threads, int64_t first, const Rows& out, io::Want* plan) const {
  for (int64_t i = 0; i < out.count; ++i) plan[i] = {first + i, i};
  file_.read_sorted({.wants = {plan, plan + out.count}, .out = out, .context_threads = threads});
  rows_ += out.count;
}

void Tiers::preload(Context& ctx, const Ids& ids) const {
  constexpr int64_t kChunkBytes = 32 << 20;
  require(has_host_cache_ || device_cache_, "the store has no cache to preload");
  require(!device_cache_ || device_cache_->device() == ctx.device(),
          "preloading a GPU cache needs a context on its GPU");
  const int64_t row_bytes = layout().row_bytes();
  const std::span<io::Want> all = io::list_wants(ctx.scratch(), ids, layout().rows());
  const int64_t wanted =
      row_bytes == 0 ? 0 : std::min(ids.count, std::max(host_capacity_, device_capacity_));
  for (int64_t first = 0, end = 0; first < wanted; first = end) {
    // A chunk ends where the smaller cache is full.
    const int64_t smaller_capacity = std::min(host_capacity_, device_capacity_);
    end = std::min({first + ceil_div(kChunkBytes, row_bytes), wanted,
                    first < smaller_capacity ? smaller_capacity : wanted});
    const Arena::Scope scope(ctx.scratch());
    const RowRead read{.wants = all.subspan(first, end - first),
                       .out = take_packed(ctx.scratch(), end - first, row_bytes, GB_MEMORY_HOST),
                       .context_threads = ctx.threads()};
    for (io::Want& want : read.wants) want.position -= first;
    file_.read(ctx.scratch(), read);
    if (first < host_capacity_) {
      host_cache().admit(ctx.threads(), ctx.scratch(), read.wants, read.out, true);
    }
    if (first >= device_capacity_) continue;
    const Arena::Scope device_scope(ctx.gpu().scratch());
    const Rows uploaded =
        take_packed(ctx.gpu().scratch(), end - first, row_bytes, GB_MEMORY_DEVICE);
    Backend(ctx).copy(read.out, uploaded);
    device_cache_->admit(ctx, read.wants, layout().rows(), uploaded, true);
  }
}

}  // namespace gb::features
