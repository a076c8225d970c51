/* Room for samples, and their comparison. */
#ifndef GBCORE_TESTS_SAMPLES_H
#define GBCORE_TESTS_SAMPLES_H

#include "fixture.h"

enum { kMostHops = 4, kMostCounts = 400 };

typedef struct {
  gb_sample_output out;
  int64_t nodes_per_hop[kMostCounts];
  int64_t edges_per_hop[kMostCounts];
} Sampled;

/* With every array but `edges`. Some are int32 and some int64. */
Sampled* exact_room(Fixture* f, int64_t nodes, int64_t edges, int64_t offsets);
Sampled* room_for(Fixture* f, int64_t nodes, int64_t edges);

/* Both must have come from those two, and `wanted` must be on the host or on f's device. */
void assert_same_sample(Fixture* f, gb_sample_output got, gb_sample_output wanted);

#endif
