// The element-wise steps that build the trees of tree.h.
#pragma once

#include "knn/tree.h"

namespace gb::knn::steps {

// How a node orders its points: along the axis on which a few of them spread most. The key counts
// from one of those, in units of their spread, so that a float holds it at any place and scale.
struct Split {
  int axis;
  double origin;
  double scale;

  template <class RowOf>
  static GB_HD Split of(const Vectors& data, int64_t begin, int64_t end, int level, RowOf row_of) {
    constexpr int64_t kSamples = 24;
    Split split{level % static_cast<int>(data.dims), 0, 1};
    double widest = 0;
    for (int axis = 0; axis < data.dims; ++axis) {
      double low = kNoKey;
      double high = -kNoKey;
      for (int64_t slot = begin; slot < end; slot += ceil_div(end - begin, kSamples)) {
        const double value = data.exact(row_of(slot), axis);
        if (!is_finite(value)) continue;
        low = smaller(low, value);
        high = larger(high, value);
        if (high - low > widest) split = {axis, value, widest = high - low};
      }
    }
    split.scale = 1 / smaller(larger(split.scale, 1e-300), 1e300);
    return split;
  }

  // Orders as the float does.
  GB_HD uint32_t key(const Vectors& data, int64_t row) const {
    const uint32_t bits = bits_of(static_cast<float>((data.exact(row, axis) - origin) * scale));
    return bits ^ ((0 - (bits >> 31)) | 1U << 31);
  }
};

// One round of a build by sorting, which orders the points within each node of one level.
struct Round {
  Tree tree;
  Vectors data;
  int level;
  const uint64_t* rows;  // by slot; null in the first round
  Split* splits;         // by node

  GB_HD int64_t row_of(int64_t slot) const {
    return rows != nullptr ? static_cast<int64_t>(rows[slot]) : slot;
  }
};

// Per node.
struct ChooseSplit {
  Round round;

  GB_HD void operator()(int64_t i) const {
    const Cloud& cloud = round.tree.cloud_of_node(i);
    const auto node = static_cast<uint32_t>(i - cloud.first_node);
    if (node >> round.level != 1 || cloud.is_leaf(node)) return;
    round.splits[i] = Split::of(round.data, cloud.begin(node), cloud.end(node), round.level,
                                [&](int64_t slot) { return round.row_of(slot); });
  }
};

// Per slot: its node's first leaf, above its key in that node.
struct KeyPoint {
  Round round;
  SortPairs pairs;

  GB_HD void operator()(int64_t slot) const {
    const Cloud& cloud = round.tree.cloud_of_slot(slot);
    const int64_t row = round.row_of(slot);
    uint64_t key = static_cast<uint64_t>(cloud.first_node / 2) << 32;
    if (round.level < cloud.depth) {
      const uint32_t node = cloud.node_holding(slot, round.level);
      key += uint64_t{node - (1U << round.level)} << (cloud.depth - round.level + 32);
      key += round.splits[cloud.first_node + node].key(round.data, row);
    }
    pairs.keys[slot] = key;
    pairs.values[slot] = row;
  }
};

// Per slot. The low half of `order` is its row.
template <int kDims>
struct PlacePoint {
  Tree tree;
  Vectors data;
  const uint64_t* order;  // null for the rows' own
  Allow allow;
  int64_t first_id;

  GB_HD void operator()(int64_t slot) const {
    const auto row = static_cast<int32_t>(order != nullptr ? order[slot] : slot);
    tree.ids[slot] = row;
    tree.points<kDims>()[slot] =
        allow.allows(first_id + row) ? Point<kDims>::of(data, row) : Point<kDims>::none();
  }
};

// Per node: the boxes that are this many levels above the leaves.
template <int kDims>
struct FitBox {
  Tree tree;
  int height;

  GB_HD void operator()(int64_t i) const {
    const Cloud& cloud = tree.cloud_of_node(i);
    const auto node = static_cast<uint32_t>(i - cloud.first_node);
    if (node == 0 || level_of(node) + height != cloud.depth) return;
    Box<kDims>* boxes = tree.boxes<kDims>(cloud);
    Box<kDims> box = height == 0 ? Box<kDims>::empty() : boxes[2 * node];
    if (height > 0) {
      const Box<kDims>& other = boxes[2 * node + 1];
      box.cover(other.low, other.high, other.least_id, other.count);
    }
    for (int64_t slot = cloud.begin(node); height == 0 && slot < cloud.end(node); ++slot) {
      const Point<kDims>& point = tree.points<kDims>()[slot];
      if (point.matches()) box.cover(point.at, point.at, tree.ids[slot], 1);
    }
    boxes[node] = box;
  }
};

}  // namespace gb::knn::steps
