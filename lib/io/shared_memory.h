// Memory that the processes of one user share by name. It has no file, so it goes with the last of
// them, however that ends, and is not limited by the size of /dev/shm.
#pragma once

#include <string>

#include "io/mapping.h"

namespace gb::io {

class SharedMemory {
 public:
  // Joins the memory of that name, or makes it, zeroed. Processes that arrive together take turns
  // by a lock on `meeting_place`.
  SharedMemory(const std::string& name, int64_t bytes, const File& meeting_place);

  char* data() const { return mapping_.data(); }

 private:
  Descriptor fd_;  // by which others find it
  Mapping mapping_;
};

}  // namespace gb::io
