// For a host cache that processes share. Rows take the slots in turn and never leave, so there is
// no lock that a process could die with. A row that it was filling then stays out of the cache.
#pragma once

#include "features/placement.h"

namespace gb::features {

class SharedPlacement final : public Placement {
 public:
  static int64_t bytes(int64_t capacity, int64_t rows) {
    return round_up(8 * (1 + capacity) + 4 * rows, 4096);
  }

  // `memory` has that many bytes, which were zero before the first process came.
  SharedPlacement(char* memory, int64_t capacity);

  void find(const Backend& backend, const Ids& rows, int32_t* slots) const override;
  int64_t row_in(int32_t slot) const override;
  int64_t rows_held() const override;

  Moves place(const Backend& backend, const Wanted& offer, const Outlook& outlook) override;
  void publish(const Backend& backend, const Moves& moves, const Outlook& outlook) override;
  void cancel(const Moves& moves) noexcept override;

 private:
  static constexpr int32_t kFilling = -1;

  int64_t capacity_;
  int64_t* slots_taken_;
  // Each holds its value plus one, so that zero is none.
  int64_t* row_in_;
  int32_t* slot_of_;  // or kFilling
};

}  // namespace gb::features
