#pragma once

#include <functional>

#include "io/read_plan.h"
#include "knn/worker.h"

namespace gb::knn {

// Rows to search or to index, wherever they are.
struct Source {
  Vectors vectors;
  // For rows in a file, where `vectors` has only their shape: reads them from `first` on.
  // `plan` has room for an entry per row.
  std::function<void(int threads, int64_t first, const Rows& to, io::Want* plan)> read;

  bool resident(const Worker& worker) const {
    return !read && (!worker.on_gpu() || vectors.rows.memory == GB_MEMORY_DEVICE);
  }
};

struct Search {
  Vectors queries;
  Allow allow;
  int64_t n_probes = 0;
  int64_t k = 0;
  Rows distances;
  Rows ids;
};

class Index {
 public:
  virtual ~Index() = default;

  virtual gb_index_info info() const = 0;
  void search(const Worker& worker, const Search& search) const;

 protected:
  // Completes the job, which has its queries and empty results, and runs it.
  virtual void scan(const Worker& worker, ScanJob job, int64_t n_probes) const = 0;
  // Scratch bytes that each query needs beside its results.
  virtual int64_t bytes_per_query(int64_t /*n_probes*/) const { return 0; }
};

}  // namespace gb::knn
