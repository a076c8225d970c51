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
  bool relu = false;
  bool joined = false;
};

struct Gradients {
  Rows out;
  Rows x;
  Rows weights;
};

// What a backward pass has found out, in scratch memory. The last two need a gradient of `x`.
struct Transposition {
  const int32_t* columns = nullptr;  // by edge
  graph::Csc graph;
  const uint32_t* edges = nullptr;  // those of `graph`, by their places before
};

// Scores and their gradients have the job's dtype, and a column for each of its heads.
struct Attention {
  Rows source_scores;
  Rows own_scores;
  Rows factors;
  float negative_slope;
  bool first_loop_only;
  Rows softmax;
};

struct AttentionGradients {
  Rows out;
  Rows x;
  Rows source_scores;
  Rows own_scores;
};

void forward(const Backend& backend, const Job& job, const Rows& out);
Transposition backward(const Backend& backend, const Job& job, const Gradients& gradients);

// The job is a sum without weights.
void attend(const Backend& backend, Job job, const Attention& attention, const Rows& out);
void attend_backward(const Backend& backend, Job job, const Attention& attention,
                     const AttentionGradients& gradients);

// Each may write over its last input.
void softmax(const Backend& backend, const graph::Csc& graph, const Rows& scores, const Rows& out);
void softmax_backward(const Backend& backend, const graph::Csc& graph, const Rows& out,
                      const Rows& out_grad, const Rows& scores_grad);

// It waits.
bool is_grouped(const Backend& backend, const GroupJob& job);
void group_edges(const Backend& backend, const GroupJob& job, bool sort);

}  // namespace gb::aggregate
