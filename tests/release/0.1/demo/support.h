/* Small conveniences over the C API. Any failure ends the program. */
#ifndef DEMO_SUPPORT_H
#define DEMO_SUPPORT_H

#include <gbcore/gbcore.h>

void check(gb_status status);
void expect(int condition, const char* what);
double seconds(void);
int64_t random_below(int64_t limit);

/* Arrays live until free_arrays(mark), where `mark` is what array_mark() gave before them. */
gb_array new_array(gb_memory memory, int64_t rows, int64_t cols, gb_dtype dtype);
gb_array copy_to(gb_context* ctx, gb_memory memory, gb_array array);
int array_mark(void);
void free_arrays(int mark);

/* For host vectors of either id width. */
int64_t id_at(gb_array ids, int64_t i);

#endif
