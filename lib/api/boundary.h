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

// The caller's struct that a call both reads and writes. Only this touches it, and so keeps within
// the size that the caller compiled.
template <class Struct>
class OutputStruct {
 public:
  // It must reach at least to the end of the last field of its first version.
  OutputStruct(Struct* place, int64_t Struct::*first_last) : place_(&deref(place, "out")) {
    read();
    require(has(first_last), "out->struct_size = ", known_.struct_size,
            ": set it to the struct's sizeof, which is ", sizeof(Struct));
  }

  // A copy, in which fields that the caller lacks are zero.
  const Struct& operator*() const { return known_; }
  const Struct* operator->() const { return &known_; }

  template <class Field>
  void set(Field Struct::*field, Field value) {
    known_.*field = value;
    if (has(field)) place_->*field = value;
  }

  // Has the caller provide the arrays for the counts that are set.
  void allocate() {
    const gb_status status = known_.allocate(place_);
    if (status != GB_OK) fail(status, "out->allocate could not provide the outputs");
    read();
  }

 private:
  void read() { known_ = read_struct(place_, "out"); }

  template <class Field>
  bool has(Field Struct::*field) const {
    const auto* end = reinterpret_cast<const char*>(&(known_.*field) + 1);
    return static_cast<uint64_t>(end - reinterpret_cast<const char*>(&known_)) <=
           known_.struct_size;
  }

  Struct* place_;
  Struct known_;
};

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
