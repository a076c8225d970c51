#include "verify.h"

#include <string.h>

/* `local` maps each source to its id in the result, or to -1; NULL keeps every source as it is. */
static void verify_columns(const Dataset* data, gb_array nodes, const int64_t* local,
                           gb_array indptr, gb_array indices) {
  int64_t slot = 0;
  for (int64_t i = 0; i < nodes.rows; ++i) {
    const int64_t node = id_at(nodes, i);
    expect(id_at(indptr, i) == slot, "a column starts in the wrong place");
    for (int64_t e = id_at(data->indptr, node); e < id_at(data->indptr, node + 1); ++e) {
      const int64_t source =
          local != NULL ? local[id_at(data->indices, e)] : id_at(data->indices, e);
      if (source < 0) continue;
      expect(slot < indices.rows && id_at(indices, slot++) == source, "an edge is wrong");
    }
  }
  expect(id_at(indptr, nodes.rows) == slot && indices.rows == slot, "the edge count is wrong");
}

void verify_neighbours(const Dataset* data, gb_array seeds, gb_array indptr, gb_array indices) {
  verify_columns(data, seeds, NULL, indptr, indices);
}

void verify_subgraph(const Dataset* data, gb_array nodes, gb_array indptr, gb_array indices) {
  int64_t* local = new_array(GB_MEMORY_HOST, data->indptr.rows, 1, GB_INT64).data;
  memset(local, 0xff, data->indptr.rows * sizeof *local);
  for (int64_t i = 0; i < nodes.rows; ++i) local[id_at(nodes, i)] = i;
  verify_columns(data, nodes, local, indptr, indices);
}

void verify_rows(const Dataset* data, gb_array nodes, gb_array rows) {
  const int64_t bytes = rows.cols * gb_dtype_size(rows.dtype);
  for (int64_t i = 0; i < nodes.rows; ++i) {
    const char* wanted = (char*)data->features.data + id_at(nodes, i) * bytes;
    expect(memcmp((char*)rows.data + i * bytes, wanted, bytes) == 0, "a feature row is wrong");
  }
}

void verify_sample(const Dataset* data, gb_array nodes, gb_array edges, gb_array edge_ids) {
  for (int64_t i = 0; i < edge_ids.rows; ++i) {
    const int64_t edge = id_at(edge_ids, i);
    const int64_t source = id_at(nodes, id_at(edges, i));
    const int64_t column = id_at(nodes, id_at(edges, edges.cols + i));
    expect(id_at(data->indices, edge) == source && id_at(data->indptr, column) <= edge &&
               edge < id_at(data->indptr, column + 1),
           "a sampled edge is wrong");
  }
}
