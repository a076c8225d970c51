// Adds sampled batches' padding and feature rows. It serves one thread.
#pragma once

#include "loader/batch.h"
#include "loader/contexts.h"
#include "loader/padding.h"

namespace gb::loader {

class FetchStage {
 public:
  FetchStage(const Recipe& recipe, std::atomic<bool>& running)
      : recipe_(recipe), contexts_(recipe, recipe.threads, running), padding_(recipe) {}

  Padding& padding() { return padding_; }

  // Pads a batch and makes room for its rows, which may wait for the consumer of an earlier batch.
  void reserve(gb_batch& batch);
  // Reads them all together. `coming` are the batches that follow.
  features::Origins run(std::span<gb_batch* const> batches, std::span<gb_batch* const> coming);

 private:
  Ids ids_for(const Feature& feature, const gb_batch& batch) const;

  const Recipe& recipe_;
  Contexts contexts_;
  Padding padding_;
};

}  // namespace gb::loader
