#include "loader/seeds.h"

#include <algorithm>
#include <cmath>

#include "graph/graph.h"

namespace gb::loader {
namespace {

using List = std::vector<int64_t>;

void append(List& to, std::span<const int64_t> values) {
  to.insert(to.end(), values.begin(), values.end());
}

// A group's share of a batch. Pairs are followed by their negatives.
struct Share {
  List positions;
  List src;  // or the seeds
  List dst;
  List times;

  int64_t given() const { return std::ssize(positions); }
  int64_t drawn() const { return std::ssize(src) - given(); }
};

// Negative j starts as a copy of pair j % pairs, whose time and perhaps source it keeps.
std::vector<Share> share_out(const Recipe& recipe, const List& positions) {
  std::vector<Share> shares(recipe.groups.size());
  for (const int64_t position : positions) {
    const auto after = std::ranges::upper_bound(recipe.groups, position, {}, &Group::first);
    shares[after - 1 - recipe.groups.begin()].positions.push_back(position - after[-1].first);
  }
  for (size_t g = 0; g < shares.size(); ++g) {
    const Group& group = recipe.groups[g];
    Share& share = shares[g];
    const auto drawn = static_cast<int64_t>(
        std::ceil(recipe.negatives.per_pair * static_cast<double>(share.given())));
    const auto take = [&](const List& all, List& to) {
      to.resize(all.empty() ? 0 : share.given() + drawn);
      for (int64_t i = 0; i < std::ssize(to); ++i) to[i] = all[share.positions[i % share.given()]];
    };
    take(group.seeds, share.src);
    take(group.pair_dst, share.dst);
    take(group.times, share.times);
  }
  return shares;
}

// All groups make one trip to the sampler's device and back.
void draw_negatives(const Backend& sampler, const Recipe& recipe, Random random,
                    std::vector<Share>& shares) {
  const graph::Schema& schema = recipe.sampling.schema;
  const Negatives& negatives = recipe.negatives;
  List sources;
  List times;
  for (const Share& share : shares) {
    append(sources, std::span(share.src).last(share.drawn()));
    if (schema.timed) append(times, std::span(share.times).last(share.drawn()));
  }
  const int64_t total = std::ssize(sources);
  if (total == 0) return;
  const Arena::Scope scope(sampler.scratch());
  const Ids kept = negatives.keep_sources ? sampler.local(host_ids(sources)) : Ids{};
  const Ids when = schema.timed ? sampler.local(host_ids(times)) : Ids{};
  auto* ends = sampler.scratch().take<int64_t>(2 * total);
  std::vector<graph::DrawNegative> draws;
  for (int64_t first = 0; const Share& share : shares) {
    const Group& group = recipe.groups[draws.size()];
    const graph::Relation& relation = schema.relations[group.relation];
    graph::DrawNegative draw = graph::DrawNegative::of(relation);
    draw.sources = group.negative_src;
    draw.destinations = group.negative_dst;
    draw.random = Random(random.bits() + draws.size());
    draw.given_sources = kept.slice(first, share.drawn());
    draw.times = when.slice(first, share.drawn());
    draw.reject_edges = negatives.reject_edges;
    draw.reject_loops = negatives.reject_loops && relation.src_type == relation.dst_type;
    draw.src = ids_of(ends + first, share.drawn());
    draw.dst = ids_of(ends + total + first, share.drawn());
    draws.push_back(draw);
    first += share.drawn();
  }
  const List drawn = schema.naming_faults([&] {
    graph::draw_negatives(sampler, draws);
    return sampler.download(ends, 2 * total);
  });
  for (auto next = drawn.begin(); Share & share : shares) {
    std::copy_n(next, share.drawn(), share.src.begin() + share.given());
    std::copy_n(next + total, share.drawn(), share.dst.begin() + share.given());
    next += share.drawn();
  }
}

std::vector<Pairs> pairs_to_exclude(const Recipe& recipe, const std::vector<Share>& shares) {
  std::vector<Pairs> excluded(recipe.sampling.num_relations());
  for (size_t g = 0; g < shares.size(); ++g) {
    const auto add = [&](int relation, const List& src, const List& dst) {
      append(excluded[relation].src, std::span(src).first(shares[g].given()));
      append(excluded[relation].dst, std::span(dst).first(shares[g].given()));
    };
    add(recipe.groups[g].relation, shares[g].src, shares[g].dst);
    if (recipe.exclude == GB_EXCLUDE_PAIRS_AND_REVERSE)
      add(recipe.groups[g].reverse_relation, shares[g].dst, shares[g].src);
  }
  return excluded;
}

// Gathers each type's seeds. In a disjoint sample every end is a seed of its own, apart from the
// sources that negatives keep. Otherwise the seeds of pairs are their sorted distinct ends.
class Planter {
 public:
  explicit Planter(const Recipe& recipe)
      : merges_(recipe.of_pairs && !recipe.sampling.disjoint),
        types_(recipe.sampling.num_types()) {}

