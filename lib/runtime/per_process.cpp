#include "runtime/per_process.h"

#include <pthread.h>

namespace gb {
namespace {

std::atomic<uint64_t> generation = 0;

__attribute__((constructor)) void count_forks() {
  pthread_atfork(nullptr, nullptr, [] { ++generation; });
}

}  // namespace

uint64_t process_generation() { return generation.load(std::memory_order_relaxed); }

}  // namespace gb
