/* The linker routes the library's system calls through the __wrap_ functions here, which spoil
 * real reads in the ways that a kernel may. */
#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <semaphore.h>
#include <unistd.h>

#include "support/stores.h"

static struct {
  unsigned longest_read; /* 0: any */
  int fail_from;         /* reads with these numbers, counted from 1, end in `failure` */
  int fail_to;
  int failure;
  int ring_only; /* only io_uring's reads fail */
  int ring_setup_failure;
  int submit_failures;
  int submit_failure;
  int refuse_direct;
  sem_t* gate; /* each pread waits for it */
  int reads;
} faults;

static int next_read_fails(void) {
  const int number = __atomic_add_fetch(&faults.reads, 1, __ATOMIC_RELAXED);
  return number >= faults.fail_from && number <= faults.fail_to;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
ssize_t __real_pread(int fd, void* data, size_t bytes, off_t offset);
int __real_open(const char* path, int flags, mode_t mode);
int __real_io_uring_queue_init(unsigned depth, struct io_uring* ring, unsigned flags);
int __real_io_uring_submit_and_wait(struct io_uring* ring, unsigned wait_for);

ssize_t __wrap_pread(int fd, void* data, size_t bytes, off_t offset) {
  if (faults.gate != NULL) {
    sem_wait(faults.gate);
    sem_post(faults.gate);
  }
  if (!faults.ring_only && next_read_fails()) {
    errno = faults.failure;
    return -1;
  }
  if (faults.longest_read != 0 && bytes > faults.longest_read) bytes = faults.longest_read;
  return __real_pread(fd, data, bytes, offset);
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

/* Waits for every read that it submits, so that each completion passes through here. */
int __wrap_io_uring_submit_and_wait(struct io_uring* ring, unsigned wait_for) {
  (void)wait_for;
  if (faults.submit_failures > 0) {
    --faults.submit_failures;
    return -faults.submit_failure;
  }
  const unsigned queued = io_uring_sq_ready(ring);
  for (unsigned i = ring->sq.sqe_head; faults.longest_read != 0 && i != ring->sq.sqe_tail; ++i) {
    struct io_uring_sqe* entry = &ring->sq.sqes[i & *ring->sq.kring_mask];
    if (entry->len > faults.longest_read) entry->len = faults.longest_read;
  }
  const int submitted = __real_io_uring_submit_and_wait(ring, queued);
  while (io_uring_cq_ready(ring) < queued) __real_io_uring_submit_and_wait(ring, queued);
  unsigned head = 0;
  struct io_uring_cqe* completion = NULL;
  io_uring_for_each_cqe(ring, head, completion) {
    if (next_read_fails()) completion->res = -faults.failure;
  }
  return submitted;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void clear_faults(void* unused) {
  (void)unused;
  memset(&faults, 0, sizeof faults);
}

static const gb_store_options kModes[] = {
    {.engine = GB_ENGINE_IO_URING, .direct = GB_YES, .threads = 1, .merge_gap = -1},
    {.engine = GB_ENGINE_IO_URING, .direct = GB_NO, .threads = 1, .merge_gap = -1},
    {.engine = GB_ENGINE_PREAD, .direct = GB_YES, .threads = 1, .merge_gap = -1},
    {.engine = GB_ENGINE_PREAD, .direct = GB_NO, .threads = 1, .merge_gap = -1},
};

static gb_store* open_for_faults(Fixture* f, RowsFile file, gb_store_options options) {
  defer(f, clear_faults, NULL);
  clear_faults(NULL);
  gb_store* store = open_store(f, file.path, options);
  faults.reads = 0;
  return store;
}

static gb_store* open_ring(Fixture* f, RowsFile file) {
  gb_store* store = open_for_faults(f, file, kModes[0]);
  if (store_stats(store).engine != GB_ENGINE_IO_URING) skip();
  return store;
}

static void short_reads_are_resumed(Fixture* f) {
  const RowsFile file = rows_file(f, 64, 8192);
  for (int m = 0; m < COUNT(kModes); ++m) {
    const gb_store* store = open_for_faults(f, file, kModes[m]);
    faults.longest_read = store_stats(store).direct ? 4096 : 512;
    assert_reads(f, store, file, LIST(63, 1, 9, 1));
    assert_int_equal(store_stats(store).requests, 3 * 8192 / faults.longest_read);
  }
}

static void failed_read_is_reported_and_the_next_call_works(Fixture* f) {
  const RowsFile file = rows_file(f, 64, 4096);
  for (int m = 0; m < COUNT(kModes); ++m) {
    const gb_store* store = open_for_faults(f, file, kModes[m]);
    const gb_array out = output(f, 3, 4096, GB_INT8);
    faults.fail_from = faults.fail_to = 2;
    faults.failure = EIO;
    assert_fails(gb_store_read(f->ctx, store, request(f, LIST(1, 9, 20), GB_INT32), &out),
                 GB_ERR_IO, file.path);
    assert_int_equal(gb_last_errno(), EIO);
    assert_reads(f, store, file, LIST(1, 9, 20));
  }
}

static void interrupted_reads_are_retried_but_not_for_ever(Fixture* f) {
  const RowsFile file = rows_file(f, 64, 4096);
  for (int m = 0; m < COUNT(kModes); ++m) {
    const gb_store* store = open_for_faults(f, file, kModes[m]);
    faults.fail_to = 20;
    faults.failure = m % 2 ? EINTR : EAGAIN;
    assert_reads(f, store, file, LIST(1, 9, 20));
    faults.fail_to = 1 << 30;
    const gb_array out = output(f, 1, 4096, GB_INT8);
    assert_fails(gb_store_read(f->ctx, store, request(f, LIST(1), GB_INT32), &out), GB_ERR_IO,
                 "makes no progress");
  }
}

static void assert_falls_back(Fixture* f, const gb_store* store, RowsFile file, const char* why) {
  assert_reads(f, store, file, random_list(f, 300, file.rows));
  const gb_store_stats stats = store_stats(store);
  assert_int_equal(stats.engine, GB_ENGINE_PREAD);
  assert_non_null(strstr(stats.reason, why));
}

static void refused_ring_setup_falls_back_to_pread(Fixture* f) {
  const RowsFile file = rows_file(f, 640, 400);
  const gb_store* opened_before = open_ring(f, file);
  faults.ring_setup_failure = EPERM;
  const gb_store* opened_after = open_store(f, file.path, (gb_store_options){0});
  assert_int_equal(store_stats(opened_after).engine, GB_ENGINE_PREAD);
  assert_falls_back(f, opened_after, file, "io_uring is refused (Operation not permitted)");
  assert_falls_back(f, opened_before, file, "io_uring is refused (Operation not permitted)");
}

static void refused_ring_reads_fall_back_to_pread(Fixture* f) {
  const RowsFile file = rows_file(f, 640, 400);
  const gb_store* store = open_ring(f, file);
  faults.ring_only = 1;
  faults.fail_to = 1 << 30;
  faults.failure = EINVAL;
  assert_falls_back(f, store, file, "io_uring is refused (Invalid argument)");
}

static void failed_submissions_are_retried_or_fall_back(Fixture* f) {
  const RowsFile file = rows_file(f, 640, 400);
  const gb_store* store = open_ring(f, file);
  const int passing[] = {EINTR, EAGAIN, EBUSY};
  for (int i = 0; i < COUNT(passing); ++i) {
    faults.submit_failures = 5;
    faults.submit_failure = passing[i];
    assert_reads(f, store, file, random_list(f, 300, file.rows));
    assert_int_equal(store_stats(store).engine, GB_ENGINE_IO_URING);
  }
  faults.submit_failures = 1;
  faults.submit_failure = EPERM;
  assert_falls_back(f, store, file, "Operation not permitted");
}

static void refused_direct_io_falls_back_to_buffered(Fixture* f) {
  const RowsFile file = rows_file(f, 640, 400);
  const gb_store* refused_on_read = open_for_faults(f, file, kModes[2]);
  faults.fail_to = store_stats(refused_on_read).direct;
  faults.failure = EINVAL;
  assert_falls_back(f, refused_on_read, file, "direct I/O is refused");
  faults.refuse_direct = 1;
  const gb_store* refused_on_open = open_store(f, file.path, kModes[2]);
  assert_falls_back(f, refused_on_open, file, "direct I/O is refused (Invalid argument)");
  assert_false(store_stats(refused_on_read).direct || store_stats(refused_on_open).direct);
}

static void slow_reads_time_out_and_can_be_cancelled(Fixture* f) {
  enum { kReads = 4 };
  const RowsFile file = rows_file(f, 64, 4096);
  const gb_store* store = open_for_faults(f, file, kModes[3]);
  const List ids = LIST(1, 9, 20, 40);
  gb_array outs[kReads];
  gb_request* pending[kReads];
  faults.gate = temporary(f, sizeof(sem_t));
  sem_init(faults.gate, 0, 0);
  for (int i = 0; i < kReads; ++i) {
    outs[i] = output(f, ids.count, file.width, GB_INT8);
    assert_ok(gb_store_read_async(f->ctx, store, request(f, ids, GB_INT32), &outs[i], &pending[i]));
  }
  const gb_status timed_out = gb_request_wait(pending[0], 50);
  gb_request_cancel(pending[0]);
  gb_request_cancel(pending[3]);
  const gb_status never_started = gb_request_wait(pending[3], 0);
  sem_post(faults.gate);
  assert_int_equal(timed_out, GB_ERR_TIMEOUT);
  assert_int_equal(never_started, GB_ERR_CANCELLED);
  assert_fails(gb_request_wait(pending[0], -1), GB_ERR_CANCELLED, "cancelled");
  assert_int_equal(((uint8_t*)fetch(f, outs[0], 4))[3 * file.width], POISON);
  for (int i = 1; i <= 2; ++i) {
    assert_ok(gb_request_wait(pending[i], -1));
    assert_rows(f, file, ids, outs[i]);
  }
  for (int i = 0; i < kReads; ++i) gb_request_free(pending[i]);
}

int main(void) {
  const Test tests[] = {
      TEST(short_reads_are_resumed),
      TEST(failed_read_is_reported_and_the_next_call_works),
      TEST(interrupted_reads_are_retried_but_not_for_ever),
      TEST(refused_ring_setup_falls_back_to_pread),
      TEST(refused_ring_reads_fall_back_to_pread),
      TEST(failed_submissions_are_retried_or_fall_back),
      TEST(refused_direct_io_falls_back_to_buffered),
      TEST(slow_reads_time_out_and_can_be_cancelled),
  };
  return run_on_backends(tests, COUNT(tests));
}
