#include <array>

#include "api/results.h"
#include "api/sampling.h"
#include "graph/graph.h"
#include "graph/size_hints.h"

using namespace gb;
using namespace gb::api;
using graph::SampleJob;

namespace {

// An output whose length the call finds out.
struct Sized {
  const char* name;
  gb_array gb_sample_output::*given;
  Ids graph::SampleOutput::*bound;
  int64_t gb_sample_output::*size;
  int64_t rows_each = 1;
};

using Out = gb_sample_output;
using Bound = graph::SampleOutput;
constexpr std::array<Sized, 7> kOutputs = {{
    {"out->nodes", &Out::nodes, &Bound::nodes, &Out::num_nodes},
    {"out->trees", &Out::trees, &Bound::trees, &Out::num_nodes},
    {"out->sources", &Out::sources, &Bound::sources, &Out::num_edges},
    {"out->destinations", &Out::destinations, &Bound::destinations, &Out::num_edges},
    {"out->edges", &Out::edges, &Bound::edges, &Out::num_edges, 2},
    {"out->edge_ids", &Out::edge_ids, &Bound::edge_ids, &Out::num_edges},
    {"out->indptr", &Out::indptr, &Bound::indptr, &Out::num_offsets},
}};

class SampleResult {
 public:
  SampleResult(Call& call, gb_sample_output* out) : call_(call), out_(out, &Out::num_offsets) {}

  bool allocates() const { return out_->allocate != nullptr; }

  void allocate(const ResultSize& room) {
    set_size(room, false);
    out_.allocate();
  }

  void bind() {
    const bool packs = present(out_->edges);
    require(!packs || !(present(out_->sources) || present(out_->destinations)),
            "out->edges comes in place of out->sources and out->destinations");
    buffers_ = {};
    for (size_t i = 0; i < kOutputs.size(); ++i) {
      const Sized& array = kOutputs[i];
      const bool required = array.given == &Out::nodes || (array.given == &Out::sources && !packs);
      if (!required && !present(*out_.*array.given)) continue;
      buffers_.*array.bound = as_ids(call_.output(argument(array).vector_of_ids(), &filled_[i]));
    }
  }

  void set_size(const ResultSize& size, bool last) {
    out_.set(&Out::num_nodes, size.nodes);
    out_.set(&Out::num_edges, size.edges);
    out_.set(&Out::num_offsets, size.offsets);
    for (size_t i = 0; i < kOutputs.size(); ++i) {
      const Sized& array = kOutputs[i];
      filled_[i] = *out_.*array.size * array.rows_each;
      if (last && (buffers_.*array.bound).present()) argument(array).with_room_for(filled_[i]);
    }
  }

  ResultSize sample(SampleJob job) const {
    job.out = buffers_;
    job.per_hop = {out_->nodes_per_hop, out_->edges_per_hop};
    return graph::sample(call_, job);
  }

 private:
  Argument argument(const Sized& array) const { return {&(*out_.*array.given), array.name}; }

  Call& call_;
  OutputStruct<Out> out_;
  Bound buffers_;
  std::array<int64_t, kOutputs.size()> filled_{};
};

void bind_seeds(Call& call, const gb_sample_input& input, SampleJob& job) {
  const graph::Schema& schema = job.schema;
  Arena& scratch = call.context().scratch();
  const auto seeds = scratch.make<graph::Seeds>(job.num_types());
  job.seeds = seeds;
  const auto add = [&](int type, const gb_array& nodes, const gb_array& times) {
    graph::naming(schema.names->types, type, [&] {
      const Ids ids = call.input_ids(&nodes, "seeds");
      check_seed_times(schema, type, times, ids.count);
      seeds[type] = {ids, call.optional_ids(times, "times"), job.num_seeds};
      graph::require_sample_size(job.num_seeds += ids.count);
    });
  };
  require(input.reserved == 0, "input has a nonzero reserved field");
  if (!schema.typed()) {
    require(input.num_typed_seeds == 0, "input has typed_seeds, but the graph is not typed");
    return add(0, input.seeds, input.times);
  }
  require(!present(input.seeds) && !present(input.times) && input.num_typed_seeds >= 0,
          "a typed graph takes its seeds in input->typed_seeds");
  const auto seen = scratch.make<bool>(job.num_types());
  for (int i = 0; i < input.num_typed_seeds; ++i) {
    const gb_typed_seeds group = read_typed_seeds(schema, input.typed_seeds, i, seen);
    add(group.type, group.nodes, group.times);
  }
}

}  // namespace

gb_status gb_sample(gb_context* ctx, const gb_graph* graph, const gb_sample_input* input,
                    const gb_sample_options* options, gb_sample_output* out) {
  return guard([&] {
    Call call(ctx);
    const gb_sample_input given = read_struct(&deref(input, "input"), "input");
    SampleResult result(call, out);
    SampleJob job = bind_sampling(call, graph, read_struct(options, "options"),
                                  call.context().scratch(), call.scratch());
    bind_seeds(call, given, job);
    fill_result(call, result, graph::sample_hint(job, call.context().scratch()),
                [&] { return result.sample(job); });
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
    *num_nodes = graph::relabel(call, first, others, distinct, places);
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
    require(given.reserved == 0 && given.reserved_2 == 0, "options has a nonzero reserved field");
    check_choice(given.reject_edges, "reject_edges");
    const Ids sources = as_ids(call.output(Argument(src, "src").vector_of_ids()));
    auto draw = graph::DrawNegative::of({bind_graph(call, graph, GraphParts::kStructure)});
    draw.random = Random(given.seed);
    draw.given_sources = call.optional_ids(given.sources, "sources");
    draw.reject_edges = given.reject_edges != GB_NO;
    draw.reject_loops = given.reject_loops != 0 && graph->info.bipartite == 0;
    draw.src = sources;
    draw.dst = as_ids(call.output(
        Argument(dst, "dst").vector_of_ids().with_rows(sources.count, "as many as src")));
    require(!draw.given_sources.present() || draw.given_sources.count == sources.count,
            "sources has ", draw.given_sources.count, " entries, but ", sources.count,
            " pairs are wanted");
    require(sources.count == 0 || std::min(draw.graph.num_src, draw.graph.num_dst) > 0,
            "the graph has no nodes to draw");
    graph::draw_negatives(call, {&draw, 1});
    call.finish();
  });
}
