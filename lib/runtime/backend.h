// One face over both back ends, and the one place that chooses between them. Pointers are in the
// back end's memory. On a GPU these methods only queue their work, apart from download and wait.
#pragma once

#include <type_traits>
#include <vector>

#include "cuda/primitives/primitives.h"
#include "runtime/context.h"
#include "runtime/thread_pool.h"

namespace gb {

// One item of an element-wise step, on the CPU.
template <class Step>
GB_INLINED inline void run_item(const Step& step, int64_t i) {
  if constexpr (std::is_invocable_v<Step, int64_t>) {
    step(i);
  } else {
    step(i, ThrowFaults{});
  }
}

class Backend {
 public:
  Backend(Context& ctx) : ctx_(ctx), on_gpu_(ctx.on_gpu()) {}

  // The context's threads, also if it has a GPU.
  static Backend host_of(Context& ctx) {
    Backend host(ctx);
    host.on_gpu_ = false;
    return host;
  }

  Context& context() const { return ctx_; }
  bool on_gpu() const { return on_gpu_; }

  // For an operation with a version for each: on_cpu(Context&, ...) or on_cuda(Gpu&, ...).
  template <class OnCpu, class OnCuda, class... Args>
  auto dispatch(OnCpu on_cpu, OnCuda on_cuda, const Args&... args) const {
    return on_gpu() ? on_cuda(ctx_.gpu(), args...) : on_cpu(ctx_, args...);
  }

  // For an element-wise step that is written once: step(i) or step(i, faults) for each i. `cost` is
  // the number of elements that one step touches. A file in cuda/ lists it with GB_CUDA_STEP.
  template <class Step>
  void for_each(int64_t count, const Step& step, int64_t cost = 1) const {
    const auto on_cpu = [cost](Context& ctx, int64_t items, const Step& each) {
      parallel_for(ctx.threads(), items, ceil_div(1 << 16, cost), [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) run_item(each, i);
      });
    };
    dispatch(on_cpu, cuda::run_step<Step>, count, step);
  }

  Arena& scratch() const { return on_gpu() ? ctx_.gpu().scratch() : ctx_.scratch(); }
  gb_memory memory() const { return on_gpu() ? GB_MEMORY_DEVICE : GB_MEMORY_HOST; }
  Buffer allocate(int64_t count, int64_t item_bytes) const {
    return {memory(), ctx_.device(), checked_bytes(count, item_bytes)};
  }
  // Packed, in scratch memory.
  Rows take_rows(int64_t count, int64_t row_bytes) const {
    return {scratch().take<char>(checked_bytes(count, row_bytes)), count, row_bytes, row_bytes,
            memory()};
  }
  // How many items of this size one pass should take, given a wish and the scratch limit.
  int64_t batch_size(int64_t items, int64_t item_bytes, int64_t wanted_bytes) const;

  void copy(const Rows& from, const Rows& to) const;
  void fill(void* data, int byte, int64_t bytes) const;
  void wait() const;

  template <class T>
  void copy(const T* from, T* to, int64_t count) const {
    copy(as_rows(from, count), as_rows(to, count));
  }
  template <class T>
  T* upload(const std::vector<T>& values) const {
    T* placed = scratch().take<T>(std::ssize(values));
    copy(values.data(), placed, std::ssize(values));
    return placed;
  }
  template <class T>
  T download(const T* value) const {
    T host;
    copy(value, &host, 1);
    wait();
    return host;
  }
  template <class T>
  std::vector<T> download(const T* values, int64_t count) const {
    std::vector<T> host(count);
    copy(values, host.data(), count);
    wait();
    return host;
  }

  // The rows in place, or a copy in scratch memory if they are pageable and this is a GPU.
  Rows within_reach(const Rows& rows) const;
  template <class T>
  const T* within_reach(const T* values, int64_t count) const {
    return reinterpret_cast<const T*>(within_reach(as_rows(values, count)).data);
  }
  // The rows in place if they are pageable, or else a finished copy in the host's scratch memory.
  Rows on_host(const Rows& rows) const;
  // The one of those two that this back end reads. An absent vector stays absent.
  Ids local(const Ids& ids) const;

  // to[to_index[i]] = from[from_index[i]]; an absent index stands for i.
  void move_rows(const Rows& from, const Ids& from_index, const Rows& to, const Ids& to_index,
                 int64_t count) const;
  // Turns `count` sizes into `count` + 1 offsets.
  void exclusive_sum(int64_t* sizes, int64_t count) const;
  // Stable. It may overwrite the labels, which are below `limit`.
  Grouping group(uint32_t* labels, int64_t count, int64_t limit) const;

 private:
  template <class T>
  static Rows as_rows(const T* values, int64_t count) {
    return {reinterpret_cast<char*>(const_cast<T*>(values)), count, sizeof(T), sizeof(T)};
  }

  Context& ctx_;
  bool on_gpu_;
};

void copy_on_host(int threads, const Rows& from, const Rows& to);

// Starts fetching the front of a row; the hardware follows the rest of a long one. GCC drops a call
// to a function that only prefetches, so every such function must be inlined.
template <bool kIntoFirstLevel = true>
GB_INLINED inline void prefetch_row(const char* row, int64_t bytes) {
  for (int64_t at = 0; at < smaller<int64_t>(bytes, 512); at += 64)
    __builtin_prefetch(row + at, 0, kIntoFirstLevel ? 3 : 2);
}

}  // namespace gb
