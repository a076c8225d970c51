// The one way to make a result whose size is known only once it is made.
#pragma once

#include "runtime/backend.h"

namespace gb {

// allocate(room) provides the outputs. run(room) then makes the result, writes nothing past the
// room, and returns the true size. The first room is a guess: if that is too small, or cannot be
// had, both are called again. Each run's scratch memory is taken back when it returns.
template <class Allocate, class Run>
ResultSize fit_result(const Backend& backend, const SizeHint& hint, Allocate allocate, Run run) {
  Context& ctx = backend.context();
  const auto attempt = [&](const ResultSize& room) -> ResultSize {
    const Arena::Scope on_host(ctx.scratch());
    const Arena::Scope on_backend(backend.scratch());
    allocate(room);
    return run(room);
  };
  ResultSize room = ctx.size_history().guess(hint);
  ResultSize size;
  try {
    size = attempt(room);
  } catch (const Error& error) {
    if (error.status() != GB_ERR_MEMORY || hint.kind == 0) throw;
    backend.wait();
    size = attempt(room = {});
  }
  if (!room.holds(size)) size = attempt(size);
  ctx.size_history().remember(hint, size);
  return size;
}

}  // namespace gb
