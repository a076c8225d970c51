// Scratch memory for one call at a time. What does not fit the main block is allocated on its own,
// and the block grows to the call's peak afterwards, so a repeated call allocates nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/buffer.h"

namespace gb {

// The caller's source of memory, as gb_capture_allocator.
struct Lender {
  void* (*take)(void* data, int64_t bytes) = nullptr;
  void* data = nullptr;
};

class Arena {
 public:
  explicit Arena(gb_memory memory = GB_MEMORY_HOST, gb_device device = GB_DEVICE_CPU)
      : memory_(memory), device_(device) {}

  // Uninitialised, aligned to 256 bytes, and valid until the enclosing Scope or the call ends.
  template <class T>
  T* take(int64_t count) {
    return static_cast<T*>(take_bytes(checked_bytes(count, sizeof(T))));
  }

  // The same in host memory, with each element value-initialised.
  template <class T>
  std::span<T> make(int64_t count) {
    static_assert(std::is_trivially_destructible_v<T>);
    const std::span<T> made(take<T>(count), count);
    std::uninitialized_value_construct(made.begin(), made.end());
    return made;
  }

  // Gives back what was taken during its life.
  class Scope {
   public:
    explicit Scope(Arena& arena)
        : arena_(arena), used_(arena.used_), overflows_(arena.overflows_in_use_) {}
    Scope(const Scope&) = delete;
    ~Scope() {
      arena_.used_ = used_;
      arena_.overflows_in_use_ = overflows_;
    }

   private:
    Arena& arena_;
    int64_t used_;
    size_t overflows_;
  };

  // Until the call ends, takes everything from there, and none of its own memory.
  void borrow_from(const Lender& lender) { lender_ = &lender; }
  void end_call(bool grow_to_peak) noexcept;
  void trim() noexcept { block_ = Buffer(); }
  void set_limit(int64_t bytes);

  // Bytes that the limit still allows this call.
  int64_t room() const { return limit_ - used_; }
  int64_t limit() const { return limit_; }
  int64_t held_bytes() const { return block_.bytes(); }
  int64_t allocations() const { return allocations_; }

 private:
  void* take_bytes(int64_t bytes);
  void* take_overflow(int64_t bytes);
  void* borrow(int64_t bytes) const;

  gb_memory memory_;
  gb_device device_;
  const Lender* lender_ = nullptr;
  Buffer block_;
  std::vector<Buffer> overflow_;
  size_t overflows_in_use_ = 0;  // the others are kept for the next turn of a loop
  int64_t used_ = 0;
  int64_t peak_ = 0;
  int64_t limit_ = INT64_MAX;
  int64_t allocations_ = 0;
};

}  // namespace gb
