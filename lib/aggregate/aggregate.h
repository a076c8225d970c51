// The operations of gbcore/aggregate.h, on either back end. On a GPU they only queue their work.
#pragma once

#include "aggregate/group_steps.h"
#include "gbcore/aggregate.h"
#include "graph/csc.h"
#include "runtime/backend.h"

namespace gb::aggregate {

// Rows that are absent or not wanted have no data.
struct Job {
  graph::Csc graph;
  gb_reduction reduce;
  gb_dtype dtype;
  int64_t width;
  int64_t heads;
  Rows x;
  Rows weights;
};

struct Gradients {
  Rows out;
  Rows x;
  Rows weights;
};

void forward(const Backend& backend, const Job& job, const Rows& out);
void backward(const Backend& backend, const Job& job, const Gradients& gradients);

void softmax(const Backend& backend, const graph::Csc& graph, const Rows& scores, const Rows& out);
void softmax_backward(const Backend& backend, const graph::Csc& graph, const Rows& out,
                      const Rows& out_grad, const Rows& scores_grad);

// It waits.
bool is_grouped(const Backend& backend, const GroupJob& job);
void group_edges(const Backend& backend, const GroupJob& job, bool sort);

}  // namespace gb::aggregate
