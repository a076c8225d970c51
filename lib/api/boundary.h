// What every function of the C API does on the way in and out.
#pragma once

#include <algorithm>
#include <cstring>
#include <new>

#include "gbcore/gbcore.h"
#include "runtime/context.h"
#include "runtime/error.h"

struct gb_context : gb::Context {
  using Context::Context;
};

namespace gb::api {

// Records the exception being handled as this thread's last error.
gb_status report_current_exception() noexcept;

template <class Body>
gb_status guard(Body&& body) noexcept {
  try {
    body();
    return GB_OK;
  } catch (...) {
    return report_current_exception();
  }
}

template <class T>
T& deref(T* pointer, const char* name) {
  require(pointer != nullptr, name, " is NULL");
  return *pointer;
}

// The place for a new handle, which stays NULL if the call fails.
template <class T>
T*& new_handle(T** place, const char* name) {
  return deref(place, name) = nullptr;
}

// A struct's size as its caller compiled it, checked.
size_t given_size(const void* given, size_t known_size, const char* name);

// Copies a struct that may be shorter or longer than this version's. NULL gives the defaults.
template <class Struct>
Struct read_struct(const Struct* given, const char* name) {
  Struct known{};
  if (given == nullptr) return known;
  const size_t size = given_size(given, sizeof known, name);
  const auto* bytes = reinterpret_cast<const char*>(given);
  if (!std::all_of(bytes + std::min(size, sizeof known), bytes + size,
                   [](char byte) { return byte == 0; })) {
    fail(GB_ERR_UNSUPPORTED, name, " sets a field that needs a later version of gbcore");
  }
  std::memcpy(&known, given, std::min(size, sizeof known));
  return known;
}

// One of an array of structs, whose first gives the size of each.
template <class Struct>
Struct read_element(const Struct* array, int64_t i, const char* name) {
  const size_t step = given_size(&deref(array, name), sizeof(Struct), name);
  const auto* element =
      reinterpret_cast<const Struct*>(reinterpret_cast<const char*>(array) + i * step);
  require(element->struct_size == step, name, "[", i, "] has another struct_size than ", name,
          "[0]");
  return read_struct(element, name);
}

// A struct that the call writes into, which must reach at least to the end of its first version.
template <class Struct>
Struct read_output(const Struct* out, size_t first_size) {
  const Struct given = read_struct(&deref(out, "out"), "out");
  require(given.struct_size >= first_size, "out->struct_size = ", given.struct_size,
          ": set it to the struct's sizeof, which is ", sizeof(Struct));
  return given;
}

// Fills as much of a struct as its caller knows, and zeroes what this version does not.
template <class Struct>
void write_struct(Struct* place, Struct known, const char* name) {
  const size_t size = given_size(&deref(place, name), sizeof known, name);
  known.struct_size = size;
  std::memset(place, 0, size);
  std::memcpy(place, &known, std::min(size, sizeof known));
}

inline void check_choice(gb_choice choice, const char* name) {
  require(in_range(choice, GB_NO + 1), name, " = ", choice, " is not a gb_choice");
}

}  // namespace gb::api
