#pragma once

#include "cuda/primitives/launch.cuh"

namespace gb::cuda {

// Out of line, so that checks cost a kernel few registers.
static __device__ __noinline__ void record_fault(FaultChannel channel, Fault fault) {
  FaultRecord& record = *channel.record;
  const auto position = smaller<uint64_t>(fault.position, (1ULL << FaultRecord::kPositionBits) - 1);
  const uint64_t key = (static_cast<uint64_t>(fault.kind) << FaultRecord::kPositionBits | position)
                       << 16;
  // When every id is bad, nearly all threads leave here without an atomic.
  if (*static_cast<volatile unsigned long long*>(record.words) < key) return;
  if (atomicMin(&record.call, channel.call) < channel.call) return;
  for (int word = 0; word < FaultRecord::kWords; ++word) {
    const uint64_t whole = word < 4 ? fault.value : fault.limit;
    atomicMin(record.words + word, key | (whole >> (16 * (word % 4)) & 0xffff));
  }
  *channel.flag = 1;
}

struct DeviceFaults {
  explicit DeviceFaults(const Gpu& gpu) : channel(gpu.faults()) {}

  __device__ void raise(const Fault& fault) const { record_fault(channel, fault); }

  FaultChannel channel;
};

// For hot loops, which a call would cost their registers: holds a thread's first fault of one kind
// until the loop is over.
template <FaultKind kKind>
class HeldFault {
 public:
  __device__ void raise(const Fault& fault) const {
    if (position_ >= 0) return;
    position_ = fault.position;
    value_ = fault.value;
  }

  __device__ void report(const DeviceFaults& faults, int64_t limit = 0) const {
    if (position_ >= 0) faults.raise({kKind, position_, value_, limit});
  }

 private:
  mutable int64_t position_ = -1;
  mutable int64_t value_ = 0;
};

}  // namespace gb::cuda
