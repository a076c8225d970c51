// Copies neighbour lists. From device memory this is bound by bandwidth: each warp copies an equal
// share of the edges. From pinned memory PCIe charges per request, so lists are visited in address
// order, in line-aligned requests with the lanes outside a list masked.
#include <algorithm>

#include "cuda/graph/columns.cuh"
#include "cuda/graph/graph.h"
#include "cuda/graph/walk.cuh"
#include "cuda/primitives/faults.cuh"
#include "cuda/primitives/scan.cuh"

namespace gb::cuda {
namespace {

using graph::EdgeColumn;
using graph::Segments;

#ifndef GB_DEPTH
#define GB_DEPTH 8
#endif
#ifndef GB_BLOCKS
#define GB_BLOCKS 4
#endif
constexpr int kDepth = GB_DEPTH;  // loads in flight per lane
constexpr int kBlocksPerMultiprocessor = GB_BLOCKS;
constexpr int kLineBytes = 128;  // the largest read that a warp sends as one request
constexpr int kDefaultPinnedThreads = 16384;

// The columns of one launch, passed by value.
struct Columns {
  static constexpr int kMost = 8;

  EdgeColumn columns[kMost];
  int word_bytes[kMost];  // the row's size if it is one aligned word in a packed array, else 0
  int count;
};

int word_bytes(const EdgeColumn& column) {
  const int64_t bytes = column.to.row_bytes;
  const auto addresses =
      reinterpret_cast<uintptr_t>(column.from.data) | reinterpret_cast<uintptr_t>(column.to.data);
  const bool word = column.kind == EdgeColumn::kBytes && column.from.packed() &&
                    column.to.packed() && bytes > 0 && 16 % bytes == 0 && addresses % bytes == 0;
  return word ? static_cast<int>(bytes) : 0;
}

// Loads kAtOnce values before it stores any.
template <class Word, int kAtOnce = kDepth, class Edges>
__device__ void copy_words(const EdgeColumn& column, const Edges& edges) {
#pragma unroll
  for (int first = 0; first < kDepth; first += kAtOnce) {
    Word words[kAtOnce];
#pragma unroll
    for (int u = 0; u < kAtOnce; ++u) {
      if (!edges.is_edge(first + u)) continue;
      words[u] = reinterpret_cast<const Word*>(column.from.data)[edges.source[first + u]];
    }
#pragma unroll
    for (int u = 0; u < kAtOnce; ++u) {
      if (!edges.is_edge(first + u)) continue;
      reinterpret_cast<Word*>(column.to.data)[edges.slot(first + u)] = words[u];
    }
  }
}

template <class Edges>
__device__ void convert_ids(const EdgeColumn& column, const Edges& edges, DeviceFaults faults) {
  int64_t values[kDepth];
#pragma unroll
  for (int u = 0; u < kDepth; ++u) {
    if (!edges.is_edge(u)) continue;
    values[u] = column.from_ids().or_position(column.kind == EdgeColumn::kLabels ? edges.segment(u)
                                                                                 : edges.source[u]);
  }
#pragma unroll
  for (int u = 0; u < kDepth; ++u) {
    if (edges.is_edge(u)) column.to_ids().set_checked(edges.slot(u), values[u], faults);
  }
}

template <class Edges>
__device__ void copy_any_width(const EdgeColumn& column, const Edges& edges) {
#pragma unroll
  for (int u = 0; u < kDepth; ++u) {
    if (!edges.is_edge(u)) continue;
    const char* from = column.from.row(edges.source[u]);
    char* to = column.to.row(edges.slot(u));
#pragma unroll 1
    for (int64_t byte = 0; byte < column.to.row_bytes; ++byte) to[byte] = from[byte];
  }
}

template <class Edges>
__device__ void copy_columns(const Columns& all, const Edges& edges, DeviceFaults faults) {
  for (int c = 0; c < all.count; ++c) {
    const EdgeColumn& column = all.columns[c];
    switch (all.word_bytes[c]) {
      case 1: copy_words<uint8_t>(column, edges); break;
      case 2: copy_words<uint16_t>(column, edges); break;
      case 4: copy_words<uint32_t>(column, edges); break;
      case 8: copy_words<uint64_t>(column, edges); break;
      case 16: copy_words<uint4, kDepth / 2>(column, edges); break;
      default:
        if (column.kind == EdgeColumn::kBytes) {
          copy_any_width(column, edges);
        } else {
          convert_ids(column, edges, faults);
        }
    }
  }
}

__global__ void __launch_bounds__(kBlock, kBlocksPerMultiprocessor)
    copy_from_device(Segments segments, const __grid_constant__ Columns columns, int64_t capacity,
                     DeviceFaults faults) {
  if (segments.edges() > capacity) return;
  const Share share(segments.steps(), kDepth * kWarp);
  walk<kDepth>(segments, share.begin, share.end,
               [&](const Steps<kDepth>& steps) { copy_columns(columns, steps, faults); });
}

// A line is 32 consecutive edges; line 0 begins `phase` edges before the array, on a 128-byte
// boundary. As segments, `lines` lists each requested column's lines, in visiting order.
struct PinnedLists {
  Segments columns;
  Segments lines;
  VisitOrder order;
  int phase;
};

// One lane's edges in kDepth lines.
struct LineEdges {
  int64_t source[kDepth];
  int64_t slots[kDepth];
  int64_t segments[kDepth];

