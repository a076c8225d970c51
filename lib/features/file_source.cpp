#include "features/file_source.h"

#include <numeric>

#include "features/gather.h"

namespace gb::features {
namespace {

// The system counts pinned pages of a file as free, so this process keeps its own count.
std::atomic<int64_t> pinned_file_bytes = 0;

// The wants of several fetches, as one read. Its output starts at the lowest of theirs, and has a
// stride so fine that each of their rows is one of its own.
class Sweep {
 public:
  Sweep(Arena& scratch, std::span<const Fetch> fetches) {
    int64_t wants = 0;
    for (const Fetch& fetch : fetches) {
      wants += fetch.wanted.count();
      if (fetch.bytes() > 0 && (out_.data == nullptr || fetch.out.data < out_.data))
        out_ = fetch.out;
    }
    for (const Fetch& fetch : fetches) {
      if (fetch.bytes() > 0)
        out_.stride = std::gcd(out_.stride, std::gcd(fetch.out.stride, offset_of(fetch)));
    }
    wants_ = scratch.take<io::Want>(wants);
  }

  // Lists a fetch's wants for a read of its own. Only keep() makes them part of the sweep.
  std::span<io::Want> list(const Wanted& wanted) const {
    io::Want* wants = wants_ + count_;
    for (int64_t i = 0; i < wanted.count(); ++i)
      wants[i] = {wanted.rows[i], wanted.positions.or_position(i)};
    return {wants, static_cast<size_t>(wanted.count())};
  }

  void keep(const Fetch& fetch) {
    const int64_t first = offset_of(fetch) / out_.stride;
    const int64_t step = fetch.out.stride / out_.stride;
    for (const int64_t end = count_ + fetch.wanted.count(); count_ < end; ++count_) {
      wants_[count_].position = first + wants_[count_].position * step;
    }
  }

  std::span<io::Want> wants() const { return {wants_, static_cast<size_t>(count_)}; }
  const Rows& out() const { return out_; }

 private:
  int64_t offset_of(const Fetch& fetch) const {
    return reinterpret_cast<intptr_t>(fetch.out.data) - reinterpret_cast<intptr_t>(out_.data);
  }

  Rows out_;
  io::Want* wants_;
  int64_t count_ = 0;
};

}  // namespace

FileSource::PinnedPages::PinnedPages(const RowFile& rows, std::string file_identity)
    : identity(std::move(file_identity)) {
  const int64_t bytes = rows.layout().end();
  if (pinned_file_bytes + bytes > available_memory() / 2) {
    pin.emplace("it would take more than half of the free memory");
    return;
  }
  mapping = io::Mapping::of_file(rows.file(), bytes);
  mapping.populate();
  if (pin.emplace(mapping.data(), bytes, Pin::kReadOnly).held()) pinned_file_bytes += bytes;
}

FileSource::PinnedPages::~PinnedPages() {
  if (pin->held()) pinned_file_bytes -= mapping.bytes();
}

// Pinned pages stay as they were when their file is cut and written again, so a change drops them.
// Other reads go on through the engine while one pins, which may take as long as reading the file.
std::shared_ptr<const FileSource::PinnedPages> FileSource::pinned_pages(int64_t bytes) const {
  std::string now = rows_.identity();
  Pinning& state = pinning_.get();
  std::unique_lock lock(state.mutex);
  if (state.pages && state.pages->identity != now) {
    state.pages.reset();
    state.bytes_for_gpus = 0;
  }
  state.bytes_for_gpus += bytes;
  if (state.pages || state.under_way || !worth_pinning(state.bytes_for_gpus, layout().end()) ||
      rows_.file().size() < layout().end()) {
    return state.pages;
  }
  state.under_way = true;
  lock.unlock();
  std::shared_ptr<const PinnedPages> made;
  FirstError error;
  try {
    made = std::make_shared<PinnedPages>(rows_, std::move(now));
  } catch (...) {
    error.capture(0);
  }
  lock.lock();
  state.under_way = false;
  error.rethrow();
  return state.pages = made;
}

bool FileSource::read_in_place(Context& ctx, const Fetch& fetch) const {
  if (!fetch.out.on_device() || !rows_.maps_rows()) return false;
  const std::shared_ptr<const PinnedPages> pages = pinned_pages(fetch.bytes());
  if (!pages || !pages->pin->held()) return false;
  const io::RowLayout& rows = layout();
  const Settled settled(ctx);
  gather(ctx,
         {pages->mapping.data() + rows.offset, rows.rows(), rows.row_bytes(), rows.stride,
          GB_MEMORY_PINNED},
         fetch.wanted, fetch.out);
  ctx.gpu().wait();
  if (rows_.file().size() < rows.end()) return false;  // The engine reports that.
  rows_.count_read(1, fetch.bytes());
  return true;
}

Origins FileSource::read(Context& ctx, std::span<const Fetch> fetches,
                         const ReadOptions& options) const {
  const Backend host = Backend::host_of(ctx);
  const Arena::Scope scope(host.scratch());
  Origins origins;
  RowRead read{.context_threads = ctx.threads(), .cancelled = options.cancelled};
  std::optional<Sweep> sweep;
  for (const Fetch& fetch : fetches) {
    if (fetch.bytes() == 0) continue;
    if (read_in_place(ctx, fetch)) {
      origins.host_memory += fetch.bytes();
      continue;
    }
    if (!sweep) sweep.emplace(host.scratch(), fetches);
    read.wants = sweep->list(fetch.wanted.on(host));
    read.out = fetch.out;
    if (!fetch.out.on_device() && rows_.read_from_page_cache(read)) {
      origins.host_memory += fetch.bytes();
      continue;
    }
    sweep->keep(fetch);
    (rows_.is_mapped() ? origins.host_memory : origins.file) += fetch.bytes();
    if (rows_.is_mapped() && fetch.out.on_device()) origins.relayed += fetch.bytes();
  }
  if (!sweep || sweep->wants().empty()) return origins;
  read.wants = sweep->wants();
  read.out = sweep->out();
  std::optional<cuda::Event> ready;
  if (read.out.on_device()) {
    ready.emplace().record(ctx.gpu().stream());
    read.device = ctx.device();
    read.ready = &*ready;
  }
  rows_.read(host.scratch(), read);
  return origins;
}

gb_store_stats FileSource::stats() const {
  gb_store_stats stats = rows_.stats();
  Pinning& state = pinning_.get();
  const std::lock_guard lock(state.mutex);
  if (state.pages) {
    const Pin& pin = *state.pages->pin;
    add_reason(stats, pin.held() ? "GPUs read the page cache in place"
                                 : "the file is not pinned for GPUs: " + pin.refusal());
  }
  return stats;
}

}  // namespace gb::features
