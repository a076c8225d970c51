// The CUDA runtime in plain C++ types.
#pragma once

#include <cstdint>

#include "gbcore/context.h"
#include "gbcore/memory.h"
#include "runtime/array.h"
#include "runtime/error.h"

// Declares a function that cuda/ defines. A build without CUDA gets one that reports so.
#if GB_CUDA
#define GB_CUDA_FUNCTION(...) __VA_ARGS__
#else
#define GB_CUDA_FUNCTION(...) \
  inline __VA_ARGS__ { gb::fail(GB_ERR_NO_DEVICE, "this build of gbcore has no CUDA support"); }
#endif

namespace gb::cuda {

using Stream = void*;

struct Location {
  gb_memory memory = GB_MEMORY_HOST;
  gb_device device = GB_DEVICE_CPU;  // the owner of device memory
  char* device_address = nullptr;    // null for pageable memory
};

struct DeviceTraits {
  int multiprocessors;
  int64_t max_shared_bytes;
  // What the kernels were compiled for, which PTX can leave behind the GPU's own: 80 for 8.0.
  int code_architecture;
  bool has_warpgroups;  // the code is sm_90a's
};

// GB_ERR_NO_DEVICE, with the reason, instead of 0.
GB_CUDA_FUNCTION(int device_count());
// The device must be current.
GB_CUDA_FUNCTION(DeviceTraits device_traits(gb_device device));
GB_CUDA_FUNCTION(gb_device_info device_info(gb_device device));
// Returns the device that was current, or GB_DEVICE_CPU if there is nothing to restore.
GB_CUDA_FUNCTION(gb_device switch_device(gb_device device));
GB_CUDA_FUNCTION(void restore_device(gb_device device));

GB_CUDA_FUNCTION(void* allocate(gb_memory memory, gb_device device, int64_t bytes));
GB_CUDA_FUNCTION(void release(gb_memory memory, gb_device device, void* data));
GB_CUDA_FUNCTION(void pin(void* data, int64_t bytes, bool read_only));
GB_CUDA_FUNCTION(void unpin(void* data));
GB_CUDA_FUNCTION(Location locate(const void* data));

GB_CUDA_FUNCTION(void copy_async(Stream stream, const Rows& from, const Rows& to));
GB_CUDA_FUNCTION(void fill_async(Stream stream, void* data, int byte, int64_t bytes));

// Streams made here do not synchronise with the default stream. They have the highest priority, so
// that the short kernels that make a batch do not queue behind a model's long ones.
GB_CUDA_FUNCTION(Stream create_stream());
GB_CUDA_FUNCTION(void destroy_stream(Stream stream));
GB_CUDA_FUNCTION(void wait_for_stream(Stream stream));
GB_CUDA_FUNCTION(bool is_capturing(Stream stream));
// For the library's own threads, whose allocations and waits would otherwise end any CUDA graph
// capture in the process.
GB_CUDA_FUNCTION(void stay_out_of_captures());

GB_CUDA_FUNCTION(void* create_event());
GB_CUDA_FUNCTION(void destroy_event(void* event));
GB_CUDA_FUNCTION(void record_event(void* event, Stream stream));
// After the work on all of the current GPU's streams. False if the driver is too old for that.
GB_CUDA_FUNCTION(bool record_event_for_all(void* event));
GB_CUDA_FUNCTION(void wait_for_event(void* event));
GB_CUDA_FUNCTION(void order_after_event(Stream stream, void* event));

inline void require_device(gb_device device) {
  const int count = device_count();
  if (!in_range(device - GB_DEVICE_CUDA, count)) {
    fail(GB_ERR_NO_DEVICE, "there is no cuda:", device - GB_DEVICE_CUDA, ": this machine has ",
         count, count == 1 ? " GPU" : " GPUs");
  }
}

// Rows that are pinned only in part count as pageable.
inline Location locate(const Rows& rows) {
  const Location first = locate(rows.data);
  const bool in_part = first.memory == GB_MEMORY_PINNED &&
                       locate(rows.data + rows.span_bytes() - 1).memory != first.memory;
  return in_part ? Location{} : first;
}

inline void copy_async(Stream stream, const void* from, void* to, int64_t bytes) {
  copy_async(stream, {static_cast<char*>(const_cast<void*>(from)), 1, bytes, bytes},
             {static_cast<char*>(to), 1, bytes, bytes});
}

// Makes a GPU the thread's current one for a while. Does nothing for the CPU.
class DeviceScope {
 public:
  explicit DeviceScope(gb_device device)
      : previous_(device == GB_DEVICE_CPU ? GB_DEVICE_CPU : switch_device(device)) {}
  DeviceScope(const DeviceScope&) = delete;
  ~DeviceScope() {
    if (previous_ != GB_DEVICE_CPU) restore_device(previous_);
  }

 private:
  gb_device previous_;
};

// These two belong to the device that is current when they are made.
class Event {
 public:
  Event() : handle_(create_event()) {}
  Event(const Event&) = delete;
  ~Event() { destroy_event(handle_); }

  void record(Stream stream) const { record_event(handle_, stream); }
  bool record_for_all() const { return record_event_for_all(handle_); }
  void wait() const { wait_for_event(handle_); }
  void hold_back(Stream stream) const { order_after_event(stream, handle_); }

 private:
  void* handle_;
};

class OwnedStream {
 public:
  OwnedStream() : handle_(create_stream()) {}
  OwnedStream(const OwnedStream&) = delete;
  ~OwnedStream() { destroy_stream(handle_); }

  Stream get() const { return handle_; }

 private:
  Stream handle_;
};

}  // namespace gb::cuda
