// The part of Python's literal syntax that an .npy header can use.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gb::io {

struct Literal {
  enum class Kind { kNone, kBool, kInteger, kString, kTuple, kList, kDict };

  Kind kind = Kind::kNone;
  int64_t number = 0;
  std::string string;
  std::vector<Literal> items;  // a dict alternates keys and values
};

// Empty if the text is malformed or nested more than 64 deep.
std::optional<Literal> parse_python_literal(std::string_view source);

}  // namespace gb::io
