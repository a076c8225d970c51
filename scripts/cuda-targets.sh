#!/usr/bin/env bash
# cuda-targets.sh NVCC [CUDA_ARCHS]: prints what nvcc should make, such as "sm_86 compute_86".
# Says on stderr which of this machine's GPUs get no code of their own.
set -euo pipefail

oldest=75 # Turing
numbers() { grep -Eo '[0-9]+' | sort -nu || true; }
known=$("$1" --list-gpu-code | numbers)
is_known() { grep -qx "$1" <<<"$known"; }
only_known() { for arch; do if is_known "$arch"; then echo "$arch"; fi; done; }
say() { echo "gbcore: $*" >&2; }

native=()
ptx=()
asked=${2:-}
if [[ $asked == release ]]; then
  mapfile -t native < <(only_known 75 80 86 89 90 100 120)
elif [[ -n $asked ]]; then
  mapfile -t native < <(numbers <<<"$asked")
  if [[ ${#native[@]} == 0 || $(only_known "${native[@]}" | xargs) != "${native[*]}" ]]; then
    say "CUDA_ARCHS is '$asked', but must be release, or some of: $(xargs <<<"$known")"
    exit 1
  fi
else
  for card in $(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
    grep -E '^[0-9]+\.[0-9]$' | sort -Vu); do
    arch=${card/./}
    nearest=$(awk -v arch="$arch" '$1 <= arch' <<<"$known" | tail -1)
    if ((arch < oldest)) || [[ -z $nearest ]]; then
      say "leaving out the GPU of compute capability $card, which is too old for gbcore or this nvcc"
    elif ((nearest == arch)); then
      native+=("$arch")
    else
      say "this nvcc does not know the GPU of compute capability $card: building PTX for" \
        "compute_$nearest, which the driver compiles on first use"
      ptx+=("$nearest")
    fi
  done
  ((${#native[@]} + ${#ptx[@]} > 0)) || mapfile -t native < <(only_known 75 80 90)
fi

# The newest also gets PTX, for later GPUs. Hopper's warpgroup instructions need sm_90a.
targets=()
for arch in "${native[@]}"; do targets+=("sm_${arch/#90/90a}"); done
for arch in $(numbers <<<"${ptx[*]} ${native[*]: -1}"); do targets+=("compute_$arch"); done
echo "${targets[*]}"
