#include "matrices.h"

#include <inttypes.h>
#include <math.h>

#include "vectors.h"

gb_array random_matrix(Fixture* f, int64_t rows, int64_t cols, gb_dtype dtype) {
  void* data = temporary(f, rows * cols * gb_dtype_size(dtype));
  for (int64_t i = 0; i < rows * cols; ++i) {
    const float value = random_unit(f);
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    if (dtype == GB_FLOAT32) ((float*)data)[i] = value;
    if (dtype == GB_BFLOAT16) ((uint16_t*)data)[i] = (uint16_t)(bits >> 16);
    if (dtype == GB_FLOAT16)
      ((uint16_t*)data)[i] = (uint16_t)((bits >> 16 & 0x8000) | random_below(f, 0x3c00));
  }
  return (gb_array){data, rows, cols, 0, dtype};
}

double element(gb_array matrix, int64_t i) {
  if (matrix.dtype == GB_FLOAT32) return ((float*)matrix.data)[i];
  const int bits = ((uint16_t*)matrix.data)[i];
  const int digits = matrix.dtype == GB_FLOAT16 ? 10 : 7;
  const int top = 0x7fff >> digits;
  const int exponent = bits >> digits & top;
  const int fraction = bits & ((1 << digits) - 1);
  double size = exponent == 0 ? 2 * fraction : (1 << digits) + fraction;
  size = ldexp(size, exponent - top / 2 - digits);
  if (exponent == top) size = fraction != 0 ? NAN : INFINITY;
  return bits & 0x8000 ? -size : size;
}

static int64_t elements_with(gb_array matrix, Spacing spacing) {
  return spacing.offset + matrix.rows * (matrix.cols + spacing.gap);
}

static gb_array* view_in(Fixture* f, gb_array block, gb_array matrix, Spacing spacing) {
  const int64_t size = gb_dtype_size(matrix.dtype);
  gb_array* view = temporary(f, sizeof *view);
  *view = matrix;
  view->data = spacing.offset > 0 ? (char*)block.data + spacing.offset * size : block.data;
  view->row_stride = (matrix.cols + spacing.gap) * size;
  view->device = block.device;
  return view;
}

gb_array* place_matrix(Fixture* f, gb_array matrix, Spacing spacing) {
  const int64_t size = gb_dtype_size(matrix.dtype);
  const int64_t count = elements_with(matrix, spacing);
  char* spaced = memset(temporary(f, count * size), 0xff, count * size);
  for (int64_t i = 0; i < matrix.rows; ++i) {
    memcpy(spaced + (spacing.offset + i * (matrix.cols + spacing.gap)) * size,
           (char*)matrix.data + i * matrix.cols * size, matrix.cols * size);
  }
  const gb_memory memory =
      f->backend->transient == GB_MEMORY_HOST ? GB_MEMORY_HOST : f->backend->resident;
  return view_in(f, place(f, memory, spaced, count, 1, matrix.dtype), matrix, spacing);
}

gb_array* floats(Fixture* f, int64_t rows, int64_t cols) {
  return place_matrix(f, random_matrix(f, rows, cols, GB_FLOAT32), kPacked);
}

gb_array* output_like(Fixture* f, gb_array matrix, Spacing spacing) {
  return view_in(f, output(f, elements_with(matrix, spacing), 1, matrix.dtype), matrix, spacing);
}

gb_array fetch_matrix(Fixture* f, const gb_array* out) {
  const int64_t row_bytes = out->cols * gb_dtype_size(out->dtype);
  const gb_array bytes = {out->data, out->rows * out->row_stride, 1, 0, GB_UINT8, out->device};
  uint8_t* data = fetch(f, bytes, bytes.rows);
  for (int64_t i = 0; i < out->rows; ++i) {
    const uint8_t* row = data + i * out->row_stride;
    for (int64_t at = row_bytes; at < out->row_stride; ++at) assert_int_equal(row[at], POISON);
    memmove(data + i * row_bytes, row, row_bytes);
  }
  return (gb_array){data, out->rows, out->cols, 0, out->dtype};
}

Sums new_sums(Fixture* f, int64_t count) {
  return (Sums){temporary(f, 8 * count), temporary(f, 8 * count)};
}

void add_term(Sums sums, int64_t i, double term) {
  sums.values[i] += term;
  sums.sizes[i] += fabs(term);
}

static void differs(gb_array got, int64_t i, double wanted, const char* file, int line) {
  print_error("%s [%" PRId64 ", %" PRId64 "] of %" PRId64 " columns is %.9g, not %.9g\n",
              gb_dtype_name(got.dtype), i / got.cols, i % got.cols, got.cols, element(got, i),
              wanted);
  _fail(file, line);
}

void check_near(gb_array got, Sums wanted, const char* file, int line) {
  const double rounding = got.dtype == GB_FLOAT16 ? 0x1p-11 : got.dtype == GB_BFLOAT16 ? 0x1p-8 : 0;
  const double subnormal = got.dtype == GB_FLOAT16 ? 0x1p-25 : 0;
  for (int64_t i = 0; i < got.rows * got.cols; ++i) {
    const double allowed = 4e-6 * wanted.sizes[i] + rounding * fabs(wanted.values[i]) + subnormal;
    if (!(fabs(element(got, i) - wanted.values[i]) <= allowed))
      differs(got, i, wanted.values[i], file, line);
  }
}

void check_bits(gb_array got, gb_array wanted, const char* file, int line) {
  _assert_true(got.rows == wanted.rows && got.cols == wanted.cols && got.dtype == wanted.dtype,
               "the shapes are the same", file, line);
  const int64_t size = gb_dtype_size(got.dtype);
  for (int64_t i = 0; i < got.rows * got.cols; ++i) {
    if (memcmp((char*)got.data + i * size, (char*)wanted.data + i * size, size) != 0)
      differs(got, i, element(wanted, i), file, line);
  }
}
