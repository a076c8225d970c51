#include "runtime/interrupt.h"

#include <utility>

#include "runtime/error.h"

namespace gb {
namespace {

thread_local InterruptScope* innermost = nullptr;

}  // namespace

InterruptScope::InterruptScope(const Interrupt& interrupt)
    : interrupt_(interrupt), outer_(std::exchange(innermost, this)) {}

InterruptScope::~InterruptScope() { innermost = outer_; }

void check_interrupt() {
  InterruptScope* scope = innermost;
  if (scope == nullptr || scope->interrupt_.check == nullptr) return;
  Interrupt& interrupt = scope->interrupt_;
  const auto now = std::chrono::steady_clock::now();
  if (!scope->last_asked_) scope->last_asked_ = now;
  if (now - *scope->last_asked_ < interrupt.interval) return;
  scope->last_asked_ = now;
  if (interrupt.check(interrupt.data) == 0) return;
  interrupt.check = nullptr;
  fail(GB_ERR_CANCELLED, "the call was interrupted");
}

}  // namespace gb
