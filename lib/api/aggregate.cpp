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
  if (!present(options.weights)) return job;
  const Argument weights = edge_rows(&options.weights, "weights");
  require(weights.cols > 0 && job.width % weights.cols == 0, "weights has ", weights.cols,
          " heads, which do not divide the ", job.width, " columns of ", sources.name);
  job.heads = weights.cols;
  job.weights = call.input(weights.with_rows(ids.count, "one per edge"));
  return job;
}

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
    const Rows to = call.output(like(rows, out, "out", job.graph.num_dst, "one per column"));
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
    require(x != nullptr || (given.reduce != GB_REDUCE_MAX && weights_grad == nullptr),
            "x is NULL, but the gradients of a maximum and of weights need it");
    const Argument rows = x != nullptr ? node_rows(x, "x") : node_rows(x_grad, "x_grad");
    require_sortable(
        {rows.rows.count, deref(indptr, "indptr").rows, deref(indices, "indices").rows});
    aggregate::Job job = bind_job(call, indptr, indices, rows, given);
    if (x != nullptr) job.x = call.input(rows);
    aggregate::Gradients gradients{
        call.input(like(rows, out_grad, "out_grad", job.graph.num_dst, "one per column"))};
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
