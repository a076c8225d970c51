// Rows of a file that is already in memory. A read costs a lookup for each row, which is most of
// the time for short rows. Copying from a mapping does not, and when the kernel does the copying, a
// lost page is an error and not SIGBUS.
#pragma once

#include <span>

#include "io/mapping.h"
#include "io/read_plan.h"

namespace gb::io {

// The most rows that one system call takes.
constexpr int64_t kRowsPerCopy = 1024;

// Judged from a sample. A row that is absent after all is fetched while its thread waits.
bool seems_cached(const File& file, const Pieces& pieces, std::span<const Want> wants);

// Packs the rows at `to`, in their order. False if any could not be copied.
bool copy_cached(const Mapping& file, const Pieces& pieces, std::span<const Want> wants, char* to);

}  // namespace gb::io
