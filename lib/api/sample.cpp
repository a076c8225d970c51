#include <array>
#include <cstddef>

#include "api/graph.h"
#include "cuda/graph/graph.h"
#include "graph/graph.h"
#include "runtime/dtype.h"

using namespace gb;
using namespace gb::api;
using graph::SampleCounts;
using graph::SampleJob;

namespace {

// So that no sum of a hop's picks can overflow before it is refused.
constexpr int64_t kMostDrawsAgain = INT32_MAX;

graph::Hop bind_hop(const Call& call, const gb_hop_options& given, int64_t num_edges,
                    Random random) {
  require(given.fanout >= -1, "fanout = ", given.fanout, " is below -1");
  require(given.replace == 0 || given.fanout <= kMostDrawsAgain, "fanout = ", given.fanout,
          " is more than 2^31 draws");
  require(in_range(given.method, GB_SAMPLE_LABOR + 1), "method = ", given.method,
          " is not a gb_sample_method");
  graph::Hop hop{given.fanout, given.method == GB_SAMPLE_LABOR, given.replace != 0, {}, random};
  require(!hop.labor || !hop.replace, "LABOR does not sample with replacement");
  if (present(given.weights)) {
    const Argument weights(&given.weights, "weights");
    require((weights.dtype == GB_FLOAT32 || weights.dtype == GB_FLOAT64) && weights.cols == 1,
            "weights has rows of ", weights.cols, " ", describe(weights.dtype).name,
            ", but must be a vector of float32 or float64");
    hop.weights = call.resident(weights.aligned().with_rows(num_edges, "one per edge"));
  }
  return hop;
}

Ids optional_input(Call& call, const gb_array& array, const char* name) {
  return present(array) ? call.input_ids(&array, name) : Ids{};
}

void bind_exclusions(Call& call, const gb_sample_options& options, SampleJob& job) {
  job.exclude_edge_ids = optional_input(call, options.exclude_edge_ids, "exclude_edge_ids");
  job.exclude_src = optional_input(call, options.exclude_src, "exclude_src");
  job.exclude_dst = optional_input(call, options.exclude_dst, "exclude_dst");
  require(job.exclude_src.count == job.exclude_dst.count, "exclude_src has ", job.exclude_src.count,
          " entries, but exclude_dst has ", job.exclude_dst.count);
  graph::require_sample_size(2 * std::max(job.exclude_edge_ids.count, job.exclude_dst.count));
}

// An output whose length the call finds out.
struct Sized {
  const char* name;
  gb_array gb_sample_output::*given;
  Ids graph::SampleOutput::*bound;
  int64_t gb_sample_output::*size;
  bool required;
};

using Out = gb_sample_output;
using Bound = graph::SampleOutput;
constexpr std::array<Sized, 6> kOutputs = {{
    {"out->nodes", &Out::nodes, &Bound::nodes, &Out::num_nodes, true},
    {"out->trees", &Out::trees, &Bound::trees, &Out::num_nodes, false},
    {"out->sources", &Out::sources, &Bound::sources, &Out::num_edges, true},
    {"out->destinations", &Out::destinations, &Bound::destinations, &Out::num_edges, false},
    {"out->edge_ids", &Out::edge_ids, &Bound::edge_ids, &Out::num_edges, false},
    {"out->indptr", &Out::indptr, &Bound::indptr, &Out::num_offsets, false},
}};

void report_counts(const SampleJob& job, const SampleCounts& counts, gb_sample_output& out) {
  const auto hops = static_cast<int>(job.hops.size());
  out.num_nodes = counts.nodes[hops];
  out.num_edges = counts.edges[hops];
  out.num_offsets = graph::Frontier::of(counts, hops, job.blocks).first_offset;
  for (int h = 0; h <= hops && out.nodes_per_hop != nullptr; ++h) {
    out.nodes_per_hop[h] = counts.nodes[h] - (h > 0 ? counts.nodes[h - 1] : 0);
  }
  for (int h = 0; h < hops && out.edges_per_hop != nullptr; ++h) {
    out.edges_per_hop[h] = counts.edges[h + 1] - counts.edges[h];
  }
}

}  // namespace

