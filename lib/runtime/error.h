// The one exception type. The C boundary turns it into a status and a message.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>
#include <system_error>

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

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.exceptions(std::ios::badbit);  // or a lack of memory would cut the text short
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

inline std::string errno_text(int code) { return std::generic_category().message(code); }

template <class... Parts>
[[noreturn]] __attribute__((cold, noinline)) void fail(gb_status status, const Parts&... parts) {
  throw Error(status, text(parts...));
}

template <class... Parts>
[[noreturn]] void fail_io(int code, const Parts&... parts) {
  throw Error(GB_ERR_IO, text(parts..., ": ", errno_text(code)), code);
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail(GB_ERR_ARGUMENT, parts...);
}

}  // namespace gb
