#include "aggregate/aggregate.h"

#include "api/graph.h"
#include "runtime/dtype.h"

using namespace gb;
using namespace gb::api;
using graph::Csc;

namespace {

Argument node_rows(const gb_array* array, const char* name) {
  const Argument rows(array, name);
  require(rows.dtype == GB_FLOAT32 || rows.dtype == GB_FLOAT16 || rows.dtype == GB_BFLOAT16, name,
          " is ", describe(rows.dtype).name, ", but must be float32, float16 or bfloat16");
  return rows.aligned();
}

Argument edge_rows(const gb_array* array, const char* name) {
  const Argument rows(array, name);
  require(rows.dtype == GB_FLOAT32, name, " is ", describe(rows.dtype).name,
          ", but must be float32");
  return rows.aligned();
}

Argument like(const Argument& model, const gb_array* array, const char* name, int64_t rows,
              const char* why) {
  return Argument(array, name)
      .with_rows_like(model.dtype, model.cols, model.name)
      .with_rows(rows, why)
      .aligned();
}

Argument per_edge_like(const Argument& model, const gb_array* array, const char* name) {
  return like(model, array, name, model.rows.count, "one per edge");
}

Csc bind_columns(Call& call, const gb_array* indptr, int64_t edges) {
  const Ids offsets = as_ids(call.input(as_indptr(Argument(indptr, "indptr"))));
  return {.indptr = offsets, .num_dst = offsets.count - 1, .num_edges = edges};
}

int64_t heads_of(const Argument& per_head, const Argument& sources) {
  require(per_head.cols > 0 && sources.cols % per_head.cols == 0, per_head.name, " has ",
          per_head.cols, " heads, which do not divide the ", sources.cols, " columns of ",
          sources.name);
  return per_head.cols;
}

// `sources` is `x`, or has its shape. The job gets no `x` yet.
aggregate::Job bind_job(Call& call, const gb_array* indptr, const gb_array* indices,
                        const Argument& sources, const gb_aggregate_options& options) {
  require(options.reserved == 0, "options has a nonzero reserved field");
  require(in_range(options.reduce, GB_REDUCE_MAX + 1), "reduce = ", options.reduce,
          " is not a gb_reduction");
  const Ids ids = call.input_ids(indices, "indices");
  aggregate::Job job{bind_columns(call, indptr, ids.count), options.reduce, sources.dtype,
                     sources.cols, 1};
  job.graph.indices = ids;
  job.graph.num_src = sources.rows.count;
  if (ids.count > 0 && sources.rows.count == 0)
    fail(GB_ERR_RANGE, sources.name, " has no rows, but there are ", ids.count, " edges");
  job.relu = options.relu != 0;
  job.joined = options.joined != 0;
  if (job.joined) {
    require(job.width > 0, sources.name, " is 0 wide, so it cannot be joined");
    require(job.graph.num_dst <= job.graph.num_src, sources.name, " has ", job.graph.num_src,
            " rows, but joined needs ", job.graph.num_dst, ": one for each column of indptr");
  }
  if (!present(options.weights)) return job;
  const Argument weights = edge_rows(&options.weights, "weights");
  job.heads = heads_of(weights, sources);
  job.weights = call.input(weights.with_rows(ids.count, "one per edge"));
  return job;
}

// `out` or its gradient.
Argument per_column(const aggregate::Job& job, const Argument& sources, const gb_array* array,
                    const char* name) {
  Argument model = sources;
  if (job.joined) {
    model.cols = Argument(array, name).cols;
    require(model.cols / 2 >= job.width, name, " has ", model.cols, " columns, but joined needs ",
            "at least twice the ", job.width, " of ", sources.name);
  }
  return like(model, array, name, job.graph.num_dst, "one per column");
}

// A call of attention, all but its softmax and its results.
struct BoundAttention {
  BoundAttention(Call& call, const gb_array* indptr, const gb_array* indices, const gb_array* rows,
                 const gb_attention& given)
      : x(node_rows(rows, "x")),
        scores(&given.source_scores, "source_scores"),
        job(bind_job(call, indptr, indices, x, {})),
        attention{.negative_slope = given.negative_slope,
                  .first_loop_only = given.first_loop_only != 0} {
    require(x.cols > 0, "x has no columns");
    require(scores.dtype == x.dtype, "source_scores is ", describe(scores.dtype).name,
            ", but x is ", describe(x.dtype).name);
    job.heads = heads_of(scores, x);
    job.x = call.input(x);
    attention.source_scores = call.input(per_source(&given.source_scores, "source_scores"));
    if (present(given.own_scores))
      attention.own_scores = call.input(per_own(&given.own_scores, "own_scores"));
    if (present(given.factors)) attention.factors = call.input(per_edge(&given.factors, "factors"));
  }

