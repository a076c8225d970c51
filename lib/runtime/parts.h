// Runs a step for each of many parts, such as a graph's relations, in one launch.
#pragma once

#include "runtime/backend.h"
#include "runtime/search.h"

namespace gb {

template <class Step>
struct StepPart {
  int64_t items;
  Step step;
};

template <class Step>
struct AllParts {
  const StepPart<Step>* parts;  // whose `items` are running sums
  int count;

  template <class Faults>
  GB_HD void operator()(int64_t i, const Faults& faults) const {
    const int part = partition_point(count - 1, [&](int p) { return parts[p].items <= i; });
    parts[part].step(part == 0 ? i : i - parts[part - 1].items, faults);
  }
};

// Calls step(i, faults) for the items of each part_of(p). A file in cuda/ lists the step with
// GB_CUDA_PARTS.
template <class Step, class PartOf>
void for_each_part(const Backend& backend, int64_t count, PartOf part_of, int64_t cost = 1) {
  auto* parts = backend.context().scratch().take<StepPart<Step>>(count);
  int used = 0;
  int64_t items = 0;
  for (int64_t p = 0; p < count; ++p) {
    const StepPart<Step> part = part_of(p);
    if (part.items > 0) new (parts + used++) StepPart<Step>{items += part.items, part.step};
  }
  if (used == 0) return;
  if (used == 1) return backend.for_each(items, parts[0].step, cost);
  backend.for_each(items, AllParts<Step>{backend.within_reach(parts, used), used}, cost);
}

}  // namespace gb
