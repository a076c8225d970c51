#include "features/row_source.h"

#include "features/cache_steps.h"
#include "features/gather.h"

namespace gb::features {
namespace {

class SourceWithoutFile : public RowSource {
 public:
  SourceWithoutFile(io::RowLayout layout, gb_device device)
      : layout_(std::move(layout)), device_(device) {}

  const io::RowLayout& layout() const override { return layout_; }
  gb_device device() const override { return device_; }

  gb_store_stats stats() const override {
    gb_store_stats stats{.requests = requests_, .bytes = bytes_};
    std::string_view(reason()).copy(stats.reason, sizeof stats.reason - 1);
    return stats;
  }

  Origins read(Context& ctx, std::span<const Fetch> fetches, const ReadOptions&) const override {
    Origins origins;
    for (const Fetch& fetch : fetches) {
      if (fetch.bytes() == 0) continue;
      origins += read_one(ctx, fetch);
      ++requests_;
      bytes_ += fetch.bytes();
    }
    return origins;
  }

 private:
  virtual const char* reason() const = 0;
  virtual Origins read_one(Context& ctx, const Fetch& fetch) const = 0;

  io::RowLayout layout_;
  gb_device device_;
  mutable std::atomic<int64_t> requests_ = 0;
  mutable std::atomic<int64_t> bytes_ = 0;
};

class TableSource final : public SourceWithoutFile {
 public:
  TableSource(io::RowLayout layout, const Rows& table, gb_device device)
      : SourceWithoutFile(std::move(layout), device), table_(table) {}

 private:
  const char* reason() const override {
    if (device() != GB_DEVICE_CPU) return "table: on a GPU";
    return relayed_ ? "table: in pageable memory, so the host copies each row for a GPU; pin it"
                    : "table: in host memory";
  }

  Origins read_one(Context& ctx, const Fetch& fetch) const override {
    // Only a read for a GPU may ask CUDA whether host memory is pinned.
    Rows table = table_;
    if (device() == GB_DEVICE_CPU && fetch.out.on_device()) {
      const cuda::Location found = cuda::locate(table);
      if (found.device_address == table.data) table.memory = found.memory;
    }
    gather(ctx, table, fetch.wanted, fetch.out);
    if (table.on_device()) return {.gpu_memory = fetch.bytes()};
    const bool relayed = fetch.out.on_device() && !table.pinned();
    if (relayed) relayed_ = true;
    return {.host_memory = fetch.bytes(), .relayed = relayed ? fetch.bytes() : 0};
  }

  Rows table_;
  mutable std::atomic<bool> relayed_ = false;
};

class FunctionSource final : public SourceWithoutFile {
 public:
  FunctionSource(io::RowLayout layout, gb_read_rows read, void* data, gb_device device)
      : SourceWithoutFile(std::move(layout), device), read_(read), data_(data) {}

 private:
  const char* reason() const override { return "function: the caller's own"; }

  Origins read_one(Context& ctx, const Fetch& fetch) const override {
    const Backend side = device() == GB_DEVICE_CPU ? Backend::host_of(ctx) : Backend(ctx);
    const Arena::Scope scope(side.scratch());
    const Ids ids = side.local(fetch.wanted.rows);
    const bool in_place = !fetch.wanted.positions.present() && fetch.out.packed() &&
                          fetch.out.on_device() == side.on_gpu();
    const Rows rows = in_place ? fetch.out : side.take_rows(ids.count, fetch.out.row_bytes);
    if (side.on_gpu()) ctx.gpu().wait();  // The function has a stream of its own.
    const gb_array given_ids{ids.data, ids.count, 1, 0, ids.wide() ? GB_INT64 : GB_INT32, device()};
    const gb_array given_rows{rows.data, ids.count, layout().cols, 0, layout().dtype, device()};
    const gb_status status = read_(data_, &given_ids, &given_rows);
    if (status != GB_OK) fail(status, "the store's read function failed");
    if (!in_place) transfer_rows(ctx, rows, {}, fetch.out, fetch.wanted.positions, ids.count);
    return {.function = fetch.bytes()};
  }

  gb_read_rows read_;
  void* data_;
};

}  // namespace

void check_rows(Context& ctx, const RowSource& source, const Ids& ids) {
  const Backend backend = ids.memory == GB_MEMORY_HOST ? Backend::host_of(ctx) : Backend(ctx);
  backend.for_each(ids.count, steps::CheckRows{ids, source.layout().rows()});
  backend.wait();
}

void add_reason(gb_store_stats& stats, const std::string& reason) {
  text(static_cast<const char*>(stats.reason), "; ", reason)
      .copy(stats.reason, sizeof stats.reason - 1);
}

std::unique_ptr<RowSource> table_source(io::RowLayout layout, const Rows& table, gb_device device) {
  return std::make_unique<TableSource>(std::move(layout), table, device);
}

std::unique_ptr<RowSource> function_source(io::RowLayout layout, gb_read_rows read, void* data,
                                           gb_device device) {
  return std::make_unique<FunctionSource>(std::move(layout), read, data, device);
}

}  // namespace gb::features
