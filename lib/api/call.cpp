#include "api/call.h"

namespace gb::api {

Rows located(const Argument& array, gb_device device) {
  Rows rows = array.rows;
  if (array.device != GB_DEVICE_CPU && array.device != device) {
    fail(GB_ERR_ARGUMENT, array.name, " is on ", device_name(array.device),
         ", but the context is on ", device_name(device));
  }
  if (device == GB_DEVICE_CPU) return rows;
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

Rows Call::input(const Argument& array) {
  const Rows rows = located(array);
  const Rows reached = within_reach(rows);
  staged_ |= reached.data != rows.data;
  return reached;
}

Rows Call::output(const Argument& array, const int64_t* filled) {
  const Rows rows = located(array);
  if (!on_gpu() || rows.memory != GB_MEMORY_HOST) return rows;
  staged_ = true;
  staged_outputs_ = new (context().scratch().take<StagedOutput>(1))
      StagedOutput{take_rows(rows.count, rows.row_bytes), rows, filled, staged_outputs_};
  return staged_outputs_->on_device;
}

void Call::allow_deferral() {
  deferred_ = on_gpu() && context().deferred() && !staged_;
  if (deferred_) context().gpu().begin_call(true);
}

void Call::drain_stream() const {
  if (on_gpu()) context().gpu().wait();
}

void Call::finish() {
  if (deferred_) return context().gpu().leave_pending();
  wait();
  for (const StagedOutput* out = staged_outputs_; out != nullptr; out = out->next) {
    const int64_t count = out->filled != nullptr ? *out->filled : out->on_host.count;
    copy(out->on_device.slice(0, count), out->on_host.slice(0, count));
  }
  wait();
}

}  // namespace gb::api
