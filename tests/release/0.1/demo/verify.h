/* Plain loops that check the library's results, all in host memory. */
#ifndef DEMO_VERIFY_H
#define DEMO_VERIFY_H

#include "dataset.h"

void verify_neighbours(const Dataset* data, gb_array seeds, gb_array indptr, gb_array indices);
void verify_subgraph(const Dataset* data, gb_array nodes, gb_array indptr, gb_array indices);
void verify_sample(const Dataset* data, gb_array nodes, gb_array edges, gb_array edge_ids);
void verify_rows(const Dataset* data, gb_array nodes, gb_array rows);

#endif
