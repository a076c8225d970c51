// A file of rows and the way it is read: engine, direct or buffered, threads and merging.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "features/uploader.h"
#include "io/direct.h"
#include "io/mapping.h"
#include "io/ring.h"
#include "io/row_layout.h"
#include "runtime/per_process.h"

namespace gb::features {

// One read, with its ids checked.
struct RowRead {
  std::span<io::Want> wants;
  Rows out;
  gb_device device = GB_DEVICE_CPU;    // where `out` is
  const cuda::Event* ready = nullptr;  // on a GPU: passes when `out` may be written
  int context_threads = 1;
  const std::atomic<bool>* cancelled = nullptr;
  bool in_place = true;  // whether the system may read straight into `out`

  void stop_if_cancelled() const {
    if (cancelled != nullptr && *cancelled) fail(GB_ERR_CANCELLED, "the read was cancelled");
  }
};

// How a file is being read. Refusals by the system only ever make it plainer.
struct Mode {
  gb_engine engine;
  bool direct;
};

// What one thread needs in order to read, kept from one read to the next.
struct Reader {
  io::Mapping bounce;
  std::optional<io::Ring> ring;
  std::optional<Uploader> uploader;
  std::unique_ptr<Reader> next_idle;
};

class RowFile {
 public:
  RowFile(const std::string& path, const gb_store_options& options);

  const io::RowLayout& layout() const { return layout_; }
  const io::File& file() const { return file_; }
  // The same for the same rows of the same file, until that changes.
  std::string identity() const;
  gb_store_stats stats() const;
  void count_read(int64_t requests, int64_t bytes) const {
    requests_ += requests;
    bytes_ += bytes;
  }

  bool is_mapped() const { return engine_ == GB_ENGINE_MMAP; }
  // Whether its rows may be taken from the page cache as they are.
  bool maps_rows() const {
    return mapping_.data() != nullptr && !layout_.fortran_order && !layout_.big_endian;
  }
  // For an output in host memory. False leaves the read to read(), which also finds what was wrong.
  bool read_from_page_cache(const RowRead& read) const;

  // Safe from many threads. Nothing writes to the output once it returns or throws.
  void read(Arena& scratch, RowRead read) const;
  // The same, for wants that are in the order of their rows.
  void read_sorted(RowRead read) const;

 private:
  friend class RowReading;

  struct IdleReaders {
    std::mutex mutex;
    std::unique_ptr<Reader> first;
  };

  void choose_mode(const gb_store_options& options);
  Mode mode() const;
  bool fall_back(Mode refused, int code) const;
  int threads_for(Mode mode, int context_threads) const;
  io::MergeRule merge_rule(Mode mode) const;
  int64_t piece_bytes() const;

  std::unique_ptr<Reader> borrow_reader(Mode mode) const;
  void give_back(std::unique_ptr<Reader> reader) const;

  io::File file_;
  io::RowLayout layout_;
  io::DirectAccess direct_;
  io::Mapping mapping_;
  gb_engine engine_;
  int threads_;
  int queue_depth_ = 0;
  int64_t merge_gap_;
  int64_t slot_bytes_ = 0;
  std::string mode_reason_;

  // The errno with which each was refused; atomics rather than a lock, which fork could strand.
  mutable std::atomic<int> ring_refusal_ = 0;
  mutable std::atomic<int> direct_refusal_ = 0;
  mutable std::atomic<int64_t> requests_ = 0;
  mutable std::atomic<int64_t> bytes_ = 0;
  mutable PerProcess<IdleReaders> idle_;
};

}  // namespace gb::features
