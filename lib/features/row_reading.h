// One read in progress. Its threads claim chunks of the sorted wants, merge each chunk into
// transfers as they go, and put the rows that arrive into the output.
#pragma once

#include <atomic>

#include "features/row_file.h"
#include "runtime/thread_pool.h"

namespace gb::features {

class RowReading {
 public:
  RowReading(const RowFile& file, const RowRead& read, Mode mode);
  void run();

 private:
  class Lane;

  // A C-order file is one plane. A Fortran-order file has a plane for each element of a row.
  io::Pieces pieces_of(int64_t plane) const;
  int64_t offset_in_row(int64_t plane) const;

  bool claim(int64_t& plane, std::span<const io::Want>& wants);
  bool stopped() const;
  void run_lane();

  const RowFile& file_;
  const RowRead& read_;
  const Mode mode_;
  const io::MergeRule rule_;
  const int64_t piece_bytes_;
  const int swap_bytes_;  // the size of the numbers whose bytes must be reversed, or 0
  const int threads_;
  const int64_t chunk_wants_;
  const int64_t chunks_per_plane_;
  const int64_t chunks_;
  std::atomic<int64_t> next_chunk_ = 0;
  FirstError error_;
};

}  // namespace gb::features
