#pragma once

#include <span>
#include <string_view>

#include "io/row_layout.h"
#include "runtime/array.h"

namespace gb::io {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr int kMaxRank = 64;  // NumPy's own limit

RowLayout read_npy_layout(const Content& content);

void write_aligned_npy(const std::string& path, const Rows& rows, gb_dtype dtype,
                       std::span<const int64_t> shape);

}  // namespace gb::io
