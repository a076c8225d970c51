#include "api/loader_inputs.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "api/sampling.h"

namespace gb::api {
namespace {

using loader::Group;

class InputReader {
 public:
  InputReader(Call& call, loader::Recipe& recipe)
      : call_(call), recipe_(recipe), schema_(recipe.sampling.schema) {}

  void add_seeds(const gb_typed_seeds& given) {
    graph::naming(schema_.names->types, given.type, [&] {
      Group group{.type = given.type, .seeds = copy_nodes(given.nodes, "seeds", given.type)};
      check_seed_times(schema_, given.type, given.times, std::ssize(group.seeds));
      if (present(given.times)) {
        group.times = to_vector(call_.host_ids(&given.times, "times"));
      } else if (schema_.timed && !group.seeds.empty()) {
        const Ids times = node_times(given.type);
        for (const int64_t seed : group.seeds) group.times.push_back(times[seed]);
      }
      add(std::move(group));
    });
  }

  // Its sources and destinations are called by these names.
  void add_pairs(const gb_typed_pairs& given, const char* src_name, const char* dst_name) {
    graph::naming(schema_.names->relations, given.relation, [&] {
      const graph::Relation& relation = schema_.relations[given.relation];
      Group group{.type = relation.src_type,
                  .seeds = copy_nodes(given.src, src_name, relation.src_type),
                  .relation = given.relation,
                  .reverse_relation = given.reverse_relation,
                  .pair_dst = copy_nodes(given.dst, dst_name, relation.dst_type)};
      require(group.pair_dst.size() == group.seeds.size(), dst_name, " has ", group.pair_dst.size(),
              " entries, but ", src_name, " has ", group.seeds.size());
      require(!schema_.timed || present(given.times),
              "the graph is timed, but the pairs have no time: pass one for each pair");
      check_seed_times(schema_, group.type, given.times, std::ssize(group.seeds));
      if (schema_.timed) group.times = to_vector(call_.host_ids(&given.times, "times"));
      if (recipe_.exclude == GB_EXCLUDE_PAIRS_AND_REVERSE)
        check_reverse(relation, given.reverse_relation);
      add_candidates(given, relation, group);
      add(std::move(group));
    });
  }

 private:
  // A type's nodes by time, on the host and within the sampler's reach.
  struct Timeline {
    std::vector<int64_t> nodes;
    std::vector<int64_t> times;
    graph::Candidates placed;
  };

  void add(Group group) {
    group.first = std::exchange(recipe_.inputs, recipe_.inputs + std::ssize(group.seeds));
    recipe_.groups.push_back(std::move(group));
  }

  std::vector<int64_t> copy_nodes(const gb_array& given, const char* name, int type) const {
    require(present(given), name, " has no dtype");
    const int64_t nodes = schema_.types[type].count;
    auto ids = to_vector(call_.host_ids(&given, name));
    for (size_t i = 0; i < ids.size(); ++i) {
      if (in_range(ids[i], nodes)) continue;
      fail(GB_ERR_RANGE, name, "[", i, "] = ", ids[i], " is outside the graph, which has ", nodes,
           " nodes");
    }
    return ids;
  }

  Ids node_times(int type) const { return as_ids(call_.on_host(schema_.types[type].times.rows())); }

  void check_reverse(const graph::Relation& relation, int reverse) const {
    require(in_range(reverse, std::ssize(schema_.relations)), "reverse_relation = ", reverse,
            " is outside the ", schema_.relations.size(), " relations");
    const graph::Relation& other = schema_.relations[reverse];
    if (other.src_type == relation.dst_type && other.dst_type == relation.src_type) return;
    fail(GB_ERR_ARGUMENT, schema_.names->relations[reverse],
         " cannot be its reverse: it does not join the same types the other way round");
  }

  template <class T>
  const T* keep(const std::vector<T>& values) const {
    T* kept = recipe_.sampling_memory.take<T>(std::ssize(values));
    call_.copy(values.data(), kept, std::ssize(values));
    return kept;
  }

  const Timeline& timeline(int type) {
    const auto [found, is_new] = timelines_.try_emplace(type);
    Timeline& line = found->second;
    const int64_t count = line.placed.count = schema_.types[type].count;
    if (!is_new || !schema_.types[type].times.present()) return line;
    const Ids times = node_times(type);
    std::vector<std::pair<int64_t, int64_t>> by_time(count);
    for (int64_t node = 0; node < count; ++node) by_time[node] = {times[node], node};
    std::ranges::sort(by_time);
    for (const auto& [time, node] : by_time) {
      line.times.push_back(time);
      line.nodes.push_back(node);
    }
    line.placed = {count, keep(line.nodes), keep(line.times)};
    return line;
  }

