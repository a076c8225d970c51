// The memory of batches' arrays. The pool outlives its loader while any block is lent.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "cuda/runtime/runtime.h"
#include "runtime/buffer.h"
#include "runtime/per_process.h"

namespace gb::loader {

// Memory for one array, which grows to the largest that it has held. Growing loses the content.
class Reusable {
 public:
  Reusable(gb_memory memory, gb_device device) : memory_(memory), device_(device) {}

  Rows rows(int64_t count, int64_t row_bytes);
  const void* data() const { return buffer_.data(); }
  int64_t bytes() const { return buffer_.bytes(); }

 private:
  gb_memory memory_;
  gb_device device_;
  Buffer buffer_;
};

// Arrays of one kind have much the same size, so each kind reuses only its own blocks.
enum Kind : size_t {
  kInputIds,
  kPairs,
  kTimes,
  kNodes,
  kTrees,
  kEdges,
  kEdgeIds,
  kIndptr,
  kNodeMask,
  kEdgeMask,
  kFirstFeature
};

class Pool {
 public:
  struct Options {
    gb_memory memory;
    gb_device gpu;  // whose streams may use the blocks
    bool any_stream;
    std::vector<size_t> most_idle;  // by kind
  };

  explicit Pool(Options options);

  // Frees the idle blocks, and those that come back later.
  void close();
  size_t kinds() const { return idle_.size(); }
  int64_t bytes() const { return bytes_; }
  bool inherited() const { return generation_ != process_generation(); }

 private:
  friend class Lease;

  struct Block {
    Block(gb_memory kind, gb_device gpu) : memory(kind, gpu) {}

    Reusable memory;
    std::optional<cuda::Event> released;
  };

  const uint64_t generation_ = process_generation();
  Options options_;
  std::mutex mutex_;
  std::vector<std::vector<std::unique_ptr<Block>>> idle_;  // by kind, oldest first
  std::atomic<int64_t> bytes_ = 0;
};

// One array's block, which is taken at its first use and goes back when this ends.
class Lease {
 public:
  Lease(std::shared_ptr<Pool> pool, size_t kind) : pool_(std::move(pool)), kind_(kind) {}
  Lease(Lease&&) noexcept = default;
  ~Lease();

  Rows rows(int64_t count, int64_t row_bytes);
  // With another of the same pool and kind.
  void swap(Lease& other) noexcept { block_.swap(other.block_); }
  bool holds(const void* data) const { return block_ && block_->memory.data() == data; }
  // The block is reused only after the work now queued there.
  void finish_on(cuda::Stream stream) noexcept;
  bool inherited() const { return pool_->inherited(); }
  // Spent waiting for the work of the block's last user.
  std::chrono::steady_clock::duration time_blocked() const { return blocked_; }

 private:
  void free_block();

  std::shared_ptr<Pool> pool_;
  size_t kind_;
  std::unique_ptr<Pool::Block> block_;
  std::chrono::steady_clock::duration blocked_{};
};

}  // namespace gb::loader
