#include "runtime/per_process.h"

#include <pthread.h>

namespace gb {
namespace {

std::atomic<uint64_t> generation = 0;
std::atomic<uint64_t> forks_begun = 0;
std::atomic<uint64_t> forks_ended = 0;

void start_child() {
  ++generation;
  forks_ended = forks_begun.load();
}

__attribute__((constructor)) void count_forks() {
  pthread_atfork([] { ++forks_begun; }, [] { ++forks_ended; }, start_child);
}

}  // namespace

uint64_t process_generation() { return generation.load(std::memory_order_relaxed); }

ForkWatch::ForkWatch() : ended_before_(forks_ended) {}
bool ForkWatch::saw_one() const { return forks_begun != ended_before_; }

}  // namespace gb
