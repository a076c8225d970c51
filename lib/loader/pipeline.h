// Runs the two stages on a thread each, at most `prefetch` batches ahead of the consumer. Any
// thread may call any method.
#pragma once

#include <array>
#include <chrono>
#include <condition_variable>
#include <thread>

#include "loader/fetch_stage.h"
#include "loader/sample_stage.h"

namespace gb::loader {

class Pipeline {
 public:
  explicit Pipeline(Recipe recipe);
  ~Pipeline();

  void start(int64_t epoch, int64_t first_batch);
  void stop();
  // Null at the epoch's end. GB_ERR_CANCELLED if another thread ends the run meanwhile.
  std::unique_ptr<gb_batch> next(int64_t timeout_ms);
  gb_loader_stats stats() const;

  bool inherited() const { return pool_->inherited(); }

 private:
  using Clock = std::chrono::steady_clock;

  // A failure takes its batch's place in the queue.
  struct Item {
    std::unique_ptr<gb_batch> batch;
    std::exception_ptr error;
    int stages_done = 0;
  };

  struct Tally {
    double seconds = 0;
    int64_t batches = 0;

    void add(Clock::time_point since);
    double mean() const { return batches > 0 ? seconds / static_cast<double>(batches) : 0; }
  };

  void end_run();
  void run_stage(gb_stage stage, int64_t epoch, int64_t first_batch);

  const Recipe recipe_;
  std::atomic<bool> running_ = false;  // changed under the lock
  SampleStage sample_;
  FetchStage fetch_;
  std::shared_ptr<BatchPool> pool_;

  std::mutex control_;  // held while a run starts or ends, and taken before `mutex_`
  std::array<std::thread, 2> threads_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Item> ring_;  // batch n is at n % prefetch
  int64_t next_batch_ = 0;
  bool started_ = false;
  uint64_t runs_ended_ = 0;
  std::array<Tally, 3> tallies_;  // by gb_stage
  double wait_seconds_ = 0;
  int64_t handed_out_ = 0;
  std::optional<Clock::time_point> last_handed_out_;
};

}  // namespace gb::loader
