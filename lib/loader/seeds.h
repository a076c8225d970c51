// A batch's seeds: its share of the loader's nodes, or the ends of its pairs and their negatives.
#pragma once

#include "loader/recipe.h"
#include "runtime/backend.h"

namespace gb::loader {

struct Seeds {
  std::vector<int64_t> positions;  // among the loader's seeds or pairs
  std::vector<int64_t> nodes;
  std::vector<int64_t> pairs;  // places in `nodes`: all sources, then all destinations
  std::vector<int64_t> exclude_src;
  std::vector<int64_t> exclude_dst;
};

// `sampler` can read the graph.
Seeds choose_seeds(const Backend& sampler, const Recipe& recipe, int64_t epoch, int64_t number);

}  // namespace gb::loader
