#pragma once

#include "gbcore/base.h"

namespace gb {

struct DtypeInfo {
  const char* name;
  int size;
  char kind;  // NumPy's letter: b, i, u, f or c; 0 where NumPy has no such type
};

// Size 0 for an unknown dtype.
DtypeInfo describe(gb_dtype dtype);

// GB_DTYPE_NONE if there is none.
gb_dtype find_dtype(char kind, int size);

}  // namespace gb
