// What the io_uring and pread engines have in common: a stream of transfers, and how each ends.
#pragma once

#include <cstdint>

#include "io/file.h"
#include "io/read_plan.h"
#include "runtime/error.h"

namespace gb::io {

struct Transfer {
  Extent extent{};
  int64_t plane = 0;  // for the stream's own use
  char* buffer = nullptr;
  int64_t done = 0;
  int stalls = 0;

  char* next_byte() const { return buffer + done; }
  int64_t next_offset() const { return extent.offset + done; }
  // No more than one system call can take.
  int64_t next_length() const { return smaller<int64_t>(extent.length - done, 1 << 30); }
};

// One thread's part of a read.
class TransferStream {
 public:
  // Sets up the next transfer, into `bounce` or straight into the output. False if there is none.
  virtual bool next(Transfer& transfer, char* bounce) = 0;
  virtual void deliver(const Transfer& transfer) = 0;

 protected:
  ~TransferStream() = default;
};

// The system will not read in this way, but may in a plainer one.
struct Refusal : Error {
  Refusal(const std::string& message, int code) : Error(GB_ERR_IO, message, code) {}
};

// The descriptor that one thread reads through, and its tally.
struct Channel {
  const File& file;
  int fd;
  int64_t alignment;
  int64_t requests = 0;
  int64_t bytes = 0;

  // Takes in a read's result: bytes, or a negated errno. True if the transfer is complete, false
  // if its rest must be read.
  bool advance(Transfer& transfer, int64_t result);
};

void read_with_pread(Channel& channel, TransferStream& stream, char* bounce);

}  // namespace gb::io
