#include <cstddef>
#include <memory>

#include "api/features.h"
#include "api/graph.h"
#include "api/index.h"
#include "knn/flat.h"
#include "knn/ivf.h"
#include "knn/knn_graph.h"
#include "knn/tiles.h"
#include "runtime/dtype.h"

using namespace gb;
using namespace gb::api;
using knn::IvfIndex;
using knn::Source;
using knn::Vectors;
using knn::Worker;

namespace {

Vectors as_vectors(const char* name, const Rows& rows, gb_dtype dtype, int64_t dims) {
  require(knn::is_element(dtype), name, " is ", describe(dtype).name,
          ", but kNN takes float32, float16, int8 or uint8: cast it to float32");
  require(dims > 0 && dims <= knn::kMostDims, name, " has ", dims,
          " columns, but needs 1 to 2^31 - 1");
  return {rows, dtype, dims};
}

void require_like(const Argument& array, const gb_index_info& index) {
  require(array.dtype == index.dtype, array.name, " is ", describe(array.dtype).name,
          ", but the data is ", describe(index.dtype).name, ": cast it to ",
          describe(index.dtype).name);
  require(array.cols == index.dims, array.name, " has ", array.cols, " columns, but the data has ",
          index.dims);
}

Source bind_source(const Call& call, const Argument& array) {
  return {as_vectors(array.name, call.located(array.aligned()), array.dtype, array.cols), nullptr};
}

Source bind_source(const Call& call, const gb_array* data, const gb_store* store) {
  require(data == nullptr || store == nullptr, "both data and a store are given");
  if (store == nullptr) return bind_source(call, Argument(data, "data"));
  const io::RowLayout& layout = store->layout();
  const Rows shape{nullptr, layout.rows(), layout.row_bytes(), layout.row_bytes()};
  return {as_vectors("the store", shape, layout.dtype, layout.cols),
          [store](int threads, int64_t first, const Rows& to, io::Want* plan) {
            store->read_range(threads, first, to, plan);
          }};
}

gb_device device_of(const Call& call, const Source& source) {
  const bool on_device = source.vectors.rows.memory == GB_MEMORY_DEVICE;
  return on_device ? call.context().device() : GB_DEVICE_CPU;
}

gb_metric checked_metric(gb_metric metric) {
  require(knn::is_metric(metric), "metric = ", metric, " is not a gb_metric");
  return metric;
}

void require_reach(const Call& call, const gb_index_info& index) {
  const bool streams = index.kind == GB_INDEX_FLAT && index.device == GB_DEVICE_CPU;
  require(streams || index.device == call.context().device(), "the index is on ",
          device_name(index.device), ", but the call runs on ",
          device_name(call.context().device()), ": move one of them");
}

IvfIndex& as_ivf(const Call& call, const IndexUse& use, const char* action) {
  auto* ivf = dynamic_cast<IvfIndex*>(&use.index());
  if (ivf == nullptr)
    fail(GB_ERR_UNSUPPORTED, "a flat index borrows its rows, and cannot ", action);
  require_reach(call, ivf->info());
  return *ivf;
}

knn::Allow bind_allow(Call& call, const gb_array& given, int64_t id_limit) {
  if (!present(given)) return {};
  const Argument allow(&given, "allow");
  require(
      (allow.dtype == GB_BOOL || allow.dtype == GB_UINT8) && allow.cols == 1 && allow.rows.packed(),
      "allow must be a packed vector of bool, or of uint8 with a bit per id");
  const bool bits = allow.dtype == GB_UINT8;
  const int64_t covered = allow.rows.count * (bits ? 8 : 1);
  require(covered >= id_limit, "allow covers ", covered, " ids, but the largest id is ",
          id_limit - 1);
  return {reinterpret_cast<const uint8_t*>(call.input(allow).data), bits};
}

void search(Call& call, const knn::Index& index, const gb_array* queries, const gb_array& allow,
            int64_t n_probes, gb_search_output* out) {
  const gb_index_info about = index.info();
  require_reach(call, about);
  const gb_search_output given =
      read_output(out, offsetof(gb_search_output, plain_scans) + sizeof given.plain_scans);
  const Argument wanted(queries, "queries");
  require_like(wanted, about);
  const Argument ids(&given.ids, "out->ids");
  require(ids.cols > 0, "k = 0: out->ids needs a column for each neighbour");
  require(ids.dtype == GB_INT64 || ids.dtype == GB_INT32 || ids.dtype == GB_UINT32, "out->ids is ",
          describe(ids.dtype).name, ", but must be int64, int32 or uint32");
  const int64_t most_ids = ids.dtype == GB_INT32 ? int64_t{1} << 31 : UINT32_MAX;
  require(ids.dtype == GB_INT64 || about.id_limit <= most_ids, "the index holds id ",
          about.id_limit - 1, ", which does not fit ", describe(ids.dtype).name);
  const Argument distances(&given.distances, "out->distances");
  distances.with_rows_like(distances.dtype == GB_FLOAT64 ? GB_FLOAT64 : GB_FLOAT32, ids.cols,
                           "the result");

  const int64_t count = wanted.rows.count;
  const knn::Search request{{call.input(wanted.aligned()), about.dtype, about.dims},
                            bind_allow(call, allow, about.id_limit),
                            n_probes,
                            ids.cols,
                            call.output(distances.aligned().first(count)),
                            call.output(ids.aligned().first(count))};
  if (call.on_gpu()) call.gpu().counts()[cuda::kPlainScanCount] = 0;
  index.search(Worker(call.context()), request);
  call.finish();
  out->plain_scans = call.on_gpu() ? call.gpu().counts()[cuda::kPlainScanCount] : 0;
}

// In host memory; absent if NULL.
Ids bind_row_ids(Call& call, const gb_array* ids, const Source& rows) {
  const int64_t count = rows.vectors.count();
  if (count > IvfIndex::kMostRowsAtOnce) {
    fail(GB_ERR_UNSUPPORTED, count,
         " rows are more than an index takes at once: add them in parts");
  }
  if (ids == nullptr) return {};
  return as_ids(
      call.host_input(Argument(ids, "ids").vector_of_ids().with_rows(count, "one for each row")));
}

std::unique_ptr<IvfIndex> build_ivf(Call& call, const Source& source,
                                    const gb_index_options& options) {
  const int64_t rows = source.vectors.count();
  require(options.n_lists >= 1 && options.n_lists <= rows, "n_lists = ", options.n_lists,
          ", but must be from 1 to the ", rows, " rows");
  require(options.train_rows >= 0, "train_rows = ", options.train_rows, " is negative");
  require(options.iterations >= 0, "iterations = ", options.iterations, " is negative");
  const Ids ids = bind_row_ids(call, present(options.ids) ? &options.ids : nullptr, source);
  call.forget_scratch();
  const Worker worker(call.context());
  Buffer copy;
  const Vectors data = make_resident(worker, source, copy);
  auto index = std::make_unique<IvfIndex>(
      worker, data, options.n_lists,
      knn::Training{options.metric, options.seed, options.train_rows, options.iterations});
  index->add(worker, data, ids);
  return index;
}

std::vector<int64_t> read_segments(Call& call, const gb_array& given, int64_t rows) {
  if (!present(given)) return {};
  auto offsets = to_vector(as_ids(call.host_input(Argument(&given, "segments").vector_of_ids())));
  require(!offsets.empty() && offsets.front() == 0 && offsets.back() == rows &&
              std::ranges::is_sorted(offsets),
          "segments must rise from 0 to the ", rows, " rows");
  return offsets;
}

}  // namespace

