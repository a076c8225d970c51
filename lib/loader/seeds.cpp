#include "loader/seeds.h"

#include <algorithm>
#include <cmath>

#include "graph/graph.h"

namespace gb::loader {
namespace {

void append(std::vector<int64_t>& to, const int64_t* values, int64_t count) {
  to.insert(to.end(), values, values + count);
}

// `src` comes filled with the sources that may be kept.
void draw_negatives(const Backend& sampler, const Recipe& recipe, Random random, const Ids& src,
                    const Ids& dst) {
  const Negatives& negatives = recipe.negatives;
  const auto draw = [](const NodeWeights& weights, Random end, const Ids& nodes) {
    for (int64_t i = 0; i < nodes.count && weights.present(); ++i)
      nodes.set(i, weights.draw(end.at(i)));
  };
  draw(negatives.src_weights, random.at(0), src);
  const Arena::Scope scope(sampler.scratch());
  const auto take = [&] { return as_ids(sampler.take_rows(src.count, src.width)); };
  const bool has_sources = negatives.keep_sources || negatives.src_weights.present();
  const graph::DrawNegative uniform{recipe.sampling.graph,
                                    Random(random.bits()),
                                    has_sources ? as_ids(sampler.within_reach(src.rows())) : Ids{},
                                    negatives.reject_edges,
                                    take(),
                                    take()};
  graph::draw_negatives(sampler, uniform);
  sampler.copy(uniform.src.rows(), src.rows());
  sampler.copy(uniform.dst.rows(), dst.rows());
  sampler.wait();
  draw(negatives.dst_weights, random.at(1), dst);
}

void add_pairs(const Backend& sampler, const Recipe& recipe, Random random, Seeds& seeds) {
  const int64_t given = std::ssize(seeds.positions);
  const auto drawn =
      static_cast<int64_t>(std::ceil(recipe.negatives.per_pair * static_cast<double>(given)));
  std::vector<int64_t> ends(2 * (given + drawn));
  int64_t* src = ends.data();
  int64_t* dst = src + given + drawn;
  for (int64_t i = 0; i < given + drawn; ++i) {
    src[i] = recipe.seeds[seeds.positions[i % given]];
    dst[i] = recipe.pair_dst[seeds.positions[i % given]];
  }
  if (drawn > 0) {
    draw_negatives(sampler, recipe, random, ids_of(src + given, drawn), ids_of(dst + given, drawn));
  }
  for (int side = 0; side < recipe.exclude; ++side) {
    append(seeds.exclude_src, side == 0 ? src : dst, given);
    append(seeds.exclude_dst, side == 0 ? dst : src, given);
  }

  seeds.nodes = ends;
  if (recipe.sampling.keys.disjoint) {
    const int64_t sources = recipe.negatives.keep_sources ? given : given + drawn;
    seeds.nodes.erase(seeds.nodes.begin() + sources, seeds.nodes.begin() + given + drawn);
    for (int64_t i = 0; i < given + drawn; ++i) {
      src[i] = i % sources;
      dst[i] = sources + i;
    }
  } else {
    std::ranges::sort(seeds.nodes);
    seeds.nodes.erase(std::unique(seeds.nodes.begin(), seeds.nodes.end()), seeds.nodes.end());
    for (int64_t& end : ends)
      end = std::ranges::lower_bound(seeds.nodes, end) - seeds.nodes.begin();
  }
  seeds.pairs = std::move(ends);
}

}  // namespace

Seeds choose_seeds(const Backend& sampler, const Recipe& recipe, int64_t epoch, int64_t number) {
  Seeds seeds{recipe.positions(epoch, number)};
  if (recipe.of_pairs) {
    add_pairs(sampler, recipe, recipe.random(epoch, number).at(0), seeds);
  } else {
    for (const int64_t position : seeds.positions) seeds.nodes.push_back(recipe.seeds[position]);
  }
  return seeds;
}

}  // namespace gb::loader
