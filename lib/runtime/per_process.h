// Threads, locks and rings do not survive fork. State that holds them is made on first use in each
// process; a child abandons its parent's copy, whose locks may be held for ever.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace gb {

// Differs between a process and every child forked from it.
uint64_t process_generation();

// Tells whether another thread has been forking at any time since this was made.
class ForkWatch {
 public:
  ForkWatch();
  bool saw_one() const;

 private:
  uint64_t ended_before_;
};

template <class T>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  ~PerProcess() {
    Entry* entry = entry_.load();
    if (is_current(entry)) delete entry;
  }

  // Null if this process has not used it.
  T* find() {
    Entry* entry = entry_.load();
    return is_current(entry) ? &entry->value : nullptr;
  }

  T& get() {
    Entry* entry = entry_.load();
    if (is_current(entry)) return entry->value;
    auto fresh = std::make_unique<Entry>();
    // The loser of a race finds the winner's entry in `entry`.
    return entry_.compare_exchange_strong(entry, fresh.get()) ? fresh.release()->value
                                                              : entry->value;
  }

 private:
  struct Entry {
    uint64_t generation = process_generation();
    T value;
  };

  static bool is_current(const Entry* entry) {
    return entry != nullptr && entry->generation == process_generation();
  }

  std::atomic<Entry*> entry_ = nullptr;
};

}  // namespace gb
