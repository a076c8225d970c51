#include <memory>

#include "api/call.h"

using namespace gb;
using namespace gb::api;

struct gb_buffer {
  Buffer owned;
  void* pinned_in_place = nullptr;
};

gb_status gb_buffer_create(gb_memory memory, gb_device device, int64_t bytes, gb_buffer** buffer) {
  return guard([&] {
    gb_buffer*& made = new_handle(buffer, "buffer");
    require(in_range(memory, GB_MEMORY_MANAGED + 1), "memory = ", memory, " is not a gb_memory");
    require(bytes >= 0, "bytes = ", bytes, " is negative");
    require(device >= 0, "device = ", device, " is negative");
    require(memory != GB_MEMORY_DEVICE || device != GB_DEVICE_CPU, "device memory needs a GPU");
    if (memory != GB_MEMORY_HOST) cuda::require_device(std::max<int>(device, GB_DEVICE_CUDA));
    made = new gb_buffer{Buffer(memory, device, bytes)};
  });
}

gb_status gb_buffer_pin(void* data, int64_t bytes, gb_buffer** buffer) {
  return guard([&] {
    gb_buffer*& made = new_handle(buffer, "buffer");
    require(data != nullptr, "data is NULL");
    require(bytes > 0, "bytes = ", bytes, " is not positive");
    cuda::require_device(GB_DEVICE_CUDA);
    auto handle = std::make_unique<gb_buffer>();
    cuda::pin(data, bytes, false);
    handle->pinned_in_place = data;
    made = handle.release();
  });
}

void* gb_buffer_data(const gb_buffer* buffer) {
  if (buffer == nullptr) return nullptr;
  return buffer->pinned_in_place != nullptr ? buffer->pinned_in_place : buffer->owned.data();
}

void gb_buffer_free(gb_buffer* buffer) {
  if (buffer != nullptr && buffer->pinned_in_place != nullptr) cuda::unpin(buffer->pinned_in_place);
  delete buffer;
}

gb_status gb_memory_kind(const void* data, gb_memory* memory) {
  return guard([&] {
    deref(memory, "memory") = GB_MEMORY_HOST;
    try {
      cuda::device_count();
    } catch (const Error&) {
      return;  // Without a GPU there is only one kind.
    }
    *memory = cuda::locate(data).memory;
  });
}

gb_status gb_copy(gb_context* ctx, const gb_array* from, const gb_array* to) {
  return guard([&] {
    Call call(ctx);
    const Argument source(from, "from");
    const Rows source_rows = call.located(source);
    const Rows target_rows = call.located(Argument(to, "to")
                                              .with_rows_like(source.dtype, source.cols, "from")
                                              .with_rows(source_rows.count, "as many as from"));
    call.copy(source_rows, target_rows);
    call.finish();
  });
}
