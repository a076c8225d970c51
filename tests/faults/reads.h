/* The linker routes the library's reads through reads.c, which spoils real ones as `faults` says.
 */
#ifndef GBCORE_TESTS_FAULTS_READS_H
#define GBCORE_TESTS_FAULTS_READS_H

#include <semaphore.h>
#include <stdint.h>

/* Reads are numbered from 1, and zero is no fault. */
typedef struct {
  unsigned longest_read;
  unsigned first_ends_at; /* a byte of read 1 */
  int fail_from;          /* these reads end in `failure` */
  int fail_to;
  int failure;
  int ring_only; /* only io_uring's reads fail */
  int ring_setup_failure;
  int submit_failures;
  int submit_failure;
  int refuse_direct;
  /* Seeds a schedule of short and interrupted reads, partial and failed submits, and completions
   * out of order. */
  uint64_t schedule;
  int bad_descriptor_at; /* The kernel fails this read of a ring, while others are in flight. */
  int shrink_at;         /* before this read */
  const char* shrink_path;
  int64_t shrink_to;
  sem_t* gate; /* each pread waits for it */
  int reads;
  int copies; /* from the page cache */
} ReadFaults;

extern ReadFaults faults;

#endif
