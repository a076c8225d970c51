/* Rows of float32, float16 or bfloat16. A matrix is a packed gb_array on the host. */
#ifndef GBCORE_TESTS_MATRICES_H
#define GBCORE_TESTS_MATRICES_H

#include "fixture.h"

#define MATRIX_OF(type, dtype, cols, ...) \
  ((gb_array){(type[]){__VA_ARGS__}, COUNT(((type[]){__VA_ARGS__})) / (cols), (cols), 0, (dtype)})
#define FLOATS(cols, ...) MATRIX_OF(float, GB_FLOAT32, cols, __VA_ARGS__)

/* Of both signs, and at most 1 in size. */
gb_array random_matrix(Fixture* f, int64_t rows, int64_t cols, gb_dtype dtype);
/* Element i, counted row by row. */
double element(gb_array matrix, int64_t i);

/* The unused elements before an array's first row, and behind each row. */
typedef struct {
  int64_t offset;
  int64_t gap;
} Spacing;
static const Spacing kPacked = {0, 0};

/* In the back end's resident memory, or pageable if its ids are. What is unused holds NaN. */
gb_array* place_matrix(Fixture* f, gb_array matrix, Spacing spacing);
/* A random matrix of float32, placed so without gaps. */
gb_array* floats(Fixture* f, int64_t rows, int64_t cols);
/* An output with the matrix's shape and dtype. */
gb_array* output_like(Fixture* f, gb_array matrix, Spacing spacing);
/* Of such an output, whose gaps must be untouched. */
gb_array fetch_matrix(Fixture* f, const gb_array* out);

/* Sums in float64, beside those of their terms' sizes, which bound what float32 can lose. */
typedef struct {
  double* values;
  double* sizes;
} Sums;

Sums new_sums(Fixture* f, int64_t count);
void add_term(Sums sums, int64_t i, double term);

#define assert_near(got, wanted) check_near((got), (wanted), __FILE__, __LINE__)
void check_near(gb_array got, Sums wanted, const char* file, int line);

#define assert_same_bits(got, wanted) check_bits((got), (wanted), __FILE__, __LINE__)
void check_bits(gb_array got, gb_array wanted, const char* file, int line);

#endif
