// Graph attention: scores, their softmax and a weighted sum. Its gradients share one sort.
#include "aggregate/aggregate.h"
#include "aggregate/attention_steps.h"
#include "aggregate/run.h"

namespace gb::aggregate {
namespace {

EdgeScores scores_of(const Job& job, const Attention& attention) {
  return {job.graph,
          {attention.source_scores, job.dtype},
          {attention.own_scores, job.dtype},
          attention.negative_slope};
}

Rows take_per_edge(const Backend& backend, const Job& job) {
  return backend.take_rows(job.graph.num_edges, 4 * job.heads);
}

void multiply(const Backend& backend, const Job& job, const Rows& from, const Rows& factors,
              const Rows& to) {
  backend.for_each(
      job.graph.num_edges * job.heads,
      ApplyFactor{Table<float>(from), Table<float>(factors), job.heads, Table<float>(to)}, 2);
}

Rows weights_of(const Backend& backend, const Job& job, const Attention& attention) {
  if (attention.factors.data == nullptr) return attention.softmax;
  const Rows weights = take_per_edge(backend, job);
  multiply(backend, job, attention.softmax, attention.factors, weights);
  return weights;
}

}  // namespace

void attend(const Backend& backend, Job job, const Attention& attention, const Rows& out) {
  visit_edges(backend, job.graph, job.heads,
              WriteScore{scores_of(job, attention), attention.first_loop_only,
                         Table<float>(attention.softmax)});
  softmax(backend, job.graph, attention.softmax, attention.softmax);
  job.weights = weights_of(backend, job, attention);
  forward(backend, job, out);
}

void attend_backward(const Backend& backend, Job job, const Attention& attention,
                     const AttentionGradients& gradients) {
  job.weights = weights_of(backend, job, attention);
  // The gradient of the weights, which becomes that of each step before them in turn.
  const Rows per_edge = take_per_edge(backend, job);
  const Transposition back = backward(backend, job, {gradients.out, gradients.x, per_edge});
  if (attention.factors.data != nullptr)
    multiply(backend, job, per_edge, attention.factors, per_edge);
  softmax_backward(backend, job.graph, attention.softmax, per_edge, per_edge);
  const Table<float> values(per_edge);
  backend.for_each(job.graph.num_edges * job.heads,
                   ApplySlope{scores_of(job, attention), back.columns, job.heads, values}, 4);
  reduce<1>(backend, back.graph, {job.heads, 1},
            SumOfEdges{{}, values, back.edges, {gradients.source_scores, job.dtype}});
  if (gradients.own_scores.data == nullptr) return;
  reduce<1>(backend, job.graph, {job.heads, 1},
            SumOfEdges{{}, values, nullptr, {gradients.own_scores, job.dtype}});
}

}  // namespace gb::aggregate
