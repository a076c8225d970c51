#include "io/python_literal.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace gb::io {
namespace {

using Kind = Literal::Kind;

constexpr int kMaxDepth = 64;

struct Malformed {};

void expect(bool condition) {
  if (!condition) throw Malformed{};
}

int64_t to_integer(std::string_view digits, int base) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  expect(error == std::errc{} && end == digits.end());
  return value;
}

class Parser {
 public:
  explicit Parser(std::string_view source) : rest_(source) {}

  Literal whole() {
    Literal result = value(0);
    skip_blanks();
    expect(rest_.empty());
    return result;
  }

 private:
  // NOLINTBEGIN(misc-no-recursion): bounded by kMaxDepth.
  Literal value(int depth) {
    expect(depth <= kMaxDepth);
    if (take('{')) return container(Kind::kDict, '}', depth);
    if (take('[')) return container(Kind::kList, ']', depth);
    if (take('(')) return container(Kind::kTuple, ')', depth);
    if (at_string()) return strings();
    const bool negative = take('-');
    if (negative || take('+')) return integer(word(), negative);
    const std::string_view name = word();
    if (name == "None") return {};
    if (name == "True" || name == "False") return {Kind::kBool, name == "True" ? 1 : 0, {}, {}};
    return integer(name, false);
  }

  Literal container(Kind kind, char close, int depth) {
    Literal result{kind, 0, {}, {}};
    bool comma = true;
    while (!take(close)) {
      expect(comma);
      result.items.push_back(value(depth + 1));
      if (kind == Kind::kDict) {
        expect(take(':'));
        result.items.push_back(value(depth + 1));
      }
      comma = take(',');
    }
    const bool only_brackets = kind == Kind::kTuple && result.items.size() == 1 && !comma;
    return only_brackets ? std::move(result.items[0]) : std::move(result);
  }
  // NOLINTEND(misc-no-recursion)

  static Literal integer(std::string_view written, bool negative) {
    std::string digits(written);
    std::erase(digits, '_');
    if (digits.ends_with('L')) digits.pop_back();  // as Python 2 wrote it
    const int prefix = digits.size() > 2 && digits[0] == '0' ? std::tolower(digits[1]) : 0;
    const int base = prefix == 'x' ? 16 : prefix == 'o' ? 8 : prefix == 'b' ? 2 : 10;
    const int64_t number = to_integer(std::string_view(digits).substr(base == 10 ? 0 : 2), base);
    return {Kind::kInteger, negative ? -number : number, {}, {}};
  }

  bool at_string() {
    skip_blanks();
    const size_t quote = rest_.substr(0, 2).find_first_of("'\"");
    return quote == 0 || (quote == 1 && rest_.find_first_of("uUrRbB") == 0);
  }

  // Adjacent strings are one.
  Literal strings() {
    Literal result{Kind::kString, 0, {}, {}};
    while (at_string()) {
      const bool raw = std::tolower(rest_[0]) == 'r';
      rest_.remove_prefix(rest_.find_first_of("'\""));
      const std::string_view quote = next(rest_.starts_with(std::string(3, rest_[0])) ? 3 : 1);
      while (!rest_.starts_with(quote)) {
        const char letter = next(1)[0];
        result.string += letter == '\\' && !raw ? escape() : std::string(1, letter);
      }
      next(quote.size());
    }
    return result;
  }

  // Only ASCII matters: no other letter is part of a name that a reader looks for.
  std::string escape() {
    const size_t octal = std::min<size_t>(rest_.find_first_not_of("01234567"), 3);
    const char letter = octal > 0 ? '0' : next(1)[0];
    const size_t hex = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (letter == '\n') return "";
    if (octal + hex == 0) return {'\\', letter};
    const int64_t code = to_integer(next(octal + hex), octal > 0 ? 8 : 16);
    return {code < 128 ? static_cast<char>(code) : '\x7f'};
  }

  std::string_view word() {
    skip_blanks();
    const auto* end = std::ranges::find_if(
        rest_, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; });
    return next(end - rest_.begin());
  }

  std::string_view next(size_t size) {
    expect(size <= rest_.size());
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  bool take(char wanted) {
    skip_blanks();
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void skip_blanks() {
    for (;;) {
      rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n\f"), rest_.size()));
      if (!rest_.starts_with('#') && !rest_.starts_with("\\\n")) return;
      rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
    }
  }

  std::string_view rest_;
};

}  // namespace

std::optional<Literal> parse_python_literal(std::string_view source) {
  try {
    return Parser(source).whole();
  } catch (const Malformed&) {
    return std::nullopt;
  }
}

}  // namespace gb::io
