"""Release 0.1's programs and pickles, on today's package."""

import dataclasses
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import gbcore as gb
from conftest import ROOT, need_gpu, need_import_extra

RELEASE = ROOT / "tests/release/0.1"


def need_pyg() -> None:
    pytest.importorskip("torch_geometric", reason="it needs the `pyg` extra")


def run_in(folder: Path, *command: str | Path) -> None:
    """The package may have been found by a relative path."""
    settings = {"PYTHON": sys.executable, "PYTHONPATH": str(Path(gb.__file__).resolve().parents[1])}
    subprocess.run(command, cwd=folder, env=os.environ | settings, check=True)


def test_program_runs(tmp_path: Path) -> None:
    run_in(tmp_path, sys.executable, RELEASE / "program.py")


def test_pyg_program_runs(tmp_path: Path) -> None:
    need_pyg()
    run_in(tmp_path, sys.executable, RELEASE / "pyg_program.py")


def test_command_lines_run(tmp_path: Path) -> None:
    need_import_extra()
    run_in(tmp_path, "bash", RELEASE / "commands.sh")


class Unpickler(pickle.Unpickler):
    def persistent_load(self, place: tuple[bool, str]) -> str | Path:
        """Puts back the paths that write_pickles.py took out."""
        path = ROOT / "tests/fixtures" / place[1]
        return path if place[0] else str(path)


def load(name: str) -> Any:
    with open(RELEASE / f"pickles/{name}.pickle", "rb") as file:
        return Unpickler(file).load()


QUERY = np.float32([[4, 4]])
# How each is used, and what that gave on the release.
USES: dict[str, tuple[Callable[[Any], Any], Any]] = {
    "graph": (lambda g: g.sample([3, 0], [-1]).e_id, [4, 0, 1]),
    "mapped_graph": (lambda g: [g.in_degrees(), g.indices], [[1, 1, 1], [2, 0, 1]]),
    "store": (lambda x: [x[2], x.stats().cache_bytes > 0], [[4, 5], True]),
    "store_stats": (lambda stats: stats.direct, False),
    "dataset": (
        lambda d: [
            d.graph.edge_ids,
            d.features["x"][2],
            d.edge_features["edge_weight"][:],
            d.splits["time/train"],
            d.find_nodes(["é"]),
            [batch.n_id for batch in gb.Loader(d.graph, [0], [1], features=d.features)],
        ],
        [[2, 0, 1], [4, 5], [0.5, 1, 2], [2, 0], [1], [[0, 2]]],
    ),
    "names": (list, ["a", "é", "c"]),
    "flat_index": (lambda index: index.search(QUERY, 1), [[[36]], [[1]]]),
    "flat_index_of_store": (lambda index: index.search(QUERY, 1), [[[1]], [[2]]]),
    "ivf_index": (lambda index: index.search(QUERY + 6, 2, n_probes=1), [[[0, 1]], [[13, 14]]]),
    "selection": (lambda s: [s.indptr, s.indices, s.edge_ids], [[0, 1, 3], [4, 3, 1], [4, 0, 1]]),
    "subgraph": (lambda s: [s.indptr, s.indices], [[0, 1, 1, 3], [2, 1, 0]]),
    "sample": (lambda s: [s.n_id, s.e_id], [[1, 0, 2, 3], [2, 3, 0, 1]]),
    "block": (lambda b: [b.src_nodes, b.num_dst], [[0, 3, 1], 1]),
    "batch": (lambda b: [b.features["x"], b.batch_size], [[1, 0, 2, 3], 2]),
    "loader_stats": (lambda stats: stats.batches, 1),
    "errors": (
        lambda e: [isinstance(e[0], gb.IdError), isinstance(e[1], gb.FileError), e[1].errno],
        [True, True, 2],
    ),
    "pyg_node_loader": (lambda loader: [b.x[:, 0].numpy() for b in loader], [[1, 0, 2, 3]]),
    "pyg_link_loader": (lambda loader: [b.input_id.numpy() for b in loader], [list(range(6))]),
    "pinned_graph": (lambda g: [g.indices, "pinned" in repr(g)], [[3, 1, 0, 2, 0, 4], True]),
    "gpu_array": (lambda array: array.numpy(), [4, 5]),
}
ON_GPU = ("pinned_graph", "gpu_array")


@pytest.mark.parametrize("name", USES)
def test_pickle_opens_and_works(name: str) -> None:
    if name.startswith("pyg"):
        need_pyg()
    if name in ON_GPU:
        need_gpu()
    use, wanted = USES[name]
    value = load(name)
    np.testing.assert_equal(use(value), wanted)
    if dataclasses.is_dataclass(value):  # A field added since must have a value too.
        assert all(hasattr(value, field.name) for field in dataclasses.fields(value))


@pytest.mark.skipif(gb.cuda_available(), reason="there is a GPU")
@pytest.mark.parametrize("name", ON_GPU)
def test_pickle_for_a_gpu_gets_as_far_as_asking_for_one(name: str) -> None:
    with pytest.raises(gb.DeviceError):
        load(name)
