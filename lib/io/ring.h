// The io_uring engine: one thread's ring, kept full of reads.
#pragma once

#include <liburing.h>

#include <vector>

#include "io/engine.h"

namespace gb::io {

class Ring {
 public:
  // Throws Refusal where the system has no io_uring or forbids it.
  explicit Ring(int depth);
  Ring(const Ring&) = delete;
  ~Ring();

  // `bounce` has a slot of `slot_bytes` for each of the ring's reads. Nothing is in flight when
  // this returns or throws. After it throws, the ring must not be used again.
  void read(Channel& channel, TransferStream& stream, char* bounce, int64_t slot_bytes);

 private:
  void queue(const Channel& channel, int slot);
  void submit(bool then_wait);
  void reap(Channel& channel, TransferStream& stream);
  void drain() noexcept;

  io_uring ring_{};
  std::vector<Transfer> transfers_;
  std::vector<int> free_slots_;
  int in_flight_ = 0;  // queued or submitted
  int idle_waits_ = 0;
};

}  // namespace gb::io
