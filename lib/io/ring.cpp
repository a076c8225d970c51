#include "io/ring.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <numeric>

namespace gb::io {
namespace {

// Completions wait for this thread's next system call, which spares it an interrupt each.
#ifdef IORING_SETUP_COOP_TASKRUN
constexpr unsigned kSetupFlags = IORING_SETUP_COOP_TASKRUN;
#else
constexpr unsigned kSetupFlags = 0;
#endif

// While slots are being refilled, the device starts on the reads queued so far.
constexpr unsigned kSubmitBatch = 32;
constexpr int kMaxIdleWaits = 1000;
constexpr int kPauseMicroseconds = 200;

// A new ring may be mapped where a closed one was. liburing maps by raw system calls, which TSan
// does not see, so this counter shows it that the closing came first.
std::atomic<uint64_t> rings_closed;

[[noreturn]] void refuse(const char* step, int code) {
  throw Refusal(text("io_uring ", step, " failed: ", errno_text(code)), code);
}

}  // namespace

Ring::Ring(int depth) : transfers_(depth), free_slots_(depth) {
  int result = io_uring_queue_init(depth, &ring_, kSetupFlags);
  if (result == -EINVAL) result = io_uring_queue_init(depth, &ring_, 0);  // before Linux 5.19
  if (result < 0) refuse("setup", -result);
  rings_closed.load(std::memory_order_acquire);
}

Ring::~Ring() {
  rings_closed.fetch_add(1, std::memory_order_release);
  io_uring_queue_exit(&ring_);
}

void Ring::read(Channel& channel, TransferStream& stream, char* bounce, int64_t slot_bytes) {
  free_slots_.resize(transfers_.size());
  std::iota(free_slots_.rbegin(), free_slots_.rend(), 0);
  try {
    for (bool more = true; more || in_flight_ > 0;) {
      while (more && !free_slots_.empty() && io_uring_sq_ready(&ring_) < kSubmitBatch) {
        const int slot = free_slots_.back();
        more = stream.next(transfers_[slot], bounce + slot * slot_bytes);
        if (!more) break;
        free_slots_.pop_back();
        queue(channel, slot);
      }
      if (in_flight_ == 0) return;
      submit(!more || free_slots_.empty());
      reap(channel, stream);
    }
  } catch (...) {
    drain();
    throw;
  }
}

void Ring::queue(const Channel& channel, int slot) {
  io_uring_sqe* entry = io_uring_get_sqe(&ring_);
  if (entry == nullptr) refuse("queueing", EBUSY);
  const Transfer& transfer = transfers_[slot];
  io_uring_prep_read(entry, channel.fd, transfer.next_byte(),
                     static_cast<unsigned>(transfer.next_length()), transfer.next_offset());
  entry->user_data = slot;
  ++in_flight_;
}

// A submit may be partial and a wait may end early: only reaped completions count.
void Ring::submit(bool then_wait) {
  const int result = io_uring_submit_and_wait(&ring_, then_wait ? 1 : 0);
  if (result >= 0 || result == -EINTR) {
    idle_waits_ = 0;
  } else if ((result == -EAGAIN || result == -EBUSY) && ++idle_waits_ <= kMaxIdleWaits) {
    ::usleep(kPauseMicroseconds);
  } else {
    refuse("submission", -result);
  }
}

void Ring::reap(Channel& channel, TransferStream& stream) {
  io_uring_cqe* completion = nullptr;
  while (io_uring_peek_cqe(&ring_, &completion) == 0) {
    const auto slot = static_cast<int>(completion->user_data);
    const int result = completion->res;
    io_uring_cqe_seen(&ring_, completion);
    --in_flight_;
    if (channel.advance(transfers_[slot], result)) {
      stream.deliver(transfers_[slot]);
      free_slots_.push_back(slot);
    } else {
      queue(channel, slot);
    }
  }
}

// The kernel writes a read's buffer even after its ring is closed, so each must be seen to end.
void Ring::drain() noexcept {
  for (int submitted = in_flight_ - static_cast<int>(io_uring_sq_ready(&ring_)); submitted > 0;) {
    io_uring_cqe* completion = nullptr;
    if (io_uring_wait_cqe(&ring_, &completion) == 0) {
      io_uring_cqe_seen(&ring_, completion);
      --submitted;
    } else {
      ::usleep(kPauseMicroseconds);
    }
  }
}

}  // namespace gb::io
