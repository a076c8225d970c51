#include "features/row_reading.h"

#include <algorithm>
#include <cstring>

#include "runtime/backend.h"

namespace gb::features {
namespace {

int bytes_to_swap(const io::RowLayout& layout) {
  const DtypeInfo type = describe(layout.dtype);
  return !layout.big_endian ? 0 : type.kind == 'c' ? type.size / 2 : type.size;
}

// A pread thread waits for each read, so it is worth waking for a few. The others are not.
int64_t wants_per_chunk(gb_engine engine, int64_t wants, int threads) {
  const int64_t fewest = engine == GB_ENGINE_PREAD ? 4 : 128;
  return std::clamp<int64_t>(wants / (int64_t{8} * threads), fewest, 1024);
}

}  // namespace

class RowReading::Lane final : public io::TransferStream {
 public:
  Lane(RowReading& reading, Uploader* uploader) : reading_(reading), uploader_(uploader) {}

  bool next(io::Transfer& transfer, char* bounce) override {
    if (reading_.stopped()) return false;
    if (wants_.empty() && !reading_.claim(plane_, wants_)) return false;
    const io::Extent extent = io::next_extent(wants_, reading_.pieces_of(plane_), reading_.rule_);
    wants_ = wants_.subspan(extent.wants.size());
    char* in_place = place_in_output(extent);
    transfer = {extent, plane_, in_place != nullptr ? in_place : bounce};
    return true;
  }

  void deliver(const io::Transfer& transfer) override {
    const io::Pieces pieces = reading_.pieces_of(transfer.plane);
    const int64_t offset_in_row = reading_.offset_in_row(transfer.plane);
    for (const io::Want& want : transfer.extent.wants) {
      put(want, offset_in_row, transfer.buffer + (pieces.start(want.row) - transfer.extent.offset));
    }
  }

  // Returns the bytes copied.
  int64_t copy_from(const char* mapping) {
    constexpr size_t kAhead = 8;
    int64_t copied = 0;
    while (!reading_.stopped() && reading_.claim(plane_, wants_)) {
      const io::Pieces pieces = reading_.pieces_of(plane_);
      const int64_t offset_in_row = reading_.offset_in_row(plane_);
      for (size_t i = 0; i < wants_.size(); ++i) {
        if (i + kAhead < wants_.size()) {
          prefetch_row(mapping + pieces.start(wants_[i + kAhead].row), pieces.bytes);
        }
        put(wants_[i], offset_in_row, mapping + pieces.start(wants_[i].row));
      }
      copied += std::ssize(wants_) * pieces.bytes;
    }
    return copied;
  }

 private:
  // The output's own memory, if the extent is exactly the rows there. A padded read would
  // overwrite their neighbours.
  char* place_in_output(const io::Extent& extent) const {
    const Rows& out = reading_.read_.out;
    if (!reading_.read_.in_place || uploader_ != nullptr || reading_.swap_bytes_ != 0 ||
        reading_.piece_bytes_ != out.row_bytes) {
      return nullptr;
    }
    const io::Want& first = extent.wants.front();
    const int64_t rows = extent.wants.back().row - first.row + 1;
    if (extent.length != rows * out.row_bytes) return nullptr;
    if (rows > 1) {
      if (!out.packed() || rows != std::ssize(extent.wants)) return nullptr;
      for (int64_t i = 0; i < rows; ++i) {
        const io::Want& want = extent.wants[i];
        if (want.row != first.row + i || want.position != first.position + i) return nullptr;
      }
    }
    char* place = out.row(first.position);
    const int64_t alignment = reading_.mode_.direct ? reading_.file_.direct_.memory_alignment : 1;
    return (reinterpret_cast<intptr_t>(place) & (alignment - 1)) == 0 ? place : nullptr;
  }

  void put(const io::Want& want, int64_t offset_in_row, const char* piece) const {
    const Rows& out = reading_.read_.out;
    const int64_t offset = want.position * out.stride + offset_in_row;
    char* to = uploader_ != nullptr ? uploader_->stage(offset) : out.data + offset;
    const int swap = reading_.swap_bytes_;
    if (swap == 0) {
      if (to != piece) std::memcpy(to, piece, reading_.piece_bytes_);
      return;
    }
    for (int64_t at = 0; at < reading_.piece_bytes_; at += swap) {
      std::reverse_copy(piece + at, piece + at + swap, to + at);
    }
  }

