// Guesses a result's size from earlier results of its kind, so that most calls run only once.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace gb {

struct ResultSize {
  int64_t nodes = 0;
  int64_t edges = 0;
  int64_t offsets = 0;

  static constexpr ResultSize unlimited() { return {INT64_MAX, INT64_MAX, INT64_MAX}; }

  bool holds(const ResultSize& other) const {
    return other.nodes <= nodes && other.edges <= edges && other.offsets <= offsets;
  }
};

// What is known of a result before its call runs.
struct SizeHint {
  // For a result that nearly always reaches its bound, and needs no guess.
  static SizeHint filling(const ResultSize& bound) { return {0, 0, bound, bound}; }

  uint64_t
      kind;  // a hash of all that decides the size per item; 0 for a result that needs no guess
  int64_t items;  // such as seeds, to which the size is roughly proportional
  ResultSize first_guess;
  ResultSize most = ResultSize::unlimited();
};

class SizeHistory {
 public:
  ResultSize guess(const SizeHint& hint) const;
  void remember(const SizeHint& hint, const ResultSize& size);

 private:
  struct Entry {
    uint64_t key = 0;
    std::array<double, 3> per_item{};
  };

  std::array<Entry, 32> entries_;
  size_t oldest_ = 0;
};

}  // namespace gb
