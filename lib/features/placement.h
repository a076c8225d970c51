// A cache's policy: which rows are in which slots. The cache holds the rows themselves, and a lock
// that is shared for the const methods and exclusive for the others.
#pragma once

#include <span>

#include "features/wanted.h"

namespace gb::features {

// What is known beside the rows on offer.
struct Outlook {
  static constexpr int kMostBatches = 16;

  std::span<const Ids> coming;  // the ids of the next reads, in order
  uint8_t preload = 0;          // for a preload, a tag that differs from those of the last ones
};

// Rows that are to be copied into slots, which are empty until they are published.
struct Moves {
  Wanted wanted;
  Ids slots;
  int64_t slots_seen = 0;
  bool left_some = false;  // whether other slots might take more of the offer
};

class Placement {
 public:
  virtual ~Placement() = default;

  // Sets each row's slot, or kNoSlot, and counts a use of it.
  virtual void find(const Backend& backend, const Ids& rows, int32_t* slots) const = 0;
  // kNoRow if it is empty. For caches in host memory.
  virtual int64_t row_in(int32_t slot) const = 0;
  virtual int64_t rows_held() const = 0;

  // The offer is in the back end's memory. One of the next two must follow.
  virtual Moves place(const Backend& backend, const Wanted& offer, const Outlook& outlook) = 0;
  virtual void publish(const Backend& backend, const Moves& moves, const Outlook& outlook) = 0;
  virtual void cancel(const Moves& moves) noexcept = 0;
};

}  // namespace gb::features
