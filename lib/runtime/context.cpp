#include "runtime/context.h"

#include "runtime/error.h"
#include "runtime/thread_pool.h"

namespace gb {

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
  if (gpu_) gpu_->scratch().set_limit(bytes);
}

void Context::trim() {
  scratch_.trim();
  if (gpu_) gpu_->scratch().trim();
}

gb_context_stats Context::stats() const {
  gb_context_stats stats{};
  stats.host_scratch_bytes = scratch_.held_bytes();
  stats.scratch_allocations = scratch_.allocations();
  if (gpu_) {
    stats.device_scratch_bytes = gpu_->scratch().held_bytes();
    stats.scratch_allocations += gpu_->scratch().allocations();
    stats.kernel_launches = gpu_->launches();
    stats.host_waits = gpu_->waits();
  }
  return stats;
}

}  // namespace gb
