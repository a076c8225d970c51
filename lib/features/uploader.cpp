#include "features/uploader.h"

#include "cuda/features/features.h"

namespace gb::features {

// A megabyte takes PCIe about as long as queueing its copy and kernel takes the host.
constexpr int64_t kHalfBytes = 1 << 20;

Uploader::Uploader(gb_device device, int64_t piece_bytes)
    : device_(device),
      piece_bytes_(piece_bytes),
      capacity_(ceil_div(kHalfBytes, piece_bytes + 8)),
      pieces_start_(round_up(capacity_ * 8, 256)),
      on_device_(GB_MEMORY_DEVICE, device, pieces_start_ + capacity_ * piece_bytes) {
  for (Half& half : halves_) half.pinned = Buffer(GB_MEMORY_PINNED, device, on_device_.bytes());
}

void Uploader::begin(char* out, int64_t offset_step, const cuda::Event& ready) {
  out_ = out;
  offset_step_ = offset_step;
  staged_ = 0;
  ready.hold_back(stream_.get());
}

char* Uploader::stage(int64_t offset) {
  if (staged_ == capacity_) {
    send();
    halves_[filling_].copied.wait();
  }
  const Buffer& pinned = halves_[filling_].pinned;
  pinned.data<int64_t>()[staged_] = offset;
  return pinned.data() + pieces_start_ + staged_++ * piece_bytes_;
}

void Uploader::send() {
  const Half& half = halves_[filling_];
  const Rows pieces{on_device_.data() + pieces_start_, staged_, piece_bytes_, piece_bytes_};
  cuda::copy_async(stream_.get(), half.pinned.data(), on_device_.data(),
                   pieces_start_ + pieces.span_bytes());
  half.copied.record(stream_.get());
  cuda::scatter(stream_.get(), pieces, on_device_.data<int64_t>(), offset_step_, out_);
  filling_ = 1 - filling_;
  staged_ = 0;
}

void Uploader::finish() {
  if (staged_ > 0) send();
  cuda::wait_for_stream(stream_.get());
}

void Uploader::abandon() noexcept {
  try {
    cuda::wait_for_stream(stream_.get());
  } catch (const std::exception&) {
    return;  // The failure that led here is the one to report.
  }
}

}  // namespace gb::features
