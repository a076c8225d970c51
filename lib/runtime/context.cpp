#include "runtime/context.h"

#include <cstring>

#include "runtime/error.h"
#include "runtime/thread_pool.h"

namespace gb {

void copy_on_host(int threads, const Rows& from, const Rows& to) {
  constexpr int64_t kTaskBytes = 4 << 20;
  if (from.span_bytes() == 0) return;
  parallel_for(threads, from.count, ceil_div(kTaskBytes, from.row_bytes),
               [&](int64_t begin, int64_t end) {
                 const int64_t run = from.packed() && to.packed() ? end - begin : 1;
                 for (int64_t i = begin; i < end; i += run) {
                   std::memcpy(to.row(i), from.row(i), run * from.row_bytes);
                 }
               });
}

void Context::copy(const Rows& from, const Rows& to) {
  if (gpu_) {
    gpu_->copy(from, to);
  } else {
    copy_on_host(threads_, from, to);
  }
}

void Context::fill(void* data, int byte, int64_t bytes) {
  if (gpu_) {
    gpu_->fill(data, byte, bytes);
  } else if (bytes > 0) {
    std::memset(data, byte, bytes);
  }
}

Context::Context(const gb_context_options& options) {
  require(options.device >= 0, "device = ", options.device, " is negative");
  set_threads(options.threads);
  if (options.device == GB_DEVICE_CPU) {
    require(options.stream == nullptr, "a CPU context takes no stream");
  } else {
    cuda::require_device(options.device);
    const cuda::DeviceScope scope(options.device);
    gpu_ = std::make_unique<Gpu>(options.device, options.stream);
  }
  set_scratch_limit(options.scratch_limit);
}

void Context::set_threads(int threads) {
  require(in_range(threads, kMaxThreads + 1), "threads = ", threads, " is outside 0 to ",
          kMaxThreads);
  threads_ = threads == 0 ? available_cpus() : threads;
}

void Context::set_scratch_limit(int64_t bytes) {
  scratch_.set_limit(bytes);
  if (!gpu_) return;
  gpu_->scratch().set_limit(bytes);
  gpu_->staging().set_limit(bytes);
}

void Context::end_call(bool keep_scratch) noexcept {
  if (gpu_) {
    gpu_->abandon_call();
    gpu_->scratch().end_call(keep_scratch);
    gpu_->staging().end_call(keep_scratch);
  }
  scratch_.end_call(keep_scratch);
}

void Context::trim() {
  scratch_.trim();
  if (!gpu_) return;
  gpu_->scratch().trim();
  gpu_->staging().trim();
}

gb_context_stats Context::stats() const {
  gb_context_stats stats{};
  stats.threads = threads_;
  stats.host_scratch_bytes = scratch_.held_bytes();
  stats.scratch_allocations = scratch_.allocations();
  if (gpu_) {
    stats.host_scratch_bytes += gpu_->staging().held_bytes();
    stats.device_scratch_bytes = gpu_->scratch().held_bytes();
    stats.scratch_allocations += gpu_->scratch().allocations() + gpu_->staging().allocations();
    stats.kernel_launches = gpu_->launches();
    stats.host_waits = gpu_->waits();
  }
  return stats;
}

}  // namespace gb
