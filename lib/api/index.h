#pragma once

#include <memory>

#include "api/boundary.h"
#include "knn/index.h"
#include "runtime/fair_mutex.h"
#include "runtime/per_process.h"

struct gb_index {
  std::unique_ptr<gb::knn::Index> index;
  mutable gb::PerProcess<gb::FairMutex> mutex;
};

namespace gb::api {

// Keeps changes of an index apart from every other use. An interrupt check may use the index of
// the call that it interrupts, which is whole at that point, but may not change it.
class IndexUse {
 public:
  enum Purpose { kRead, kChange };

  IndexUse(const gb_index* handle, Purpose purpose)
      : handle_(deref(handle, "index")), outer_(innermost_) {
    const IndexUse* same = outer_;
    while (same != nullptr && &same->handle_ != handle) same = same->outer_;
    if (same != nullptr) {
      require(purpose == kRead, "the index cannot change during a call that uses it");
    } else if (purpose == kRead) {
      reading_ = std::shared_lock(handle_.mutex.get());
    } else {
      changing_ = std::unique_lock(handle_.mutex.get());
    }
    innermost_ = this;
  }
  IndexUse(const IndexUse&) = delete;
  ~IndexUse() { innermost_ = outer_; }

  knn::Index& index() const { return *handle_.index; }

 private:
  static inline thread_local const IndexUse* innermost_ = nullptr;

  const gb_index& handle_;
  const IndexUse* outer_;
  std::shared_lock<FairMutex> reading_;
  std::unique_lock<FairMutex> changing_;
};

}  // namespace gb::api
