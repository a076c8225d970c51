#include "api/arrays.h"

#include "api/boundary.h"
#include "runtime/dtype.h"

namespace gb::api {

Argument::Argument(const gb_array* given, const char* argument_name) : name(argument_name) {
  const gb_array& array = deref(given, name);
  const int size = describe(array.dtype).size;
  require(size > 0, name, " has dtype ", array.dtype, ", which is not a gb_dtype");
  require(array.reserved[0] == 0 && array.reserved[1] == 0, name, " has nonzero reserved fields");
  require(array.device >= 0, name, " has device ", array.device, ", which is negative");
  require(array.rows >= 0 && array.cols >= 0, name, " has a negative shape: ", array.rows, " x ",
          array.cols);
  constexpr int64_t kMaxBytes = int64_t{1} << 56;
  require(array.cols <= kMaxBytes / size, name, " has more columns than memory can hold");
  const int64_t row_bytes = array.cols * size;
  const int64_t stride = array.row_stride == 0 || array.rows <= 1 ? row_bytes : array.row_stride;
  require(stride >= row_bytes, name, " has row_stride ", stride, ", less than a row's ", row_bytes,
          " bytes");
  require(array.rows <= kMaxBytes / larger<int64_t>(stride, 1), name,
          " has more rows than memory can hold");
  rows = {static_cast<char*>(array.data), array.rows, row_bytes, row_bytes == 0 ? 0 : stride};
  require(array.data != nullptr || rows.span_bytes() == 0, name, " has ", array.rows,
          " rows but NULL data");
  cols = array.cols;
  dtype = array.dtype;
  device = array.device;
}

const Argument& Argument::vector_of_ids() const {
  require(dtype == GB_INT32 || dtype == GB_INT64, name, " is ", describe(dtype).name,
          ", but must be int32 or int64");
  require(cols == 1, name, " has ", cols, " columns, but must have 1");
  require(rows.packed(), name, " has a row_stride, but must be packed");
  return aligned();
}

const Argument& Argument::aligned() const {
  const int size = describe(dtype).size;
  require(rows.count == 0 || (reinterpret_cast<intptr_t>(rows.data) | rows.stride) % size == 0,
          name, " is not aligned to its ", size, "-byte elements");
  return *this;
}

const Argument& Argument::with_rows(int64_t count, const char* why) const {
  require(rows.count == count, name, " has ", rows.count, " rows, but needs ", count, ": ", why);
  return *this;
}

const Argument& Argument::with_room_for(int64_t count) const {
  if (rows.count < count) {
    fail(GB_ERR_CAPACITY, name, " has ", rows.count, " rows, but needs ", count);
  }
  return *this;
}

const Argument& Argument::with_rows_like(gb_dtype row_dtype, int64_t row_cols,
                                         const char* source) const {
  require(dtype == row_dtype && cols == row_cols, name, " has rows of ", cols, " ",
          describe(dtype).name, ", but ", source, " has rows of ", row_cols, " ",
          describe(row_dtype).name);
  return *this;
}

Argument Argument::first(int64_t count) const {
  Argument front = with_room_for(count);
  front.rows.count = count;
  return front;
}

std::string device_name(gb_device device) {
  return device == GB_DEVICE_CPU ? "the CPU" : text("cuda:", device - GB_DEVICE_CUDA);
}

}  // namespace gb::api
