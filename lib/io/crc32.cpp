#include "io/crc32.h"

#include <array>

namespace gb::io {
namespace {

constexpr int kSlice = 16;

// Table s advances a byte past s more, so that a slice's bytes can be looked up independently.
constexpr auto kTables = [] {
  std::array<std::array<uint32_t, 256>, kSlice> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0xedb88320U : 0);
      table[byte] = crc;
    }
  }
  return tables;
}();

}  // namespace

uint32_t crc32(uint32_t crc, const void* data, int64_t bytes) {
  const auto* next = static_cast<const uint8_t*>(data);
  crc = ~crc;
  for (; bytes >= kSlice; bytes -= kSlice, next += kSlice) {
    uint32_t advanced = 0;
    for (int i = 0; i < kSlice; ++i) {
      advanced ^= kTables[kSlice - 1 - i][(next[i] ^ (i < 4 ? crc >> (8 * i) : 0)) & 0xff];
    }
    crc = advanced;
  }
  for (; bytes > 0; --bytes) crc = (crc >> 8) ^ kTables[0][(crc ^ *next++) & 0xff];
  return ~crc;
}

}  // namespace gb::io
