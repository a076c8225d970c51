#include "io/row_layout.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <string_view>

#include "io/npy.h"
#include "runtime/error.h"

namespace gb::io {
namespace {

struct Extension {
  const char* name;
  gb_format format;
  gb_dtype dtype;
};

constexpr std::array<Extension, 7> kExtensions = {{
    {".fvecs", GB_FORMAT_VECS, GB_FLOAT32},
    {".bvecs", GB_FORMAT_VECS, GB_UINT8},
    {".ivecs", GB_FORMAT_VECS, GB_INT32},
    {".fbin", GB_FORMAT_BIN, GB_FLOAT32},
    {".u8bin", GB_FORMAT_BIN, GB_UINT8},
    {".i8bin", GB_FORMAT_BIN, GB_INT8},
    {".ibin", GB_FORMAT_BIN, GB_INT32},
}};

Extension by_extension(const std::string& path) {
  const std::string name = std::filesystem::path(path).extension();
  for (const Extension& known : kExtensions) {
    if (strcasecmp(name.c_str(), known.name) == 0) return known;
  }
  return {"", GB_FORMAT_AUTO, GB_DTYPE_NONE};
}

gb_format detect_format(const Content& content, gb_format by_name) {
  const std::string& path = content.file.path();
  std::string magic(std::min<int64_t>(content.size, kNpyMagic.size()), '\0');
  content.read(0, magic.data(), static_cast<int64_t>(magic.size()));
  if (magic == kNpyMagic) return GB_FORMAT_NPY;
  if (content.size == 0) fail(GB_ERR_FILE, path, " is empty");
  if (by_name != GB_FORMAT_AUTO) return by_name;
  if (kNpyMagic.starts_with(magic)) return GB_FORMAT_NPY;  // to be reported as truncated
  if (magic.starts_with("PK\x03\x04")) {
    fail(GB_ERR_FILE, path, " is a zip archive: give the offset and length of a stored member");
  }
  if (magic.starts_with("\x1f\x8b")) fail(GB_ERR_FILE, path, " is gzip data: decompress it first");
  fail(GB_ERR_FILE, path, " lacks the .npy magic and is not named .fvecs, .bvecs, .ivecs, .fbin, ",
       ".u8bin, .i8bin or .ibin: for raw rows, give their dtype and shape");
}

RowLayout vecs_layout(const Content& content, gb_dtype dtype) {
  const std::string& path = content.file.path();
  int32_t cols = 0;
  content.read(0, &cols, sizeof cols);
  if (cols <= 0) fail(GB_ERR_FILE, path, " starts with a row length of ", cols);
  RowLayout layout{.dtype = dtype, .shape = {}, .cols = cols, .offset = content.offset + 4};
  layout.stride = 4 + layout.row_bytes();
  if (content.size % layout.stride != 0) {
    fail(GB_ERR_FILE, path, " is ", content.size, " bytes, which is no whole number of rows of ",
         layout.stride, ": the file is truncated, or its rows differ in length");
  }
  layout.shape = {content.size / layout.stride, cols};
  int32_t last_cols = 0;
  content.read(content.size - layout.stride, &last_cols, sizeof last_cols);
  if (last_cols != cols) {
    fail(GB_ERR_FILE, path, " has rows of different lengths; the first has ", cols, " values");
  }
  return layout;
}

// Trailing bytes are allowed: ground-truth files put distances after their ids.
RowLayout bin_layout(const Content& content, gb_dtype dtype) {
  std::array<uint32_t, 2> shape{};
  content.read(0, shape.data(), sizeof shape);
  RowLayout layout{.dtype = dtype, .shape = {shape[0], shape[1]}};
  content.place_rows(layout, sizeof shape);
  return layout;
}

int64_t count_raw_rows(const Content& content, int64_t row_bytes, int64_t stride) {
  require(row_bytes > 0, "rows without columns cannot be counted: give shape[0]");
  const int64_t rest = content.size % stride;
  // With a stride, a short rest may be the next record's prefix. Packed, it is a cut row.
  if (rest != 0 && stride == row_bytes) {
    fail(GB_ERR_FILE, content.file.path(), " has ", content.size,
         " bytes of data, which is no whole number of rows of ", row_bytes,
         ": the file is truncated, or the offset or shape is wrong");
  }
  return content.size / stride + (rest >= row_bytes ? 1 : 0);
}

RowLayout raw_layout(const Content& content, const gb_store_options& options) {
  require(options.shape != nullptr && options.ndim >= 1 && options.ndim <= kMaxRank,
          "raw rows need a shape of 1 to ", kMaxRank, " axes");
  RowLayout layout{.dtype = options.dtype, .shape = {options.shape, options.shape + options.ndim}};
  for (int axis = 0; axis < options.ndim; ++axis) {
    require(layout.shape[axis] >= (axis == 0 ? -1 : 0), "shape[", axis, "] = ", layout.shape[axis],
            " is negative");
  }
  const int64_t given_rows = std::exchange(layout.shape[0], 0);
  content.place_rows(layout, 0);
  const int64_t row_bytes = layout.row_bytes();
  if (options.row_stride != 0) layout.stride = options.row_stride;
  require(layout.stride >= row_bytes, "row_stride = ", options.row_stride, " is less than a row's ",
          row_bytes, " bytes");
  layout.shape[0] = given_rows < 0 ? count_raw_rows(content, row_bytes, layout.stride) : given_rows;
  require(layout.stride <= (int64_t{1} << 62) / std::max<int64_t>(layout.rows(), 1),
          "shape and row_stride describe more than any file holds");
  content.require_size(layout.end() - content.offset, "its shape needs");
  return layout;
}

Content find_content(const File& file, const gb_store_options& options) {
  require(options.offset >= 0, "offset = ", options.offset, " is negative");
  require(options.length >= 0, "length = ", options.length, " is negative");
  const int64_t size = file.size();
  if (options.offset > size || options.length > size - options.offset) {
    fail(GB_ERR_FILE, file.path(), " is ", size, " bytes, but ", options.length,
         " are expected from byte ", options.offset, " on: the file is truncated");
  }
  return {file, options.offset, options.length == 0 ? size - options.offset : options.length};
}

}  // namespace

void Content::require_size(int64_t bytes, const char* because) const {
  if (bytes <= size) return;
  fail(GB_ERR_FILE, offset == 0 ? "" : text("the array at byte ", offset, " of "), file.path(),
       " is ", size, " bytes, but ", because, " ", bytes, ": the file is truncated");
}

void Content::read(int64_t at, void* data, int64_t bytes) const {
  require_size(at + bytes);
  file.read(offset + at, data, bytes);
}

void Content::place_rows(RowLayout& layout, int64_t data_start) const {
  // Empty axes count as 1 here, so that no partial product overflows either.
  int64_t bytes = describe(layout.dtype).size;
  for (const int64_t length : layout.shape) {
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(length, 1), &bytes) || bytes >> 62 != 0) {
      fail(GB_ERR_FILE, file.path(), " is said to have a shape larger than any file");
    }
  }
  layout.cols = 1;
  for (size_t axis = 1; axis < layout.shape.size(); ++axis) layout.cols *= layout.shape[axis];
  layout.offset = offset + data_start;
  layout.stride = layout.row_bytes();
  require_size(layout.end() - offset);
}

RowLayout read_layout(const File& file, const gb_store_options& options) {
  require(options.format >= GB_FORMAT_AUTO && options.format <= GB_FORMAT_RAW,
          "format = ", options.format, " is not a gb_format");
  const Content content = find_content(file, options);
  const Extension extension = by_extension(file.path());
  const gb_format format =
      options.format == GB_FORMAT_AUTO ? detect_format(content, extension.format) : options.format;
  require(format == GB_FORMAT_RAW || (options.shape == nullptr && options.row_stride == 0),
          "shape and row_stride apply only to GB_FORMAT_RAW");
  if (format == GB_FORMAT_NPY) {
    require(options.dtype == GB_DTYPE_NONE, "dtype does not apply to an .npy, which has its own");
    return read_npy_layout(content);
  }
  const bool by_name = options.dtype == GB_DTYPE_NONE && format == extension.format;
  const gb_dtype dtype = by_name ? extension.dtype : options.dtype;
  require(describe(dtype).size > 0, "dtype = ", dtype, ", but this format needs a gb_dtype");
  if (format == GB_FORMAT_RAW) return raw_layout(content, options);
  return format == GB_FORMAT_VECS ? vecs_layout(content, dtype) : bin_layout(content, dtype);
}

}  // namespace gb::io
