#include "runtime/dtype.h"

#include <array>

#include "runtime/portable.h"

namespace gb {
namespace {

// In the order of the gb_dtype constants.
constexpr std::array<DtypeInfo, GB_COMPLEX256 + 1> kDtypes = {{
    {"unknown", 0, 0},
    {"bool", 1, 'b'},
    {"int8", 1, 'i'},
    {"int16", 2, 'i'},
    {"int32", 4, 'i'},
    {"int64", 8, 'i'},
    {"uint8", 1, 'u'},
    {"uint16", 2, 'u'},
    {"uint32", 4, 'u'},
    {"uint64", 8, 'u'},
    {"float16", 2, 'f'},
    {"bfloat16", 2, 0},
    {"float32", 4, 'f'},
    {"float64", 8, 'f'},
    {"float128", 16, 'f'},
    {"complex64", 8, 'c'},
    {"complex128", 16, 'c'},
    {"complex256", 32, 'c'},
}};

}  // namespace

DtypeInfo describe(gb_dtype dtype) { return kDtypes[in_range(dtype, kDtypes.size()) ? dtype : 0]; }

gb_dtype find_dtype(char kind, int size) {
  for (gb_dtype dtype = GB_BOOL; kind != 0 && in_range(dtype, kDtypes.size()); ++dtype) {
    if (kDtypes[dtype].kind == kind && kDtypes[dtype].size == size) return dtype;
  }
  return GB_DTYPE_NONE;
}

}  // namespace gb
