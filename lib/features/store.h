// A feature store: a file of rows, read at once or in the background.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>

#include "features/row_file.h"
#include "runtime/context.h"

namespace gb::features {

// A read with everything that it needs once its caller has moved on.
class Request {
 public:
  // Checks and copies the ids, which are in host memory.
  Request(Context& ctx, const Ids& ids, int64_t rows, const Rows& out);

  // Throws what the read threw, or GB_ERR_TIMEOUT. A negative timeout has no limit.
  void wait(int64_t timeout_ms);
  // A read that has not started ends at once.
  void cancel();
  void cancel_and_wait();

  void run(const RowFile& file) noexcept;

  // In a forked child its lock may be held for ever, so it must not even be destroyed.
  bool inherited() const { return generation_ != process_generation(); }

 private:
  enum class State { kQueued, kRunning, kFinished };

  const uint64_t generation_ = process_generation();
  Arena scratch_;
  std::optional<cuda::Event> ready_;
  RowRead read_;
  std::atomic<bool> cancelled_ = false;
  std::mutex mutex_;
  std::condition_variable finished_;
  State state_ = State::kQueued;
  std::exception_ptr error_;
  bool skipped_ = false;  // cancelled before it started
};

class Store {
 public:
  Store(const std::string& path, const gb_store_options& options) : file_(path, options) {}
  ~Store();

  const io::RowLayout& layout() const { return file_.layout(); }
  gb_store_stats stats() const { return file_.stats(); }

  // The ids are in host memory. `out` is too, or on the context's GPU.
  void read(Context& ctx, const Ids& ids, const Rows& out) const;
  // Consecutive rows, into host memory.
  void read_range(int threads, int64_t first, const Rows& out) const;
  std::shared_ptr<Request> read_async(Context& ctx, const Ids& ids, const Rows& out) const;

 private:
  struct Queue {
    std::mutex mutex;
    std::condition_variable drained;
    std::deque<std::shared_ptr<Request>> waiting;
    int runners = 0;
  };

  void run_queue(Queue& queue) const;

  RowFile file_;
  mutable PerProcess<Queue> queue_;
};

}  // namespace gb::features
