#include "loader/pipeline.h"

#include <algorithm>

#include "loader/advice.h"
#include "runtime/thread_pool.h"

namespace gb::loader {
namespace {

// Knowing more batches than this spares a cache few more misses.
constexpr int kOutlook = 3;
// With fewer, a sweep would leave the consumer nothing to work on meanwhile.
constexpr int kLeastPrefetchToSweep = 4;
// Part of a sample is sequential, so it gains little from more threads than this.
constexpr int kThreadsPerSampler = 2;
constexpr int kMostSamplers = 16;

int outlook_for(const Recipe& recipe) {
  const auto gains = [&](const Feature& feature) {
    return feature.store->gains_from_outlook(recipe.device);
  };
  return std::ranges::any_of(recipe.features, gains) ? kOutlook : 0;
}

int samplers_for(const Recipe& recipe) {
  if (recipe.sampling_device != GB_DEVICE_CPU) return 1;
  const int64_t wanted = std::min<int64_t>(recipe.threads / kThreadsPerSampler, recipe.batches());
  return static_cast<int>(std::clamp<int64_t>(wanted, 1, kMostSamplers));
}

}  // namespace

void Pipeline::Tally::add(Clock::duration time, int64_t count) {
  seconds += std::chrono::duration<double>(time).count();
  batches += count;
}

Pipeline::Pipeline(Recipe recipe)
    : recipe_(std::move(recipe)), outlook_(outlook_for(recipe_)), fetcher_(recipe_, running_) {
  const int samplers = samplers_for(recipe_);
  for (int i = 0; i < samplers; ++i) {
    samplers_.push_back(
        std::make_unique<SampleStage>(recipe_, recipe_.threads / samplers, running_));
  }
  // The fetcher needs its outlook sampled, and each further sampler a batch to work on.
  ring_.resize(recipe_.prefetch + outlook_ + samplers - 1);
  // A loop holds one batch while it asks for the next, so two more than those in flight are in use.
  std::vector<size_t> most_idle(kFirstFeature, ring_.size() + 2);
  most_idle.resize(kFirstFeature + recipe_.features.size(), recipe_.prefetch + 2);
  pool_ = std::make_shared<Pool>(Pool::Options{recipe_.batch_memory(),
                                               std::max(recipe_.device, recipe_.pinned_for),
                                               recipe_.any_stream, std::move(most_idle)});
  threads_.reserve(samplers + 1);
  if (recipe_.pad) choose_shapes();
}

void Pipeline::choose_shapes() {
  running_ = true;  // or the sampler would take itself for stopped
  fetcher_.padding().choose_shapes([&](int64_t epoch, int64_t number) {
    auto batch = std::make_unique<gb_batch>(pool_);
    samplers_[0]->run(epoch, number, *batch);
    return batch;
  });
  running_ = false;
}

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
    next_out_ = next_fetched_ = next_sampled_ = next_claimed_ = first_batch;
    end_ = recipe_.batches();
    running_ = started_ = true;
  }
  try {
    const SignalsBlocked blocked;
    for (const auto& sampler : samplers_) {
      threads_.emplace_back(&Pipeline::run_sampler, this, std::ref(*sampler), epoch);
    }
    threads_.emplace_back(&Pipeline::run_fetcher, this);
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
  for (auto* waiters : {&room_made_, &fetch_possible_, &fetched_}) waiters->notify_all();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
  const std::lock_guard lock(mutex_);
  for (Item& each : ring_) each = {};
}

void Pipeline::run_sampler(SampleStage& stage, int64_t epoch) {
  if (recipe_.gpu != GB_DEVICE_CPU) cuda::stay_out_of_captures();
  Lock lock(mutex_);
  for (;;) {
    room_made_.wait(lock, [&] {
      return !running_ || next_claimed_ >= end_ || next_claimed_ < next_out_ + std::ssize(ring_);
    });
    if (!running_ || next_claimed_ >= end_) return;
    const int64_t number = next_claimed_++;
    lock.unlock();
    const Clock::time_point began = Clock::now();
    Item made{.sampled = true};
    try {
      made.batch = std::make_unique<gb_batch>(pool_);
      stage.run(epoch, number, *made.batch);
    } catch (...) {
      made.error = std::current_exception();
    }
    lock.lock();
    tallies_[GB_STAGE_SAMPLE].add(Clock::now() - began -
                                  (made.batch ? made.batch->time_blocked() : Clock::duration{}));
    if (made.error) end_ = std::min(end_, number + 1);
    item(number) = std::move(made);
    while (next_sampled_ < next_claimed_ && item(next_sampled_).sampled) ++next_sampled_;
    fetch_possible_.notify_one();
  }
}

// Returns the end of the next batches to fetch together. For a sweep it waits for half of the room,
// so that the consumer has the other half to work on. A quick consumer frees the rest within a
// small share of a sweep's time, and one sweep then serves all.
int64_t Pipeline::await_group(Lock& lock, bool sweeps) {
  const auto possible_end = [&] {
    const int64_t seen = next_sampled_ >= end_ ? end_ : next_sampled_ - outlook_;
    return std::min(seen, next_out_ + recipe_.prefetch);
  };
  const auto has = [&](int64_t batches) {
    return [&, batches] {
      return !running_ || possible_end() >= std::min(next_fetched_ + batches, end_);
    };
  };
  fetch_possible_.wait(lock, has(sweeps ? recipe_.prefetch / 2 : 1));
  if (!sweeps) return next_fetched_ + 1;
  fetch_possible_.wait_for(lock, last_fetch_ / 8, has(recipe_.prefetch));
  return possible_end();
}

