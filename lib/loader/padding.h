// Gives a loader's batches the same shapes. It serves one thread, and takes the batches in order,
// so that the shapes do not depend on timing.
#pragma once

#include <functional>

#include "loader/batch.h"
#include "loader/pad_steps.h"
#include "loader/recipe.h"
#include "runtime/backend.h"

namespace gb::loader {

class Padding {
 public:
  explicit Padding(const Recipe& recipe);

  // Takes the recipe's shapes, or else finds some from the batches that sample(epoch, number)
  // makes.
  void choose_shapes(const std::function<std::unique_ptr<gb_batch>(int64_t, int64_t)>& sample);

  // The back end is that of the batch's device. Shapes that the batch outgrows are grown first.
  void pad(const Backend& backend, gb_batch& batch);

 private:
  void grow_to_fit(const Shapes& real);

  const Recipe& recipe_;
  std::vector<Ends> ends_;  // by segment of edges
  Shapes shapes_;
};

// Queues the zeroing of a padded batch's feature rows that belong to no real node or edge.
void zero_padding(const Backend& backend, const Recipe& recipe, const gb_batch& batch);

}  // namespace gb::loader
