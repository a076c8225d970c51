// Searches trees with a warp for each query, so that no lane waits for another's path.
//
// The warp takes five levels at a time: each lane measures one of the 32 boxes that far below a
// node, and they are visited nearest first. At a leaf, each lane measures one point. The nearest
// points so far are in order across the lanes, where a shuffle makes room for a better one.
//
// More than 32 are found in rounds. Each takes the next 32 beyond the last that was written.
//
// A radius search must count its columns before it can write them. It collects the points of a
// short column as it counts, and keeps them in order, so that writing is then a copy.
#include "cuda/knn/knn.h"
#include "cuda/knn/merge.cuh"
#include "cuda/primitives/launch.cuh"
#include "cuda/primitives/primitives.h"
#include "knn/search_steps.h"

namespace gb::cuda {
namespace {

using knn::Cloud;
using knn::KeptColumns;
using knn::TreeSearch;

constexpr int kThreads = 128;
constexpr int kFanLevels = 5;
constexpr int kMostFans = 6;  // on the way to a leaf, among under 2^31 points

// Distances are not negative, so their bits order as they do, with NaN last. Most GPUs compare
// integers far faster than doubles.
struct alignas(16) Entry {
  uint64_t key;
  int32_t row;
  int32_t slot;  // which only a Collection keeps

  static __device__ Entry of(double key, int32_t row, int32_t slot = 0) {
    return {static_cast<uint64_t>(__double_as_longlong(key)), row, slot};
  }

  __device__ uint32_t top() const { return key >> 32; }
  __device__ bool operator<(const Entry& other) const {
    return (key < other.key) | ((key == other.key) & (row < other.row));
  }
  __device__ Entry in_lane(int source) const {
    return {from_lane(key, source), from_lane(row, source)};
  }
};

__device__ Entry choose(bool first, const Entry& a, const Entry& b) {
  return {first ? a.key : b.key, first ? a.row : b.row};
}

// The `count` least entries that the lanes have offered. Every lane calls every method.
class Nearest {
 public:
  __device__ Nearest(int count, Entry limit) : count_(count), own_(limit), worst_(limit) {}

  // What an entry must beat.
  __device__ const Entry& worst() const { return worst_; }
  __device__ bool has_enough() const { return false; }

  // Entries are collected until there are enough, and then sorted at once.
  __device__ void offer(const Entry& found, bool valid) {
    bool hit = valid & (found < worst_);
    if (collected_ < count_) {
      const unsigned hits = __ballot_sync(kAllLanes, hit);
      const int place = collected_ + __popc(hits & lanes_below());
      if (hit && place < kWarp) collection()[place] = found;
      collected_ += __popc(hits);
      if (collected_ < count_) return;
      sort();
      hit &= (place >= kWarp) & (found < worst_);
    }
    while (const unsigned hits = __ballot_sync(kAllLanes, hit)) {
      insert(found.in_lane(first_of(hits)));
      hit &= (lane() != first_of(hits)) & (found < worst_);
    }
  }

  // Lane i gets the i-th least, or the limit if there were too few.
  __device__ Entry finish() {
    if (collected_ < count_) sort();
    return own_;
  }

 private:
  static __device__ Entry* collection() {
    __shared__ Entry by_warp[kThreads / kWarp][kWarp];
    return by_warp[threadIdx.x / kWarp];
  }

  // Bitonic.
  __device__ void sort() {
    __syncwarp();
    if (lane() < collected_) own_ = collection()[lane()];
    __syncwarp();
#pragma unroll
    for (int level = 1; level <= kFanLevels; ++level) {
#pragma unroll
      for (int bit = level - 1; bit >= 0; --bit) {
        const int gap = bit == level - 1 ? (1 << level) - 1 : 1 << bit;
        const Entry other{__shfl_xor_sync(kAllLanes, own_.key, gap),
                          __shfl_xor_sync(kAllLanes, own_.row, gap)};
        own_ = choose((other < own_) == ((lane() >> bit & 1) == 0), other, own_);
      }
    }
    worst_ = own_.in_lane(count_ - 1);
  }

  __device__ void insert(const Entry& entry) {
    const Entry below{__shfl_up_sync(kAllLanes, own_.key, 1),
                      __shfl_up_sync(kAllLanes, own_.row, 1)};
    own_ = choose(entry < own_, choose((lane() > 0) & (entry < below), below, entry), own_);
    worst_ = own_.in_lane(count_ - 1);
  }

