// Makes all of a batch but its features. It serves one thread.
#pragma once

#include "loader/batch.h"
#include "loader/contexts.h"
#include "loader/seeds.h"

namespace gb::loader {

class SampleStage {
 public:
  SampleStage(const Recipe& recipe, std::atomic<bool>& running)
      : recipe_(recipe),
        contexts_(recipe, running),
        sampler_(contexts_.on(recipe.sampling_device)) {}

  void run(int64_t epoch, int64_t number, gb_batch& batch);

 private:
  ResultSize sample(const Seeds& seeds, Random random, SampleArrays& arrays, gb_batch& batch);
  ResultSize induce(int64_t nodes, SampleArrays& arrays);
  void allocate_edges(SampleArrays& arrays, int64_t edges);
  Ids vector_of(Reusable& memory, int64_t count, int width = sizeof(int64_t)) const;
  void deliver(const Seeds& seeds, const ResultSize& size, gb_batch& batch);

  const Recipe& recipe_;
  Contexts contexts_;
  Backend sampler_;
  SampleArrays arrays_;  // for samples that are made on another device than their batches
  Reusable destinations_;
  graph::SampleOutput out_;
};

}  // namespace gb::loader
