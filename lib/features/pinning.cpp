#include "features/pinning.h"

#include "cuda/runtime/runtime.h"

namespace gb::features {

Pin::Pin(void* data, int64_t bytes, Access access) {
  try {
    cuda::pin(data, bytes, access == kReadOnly);
  } catch (const Error& error) {
    refusal_ = error.what();
    return;
  }
  if (cuda::locate(data).device_address == data) {
    data_ = data;
  } else {
    cuda::unpin(data);
    refusal_ = "the GPU would see it at another address";
  }
}

Pin::~Pin() {
  if (held()) cuda::unpin(data_);
}

}  // namespace gb::features
