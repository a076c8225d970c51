#include "aggregate/aggregate.h"
#include "aggregate/run.h"
#include "aggregate/softmax_steps.h"

namespace gb::aggregate {
namespace {

int64_t heads_of(const Rows& scores) { return scores.row_bytes / 4; }

Table<float> by_column(const Backend& backend, const Csc& graph, const Rows& scores) {
  return Table<float>(backend.take_rows(graph.num_dst, scores.row_bytes));
}

}  // namespace

void softmax(const Backend& backend, const Csc& graph, const Rows& scores, const Rows& out) {
  const SoftmaxTotal total{Table<float>(scores), by_column(backend, graph, scores),
                           by_column(backend, graph, scores)};
  reduce<1>(backend, graph, {heads_of(scores), 1}, total);
  visit_edges(backend, graph, heads_of(scores), WriteSoftmax{total, Table<float>(out)});
}

void softmax_backward(const Backend& backend, const Csc& graph, const Rows& out,
                      const Rows& out_grad, const Rows& scores_grad) {
  const SoftmaxMean mean{
      {}, Table<float>(out), Table<float>(out_grad), by_column(backend, graph, out)};
  reduce<1>(backend, graph, {heads_of(out), 1}, mean);
  visit_edges(backend, graph, heads_of(out), WriteSoftmaxGradient{mean, Table<float>(scores_grad)});
}

}  // namespace gb::aggregate
