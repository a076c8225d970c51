#include "api/features.h"

#include <array>

#include "api/call.h"
#include "features/file_source.h"
#include "features/gather.h"
#include "io/npy.h"

using namespace gb;
using namespace gb::api;

struct gb_request {
  std::shared_ptr<features::Request> read;
};

namespace {

struct ReadArguments {
  Argument ids;
  Rows out;
};

ReadArguments bind_read(Call& call, const gb_store* store, const gb_array* ids,
                        const gb_array* out) {
  const io::RowLayout& layout = deref(store, "store").layout();
  const Argument wanted = Argument(ids, "ids").vector_of_ids();
  const Rows rows = call.located(Argument(out, "out")
                                     .with_rows_like(layout.dtype, layout.cols, "the store")
                                     .first(wanted.rows.count));
  // The host writes pinned memory at once, but work on the stream may still be reading it.
  if (rows.pinned()) call.drain_stream();
  return {wanted, rows};
}

// The shape that the caller gives, or else the array's own.
std::vector<int64_t> shape_of(const int64_t* given, int ndim, const Argument* array) {
  if (array != nullptr && given == nullptr && ndim == 0) return {array->rows.count, array->cols};
  require(ndim >= 1 && ndim <= io::kMaxRank, "ndim = ", ndim, " is outside 1 to ", io::kMaxRank);
  return {&deref(given, "shape"), given + ndim};
}

int64_t columns_of(const std::vector<int64_t>& shape, const Argument* array) {
  int64_t cols = 1;
  for (const int64_t length : std::span(shape).subspan(1)) {
    require(length >= 0 && !__builtin_mul_overflow(cols, length, &cols),
            "shape has an axis of length ", length);
  }
  require(shape[0] >= 0, "shape has an axis of length ", shape[0]);
  if (array != nullptr) {
    require(shape[0] == array->rows.count && cols == array->cols, "shape has ", shape[0],
            " rows of ", cols, ", but ", array->name, " has ", array->rows.count, " rows of ",
            array->cols);
  }
  return cols;
}

std::shared_ptr<const features::RowSource> make_source(const Call& call,
                                                       const gb_row_source& given) {
  require(given.reserved == 0, "source has a nonzero reserved field");
  require(std::ranges::count(
              std::array{present(given.table), given.store != nullptr, given.read != nullptr},
              true) == 1,
          "source needs exactly one of table, store and read");
  if (given.store != nullptr) return {given.store, [](const gb_store*) { /* borrowed */ }};
  if (given.read == nullptr) {
    const Argument table(&given.table, "table");
    io::RowLayout layout{table.dtype, shape_of(given.shape, given.ndim, &table)};
    layout.cols = columns_of(layout.shape, &table);
    const Rows rows = table.device == GB_DEVICE_CPU ? table.rows : call.located(table);
    return features::table_source(std::move(layout), rows, table.device);
  }
  io::RowLayout layout{given.dtype, shape_of(given.shape, given.ndim, nullptr)};
  layout.cols = columns_of(layout.shape, nullptr);
  require(describe(given.dtype).size > 0, "dtype = ", given.dtype, " is not a gb_dtype");
  checked_bytes(layout.cols, describe(given.dtype).size);
  require(given.read_device == GB_DEVICE_CPU || given.read_device == call.context().device(),
          "read_device is not that of the context");
  return features::function_source(std::move(layout), given.read, given.read_data,
                                   given.read_device);
}

}  // namespace

gb_status gb_gather(gb_context* ctx, const gb_array* table, const gb_array* ids,
                    const gb_array* out) {
  return guard([&] {
    Call call(ctx);
    const Argument source(table, "table");
    const Rows from = call.resident(source);
    const Ids wanted = call.input_ids(ids, "ids");
    const Rows to = call.output(Argument(out, "out")
                                    .with_rows_like(source.dtype, source.cols, "table")
                                    .first(wanted.count));
    call.allow_deferral();
    features::gather(call, from, wanted, to);
    call.finish();
  });
}