gb_status gb_index_create(gb_context* ctx, const gb_array* data, const gb_index_options* options,
                          gb_index** index) {
  return guard([&] {
    gb_index*& made = new_handle(index, "index");
    Call call(ctx);
    const gb_index_options given = read_struct(options, "options");
    require(given.reserved == 0, "options has a nonzero reserved field");
    checked_metric(given.metric);
    const Source source = bind_source(call, data, given.store);
    auto handle = std::make_unique<gb_index>();
    if (given.kind == GB_INDEX_IVF_FLAT) {
      handle->index = build_ivf(call, source, given);
    } else {
      require(given.kind == GB_INDEX_FLAT, "kind = ", given.kind, " is not a gb_index_kind");
      require(!present(given.ids) && given.n_lists == 0 && given.train_rows == 0 &&
                  given.iterations == 0,
              "ids, n_lists, train_rows and iterations do not apply to a flat index");
      handle->index = std::make_unique<knn::FlatIndex>(Worker(call.context()), source,
                                                       device_of(call, source), given.metric, true);
    }
    if (call.on_gpu()) call.gpu().wait();
    made = handle.release();
  });
}

void gb_index_free(gb_index* index) { delete index; }

gb_status gb_index_get_info(const gb_index* index, gb_index_info* info) {
  return guard(
      [&] { write_struct(info, IndexUse(index, IndexUse::kRead).index().info(), "info"); });
}

