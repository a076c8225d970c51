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

  // Where a pseudo-random permutation of [0, count) sends i: a Feistel network over the next power
  // of two, repeated until it lands in range.
  GB_HD int64_t permute(int64_t i, int64_t count) const {
    const int bits = larger(bits_for(count), kLeastBits);
    do {
      pass_network<1>(&i, bits);
    } while (i >= count);
    return i;
  }

  // Writes permute(i, count) for each i below `first`, on the CPU. A pass through the network is a
  // long chain of multiplications, so lanes take turns. One whose value lands takes the next i.
  void permute_first(int64_t first, int64_t count, int64_t* out) const {
    const int bits = larger(bits_for(count), kLeastBits);
    int64_t values[kLanes];
    int64_t owners[kLanes];
    int64_t next = 0;
    for (; next < kLanes; ++next) values[next] = owners[next] = next;
    while (next < first + kLanes) {
      pass_network<kLanes>(values, bits);
      for (int lane = 0; lane < kLanes; ++lane) {
        if (owners[lane] >= first) continue;
        out[owners[lane]] = values[lane];
        const bool landed = values[lane] < count;
        owners[lane] = landed ? next : owners[lane];
        values[lane] = landed ? next : values[lane];
        next += static_cast<int64_t>(landed);
      }
    }
  }

 private:
  static constexpr int kRounds = 12;
  static constexpr int kLeastBits = 6;
  static constexpr int kLanes = 4;

  GB_HD uint64_t flips(uint64_t round, uint64_t other_half, int bits) const {
    return at(round << 32 | other_half).bits() >> (64 - bits);
  }

  template <int kCount>
  GB_HD void pass_network(int64_t* values, int bits) const {
    const int low_bits = bits / 2;
    uint64_t low[kCount];
    uint64_t high[kCount];
    for (int lane = 0; lane < kCount; ++lane) {
      low[lane] = values[lane] & ((int64_t{1} << low_bits) - 1);
      high[lane] = values[lane] >> low_bits;
    }
    for (uint64_t round = 0; round < kRounds; round += 2) {
      for (int lane = 0; lane < kCount; ++lane) low[lane] ^= flips(round, high[lane], low_bits);
      for (int lane = 0; lane < kCount; ++lane)
        high[lane] ^= flips(round + 1, low[lane], bits - low_bits);
    }
    for (int lane = 0; lane < kCount; ++lane)
      values[lane] = static_cast<int64_t>(high[lane] << low_bits | low[lane]);
  }

  uint64_t key_;
};

}  // namespace gb
