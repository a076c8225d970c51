// Makes batches ahead of the consumer. Samplers take batches in turn, each on a thread of its own,
// and one more thread fetches their features in order. At most `prefetch` batches have features;
// samples alone are small, and run further ahead. Any thread may call any method.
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
  using Lock = std::unique_lock<std::mutex>;

  // A failure takes its batch's place in the queue.
  struct Item {
    std::unique_ptr<gb_batch> batch;
    std::exception_ptr error;
    bool sampled = false;
  };

  struct Tally {
    double seconds = 0;
    int64_t batches = 0;

    void add(Clock::duration time, int64_t count = 1);
    double mean() const { return batches > 0 ? seconds / static_cast<double>(batches) : 0; }
  };

  Item& item(int64_t number) { return ring_[number % ring_.size()]; }
  void choose_shapes();
  void end_run();
  void run_sampler(SampleStage& stage, int64_t epoch);
  void run_fetcher();
  int64_t await_group(Lock& lock, bool sweeps);
  bool fetch_group(Lock& lock, int64_t end);

  const Recipe recipe_;
  const int outlook_;                  // the batches that caches are told of
  std::atomic<bool> running_ = false;  // changed under the lock
  std::vector<std::unique_ptr<SampleStage>> samplers_;
  FetchStage fetcher_;
  std::shared_ptr<Pool> pool_;

  std::mutex control_;  // held while a run starts or ends, and taken before `mutex_`
  std::vector<std::thread> threads_;

  mutable std::mutex mutex_;
  std::condition_variable room_made_;  // for samplers
  std::condition_variable fetch_possible_;
  std::condition_variable fetched_;  // for consumers
  std::vector<Item> ring_;
  // The first batch that is not yet handed out, fetched, sampled (nor any before it) and claimed by
  // a sampler.
  int64_t next_out_ = 0;
  int64_t next_fetched_ = 0;
  int64_t next_sampled_ = 0;
  int64_t next_claimed_ = 0;
  int64_t end_ = 0;  // of the epoch, or just past a failure
  bool started_ = false;
  uint64_t runs_ended_ = 0;

  bool reads_disk_ = false;  // as the last fetch did, which took this long
  Clock::duration last_fetch_{};
  features::Origins origins_;
  features::Origins epoch_origins_;  // of the latest epoch that has fetched anything
  uint64_t origins_run_ = 0;
  std::array<Tally, 3> tallies_;  // by gb_stage
  double wait_seconds_ = 0;
  int64_t handed_out_ = 0;
  std::optional<Clock::time_point> last_handed_out_;
};

}  // namespace gb::loader
