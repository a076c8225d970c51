#!/usr/bin/env bash
# Run by `make test-aarch64`: builds the CPU library for aarch64, and runs its C suites under qemu-user.
# The target's libraries are unpacked into the build folder, so the system gets no second architecture.
set -euo pipefail

root=$(realpath -m "$BUILD/sysroot")
if [[ ! -d $root/usr ]]; then
  mkdir -p "$root/lists/partial"
  apt=(apt-get -qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 -oDir::State::Lists="$root/lists"
    -oDir::Cache="$root" -oAPT::Sandbox::User="$(id -un)")
  "${apt[@]}" update
  (cd "$root" && "${apt[@]}" download liburing-dev libcmocka-dev libcmocka0)
  for package in "$root"/*.deb; do dpkg -x "$package" "$root"; done
fi

libraries=$root/usr/lib/aarch64-linux-gnu
export GBCORE_EMULATOR="qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=$libraries"
"$@" CUDA=0 BUILD="$BUILD" CC=aarch64-linux-gnu-gcc CXX=aarch64-linux-gnu-g++ \
  CPPFLAGS="-isystem $root/usr/include" LDFLAGS="-L$libraries" run-c-tests
