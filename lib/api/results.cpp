#include "api/results.h"

namespace gb::api {

CscResult::CscResult(Call& call, gb_csc_output* out, int64_t columns, Kind kind)
    : call_(call), out_(out, &gb_csc_output::num_edges), columns_(columns), kind_(kind) {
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
  distances_ = {};
  if (present(out_->distances)) {
    require(kind_ == kWithDistances, "only a radius search has out->distances");
    const Argument distances(&out_->distances, "out->distances");
    const gb_dtype dtype = distances.dtype == GB_FLOAT64 ? GB_FLOAT64 : GB_FLOAT32;
    distances_ = add_per_edge(distances.with_rows_like(dtype, 1, "the result").aligned());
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
