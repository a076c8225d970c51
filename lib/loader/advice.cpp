#include "loader/advice.h"

#include "runtime/limits.h"

namespace gb::loader {
namespace {

const char* advise_on_sampling(const Recipe& recipe) {
  if (recipe.sampling_device == GB_DEVICE_CPU) {
    return recipe.device != GB_DEVICE_CPU
               ? "the CPU samples for a GPU: move the graph to the GPU, or pin it"
               : "sampling takes longest: use more threads, smaller fanouts or a GPU";
  }
  return std::ranges::any_of(recipe.sampling.schema.relations, &graph::Relation::pinned)
             ? "the graph is read over PCIe: move it to the GPU if it fits"
             : "sampling takes longest: use smaller fanouts, or larger batches";
}

bool caches_the_page_cache(const Feature& feature) {
  const gb_store_stats stats = feature.store->stats();
  return feature.store->file() != nullptr && stats.direct == 0 && stats.cache_misses > 0 &&
         feature.store->layout().end() <= available_memory() / 2;
}

// Each origin's bytes are weighed by about how many times slower it is than PCIe.
const char* advise_on_fetching(const Recipe& recipe, const features::Origins& origins) {
  const int64_t over_link = origins.host_cache + origins.host_memory - origins.relayed;
  const int64_t from_file = 20 * origins.file;
  const int64_t from_function = 20 * origins.function;
  const int64_t relayed = 3 * origins.relayed;
  const int64_t most = std::max({over_link, from_file, from_function, relayed,
                                 origins.gpu_cache / 50, origins.gpu_memory / 50, int64_t{1}});
  if (most == from_file) {
    if (std::ranges::any_of(recipe.features, caches_the_page_cache)) {
      return "a file that uses the page cache is faster without a small cache of its own: drop "
             "cache_bytes";
    }
    return recipe.prefetch < 8
               ? "most of the time goes to the disk: raise prefetch to 8, so that batches share a "
                 "sweep, if there is memory for that many; or raise cache_bytes"
               : "most of the time goes to the disk: raise cache_bytes";
  }
  if (most == from_function) {
    return recipe.device != GB_DEVICE_CPU
               ? "most of the time goes to rows that are held elsewhere: raise gpu_cache_bytes"
               : "most of the time goes to rows that are held elsewhere: raise cache_bytes";
  }
  if (most == relayed) {
    return "the host copies rows for the GPU, since they are not pinned: pin the table, or see the "
           "reason in the store's stats";
  }
  if (most == over_link && recipe.device != GB_DEVICE_CPU) {
    return "most of the time goes to rows that cross PCIe: raise gpu_cache_bytes, or store a "
           "narrower dtype";
  }
  return "rows are copied at the speed of memory: store a narrower dtype, or fetch fewer features";
}

}  // namespace

std::string_view advise(const Recipe& recipe, gb_stage bottleneck,
                        const features::Origins& origins) {
  if (bottleneck == GB_STAGE_CONSUME)
    return "the loader keeps up: the time goes to the loop that uses it";
  return bottleneck == GB_STAGE_SAMPLE ? advise_on_sampling(recipe)
                                       : advise_on_fetching(recipe, origins);
}

}  // namespace gb::loader
