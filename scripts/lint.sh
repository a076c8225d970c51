#!/usr/bin/env bash
# Run by `make lint`, which passes the compiler flags.
# shellcheck disable=SC2086 # the flags are lists of words
set -euo pipefail

# tests/release is frozen.
sources() { find include lib cuda tests examples bench bindings/python/swig -type f ! -path 'tests/release/*' -regextype posix-extended -regex ".*\.($1)"; }
tidy() { sources "$1" | xargs -P "$(nproc)" -I{} clang-tidy --quiet {} -- $2 2> >(grep -v 'warnings generated' >&2); }

sources 'c|h|cpp|cu|cuh' | xargs clang-format --dry-run --Werror
tidy cpp "$LIB_FLAGS"
tidy c "$USER_CFLAGS"
shellcheck .ci/run scripts/*.sh
"$VENV/bin/ruff" check .
"$VENV/bin/ruff" format --check .
"$VENV/bin/mypy"