// Returns whether it succeeded. A lone batch keeps its failure.
bool Pipeline::fetch_group(Lock& lock, int64_t end) {
  std::exception_ptr error = item(next_fetched_).error;
  try {
    std::vector<gb_batch*> batches;
    for (int64_t n = next_fetched_; n < std::min(end + outlook_, end_) && !item(n).error; ++n) {
      batches.push_back(item(n).batch.get());
    }
    const std::span group =
        std::span(batches).first(std::min<size_t>(end - next_fetched_, batches.size()));
    lock.unlock();
    for (gb_batch* batch : group) fetcher_.reserve(*batch);
    const Clock::time_point began = Clock::now();
    const features::Origins origins = fetcher_.run(group, std::span(batches).subspan(group.size()));
    lock.lock();
    tallies_[GB_STAGE_FETCH].add(last_fetch_ = Clock::now() - began, std::ssize(group));
    origins_ += origins;
    if (running_ && std::exchange(origins_run_, runs_ended_) != runs_ended_) epoch_origins_ = {};
    epoch_origins_ += origins;
    reads_disk_ = origins.file > 0;
    next_fetched_ += std::ssize(group);
  } catch (...) {
    if (!lock.owns_lock()) lock.lock();
    if (end > next_fetched_ + 1) return false;
    error = std::current_exception();
  }
  if (error) {
    item(next_fetched_).error = error;
    end_ = ++next_fetched_;
  }
  fetched_.notify_all();
  return !error;
}

void Pipeline::run_fetcher() {
  if (recipe_.gpu != GB_DEVICE_CPU) cuda::stay_out_of_captures();
  Lock lock(mutex_);
  // After a failed sweep, batches go one by one, so that the failure comes in its own batch's turn.
  for (bool may_sweep = recipe_.prefetch >= kLeastPrefetchToSweep; next_fetched_ < end_;) {
    const int64_t end = await_group(lock, may_sweep && reads_disk_);
    if (!running_) return;
    may_sweep &= fetch_group(lock, end);
  }
}

std::unique_ptr<gb_batch> Pipeline::next(int64_t timeout_ms) {
  Lock lock(mutex_);
  require(started_, "the loader has not been started");
  const Clock::time_point began = Clock::now();
  if (last_handed_out_)
    tallies_[GB_STAGE_CONSUME].add(began - *std::exchange(last_handed_out_, {}));
  if (!running_) return nullptr;
  const uint64_t run = runs_ended_;
  const bool ready = fetched_.wait_for(lock, wait_limit(timeout_ms), [&] {
    return runs_ended_ != run || next_out_ == end_ || next_out_ < next_fetched_;
  });
  wait_seconds_ += std::chrono::duration<double>(Clock::now() - began).count();
  if (!ready) fail(GB_ERR_TIMEOUT, "the batch is not ready after ", timeout_ms, " ms");
  if (runs_ended_ != run) fail(GB_ERR_CANCELLED, "another thread stopped or restarted the loader");
  if (next_out_ == end_) return nullptr;
  if (const std::exception_ptr error = item(next_out_).error) {
    lock.unlock();
    const std::lock_guard control(control_);
    if (runs_ended_ == run) end_run();
    std::rethrow_exception(error);
  }
  std::unique_ptr<gb_batch> batch = std::exchange(item(next_out_++), {}).batch;
  ++handed_out_;
  last_handed_out_ = Clock::now();
  room_made_.notify_one();
  fetch_possible_.notify_one();
  return batch;
}

gb_loader_stats Pipeline::stats() const {
  const std::lock_guard lock(mutex_);
  // Samplers work side by side, so each has its share of their time.
  std::array tallies = tallies_;
  tallies[GB_STAGE_SAMPLE].seconds /= static_cast<double>(samplers_.size());
  const auto slowest =
      static_cast<gb_stage>(std::ranges::max_element(tallies, {}, &Tally::mean) - tallies.begin());
  gb_loader_stats stats{.batches_per_epoch = recipe_.batches(),
                        .batches = handed_out_,
                        .bytes = pool_->bytes(),
                        .sample_seconds = tallies[GB_STAGE_SAMPLE].seconds,
                        .fetch_seconds = tallies[GB_STAGE_FETCH].seconds,
                        .consume_seconds = tallies[GB_STAGE_CONSUME].seconds,
                        .wait_seconds = wait_seconds_,
                        .bottleneck = slowest,
                        .from_gpu_cache = origins_.gpu_cache,
                        .from_gpu_memory = origins_.gpu_memory,
                        .from_host_cache = origins_.host_cache,
                        .from_host_memory = origins_.host_memory,
                        .from_file = origins_.file,
                        .from_function = origins_.function};
  if (handed_out_ > 0)
    advise(recipe_, slowest, epoch_origins_).copy(stats.advice, sizeof stats.advice - 1);
  return stats;
}

}  // namespace gb::loader
