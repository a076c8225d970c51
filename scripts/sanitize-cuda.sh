#!/usr/bin/env bash
# sanitize-cuda.sh PROGRAM...: runs C suites under compute-sanitizer's tools.
set -euo pipefail

export GBCORE_REQUIRE_CUDA=1 GBCORE_BACKEND=${GBCORE_BACKEND:-cuda}

log=$(mktemp)
# Ctrl-C does not reach timeout's process group by itself.
trap 'jobs -pr | xargs -r kill; rm "$log"' EXIT

status=0
ran=0
unmatched=
for tool in ${CUDA_TOOLS:-memcheck initcheck synccheck racecheck}; do
  export GBCORE_CUDA_TOOL=$tool
  # Some tests provoke API errors on purpose.
  options=(--tool "$tool" --error-exitcode 1 --report-api-errors no)
  # Without this, these two lose track of launches that threads make at once.
  [[ $tool != racecheck && $tool != initcheck ]] || options+=(--force-blocking-launches)
  # One at a time: processes take turns on a GPU, so each wait would last all the others' turns.
  for program; do
    SECONDS=0
    timeout --verbose -k 10 "${CUDA_SECONDS:-1800}" compute-sanitizer "${options[@]}" "$program" &>"$log" &
    ended=0
    wait $! || ended=$?
    # GBCORE_TEST need match in only one of the programs.
    if grep -q '^GBCORE_TEST is' "$log"; then
      unmatched+=$(grep -v '^=====' "$log")$'\n'
    elif ((ended == 0)); then
      echo "clean: $tool $program ($SECONDS s)"
      grep -F -e 'skipped: ' -e '[  SKIPPED ]' "$log" | grep -v 'test(s)' | sort -u || true
      if grep -qF '[       OK ]' "$log"; then ran=1; fi
    else
      printf 'FAILED: %s %s\n%s\n' "$tool" "$program" "$(grep -v -e RUN -e ' OK ' "$log" | head -40)"
      status=1
    fi
  done
done
if ((status == 0 && ran == 0)); then
  echo "${unmatched}FAILED: no test ran"
  status=1
fi
exit $status
