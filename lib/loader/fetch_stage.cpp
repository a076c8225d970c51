#include "loader/fetch_stage.h"

#include "features/gather.h"
#include "runtime/dtype.h"

namespace gb::loader {

void FetchStage::fetch(const Feature& feature, const Ids& ids, const Rows& out) {
  const Contexts::Scope scope(contexts_);
  const Backend near = contexts_.on(recipe_.device);
  if (feature.store != nullptr) {
    const bool on_device = feature.store->looks_up_on_device(near.context(), out);
    return feature.store->read(near.context(), on_device ? ids : as_ids(near.on_host(ids.rows())),
                               out);
  }
  const Rows& table = feature.table;
  if (near.on_gpu() && table.memory == GB_MEMORY_HOST) {  // A GPU cannot read a pageable table.
    const Rows rows = staged_rows_.rows(GB_MEMORY_PINNED, recipe_.gpu, out.count, out.row_bytes);
    features::gather(contexts_.on(GB_DEVICE_CPU), table, as_ids(near.on_host(ids.rows())), rows);
    near.copy(rows, out);
  } else if (!near.on_gpu() && table.memory == GB_MEMORY_DEVICE) {
    const Backend gpu = contexts_.on(recipe_.gpu);
    const Rows rows = gpu.take_rows(out.count, out.row_bytes);
    features::gather(gpu, table, as_ids(gpu.within_reach(ids.rows())), rows);
    gpu.copy(rows, out);
    gpu.wait();
  } else {
    features::gather(near, table, ids, out);
  }
  near.wait();
}

void FetchStage::run(gb_batch& batch) {
  const gb_device device = recipe_.device;
  batch.feature_rows.resize(recipe_.features.size());
  batch.features.clear();
  for (const Feature& feature : recipe_.features) {
    const gb_array& ids = feature.per_edge ? batch.info.edge_ids : batch.info.nodes;
    const Rows out = batch.feature_rows[batch.features.size()].on(
        device, ids.rows, feature.cols * describe(feature.dtype).size);
    fetch(feature, {ids.data, ids.rows, describe(ids.dtype).size, out.memory}, out);
    batch.features.push_back({out.data, out.count, feature.cols, 0, feature.dtype, device});
  }
  batch.info.features = batch.features.data();
  batch.info.num_features = static_cast<int32_t>(batch.features.size());
}

}  // namespace gb::loader
