// Whether and how a file can be read around the page cache.
#pragma once

#include <cstdint>
#include <string>

#include "io/file.h"

namespace gb::io {

struct DirectAccess {
  Descriptor fd;  // not open if the system refuses
  int64_t offset_alignment = 1;
  int64_t memory_alignment = 1;
  std::string refusal;
};

DirectAccess open_direct(const File& file);

}  // namespace gb::io
