#include "api/call.h"
#include "runtime/thread_pool.h"

using namespace gb;
using namespace gb::api;

gb_status gb_cuda_device_count(int32_t* count) {
  return guard([&] {
    deref(count, "count") = 0;
    *count = cuda::device_count();
  });
}

gb_status gb_cuda_get_device_info(gb_device device, gb_device_info* info) {
  return guard([&] {
    require(device >= GB_DEVICE_CUDA, "device = ", device, " is not a GPU");
    cuda::require_device(device);
    write_struct(info, cuda::device_info(device), "info");
  });
}

gb_status gb_context_create(const gb_context_options* options, gb_context** ctx) {
  return guard([&] {
    gb_context*& made = new_handle(ctx, "ctx");
    made = new gb_context(read_struct(options, "options"));
  });
}

void gb_context_free(gb_context* ctx) { delete ctx; }

gb_status gb_context_set_stream(gb_context* ctx, void* stream) {
  return guard([&] {
    // A Call would order the old stream after pending work, and that stream may be gone.
    Context& context = deref(ctx, "ctx");
    const cuda::DeviceScope scope(context.device());
    context.begin_call();  // fails within another call
    context.end_call(true);
    require(context.on_gpu() || stream == nullptr, "a CPU context takes no stream");
    if (context.on_gpu()) context.gpu().set_stream(stream);
  });
}

gb_status gb_context_set_threads(gb_context* ctx, int32_t threads) {
  return guard([&] { deref(ctx, "ctx").set_threads(threads); });
}

gb_status gb_context_set_scratch_limit(gb_context* ctx, int64_t bytes) {
  return guard([&] { deref(ctx, "ctx").set_scratch_limit(bytes); });
}

gb_status gb_context_set_interrupt(gb_context* ctx, gb_interrupt_check check, void* data,
                                   int64_t interval_ms) {
  return guard([&] {
    require(interval_ms >= 0, "interval_ms = ", interval_ms, " is negative");
    deref(ctx, "ctx").set_interrupt({check, data, wait_limit(interval_ms)});
  });
}

gb_status gb_context_set_deferred(gb_context* ctx, int32_t deferred) {
  return guard([&] { deref(ctx, "ctx").set_deferred(deferred != 0); });
}

gb_status gb_context_synchronize(gb_context* ctx) {
  return guard([&] {
    const Call call(ctx);
    if (call.on_gpu()) call.context().gpu().synchronize();
  });
}

gb_status gb_context_poll(gb_context* ctx) {
  return guard([&] {
    if (!deref(ctx, "ctx").on_gpu() || !ctx->gpu().has_deferred_fault()) return;
    const Call call(ctx);
    if (!call.captured()) ctx->gpu().synchronize();
  });
}

gb_status gb_context_set_capture_allocator(gb_context* ctx, gb_capture_allocator allocate,
                                           void* data) {
  return guard([&] {
    if (deref(ctx, "ctx").on_gpu()) ctx->gpu().set_capture_allocator({allocate, data});
  });
}

gb_status gb_context_trim(gb_context* ctx) {
  return guard([&] { deref(ctx, "ctx").trim(); });
}

gb_status gb_context_get_stats(const gb_context* ctx, gb_context_stats* stats) {
  return guard([&] { write_struct(stats, deref(ctx, "ctx").stats(), "stats"); });
}
