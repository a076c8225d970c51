// Results of unknown size, in the caller's arrays or in those that its `allocate` provides.
#pragma once

#include "api/call.h"
#include "graph/csc.h"
#include "runtime/fit_result.h"

namespace gb::api {

// Ends the call. A Result has allocates(), allocate(room), bind(), and set_size(size, last), which
// fails if the last attempt did not fit. run() makes the result and returns its size.
template <class Result, class Run>
void fill_result(Call& call, Result& result, const SizeHint& hint, Run run) {
  const auto attempt = [&](const ResultSize& room) {
    call.drop_outputs();
    result.bind();
    const ResultSize size = run();
    result.set_size(size, room.holds(size));
    if (room.holds(size)) call.finish();
    return size;
  };
  if (result.allocates()) {
    fit_result(
        call, hint, [&](const ResultSize& room) { result.allocate(room); }, attempt);
  } else {
    attempt(ResultSize::unlimited());
  }
}

class CscResult {
 public:
  enum Kind { kPlain, kWithDistances };

  CscResult(Call& call, gb_csc_output* out, int64_t columns, Kind kind = kPlain);

  bool allocates() const { return out_->allocate != nullptr; }
  void allocate(const ResultSize& room);
  void bind();
  void set_size(const ResultSize& size, bool last);

  // These are for after bind().
  const Rows& distances() const { return distances_; }
  graph::CscOutput& buffers() { return buffers_; }
  Rows add_per_edge(const Argument& array);

 private:
  Call& call_;
  OutputStruct<gb_csc_output> out_;
  int64_t columns_;
  Kind kind_;
  graph::CscOutput buffers_;
  Rows distances_;
};

}  // namespace gb::api
