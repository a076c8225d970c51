// Loads that hold no register, so that any number can be in flight.
#pragma once

#include "cuda/primitives/warp.cuh"

namespace gb::cuda {

__device__ inline void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// From global to shared memory.
template <class Word>
__device__ void stage(Word* to, const Word* from) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(Word) >= 4) {
    const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(to));
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(address), "l"(from),
                 "n"(sizeof(Word)));
  } else
#endif
    *to = *from;
}

// Until all that the warp has staged is there.
__device__ inline void await_staged() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncwarp();
}

}  // namespace gb::cuda
