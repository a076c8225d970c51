#pragma once

#include <atomic>
#include <optional>

#include "loader/recipe.h"
#include "runtime/backend.h"

namespace gb::loader {

// One thread's CPU context, and one on a stream of its own if the loader uses a GPU. Their work
// ends early once `running` is false.
class Contexts {
 public:
  Contexts(const Recipe& recipe, int threads, std::atomic<bool>& running);

  Backend on(gb_device device) { return device == GB_DEVICE_CPU ? cpu_ : gpu_->context; }

  // A call on both.
  class Scope {
   public:
    explicit Scope(Contexts& contexts) : cpu_(contexts.cpu_) {
      if (contexts.gpu_) gpu_.emplace(contexts.gpu_->context);
    }

   private:
    CallScope cpu_;
    std::optional<CallScope> gpu_;
  };

 private:
  Context cpu_{gb_context_options{}};
  std::optional<SideContext> gpu_;
};

}  // namespace gb::loader
