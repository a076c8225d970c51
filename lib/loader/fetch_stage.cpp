#include "loader/fetch_stage.h"

namespace gb::loader {

Ids FetchStage::ids_for(const Feature& feature, const gb_batch& batch) const {
  const gb_array& ids = feature.per_edge ? batch.info.edge_ids : batch.info.nodes;
  const int64_t* first = &(feature.per_edge ? batch.first_edge : batch.first_node)[feature.owner];
  const Ids all{ids.data, ids.rows, describe(ids.dtype).size,
                recipe_.device == GB_DEVICE_CPU ? GB_MEMORY_HOST : GB_MEMORY_DEVICE};
  return all.slice(first[0], first[1] - first[0]);
}

void FetchStage::reserve(gb_batch& batch) {
  if (recipe_.pad) {
    const Contexts::Scope scope(contexts_);
    padding_.pad(contexts_.on(recipe_.device), batch);
  }
  batch.features.clear();
  for (const Feature& feature : recipe_.features) {
    const io::RowLayout& layout = feature.store->layout();
    const Rows rows = batch.arrays[kFirstFeature + batch.features.size()].rows(
        ids_for(feature, batch).count, layout.row_bytes());
    batch.features.push_back({rows.data, rows.count, layout.cols, 0, layout.dtype, recipe_.device});
  }
  batch.info.features = batch.features.data();
  batch.info.num_features = static_cast<int32_t>(batch.features.size());
}

features::Origins FetchStage::run(std::span<gb_batch* const> batches,
                                  std::span<gb_batch* const> coming) {
  const Contexts::Scope scope(contexts_);
  const graph::Schema& schema = recipe_.sampling.schema;
  features::Origins origins;
  for (size_t f = 0; f < recipe_.features.size(); ++f) {
    const Feature& feature = recipe_.features[f];
    const int64_t row_bytes = feature.store->layout().row_bytes();
    Context& ctx = contexts_.on(std::max(recipe_.device, feature.store->device())).context();
    std::vector<features::Fetch> fetches;
    for (const gb_batch* batch : batches) {
      const gb_array& out = batch->features[f];
      fetches.push_back(
          {{ids_for(feature, *batch)},
           {static_cast<char*>(out.data), out.rows, row_bytes, row_bytes, recipe_.batch_memory()}});
      // A graph's own edge ids may be any numbers. All others are below the store's checked size.
      if (feature.per_edge && schema.relations[feature.owner].graph.edge_ids.present()) {
        graph::naming(schema.names->relations, feature.owner,
                      [&] { check_rows(ctx, *feature.store, fetches.back().wanted.rows); });
      }
    }
    std::vector<Ids> ids;
    for (const gb_batch* batch : coming) ids.push_back(ids_for(feature, *batch));
    origins += feature.store->read(ctx, fetches, {ids});
  }
  if (recipe_.pad) {
    // A GPU may still be writing rows into host memory.
    if (recipe_.device == GB_DEVICE_CPU) contexts_.on(recipe_.gpu).wait();
    for (const gb_batch* batch : batches)
      zero_padding(contexts_.on(recipe_.device), recipe_, *batch);
  }
  contexts_.on(recipe_.gpu).wait();
  return origins;
}

}  // namespace gb::loader
