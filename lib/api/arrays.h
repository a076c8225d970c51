// Checks on the caller's array views that need no context.
#pragma once

#include <string>

#include "gbcore/base.h"
#include "runtime/array.h"

namespace gb::api {

// An argument that has passed the checks common to all arrays.
struct Argument {
  Argument(const gb_array* given, const char* argument_name);

  // Further checks, which return the argument.
  const Argument& vector_of_ids() const;
  const Argument& aligned() const;
  const Argument& with_rows(int64_t count, const char* why) const;
  const Argument& with_room_for(int64_t count) const;
  const Argument& with_rows_like(gb_dtype row_dtype, int64_t row_cols, const char* source) const;

  // The view of its first rows.
  Argument first(int64_t count) const;

  const char* name;
  Rows rows;
  int64_t cols = 0;
  gb_dtype dtype = GB_DTYPE_NONE;
  gb_device device = GB_DEVICE_CPU;
};

inline bool present(const gb_array& array) {
  return array.dtype != GB_DTYPE_NONE || array.data != nullptr;
}

std::string device_name(gb_device device);

}  // namespace gb::api
