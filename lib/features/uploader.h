// Takes one thread's rows to a GPU while it goes on reading. Rows collect in one of two pinned
// buffers, in the order that they arrive; a full one is copied over and scattered there.
#pragma once

#include <array>

#include "cuda/runtime/runtime.h"
#include "runtime/buffer.h"

namespace gb::features {

class Uploader {
 public:
  // The device must be current for every method.
  Uploader(gb_device device, int64_t piece_bytes);

  gb_device device() const { return device_; }

  // Nothing is written to `out` before `ready` has passed. Offsets are multiples of `offset_step`.
  void begin(char* out, int64_t offset_step, const cuda::Event& ready);
  // Where to put the piece that belongs at out + offset.
  char* stage(int64_t offset);
  // Returns once every staged piece has arrived.
  void finish();
  // Returns once nothing more will arrive.
  void abandon() noexcept;

 private:
  struct Half {
    Buffer pinned;  // offsets, then pieces
    cuda::Event copied;
  };

  void send();

  gb_device device_;
  int64_t piece_bytes_;
  int64_t capacity_;
  int64_t pieces_start_;
  cuda::OwnedStream stream_;
  std::array<Half, 2> halves_;
  Buffer on_device_;
  int filling_ = 0;
  int64_t staged_ = 0;
  char* out_ = nullptr;
  int64_t offset_step_ = 1;
};

}  // namespace gb::features
