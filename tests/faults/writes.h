/* The linker routes the library's write, fsync and rename through writes.c. */
#ifndef GBCORE_TESTS_FAULTS_WRITES_H
#define GBCORE_TESTS_FAULTS_WRITES_H

typedef struct {
  int fail_at; /* the step, counted from 1; 0: no fault. Writes before it are short. */
  int failure; /* an errno, or 0 to kill the process */
  int steps;
} WriteFaults;

/* For this thread, so that none reaches the CUDA runtime's. */
extern __thread WriteFaults write_faults;

#endif
