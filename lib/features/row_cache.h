// A cache of rows, on a GPU or in host memory. Readers share its lock, and rows enter only once
// they have been read whole, so nobody waits for a row that is being filled. A GPU reads a host
// cache in place, once that is pinned.
#pragma once

#include <memory>
#include <optional>

#include "features/gpu_mirror.h"
#include "features/pinning.h"
#include "io/shared_memory.h"
#include "runtime/fair_mutex.h"

namespace gb::features {

class RowCache {
 public:
  struct Shape {
    int64_t capacity;
    int64_t rows;  // of the source
    int64_t row_bytes;
  };

  RowCache(gb_device device, const Shape& shape);
  // In host memory, as one with every other process's cache of that name.
  RowCache(const Shape& shape, const std::string& name, const io::File& file);

  gb_device device() const { return device_; }
  int64_t capacity() const { return slots_.count; }

  // Copies the hits into `out`, and returns the others, in scratch memory.
  Wanted serve(Context& ctx, const Wanted& wanted, const Rows& out);
  // Offers the cache these rows of `from`.
  void admit(Context& ctx, const Wanted& offer, const Rows& from, const Outlook& outlook);

  int64_t hits() const { return hits_; }
  int64_t misses() const { return misses_; }
  int64_t bytes_held() const { return placement_->rows_held() * slots_.row_bytes; }
  bool pinned() const { return pinned_; }
  // Why a GPU cannot read it in place, if that has been tried.
  std::string why_not_pinned() const;

 private:
  Backend backend(Context& ctx) const;
  Rows slots() const;
  GpuMirror* mirror_for(Context& ctx, int64_t rows);
  void pin(gb_device device);
  Split serve_here(Context& ctx, const Wanted& wanted, const Rows& out);

  gb_device device_ = GB_DEVICE_CPU;
  int64_t rows_;
  Buffer own_memory_;
  std::optional<io::SharedMemory> shared_memory_;
  Rows slots_;
  std::unique_ptr<Placement> placement_;
  FairMutex mutex_;  // held until the GPU has finished, since each context has its own stream
  std::atomic<int64_t> hits_ = 0;
  std::atomic<int64_t> misses_ = 0;

  mutable std::mutex pinning_;  // guards the next three, which are set under `mutex_` too
  int64_t bytes_for_gpus_ = 0;
  std::optional<Pin> pin_;
  std::optional<GpuMirror> mirror_;
  std::atomic<bool> pinned_ = false;
};

}  // namespace gb::features
