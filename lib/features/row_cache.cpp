#include "features/row_cache.h"

#include "features/ranked_placement.h"
#include "features/shared_placement.h"

namespace gb::features {

RowCache::RowCache(gb_device device, const Shape& shape) : device_(device), rows_(shape.rows) {
  const gb_memory memory = device == GB_DEVICE_CPU ? GB_MEMORY_HOST : GB_MEMORY_DEVICE;
  // Whole pages, so that pinning them leaves other memory alone.
  own_memory_ =
      Buffer(memory, device, round_up(checked_bytes(shape.capacity, shape.row_bytes), 4096));
  slots_ = {own_memory_.data(), shape.capacity, shape.row_bytes, shape.row_bytes, memory};
  placement_ = std::make_unique<RankedPlacement>(device, shape.capacity, shape.rows);
}

RowCache::RowCache(const Shape& shape, const std::string& name, const io::File& file)
    : rows_(shape.rows) {
  const int64_t front = SharedPlacement::bytes(shape.capacity, shape.rows);
  char* memory =
      shared_memory_.emplace(name, front + checked_bytes(shape.capacity, shape.row_bytes), file)
          .data();
  slots_ = {memory + front, shape.capacity, shape.row_bytes, shape.row_bytes};
  placement_ = std::make_unique<SharedPlacement>(memory, shape.capacity);
}

Backend RowCache::backend(Context& ctx) const {
  return device_ == GB_DEVICE_CPU ? Backend::host_of(ctx) : Backend(ctx);
}

Rows RowCache::slots() const {
  Rows rows = slots_;
  if (pinned_) rows.memory = GB_MEMORY_PINNED;
  return rows;
}

std::string RowCache::why_not_pinned() const {
  const std::lock_guard lock(pinning_);
  return pin_ ? pin_->refusal() : "";
}

void RowCache::pin(gb_device device) {
  if (slots_.span_bytes() - bytes_held() > available_memory()) {
    pin_.emplace("there is not enough free memory for all of it");
    return;
  }
  pinned_ = pin_.emplace(slots_.data, slots_.span_bytes(), Pin::kWritable).held();
  try {
    if (pinned_) mirror_.emplace(device, capacity(), rows_);
  } catch (const Error& error) {
    if (error.status() != GB_ERR_MEMORY) throw;  // Without a mirror, the host looks the ids up.
  }
}

// The first GPU to read much gets the mirror.
GpuMirror* RowCache::mirror_for(Context& ctx, int64_t rows) {
  const std::lock_guard lock(pinning_);
  bytes_for_gpus_ += rows * slots_.row_bytes;
  if (!pin_ && worth_pinning(bytes_for_gpus_, slots_.span_bytes())) pin(ctx.device());
  return mirror_ && mirror_->device() == ctx.device() ? &*mirror_ : nullptr;
}

Split RowCache::serve_here(Context& ctx, const Wanted& wanted, const Rows& out) {
  const Backend own = backend(ctx);
  const Wanted placed = wanted.on(own);
  auto* found = own.scratch().take<int32_t>(wanted.count());
  placement_->find(own, placed.rows, found);
  const Split split = split_by_slot(own, placed, found, capacity(), rows_);
  transfer_rows(ctx, slots(), split.slots, out, split.hits.positions, split.hits.count());
  return split;
}

Wanted RowCache::serve(Context& ctx, const Wanted& wanted, const Rows& out) {
  Wanted rest = wanted;
  if (wanted.count() > 0 && capacity() > 0) {
    const InterruptScope uninterrupted;
    const std::shared_lock lock(mutex_);
    const Settled settled(ctx);
    const bool crosses = device_ == GB_DEVICE_CPU && out.on_device();
    if (GpuMirror* mirror = crosses ? mirror_for(ctx, wanted.count()) : nullptr) {
      const Split mirrored = mirror->look_up(ctx, *placement_, wanted);
      transfer_rows(ctx, slots(), mirrored.slots, out, mirrored.hits.positions,
                    mirrored.hits.count());
      if ((rest = mirrored.misses).count() > 0) {
        // Uses matter only when rows compete for slots, and the host is involved then anyway.
        const Backend host = backend(ctx);
        placement_->find(host, host.local(mirrored.hits.rows),
                         host.scratch().take<int32_t>(mirrored.hits.count()));
        // Another process may have cached rows of which the mirror has not heard.
        const Split found = serve_here(ctx, rest, out);
        mirror->note_changes(found.slots);
        rest = found.misses;
      }
    } else {
      rest = serve_here(ctx, wanted, out).misses;
    }
    Backend(ctx).wait();
  }
  hits_ += wanted.count() - rest.count();
  misses_ += rest.count();
  return rest;
}

void RowCache::admit(Context& ctx, const Wanted& offer, const Rows& from, const Outlook& outlook) {
  if (offer.count() == 0 || capacity() == 0) return;
  const Backend own = backend(ctx);
  const Arena::Scope scope(own.scratch());
  const Wanted placed = offer.on(own);
  const InterruptScope uninterrupted;
  const std::lock_guard lock(mutex_);
  const Settled settled(ctx);
  for (int64_t seen = 0; seen < capacity();) {
    const Arena::Scope round(own.scratch());
    const Moves moves = placement_->place(own, placed, outlook);
    if (mirror_) mirror_->note_changes(moves.slots);
    try {
      transfer_rows(ctx, from, moves.wanted.positions, slots(), moves.slots, moves.slots.count);
      if (!own.on_gpu()) Backend(ctx).wait();  // Other processes do not wait for the lock.
    } catch (...) {
      placement_->cancel(moves);
      throw;
    }
    placement_->publish(own, moves, outlook);
    Backend(ctx).wait();
    if (outlook.preload == 0 || !moves.left_some) return;
    seen += moves.slots_seen;
  }
}

}  // namespace gb::features
