#include "cuda/primitives/for_each.cuh"
#include "features/cache_steps.h"

namespace gb::cuda {

GB_CUDA_STEP(features::steps::CheckRows);
GB_CUDA_STEP(features::steps::FindSlots);
GB_CUDA_STEP(features::steps::LabelBySlot);
GB_CUDA_STEP(features::steps::Arrange);
GB_CUDA_STEP(features::steps::AddAgain);
GB_CUDA_STEP(features::steps::AssignSlots);
GB_CUDA_STEP(features::steps::Cool);
GB_CUDA_STEP(features::steps::MarkComing);
GB_CUDA_STEP(features::steps::NoteFirsts);
GB_CUDA_STEP(features::steps::RankCandidates);
GB_CUDA_STEP(features::steps::RankSlots);
GB_CUDA_STEP(features::steps::Evict);
GB_CUDA_STEP(features::steps::Publish);

}  // namespace gb::cuda
