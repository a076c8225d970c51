// Hopper's warpgroup products (sm_90a): four warps multiply 64 rows by 128 columns, asynchronously.
#pragma once

#include "cuda/primitives/launch.cuh"

namespace gb::cuda::warpgroup {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr bool kCompiled = true;
#define GB_WARPGROUP(...) asm volatile(__VA_ARGS__)
#else
constexpr bool kCompiled = false;
#define GB_WARPGROUP(...)
#endif

// A thread has two rows, eight apart. Sum p is for row p / 2 % 2.
constexpr int kSums = 64;

#define GB_FOUR(as, i) as(sums[i]), as(sums[i + 1]), as(sums[i + 2]), as(sums[i + 3])
#define GB_SIXTEEN(as, i) \
  GB_FOUR(as, i), GB_FOUR(as, i + 4), GB_FOUR(as, i + 8), GB_FOUR(as, i + 12)
#define GB_SUMS(as) GB_SIXTEEN(as, 0), GB_SIXTEEN(as, 16), GB_SIXTEEN(as, 32), GB_SIXTEEN(as, 48)
#define GB_PRODUCT(types)                                                                \
  "wgmma.mma_async.sync.aligned.m64n128" types                                           \
  " {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22," \
  "%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43," \
  "%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63}, "

// Where vectors are in shared memory: `group_step` bytes lead to eight more of them. Unless they
// are swizzled in 128 bytes, eight vectors' 16-byte parts lie together.
__device__ inline uint64_t describe(uint32_t address, int group_step, bool swizzled) {
  return address >> 4 | uint64_t{128 >> 4} << 16 | static_cast<uint64_t>(group_step >> 4) << 32 |
         static_cast<uint64_t>(swizzled) << 62;
}

// After writes to shared memory that a product will read, and before their barrier.
__device__ inline void publish_shared() {
  GB_WARPGROUP("fence.proxy.async.shared::cta;" ::: "memory");
}

// Keeps the compiler from moving uses of the sums across it.
template <class Sum>
__device__ void hold(Sum (&sums)[kSums]) {
  if constexpr (std::is_same_v<Sum, float>) {
    GB_WARPGROUP("" : GB_SUMS("+f")::"memory");
  } else {
    GB_WARPGROUP("" : GB_SUMS("+r")::"memory");
  }
}

// Around a run of steps.
template <class... Sums>
__device__ void begin(Sums&... sums) {
  (hold(sums), ...);
  GB_WARPGROUP("wgmma.fence.sync.aligned;" ::: "memory");
}
__device__ inline void commit() { GB_WARPGROUP("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <class... Sums>
__device__ void await(Sums&... sums) {
  GB_WARPGROUP("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  (hold(sums), ...);
}

// A step covers 32 bytes of each vector. Here the rows are fp16, in registers.
template <bool kAdds>
__device__ void step(float (&sums)[kSums], uint4 rows, uint64_t columns) {
  GB_WARPGROUP(GB_PRODUCT("k16.f32.f16.f16") "{%64,%65,%66,%67}, %68, %69, 1, 1, 0;"
               : GB_SUMS("+f")
               : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "l"(columns),
                 "n"(kAdds ? 1 : 0));
}

template <class Element, class Sum>
__device__ void step_from_shared(Sum (&sums)[kSums], uint64_t rows, uint64_t columns) {
  if constexpr (std::is_same_v<Element, int8_t>) {
    GB_WARPGROUP(GB_PRODUCT("k32.s32.s8.s8") "%64, %65, 1;"
                 : GB_SUMS("+r")
                 : "l"(rows), "l"(columns));
  } else if constexpr (std::is_same_v<Element, uint8_t>) {
    GB_WARPGROUP(GB_PRODUCT("k32.s32.u8.u8") "%64, %65, 1;"
                 : GB_SUMS("+r")
                 : "l"(rows), "l"(columns));
  } else {
    GB_WARPGROUP(GB_PRODUCT("k16.f32.f16.f16") "%64, %65, 1, 1, 1, 0, 0;"
                 : GB_SUMS("+f")
                 : "l"(rows), "l"(columns));
  }
}

#undef GB_PRODUCT
#undef GB_SUMS
#undef GB_SIXTEEN
#undef GB_FOUR
#undef GB_WARPGROUP

}  // namespace gb::cuda::warpgroup