  int count_;
  int collected_ = 0;
  Entry own_;
  Entry worst_;
};

// The same interface, to count the entries below a limit, up to `most`.
class Tally {
 public:
  __device__ Tally(int64_t most, Entry limit) : most_(most), limit_(limit) {}

  __device__ const Entry& worst() const { return limit_; }
  __device__ bool has_enough() const { return warp_total(own_) >= most_; }
  __device__ void offer(const Entry& found, bool valid) { own_ += valid & (found < limit_); }
  // By any lane, for a box that lies inside.
  __device__ void add(int points) { own_ += points; }
  __device__ int64_t finish() const { return smaller<int64_t>(warp_total(own_), most_); }

 private:
  int64_t most_;
  Entry limit_;
  int own_ = 0;
};

// The same interface, to collect all entries below a limit. It stops once they are too many.
class Collection {
 public:
  static constexpr int kRoom = KeptColumns::kMostWidth;
  static_assert(kRoom == 2 * kWarp);

  __device__ explicit Collection(Entry limit) : limit_(limit) {}

  __device__ const Entry& worst() const { return limit_; }
  __device__ bool has_enough() const { return count_ > kRoom; }
  __device__ int count() const { return count_; }
  __device__ Collection finish() const { return *this; }

  __device__ void offer(const Entry& found, bool valid) {
    const bool hit = valid & (found < limit_);
    const unsigned hits = __ballot_sync(kAllLanes, hit);
    const int place = count_ + __popc(hits & lanes_below());
    if (hit && place < kRoom) entries()[place] = found;
    count_ += __popc(hits);
  }

  // Writes the slots of the least, up to `most`. An entry's place is the number of lesser ones. The
  // top halves of the keys nearly always tell it; if two tie, the places add up to too little.
  __device__ void write_in_order(int32_t* slots, int most) const {
    __syncwarp();
    const bool has[2] = {lane() < count_, lane() + kWarp < count_};
    const Entry own[2] = {has[0] ? entries()[lane()] : Entry{},
                          has[1] ? entries()[lane() + kWarp] : Entry{}};
    const auto places_by = [&](auto less) {
      int2 places{};
#pragma unroll 4
      for (int i = 0; i < count_; ++i) {
        places.x += less(entries()[i], own[0]);
        places.y += less(entries()[i], own[1]);
      }
      return places;
    };
    int2 places = places_by([](const Entry& a, const Entry& b) { return a.top() < b.top(); });
    if (warp_total(places.x + places.y) != count_ * (count_ - 1) / 2)
      places = places_by([](const Entry& a, const Entry& b) { return a < b; });
    if (has[0] && places.x < most) slots[places.x] = own[0].slot;
    if (has[1] && places.y < most) slots[places.y] = own[1].slot;
  }

 private:
  static __device__ Entry* entries() {
    __shared__ Entry by_warp[kThreads / kWarp][kRoom];
    return by_warp[threadIdx.x / kWarp];
  }

  Entry limit_;
  int count_ = 0;
};

// One round of one query.
template <int kDims, class Finds, bool kLater = false>
class Descent {
 public:
  // In a later round, only entries beyond `floor` count.
  __device__ Descent(const knn::Tree& tree, const knn::TreeQuery<kDims>& query, int32_t skipped,
                     const Finds& finds, Entry floor = {})
      : tree_(tree), query_(query), skipped_(skipped), floor_(floor), finds_(finds) {}

  __device__ auto run() {
    // The fan below the root takes the levels that are left over.
    const int top_levels = query_.cloud.depth == 0 ? 0 : (query_.cloud.depth - 1) % kFanLevels + 1;
    uint32_t first = 1U << top_levels;  // lane 0's node
    uint32_t pending = lane() < 1 << top_levels ? measure(first + lane()) : kDone;
    uint32_t above[kMostFans - 1];
    while (!finds_.has_enough()) {
      const int next = take_nearest(pending, first);
      if (next >= 0 && query_.cloud.is_leaf(first)) {
        visit_leaf(first + next);
      } else if (next >= 0) {
#pragma unroll
        for (int i = kMostFans - 2; i > 0; --i) above[i] = above[i - 1];
        above[0] = pending;
        first = (first + next) << kFanLevels;
        pending = measure(first + lane());
      } else if (first == 1U << top_levels) {
        break;
      } else {
        pending = above[0];
#pragma unroll
        for (int i = 0; i < kMostFans - 2; ++i) above[i] = above[i + 1];
        first = max(first >> kFanLevels & ~kLaneBits, 1U << top_levels);
      }
    }
    return finds_.finish();
  }

