#pragma once

#include "runtime/gpu.h"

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

}  // namespace gb::cuda
