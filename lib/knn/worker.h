// One face over both back ends, so that indexes and k-means are written once. Pointers are in the
// back end's memory, and on a GPU only download() and wait() wait.
#pragma once

#include <span>
#include <vector>

#include "cuda/knn/knn.h"
#include "knn/scan_job.h"
#include "runtime/context.h"
#include "runtime/thread_pool.h"

namespace gb::knn {

class Worker {
 public:
  explicit Worker(Context& ctx) : ctx_(ctx) {}

  Context& context() const { return ctx_; }
  bool on_gpu() const { return ctx_.on_gpu(); }
  Arena& scratch() const { return on_gpu() ? ctx_.gpu().scratch() : ctx_.scratch(); }
  gb_memory memory() const { return on_gpu() ? GB_MEMORY_DEVICE : GB_MEMORY_HOST; }
  Buffer allocate(int64_t count, int64_t item_bytes) const {
    return {memory(), ctx_.device(), checked_bytes(count, item_bytes)};
  }
  // Rows padded to 16 bytes, which tensor cores read in place.
  Rows take_rows(int64_t count, int64_t row_bytes) const;

  // How many items of this size one pass should take, given a wish and the scratch limit.
  int64_t batch_size(int64_t items, int64_t item_bytes, int64_t wanted_bytes) const;

  // `cost` is the number of elements that one step touches.
  template <class Step>
  void apply(int64_t count, const Step& step, int64_t cost = 1) const {
    if (on_gpu()) return cuda::apply(ctx_.gpu(), count, step);
    parallel_for(ctx_.threads(), count, ceil_div(1 << 16, cost), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) step(i);
    });
  }

  void copy(const Rows& from, const Rows& to) const { ctx_.copy(from, to); }
  void fill(void* data, int byte, int64_t bytes) const { ctx_.fill(data, byte, bytes); }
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
  std::vector<T> download(const T* values, int64_t count) const {
    std::vector<T> host(count);
    copy(values, host.data(), count);
    wait();
    return host;
  }

  // to[to_index[i]] = from[from_index[i]]; an absent index stands for i.
  void move_rows(const Rows& from, const Ids& from_index, const Rows& to, const Ids& to_index,
                 int64_t count) const;
  // Turns `count` sizes into `count` + 1 offsets.
  void accumulate(int64_t* sizes, int64_t count) const;

  // Stable. It may overwrite the labels, which are below `limit`.
  Grouping group(uint32_t* labels, int64_t count, int64_t limit) const;

  // Places codes for `data` in `storage`, which has code_bytes(), without filling them.
  int64_t code_bytes(const Vectors& data) const;
  Codes place_codes(gb_metric metric, const Vectors& data, char* storage) const;
  void find_centre(const Vectors& like, const Codes& codes) const;
  // Fills the codes of these rows, or of all if `rows` is absent.
  void encode(const Vectors& data, const Codes& codes, const Ids& rows = {}) const;
  // All three, into scratch memory unless `storage` is given.
  Codes make_codes(gb_metric metric, const Vectors& data, char* storage = nullptr) const;

  // Empty results, in scratch memory.
  Neighbour* take_neighbours(int64_t queries, int64_t k) const;
  void scan(const ScanJob& job) const;

  // The rows as packed floats: in place if they are floats, else in scratch memory.
  Vectors as_floats(const Vectors& vectors) const;

  // labels[i] is the nearest of `job.data` to `job.queries[i]`, or their count if none matches.
  // Unless `exact`, a near-tie may go either way.
  void label(const ScanJob& job, bool exact, uint32_t* labels) const;

 private:
  template <class T>
  static Rows as_rows(const T* values, int64_t count) {
    return {reinterpret_cast<char*>(const_cast<T*>(values)), count, sizeof(T), sizeof(T)};
  }

  bool uses_tensor_cores(const Vectors& data) const;

  Context& ctx_;
};

}  // namespace gb::knn
