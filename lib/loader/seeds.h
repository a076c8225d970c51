// A batch's seeds: its share of the loader's nodes, or the ends of its pairs and their negatives.
#pragma once

#include "loader/recipe.h"
#include "runtime/backend.h"

namespace gb::loader {

struct Pairs {
  std::vector<int64_t> src;
  std::vector<int64_t> dst;
};

struct BatchSeeds {
  std::vector<int64_t> positions;  // within their groups, group by group
  std::vector<int64_t> inputs_per_group;
  // Type by type, in the order in which the groups name them, which is also that of the trees.
  std::vector<int64_t> nodes;
  std::vector<int64_t> times;
  std::vector<graph::Span> of_type;
  std::vector<int64_t> pairs;  // places within the types: each group's sources, then destinations
  std::vector<int64_t> pairs_per_group;
  std::vector<Pairs> excluded;  // by relation, or empty
};

// `sampler` can read the graph.
BatchSeeds choose_seeds(const Backend& sampler, const Recipe& recipe, int64_t epoch,
                        int64_t number);

inline Ids host_ids(const std::vector<int64_t>& values) {
  return ids_of(const_cast<int64_t*>(values.data()), std::ssize(values));
}

}  // namespace gb::loader
