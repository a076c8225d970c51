// Keeps the rows that will be needed soonest, as far as that is known, and otherwise those asked
// for most often. That is Belady's rule within the outlook, and LFU with ageing beyond it.
//
// A read's misses are admitted together. They are ranked by priority, and so is a window of slots
// that moves round the cache; the best rows then take the worst slots for as long as they beat
// them. So the cost follows the read, not the cache, and every step is parallel.
#pragma once

#include <atomic>

#include "features/cache_steps.h"
#include "features/placement.h"
#include "features/slot_table.h"

namespace gb::features {

class RankedPlacement final : public Placement {
 public:
  RankedPlacement(gb_device device, int64_t capacity, int64_t rows);

  void find(const Backend& backend, const Ids& rows, int32_t* slots) const override;
  int64_t row_in(int32_t slot) const override { return table_.map().row_in[slot]; }
  int64_t rows_held() const override { return held_; }

  Moves place(const Backend& backend, const Wanted& offer, const Outlook& outlook) override;
  void publish(const Backend& backend, const Moves& moves, const Outlook& outlook) override;
  void cancel(const Moves& /*moves*/) noexcept override {}

 private:
  void cool(const Backend& backend);
  steps::RowBytes mark_coming(const Backend& backend, std::span<const Ids> coming) const;
  Grouping rank_candidates(const Backend& backend, const steps::Contest& contest,
                           const Ids& rows) const;

  int64_t rows_;
  SlotTable table_;
  Buffer counts_;
  Buffer preloads_;
  steps::Heat heat_;
  int64_t hand_ = 0;
  std::atomic<int64_t> held_ = 0;
  // Since the counts were last halved. A round is the cache's capacity in
  // uses, or one read if that is larger.
  mutable std::atomic<double> rounds_ = 0;
};

}  // namespace gb::features
