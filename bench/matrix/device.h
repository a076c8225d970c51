// What the kNN matrix needs from CUDA itself. Everything else goes through the public API.
#pragma once

#include <cstdint>
#include <functional>

#include "gbcore/gbcore.h"

// Fills a device array: uniformly over [-1, 1) or an integer type's range, or, for float32, like
// embeddings that lie in clusters near a 16-dimensional subspace.
void generate(const gb_array& array, bool clustered, uint64_t seed);

// The CUDA-event time of `work` on the default stream, after a flush of the L2 cache.
double cold_seconds(const std::function<void()>& work);

// So that the next access finds managed memory where its owner wrote it.
void send_to_host(const gb_array& managed);
