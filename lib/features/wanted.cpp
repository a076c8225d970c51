#include "features/wanted.h"

#include <array>

#include "features/cache_steps.h"

namespace gb::features {
namespace {

// Rows seen through an index, from some entry of it on.
struct Side {
  Rows rows;
  Ids index;

  Side part(int64_t first, int64_t count) const {
    return index.present() ? Side{rows, index.slice(first, count)} : Side{rows.slice(first, count)};
  }
};

void move(const Backend& backend, const Side& from, const Side& to, int64_t count) {
  if (!from.index.present() && !to.index.present()) {
    return backend.copy(from.rows.slice(0, count), to.rows.slice(0, count));
  }
  backend.move_rows(from.rows, from.index, to.rows, to.index, count);
}

// Through two pinned buffers: the threads work on one while the GPU works on the other.
void relay(Context& ctx, const Side& from, const Side& to, int64_t count) {
  constexpr int64_t kBufferBytes = 16 << 20;  // long enough to be worth waking the threads
  const Backend gpu(ctx);
  const Backend host = Backend::host_of(ctx);
  Arena& staging = ctx.gpu().staging();
  const Arena::Scope scope(staging);
  const int64_t row_bytes = from.rows.row_bytes;
  const int64_t step =
      std::clamp<int64_t>(std::min(kBufferBytes, staging.room() / 4) / row_bytes, 1, count);
  std::array<Side, 2> buffers;
  for (Side& buffer : buffers) {
    buffer.rows = {staging.take<char>(step * row_bytes), step, row_bytes, row_bytes,
                   GB_MEMORY_PINNED};
  }
  const bool up = to.rows.on_device();
  const Backend& filler = up ? host : gpu;
  const Backend& drainer = up ? gpu : host;
  const Side source{from.rows, filler.local(from.index)};
  const Side target{to.rows, drainer.local(to.index)};
  const auto pass = [&](bool fills, int64_t turn) {
    const int64_t rows = std::min(step, count - turn * step);
    if (turn < 0 || rows <= 0) return;
    const Side& buffer = buffers[turn % 2];
    if (fills) return move(filler, source.part(turn * step, rows), buffer, rows);
    move(drainer, buffer, target.part(turn * step, rows), rows);
  };
  for (int64_t turn = 0; turn <= ceil_div(count, step); ++turn) {
    pass(!up, up ? turn - 1 : turn);  // the GPU's share, which is only queued
    pass(up, up ? turn : turn - 1);
    gpu.wait();
  }
}

}  // namespace

Split split_by_slot(const Backend& backend, const Wanted& wanted, const int32_t* slots,
                    int64_t slot_limit, int64_t row_limit) {
  constexpr int kOrderBits = 15;  // two passes of the sort; a finer order gains nothing
  const int64_t count = wanted.count();
  const int bits = backend.on_gpu() ? std::min(bits_for(count), kOrderBits) : 0;
  const uint32_t first_miss = 1U << bits;
  Arena& scratch = backend.scratch();
  const auto take = [&](int width) { return as_ids(backend.take_rows(count, width)); };
  const Wanted ordered{take(wanted.rows.width), take(sizeof(int32_t))};
  const Ids ordered_slots = take(sizeof(int32_t));

  const Arena::Scope scope(scratch);
  auto* labels = scratch.take<uint32_t>(count);
  backend.for_each(count,
                   steps::LabelBySlot{wanted.rows, slots, std::max(bits_for(slot_limit) - bits, 0),
                                      std::max(bits_for(row_limit) - bits, 0), first_miss, labels});
  const Grouping groups = backend.group(labels, count, int64_t{2} * first_miss);
  backend.for_each(count, steps::Arrange{groups.order, wanted.rows, wanted.positions, slots,
                                         ordered.rows, ordered.positions, ordered_slots});
  const int64_t hits = backend.download(groups.offsets + first_miss);
  const auto part = [&](int64_t first, int64_t size) {
    return Wanted{ordered.rows.slice(first, size), ordered.positions.slice(first, size)};
  };
  return {part(0, hits), ordered_slots.slice(0, hits), part(hits, count - hits)};
}

void transfer_rows(Context& ctx, const Rows& from, const Ids& from_index, const Rows& to,
                   const Ids& to_index, int64_t count) {
  if (count == 0 || from.row_bytes == 0) return;
  const bool on_gpu = from.on_device() || to.on_device();
  if (on_gpu && (from.memory == GB_MEMORY_HOST || to.memory == GB_MEMORY_HOST)) {
    return relay(ctx, {from, from_index}, {to, to_index}, count);
  }
  const Backend mover = on_gpu ? Backend(ctx) : Backend::host_of(ctx);
  move(mover, {from, mover.local(from_index)}, {to, mover.local(to_index)}, count);
}

}  // namespace gb::features
