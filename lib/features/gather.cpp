#include "features/gather.h"

#include <cstring>

#include "cuda/features/features.h"

namespace gb::features {
namespace {

constexpr int64_t kTaskBytes = 256 << 10;
constexpr int64_t kRowsAhead = 8;

// A fixed size turns memcpy into one move; 0 stands for any size.
template <int64_t kFixedBytes>
void gather_range(const Rows table, const Ids ids, const Rows out, int64_t begin, int64_t end) {
  const int64_t bytes = kFixedBytes != 0 ? kFixedBytes : table.row_bytes;
  for (int64_t i = begin; i < end; ++i) {
    if (i + kRowsAhead < end && in_range(ids[i + kRowsAhead], table.count)) {
      prefetch_row(table.row(ids[i + kRowsAhead]), bytes);
    }
    const int64_t id = ids[i];
    if (!in_range(id, table.count)) throw_fault({FaultKind::kRowRange, i, id, table.count});
    if (bytes > 0) std::memcpy(out.row(i), table.row(id), bytes);
  }
}

void gather_on_cpu(Context& ctx, const Rows& table, const Ids& ids, const Rows& out) {
  const int threads = ctx.threads();
  auto* const gather_task = table.row_bytes == 4   ? gather_range<4>
                            : table.row_bytes == 8 ? gather_range<8>
                                                   : gather_range<0>;
  const int64_t grain =
      larger(ceil_div(kTaskBytes, table.row_bytes + 64), ceil_div(ids.count, int64_t{4} * threads));
  parallel_for(threads, ids.count, grain,
               [&](int64_t begin, int64_t end) { gather_task(table, ids, out, begin, end); });
}

}  // namespace

void gather(const Backend& backend, const Rows& table, const Ids& ids, const Rows& out) {
  backend.dispatch(gather_on_cpu, cuda::gather, table, ids, out);
}

void gather(Context& ctx, const Rows& table, const Wanted& wanted, const Rows& out) {
  const bool on_gpu = table.on_device() || out.on_device();
  const bool relayed = on_gpu && (table.memory == GB_MEMORY_HOST || out.memory == GB_MEMORY_HOST);
  if (relayed || wanted.positions.present()) {
    return transfer_rows(ctx, table, wanted.rows, out, wanted.positions, wanted.count());
  }
  const Backend backend = on_gpu ? Backend(ctx) : Backend::host_of(ctx);
  const Ids ids = backend.local(wanted.rows);
  if (on_gpu && table.pinned()) return cuda::gather_lean(ctx.gpu(), table, ids, out);
  gather(backend, table, ids, out.slice(0, ids.count));
}

}  // namespace gb::features
