#pragma once

#include <memory>

#include "gbcore/context.h"
#include "runtime/arena.h"
#include "runtime/gpu.h"
#include "runtime/interrupt.h"

namespace gb {

void copy_on_host(int threads, const Rows& from, const Rows& to);

class Context {
 public:
  explicit Context(const gb_context_options& options);

  gb_device device() const { return gpu_ ? gpu_->device() : GB_DEVICE_CPU; }
  bool on_gpu() const { return gpu_ != nullptr; }
  Gpu& gpu() const { return *gpu_; }
  Arena& scratch() { return scratch_; }

  // On a GPU these only queue their work.
  void copy(const Rows& from, const Rows& to);
  void fill(void* data, int byte, int64_t bytes);

  int threads() const { return threads_; }
  void set_threads(int threads);
  bool deferred() const { return deferred_; }
  void set_deferred(bool deferred) { deferred_ = deferred; }
  const Interrupt& interrupt() const { return interrupt_; }
  void set_interrupt(const Interrupt& interrupt) { interrupt_ = interrupt; }
  void set_scratch_limit(int64_t bytes);
  void trim();
  // Waits for any work that the call left, and takes back its scratch memory.
  void end_call(bool keep_scratch) noexcept;
  gb_context_stats stats() const;

 private:
  int threads_ = 1;
  bool deferred_ = false;
  Interrupt interrupt_;
  Arena scratch_;
  std::unique_ptr<Gpu> gpu_;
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
