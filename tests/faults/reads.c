#include "reads.h"

#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

ReadFaults faults;

enum { kMostSlots = 4096 };

/* Follows from the schedule, the number of a read and what is being decided. */
static unsigned scheduled_below(int read, int choice, unsigned limit) {
  uint64_t bits = (faults.schedule << 40) + ((uint64_t)read << 8) + choice;
  for (int round = 0; round < 2; ++round) bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9U;
  return (bits >> 32) % limit;
}

static int reads_so_far(void) { return __atomic_load_n(&faults.reads, __ATOMIC_RELAXED); }

static int begin_read(void) {
  const int number = __atomic_add_fetch(&faults.reads, 1, __ATOMIC_RELAXED);
  if (number == faults.shrink_at && truncate(faults.shrink_path, faults.shrink_to) != 0) abort();
  return number;
}

static size_t allowed_bytes(size_t bytes) {
  return faults.longest_read != 0 && bytes > faults.longest_read ? faults.longest_read : bytes;
}

/* The result that a read gets in place of `got`. Bytes past it are ruined, so that none is used. */
static ssize_t spoil(int number, char* data, ssize_t got) {
  ssize_t result = got;
  if (number >= faults.fail_from && number <= faults.fail_to) {
    result = -faults.failure;
  } else if (number == 1 && faults.first_ends_at != 0 && got > faults.first_ends_at) {
    result = faults.first_ends_at;
  } else if (faults.schedule != 0 && got > 0) {
    const ssize_t outcomes[] = {-EINTR, -EAGAIN, 1 + scheduled_below(number, 0, got), got, got};
    result = outcomes[scheduled_below(number, 1, 5)];
  }
  for (ssize_t i = result > 0 ? result : 0; i < got; ++i) data[i] = (char)~data[i];
  return result;
}

static void shuffle_completions(struct io_uring* ring) {
  const unsigned head = *ring->cq.khead;
  for (unsigned i = 1; i < io_uring_cq_ready(ring); ++i) {
    const unsigned other = scheduled_below(reads_so_far() + (int)i, 2, i + 1);
    struct io_uring_cqe* a = &ring->cq.cqes[(head + i) & *ring->cq.kring_mask];
    struct io_uring_cqe* b = &ring->cq.cqes[(head + other) & *ring->cq.kring_mask];
    const struct io_uring_cqe moved = *a;
    *a = *b;
    *b = moved;
  }
}

/* NOLINTBEGIN(*-reserved-identifier): the linker chooses these names. */
__typeof__(pread) __real_pread;
__typeof__(open) __real_open;
__typeof__(process_vm_writev) __real_process_vm_writev;
__typeof__(io_uring_queue_init) __real_io_uring_queue_init;
__typeof__(io_uring_submit_and_wait) __real_io_uring_submit_and_wait;

ssize_t __wrap_pread(int fd, void* data, size_t bytes, off_t offset) {
  if (faults.gate != NULL) {
    sem_wait(faults.gate);
    sem_post(faults.gate);
  }
  const int number = begin_read();
  const ssize_t got = __real_pread(fd, data, allowed_bytes(bytes), offset);
  if (got < 0 || faults.ring_only) return got;
  const ssize_t result = spoil(number, data, got);
  errno = (int)-result;
  return result < 0 ? -1 : result;
}

ssize_t __wrap_process_vm_writev(pid_t pid, const struct iovec* from, unsigned long pieces,
                                 const struct iovec* to, unsigned long one, unsigned long flags) {
  __atomic_add_fetch(&faults.copies, 1, __ATOMIC_RELAXED);
  const int number = begin_read();
  const ssize_t got = __real_process_vm_writev(pid, from, pieces, to, one, flags);
  const ssize_t result = got < 0 ? got : spoil(number, to->iov_base, got);
  return result < 0 ? -1 : result;
}

int __wrap_open(const char* path, int flags, mode_t mode) {
  if (!faults.refuse_direct || (flags & O_DIRECT) == 0) return __real_open(path, flags, mode);
  errno = EINVAL;
  return -1;
}

int __wrap_io_uring_queue_init(unsigned depth, struct io_uring* ring, unsigned flags) {
  if (faults.ring_setup_failure != 0) return -faults.ring_setup_failure;
  return __real_io_uring_queue_init(depth, ring, flags);
}

int __wrap_io_uring_submit_and_wait(struct io_uring* ring, unsigned wait_for) {
  static __thread struct {
    int number;
    char* data;
  } slots[kMostSlots];
  static __thread int submits;
  if (faults.submit_failures > 0) {
    --faults.submit_failures;
    return -faults.submit_failure;
  }
  const unsigned tail = ring->sq.sqe_tail;
  if (faults.schedule != 0) {
    const int outcomes[] = {-EINTR, -EAGAIN, -EBUSY, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    const int outcome = outcomes[scheduled_below(++submits, 3, 12)];
    if (outcome != 0) return outcome;
    ring->sq.sqe_tail -= scheduled_below(submits, 4, io_uring_sq_ready(ring) + 1);
  }
  const unsigned queued = io_uring_sq_ready(ring);
  for (unsigned i = ring->sq.sqe_head; i != ring->sq.sqe_tail; ++i) {
    struct io_uring_sqe* entry = &ring->sq.sqes[i & *ring->sq.kring_mask];
    entry->len = allowed_bytes(entry->len);
    slots[entry->user_data].number = begin_read();
    slots[entry->user_data].data = (char*)entry->addr; /* NOLINT(performance-no-int-to-ptr) */
    if (slots[entry->user_data].number == faults.bad_descriptor_at) entry->fd = -1;
  }
  if (faults.bad_descriptor_at != 0) return __real_io_uring_submit_and_wait(ring, wait_for);

  /* Waits for every read, so that each completion passes through here. */
  const int submitted = __real_io_uring_submit_and_wait(ring, queued);
  while (submitted >= 0 && io_uring_cq_ready(ring) < queued) {
    __real_io_uring_submit_and_wait(ring, queued);
  }
  ring->sq.sqe_tail = tail;
  unsigned head = 0;
  struct io_uring_cqe* done = NULL;
  io_uring_for_each_cqe (ring, head, done) {
    done->res = (int)spoil(slots[done->user_data].number, slots[done->user_data].data, done->res);
  }
  if (faults.schedule != 0) shuffle_completions(ring);
  return submitted;
}
/* NOLINTEND(*-reserved-identifier) */
