#include "cuda/primitives/for_each.cuh"
#include "loader/pad_steps.h"

namespace gb::cuda {

GB_CUDA_STEP(loader::PadNode);
GB_CUDA_STEP(loader::PadEdge);
GB_CUDA_STEP(loader::PadOffset);

}  // namespace gb::cuda
