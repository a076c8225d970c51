/* Index files, given a right checksum so that their content is reached. A file is refused, or gives
 * an index that can be searched and changed. */
#include "input.h"

enum { kNeighbours = 3 };

static uint32_t crc32_of(const uint8_t* data, size_t size) {
  uint32_t crc = ~0U;
  for (size_t i = 0; i < size; ++i) {
    crc ^= data[i];
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (0xedb88320U & -(crc & 1));
  }
  return ~crc;
}

static void use(gb_index* index) {
  gb_index_info info = {sizeof info};
  EXPECT(gb_index_get_info(index, &info) == GB_OK);
  const gb_array zero = {calloc(info.dims, 4), 1, info.dims, .dtype = info.dtype};
  int64_t ids[kNeighbours];
  float distances[kNeighbours];
  gb_search_output out = {sizeof out,
                          {distances, 1, kNeighbours, .dtype = GB_FLOAT32},
                          {ids, 1, kNeighbours, .dtype = GB_INT64}};
  EXPECT(gb_index_search(context(), index, &zero, NULL, &out) == GB_OK);
  for (int i = 0; i < kNeighbours; ++i) EXPECT(ids[i] >= -1 && ids[i] < info.id_limit);

  const gb_array nearest = {ids, ids[0] >= 0, 1, .dtype = GB_INT64};
  int64_t removed = 0;
  EXPECT(gb_index_remove(context(), index, &nearest, &removed) == GB_OK && removed >= nearest.rows);
  EXPECT(gb_index_add(context(), index, &zero, NULL) == GB_OK);
  const int64_t rows = info.rows - removed + 1;
  EXPECT(gb_index_get_info(index, &info) == GB_OK && info.rows == rows);
  free(zero.data);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const uint32_t crc = crc32_of(data, size);
  uint8_t* whole = memcpy(malloc(size + sizeof crc), data, size);
  memcpy(whole + size, &crc, sizeof crc);
  gb_index* index = NULL;
  const gb_status status = gb_index_load(context(), as_file(whole, size + sizeof crc), &index);
  EXPECT(status == GB_OK || status == GB_ERR_FILE);
  if (status == GB_OK) use(index);
  gb_index_free(index);
  free(whole);
  return 0;
}
