/* A graph in host memory, with its features on disk and, to check against, in memory too. */
#ifndef DEMO_DATASET_H
#define DEMO_DATASET_H

#include "support.h"

typedef struct {
  gb_array indptr;
  gb_array indices;
  gb_store* store;
  gb_array features;
} Dataset;

/* From indptr.npy, indices.npy and features.npy. */
Dataset load_dataset(gb_context* ctx, const char* folder);
Dataset generate_dataset(gb_context* ctx);

#endif