  __device__ bool is_edge(int u) const { return source[u] >= 0; }
  __device__ int64_t slot(int u) const { return slots[u]; }
  __device__ int64_t segment(int u) const { return segments[u]; }
};

// Each lane describes one line, and the warp then reads the lines one after another.
__device__ void copy_lines(const PinnedLists& lists, const Steps<1>& line, const Columns& columns,
                           DeviceFaults faults) {
  int64_t segment = 0;
  int64_t first_edge = 0;
  int64_t edge_to_slot = 0;
  unsigned inside = 0;
  if (line.is_edge(0)) {
    segment = lists.order[line.segment(0)];
    first_edge = line.source[0] * kWarp - lists.phase;
    const int64_t start = lists.columns.starts[segment];
    edge_to_slot = lists.columns.offsets[segment] - start;
    const int64_t end = lists.columns.offsets[segment + 1] - edge_to_slot;
    inside = kAllLanes << larger<int64_t>(start - first_edge, 0) &
             kAllLanes >> larger<int64_t>(first_edge + kWarp - end, 0);
  }
  for (unsigned waiting = __ballot_sync(kAllLanes, inside != 0); waiting != 0;) {
    LineEdges edges;
#pragma unroll
    for (int u = 0; u < kDepth; ++u) {
      const int owner = __ffs(static_cast<int>(waiting)) - 1;
      const int64_t edge = from_lane(first_edge, owner) + lane();
      const bool mine = (from_lane(inside, owner) >> lane() & 1) != 0 && waiting != 0;
      edges.source[u] = mine ? edge : -1;
      edges.slots[u] = edge + from_lane(edge_to_slot, owner);
      edges.segments[u] = from_lane(segment, owner);
      waiting &= waiting - 1;
    }
    copy_columns(columns, edges, faults);
  }
}

// Warps take turns along the lines, so that the requests in flight stay close together.
__global__ void copy_from_pinned(PinnedLists lists, const __grid_constant__ Columns columns,
                                 int64_t capacity, DeviceFaults faults) {
  if (lists.columns.edges() > capacity) return;
  const int64_t steps = lists.lines.steps();
  for (int64_t begin = warp_index() * kWarp; begin < steps; begin += thread_count()) {
    walk<1>(lists.lines, begin, smaller(steps, begin + kWarp),
            [&](const Steps<1>& line) { copy_lines(lists, line, columns, faults); });
  }
}

PinnedLists find_lines(Gpu& gpu, const Segments& columns, VisitOrder order, const Rows& pinned) {
  const auto misalignment = reinterpret_cast<uintptr_t>(pinned.data) % kLineBytes;
  const auto phase = static_cast<int>(misalignment / pinned.stride % kWarp);
  int64_t* offsets = gpu.scratch().take<int64_t>(columns.count + 1);
  int64_t* first_lines = gpu.scratch().take<int64_t>(columns.count);
  scan_sizes(gpu, columns.count, offsets, [=] __device__(int64_t rank) {
    const int64_t i = order[rank];
    const int64_t start = columns.starts[i] + phase;
    const int64_t size = columns.offsets[i + 1] - columns.offsets[i];
    first_lines[rank] = start / kWarp;
    return size == 0 ? 0 : ceil_div(start + size, kWarp) - start / kWarp;
  });
  return {columns, {offsets, first_lines, columns.count}, order, phase};
}

const EdgeColumn* first_pinned(std::span<const EdgeColumn> columns) {
  for (const EdgeColumn& column : columns) {
    if (column.from.pinned() && column.kind != EdgeColumn::kLabels) return &column;
  }
  return nullptr;
}

}  // namespace

void copy_edges(Gpu& gpu, const Segments& segments, std::span<const EdgeColumn> columns,
                int64_t capacity, VisitOrder order, int max_pinned_threads) {
  if (segments.count == 0 || capacity == 0) return;
  const DeviceFaults faults(gpu);
  const EdgeColumn* pinned = first_pinned(columns);
  const PinnedLists lists = pinned ? find_lines(gpu, segments, order, pinned->from) : PinnedLists{};
  for (size_t first = 0; first < columns.size(); first += Columns::kMost) {
    Columns batch{};
    batch.count = static_cast<int>(std::min<size_t>(Columns::kMost, columns.size() - first));
    for (int c = 0; c < batch.count; ++c) {
      batch.columns[c] = columns[first + c];
      batch.word_bytes[c] = word_bytes(batch.columns[c]);
    }
    if (pinned) {
      const int threads = max_pinned_threads > 0 ? max_pinned_threads : kDefaultPinnedThreads;
      const int block = std::clamp(threads / kWarp * kWarp, kWarp, kBlock);
      launch(gpu, copy_from_pinned, {std::max(threads / block, 1), block}, lists, batch, capacity,
             faults);
    } else {
      const int64_t blocks =
          blocks_for(gpu, capacity + segments.count, kBlock * kDepth, kBlocksPerMultiprocessor);
      launch(gpu, copy_from_device, {blocks}, segments, batch, capacity, faults);
    }
  }
}

void select(Gpu& gpu, const graph::SelectJob& job) {
  const bool over_pcie = job.graph.indptr.pinned() || first_pinned(job.columns) != nullptr;
  const VisitOrder order =
      over_pcie ? address_order(gpu, job.nodes, job.graph.num_dst) : VisitOrder{};
  const Segments segments = find_columns(gpu, job.graph, job.nodes, order, job.out);
  copy_edges(gpu, segments, job.columns, job.out.capacity, order, job.max_pinned_threads);
}

}  // namespace gb::cuda
