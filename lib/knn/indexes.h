// The one place that knows every kind of index.
#pragma once

#include <memory>

#include "knn/index.h"

namespace gb::knn {

// Checks the options that depend on the kind. `ids` is options.ids in host memory.
std::unique_ptr<Index> create_index(const Worker& worker, const Source& source, const Ids& ids,
                                    const gb_index_options& options);

std::unique_ptr<Index> load_index(const Worker& worker, const std::string& path);

}  // namespace gb::knn
