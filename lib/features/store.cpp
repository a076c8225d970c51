#include "features/store.h"

#include <chrono>

#include "runtime/thread_pool.h"

namespace gb::features {
namespace {

// With two, one request is planned while the other's last reads come in, and the disk never idles.
constexpr int kRequestsAtOnce = 2;

// `ready` gets an event if `out` may still be in use by work on the context's stream.
RowRead prepare(Context& ctx, Arena& scratch, const Ids& ids, int64_t rows, const Rows& out,
                std::optional<cuda::Event>& ready) {
  RowRead read{io::list_wants(scratch, ids, rows), out};
  read.context_threads = ctx.threads();
  if (out.memory == GB_MEMORY_DEVICE || out.memory == GB_MEMORY_MANAGED) {
    read.device = ctx.device();
    read.ready = &ready.emplace();
    ready->record(ctx.gpu().stream());
  }
  return read;
}

}  // namespace

Request::Request(Context& ctx, const Ids& ids, int64_t rows, const Rows& out)
    : read_(prepare(ctx, scratch_, ids, rows, out, ready_)) {
  read_.cancelled = &cancelled_;
}

void Request::run(const RowFile& file) noexcept {
  std::unique_lock lock(mutex_);
  if (state_ != State::kQueued) return;
  state_ = State::kRunning;
  lock.unlock();
  try {
    file.read(scratch_, read_);
  } catch (...) {
    error_ = std::current_exception();
  }
  lock.lock();
  state_ = State::kFinished;
  finished_.notify_all();
}

void Request::wait(int64_t timeout_ms) {
  constexpr int64_t kForever = int64_t{1} << 40;  // 35 years, and within the clock's range
  require(!inherited(), "the read was started before a fork, and runs only in the parent");
  std::unique_lock lock(mutex_);
  const std::chrono::milliseconds limit(in_range(timeout_ms, kForever) ? timeout_ms : kForever);
  if (!finished_.wait_for(lock, limit, [this] { return state_ == State::kFinished; })) {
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
  queue->drained.wait(lock, [&] { return queue->runners == 0; });
}

void Store::read(Context& ctx, const Ids& ids, const Rows& out) const {
  std::optional<cuda::Event> ready;
  file_.read(ctx.scratch(), prepare(ctx, ctx.scratch(), ids, layout().rows(), out, ready));
}

void Store::read_range(int threads, int64_t first, const Rows& out) const {
  Arena scratch;
  RowRead read{{scratch.take<io::Want>(out.count), static_cast<size_t>(out.count)}, out};
  for (int64_t i = 0; i < out.count; ++i) read.wants[i] = {first + i, i};
  read.context_threads = threads;
  file_.read(scratch, read);
}

std::shared_ptr<Request> Store::read_async(Context& ctx, const Ids& ids, const Rows& out) const {
  auto request = std::make_shared<Request>(ctx, ids, layout().rows(), out);
  Queue& queue = queue_.get();
  const std::lock_guard lock(queue.mutex);
  if (queue.runners < kRequestsAtOnce) {
    ThreadPool::io().post([this, &queue] { run_queue(queue); });
    ++queue.runners;
  }
  queue.waiting.push_back(request);
  return request;
}

void Store::run_queue(Queue& queue) const {
  std::unique_lock lock(queue.mutex);
  while (!queue.waiting.empty()) {
    std::shared_ptr<Request> request = std::move(queue.waiting.front());
    queue.waiting.pop_front();
    lock.unlock();
    request->run(file_);
    request.reset();
    lock.lock();
  }
  --queue.runners;
  queue.drained.notify_all();
}

}  // namespace gb::features
