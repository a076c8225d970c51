#include <array>

#include "api/boundary.h"
#include "runtime/dtype.h"

namespace gb::api {
namespace {

// Fixed in size, so that reporting a lack of memory needs none. Room for a path and more.
thread_local std::array<char, 5120> last_message{};
thread_local int last_errno = 0;

gb_status report(gb_status status, const char* message, int system_errno = 0) {
  std::strncpy(last_message.data(), message, last_message.size() - 1);
  last_errno = system_errno;
  return status;
}

}  // namespace

gb_status report_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(error.status(), error.what(), error.system_errno());
  } catch (const std::bad_alloc&) {
    return report(GB_ERR_MEMORY, "out of host memory");
  } catch (const std::exception& error) {
    return report(GB_ERR_INTERNAL, error.what());
  } catch (...) {
    return report(GB_ERR_INTERNAL, "an unknown exception");
  }
}

size_t given_size(const void* given, size_t known_size, const char* name) {
  constexpr uint64_t kLargestStruct = 1 << 16;
  const uint64_t size = *static_cast<const uint64_t*>(given);
  require(size >= sizeof size && size % sizeof size == 0 && size <= kLargestStruct, name,
          "->struct_size = ", size, ": set it to the struct's sizeof, which is ", known_size);
  return size;
}

}  // namespace gb::api

int32_t gb_version() {
  return GB_VERSION_MAJOR * 10000 + GB_VERSION_MINOR * 100 + GB_VERSION_PATCH;
}
const char* gb_last_error() { return gb::api::last_message.data(); }
int32_t gb_last_errno() { return gb::api::last_errno; }
int32_t gb_dtype_size(gb_dtype dtype) { return gb::describe(dtype).size; }
const char* gb_dtype_name(gb_dtype dtype) { return gb::describe(dtype).name; }
