// The element-wise steps that place rows in an IVF index's slots.
#pragma once

#include "runtime/array.h"
#include "runtime/search.h"

namespace gb::knn::steps {

// The slots of runs laid end to end: run r has its items from starts[r] on.
struct ListSlots {
  const int64_t* offsets;
  const int64_t* starts;
  int64_t runs;
  int64_t* slots;

  GB_HD void operator()(int64_t i) const {
    const int64_t run = segment_of(offsets, runs, i);
    slots[i] = starts[run] + i - offsets[run];
  }
};

struct PlaceIds {
  Ids given;  // absent: first_id + position
  int64_t first_id;
  Ids order;
  Ids slots;
  int64_t* ids;

  GB_HD void operator()(int64_t i) const {
    ids[slots[i]] = given.present() ? given[order[i]] : first_id + order[i];
  }
};

}  // namespace gb::knn::steps
