#pragma once

#include "api/call.h"
#include "loader/recipe.h"

namespace gb::api {

// Checks and copies a loader's seeds or pairs, and what their negatives are drawn from.
void add_inputs(Call& call, const gb_array* seeds, const gb_loader_options& options,
                loader::Recipe& recipe);

}  // namespace gb::api
