#include "cuda/primitives/for_each.cuh"
#include "graph/exclusions.h"
#include "graph/negatives.h"

namespace gb::cuda {

GB_CUDA_STEP(graph::ExcludeEdgeId);
GB_CUDA_STEP(graph::ExcludeDestination);
GB_CUDA_STEP(graph::ExcludePair);
GB_CUDA_STEP(graph::DrawNegative);

}  // namespace gb::cuda
