#include "runtime/gpu.h"

namespace gb {
namespace {

Fault decode(const FaultRecord& record) {
  std::array<uint64_t, 2> halves{};
  for (int word = 0; word < FaultRecord::kWords; ++word) {
    halves[word / 4] |= (record.words[word] & 0xffff) << (16 * (word % 4));
  }
  const uint64_t key = record.words[0] >> 16;
  return {static_cast<FaultKind>(key >> FaultRecord::kPositionBits),
          static_cast<int64_t>(key & ((1ULL << FaultRecord::kPositionBits) - 1)),
          static_cast<int64_t>(halves[0]), static_cast<int64_t>(halves[1])};
}

}  // namespace

Gpu::Gpu(gb_device device, cuda::Stream stream)
    : device_(device),
      traits_(cuda::device_traits(device)),
      stream_(stream),
      scratch_(GB_MEMORY_DEVICE, device),
      staging_(GB_MEMORY_PINNED, device),
      mailbox_(GB_MEMORY_PINNED, device, sizeof(Mailbox)),
      records_(GB_MEMORY_DEVICE, device, kChannels * sizeof(FaultRecord)) {
  mailbox() = {};
  fill(records_.data(), 0xff, records_.bytes());
  leave_pending();
}

void Gpu::set_stream(cuda::Stream stream) {
  // The old stream may be gone by now, which is why each call records its end itself.
  if (pending_) pending_work_.hold_back(stream);
  stream_ = stream;
}

void Gpu::begin_call(bool deferred) {
  channel_ = deferred ? kDeferred : kWaiting;
  ++call_;
}

void Gpu::leave_pending() {
  pending_work_.record(stream_);
  pending_ = true;
  busy_ = false;
}

void Gpu::abandon_call() noexcept {
  try {
    finish();
  } catch (const std::exception&) {
    return;  // The exception that ended the call is the one to report.
  }
}

FaultChannel Gpu::faults() const {
  return {records_.data<FaultRecord>() + channel_, &mailbox().flags[channel_], call_};
}

TileStatus Gpu::tile_status(int64_t tiles) {
  constexpr int64_t kLeastTiles = 4096;
  const bool grows = 16 * tiles > tile_status_.bytes();
  if (grows) tile_status_ = Buffer(GB_MEMORY_DEVICE, device_, 16 * larger(2 * tiles, kLeastTiles));
  if (grows || tile_tag_ == UINT32_MAX) {
    fill(tile_status_.data(), 0, tile_status_.bytes());
    tile_tag_ = 0;
  }
  return {tile_status_.data<uint64_t>(), ++tile_tag_};
}

void Gpu::copy(const Rows& from, const Rows& to) {
  busy_ = true;
  cuda::copy_async(stream_, from, to);
}

void Gpu::fill(void* data, int byte, int64_t bytes) {
  busy_ = true;
  cuda::fill_async(stream_, data, byte, bytes);
}

void Gpu::wait() { wait_and_report(kWaiting); }
void Gpu::synchronize() { wait_and_report(kDeferred); }

void Gpu::finish() {
  if (busy_) wait();
}

void Gpu::wait_and_report(Channel channel) {
  ++waits_;
  cuda::wait_for_stream(stream_);
  pending_ = busy_ = false;
  if (std::exchange(mailbox().flags[channel], 0) == 0) return;
  FaultRecord* on_device = records_.data<FaultRecord>() + channel;
  FaultRecord record{};
  cuda::copy_async(stream_, on_device, &record, sizeof record);
  cuda::fill_async(stream_, on_device, 0xff, sizeof record);
  cuda::wait_for_stream(stream_);
  throw_fault(decode(record));
}

void Gpu::wait_quietly() noexcept {
  try {
    if (pending_) pending_work_.wait();
  } catch (const std::exception&) {
    return;  // A destructor has nobody to report to.
  }
}

}  // namespace gb
