#include "cuda/primitives/for_each.cuh"
#include "knn/farthest_job.h"
#include "knn/radius_steps.h"
#include "knn/tree_build_steps.h"
#include "knn/tree_search_steps.h"

namespace gb::cuda {

#define GB_CUDA_TREE_STEP(Step) \
  GB_CUDA_STEP(Step<3>);        \
  GB_CUDA_STEP(Step<8>)

GB_CUDA_STEP(knn::steps::PickFirst);
GB_CUDA_STEP(knn::steps::BeginFarthest);
GB_CUDA_STEP(knn::steps::ChooseSplit);
GB_CUDA_TREE_STEP(knn::steps::CountWithin);
GB_CUDA_TREE_STEP(knn::steps::FindLeaf);
GB_CUDA_TREE_STEP(knn::steps::FindNearest);
GB_CUDA_TREE_STEP(knn::steps::FitBox);
GB_CUDA_STEP(knn::steps::KeepWithin);
GB_CUDA_STEP(knn::steps::KeyPoint);
GB_CUDA_TREE_STEP(knn::steps::PlacePoint);
GB_CUDA_STEP(knn::steps::ScanDoubles);
GB_CUDA_STEP(knn::steps::WriteWithin);

}  // namespace gb::cuda
