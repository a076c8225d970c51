#include "features/row_file.h"

#include <fcntl.h>

#include <algorithm>

#include "features/row_reading.h"
#include "io/page_cache.h"
#include "runtime/limits.h"
#include "runtime/random.h"
#include "runtime/thread_pool.h"

namespace gb::features {
namespace {

constexpr int kDefaultQueueDepth = 128;
constexpr int kMaxQueueDepth = 4096;
constexpr int kMaxRingThreads = 8;    // enough for the fastest drives
constexpr int kMinPreadThreads = 16;  // each has one read in flight
constexpr int64_t kMergedBytes = 64 << 10;
constexpr int64_t kMaxBounceBytes = 64 << 20;  // per thread; very long rows get a shorter queue
// Disks are limited by requests more than by bytes, but a cached byte costs its copy.
constexpr int64_t kDirectMergeGap = 8192;
constexpr int64_t kBufferedMergeGap = 2048;

void check_options(const gb_store_options& options) {
  require(options.engine >= GB_ENGINE_AUTO && options.engine <= GB_ENGINE_MMAP,
          "engine = ", options.engine, " is not a gb_engine");
  require(in_range(options.direct, GB_NO + 1), "direct = ", options.direct, " is not a gb_choice");
  require(in_range(options.threads, kMaxThreads + 1), "threads = ", options.threads,
          " is outside 0 to ", kMaxThreads);
  require(in_range(options.queue_depth, kMaxQueueDepth + 1), "queue_depth = ", options.queue_depth,
          " is outside 0 to ", kMaxQueueDepth);
  require(options.merge_gap >= -1, "merge_gap = ", options.merge_gap, " is below -1");
}

}  // namespace

RowFile::RowFile(const std::string& path, const gb_store_options& options)
    : file_(path),
      layout_(io::read_layout(file_, options)),
      engine_(options.engine),
      threads_(options.threads),
      merge_gap_(options.merge_gap) {
  check_options(options);
  choose_mode(options);
  const int64_t padded_piece = piece_bytes() + 2 * direct_.offset_alignment;
  slot_bytes_ = round_up(std::max(kMergedBytes, padded_piece), 4096);
  queue_depth_ = static_cast<int>(
      std::clamp<int64_t>(kMaxBounceBytes / slot_bytes_, 1,
                          options.queue_depth == 0 ? kDefaultQueueDepth : options.queue_depth));
  try {
    // So that the stats are true before the first read.
    if (mode().engine == GB_ENGINE_IO_URING) const io::Ring trial(queue_depth_);
  } catch (const io::Refusal& refusal) {
    fall_back(mode(), refusal.system_errno());
  }
}

void RowFile::choose_mode(const gb_store_options& options) {
  if (engine_ == GB_ENGINE_MMAP) {
    mapping_ = io::Mapping::of_file(file_, layout_.end());
    mode_reason_ = "buffered: a mapping uses the page cache";
    return;
  }
  // Read-ahead would fetch rows that nobody asked for. Only advice, so failure does no harm.
  ::posix_fadvise(file_.fd(), 0, 0, POSIX_FADV_RANDOM);
  const bool chosen = options.direct == GB_AUTO;
  const bool direct =
      chosen ? layout_.end() - layout_.offset > available_memory() / 2 : options.direct == GB_YES;
  if (!direct) {
    mode_reason_ = chosen ? "buffered: the file fits in free memory" : "buffered: as asked";
    if (engine_ == GB_ENGINE_AUTO && !layout_.fortran_order && !layout_.big_endian) {
      mapping_ = io::Mapping::of_file_if_possible(file_, layout_.end());
    }
    return;
  }
  direct_ = io::open_direct(file_);
  mode_reason_ = !direct_.fd ? "buffered: direct I/O is refused (" + direct_.refusal + ")"
                 : chosen    ? "direct: the file is larger than half of the free memory"
                             : "direct: as asked";
}

Mode RowFile::mode() const {
  const bool wants_ring = engine_ == GB_ENGINE_AUTO || engine_ == GB_ENGINE_IO_URING;
  const gb_engine ring_or_pread = ring_refusal_ == 0 ? GB_ENGINE_IO_URING : GB_ENGINE_PREAD;
  return {wants_ring ? ring_or_pread : engine_, direct_.fd && direct_refusal_ == 0};
}

bool RowFile::fall_back(Mode refused, int code) const {
  if (refused.engine == GB_ENGINE_IO_URING) {
    ring_refusal_ = code;
  } else if (refused.direct) {
    direct_refusal_ = code;
  } else {
    return false;
  }
  return true;
}

int RowFile::threads_for(Mode mode, int context_threads) const {
  if (threads_ != 0) return threads_;
  if (mode.engine == GB_ENGINE_IO_URING) return std::min(context_threads, kMaxRingThreads);
  if (mode.engine == GB_ENGINE_PREAD) return std::max(context_threads, kMinPreadThreads);
  return context_threads;
}

io::MergeRule RowFile::merge_rule(Mode mode) const {
  const int64_t usual_gap = mode.direct ? kDirectMergeGap : kBufferedMergeGap;
  return {mode.direct ? direct_.offset_alignment : 1, merge_gap_ == 0 ? usual_gap : merge_gap_,
          slot_bytes_};
}

// A Fortran-order row is read an element at a time.
int64_t RowFile::piece_bytes() const {
  return layout_.fortran_order ? describe(layout_.dtype).size : layout_.row_bytes();
}

std::unique_ptr<Reader> RowFile::borrow_reader(Mode mode) const {
  std::unique_ptr<Reader> reader;
  {
    IdleReaders& idle = idle_.get();
    const std::lock_guard lock(idle.mutex);
    reader = std::move(idle.first);
    if (reader) idle.first = std::move(reader->next_idle);
  }
  if (!reader) reader = std::make_unique<Reader>();
  const bool ring = mode.engine == GB_ENGINE_IO_URING;
  if (ring && !reader->ring) reader->ring.emplace(queue_depth_);
  const int64_t bounce_bytes = slot_bytes_ * (ring ? queue_depth_ : 1);
  if (mode.engine != GB_ENGINE_MMAP && reader->bounce.bytes() < bounce_bytes) {
    reader->bounce = io::Mapping::for_transfers(bounce_bytes);
  }
  return reader;
}

void RowFile::give_back(std::unique_ptr<Reader> reader) const {
  IdleReaders& idle = idle_.get();
  const std::lock_guard lock(idle.mutex);
  reader->next_idle = std::move(idle.first);
  idle.first = std::move(reader);
}

bool RowFile::read_from_page_cache(const RowRead& read) const {
  constexpr int64_t kFewestRows = 256;  // fewer make too small a sample
  const int64_t count = std::ssize(read.wants);
  const bool fills_output = count == read.out.count && read.out.packed() &&
                            std::ranges::is_sorted(read.wants, {}, &io::Want::position);
  const io::Pieces pieces{layout_.offset, layout_.stride, layout_.row_bytes()};
  if (!maps_rows() || is_mapped() || count < kFewestRows || !fills_output ||
      !io::seems_cached(file_, pieces, read.wants)) {
    return false;
  }
  std::atomic<bool> whole = true;
  const int threads = threads_ != 0 ? threads_ : read.context_threads;
  parallel_for(threads, count, io::kRowsPerCopy, [&](int64_t begin, int64_t end) {
    read.stop_if_cancelled();
    const auto wants = read.wants.subspan(begin, end - begin);
    if (whole && !io::copy_cached(mapping_, pieces, wants, read.out.row(begin))) whole = false;
  });
  // The rest of a shortened file's last page reads as zeros.
  if (!whole || file_.size() < layout_.end()) return false;
  count_read(ceil_div(count, io::kRowsPerCopy), count * pieces.bytes);
  return true;
}

void RowFile::read(Arena& scratch, RowRead read) const {
  if (read.wants.empty() || layout_.cols == 0) return;
  if (!is_mapped()) read.wants = io::sort_by_row(scratch, read.wants, layout_.rows());
  read_sorted(read);
}

void RowFile::read_sorted(RowRead read) const {
  // Touching the lost pages would raise SIGBUS.
  if (engine_ == GB_ENGINE_MMAP && file_.size() < layout_.end()) file_.fail_shrunk(layout_.end());
  for (;;) {
    const Mode tried = mode();
    const ForkWatch forks;
    try {
      RowReading(*this, read, tried).run();
      // Before Linux 6.5, a fork can part this process from a page that the disk is filling.
      if (!tried.direct || !read.in_place || !forks.saw_one()) return;
      read.in_place = false;
    } catch (const io::Refusal& refusal) {
      if (!fall_back(tried, refusal.system_errno())) throw;
    }
  }
}

std::string RowFile::identity() const {
  const struct stat file = file_.status();
  const io::RowLayout& rows = layout();
  Random hash =
      Random(file.st_dev).at(file.st_size).at(file.st_mtim.tv_sec).at(file.st_mtim.tv_nsec);
  for (const int64_t length : rows.shape) hash = hash.at(length);
  hash = hash.at(rows.offset)
             .at(rows.stride)
             .at(rows.dtype)
             .at(rows.big_endian ? 1 : 0)
             .at(rows.fortran_order ? 1 : 0);
  return text(uint64_t{file.st_ino}, "-", hash.bits());
}

gb_store_stats RowFile::stats() const {
  const Mode now = mode();
  gb_store_stats stats{0, now.engine, now.direct ? 1 : 0, 0, requests_, bytes_, {}};
  std::string reason = now.engine == GB_ENGINE_IO_URING ? "io_uring: available"
                       : now.engine == GB_ENGINE_MMAP   ? "mmap: as asked"
                                                        : "pread: as asked";
  if (ring_refusal_ != 0) reason = "pread: io_uring is refused (" + errno_text(ring_refusal_) + ")";
  reason += "; ";
  reason += direct_refusal_ == 0
                ? mode_reason_
                : "buffered: direct I/O is refused (" + errno_text(direct_refusal_) + ")";
  reason.copy(stats.reason, sizeof stats.reason - 1);
  return stats;
}

}  // namespace gb::features
