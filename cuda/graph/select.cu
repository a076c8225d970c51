// Copies neighbour lists. From device memory this is bound by bandwidth: each warp copies an equal
// share of the edges. From pinned memory PCIe charges per request, so lists are visited in address
// order, in line-aligned requests with the lanes outside a list masked.
#include <algorithm>
#include <optional>

#include "cuda/graph/columns.cuh"
#include "cuda/graph/graph.h"
#include "cuda/graph/walk.cuh"
#include "cuda/primitives/faults.cuh"
#include "cuda/primitives/scan.cuh"

namespace gb::cuda {
namespace {

using graph::EdgeColumn;
using graph::Segments;

constexpr int kDepth = 4;  // loads in flight per lane; more would spill registers
constexpr int kBlocksPerMultiprocessor = 4;
constexpr int kLineBytes = 128;               // the largest read that a warp sends as one request
constexpr int kDefaultPinnedThreads = 16384;  // fills the link on an H100; half does not

// A copier moves one column's values for a lane's kDepth edges, all loads before any store. Each
// column has a launch of its own: one kernel for all widths would spill its registers.
template <class Word>
struct CopyWords {
  const Word* from;
  Word* to;

  template <class Edges>
  __device__ void operator()(const Edges& edges) const {
    constexpr int kAtOnce = sizeof(Word) <= 8 ? kDepth : kDepth / 2;
#pragma unroll
    for (int first = 0; first < kDepth; first += kAtOnce) {
      Word words[kAtOnce];
#pragma unroll
      for (int u = 0; u < kAtOnce; ++u) {
        if (edges.is_edge(first + u)) words[u] = from[edges.source[first + u]];
      }
#pragma unroll
      for (int u = 0; u < kAtOnce; ++u) {
        if (edges.is_edge(first + u)) to[edges.slot(first + u)] = words[u];
      }
    }
  }
  __device__ void finish() const {}
};

template <bool kLabels>
struct ConvertIds {
  Ids from;
  Ids to;
  DeviceFaults faults;
  HeldFault<FaultKind::kValueOverflow> overflow{};

  template <class Edges>
  __device__ void operator()(const Edges& edges) const {
    int64_t values[kDepth];
#pragma unroll
    for (int u = 0; u < kDepth; ++u) {
      if (!edges.is_edge(u)) continue;
      values[u] = from.or_position(kLabels ? edges.segment(u) : edges.source[u]);
    }
#pragma unroll
    for (int u = 0; u < kDepth; ++u) {
      if (edges.is_edge(u)) to.set_checked(edges.slot(u), values[u], overflow);
    }
  }
  __device__ void finish() const { overflow.report(faults); }
};

struct CopyAnyWidth {
  Rows from;
  Rows to;

  template <class Edges>
  __device__ void operator()(const Edges& edges) const {
#pragma unroll
    for (int u = 0; u < kDepth; ++u) {
      if (!edges.is_edge(u)) continue;
      const char* source = from.row(edges.source[u]);
      char* target = to.row(edges.slot(u));
#pragma unroll 1
      for (int64_t byte = 0; byte < to.row_bytes; ++byte) target[byte] = source[byte];
    }
  }
  __device__ void finish() const {}
};

template <class Word>
CopyWords<Word> words_of(const EdgeColumn& column) {
  return {reinterpret_cast<const Word*>(column.from.data), reinterpret_cast<Word*>(column.to.data)};
}

template <class Use>
void with_copier(const EdgeColumn& column, DeviceFaults faults, Use use) {
  if (column.kind == EdgeColumn::kLabels) {
    return use(ConvertIds<true>{column.from_ids(), column.to_ids(), faults});
  }
  if (column.kind == EdgeColumn::kIds) {
    return use(ConvertIds<false>{column.from_ids(), column.to_ids(), faults});
  }
  const auto addresses =
      reinterpret_cast<uintptr_t>(column.from.data) | reinterpret_cast<uintptr_t>(column.to.data);
  const int64_t bytes = column.to.row_bytes;
  switch (column.from.packed() && column.to.packed() && addresses % bytes == 0 ? bytes : 0) {
    case 1: return use(words_of<uint8_t>(column));
    case 2: return use(words_of<uint16_t>(column));
    case 4: return use(words_of<uint32_t>(column));
    case 8: return use(words_of<uint64_t>(column));
    case 16: return use(words_of<uint4>(column));
    default: return use(CopyAnyWidth{column.from, column.to});
  }
}

template <class Copier>
__global__ void __launch_bounds__(kBlock, kBlocksPerMultiprocessor)
    copy_from_device(Segments segments, Copier copier, int64_t capacity) {
  if (segments.edges() > capacity) return;
  const Share share(segments.steps(), kDepth * kWarp);
  walk<kDepth>(segments, share.begin, share.end,
               [&](const Steps<kDepth>& steps) { copier(steps); });
  copier.finish();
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
template <class Copier>
__device__ void copy_lines(const PinnedLists& lists, const Steps<1>& line, const Copier& copier) {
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
    copier(edges);
  }
}

// Warps take turns along the lines, so that the requests in flight stay close together.
template <class Copier>
__global__ void copy_from_pinned(PinnedLists lists, Copier copier, int64_t capacity) {
  if (lists.columns.edges() > capacity) return;
  const int64_t steps = lists.lines.steps();
  for (int64_t begin = warp_index() * kWarp; begin < steps; begin += thread_count()) {
    walk<1>(lists.lines, begin, smaller(steps, begin + kWarp),
            [&](const Steps<1>& line) { copy_lines(lists, line, copier); });
  }
  copier.finish();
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

bool crosses_pcie(const EdgeColumn& column) {
  return column.from.pinned() && column.kind != EdgeColumn::kLabels;
}

}  // namespace

void copy_edges(Gpu& gpu, const Segments& segments, std::span<const EdgeColumn> columns,
                int64_t capacity, VisitOrder order, int max_pinned_threads) {
  if (segments.count == 0 || capacity == 0) return;
  const Grid device_grid{
      blocks_for(gpu, capacity + segments.count, kBlock * kDepth, kBlocksPerMultiprocessor)};
  const int threads = max_pinned_threads > 0 ? max_pinned_threads : kDefaultPinnedThreads;
  const int block = std::clamp(threads / kWarp * kWarp, kWarp, kBlock);
  const Grid pinned_grid{std::max(threads / block, 1), block};
  std::optional<PinnedLists> lists;
  for (const EdgeColumn& column : columns) {
    if (crosses_pcie(column) && !lists) lists = find_lines(gpu, segments, order, column.from);
    with_copier(column, DeviceFaults(gpu), [&]<class Copier>(const Copier& copier) {
      if (crosses_pcie(column)) {
        launch(gpu, copy_from_pinned<Copier>, pinned_grid, *lists, copier, capacity);
      } else {
        launch(gpu, copy_from_device<Copier>, device_grid, segments, copier, capacity);
      }
    });
  }
}

void select(Gpu& gpu, const graph::SelectJob& job) {
  const bool over_pcie = job.graph.indptr.pinned() ||
                         std::any_of(job.columns.begin(), job.columns.end(), crosses_pcie);
  const VisitOrder order =
      over_pcie ? address_order(gpu, job.nodes, job.graph.num_dst) : VisitOrder{};
  const Segments segments = find_columns(gpu, job.graph, job.nodes, order, job.out);
  copy_edges(gpu, segments, job.columns, job.out.capacity, order, job.max_pinned_threads);
}

}  // namespace gb::cuda
