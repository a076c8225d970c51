// What this process may use of the machine, within the limits of its control groups (v1 or v2).
#pragma once

#include <cstdint>

namespace gb {

constexpr int kMaxThreads = 1024;

// The CPUs that it may run on, or its CPU quota rounded up if that is less.
int available_cpus();

// The bytes that it could take now without pressure. Page cache counts as free.
int64_t available_memory();

}  // namespace gb
