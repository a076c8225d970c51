// Makes all of a batch but its features. It serves one thread.
#pragma once

#include "loader/batch.h"
#include "loader/contexts.h"
#include "loader/seeds.h"

namespace gb::loader {

class SampleStage {
 public:
  SampleStage(const Recipe& recipe, int threads, std::atomic<bool>& running);

  void run(int64_t epoch, int64_t number, gb_batch& batch);

 private:
  graph::SampleJob job_for(const BatchSeeds& seeds, Random random);
  std::span<const graph::Exclusions> exclude(const std::vector<Pairs>& pairs);
  ResultSize sample(const BatchSeeds& seeds, Random random, gb_batch& batch);
  ResultSize induce(int64_t nodes, gb_batch& batch);
  ResultSize induce_typed(gb_batch& batch);
  void allocate_edges(gb_batch& batch, int64_t edges);
  Ids vector_of(gb_batch& batch, Kind kind, int64_t count, int width = sizeof(int64_t));
  void deliver(const BatchSeeds& seeds, const ResultSize& size, gb_batch& batch);

  const Recipe& recipe_;
  Contexts contexts_;
  Backend sampler_;
  std::vector<Reusable> arrays_;  // by kind, for samples made on another device than their batches
  graph::SampleOutput out_;
};

}  // namespace gb::loader
