// Numbers keys in order of first appearance, on the CPU. That order is sequential, so one thread
// does it, with its table lookups prefetched.
#pragma once

#include <algorithm>
#include <cstring>

#include "graph/sample_job.h"
#include "runtime/interrupt.h"

namespace gb::graph::cpu {

class Numbering {
 public:
  int64_t count() const { return count_; }
  int64_t key(int64_t place) const { return keys_[place]; }

  // A seed keeps its place even if it repeats. Unless `findable`, no later key is taken for it.
  template <class KeyOf>
  void add_seeds(Arena& scratch, int64_t seeds, bool findable, KeyOf key_of) {
    keys_ = scratch.take<int64_t>(seeds);
    for (count_ = 0; count_ < seeds; ++count_) keys_[count_] = key_of(count_);
    first_findable_ = findable ? 0 : seeds;
  }

  // Comes before each number(), which then needs no arena and may run on any thread.
  void make_room(Arena& scratch, int64_t more, uint64_t key_limit) {
    require_sample_size(count_ + more);
    if (more == 0) return;
    keys_ = std::copy_n(keys_, count_, scratch.take<int64_t>(count_ + more + 1)) - count_;
    table_is_new_ = count_ + more > table_.capacity();
    if (table_is_new_) table_ = KeyTable(scratch, count_ + more, key_limit);
  }

  // Turns each key into its place.
  void number(int64_t* keys, int64_t count) {
    constexpr int64_t kAhead = 16;
    if (std::exchange(table_is_new_, false)) fill_table();
    const KeyTable table = table_;
    int64_t next = count_;
    for (int64_t i = 0; i < count; ++i) {
      check_interrupt_at(i);
      if (i + kAhead < count) table.prefetch(keys[i + kAhead]);
      uint32_t& place = table.value(table.claim<false>(keys[i]));
      keys_[next] = keys[i];  // kept only if it is new: a branch here would be mispredicted
      const bool is_new = place == KeyTable::kUnset;
      keys[i] = place = is_new ? static_cast<uint32_t>(next) : place;
      next += static_cast<int64_t>(is_new);
    }
    count_ = next;
  }

 private:
  void fill_table() {
    std::memset(table_.storage(), 0xff, table_.bytes());
    for (int64_t place = count_; place-- > first_findable_;) {
      table_.value(table_.claim<false>(keys_[place])) = static_cast<uint32_t>(place);
    }
  }

  KeyTable table_;
  bool table_is_new_ = false;
  int64_t* keys_ = nullptr;
  int64_t count_ = 0;
  int64_t first_findable_ = 0;
};

}  // namespace gb::graph::cpu
