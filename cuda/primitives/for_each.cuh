// Element-wise work, as a grid-stride loop.
#pragma once

#include "cuda/primitives/faults.cuh"
#include "cuda/primitives/primitives.h"

namespace gb::cuda {

template <class Body>
__global__ void for_each_kernel(int64_t count, const __grid_constant__ Body body) {
  wait_for_prior_grid();
  for (int64_t i = thread_index(); i < count; i += thread_count()) body(i);
}

// Calls body(i) for each i in [0, count).
template <class Body>
void for_each(Gpu& gpu, int64_t count, Body body) {
  launch(gpu, for_each_kernel<Body>, {blocks_for(gpu, count, kBlock, 32)}, count, body);
}

template <class Step>
struct WithFaults {
  Step step;
  DeviceFaults faults;

  __device__ void operator()(int64_t i) const { step(i, faults); }
};

template <class Step>
void run_step(Gpu& gpu, int64_t count, const Step& step) {
  if constexpr (std::is_invocable_v<Step, int64_t>) {
    for_each(gpu, count, step);
  } else {
    for_each(gpu, count, WithFaults<Step>{step, DeviceFaults(gpu)});
  }
}

// Compiles a step of Backend::for_each, which plain C++ then calls.
#define GB_CUDA_STEP(Step) template void run_step(Gpu&, int64_t, const Step&)
// The same for a step of for_each_part.
#define GB_CUDA_PARTS(Step) \
  GB_CUDA_STEP(Step);       \
  GB_CUDA_STEP(AllParts<Step>)

struct FillWords {
  uint4* to;
  uint32_t word;

  __device__ void operator()(int64_t i) const { to[i] = {word, word, word, word}; }
};

// A kernel, which can overlap its neighbours as a memset cannot. The bytes are aligned to 16.
inline void fill_words(Gpu& gpu, void* data, uint32_t word, int64_t bytes) {
  for_each(gpu, bytes / 16, FillWords{static_cast<uint4*>(data), word});
}

}  // namespace gb::cuda
