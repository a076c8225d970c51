// Numbers keys in order of first appearance, at a cost that follows the request. Where the keys are
// dense enough it is a plain array, and otherwise an open-addressing table.
#pragma once

#include "runtime/arena.h"
#include "runtime/atomics.h"
#include "runtime/random.h"

namespace gb {

class KeyTable {
 public:
  static constexpr uint32_t kUnset = ~0U;

  KeyTable() = default;

  // For up to `capacity` keys in [0, key_limit). It needs bytes() of storage, and is empty once
  // those are filled with 0xff.
  KeyTable(int64_t capacity, uint64_t key_limit)
      : capacity_(capacity), mask_((uint64_t{1} << bits_for(capacity + capacity / 2 + 2)) - 1) {
    const bool direct = key_limit <= 3 * mask_ && key_limit <= UINT32_MAX;
    if (direct) capacity_ = INT64_MAX;
    bytes_ = static_cast<int64_t>(direct ? 4 * key_limit : 12 * (mask_ + 1));
  }

  KeyTable(Arena& scratch, int64_t capacity, uint64_t key_limit) : KeyTable(capacity, key_limit) {
    attach(scratch.take<char>(bytes_));
  }

  void attach(char* storage) {
    const bool direct = capacity_ == INT64_MAX;
    storage_ = storage;
    keys_ = direct ? nullptr : reinterpret_cast<uint64_t*>(storage_);
    values_ = reinterpret_cast<uint32_t*>(direct ? storage_ : storage_ + 8 * (mask_ + 1));
  }

  char* storage() const { return storage_; }
  int64_t bytes() const { return bytes_; }
  int64_t capacity() const { return capacity_; }
  GB_HD bool present() const { return capacity_ >= 0; }

  // The key's slot, made if need be. kShared allows other threads to do the same meanwhile.
  template <bool kShared>
  GB_HD uint32_t claim(uint64_t key) const {
    uint64_t slot = first_slot(key);
    for (; keys_ != nullptr; slot = (slot + 1) & mask_) {
      const uint64_t held =
          kShared ? atomic_compare_exchange(keys_ + slot, kNoKey, key) : keys_[slot];
      if (!kShared && held == kNoKey) keys_[slot] = key;
      if (held == kNoKey || held == key) break;
    }
    return static_cast<uint32_t>(slot);
  }

  GB_HD uint32_t& value(uint32_t slot) const { return values_[slot]; }

  // Other threads may do the same meanwhile.
  GB_HD void keep_least(uint64_t key, uint32_t offered) const {
    atomic_min(&value(claim<true>(key)), offered);
  }

  GB_HD uint32_t find(uint64_t key) const {
    uint64_t slot = first_slot(key);
    while (keys_ != nullptr && keys_[slot] != key && keys_[slot] != kNoKey)
      slot = (slot + 1) & mask_;
    return values_[slot];
  }

  GB_INLINED void prefetch(uint64_t key) const {
    if (keys_ != nullptr) __builtin_prefetch(keys_ + first_slot(key), 1);
    __builtin_prefetch(values_ + first_slot(key), 1);
  }

 private:
  static constexpr uint64_t kNoKey = ~uint64_t{0};

  GB_HD uint64_t first_slot(uint64_t key) const {
    return keys_ != nullptr ? mix_bits(key) & mask_ : key;
  }

  int64_t capacity_ = -1;
  uint64_t mask_ = 0;
  int64_t bytes_ = 0;
  char* storage_ = nullptr;
  uint64_t* keys_ = nullptr;
  uint32_t* values_ = nullptr;
};

}  // namespace gb
