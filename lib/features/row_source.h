// Where a store's rows come from when no cache has them.
#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "features/wanted.h"
#include "io/read_plan.h"
#include "io/row_layout.h"

namespace gb::features {

class RowFile;

// The bytes of rows by where they were found.
struct Origins {
  int64_t gpu_cache = 0;
  int64_t gpu_memory = 0;
  int64_t host_cache = 0;
  int64_t host_memory = 0;  // a table, or a file's pages in the page cache
  int64_t file = 0;
  int64_t function = 0;
  int64_t relayed = 0;  // those of the host's that its threads had to copy for a GPU

  Origins& operator+=(const Origins& other) {
    for (const auto field :
         {&Origins::gpu_cache, &Origins::gpu_memory, &Origins::host_cache, &Origins::host_memory,
          &Origins::file, &Origins::function, &Origins::relayed}) {
      this->*field += other.*field;
    }
    return *this;
  }
};

// `out` is in host memory or on the context's GPU.
struct Fetch {
  Wanted wanted;
  Rows out;

  int64_t bytes() const { return wanted.count() * out.row_bytes; }
};

struct ReadOptions {
  std::span<const Ids> coming;  // the ids of the next reads, for caches
  const std::atomic<bool>* cancelled = nullptr;
};

// Many threads may read one at once.
class RowSource {
 public:
  virtual ~RowSource() = default;

  virtual const io::RowLayout& layout() const = 0;
  virtual gb_store_stats stats() const = 0;
  // A GPU that every read must run on.
  virtual gb_device device() const { return GB_DEVICE_CPU; }
  // Whether reads for this device pass a cache that has to choose among rows.
  virtual bool gains_from_outlook(gb_device /*reader*/) const { return false; }
  // The file behind it, if there is one.
  virtual const RowFile* file() const { return nullptr; }

  // The outputs are all on the GPU or all on the host. Work may be left queued on the GPU.
  virtual Origins read(Context& ctx, std::span<const Fetch> fetches,
                       const ReadOptions& options) const = 0;
};

// GB_ERR_RANGE unless all are rows of the source. They are in any memory that the context reaches.
void check_rows(Context& ctx, const RowSource& source, const Ids& ids);

void add_reason(gb_store_stats& stats, const std::string& reason);

// Both borrow what they are given, and take only the shape and dtype from `layout`.
std::unique_ptr<RowSource> table_source(io::RowLayout layout, const Rows& table, gb_device device);
std::unique_ptr<RowSource> function_source(io::RowLayout layout, gb_read_rows read, void* data,
                                           gb_device device);

}  // namespace gb::features
