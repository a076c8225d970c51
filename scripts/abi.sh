#!/usr/bin/env bash
# abi.sh check-abi|abi-baseline LIBRARY
set -euo pipefail

library=$2
fail() {
  echo "gbcore: $1" >&2
  exit 1
}
# No function mentions the anonymous enums, so abidiff cannot see them.
constants() { cc -E -Iinclude include/gbcore/gbcore.h | grep -Eo '\bGB_\w+ = [0-9]+' | LC_ALL=C sort; }
describe() {
  abidw --suppressions abi/private.abignore --exported-interfaces-only --short-locs \
    --no-corpus-path --no-comp-dir-path --no-elf-needed --no-architecture --type-id-style hash "$library"
}

[[ $(readelf -S "$library") == *.debug_info* ]] || fail "$library needs debug information (-g)"
if [[ $1 == abi-baseline ]]; then
  describe >abi/libgbcore.abi
  constants >abi/constants
  exit
fi

strays=$(nm -D --defined-only "$library" | awk '$3 !~ /^(gb_|GBCORE_)/ {print $3}')
[[ -z $strays ]] || fail "exported outside gb_*: $strays"
changed=$(LC_ALL=C comm -23 abi/constants <(constants))
[[ -z $changed ]] || fail "constants changed or gone: $changed"
current=$(dirname "$library")/libgbcore.abi
describe >"$current"
abidiff --no-added-syms --leaf-changes-only abi/libgbcore.abi "$current" ||
  fail "the ABI differs from abi/libgbcore.abi: see docs/architecture.md"
echo "gbcore: the ABI matches its baseline"
