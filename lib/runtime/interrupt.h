// Lets the caller end a long call. Only the calling thread asks it, between pieces of work.
#pragma once

#include <chrono>
#include <optional>

#include "gbcore/context.h"

namespace gb {

struct Interrupt {
  gb_interrupt_check check = nullptr;
  void* data = nullptr;
  std::chrono::milliseconds interval{};
};

// While it lives, this thread answers to `interrupt`. The default, none, is for work that holds a
// cache's lock or would leave a handle half changed.
class InterruptScope {
 public:
  explicit InterruptScope(const Interrupt& interrupt = {});
  InterruptScope(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  friend void check_interrupt();

  Interrupt interrupt_;
  InterruptScope* outer_;
  std::optional<std::chrono::steady_clock::time_point> last_asked_;
};

// Throws GB_ERR_CANCELLED if the caller wants the call to end.
void check_interrupt();

// For a loop of quick steps.
inline void check_interrupt_at(int64_t step) {
  if ((step & 0xffff) == 0xffff) check_interrupt();
}

}  // namespace gb
