#include "runtime/error.h"

#include <sstream>
#include <system_error>

namespace gb {

Part::Part(const char* text) : value(text) {}
Part::Part(std::string_view text) : value(text) {}
Part::Part(const std::string& text) : value(text) {}
Part::Part(const char& letter) : value(std::string_view(&letter, 1)) {}
Part::Part(int32_t number) : value(int64_t{number}) {}
Part::Part(uint32_t number) : value(int64_t{number}) {}
Part::Part(int64_t number) : value(number) {}
Part::Part(uint64_t number) : value(number) {}
Part::Part(double number) : value(number) {}

std::string join(std::initializer_list<Part> parts) {
  std::ostringstream out;
  out.exceptions(std::ios::badbit);  // or a lack of memory would cut the text short
  out.imbue(std::locale::classic());
  for (const Part& part : parts) std::visit([&](auto value) { out << value; }, part.value);
  return out.str();
}

std::string errno_text(int code) { return std::generic_category().message(code); }

void throw_error(gb_status status, std::initializer_list<Part> parts, int code) {
  throw Error(status, code == 0 ? join(parts) : text(join(parts), ": ", errno_text(code)), code);
}

}  // namespace gb
