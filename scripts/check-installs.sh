#!/usr/bin/env bash
# check-installs.sh [checkout|git|sdist|wheel]...
# Installs the Python package in each way, outside the checkout, and runs the main job with it.
# `git` takes the last commit. NUMPY='numpy==1.26.*' picks a NumPy; make's settings apply too.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
ways=("$@")
((${#ways[@]} > 0)) || ways=(checkout git sdist wheel)

for way in "${ways[@]}"; do
  python3 -m venv "$way"
  case $way in
    checkout) source=$root ;;
    git) source=git+file://$root ;;
    sdist | wheel)
      python3 -m venv builder
      builder/bin/pip install -q build
      builder/bin/python -m build "--$way" --outdir "built-$way" "$root" >build.log 2>&1 ||
        { cat build.log && exit 1; }
      source=$(echo "$work/built-$way"/*)
      ;;
    *) echo "unknown way: $way" >&2 && exit 1 ;;
  esac
  "$way/bin/pip" install -q --disable-pip-version-check "$source" "${NUMPY:-numpy}"
  "$way/bin/python" - "$way" <<'PYTHON'
import pathlib, sys
import numpy as np
import gbcore as gb

package = pathlib.Path(gb.__file__).parent
assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists()
g = gb.Graph.from_edges([3, 1, 0, 2, 4, 0], [0, 0, 1, 1, 3, 2])
nodes, _ = gb.relabel([0], g.index_select([0]).indices)
gb.save_aligned("x.npy", np.arange(10).reshape(5, 2))
assert g.subgraph(nodes).indices.tolist() == [1, 2, 0]
assert gb.open_features("x.npy")[nodes].tolist() == [[0, 1], [6, 7], [2, 3]]
print(f"{sys.argv[1]}: gbcore {gb.__version__} works with NumPy {np.__version__}")
PYTHON
done
