#include "api/call.h"

namespace gb::api {

Call::Call(gb_context* ctx)
    : ctx_(deref(ctx, "ctx")), device_scope_(ctx_.device()), interrupt_scope_(ctx_.interrupt()) {
  if (on_gpu()) gpu().begin_call(false);
}

Call::~Call() {
  // What a failed call took may be the very reason that it failed.
  ctx_.end_call(!forget_scratch_ && std::uncaught_exceptions() == 0);
}

Rows Call::located(const Argument& array) const {
  Rows rows = array.rows;
  if (array.device != GB_DEVICE_CPU && array.device != ctx_.device()) {
    fail(GB_ERR_ARGUMENT, array.name, " is on ", device_name(array.device),
         ", but the context is on ", device_name(ctx_.device()));
  }
  if (!on_gpu()) return rows;
  rows.memory = GB_MEMORY_DEVICE;
  if (rows.span_bytes() == 0) return rows;

  const cuda::Location first = cuda::locate(rows);
  rows.memory = first.memory;
  const bool either = rows.pinned() || rows.memory == GB_MEMORY_MANAGED;
  if (!either && first.device != array.device) {
    fail(GB_ERR_ARGUMENT, array.name, " is said to be on ", device_name(array.device),
         ", but its data is on ", device_name(first.device));
  }
  if (either && first.device_address != rows.data) {
    fail(GB_ERR_UNSUPPORTED, array.name, " is pinned at another address for the GPU");
  }
  return rows;
}

Rows Call::resident(const Argument& array) const {
  const Rows rows = located(array);
  require(!on_gpu() || rows.memory != GB_MEMORY_HOST, array.name,
          " is in pageable host memory, which a GPU cannot read: pin() it (gb_buffer_pin in C), or "
          "copy it to the device");
  return rows;
}

Rows Call::device_twin(const Rows& rows) {
  staged_ = true;
  return {gpu().scratch().take<char>(checked_bytes(rows.count, rows.row_bytes)), rows.count,
          rows.row_bytes, rows.row_bytes, GB_MEMORY_DEVICE};
}

Rows Call::input(const Argument& array) {
  const Rows rows = located(array);
  if (!on_gpu() || rows.memory != GB_MEMORY_HOST) return rows;
  const Rows twin = device_twin(rows);
  gpu().copy(rows, twin);
  return twin;
}

Rows Call::host_input(const Argument& array) {
  const Rows rows = located(array);
  if (rows.memory == GB_MEMORY_HOST) return rows;
  const Rows twin{ctx_.scratch().take<char>(checked_bytes(rows.count, rows.row_bytes)), rows.count,
                  rows.row_bytes, rows.row_bytes};
  gpu().copy(rows, twin);
  gpu().wait();
  return twin;
}

Rows Call::output(const Argument& array, const int64_t* filled) {
  const Rows rows = located(array);
  if (!on_gpu() || rows.memory != GB_MEMORY_HOST) return rows;
  staged_outputs_ = new (ctx_.scratch().take<StagedOutput>(1))
      StagedOutput{device_twin(rows), rows, filled, staged_outputs_};
  return staged_outputs_->on_device;
}

void Call::allow_deferral() {
  deferred_ = on_gpu() && ctx_.deferred() && !staged_;
  if (deferred_) gpu().begin_call(true);
}

int64_t Call::wait_for_count() {
  gpu().wait();
  return gpu().counts()[0];
}

void Call::finish() {
  if (!on_gpu()) return;
  if (deferred_) return gpu().leave_pending();
  gpu().finish();
  for (const StagedOutput* out = staged_outputs_; out != nullptr; out = out->next) {
    const int64_t count = out->filled != nullptr ? *out->filled : out->on_host.count;
    gpu().copy(out->on_device.slice(0, count), out->on_host.slice(0, count));
  }
  gpu().finish();
}

}  // namespace gb::api
