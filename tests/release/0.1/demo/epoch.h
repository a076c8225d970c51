#ifndef DEMO_EPOCH_H
#define DEMO_EPOCH_H

#include "dataset.h"

/* Runs one epoch through the loader, with features on disk, and checks every batch. */
void run_epoch(gb_context* ctx, gb_device device, const gb_graph* graph, const Dataset* data,
               gb_array seeds);

#endif
