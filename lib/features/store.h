// A feature store: cached rows of a source, read at once or in the background.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>

#include "features/tiers.h"

namespace gb::features {

// A read with everything that it needs once its caller has moved on.
class Request {
 public:
  // Checks and copies the ids, which are in host memory.
  Request(Context& ctx, const Tiers& tiers, const Ids& ids, const Rows& out);

  // Throws what the read threw, or GB_ERR_TIMEOUT. A negative timeout has no limit.
  void wait(int64_t timeout_ms);
  // A read that has not started ends at once.
  void cancel();
  void cancel_and_wait();

  // `worker` is kept from one request to the next, and replaced if it is on another device.
  void run(const Tiers& tiers, std::unique_ptr<SideContext>& worker) noexcept;

  // In a forked child its lock may be held for ever, so it must not even be destroyed.
  bool inherited() const { return generation_ != process_generation(); }

 private:
  enum class State { kQueued, kRunning, kFinished };

  void read(const Tiers& tiers, std::unique_ptr<SideContext>& worker);

  const uint64_t generation_ = process_generation();
  std::vector<int64_t> ids_;
  Rows out_;
  int threads_;
  gb_device device_ = GB_DEVICE_CPU;
  std::optional<cuda::Event> ready_;  // passes once the caller's stream has finished with `out_`
  std::atomic<bool> cancelled_ = false;
  std::mutex mutex_;
  std::condition_variable finished_;
  State state_ = State::kQueued;
  std::exception_ptr error_;
  bool skipped_ = false;  // cancelled before it started
};

class Store : public Tiers {
 public:
  using Tiers::Tiers;
  ~Store() override;

  // The ids are in host memory.
  std::shared_ptr<Request> read_async(Context& ctx, const Ids& ids, const Rows& out) const;

 private:
  // With two, one request is planned while the other's last reads come in, and the disk never
  // idles.
  static constexpr int kRequestsAtOnce = 2;

  struct Runner {
    bool busy = false;
    std::unique_ptr<SideContext> worker;
  };

  struct Queue {
    std::mutex mutex;
    std::condition_variable drained;
    std::deque<std::shared_ptr<Request>> waiting;
    std::array<Runner, kRequestsAtOnce> runners;
  };

  void run_queue(Queue& queue, Runner& runner) const;

  mutable PerProcess<Queue> queue_;
};

}  // namespace gb::features
