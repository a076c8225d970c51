#include "aggregate/attention_steps.h"
#include "aggregate/gradient_steps.h"
#include "aggregate/group_steps.h"
#include "aggregate/softmax_steps.h"
#include "cuda/primitives/for_each.cuh"

namespace gb::cuda {

using namespace aggregate;

template <class Reduction>
using ByOne = BySlice<Reduction, 1>;
template <class Reduction>
using ByFour = BySlice<Reduction, 4>;

#define GB_CUDA_REDUCTION(Reduction) \
  GB_CUDA_STEP(ByOne<Reduction>);    \
  GB_CUDA_STEP(ByFour<Reduction>)
#define GB_CUDA_ELEMENT(Element)               \
  GB_CUDA_REDUCTION(Sum<Element>);             \
  GB_CUDA_REDUCTION(SumGradient<Element>);     \
  GB_CUDA_REDUCTION(Maximum<Element>);         \
  GB_CUDA_REDUCTION(MaximumGradient<Element>); \
  GB_CUDA_STEP(WeightGradient<Element>)

GB_CUDA_ELEMENT(float);
GB_CUDA_ELEMENT(Half);
GB_CUDA_ELEMENT(BFloat16);
GB_CUDA_STEP(VisitEdges<LabelEdge>);
GB_CUDA_STEP(TransposeEdge);

GB_CUDA_STEP(ByOne<SoftmaxTotal>);
GB_CUDA_STEP(VisitEdges<WriteSoftmax>);
GB_CUDA_STEP(ByOne<SoftmaxMean>);
GB_CUDA_STEP(VisitEdges<WriteSoftmaxGradient>);

GB_CUDA_STEP(VisitEdges<WriteScore>);
GB_CUDA_STEP(ApplySlope);
GB_CUDA_STEP(ApplyFactor);
GB_CUDA_STEP(ByOne<SumOfEdges>);

GB_CUDA_STEP(FindDisorder);
GB_CUDA_STEP(LabelByDestination);
GB_CUDA_STEP(WriteGroups);

}  // namespace gb::cuda
