#pragma once

#include "loader/recipe.h"

namespace gb::loader {

// What the user could change about the stage that bounds the rate.
std::string_view advise(const Recipe& recipe, gb_stage bottleneck,
                        const features::Origins& origins);

}  // namespace gb::loader
