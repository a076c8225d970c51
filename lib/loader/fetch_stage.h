// Adds a sampled batch's feature rows. It serves one thread.
#pragma once

#include "loader/batch.h"
#include "loader/contexts.h"

namespace gb::loader {

class FetchStage {
 public:
  FetchStage(const Recipe& recipe, std::atomic<bool>& running)
      : recipe_(recipe), contexts_(recipe, running) {}

  void run(gb_batch& batch);

 private:
  void fetch(const Feature& feature, const Ids& ids, const Rows& out);

  const Recipe& recipe_;
  Contexts contexts_;
  Reusable staged_rows_;
};

}  // namespace gb::loader
