// One call of the C API on a context. It finds out where each array really is, and stages those
// that the back end cannot reach.
#pragma once

#include "api/arrays.h"
#include "api/boundary.h"
#include "runtime/backend.h"

namespace gb::api {

// The array where it is, as a call on `device` finds it. Pageable memory is let through.
Rows located(const Argument& array, gb_device device);

class Call : public Backend {
 public:
  explicit Call(gb_context* ctx) : Backend(deref(ctx, "ctx")), scope_(*ctx) {}

  Rows located(const Argument& array) const { return api::located(array, context().device()); }
  // A graph or table, which is too large to copy and so must be within the back end's reach.
  Rows resident(const Argument& array) const;
  Rows input(const Argument& array);
  Rows host_input(const Argument& array) const { return on_host(located(array)); }
  // With `filled`, the call fills only as many rows as that says by the time it finishes.
  Rows output(const Argument& array, const int64_t* filled = nullptr);
  // For a call that starts again with other outputs.
  void drop_outputs() { staged_outputs_ = nullptr; }

  Ids input_ids(const gb_array* array, const char* name) {
    return as_ids(input(Argument(array, name).vector_of_ids()));
  }
  Ids optional_ids(const gb_array& array, const char* name) {
    return present(array) ? input_ids(&array, name) : Ids{};
  }
  Ids host_ids(const gb_array* array, const char* name) const {
    return as_ids(host_input(Argument(array, name).vector_of_ids()));
  }

  // Lets the call return without waiting, if the context and its arrays allow. Comes after the last
  // input() or output(), and before any kernel.
  void allow_deferral();
  bool deferred() const { return deferred_; }
  // Whether the stream is being captured into a CUDA graph.
  bool captured() const { return on_gpu() && cuda::is_capturing(context().gpu().stream()); }

  // For a one-off, whose scratch memory the context should not keep.
  void forget_scratch() { scope_.forget_scratch(); }

  // Waits for all on the stream, also the caller's own work, so that other streams may follow.
  void drain_stream() const;
  void finish();

 private:
  struct StagedOutput {
    Rows on_device;
    Rows on_host;
    const int64_t* filled;
    StagedOutput* next;
  };

  CallScope scope_;
  StagedOutput* staged_outputs_ = nullptr;
  bool staged_ = false;
  bool deferred_ = false;
};

}  // namespace gb::api
