// The two steps that make a batch. Each runs on one thread, with contexts of its own.
#pragma once

#include "loader/batch.h"
#include "loader/recipe.h"

namespace gb::loader {

// A CPU context, and one on a stream of its own if the stage uses a GPU. Their calls end early
// once `running` is false.
class Contexts {
 public:
  Contexts(const Recipe& recipe, std::atomic<bool>& running);

  gb_context* on(gb_device device) const {
    return device == GB_DEVICE_CPU ? cpu_.get() : gpu_.get();
  }
  void copy(const gb_array& from, const gb_array& to) const;

 private:
  using Handle = std::unique_ptr<gb_context, decltype(&gb_context_free)>;

  std::optional<cuda::OwnedStream> stream_;
  Handle cpu_{nullptr, gb_context_free};
  Handle gpu_{nullptr, gb_context_free};
};

class SampleStage {
 public:
  SampleStage(const Recipe& recipe, std::atomic<bool>& running)
      : recipe_(recipe), contexts_(recipe, running) {}

  void run(int64_t epoch, int64_t number, gb_batch& batch);

 private:
  struct Seeds {
    std::vector<int64_t> nodes;
    std::vector<int64_t> pairs;  // all sources, then all destinations
    std::vector<int64_t> exclude_src;
    std::vector<int64_t> exclude_dst;
  };

  void draw_negatives(Random random, int64_t* src, int64_t* dst, int64_t count) const;
  void add_pairs(const std::vector<int64_t>& positions, Random random, Seeds& seeds) const;
  gb_sample_output sample(const Seeds& seeds, Random random, gb_batch& batch);
  void induce(gb_sample_output& sampled);
  gb_array vector_of(Reusable& memory, int64_t count, gb_dtype dtype = GB_INT64) const;
  gb_array deliver(Reusable& memory, const gb_array& array) const;

  const Recipe& recipe_;
  Contexts contexts_;
  // Results land here first, since their sizes are not known beforehand.
  Reusable nodes_, trees_, sources_, destinations_, edge_ids_, indptr_;
  int64_t node_room_ = 0;
  int64_t edge_room_ = 0;
  int64_t offset_room_ = 0;
};

class FetchStage {
 public:
  FetchStage(const Recipe& recipe, std::atomic<bool>& running)
      : recipe_(recipe), contexts_(recipe, running) {}

  void run(gb_batch& batch);

 private:
  void gather(const gb_array& table, gb_array ids, const gb_array& out);

  const Recipe& recipe_;
  Contexts contexts_;
  Reusable host_ids_, pinned_rows_;
};

}  // namespace gb::loader
