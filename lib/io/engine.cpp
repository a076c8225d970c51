#include "io/engine.h"

#include <unistd.h>

#include <cerrno>

namespace gb::io {

bool Channel::advance(Transfer& transfer, int64_t result) {
  constexpr int kMaxStalls = 64;
  ++requests;
  const int code = result < 0 ? static_cast<int>(-result) : 0;
  if (code == EINVAL || code == EOPNOTSUPP) {
    throw Refusal(text("reads of ", file.path(), " fail: ", errno_text(code)), code);
  }
  if (code != 0 && code != EINTR && code != EAGAIN) {
    fail_io(code, "cannot read ", file.path(), " at byte ", transfer.next_offset());
  }
  const int64_t got = larger<int64_t>(result, 0);
  bytes += got;
  if (transfer.done + got >= transfer.extent.needed) return true;

  // Direct reads can resume only from an aligned offset.
  const int64_t progress = round_down(got, alignment);
  transfer.done += progress;
  transfer.stalls = progress > 0 ? 0 : transfer.stalls + 1;
  const int64_t needed_size = transfer.extent.offset + transfer.extent.needed;
  if (code == 0 && progress == 0 && file.size() < needed_size) file.fail_shrunk(needed_size);
  if (transfer.stalls > kMaxStalls) {
    fail_io(code != 0 ? code : EIO, "reading ", file.path(), " makes no progress at byte ",
            transfer.next_offset());
  }
  return false;
}

void read_with_pread(Channel& channel, TransferStream& stream, char* bounce) {
  Transfer transfer;
  while (stream.next(transfer, bounce)) {
    ssize_t got = 0;
    do {
      got =
          ::pread(channel.fd, transfer.next_byte(), transfer.next_length(), transfer.next_offset());
    } while (!channel.advance(transfer, got < 0 ? -errno : got));
    stream.deliver(transfer);
  }
}

}  // namespace gb::io
