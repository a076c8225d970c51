#ifndef GBCORE_TESTS_BATCHES_H
#define GBCORE_TESTS_BATCHES_H

#include "fixture.h"

/* Held until the test ends. */
gb_batch_info next_batch(Fixture* f, gb_loader* loader);

#endif
