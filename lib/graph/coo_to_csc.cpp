// A stable counting sort in two levels. Scattering edges straight to their columns would miss the
// cache on every write, so they go first to a few hundred buckets of neighbouring columns, and each
// bucket is then sorted within the cache.
#include <algorithm>
#include <utility>

#include "graph/cpu.h"
#include "runtime/thread_pool.h"

namespace gb::graph::cpu {
namespace {

constexpr int64_t kBucketEdges = 1 << 16;    // a bucket's output then fits the L2 cache
constexpr int64_t kMaxBuckets = 2048;        // and the buckets' open pages fit the TLB
constexpr int64_t kMaxChunkEdges = 1 << 23;  // a sort is interrupted between chunks
constexpr int kMaxColumnBits = 22;           // bounds each thread's column counters

template <class Word>
class BucketSort {
 public:
  BucketSort(Context& ctx, const Ids& src, const Ids& dst, int64_t num_src, int64_t num_dst)
      : ctx_(ctx), src_(src), dst_(dst), num_src_(num_src), num_dst_(num_dst) {
    const int64_t wanted = std::clamp<int64_t>(src.count / kBucketEdges, 1, kMaxBuckets);
    column_bits_ = std::min(bits_for(ceil_div(num_dst, wanted)), kMaxColumnBits);
    buckets_ = ceil_div(num_dst, int64_t{1} << column_bits_);
    chunk_edges_ = std::clamp(ceil_div(src.count, ctx.threads()), kBucketEdges, kMaxChunkEdges);
    chunks_ = ceil_div(src.count, chunk_edges_);
  }

  void run(const CscOutput& out) {
    cursors_ = ctx_.scratch().take<int64_t>(chunks_ * buckets_);
    bucket_starts_ = ctx_.scratch().take<int64_t>(buckets_ + 1);
    for_each_chunk([&](auto... chunk) { count_chunk(chunk...); });
    place_chunks();
    records_ = ctx_.scratch().take<Record>(src_.count);
    for_each_chunk([&](auto... chunk) { scatter_chunk(chunk...); });

    const int threads = static_cast<int>(std::min<int64_t>(ctx_.threads(), buckets_));
    auto* counters = ctx_.scratch().take<Word>(int64_t{threads} << column_bits_);
    parallel_tasks(threads, buckets_, [&](int64_t bucket, int lane) {
      sort_bucket(bucket, counters + (int64_t{lane} << column_bits_), out);
    });
    out.indptr.set(num_dst_, src_.count);
  }

 private:
  struct Record {
    Word source;
    Word edge;
    Word column;  // within the bucket
  };

  template <class Body>
  void for_each_chunk(Body&& body) {
    parallel_for(ctx_.threads(), src_.count, chunk_edges_, [&](int64_t begin, int64_t end) {
      body(begin, end, cursors_ + begin / chunk_edges_ * buckets_);
    });
  }

  void count_chunk(int64_t begin, int64_t end, int64_t* counts) const {
    const Ids dst = dst_;
    const int64_t limit = num_dst_;
    std::fill_n(counts, buckets_, 0);
    for (int64_t e = begin; e < end; ++e) {
      const int64_t column = dst[e];
      if (!in_range(column, limit)) throw_fault({FaultKind::kDestinationRange, e, column, limit});
      ++counts[column >> column_bits_];
    }
  }

  void place_chunks() {
    int64_t total = 0;
    for (int64_t bucket = 0; bucket < buckets_; ++bucket) {
      bucket_starts_[bucket] = total;
      for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
        total += std::exchange(cursors_[chunk * buckets_ + bucket], total);
      }
    }
    bucket_starts_[buckets_] = total;
  }

  void scatter_chunk(int64_t begin, int64_t end, int64_t* cursors) const {
    const Ids src = src_;
    const Ids dst = dst_;
    const int64_t limit = num_src_;
    const int bits = column_bits_;
    Record* const records = records_;
    for (int64_t e = begin; e < end; ++e) {
      const int64_t source = src[e];
      const int64_t column = dst[e];
      if (!in_range(source, limit)) throw_fault({FaultKind::kSourceRange, e, source, limit});
      Record* record = records + cursors[column >> bits]++;
      __builtin_prefetch(record + 8, 1);  // The hardware does not follow this many streams.
      *record = {static_cast<Word>(source), static_cast<Word>(e),
                 static_cast<Word>(column & ((int64_t{1} << bits) - 1))};
    }
  }

  void sort_bucket(int64_t bucket, Word* cursors, const CscOutput out) const {
    const int64_t first_column = bucket << column_bits_;
    const int64_t columns = std::min(int64_t{1} << column_bits_, num_dst_ - first_column);
    const Record* begin = records_ + bucket_starts_[bucket];
    const Record* end = records_ + bucket_starts_[bucket + 1];
    std::fill_n(cursors, columns, 0);
    for (const Record* record = begin; record < end; ++record) ++cursors[record->column];
    auto total = static_cast<Word>(bucket_starts_[bucket]);
    for (int64_t column = 0; column < columns; ++column) {
      out.indptr.set(first_column + column, total);
      total += std::exchange(cursors[column], total);
    }
    for (const Record* record = begin; record < end; ++record) {
      const int64_t slot = cursors[record->column]++;
      if (out.indices.present()) out.indices.set_checked(slot, record->source, ThrowFaults{});
      if (out.edge_ids.present()) out.edge_ids.set_checked(slot, record->edge, ThrowFaults{});
    }
  }

  Context& ctx_;
  Ids src_;
  Ids dst_;
  int64_t num_src_;
  int64_t num_dst_;
  int column_bits_;
  int64_t buckets_;
  int64_t chunk_edges_;
  int64_t chunks_;
  int64_t* cursors_ = nullptr;  // per chunk and bucket
  int64_t* bucket_starts_ = nullptr;
  Record* records_ = nullptr;
};

}  // namespace

void coo_to_csc(Context& ctx, const Ids& src, const Ids& dst, int64_t num_src, int64_t num_dst,
                const CscOutput& out) {
  if (std::max(src.count, num_src) <= UINT32_MAX) {
    BucketSort<uint32_t>(ctx, src, dst, num_src, num_dst).run(out);
  } else {
    BucketSort<int64_t>(ctx, src, dst, num_src, num_dst).run(out);
  }
}

}  // namespace gb::graph::cpu
