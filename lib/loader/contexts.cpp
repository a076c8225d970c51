#include "loader/contexts.h"

namespace gb::loader {

Contexts::Contexts(const Recipe& recipe, int threads, std::atomic<bool>& running) {
  const gb_interrupt_check stopped = [](void* flag) -> int32_t {
    return *static_cast<std::atomic<bool>*>(flag) ? 0 : 1;
  };
  const auto set_up = [&](Context& ctx) {
    ctx.set_threads(threads);
    ctx.set_scratch_limit(recipe.scratch_limit);
    ctx.set_interrupt({stopped, &running});
  };
  set_up(cpu_);
  if (recipe.gpu == GB_DEVICE_CPU) return;
  const cuda::DeviceScope scope(recipe.gpu);
  set_up(gpu_.emplace(recipe.gpu).context);
}

}  // namespace gb::loader
