// One call on a context. It makes the GPU current, finds out where each array really is, stages
// those that the back end cannot reach, and leaves no work behind if it ends by an exception.
#pragma once

#include "api/arrays.h"
#include "api/boundary.h"

namespace gb::api {

class Call {
 public:
  explicit Call(gb_context* ctx);
  Call(const Call&) = delete;
  ~Call();

  Context& context() const { return ctx_; }
  bool on_gpu() const { return ctx_.on_gpu(); }
  Gpu& gpu() const { return ctx_.gpu(); }

  // The array where it is, with its kind of memory filled in. Pageable memory is let through.
  Rows located(const Argument& array) const;
  // A graph or table, which is too large to copy and so must be within the back end's reach.
  Rows resident(const Argument& array) const;
  Rows input(const Argument& array);
  Rows host_input(const Argument& array);
  // With `filled`, the call fills only as many rows as that says by the time it finishes.
  Rows output(const Argument& array, const int64_t* filled = nullptr);

  Ids input_ids(const gb_array* array, const char* name) {
    return as_ids(input(Argument(array, name).vector_of_ids()));
  }

  // Lets the call return without waiting, if the context and its arrays allow. Comes after the last
  // input() or output(), and before any kernel.
  void allow_deferral();
  bool deferred() const { return deferred_; }

  // For a one-off, whose scratch memory the context should not keep.
  void forget_scratch() { forget_scratch_ = true; }

  // The number of edges that the GPU back end has counted.
  int64_t wait_for_count();
  void finish();

 private:
  struct StagedOutput {
    Rows on_device;
    Rows on_host;
    const int64_t* filled;
    StagedOutput* next;
  };

  Rows device_twin(const Rows& rows);

  Context& ctx_;
  cuda::DeviceScope device_scope_;
  InterruptScope interrupt_scope_;
  StagedOutput* staged_outputs_ = nullptr;
  bool staged_ = false;
  bool deferred_ = false;
  bool forget_scratch_ = false;
};

}  // namespace gb::api
