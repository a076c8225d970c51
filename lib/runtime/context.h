#pragma once

#include <atomic>
#include <memory>

#include "gbcore/context.h"
#include "runtime/arena.h"
#include "runtime/gpu.h"
#include "runtime/interrupt.h"
#include "runtime/size_history.h"

namespace gb {

class Context {
 public:
  explicit Context(const gb_context_options& options);

  gb_device device() const { return gpu_ ? gpu_->device() : GB_DEVICE_CPU; }
  bool on_gpu() const { return gpu_ != nullptr; }
  Gpu& gpu() const { return *gpu_; }
  Arena& scratch() { return scratch_; }
  SizeHistory& size_history() { return size_history_; }

  int threads() const { return threads_; }
  void set_threads(int threads);
  bool deferred() const { return deferred_; }
  void set_deferred(bool deferred) { deferred_ = deferred; }
  const Interrupt& interrupt() const { return interrupt_; }
  void set_interrupt(const Interrupt& interrupt) { interrupt_ = interrupt; }
  void set_scratch_limit(int64_t bytes);
  void trim();
  // Fails if a call is running, whose scratch memory another would overwrite.
  void begin_call();
  // Waits for any work that the call left, and takes back its scratch memory.
  void end_call(bool keep_scratch) noexcept;
  gb_context_stats stats() const;

 private:
  int threads_ = 1;
  bool deferred_ = false;
  std::atomic<bool> in_call_ = false;
  Interrupt interrupt_;
  Arena scratch_;
  SizeHistory size_history_;
  std::unique_ptr<Gpu> gpu_;
};

// One call on a context. It makes the GPU current and answers to the context's interrupt. When it
// ends, also by an exception, no work is left behind and the scratch memory is taken back.
class CallScope {
 public:
  explicit CallScope(Context& ctx);
  CallScope(const CallScope&) = delete;
  ~CallScope();

  Context& context() const { return ctx_; }
  // For a one-off, whose scratch memory the context should not keep.
  void forget_scratch() { forget_scratch_ = true; }

 private:
  Context& ctx_;
  cuda::DeviceScope device_scope_;
  InterruptScope interrupt_scope_;
  bool forget_scratch_ = false;
};

// For a lock over memory that other streams use too: when this ends, also by an exception, the
// context's GPU has finished.
class Settled {
 public:
  explicit Settled(Context& ctx) : ctx_(ctx) {}
  Settled(const Settled&) = delete;
  ~Settled() {
    if (ctx_.on_gpu()) ctx_.gpu().abandon_call();
  }

 private:
  Context& ctx_;
};

// A context for background work, with a stream of its own. Its device must be current.
struct SideContext {
  explicit SideContext(gb_device device)
      : stream(device == GB_DEVICE_CPU ? nullptr : std::make_unique<cuda::OwnedStream>()),
        context({0, device, 0, stream ? stream->get() : nullptr}) {}

  std::unique_ptr<cuda::OwnedStream> stream;
  Context context;
};

}  // namespace gb
