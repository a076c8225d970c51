// Adds sampled batches' feature rows. It serves one thread.
#pragma once

#include "loader/batch.h"
#include "loader/contexts.h"

namespace gb::loader {

class FetchStage {
 public:
  FetchStage(const Recipe& recipe, std::atomic<bool>& running)
      : recipe_(recipe), contexts_(recipe, recipe.threads, running) {}

  // Makes room for a batch's rows, which may wait for the consumer of an earlier batch.
  void reserve(gb_batch& batch);
  // Reads them all together. `coming` are the batches that follow.
  features::Origins run(std::span<gb_batch* const> batches, std::span<gb_batch* const> coming);

 private:
  Ids ids_for(const Feature& feature, const gb_batch& batch) const;

  const Recipe& recipe_;
  Contexts contexts_;
};

}  // namespace gb::loader
