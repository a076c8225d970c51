#include "io/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "io/python_literal.h"
#include "runtime/error.h"

namespace gb::io {
namespace {

static_assert(std::endian::native == std::endian::little);

using Kind = Literal::Kind;

constexpr int64_t kMaxHeaderBytes = 1 << 20;  // NumPy stops at 10,000 unless told
constexpr int64_t kDataAlignment = 4096;

// NumPy's other spellings on 64-bit Linux, in the order of the gb_dtype constants.
constexpr std::array<std::string_view, GB_COMPLEX256 + 1> kAliases = {
    "",
    " ? bool_ bool8 ",
    " b byte ",
    " h short ",
    " i intc ",
    " l q p n int int_ intp long longlong ",
    " B ubyte ",
    " H ushort ",
    " I uintc ",
    " L Q P N uint uintp ulong ulonglong ",
    " e half ",
    "",
    " f single ",
    " d double float float_ ",
    " g longdouble longfloat ",
    " F csingle singlecomplex ",
    " D cdouble complex complex_ cfloat ",
    " G clongdouble clongfloat longcomplex ",
};

gb_dtype dtype_named(std::string_view name) {
  if (name.empty() || name.find(' ') != std::string_view::npos) return GB_DTYPE_NONE;
  int size = 0;
  const auto [end, error] = std::from_chars(name.begin() + 1, name.end(), size);
  if (error == std::errc{} && end == name.end()) return find_dtype(name[0], size);
  const std::string padded = text(" ", name, " ");
  for (gb_dtype dtype = GB_BOOL; in_range(dtype, kAliases.size()); ++dtype) {
    if (name == describe(dtype).name) return dtype;
    if (kAliases[dtype].find(padded) != std::string_view::npos) return dtype;
  }
  return GB_DTYPE_NONE;
}

[[noreturn]] void fail_header(const std::string& path, const char* problem) {
  fail(GB_ERR_FILE, path, " has a damaged .npy header: ", problem);
}

const char* what_it_holds(std::string_view name) {
  if (name.starts_with('O') || name.starts_with("object")) return "pickled Python objects";
  if (name.find(',') != std::string_view::npos) return "a structured array";
  if (name.find_first_of("SUa") == 0) return "strings";
  if (name.find_first_of("Mm") == 0) return "dates or durations";
  if (name.starts_with('V')) return "untyped bytes";
  return "an unknown dtype";
}

void read_dtype(const std::string& path, const Literal& given, RowLayout& layout) {
  if (given.kind == Kind::kList) {
    fail(GB_ERR_FILE, path, " holds a structured array: save each field as an array of its own");
  }
  // (dtype, ()) is the dtype itself.
  const bool wrapped = given.kind == Kind::kTuple && given.items.size() == 2 &&
                       given.items[1].kind == Kind::kTuple && given.items[1].items.empty();
  const Literal& descr = wrapped ? given.items[0] : given;
  if (descr.kind != Kind::kString) fail_header(path, "'descr' is not a plain dtype");
  std::string_view name = descr.string;
  const bool big_endian = name.starts_with('>');
  if (name.find_first_of("<>=|") == 0) name.remove_prefix(1);
  layout.dtype = dtype_named(name);
  if (layout.dtype == GB_DTYPE_NONE) {
    fail(GB_ERR_FILE, path, " holds ", what_it_holds(name), " ('", descr.string.substr(0, 32),
         "'): only numeric and bool arrays have rows to read");
  }
  layout.big_endian = big_endian && describe(layout.dtype).size > 1;
}

void read_shape(const std::string& path, const Literal& shape, RowLayout& layout) {
  if (shape.kind != Kind::kTuple) fail_header(path, "'shape' is not a tuple");
  if (shape.items.empty()) fail(GB_ERR_FILE, path, " holds a 0-d array, which has no rows");
  if (shape.items.size() > kMaxRank) fail_header(path, "'shape' has more than 64 axes");
  for (const Literal& length : shape.items) {
    if (length.kind != Kind::kInteger || length.number < 0) {
      fail_header(path, "'shape' holds something other than a length");
    }
    layout.shape.push_back(length.number);
  }
}

const Literal& field(const std::string& path, const Literal& dict, const char* key) {
  for (size_t end = dict.items.size(); end > 0; end -= 2) {  // the last of equal keys counts
    if (dict.items[end - 2].string == key) return dict.items[end - 1];
  }
  fail_header(path, text("it has no '", key, "'").c_str());
}

}  // namespace

RowLayout read_npy_layout(const Content& content) {
  const std::string& path = content.file.path();
  std::array<char, 8> lead{};
  content.read(0, lead.data(), lead.size());
  if (std::string_view(lead.data(), kNpyMagic.size()) != kNpyMagic) {
    fail(GB_ERR_FILE, path, " lacks the .npy magic");
  }
  const int version = static_cast<unsigned char>(lead[6]);
  if (version < 1 || version > 3 || lead[7] != 0) {
    fail(GB_ERR_FILE, path, " has .npy format version ", version, ".", int{lead[7]},
         "; only 1.0, 2.0 and 3.0 are known");
  }
  const int64_t header_start = version == 1 ? 10 : 12;
  uint32_t header_bytes = 0;
  content.read(lead.size(), &header_bytes, header_start - 8);
  content.require_size(header_start + header_bytes);
  if (header_bytes > kMaxHeaderBytes) fail_header(path, "it is longer than the limit of 1 MiB");
  std::string source(header_bytes, '\0');
  content.read(header_start, source.data(), header_bytes);

  const std::optional<Literal> header = parse_python_literal(source);
  if (!header || header->kind != Kind::kDict)
    fail_header(path, "it is not a Python dict, or nests over 64 deep");
  RowLayout layout;
  read_dtype(path, field(path, *header, "descr"), layout);
  read_shape(path, field(path, *header, "shape"), layout);
  const Literal& fortran_order = field(path, *header, "fortran_order");
  if (fortran_order.kind != Kind::kBool) fail_header(path, "'fortran_order' is not a bool");
  const auto long_axes = std::ranges::count_if(layout.shape, [](int64_t size) { return size > 1; });
  layout.fortran_order = fortran_order.number != 0 && long_axes > 1;
  content.place_rows(layout, header_start + header_bytes);
  return layout;
}

void write_aligned_npy(const std::string& path, const Rows& rows, gb_dtype dtype,
                       std::span<const int64_t> shape) {
  const DtypeInfo type = describe(dtype);
  if (type.kind == 0) {
    fail(GB_ERR_UNSUPPORTED, ".npy has no ", type.name, ": save it as float32, or use safetensors");
  }
  constexpr int64_t kHeaderBytes = kDataAlignment - 10;  // ample for kMaxRank axes
  std::string header(kNpyMagic);
  header += {1, 0, static_cast<char>(kHeaderBytes & 0xff), static_cast<char>(kHeaderBytes >> 8)};
  header += text("{'descr': '", type.size == 1 ? '|' : '<', type.kind, type.size,
                 "', 'fortran_order': False, 'shape': (");
  for (const int64_t length : shape) header += text(length, ", ");
  header += "), }";
  header.resize(kDataAlignment - 1, ' ');
  header += '\n';

  AtomicFile file(path);
  file.append(header.data(), kDataAlignment);
  if (rows.packed()) {
    file.append(rows.data, rows.span_bytes());
  } else {
    constexpr size_t kWriteBytes = 1 << 20;
    std::string pending;
    for (int64_t i = 0; i < rows.count; ++i) {
      pending.append(rows.row(i), rows.row_bytes);
      if (pending.size() < kWriteBytes && i + 1 < rows.count) continue;
      file.append(pending.data(), static_cast<int64_t>(pending.size()));
      pending.clear();
    }
  }
  file.commit();
}

}  // namespace gb::io
