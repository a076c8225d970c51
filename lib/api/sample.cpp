#include <array>

#include "api/results.h"
#include "api/sampling.h"
#include "graph/graph.h"
#include "graph/size_hints.h"

using namespace gb;
using namespace gb::api;
using graph::SampleCounts;
using graph::SampleJob;

namespace {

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

class SampleResult {
 public:
  SampleResult(Call& call, gb_sample_output* out) : call_(call), out_(out, &Out::num_offsets) {}

  bool allocates() const { return out_->allocate != nullptr; }

  void allocate(const ResultSize& room) {
    set_size(room, false);
    out_.allocate();
  }

  void bind() {
    buffers_ = {};
    for (const Sized& array : kOutputs) {
      if (!array.required && !present(*out_.*array.given)) continue;
      buffers_.*array.bound =
          as_ids(call_.output(argument(array).vector_of_ids(), &(*out_.*array.size)));
    }
  }

  void set_size(const ResultSize& size, bool last) {
    out_.set(&Out::num_nodes, size.nodes);
    out_.set(&Out::num_edges, size.edges);
    out_.set(&Out::num_offsets, size.offsets);
    for (const Sized& array : kOutputs) {
      if (last && (buffers_.*array.bound).present())
        argument(array).with_room_for(*out_.*array.size);
    }
  }

  ResultSize sample(SampleJob job) const {
    job.out = buffers_;
    const SampleCounts counts = graph::sample(call_, job);
    counts.write_per_hop(job.hops.size(), out_->nodes_per_hop, out_->edges_per_hop);
    return job.size(counts);
  }

 private:
  Argument argument(const Sized& array) const { return {&(*out_.*array.given), array.name}; }

  Call& call_;
  OutputStruct<Out> out_;
  Bound buffers_;
};

}  // namespace

gb_status gb_sample(gb_context* ctx, const gb_graph* graph, const gb_sample_input* input,
                    const gb_sample_options* options, gb_sample_output* out) {
  return guard([&] {
    Call call(ctx);
    const gb_sample_input given = read_struct(&deref(input, "input"), "input");
    SampleResult result(call, out);
    SampleJob job = bind_sampling(call, graph, read_struct(options, "options"),
                                  call.context().scratch(), call.scratch());
    job.seeds = call.input_ids(&given.seeds, "seeds");
    graph::require_sample_size(job.seeds.count);
    fill_result(call, result, graph::sample_hint(job), [&] { return result.sample(job); });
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
    require(given.reserved == 0, "options has a nonzero reserved field");
    check_choice(given.reject_edges, "reject_edges");
    const Ids sources = as_ids(call.output(Argument(src, "src").vector_of_ids()));
    const graph::DrawNegative draw{
        bind_graph(call, graph, GraphParts::kStructure),
        Random(given.seed),
        call.optional_ids(given.sources, "sources"),
        given.reject_edges != GB_NO,
        sources,
        as_ids(call.output(
            Argument(dst, "dst").vector_of_ids().with_rows(sources.count, "as many as src")))};
    require(!draw.given_sources.present() || draw.given_sources.count == sources.count,
            "sources has ", draw.given_sources.count, " entries, but ", sources.count,
            " pairs are wanted");
    require(sources.count == 0 || std::min(draw.graph.num_src, draw.graph.num_dst) > 0,
            "the graph has no nodes to draw");
    graph::draw_negatives(call, draw);
    call.finish();
  });
}
