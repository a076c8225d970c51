// Process-wide worker threads, started on demand. The caller always works on its own job and
// helpers join when they are free, so a busy pool slows a job down but cannot deadlock it.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>

#include "runtime/interrupt.h"
#include "runtime/limits.h"
#include "runtime/portable.h"

namespace gb {

// Threads started meanwhile inherit the mask, and so leave signals to the application's threads.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    for (const int own_fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, own_fault);
    pthread_sigmask(SIG_BLOCK, &all, &previous_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

// A negative timeout has no limit: 35 years are within the clock's range.
inline std::chrono::milliseconds wait_limit(int64_t timeout_ms) {
  constexpr int64_t kForever = int64_t{1} << 40;
  return std::chrono::milliseconds(in_range(timeout_ms, kForever) ? timeout_ms : kForever);
}

class ThreadPool {
 public:
  static ThreadPool& compute();
  // Separate, because its threads mostly sleep and must not starve computation.
  static ThreadPool& io();

  explicit ThreadPool(int usual_limit) : usual_limit_(usual_limit) {}

  // Runs body(0) here, and body(1) to body(lanes - 1) on workers that become free before it
  // returns. The lanes must therefore share their work dynamically, and must not throw.
  template <class Body>
  void run(int lanes, Body& body) {
    Job job{[](void* closure, int lane) { (*static_cast<Body*>(closure))(lane); }, &body, lanes};
    run(job);
  }

  // Runs a task, which must not throw, in the background.
  void post(std::function<void()> task);

 private:
  struct Job {
    void (*body)(void*, int);
    void* closure;
    int lanes;
    int started = 1;
    int helping = 0;
    Job* next = nullptr;
  };

  void run(Job& job);
  void grow(int limit);
  void withdraw(Job& job);
  void work();

  const int usual_limit_;
  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable lane_finished_;
  Job* jobs_ = nullptr;
  std::deque<std::function<void()>> tasks_;
  int workers_ = 0;
  int idle_ = 0;
  int wanted_ = 0;  // lanes and tasks that wait for a worker
};

// Keeps the exception of the lowest rank, so that what is reported does not depend on timing.
class FirstError {
 public:
  void capture(int64_t rank) {
    const std::lock_guard lock(mutex_);
    if (!error_ || rank < rank_) {
      error_ = std::current_exception();
      rank_ = rank;
    }
    raised_ = true;
  }
  bool raised() const { return raised_.load(std::memory_order_relaxed); }
  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::mutex mutex_;
  std::atomic<bool> raised_ = false;
  std::exception_ptr error_;
  int64_t rank_ = 0;
};

// Calls body(task, lane) for each task, starting them in order; lane < threads. It can be
// interrupted between tasks.
template <class Body>
void parallel_tasks(int threads, int64_t tasks, Body&& body) {
  std::atomic<int64_t> next = 0;
  FirstError error;
  auto lane_body = [&](int lane) {
    int64_t task = 0;
    try {
      while (!error.raised() && (task = next++) < tasks) {
        body(task, lane);
        check_interrupt();
      }
    } catch (...) {
      error.capture(task);
    }
  };
  ThreadPool::compute().run(static_cast<int>(std::min<int64_t>(threads, tasks)), lane_body);
  error.rethrow();
}

// Calls body(begin, end) over [0, count) in pieces of `grain`.
template <class Body>
void parallel_for(int threads, int64_t count, int64_t grain, Body&& body) {
  parallel_tasks(threads, ceil_div(count, grain), [&](int64_t task, int) {
    body(task * grain, std::min(count, (task + 1) * grain));
  });
}

}  // namespace gb