 private:
  // A box that waits has the top bits of its distance, above its lane.
  static constexpr uint32_t kLaneBits = kWarp - 1;
  static constexpr uint32_t kDone = ~0U;

  static __device__ uint32_t top_bits(const Entry& entry) { return entry.top() & ~kLaneBits; }

  __device__ uint32_t measure(uint32_t node) {
    const knn::Box<kDims> box = tree_.boxes<kDims>(query_.cloud)[node];
    const Entry best_case = Entry::of(box.nearest(query_.point), box.least_id);
    if (kLater && Entry::of(box.farthest(query_.point), 0).key < floor_.key) return kDone;
    if constexpr (std::is_same_v<Finds, Tally>) {
      if (Entry::of(box.farthest(query_.point), 0) < finds_.worst()) {
        finds_.add(box.count);
        return kDone;
      }
    }
    return best_case < finds_.worst() ? top_bits(best_case) | lane() : kDone;
  }

  // Returns its lane, or -1 if no box can hold a better point. Where the top bits cannot tell, as
  // among equal points, the boxes are measured again.
  __device__ int take_nearest(uint32_t& pending, uint32_t first) {
    const uint32_t worst = top_bits(finds_.worst());
    uint32_t least = warp_min(pending);
    if ((least & ~kLaneBits) == worst) {
      if (pending != kDone) pending = measure(first + lane());
      least = warp_min(pending);
    }
    if ((least & ~kLaneBits) > worst) return -1;
    if (pending == least) pending = kDone;
    return static_cast<int>(least & kLaneBits);
  }

  __device__ void visit_leaf(uint32_t node) {
    const Cloud& cloud = query_.cloud;
    const auto cut = [&](uint32_t leaf) {
      const uint64_t before = uint64_t{static_cast<uint32_t>(cloud.size)} * leaf >> cloud.depth;
      return static_cast<uint32_t>(cloud.start + before);
    };
    const uint32_t leaf = node - (1U << cloud.depth);
    const uint32_t last = cut(leaf + 1) - 1;
    const uint32_t slot = cut(leaf) + lane();
    const uint32_t read = min(slot, last);
    const Entry found = Entry::of(knn::distance(query_.point, tree_.points<kDims>()[read]),
                                  tree_.ids[read], static_cast<int32_t>(read));
    finds_.offer(found, (slot <= last) & (found.row != skipped_) & (!kLater || floor_ < found));
  }