  RowReading& reading_;
  Uploader* uploader_;
  int64_t plane_ = 0;
  std::span<const io::Want> wants_;
};

RowReading::RowReading(const RowFile& file, const RowRead& read, Mode mode)
    : file_(file),
      read_(read),
      mode_(mode),
      rule_(file.merge_rule(mode)),
      piece_bytes_(file.piece_bytes()),
      swap_bytes_(bytes_to_swap(file.layout())),
      threads_(file.threads_for(mode, read.context_threads)),
      chunk_wants_(wants_per_chunk(mode.engine, std::ssize(read.wants), threads_)),
      chunks_per_plane_(ceil_div(std::ssize(read.wants), chunk_wants_)),
      chunks_(chunks_per_plane_ * (file.layout().row_bytes() / piece_bytes_)) {}

io::Pieces RowReading::pieces_of(int64_t plane) const {
  const io::RowLayout& layout = file_.layout();
  if (!layout.fortran_order) return {layout.offset, layout.stride, piece_bytes_};
  return {layout.offset + plane * layout.rows() * piece_bytes_, piece_bytes_, piece_bytes_};
}

int64_t RowReading::offset_in_row(int64_t plane) const {
  if (plane == 0) return 0;
  const std::vector<int64_t>& shape = file_.layout().shape;
  int64_t element = 0;
  for (size_t axis = 1; axis < shape.size(); plane /= shape[axis++]) {
    element = element * shape[axis] + plane % shape[axis];
  }
  return element * piece_bytes_;
}

bool RowReading::claim(int64_t& plane, std::span<const io::Want>& wants) {
  check_interrupt();
  const std::span<const io::Want> all = read_.wants;
  // Moves a boundary past any repeats, so that each row is read once.
  const auto boundary = [&](int64_t chunk) {
    const auto at = all.begin() + std::min(chunk * chunk_wants_, std::ssize(all));
    if (chunk == 0 || mode_.engine == GB_ENGINE_MMAP) return at;
    if (at == all.end() || at->row != at[-1].row) return at;
    return std::ranges::upper_bound(at, all.end(), at->row, {}, &io::Want::row);
  };
  for (int64_t chunk = next_chunk_++; chunk < chunks_; chunk = next_chunk_++) {
    plane = chunk / chunks_per_plane_;
    wants = {boundary(chunk % chunks_per_plane_), boundary(chunk % chunks_per_plane_ + 1)};
    if (!wants.empty()) return true;
  }
  return false;
}

bool RowReading::stopped() const {
  read_.stop_if_cancelled();
  return error_.raised();
}

// A reader that met a failure is dropped, with whatever its ring still has queued.
void RowReading::run_lane() {
  const cuda::DeviceScope scope(read_.device);
  std::unique_ptr<Reader> reader = file_.borrow_reader(mode_);
  Uploader* uploader = nullptr;
  if (read_.device != GB_DEVICE_CPU) {
    if (!reader->uploader || reader->uploader->device() != read_.device) {
      reader->uploader.emplace(read_.device, piece_bytes_);
    }
    uploader = &*reader->uploader;
    uploader->begin(read_.out.data, read_.out.stride | piece_bytes_, *read_.ready);
  }
  Lane lane(*this, uploader);
  io::Channel channel{file_.file_, mode_.direct ? file_.direct_.fd.get() : file_.file_.fd(),
                      rule_.alignment};
  try {
    if (mode_.engine == GB_ENGINE_IO_URING) {
      reader->ring->read(channel, lane, reader->bounce.data(), file_.slot_bytes_);
    } else if (mode_.engine == GB_ENGINE_PREAD) {
      io::read_with_pread(channel, lane, reader->bounce.data());
    } else {
      channel.bytes = lane.copy_from(file_.mapping_.data());
    }
    if (uploader != nullptr) uploader->finish();
    file_.give_back(std::move(reader));
  } catch (...) {
    error_.capture(0);
    if (uploader != nullptr && reader) uploader->abandon();
  }
  file_.count_read(channel.requests, channel.bytes);
}

void RowReading::run() {
  auto lane_body = [this](int) {
    try {
      if (next_chunk_ < chunks_) run_lane();
    } catch (...) {
      error_.capture(0);
    }
  };
  ThreadPool::io().run(static_cast<int>(std::min<int64_t>(threads_, chunks_)), lane_body);
  error_.rethrow();
}

}  // namespace gb::features
