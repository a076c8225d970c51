#include "loader/pipeline.h"

#include <algorithm>

#include "runtime/thread_pool.h"

namespace gb::loader {

void Pipeline::Tally::add(Clock::time_point since) {
  seconds += std::chrono::duration<double>(Clock::now() - since).count();
  ++batches;
}

// A loop holds one batch while it asks for the next, so two more than the ring are ever in use.
Pipeline::Pipeline(Recipe recipe)
    : recipe_(std::move(recipe)),
      sample_(recipe_, running_),
      fetch_(recipe_, running_),
      pool_(std::make_shared<BatchPool>(recipe_.device, recipe_.prefetch + 2)),
      ring_(recipe_.prefetch) {}

Pipeline::~Pipeline() {
  stop();
  pool_->close();
}

void Pipeline::start(int64_t epoch, int64_t first_batch) {
  require(epoch >= 0, "epoch = ", epoch, " is negative");
  require(in_range(first_batch, recipe_.batches() + 1), "the first batch is ", first_batch,
          ", but an epoch has ", recipe_.batches());
  const std::lock_guard control(control_);
  end_run();
  {
    const std::lock_guard lock(mutex_);
    next_batch_ = first_batch;
    running_ = started_ = true;
  }
  try {
    const SignalsBlocked blocked;
    for (const gb_stage stage : {GB_STAGE_SAMPLE, GB_STAGE_FETCH}) {
      threads_[stage] = std::thread(&Pipeline::run_stage, this, stage, epoch, first_batch);
    }
  } catch (const std::exception&) {
    end_run();
    fail(GB_ERR_MEMORY, "the system refused to start a thread");
  }
}

void Pipeline::stop() {
  const std::lock_guard control(control_);
  end_run();
}

void Pipeline::end_run() {
  {
    const std::lock_guard lock(mutex_);
    running_ = false;
    ++runs_ended_;
    last_handed_out_.reset();
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) {
    if (thread.joinable()) thread.join();
  }
  const std::lock_guard lock(mutex_);
  for (Item& item : ring_) {
    if (item.batch) pool_->give_back(std::move(item.batch));
    item = {};
  }
}

void Pipeline::run_stage(gb_stage stage, int64_t epoch, int64_t first_batch) {
  std::unique_lock lock(mutex_);
  for (int64_t number = first_batch; number < recipe_.batches(); ++number) {
    Item& item = ring_[number % ring_.size()];
    changed_.wait(lock, [&] {
      return !running_ || (number < next_batch_ + std::ssize(ring_) && item.stages_done == stage);
    });
    if (!running_) return;
    lock.unlock();
    Clock::time_point began = Clock::now();
    try {
      if (stage == GB_STAGE_SAMPLE) {
        item.batch = pool_->take();
        began = Clock::now();
        sample_.run(epoch, number, *item.batch);
      } else if (!item.error) {
        fetch_.run(*item.batch);
      }
    } catch (...) {
      item.error = std::current_exception();
    }
    if (item.batch) pool_->recount(*item.batch);
    lock.lock();
    tallies_[stage].add(began);
    ++item.stages_done;
    changed_.notify_all();
    if (item.error) return;
  }
}

std::unique_ptr<gb_batch> Pipeline::next(int64_t timeout_ms) {
  std::unique_lock lock(mutex_);
  require(started_, "the loader has not been started");
  if (last_handed_out_) tallies_[GB_STAGE_CONSUME].add(*std::exchange(last_handed_out_, {}));
  if (!running_) return nullptr;
  const uint64_t run = runs_ended_;
  const Clock::time_point began = Clock::now();
  const bool ready = changed_.wait_for(lock, wait_limit(timeout_ms), [&] {
    return runs_ended_ != run || next_batch_ == recipe_.batches() ||
           ring_[next_batch_ % ring_.size()].stages_done == std::ssize(threads_);
  });
  wait_seconds_ += std::chrono::duration<double>(Clock::now() - began).count();
  if (!ready) fail(GB_ERR_TIMEOUT, "the batch is not ready after ", timeout_ms, " ms");
  if (runs_ended_ != run) fail(GB_ERR_CANCELLED, "another thread stopped or restarted the loader");
  if (next_batch_ == recipe_.batches()) return nullptr;
  Item& waited = ring_[next_batch_ % ring_.size()];
  if (const std::exception_ptr error = waited.error) {
    lock.unlock();
    const std::lock_guard control(control_);
    if (runs_ended_ == run) end_run();
    std::rethrow_exception(error);
  }
  std::unique_ptr<gb_batch> batch = std::exchange(waited, {}).batch;
  batch->pool = pool_;
  ++next_batch_;
  ++handed_out_;
  last_handed_out_ = Clock::now();
  changed_.notify_all();
  return batch;
}

gb_loader_stats Pipeline::stats() const {
  const std::lock_guard lock(mutex_);
  const auto slowest = std::ranges::max_element(tallies_, {}, &Tally::mean) - tallies_.begin();
  return {0,
          recipe_.batches(),
          handed_out_,
          pool_->bytes(),
          tallies_[GB_STAGE_SAMPLE].seconds,
          tallies_[GB_STAGE_FETCH].seconds,
          tallies_[GB_STAGE_CONSUME].seconds,
          wait_seconds_,
          static_cast<gb_stage>(slowest)};
}

}  // namespace gb::loader
