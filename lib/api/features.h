#pragma once

#include "features/store.h"

struct gb_store : gb::features::Store {
  using Store::Store;

  gb_array table{};  // if that is its source
};