  // The running sums of the weights, in the timeline's order.
  std::vector<double> weight_totals(const gb_array& given, const char* name,
                                    const Timeline& line) const {
    const Argument weights(&given, name);
    weights.with_rows_like(GB_FLOAT64, 1, "a vector of weights")
        .aligned()
        .with_rows(line.placed.count, "one per node");
    const Rows rows = call_.host_input(weights);
    std::vector<double> totals(rows.count);
    double largest = 0;
    for (int64_t i = 0; i < rows.count; ++i) {
      const int64_t node = line.nodes.empty() ? i : line.nodes[i];
      const double weight = totals[i] = *reinterpret_cast<const double*>(rows.row(node));
      require(weight >= 0 && std::isfinite(weight), name, "[", node, "] = ", weight,
              " is negative or not finite");
      largest = std::max(largest, weight);
    }
    require(largest > 0, name, " sums to 0, so nothing can be drawn");
    // Scaled by a power of two, so that tiny weights keep their precision and huge ones a finite
    // sum.
    const int exponent = std::ilogb(largest);
    double total = 0;
    for (double& weight : totals) weight = total += std::scalbn(weight, -exponent);
    return totals;
  }

  graph::Candidates candidates(int type, const gb_array& weights, const char* name,
                               const Group& group) {
    const Timeline& line = timeline(type);
    graph::Candidates placed = line.placed;
    std::vector<double> totals;
    if (present(weights)) placed.totals = keep(totals = weight_totals(weights, name, line));
    if (line.times.empty() || group.times.empty()) return placed;
    const int64_t first_time = line.times[std::ranges::upper_bound(totals, 0.0) - totals.begin()];
    const auto earliest = std::ranges::min_element(group.times);
    require(*earliest >= first_time, "pair ", earliest - group.times.begin(), " has the time ",
            *earliest, ", but no node that could be its negative exists before ", first_time);
    return placed;
  }

  void add_candidates(const gb_typed_pairs& given, const graph::Relation& relation, Group& group) {
    const loader::Negatives& negatives = recipe_.negatives;
    const bool weighs_src = present(given.negative_src_weights);
    require(negatives.per_pair > 0 || !(weighs_src || present(given.negative_dst_weights)),
            "weights for negatives need negatives");
    require(!weighs_src || !negatives.keep_sources,
            "negatives that keep their sources take no weights for them");
    if (negatives.per_pair == 0) return;
    if (!negatives.keep_sources) {
      group.negative_src =
          candidates(relation.src_type, given.negative_src_weights, "negative_src_weights", group);
    }
    group.negative_dst =
        candidates(relation.dst_type, given.negative_dst_weights, "negative_dst_weights", group);
  }

  Call& call_;
  loader::Recipe& recipe_;
  const graph::Schema& schema_;
  std::map<int, Timeline> timelines_;
};

void add_groups(InputReader& reader, const graph::Schema& schema, const gb_loader_options& options,
                Arena& scratch) {
  const auto seen =
      scratch.make<bool>(std::max(std::ssize(schema.types), std::ssize(schema.relations)));
  for (int g = 0; g < options.num_groups; ++g) {
    if (options.typed_pairs == nullptr) {
      reader.add_seeds(read_typed_seeds(schema, options.typed_seeds, g, seen));
      continue;
    }
    const gb_typed_pairs pairs = read_element(options.typed_pairs, g, "typed_pairs");
    require(in_range(pairs.relation, std::ssize(schema.relations)), "typed_pairs[", g,
            "].relation = ", pairs.relation, " is outside the ", schema.relations.size(),
            " relations");
    require(!std::exchange(seen[pairs.relation], true), schema.names->relations[pairs.relation],
            " comes twice among the pairs");
    reader.add_pairs(pairs, "src", "dst");
  }
}

}  // namespace

void add_inputs(Call& call, const gb_array* seeds, const gb_loader_options& options,
                loader::Recipe& recipe) {
  const graph::Schema& schema = recipe.sampling.schema;
  recipe.of_pairs = present(options.pair_dst) || options.typed_pairs != nullptr;
  recipe.negatives = {options.negatives, options.negatives_keep_sources != 0,
                      options.reject_edges != GB_NO, options.reject_loops != 0};
  const bool weighs =
      present(options.negative_src_weights) || present(options.negative_dst_weights);
  require(recipe.of_pairs || (options.negatives == 0 && options.exclude == GB_EXCLUDE_NONE),
          "negatives and excluding seed edges need seeds that are pairs");
  InputReader reader(call, recipe);
  if (schema.typed()) {
    require(
        seeds == nullptr && !present(options.pair_dst) && !present(options.times) && !weighs &&
            (options.typed_seeds == nullptr || options.typed_pairs == nullptr) &&
            options.num_groups >= 0,
        "a typed graph takes its inputs in either typed_seeds or typed_pairs, and nowhere else");
    return add_groups(reader, schema, options, call.context().scratch());
  }
  require(options.num_groups == 0 && options.typed_pairs == nullptr,
          "there are groups of inputs, but the graph is not typed");
  require(recipe.of_pairs || !weighs, "weights for negatives need negatives");
  if (!recipe.of_pairs) return reader.add_seeds({0, deref(seeds, "seeds"), options.times});
  reader.add_pairs({0, deref(seeds, "seeds"), options.pair_dst, options.times,
                    options.negative_src_weights, options.negative_dst_weights},
                   "seeds", "pair_dst");
}

}  // namespace gb::api
