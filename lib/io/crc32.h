#pragma once

#include <cstdint>

namespace gb::io {

// The CRC-32 of zlib and PNG, continued from `crc`, which starts at 0.
uint32_t crc32(uint32_t crc, const void* data, int64_t bytes);

}  // namespace gb::io
