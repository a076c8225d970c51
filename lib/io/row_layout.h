// Where the rows are in a file, whatever its format.
#pragma once

#include <cstdint>
#include <vector>

#include "gbcore/features.h"
#include "io/file.h"
#include "runtime/dtype.h"

namespace gb::io {

struct RowLayout {
  gb_dtype dtype = GB_DTYPE_NONE;
  std::vector<int64_t> shape;
  int64_t cols = 1;
  int64_t offset = 0;  // of row 0
  int64_t stride = 0;
  bool big_endian = false;
  bool fortran_order = false;  // set only where it differs from C order

  int64_t rows() const { return shape[0]; }
  int64_t row_bytes() const { return cols * describe(dtype).size; }
  // One past the last byte of the data.
  int64_t end() const { return offset + (rows() == 0 ? 0 : (rows() - 1) * stride + row_bytes()); }
};

// The part of a file that holds an array.
struct Content {
  const File& file;
  int64_t offset;
  int64_t size;

  // These fail if the content is shorter than they need.
  void read(int64_t at, void* data, int64_t bytes) const;
  void require_size(int64_t bytes, const char* because = "its header promises") const;

  // Completes a layout whose shape and dtype are set, for packed rows from `data_start` on.
  void place_rows(RowLayout& layout, int64_t data_start) const;
};

RowLayout read_layout(const File& file, const gb_store_options& options);

}  // namespace gb::io