gb_status gb_sample(gb_context* ctx, const gb_graph* graph, const gb_sample_input* input,
                    const gb_sample_options* options, gb_sample_output* out) {
  return guard([&] {
    Call call(ctx);
    const gb_sample_options given = read_struct(options, "options");
    require(given.reserved == 0, "options has a nonzero reserved field");
    require(in_range(given.num_hops, graph::kMostHops + 1), "there are ", given.num_hops,
            " hops, but a sample takes 0 to ", graph::kMostHops);
    require(in_range(given.layout, GB_LAYOUT_BLOCKS + 1), "layout = ", given.layout,
            " is not a gb_sample_layout");
    const gb_sample_input seeds = read_struct(&deref(input, "input"), "input");
    const gb_sample_output buffers = read_output(out, offsetof(Out, num_offsets) + sizeof(int64_t));

    SampleJob job{bind_graph(call, graph, GraphParts::kWithEdgeIds),
                  call.input_ids(&seeds.seeds, "seeds")};
    require(job.seeds_are_sources() || given.num_hops <= 1,
            "a rectangular graph takes one hop: its sources are not nodes to expand");
    graph::require_sample_size(job.seeds.count);
    job.blocks = given.layout == GB_LAYOUT_BLOCKS;
    job.keys = {std::max({job.graph.num_src, job.graph.num_dst, int64_t{1}}), given.disjoint != 0};
    bind_exclusions(call, given, job);
    const int64_t trees = std::max(job.keys.disjoint ? job.seeds.count : 1, job.exclude_dst.count);
    if (trees > (int64_t{1} << 62) / job.keys.stride) {
      fail(GB_ERR_UNSUPPORTED, "a graph of ", job.keys.stride,
           " nodes is too large for this sample");
    }
    auto* hops = call.context().scratch().take<graph::Hop>(given.num_hops);
    for (int h = 0; h < given.num_hops; ++h) {
      hops[h] = bind_hop(call, read_element(given.hops, h, "hops"), job.graph.num_edges,
                         Random(given.seed).at(h));
    }
    job.hops = {hops, static_cast<size_t>(given.num_hops)};
    for (const Sized& array : kOutputs) {
      if (!array.required && !present(buffers.*array.given)) continue;
      job.out.*array.bound = as_ids(call.output(
          Argument(&(buffers.*array.given), array.name).vector_of_ids(), &(out->*array.size)));
    }

    SampleCounts counts{};
    if (job.seeds.count == 0) {
      const Ids& indptr = job.out.indptr;  // a lone 0 for each hop
      call.context().fill(indptr.data, 0,
                          std::min<int64_t>(given.num_hops, indptr.count) * indptr.width);
    } else if (!call.on_gpu()) {
      graph::sample(call.context(), job, counts);
    } else {
      cuda::sample(call.gpu(), job);
      call.gpu().wait();
      std::memcpy(&counts, call.gpu().counts(), sizeof counts);
    }
    report_counts(job, counts, *out);
    for (const Sized& array : kOutputs) {
      if (!(job.out.*array.bound).present()) continue;
      Argument(&(buffers.*array.given), array.name).with_room_for(out->*array.size);
    }
    call.finish();
  });
}

gb_status gb_relabel(gb_context* ctx, const gb_array* seeds, const gb_array* ids,
                     const gb_array* nodes, const gb_array* local, int64_t* num_nodes) {
  return guard([&] {
    Call call(ctx);
    deref(num_nodes, "num_nodes") = 0;
    const Ids first = call.input_ids(seeds, "seeds");
    const Ids others = call.input_ids(ids, "ids");
    graph::require_sample_size(first.count + others.count);
    const Argument room(nodes, "nodes");
    const Ids distinct = as_ids(call.output(room.vector_of_ids(), num_nodes));
    const Ids places =
        as_ids(call.output(Argument(local, "local").vector_of_ids().first(others.count)));
    if (call.on_gpu()) cuda::relabel(call.gpu(), first, others, distinct, places);
    *num_nodes = call.on_gpu() ? call.wait_for_count()
                               : graph::relabel(call.context(), first, others, distinct, places);
    room.with_room_for(*num_nodes);
    call.finish();
  });
}

gb_status gb_negative_sample(gb_context* ctx, const gb_graph* graph,
                             const gb_negative_options* options, const gb_array* src,
                             const gb_array* dst) {
  return guard([&] {
    Call call(ctx);
    const gb_negative_options given = read_struct(options, "options");
    require(given.reserved == 0, "options has a nonzero reserved field");
    check_choice(given.reject_edges, "reject_edges");
    const Ids sources = as_ids(call.output(Argument(src, "src").vector_of_ids()));
    const graph::DrawNegative draw{
        bind_graph(call, graph, GraphParts::kStructure),
        Random(given.seed),
        optional_input(call, given.sources, "sources"),
        given.reject_edges != GB_NO,
        sources,
        as_ids(call.output(
            Argument(dst, "dst").vector_of_ids().with_rows(sources.count, "as many as src")))};
    require(!draw.given_sources.present() || draw.given_sources.count == sources.count,
            "sources has ", draw.given_sources.count, " entries, but ", sources.count,
            " pairs are wanted");
    require(sources.count == 0 || std::min(draw.graph.num_src, draw.graph.num_dst) > 0,
            "the graph has no nodes to draw");
    if (call.on_gpu()) {
      cuda::draw_negatives(call.gpu(), draw);
    } else {
      graph::draw_negatives(call.context(), draw);
    }
    call.finish();
  });
}