  // The first `count` of the nodes are seeds, and the rest repeat them in turn.
  void add(int type, const List& nodes, const List& times, int64_t count) {
    OfType& own = types_[type];
    if (!std::exchange(own.named, true)) order_.push_back(type);
    sides_.push_back({type, &nodes, std::ssize(own.nodes), count});
    append(own.nodes, std::span(nodes).first(count));
    append(own.times, std::span(times).first(times.empty() ? 0 : count));
  }

  void write_seeds(BatchSeeds& seeds) {
    seeds.of_type.resize(types_.size());
    for (const int type : order_) {
      List& nodes = types_[type].nodes;
      if (merges_) {
        std::ranges::sort(nodes);
        nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
      }
      seeds.of_type[type] = {std::ssize(seeds.nodes), std::ssize(nodes)};
      append(seeds.nodes, nodes);
      append(seeds.times, types_[type].times);
    }
  }

  // After write_seeds: the place of each node that was added.
  void write_places(List& places) const {
    for (const Side& side : sides_) {
      const List& seeds = types_[side.type].nodes;
      for (int64_t i = 0; i < std::ssize(*side.nodes); ++i) {
        places.push_back(merges_ ? std::ranges::lower_bound(seeds, (*side.nodes)[i]) - seeds.begin()
                                 : side.first + i % side.count);
      }
    }
  }

 private:
  struct OfType {
    List nodes;
    List times;
    bool named = false;
  };

  struct Side {
    int type;
    const List* nodes;
    int64_t first;
    int64_t count;
  };

  bool merges_;
  std::vector<OfType> types_;
  std::vector<int> order_;
  std::vector<Side> sides_;
};

}  // namespace

BatchSeeds choose_seeds(const Backend& sampler, const Recipe& recipe, int64_t epoch,
                        int64_t number) {
  std::vector<Share> shares = share_out(recipe, recipe.positions(epoch, number));
  draw_negatives(sampler, recipe, recipe.random(epoch, number).at(0), shares);
  BatchSeeds seeds;
  Planter planter(recipe);
  for (size_t g = 0; g < shares.size(); ++g) {
    const Group& group = recipe.groups[g];
    const Share& share = shares[g];
    append(seeds.positions, share.positions);
    seeds.inputs_per_group.push_back(share.given());
    planter.add(group.type, share.src, share.times,
                recipe.negatives.keep_sources ? share.given() : std::ssize(share.src));
    if (!recipe.of_pairs) continue;
    planter.add(recipe.sampling.schema.relations[group.relation].dst_type, share.dst, share.times,
                std::ssize(share.dst));
    seeds.pairs_per_group.push_back(std::ssize(share.dst));
  }
  planter.write_seeds(seeds);
  if (recipe.of_pairs) planter.write_places(seeds.pairs);
  if (recipe.exclude != GB_EXCLUDE_NONE) seeds.excluded = pairs_to_exclude(recipe, shares);
  return seeds;
}

}  // namespace gb::loader
