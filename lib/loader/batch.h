#pragma once

#include <numeric>

#include "gbcore/loader.h"
#include "loader/pool.h"
#include "loader/recipe.h"

namespace gb::loader {

// With one more entry than there are sizes.
inline std::vector<int64_t> starts_of(const std::vector<int64_t>& sizes) {
  std::vector<int64_t> starts(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), starts.begin() + 1);
  return starts;
}

}  // namespace gb::loader

struct gb_batch {
  explicit gb_batch(const std::shared_ptr<gb::loader::Pool>& lender) : pool(lender) {
    arrays.reserve(pool->kinds());
    for (size_t kind = 0; kind < pool->kinds(); ++kind) arrays.emplace_back(pool, kind);
  }

  std::chrono::steady_clock::duration time_blocked() const {
    std::chrono::steady_clock::duration total{};
    for (const gb::loader::Lease& array : arrays) total += array.time_blocked();
    return total;
  }

  std::shared_ptr<gb::loader::Pool> pool;
  std::vector<gb::loader::Lease> arrays;  // by kind
  gb_batch_info info{};
  std::vector<int64_t> nodes_per_hop;
  std::vector<int64_t> edges_per_hop;
  std::vector<int64_t> edges_per_relation;
  std::vector<int64_t> inputs_per_group;
  std::vector<int64_t> pairs_per_group;
  std::vector<int64_t> first_node;  // by type, and one more
  std::vector<int64_t> first_edge;  // by relation, and one more
  std::vector<gb_array> features;
  gb::loader::Shapes real;  // empty until the batch is padded
};
