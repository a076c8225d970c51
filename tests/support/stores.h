#ifndef GBCORE_TESTS_STORES_H
#define GBCORE_TESTS_STORES_H

#include "fixture.h"

/* Random rows of bytes, saved as an aligned .npy. */
typedef struct {
  const char* path;
  const char* data;
  int64_t rows;
  int64_t width;
} RowsFile;

RowsFile rows_file(Fixture* f, int64_t rows, int64_t width);

/* Sets `struct_size` itself. The store is freed when the test ends. */
gb_status try_store(Fixture* f, const char* path, gb_store_options options, gb_store** store);
gb_store* open_store(Fixture* f, const char* path, gb_store_options options);
/* Likewise; it sets both `struct_size` fields. */
gb_status try_source(Fixture* f, gb_row_source source, gb_store_options options, gb_store** store);
gb_store* create_store(Fixture* f, gb_row_source source, gb_store_options options);
gb_store_stats store_stats(const gb_store* store);

void assert_rows(Fixture* f, RowsFile file, List ids, gb_array out);
void assert_reads(Fixture* f, const gb_store* store, RowsFile file, List ids);

#endif
