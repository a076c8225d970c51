#include "runtime/thread_pool.h"

#include <thread>

#include "runtime/error.h"
#include "runtime/per_process.h"

namespace gb {
namespace {

struct Pools {
  ThreadPool compute{available_cpus() - 1};
  ThreadPool io{std::max(64, 2 * available_cpus())};
};

// Never destroyed: detached workers still wait on the pools while the process exits.
union ImmortalPools {
  constexpr ImmortalPools() : pools() {}
  ~ImmortalPools() {}  // NOLINT(modernize-use-equals-default): a default would be deleted
  PerProcess<Pools> pools;
} immortal;

}  // namespace

ThreadPool& ThreadPool::compute() { return immortal.pools.get().compute; }
ThreadPool& ThreadPool::io() { return immortal.pools.get().io; }

void ThreadPool::run(Job& job) {
  if (job.lanes <= 1) {
    job.body(job.closure, 0);
    return;
  }
  std::unique_lock lock(mutex_);
  Job** tail = &jobs_;
  while (*tail != nullptr) tail = &(*tail)->next;
  *tail = &job;
  wanted_ += job.lanes - 1;
  grow(std::max(usual_limit_, job.lanes - 1));
  lock.unlock();
  for (int lane = 1; lane < job.lanes; ++lane) work_arrived_.notify_one();

  job.body(job.closure, 0);

  lock.lock();
  if (job.started < job.lanes) withdraw(job);
  lane_finished_.wait(lock, [&] { return job.helping == 0; });
}

void ThreadPool::post(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back(std::move(task));
  ++wanted_;
  grow(usual_limit_);
  if (workers_ == 0) {
    tasks_.pop_back();
    --wanted_;
    fail(GB_ERR_MEMORY, "the system refused to start a thread");
  }
  work_arrived_.notify_one();
}

void ThreadPool::grow(int limit) {
  while (idle_ < wanted_ && workers_ < limit) {
    const SignalsBlocked blocked;
    try {
      std::thread(&ThreadPool::work, this).detach();
    } catch (const std::exception&) {
      return;  // Jobs finish with the threads that there are.
    }
    ++workers_;
    ++idle_;
  }
}

void ThreadPool::withdraw(Job& job) {
  Job** link = &jobs_;
  while (*link != &job) link = &(*link)->next;
  *link = job.next;
  wanted_ -= job.lanes - job.started;
}

void ThreadPool::work() {
  pthread_setname_np(pthread_self(), "gbcore");
  std::unique_lock lock(mutex_);
  for (;;) {
    work_arrived_.wait(lock, [&] { return wanted_ > 0; });
    --wanted_;
    --idle_;
    if (tasks_.empty()) {
      Job& job = *jobs_;
      const int lane = job.started++;
      ++job.helping;
      if (job.started == job.lanes) withdraw(job);
      lock.unlock();
      job.body(job.closure, lane);
      lock.lock();
      if (--job.helping == 0) lane_finished_.notify_all();
    } else {
      std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
      task = nullptr;
      lock.lock();
    }
    ++idle_;
  }
}

}  // namespace gb