  Argument per_source(const gb_array* array, const char* name) const {
    return like(scores, array, name, x.rows.count, "as many as x");
  }
  Argument per_own(const gb_array* array, const char* name) const {
    return like(scores, array, name, job.graph.num_dst, "one per column");
  }
  Argument per_edge(const gb_array* array, const char* name) const {
    const Argument rows = edge_rows(array, name);
    require(rows.cols == job.heads, name, " has ", rows.cols, " heads, but source_scores has ",
            job.heads);
    return rows.with_rows(job.graph.num_edges, "one per edge");
  }

  Argument x;
  Argument scores;
  aggregate::Job job;
  aggregate::Attention attention;
};

// Sorts and their labels are 32 bits wide.
void require_sortable(std::initializer_list<int64_t> counts) {
  if (const int64_t most = std::max(counts); most >= INT32_MAX)
    fail(GB_ERR_UNSUPPORTED, "there are ", most, " edges or nodes, but this call takes under 2^31");
}

}  // namespace

gb_status gb_aggregate(gb_context* ctx, const gb_array* indptr, const gb_array* indices,
                       const gb_array* x, const gb_aggregate_options* options,
                       const gb_array* out) {
  return guard([&] {
    Call call(ctx);
    const Argument rows = node_rows(x, "x");
    aggregate::Job job = bind_job(call, indptr, indices, rows, read_struct(options, "options"));
    job.x = call.input(rows);
    const Rows to = call.output(per_column(job, rows, out, "out"));
    call.allow_deferral();
    aggregate::forward(call, job, to);
    call.finish();
  });
}

gb_status gb_aggregate_backward(gb_context* ctx, const gb_array* indptr, const gb_array* indices,
                                const gb_array* x, const gb_aggregate_options* options,
                                const gb_array* out_grad, const gb_array* x_grad,
                                const gb_array* weights_grad) {
  return guard([&] {
    Call call(ctx);
    const gb_aggregate_options given = read_struct(options, "options");
    const bool needs_x =
        given.reduce == GB_REDUCE_MAX || given.relu != 0 || weights_grad != nullptr;
    require(x != nullptr || !needs_x,
            "x is NULL, but the gradients of a maximum, of a ReLU and of weights need it");
    const Argument rows = x != nullptr ? node_rows(x, "x") : node_rows(x_grad, "x_grad");
    require_sortable(
        {rows.rows.count, deref(indptr, "indptr").rows, deref(indices, "indices").rows});
    aggregate::Job job = bind_job(call, indptr, indices, rows, given);
    if (x != nullptr) job.x = call.input(rows);
    aggregate::Gradients gradients{call.input(per_column(job, rows, out_grad, "out_grad"))};
    if (x_grad != nullptr)
      gradients.x = call.output(like(rows, x_grad, "x_grad", rows.rows.count, "as many as x"));
    if (weights_grad != nullptr) {
      require(present(given.weights), "weights_grad is given, but there are no weights");
      gradients.weights = call.output(
          per_edge_like(Argument(&given.weights, "weights"), weights_grad, "weights_grad"));
    }
    call.allow_deferral();
    aggregate::backward(call, job, gradients);
    call.finish();
  });
}

gb_status gb_edge_softmax(gb_context* ctx, const gb_array* indptr, const gb_array* scores,
                          const gb_array* out) {
  return guard([&] {
    Call call(ctx);
    const Argument rows = edge_rows(scores, "scores");
    const Csc graph = bind_columns(call, indptr, rows.rows.count);
    const Rows from = call.input(rows);
    const Rows to = call.output(per_edge_like(rows, out, "out"));
    call.allow_deferral();
    aggregate::softmax(call, graph, from, to);
    call.finish();
  });
}

gb_status gb_edge_softmax_backward(gb_context* ctx, const gb_array* indptr, const gb_array* out,
                                   const gb_array* out_grad, const gb_array* scores_grad) {
  return guard([&] {
    Call call(ctx);
    const Argument rows = edge_rows(out, "out");
    const Csc graph = bind_columns(call, indptr, rows.rows.count);
    const Rows softmax = call.input(rows);
    const Rows from = call.input(per_edge_like(rows, out_grad, "out_grad"));
    const Rows to = call.output(per_edge_like(rows, scores_grad, "scores_grad"));
    call.allow_deferral();
    aggregate::softmax_backward(call, graph, softmax, from, to);
    call.finish();
  });
}

