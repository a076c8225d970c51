// The gradient of `x` is an aggregation over the transposed graph. That costs a sort, and spares
// the atomic additions whose order would change from run to run.
#include "aggregate/aggregate.h"

#include "aggregate/gradient_steps.h"
#include "aggregate/run.h"
#include "runtime/dtype.h"

namespace gb::aggregate {
namespace {

template <class Body>
auto with_element(gb_dtype dtype, Body body) {
  if (dtype == GB_FLOAT16) return body(Half{});
  if (dtype == GB_BFLOAT16) return body(BFloat16{});
  return body(float{});
}

Shape shape_of(const Job& job, std::initializer_list<Rows> tables) {
  const int64_t per_head = job.width / job.heads;
  const int64_t four_bytes = int64_t{4} * describe(job.dtype).size;
  const auto aligned = [&](const Rows& rows) {
    return (reinterpret_cast<intptr_t>(rows.data) | rows.stride | rows.row_bytes) % four_bytes == 0;
  };
  return {job.heads, per_head, per_head % 4 == 0 && std::ranges::all_of(tables, aligned)};
}

Neighbours neighbours_of(const Csc& graph, const Rows& weights) {
  return {graph.indices, graph.num_src, Weights(weights)};
}

template <class Element>
Input<Element> input_of(const Job& job) {
  return {Table<Element>(job.x), job.relu ? 0.0F : -kInfinity};
}

template <class Element>
Output<Element> output_of(const Job& job, const Rows& out) {
  if (!job.joined) return {Table<Element>(out)};
  const int64_t columns = out.row_bytes / static_cast<int64_t>(sizeof(Element));
  return {Table<Element>(out), input_of<Element>(job), job.width, columns - 2 * job.width};
}

template <class Element>
InputGradient<Element> input_gradient_of(const Job& job, const Gradients& gradients) {
  InputGradient<Element> gradient{Table<Element>(gradients.x)};
  if (job.relu) gradient.rectified = Table<Element>(job.x);
  if (job.joined && job.graph.num_dst > 0) {
    gradient.joined = Table<Element>(gradients.out);
    gradient.joined.data += job.width * sizeof(Element);
    gradient.joined_rows = job.graph.num_dst;
  }
  return gradient;
}

struct Transposed {
  Csc graph;
  Rows weights;
  const uint32_t* edges;
};

// It uses up the labels.
Transposed transpose(const Backend& backend, const Job& job, const LabelEdge& labels) {
  const Csc& graph = job.graph;
  const bool mean = job.reduce == GB_REDUCE_MEAN;
  const Grouping by_source = backend.group(labels.sources, graph.num_edges, graph.num_src + 1);
  auto* indices = backend.scratch().take<int32_t>(graph.num_edges);
  const bool weighted = mean || job.weights.data != nullptr;
  const Rows weights = weighted ? backend.take_rows(graph.num_edges, 4 * job.heads) : Rows{};
  backend.for_each(graph.num_edges,
                   TransposeEdge{graph, labels.columns, by_source.order, Weights(job.weights),
                                 job.heads, mean, indices, Weights(weights)},
                   4);
  return {{.indptr = ids_of(by_source.offsets, graph.num_src + 1),
           .indices = ids_of(indices, graph.num_edges),
           .num_src = graph.num_dst,
           .num_dst = graph.num_src,
           .num_edges = graph.num_edges},
          weights,
          by_source.order};
}

template <class Element>
Transposition backward_of(const Backend& backend, const Job& job, const Gradients& gradients) {
  const Csc& graph = job.graph;
  const Shape shape = shape_of(job, {job.x, gradients.out, gradients.x});
  const Input<Element> x = input_of<Element>(job);
  const Table<Element> out_grad(gradients.out);
  const LabelEdge labels{graph, backend.scratch().take<int32_t>(graph.num_edges),
                         backend.scratch().take<uint32_t>(graph.num_edges)};
  visit_edges(backend, graph, 1, labels);

  Peaks peaks;
  if (job.reduce == GB_REDUCE_MAX) {
    for (Table<float>* table : {&peaks.values, &peaks.shares})
      *table = Table<float>(backend.take_rows(graph.num_dst, 4 * job.width));
    reduce(backend, graph, shape,
           Maximum<Element>{neighbours_of(graph, job.weights), x, {}, out_grad, peaks});
  }
  if (gradients.weights.data != nullptr) {
    for_each_vectorised(backend, graph.num_edges * job.heads,
                        WeightGradient<Element>{graph, shape, labels.columns, Weights(job.weights),
                                                job.reduce == GB_REDUCE_MEAN, x, out_grad, peaks,
                                                Table<float>(gradients.weights)},
                        shape.per_head);
  }
  if (gradients.x.data == nullptr) return {labels.columns};
  const InputGradient<Element> x_grad = input_gradient_of<Element>(job, gradients);
  const Transposed back = transpose(backend, job, labels);
  const Neighbours columns = neighbours_of(back.graph, back.weights);
  if (job.reduce == GB_REDUCE_MAX) {
    reduce(backend, back.graph, shape, MaximumGradient<Element>{{}, columns, x, peaks, x_grad});
  } else {
    reduce(backend, back.graph, shape, SumGradient<Element>{{}, columns, out_grad, x_grad, false});
  }
  return {labels.columns, back.graph, back.edges};
}

}  // namespace

void forward(const Backend& backend, const Job& job, const Rows& out) {
  with_element(job.dtype, [&]<class Element>(Element) {
    const Shape shape = shape_of(job, {job.x, out});
    const Neighbours neighbours = neighbours_of(job.graph, job.weights);
    const Input<Element> from = input_of<Element>(job);
    const Output<Element> to = output_of<Element>(job, out);
    if (job.reduce == GB_REDUCE_MAX) {
      reduce(backend, job.graph, shape, Maximum<Element>{neighbours, from, to});
    } else {
      reduce(backend, job.graph, shape,
             Sum<Element>{{}, neighbours, from, to, job.reduce == GB_REDUCE_MEAN});
    }
  });
}

Transposition backward(const Backend& backend, const Job& job, const Gradients& gradients) {
  return with_element(job.dtype, [&]<class Element>(Element) {
    return backward_of<Element>(backend, job, gradients);
  });
}

}  // namespace gb::aggregate
