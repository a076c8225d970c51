// The one exception type. The C boundary turns it into a status and a message.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>

#include "gbcore/base.h"

namespace gb {

class Error : public std::runtime_error {
 public:
  Error(gb_status status, const std::string& message, int system_errno = 0)
      : std::runtime_error(message), status_(status), errno_(system_errno) {}

  gb_status status() const { return status_; }
  int system_errno() const { return errno_; }

 private:
  gb_status status_;
  int errno_;
};

// A piece of a message. Formatting is out of line, or every check would carry a copy of it.
struct Part {
  Part(const char* text);
  Part(std::string_view text);
  Part(const std::string& text);
  Part(const char& letter);
  Part(int32_t number);
  Part(uint32_t number);
  Part(int64_t number);
  Part(uint64_t number);
  Part(double number);

  std::variant<std::string_view, int64_t, uint64_t, double> value;
};

std::string join(std::initializer_list<Part> parts);
[[noreturn]] void throw_error(gb_status status, std::initializer_list<Part> parts, int code = 0);
std::string errno_text(int code);

template <class... Parts>
std::string text(const Parts&... parts) {
  return join({parts...});
}

template <class... Parts>
[[noreturn]] __attribute__((cold, noinline)) void fail(gb_status status, const Parts&... parts) {
  throw_error(status, {parts...});
}

template <class... Parts>
[[noreturn]] void fail_io(int code, const Parts&... parts) {
  throw_error(GB_ERR_IO, {parts...}, code);
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail(GB_ERR_ARGUMENT, parts...);
}

}  // namespace gb
