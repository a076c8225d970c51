#include "features/store.h"

#include <algorithm>

#include "runtime/thread_pool.h"

namespace gb::features {

Request::Request(Context& ctx, const Tiers& tiers, const Ids& ids, const Rows& out)
    : ids_(ids.count), out_(out), threads_(ctx.threads()) {
  for (int64_t i = 0; i < ids.count; ++i) ids_[i] = io::checked_row(ids, i, tiers.layout().rows());
  if (!out.on_device() && (tiers.device() == GB_DEVICE_CPU || !ctx.on_gpu())) return;
  device_ = ctx.device();
  ready_.emplace().record(ctx.gpu().stream());
}

void Request::read(const Tiers& tiers, std::unique_ptr<SideContext>& worker) {
  if (device_ != GB_DEVICE_CPU) cuda::stay_out_of_captures();
  const cuda::DeviceScope scope(device_);
  if (!worker || worker->context.device() != device_)
    worker = std::make_unique<SideContext>(device_);
  Context& ctx = worker->context;
  ctx.set_threads(threads_);
  if (ready_) ready_->hold_back(ctx.gpu().stream());
  const CallScope call(ctx);
  const Fetch fetch{{ids_of(ids_.data(), std::ssize(ids_))}, out_};
  tiers.read(ctx, {&fetch, 1}, {.cancelled = &cancelled_});
  Backend(ctx).wait();
}

void Request::run(const Tiers& tiers, std::unique_ptr<SideContext>& worker) noexcept {
  std::unique_lock lock(mutex_);
  if (state_ != State::kQueued) return;
  state_ = State::kRunning;
  lock.unlock();
  try {
    read(tiers, worker);
  } catch (...) {
    error_ = std::current_exception();
  }
  lock.lock();
  state_ = State::kFinished;
  finished_.notify_all();
}

void Request::wait(int64_t timeout_ms) {
  require(!inherited(), "the read was started before a fork, and runs only in the parent");
  std::unique_lock lock(mutex_);
  if (!finished_.wait_for(lock, wait_limit(timeout_ms),
                          [this] { return state_ == State::kFinished; })) {
    fail(GB_ERR_TIMEOUT, "the read is still running after ", timeout_ms, " ms");
  }
  if (skipped_) fail(GB_ERR_CANCELLED, "the read was cancelled");
  if (error_) std::rethrow_exception(error_);
}

void Request::cancel() {
  if (inherited()) return;
  cancelled_ = true;
  const std::lock_guard lock(mutex_);
  if (state_ != State::kQueued) return;
  skipped_ = true;
  state_ = State::kFinished;
  finished_.notify_all();
}

void Request::cancel_and_wait() {
  cancel();
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [this] { return state_ == State::kFinished; });
}

Store::~Store() {
  Queue* queue = queue_.find();
  if (queue == nullptr) return;
  std::unique_lock lock(queue->mutex);
  queue->drained.wait(lock, [&] { return std::ranges::none_of(queue->runners, &Runner::busy); });
}

std::shared_ptr<Request> Store::read_async(Context& ctx, const Ids& ids, const Rows& out) const {
  auto request = std::make_shared<Request>(ctx, *this, ids, out);
  Queue& queue = queue_.get();
  const std::lock_guard lock(queue.mutex);
  Runner* idle = std::ranges::find(queue.runners, false, &Runner::busy);
  if (idle != queue.runners.end()) {
    ThreadPool::io().post([this, &queue, idle] { run_queue(queue, *idle); });
    idle->busy = true;
  }
  queue.waiting.push_back(request);
  return request;
}

void Store::run_queue(Queue& queue, Runner& runner) const {
  std::unique_lock lock(queue.mutex);
  while (!queue.waiting.empty()) {
    std::shared_ptr<Request> request = std::move(queue.waiting.front());
    queue.waiting.pop_front();
    lock.unlock();
    request->run(*this, runner.worker);
    request.reset();
    lock.lock();
  }
  runner.busy = false;
  queue.drained.notify_all();
}

}  // namespace gb::features