  const knn::Tree& tree_;
  const knn::TreeQuery<kDims>& query_;
  int32_t skipped_;
  Entry floor_;
  Finds finds_;
};

// The same for a whole warp, which the compiler must know to spare it checks for divergence.
__device__ int64_t own_query() {
  return int64_t{blockIdx.x} * (kThreads / kWarp) + from_lane(threadIdx.x / kWarp, 0);
}

template <int kDims>
__device__ int32_t skipped_by(const knn::TreeQueries& queries, const knn::TreeQuery<kDims>& query) {
  return queries.are_own ? static_cast<int32_t>(query.number) : -1;
}

// Of the points below the bound, up to `most`, for the i-th query. It keeps them if they are few.
template <int kDims>
__device__ int64_t count_column(const knn::TreeQueries& queries, const knn::TreeQuery<kDims>& query,
                                Entry bound, int64_t most, const KeptColumns& kept, int64_t i) {
  if (i < kept.queries) {
    int32_t* slots = kept.slots + i * kept.width;
    const Collection all = Descent<kDims, Collection>(queries.tree, query,
                                                      skipped_by(queries, query), Collection(bound))
                               .run();
    if (!all.has_enough()) all.write_in_order(slots, static_cast<int>(kept.width));
    if (lane() == 0 && (all.has_enough() || all.count() == 0)) slots[0] = KeptColumns::kAbsent;
    if (!all.has_enough() || all.count() >= most) return smaller<int64_t>(all.count(), most);
  }
  // Any ball that is not empty holds its centre, so an own query counts one too many.
  const Tally tally(smaller<int64_t>(most, INT32_MAX) + queries.are_own, bound);
  const int64_t found = Descent<kDims, Tally>(queries.tree, query, -1, tally).run();
  return larger<int64_t>(found - queries.are_own, 0);
}

template <int kDims>
__global__ void __launch_bounds__(kThreads, kDims <= 3 ? 8 : 4)
    count_below(const __grid_constant__ knn::TreeQueries queries, double bound, int64_t most,
                int64_t* counts, const KeptColumns kept, int64_t first, int64_t count) {
  wait_for_prior_grid();
  if (own_query() >= count) return;
  const int64_t i = first + own_query();
  const knn::TreeQuery<kDims> query = queries.at<kDims>(i);
  const int64_t found =
      query.point.matches() ? count_column(queries, query, Entry::of(bound, -1), most, kept, i) : 0;
  if (lane() == 0) counts[query.number] = found;
}

// Returns whether the i-th query's column was kept.
template <int kDims>
__device__ bool copy_kept(const TreeSearch& job, const knn::TreeQuery<kDims>& query, int64_t i,
                          int64_t start, int64_t end) {
  const int32_t* slots = job.kept.slots + i * job.kept.width;
  if (i >= job.kept.queries || slots[0] == KeptColumns::kAbsent) return false;
  const knn::Tree& tree = job.queries.tree;
  for (int64_t at = start + lane(); at < end; at += kWarp) {
    const int32_t slot = slots[at - start];
    const bool measures = job.columns.distances.row_bytes > 0;
    job.columns.set(at, {measures ? knn::distance(query.point, tree.points<kDims>()[slot]) : 0,
                         tree.ids[slot]});
  }
  return true;
}

template <int kDims>
__global__ void __launch_bounds__(kThreads, kDims <= 3 ? 8 : 4)
    find_nearest(const __grid_constant__ TreeSearch job, int64_t first, int64_t count) {
  wait_for_prior_grid();
  if (own_query() >= count) return;
  const knn::TreeQuery<kDims> query = job.queries.at<kDims>(first + own_query());
  if (job.best == nullptr && lane() == 0) job.columns.end_column(query.number);
  if (!query.point.matches()) return;
  const int64_t start = job.start(query.number);
  const int64_t end = job.start(query.number + 1);
  if (copy_kept(job, query, first + own_query(), start, end)) return;
  const knn::Tree& tree = job.queries.tree;
  const int32_t skipped = skipped_by(job.queries, query);
  Entry last{};
  for (int64_t at = start; at < end && last.row >= 0; at += kWarp) {
    const auto wanted = static_cast<int>(smaller<int64_t>(end - at, kWarp));
    const Nearest nearest(wanted, Entry::of(job.bound, -1));
    const Entry own =
        at == start ? Descent<kDims, Nearest>(tree, query, skipped, nearest).run()
                    : Descent<kDims, Nearest, true>(tree, query, skipped, nearest, last).run();
    last = own.in_lane(wanted - 1);
    if (lane() >= wanted || own.row < 0) continue;
    const knn::Neighbour found{__longlong_as_double(own.key), job.first_id + own.row};
    if (job.best != nullptr) {
      job.best[at + lane()] = found;
    } else {
      job.columns.set(at + lane(), found);
    }
  }
}

}  // namespace

void count_within(Gpu& gpu, const knn::TreeQueries& queries, double bound, int64_t most,
                  int64_t* counts, const KeptColumns& kept) {
  const int64_t dims = queries.vectors.dims;
  knn::with_tree_dims(dims, [&](auto padded) {
    gpu.in_turns(queries.count(), knn::query_cost(dims, 0), [&](int64_t first, int64_t count) {
      launch(gpu, count_below<decltype(padded)::value>,
             {ceil_div(count * kWarp, kThreads), kThreads}, queries, bound, most, counts, kept,
             first, count);
    });
  });
}

void search_tree(Gpu& gpu, const TreeSearch& job) {
  const int64_t queries = job.queries.count();
  const int64_t dims = job.queries.vectors.dims;
  TreeSearch fresh = job;
  if (job.first_id > 0) {
    knn::Neighbour* best = fresh.best = gpu.scratch().take<knn::Neighbour>(queries * job.k);
    run_step(gpu, queries * job.k, knn::steps::ClearNeighbours{best});
  }
  knn::with_tree_dims(dims, [&](auto padded) {
    gpu.in_turns(queries, knn::query_cost(dims, job.k), [&](int64_t first, int64_t count) {
      launch(gpu, find_nearest<decltype(padded)::value>,
             {ceil_div(count * kWarp, kThreads), kThreads}, fresh, first, count);
    });
  });
  if (job.first_id > 0) merge_runs(gpu, {fresh.best, queries, 1, job.k}, job.best, job.k);
}

}  // namespace gb::cuda
