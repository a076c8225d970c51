// Relaxed atomics on plain memory, for code that both back ends compile. Those that read and
// write return the old value.
#pragma once

#include <cstdint>
#include <type_traits>

#include "runtime/portable.h"

namespace gb {

// NOLINTBEGIN(readability-non-const-parameter): the builtins write through these pointers.

template <class Word>
GB_HD Word atomic_load(const Word* word) {
#ifdef __CUDA_ARCH__
  return *word;
#else
  return __atomic_load_n(word, __ATOMIC_RELAXED);
#endif
}

template <class Word>
GB_HD void atomic_store(Word* word, std::type_identity_t<Word> value) {
#ifdef __CUDA_ARCH__
  *word = value;
#else
  __atomic_store_n(word, value, __ATOMIC_RELAXED);
#endif
}

template <class Word>
GB_HD Word atomic_compare_exchange(Word* word, Word expected, Word desired) {
#ifdef __CUDA_ARCH__
  using Native = std::conditional_t<sizeof(Word) == 8, unsigned long long, unsigned>;
  return atomicCAS(reinterpret_cast<Native*>(word), expected, desired);
#else
  __atomic_compare_exchange_n(word, &expected, desired, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
#endif
}

template <class Word>
GB_HD Word atomic_min(Word* word, Word value) {
#ifdef __CUDA_ARCH__
  using Native = std::conditional_t<sizeof(Word) == 8, unsigned long long, unsigned>;
  return atomicMin(reinterpret_cast<Native*>(word), value);
#else
  Word held = __atomic_load_n(word, __ATOMIC_RELAXED);
  while (value < held && !__atomic_compare_exchange_n(word, &held, value, true, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED)) {
  }
  return held;
#endif
}

GB_HD uint32_t atomic_and(uint32_t* word, uint32_t mask) {
#ifdef __CUDA_ARCH__
  return atomicAnd(word, mask);
#else
  return __atomic_fetch_and(word, mask, __ATOMIC_RELAXED);
#endif
}

// NOLINTEND(readability-non-const-parameter)

}  // namespace gb
