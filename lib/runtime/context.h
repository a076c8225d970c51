#pragma once

#include <memory>

#include "gbcore/context.h"
#include "runtime/arena.h"
#include "runtime/gpu.h"

namespace gb {

void copy_on_host(int threads, const Rows& from, const Rows& to);

class Context {
 public:
  explicit Context(const gb_context_options& options);

  gb_device device() const { return gpu_ ? gpu_->device() : GB_DEVICE_CPU; }
  bool on_gpu() const { return gpu_ != nullptr; }
  Gpu& gpu() const { return *gpu_; }
  Arena& scratch() { return scratch_; }

  // On a GPU this only queues the copy.
  void copy(const Rows& from, const Rows& to);

  int threads() const { return threads_; }
  void set_threads(int threads);
  bool deferred() const { return deferred_; }
  void set_deferred(bool deferred) { deferred_ = deferred; }
  void set_scratch_limit(int64_t bytes);
  void trim();
  gb_context_stats stats() const;

 private:
  int threads_ = 1;
  bool deferred_ = false;
  Arena scratch_;
  std::unique_ptr<Gpu> gpu_;
};

}  // namespace gb
