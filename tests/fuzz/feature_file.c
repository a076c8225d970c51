/* .npy, vecs, bin and raw files. Two leading bytes pick the format and dtype. A file is refused, or
 * holds all that its header promises and gives the same rows through two engines. */
#include "input.h"

enum { kRows = 3 };

static void* read_ends(const gb_store* store, const gb_store_info* info, int64_t row_bytes) {
  int64_t rows[kRows] = {info->rows - 1, 0, info->rows / 2};
  const gb_array ids = {rows, kRows, 1, .dtype = GB_INT64};
  const gb_array out = {malloc(kRows * row_bytes + 1), kRows, info->cols, .dtype = info->dtype};
  EXPECT(gb_store_read(context(), store, &ids, &out) == GB_OK);
  return out.data;
}

static void check_rows(const gb_store* read, const gb_store* mapped, size_t file_bytes) {
  gb_store_info info = {sizeof info};
  EXPECT(gb_store_get_info(read, &info) == GB_OK);
  if (info.rows == 0) return;
  const int64_t row_bytes = info.cols * gb_dtype_size(info.dtype);
  EXPECT(info.rows * row_bytes <= (int64_t)file_bytes);
  void* first = read_ends(read, &info, row_bytes);
  void* second = read_ends(mapped, &info, row_bytes);
  EXPECT(memcmp(first, second, kRows * row_bytes) == 0);
  free(first);
  free(second);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  const int64_t raw_shape[] = {-1, data[0] / 8 % 4};
  gb_store_options options = {sizeof options,  data[0] % 8, data[1] % 32, .engine = GB_ENGINE_PREAD,
                              .direct = GB_NO, .threads = 1};
  if (options.format == GB_FORMAT_RAW) {
    options.shape = raw_shape;
    options.ndim = 2;
    options.offset = data[1] / 32;
    options.row_stride = data[0] / 32 * 5;
  }
  const char* path = as_file(data + 2, size - 2);
  gb_store* read = NULL;
  gb_store* mapped = NULL;
  const gb_status status = gb_store_open(path, &options, &read);
  EXPECT(status == GB_OK || status == GB_ERR_FILE || status == GB_ERR_ARGUMENT);
  options.engine = GB_ENGINE_MMAP;
  EXPECT(gb_store_open(path, &options, &mapped) == status);
  if (status == GB_OK) check_rows(read, mapped, size - 2);
  gb_store_free(read);
  gb_store_free(mapped);
  return 0;
}