gb_status gb_index_search(gb_context* ctx, const gb_index* index, const gb_array* queries,
                          const gb_search_options* options, gb_search_output* out) {
  return guard([&] {
    const IndexUse use(index, IndexUse::kRead);
    Call call(ctx);
    const gb_search_options given = read_struct(options, "options");
    require(given.n_probes >= 0, "n_probes = ", given.n_probes, " is negative");
    search(call, use.index(), queries, given.allow, given.n_probes, out);
  });
}

gb_status gb_knn(gb_context* ctx, const gb_array* data, const gb_array* queries,
                 const gb_knn_options* options, gb_search_output* out) {
  return guard([&] {
    Call call(ctx);
    const gb_knn_options given = read_struct(options, "options");
    require(given.reserved == 0, "options has a nonzero reserved field");
    const Source source = bind_source(call, data, given.store);
    const knn::FlatIndex index(Worker(call.context()), source, device_of(call, source),
                               checked_metric(given.metric), false);
    search(call, index, queries, given.allow, 0, out);
  });
}

gb_status gb_index_add(gb_context* ctx, gb_index* index, const gb_array* rows,
                       const gb_array* ids) {
  return guard([&] {
    const IndexUse use(index, IndexUse::kChange);
    Call call(ctx);
    IvfIndex& ivf = as_ivf(call, use, "add to them");
    const Argument added(rows, "rows");
    require_like(added, ivf.info());
    const Source source = bind_source(call, added);
    const Ids given_ids = bind_row_ids(call, ids, source);
    const Worker worker(call.context());
    Buffer copy;
    ivf.add(worker, make_resident(worker, source, copy), given_ids);
  });
}

gb_status gb_index_remove(gb_context* ctx, gb_index* index, const gb_array* ids, int64_t* removed) {
  return guard([&] {
    const IndexUse use(index, IndexUse::kChange);
    Call call(ctx);
    IvfIndex& ivf = as_ivf(call, use, "remove any");
    const Ids unwanted = as_ids(call.host_input(Argument(ids, "ids").vector_of_ids()));
    const int64_t count = ivf.remove(Worker(call.context()), unwanted);
    if (removed != nullptr) *removed = count;
  });
}

gb_status gb_index_save(gb_context* ctx, const gb_index* index, const char* path) {
  return guard([&] {
    const IndexUse use(index, IndexUse::kRead);
    Call call(ctx);
    call.forget_scratch();
    as_ivf(call, use, "be saved: save the rows").save(Worker(call.context()), &deref(path, "path"));
  });
}

gb_status gb_index_load(gb_context* ctx, const char* path, gb_index** index) {
  return guard([&] {
    gb_index*& made = new_handle(index, "index");
    const Call call(ctx);
    made = new gb_index{std::make_unique<IvfIndex>(Worker(call.context()), &deref(path, "path"))};
  });
}

gb_status gb_knn_graph(gb_context* ctx, const gb_array* data, int64_t k,
                       const gb_knn_graph_options* options, gb_csc_output* out) {
  return guard([&] {
    Call call(ctx);
    const gb_knn_graph_options given = read_struct(options, "options");
    require(given.reserved == 0, "options has a nonzero reserved field");
    require(k > 0, "k = ", k, " is not positive");
    const Source source = bind_source(call, Argument(data, "data"));
    const int64_t rows = source.vectors.count();
    const std::vector<int64_t> segments = read_segments(call, given.segments, rows);
    CscResult result(call, out, rows);
    const graph::CscOutput& csc = result.buffers();
    require(csc.indices.present() && !csc.edge_ids.present(),
            "a kNN graph needs out->indices, and has no out->edge_ids");
    require(csc.indices.holds(rows - 1), "out->indices is int32, but there are ", rows, " rows");
    const Worker worker(call.context());
    Buffer copy;
    const int64_t edges =
        build_knn_graph(worker, make_resident(worker, source, copy), checked_metric(given.metric),
                        k, segments, csc.indptr, csc.indices);
    result.set_size(edges);
    call.finish();
  });
}