gb_status gb_attend(gb_context* ctx, const gb_array* indptr, const gb_array* indices,
                    const gb_array* x, const gb_attention* attention, const gb_array* softmax,
                    const gb_array* out) {
  return guard([&] {
    Call call(ctx);
    BoundAttention bound(call, indptr, indices, x,
                         read_struct(&deref(attention, "attention"), "attention"));
    bound.attention.softmax = call.output(bound.per_edge(softmax, "softmax"));
    const Rows to = call.output(per_column(bound.job, bound.x, out, "out"));
    call.allow_deferral();
    aggregate::attend(call, bound.job, bound.attention, to);
    call.finish();
  });
}

gb_status gb_attend_backward(gb_context* ctx, const gb_array* indptr, const gb_array* indices,
                             const gb_array* x, const gb_attention* attention,
                             const gb_array* softmax, const gb_array* out_grad,
                             const gb_array* x_grad, const gb_array* source_grad,
                             const gb_array* own_grad) {
  return guard([&] {
    Call call(ctx);
    require_sortable(
        {deref(x, "x").rows, deref(indptr, "indptr").rows, deref(indices, "indices").rows});
    BoundAttention bound(call, indptr, indices, x,
                         read_struct(&deref(attention, "attention"), "attention"));
    bound.attention.softmax = call.input(bound.per_edge(softmax, "softmax"));
    aggregate::AttentionGradients gradients{
        call.input(per_column(bound.job, bound.x, out_grad, "out_grad")),
        call.output(like(bound.x, x_grad, "x_grad", bound.x.rows.count, "as many as x")),
        call.output(bound.per_source(source_grad, "source_grad"))};
    if (own_grad != nullptr)
      gradients.own_scores = call.output(bound.per_own(own_grad, "own_grad"));
    call.allow_deferral();
    aggregate::attend_backward(call, bound.job, bound.attention, gradients);
    call.finish();
  });
}

gb_status gb_group_edges(gb_context* ctx, const gb_array* src, const gb_array* dst,
                         const gb_group_options* options, const gb_array* indptr,
                         const gb_array* sources, const gb_array* destinations,
                         const gb_array* edge_ids) {
  return guard([&] {
    Call call(ctx);
    const gb_group_options given = read_struct(options, "options");
    require(given.reserved == 0, "options has a nonzero reserved field");
    check_choice(given.sorted, "sorted");
    require(std::min({given.num_src, given.num_dst, given.loops}) >= 0,
            "num_src, num_dst or loops is negative");
    const int64_t edges = Argument(dst, "dst").rows.count;
    require_sortable({given.num_src, given.num_dst, given.loops});
    require_sortable({edges + given.loops});
    aggregate::GroupJob job{
        {}, call.input_ids(dst, "dst"), given.num_src, given.num_dst, given.loops};
    if (src != nullptr || sources != nullptr) {
      job.src = as_ids(
          call.input(Argument(src, "src").vector_of_ids().with_rows(edges, "as many as dst")));
    }
    job.indptr = as_ids(call.output(as_indptr(Argument(indptr, "indptr"))));
    const int64_t columns = job.indptr.count - 1;
    require(columns <= job.num_dst, "indptr has ", columns,
            " columns, but num_dst = ", job.num_dst);
    require(job.loops <= std::min(columns, job.num_src), "loops = ", job.loops, ", but there are ",
            columns, " columns and ", job.num_src, " sources");
    const auto output = [&](const gb_array* array, const char* name) {
      if (array == nullptr) return Ids{};
      return as_ids(call.output(Argument(array, name)
                                    .vector_of_ids()
                                    .with_rows(edges + job.loops, "one per edge and loop")));
    };
    job.sources = output(sources, "sources");
    job.destinations = output(destinations, "destinations");
    job.edge_ids = output(edge_ids, "edge_ids");
    const bool looks = given.sorted == GB_AUTO && !call.captured();
    const bool sorted = looks ? aggregate::is_grouped(call, job) : given.sorted == GB_YES;
    call.allow_deferral();
    aggregate::group_edges(call, job, !sorted);
    call.finish();
  });
}
