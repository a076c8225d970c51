#include "device.h"

#include <stdexcept>

#include "runtime/random.h"

namespace {

using gb::Random;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

__device__ float uniform(Random random) { return (random.bits() >> 40) * 0x1p-24F; }

__device__ float normal(Random random) {
  const float angle = (random.bits() & 0xffffff) * 0x1p-23F;
  return sqrtf(-2 * logf(1 - uniform(random))) * cospif(angle);
}

__global__ void fill_uniform(gb_array array, Random random) {
  for (int64_t i = blockIdx.x * 256 + threadIdx.x; i < array.rows * array.cols;
       i += gridDim.x * 256) {
    if (array.dtype == GB_FLOAT32) {
      static_cast<float*>(array.data)[i] = 2 * uniform(random.at(i)) - 1;
    } else {
      static_cast<uint8_t*>(array.data)[i] = random.at(i).bits();
    }
  }
}

// A block per row. The basis and the centres are the same for every seed.
__global__ void fill_clustered(gb_array array, Random random) {
  constexpr int kLatent = 16;
  __shared__ float latent[kLatent];
  const Random row = random.at(blockIdx.x);
  const Random centre = Random(12345).at(row.below(1000));
  if (threadIdx.x < kLatent) {
    latent[threadIdx.x] = normal(centre.at(threadIdx.x)) + 0.7F * normal(row.at(threadIdx.x));
  }
  __syncthreads();
  for (int64_t dim = threadIdx.x; dim < array.cols; dim += blockDim.x) {
    float value = 0.3F * normal(row.at(kLatent + dim));
    for (int i = 0; i < kLatent; ++i)
      value += latent[i] * normal(Random(54321).at(dim * kLatent + i));
    static_cast<float*>(array.data)[blockIdx.x * array.cols + dim] = value;
  }
}

}  // namespace

void generate(const gb_array& array, bool clustered, uint64_t seed) {
  if (clustered) {
    fill_clustered<<<array.rows, 128>>>(array, Random(seed));
  } else {
    fill_uniform<<<4096, 256>>>(array, Random(seed));
  }
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
}

double cold_seconds(const std::function<void()>& work) {
  constexpr size_t kFlushBytes = 256 << 20;  // several times any L2 cache
  static void* flushed = nullptr;
  static cudaEvent_t start;
  static cudaEvent_t stop;
  if (flushed == nullptr) {
    check(cudaMalloc(&flushed, kFlushBytes));
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
  }
  check(cudaMemset(flushed, 0, kFlushBytes));
  check(cudaDeviceSynchronize());
  check(cudaEventRecord(start));
  work();
  check(cudaEventRecord(stop));
  check(cudaEventSynchronize(stop));
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start, stop));
  return milliseconds / 1e3;
}

void send_to_host(const gb_array& managed) {
  const size_t bytes = managed.rows * managed.cols * gb_dtype_size(managed.dtype);
#if CUDART_VERSION >= 13000
  check(cudaMemPrefetchAsync(managed.data, bytes, {cudaMemLocationTypeHost, 0}, 0));
#else
  check(cudaMemPrefetchAsync(managed.data, bytes, cudaCpuDeviceId));
#endif
  check(cudaDeviceSynchronize());
}
