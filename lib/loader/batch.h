// Batches, and the pool that lends them. The pool outlives its loader while any batch is lent.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "cuda/runtime/runtime.h"
#include "gbcore/loader.h"
#include "runtime/buffer.h"
#include "runtime/per_process.h"

namespace gb::loader {

// Memory for one array, which grows to the largest that it has held. Growing loses the content.
class Reusable {
 public:
  Rows rows(gb_memory memory, gb_device device, int64_t count, int64_t row_bytes);
  Rows on(gb_device device, int64_t count, int64_t row_bytes) {
    return rows(device == GB_DEVICE_CPU ? GB_MEMORY_HOST : GB_MEMORY_DEVICE, device, count,
                row_bytes);
  }
  int64_t bytes() const { return buffer_.bytes(); }

 private:
  Buffer buffer_;
};

// `edges` starts with the sources, and has room for the destinations behind them.
struct SampleArrays {
  Reusable nodes, trees, edges, edge_ids, indptr;
};

class BatchPool;

}  // namespace gb::loader

struct gb_batch {
  gb_batch_info info{};
  std::vector<int64_t> nodes_per_hop;
  std::vector<int64_t> edges_per_hop;
  std::vector<gb_array> features;

  gb::loader::SampleArrays sample;
  gb::loader::Reusable input_ids, pairs;
  std::vector<gb::loader::Reusable> feature_rows;
  int64_t counted_bytes = 0;
  std::optional<gb::cuda::Event> released;
  std::shared_ptr<gb::loader::BatchPool> pool;  // while it is lent

  int64_t bytes() const;
};

namespace gb::loader {

class BatchPool {
 public:
  BatchPool(gb_device device, size_t most_idle) : device_(device), most_idle_(most_idle) {
    idle_.reserve(most_idle);
  }

  // An idle batch that its last consumer has finished with, or a new one.
  std::unique_ptr<gb_batch> take();
  // With `stream`, not before the work now queued there.
  void give_back(std::unique_ptr<gb_batch> batch, const cuda::Stream* stream = nullptr) noexcept;
  // Frees the idle batches, and those that come back later.
  void close();

  void recount(gb_batch& batch);
  int64_t bytes() const { return bytes_; }
  bool inherited() const { return generation_ != process_generation(); }

 private:
  const uint64_t generation_ = process_generation();
  gb_device device_;
  size_t most_idle_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<gb_batch>> idle_;
  std::atomic<int64_t> bytes_ = 0;
};

}  // namespace gb::loader
