#include "api/results.h"

namespace gb::api {

CscResult::CscResult(Call& call, gb_csc_output* out, int64_t columns)
    : call_(call), out_(out, &gb_csc_output::num_edges), columns_(columns) {
  out_.set(&gb_csc_output::num_edges, int64_t{0});
}

void CscResult::allocate(const ResultSize& room) {
  out_.set(&gb_csc_output::num_edges, room.edges);
  out_.allocate();
}

void CscResult::bind() {
  buffers_ = {as_ids(
      call_.output(Argument(&out_->indptr, "out->indptr").vector_of_ids().first(columns_ + 1)))};
  if (present(out_->indices)) {
    buffers_.indices =
        as_ids(add_per_edge(Argument(&out_->indices, "out->indices").vector_of_ids()));
  }
  if (present(out_->edge_ids)) {
    buffers_.edge_ids =
        as_ids(add_per_edge(Argument(&out_->edge_ids, "out->edge_ids").vector_of_ids()));
  }
}

Rows CscResult::add_per_edge(const Argument& array) {
  buffers_.capacity = std::min(buffers_.capacity, array.rows.count);
  return call_.output(array, &out_->num_edges);
}

void CscResult::set_size(const ResultSize& size, bool last) {
  out_.set(&gb_csc_output::num_edges, size.edges);
  // More room would not help an indptr that is too narrow.
  (last ? buffers_ : graph::CscOutput{buffers_.indptr}).check_size(size.edges, ThrowFaults{});
}

}  // namespace gb::api
