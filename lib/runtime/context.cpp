#include "runtime/context.h"

#include <exception>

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
  if (!gpu_) return;
  gpu_->scratch().set_limit(bytes);
  gpu_->staging().set_limit(bytes);
}

void Context::begin_call() {
  require(!in_call_.exchange(true, std::memory_order_acquire),
          "the context is in another call: give each thread and callback a context of its own");
  if (gpu_) gpu_->begin_call(false);
}

void Context::end_call(bool keep_scratch) noexcept {
  if (gpu_) {
    gpu_->abandon_call();
    gpu_->scratch().end_call(keep_scratch);
    gpu_->staging().end_call(keep_scratch);
  }
  scratch_.end_call(keep_scratch);
  in_call_.store(false, std::memory_order_release);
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

CallScope::CallScope(Context& ctx)
    : ctx_(ctx), device_scope_(ctx.device()), interrupt_scope_(ctx.interrupt()) {
  ctx.begin_call();
  try {
    if (ctx.on_gpu()) ctx.gpu().follow_pending_work();
  } catch (...) {
    ctx.end_call(false);
    throw;
  }
}

// What a failed call took may be the very reason that it failed.
CallScope::~CallScope() { ctx_.end_call(!forget_scratch_ && std::uncaught_exceptions() == 0); }

}  // namespace gb