gb_status gb_store_open(const char* path, const gb_store_options* options, gb_store** store) {
  return guard([&] {
    gb_store*& made = new_handle(store, "store");
    const gb_store_options given = read_struct(options, "options");
    made = new gb_store(std::make_shared<features::FileSource>(&deref(path, "path"), given), given);
  });
}

gb_status gb_store_create(gb_context* ctx, const gb_row_source* source,
                          const gb_store_options* options, gb_store** store) {
  return guard([&] {
    gb_store*& made = new_handle(store, "store");
    const Call call(ctx);
    const gb_row_source given = read_struct(&deref(source, "source"), "source");
    const gb_store_options o = read_struct(options, "options");
    require((o.format | o.dtype | o.offset | o.length | o.row_stride | o.ndim | o.engine |
             o.direct | o.threads | o.merge_gap | o.queue_depth) == 0 &&
                o.shape == nullptr,
            "a store without a file takes only the options for caches");
    call.drain_stream();  // Other streams may read the table as soon as this returns.
    made = new gb_store(make_source(call, given), o);
    made->table = given.store != nullptr ? given.store->table : given.table;
  });
}

void gb_store_free(gb_store* store) { delete store; }

gb_status gb_store_get_info(const gb_store* store, gb_store_info* info) {
  return guard([&] {
    const io::RowLayout& layout = deref(store, "store").layout();
    write_struct(
        info,
        {0, layout.rows(), layout.cols, layout.dtype, static_cast<int32_t>(layout.shape.size()),
         layout.shape.data(), layout.big_endian ? 1 : 0, layout.fortran_order ? 1 : 0},
        "info");
  });
}

gb_status gb_store_get_stats(const gb_store* store, gb_store_stats* stats) {
  return guard([&] { write_struct(stats, deref(store, "store").stats(), "stats"); });
}

gb_status gb_store_read(gb_context* ctx, const gb_store* store, const gb_array* ids,
                        const gb_array* out) {
  return guard([&] {
    Call call(ctx);
    const ReadArguments read = bind_read(call, store, ids, out);
    const features::Fetch fetch{{as_ids(call.located(read.ids))}, read.out};
    check_rows(call.context(), *store, fetch.wanted.rows);
    store->read(call.context(), {&fetch, 1}, {});
    call.finish();
  });
}

gb_status gb_store_preload(gb_context* ctx, const gb_store* store, const gb_array* ids) {
  return guard([&] {
    Call call(ctx);
    call.forget_scratch();
    const Ids wanted = call.host_ids(ids, "ids");
    deref(store, "store").preload(call.context(), wanted);
  });
}

gb_status gb_store_read_async(gb_context* ctx, const gb_store* store, const gb_array* ids,
                              const gb_array* out, gb_request** request) {
  return guard([&] {
    gb_request*& made = new_handle(request, "request");
    Call call(ctx);
    const ReadArguments read = bind_read(call, store, ids, out);
    auto handle = std::make_unique<gb_request>();  // first: nothing may fail once the read runs
    handle->read = store->read_async(call.context(), as_ids(call.host_input(read.ids)), read.out);
    made = handle.release();
  });
}

gb_status gb_request_wait(gb_request* request, int64_t timeout_ms) {
  return guard([&] { deref(request, "request").read->wait(timeout_ms); });
}

gb_status gb_request_cancel(gb_request* request) {
  return guard([&] { deref(request, "request").read->cancel(); });
}

void gb_request_free(gb_request* request) {
  if (request == nullptr || request->read->inherited()) return;
  request->read->cancel_and_wait();
  delete request;
}

gb_status gb_save_aligned(gb_context* ctx, const char* path, const gb_array* array,
                          const gb_save_options* options) {
  return guard([&] {
    const Call call(ctx);
    const Argument source(array, "array");
    require(source.device == GB_DEVICE_CPU, "array is on a GPU: copy it to the host to save it");
    const gb_save_options given = read_struct(options, "options");
    require(given.reserved == 0, "options has a nonzero reserved field");
    const std::vector<int64_t> shape = shape_of(given.shape, given.ndim, &source);
    columns_of(shape, &source);
    io::write_aligned_npy(&deref(path, "path"), source.rows, source.dtype, shape);
  });
}
