// Counter-based random numbers: a draw is a pure function of its key, on both back ends.
#pragma once

#include <cstdint>

#include "runtime/portable.h"

namespace gb {

// The SplitMix64 finaliser (Steele, Lea and Flood, 2014), a bijection with full avalanche.
GB_HD constexpr uint64_t mix_bits(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
  return bits ^ (bits >> 31);
}

class Random {
 public:
  GB_HD explicit Random(uint64_t seed = 0) : key_(mix_bits(seed)) {}

  // An independent generator for each value of `part`.
  GB_HD Random at(uint64_t part) const { return Random(key_ + (part + 1) * 0x9e3779b97f4a7c15ULL); }

  GB_HD uint64_t bits() const { return key_; }

  // Uniform in [0, limit), with a bias under limit / 2^64.
  GB_HD int64_t below(int64_t limit) const {
#ifdef __CUDA_ARCH__
    return static_cast<int64_t>(__umul64hi(key_, limit));
#else
    return static_cast<int64_t>(static_cast<unsigned __int128>(key_) * limit >> 64);
#endif
  }

 private:
  uint64_t key_;
};

}  // namespace gb
