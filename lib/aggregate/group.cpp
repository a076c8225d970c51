#include "aggregate/aggregate.h"

namespace gb::aggregate {

bool is_grouped(const Backend& backend, const GroupJob& job) {
  auto* in_order = backend.scratch().take<uint32_t>(1);
  backend.fill(in_order, 0xff, sizeof *in_order);
  backend.for_each(job.dst.count, FindDisorder{job, in_order});
  return backend.download(in_order) != 0;
}

void group_edges(const Backend& backend, const GroupJob& job, bool sort) {
  WriteGroups step{job, {}};
  if (sort && job.dst.count > 0) {
    auto* labels = backend.scratch().take<uint32_t>(job.dst.count);
    backend.for_each(job.dst.count, LabelByDestination{job, labels});
    step.sorted = backend.group(labels, job.dst.count, job.num_dst);
  }
  backend.for_each(step.items(), step, 4);
}

}  // namespace gb::aggregate
