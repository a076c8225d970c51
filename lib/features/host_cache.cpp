#include "features/host_cache.h"

#include <cstring>

#include "features/gather.h"
#include "runtime/random.h"
#include "runtime/thread_pool.h"

namespace gb::features {
namespace {

constexpr int64_t kGrain = 1024;
constexpr int64_t kAhead = 8;
constexpr uint8_t kClaimed = 2;  // beside a slot's visited flag, within `admit`

}  // namespace

HostCache::HostCache(int64_t capacity, int64_t row_bytes)
    : capacity_(static_cast<int32_t>(capacity)),
      storage_(GB_MEMORY_HOST, GB_DEVICE_CPU, checked_bytes(capacity, row_bytes)),
      rows_{storage_.data(), capacity, row_bytes, row_bytes},
      buckets_(size_t{1} << bits_for(capacity + capacity / 2 + 1), kNone),
      entries_(capacity),
      visited_(capacity) {}

size_t HostCache::home(int64_t row) const { return mix_bits(row) & (buckets_.size() - 1); }

// Where the row is, or the empty bucket where it would go.
size_t HostCache::bucket_of(int64_t row) const {
  size_t bucket = home(row);
  while (buckets_[bucket] != kNone && entries_[buckets_[bucket]].row != row) {
    bucket = (bucket + 1) & (buckets_.size() - 1);
  }
  return bucket;
}

std::span<io::Want> HostCache::serve(int threads, std::span<io::Want> wants, const Rows& out) {
  const InterruptScope uninterrupted;
  const std::shared_lock lock(mutex_);
  parallel_for(threads, std::ssize(wants), kGrain, [&](int64_t begin, int64_t end) {
    int32_t slots[kGrain];
    for (int64_t i = begin; i < end; ++i) {
      if (i + kAhead < end) __builtin_prefetch(&buckets_[home(wants[i + kAhead].row)]);
      slots[i - begin] = buckets_[bucket_of(wants[i].row)];
    }
    for (int64_t i = begin; i < end; ++i) {
      if (i + kAhead < end && slots[i + kAhead - begin] != kNone) {
        prefetch_row(rows_.row(slots[i + kAhead - begin]), rows_.row_bytes);
      }
      const int32_t slot = slots[i - begin];
      if (slot == kNone) continue;
      std::atomic_ref(visited_[slot]).store(1, std::memory_order_relaxed);
      std::memcpy(out.row(wants[i].position), rows_.row(slot), rows_.row_bytes);
      wants[i].row = kNone;
    }
  });
  const auto served = [](const io::Want& want) { return want.row == kNone; };
  const int64_t misses = std::remove_if(wants.begin(), wants.end(), served) - wants.begin();
  stats_.hits += std::ssize(wants) - misses;
  stats_.misses += misses;
  return wants.first(misses);
}

// Closes the gap, so that no search stops early at it.
void HostCache::forget(size_t bucket) {
  const size_t mask = buckets_.size() - 1;
  for (size_t next = (bucket + 1) & mask; buckets_[next] != kNone; next = (next + 1) & mask) {
    if (((next - home(entries_[buckets_[next]].row)) & mask) < ((next - bucket) & mask)) continue;
    buckets_[bucket] = buckets_[next];
    bucket = next;
  }
  buckets_[bucket] = kNone;
}

// The hand moves from old rows to new ones, and spares each visited row once.
int32_t HostCache::evict() {
  const auto or_oldest = [this](int32_t slot) { return slot != kNone ? slot : oldest_; };
  int32_t slot = or_oldest(hand_);
  while (std::exchange(visited_[slot], 0) != 0) slot = or_oldest(entries_[slot].newer);
  const Entry entry = entries_[slot];
  hand_ = entry.newer;
  (entry.newer != kNone ? entries_[entry.newer].older : newest_) = entry.older;
  (entry.older != kNone ? entries_[entry.older].newer : oldest_) = entry.newer;
  forget(bucket_of(entry.row));
  return slot;
}

void HostCache::admit(int threads, Arena& scratch, std::span<const io::Want> wants,
                      const Rows& from, bool visited) {
  if (capacity_ == 0 || wants.empty()) return;
  auto* slots = scratch.take<int32_t>(std::ssize(wants));
  const InterruptScope uninterrupted;
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < wants.size(); ++i) {
    if (i + kAhead < wants.size()) __builtin_prefetch(&buckets_[home(wants[i + kAhead].row)]);
    slots[i] = kNone;
    if (buckets_[bucket_of(wants[i].row)] != kNone) continue;
    const int32_t slot = slots[i] = used_ < capacity_ ? used_++ : evict();
    entries_[slot] = {wants[i].row, kNone, newest_};
    (newest_ != kNone ? entries_[newest_].newer : oldest_) = slot;
    newest_ = buckets_[bucket_of(wants[i].row)] = slot;
    visited_[slot] = static_cast<uint8_t>(visited);
  }
  stats_.rows_held = used_;
  // One call may take a slot many times, even for the same row. Only the last taker fills it.
  for (int64_t i = std::ssize(wants) - 1; i >= 0; --i) {
    if (slots[i] == kNone) continue;
    uint8_t& flags = visited_[slots[i]];
    if ((flags & kClaimed) != 0) slots[i] = kNone;
    flags |= kClaimed;
  }
  parallel_for(threads, std::ssize(wants), kGrain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (slots[i] == kNone) continue;
      visited_[slots[i]] &= ~kClaimed;
      std::memcpy(rows_.row(slots[i]), from.row(wants[i].position), rows_.row_bytes);
    }
  });
}

}  // namespace gb::features
