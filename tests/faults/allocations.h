/* Counts the library's host allocations, and fails chosen ones: `new`, posix_memalign and mmap. */
#ifndef GBCORE_TESTS_FAULTS_ALLOCATIONS_H
#define GBCORE_TESTS_FAULTS_ALLOCATIONS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Starts counting from 1 again. Allocations with these numbers will fail. */
void fail_allocations(int64_t first, int64_t last);
/* Ends the failures, and returns how many allocations have been tried since. */
int64_t restore_allocations(void);
int64_t live_allocations(void);

#ifdef __cplusplus
}
#endif

#endif
