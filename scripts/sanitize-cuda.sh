#!/usr/bin/env bash
# sanitize-cuda.sh FOLDER [TOOL...]: runs the C suites in FOLDER under compute-sanitizer's tools.
set -euo pipefail

folder=$1
shift
export GBCORE_REQUIRE_CUDA=1 GBCORE_BACKEND=${GBCORE_BACKEND:-cuda}

check() {
  # Some tests provoke API errors on purpose.
  options=(--tool "$1" --error-exitcode 1 --report-api-errors no)
  # Without this, racecheck loses track of launches that threads make at once.
  [[ $1 != racecheck ]] || options+=(--force-blocking-launches)
  if log=$(compute-sanitizer "${options[@]}" "$2" 2>&1); then
    echo "clean: $1 $2 ($SECONDS s)"
  else
    printf 'FAILED: %s %s\n%s\n' "$1" "$2" "$(grep -v -e RUN -e ' OK ' <<<"$log" | head -40)"
    return 1
  fi
}
export -f check

(($# > 0)) || set -- memcheck initcheck synccheck racecheck
for tool; do
  for program in "$folder"/*; do
    if [[ -x $program ]]; then printf '%s\0%s\0' "$tool" "$program"; fi
  done
done | xargs -0 -n 2 -P "$(nproc)" bash -c 'check "$@"' _
