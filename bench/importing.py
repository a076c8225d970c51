"""`gbcore import` on edges as text, within its default budget of 1 GiB."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import gbcore as gb

from .harness import Suite, check, optional

NODES, STEP = 10_000_000, 5_000_000
EDGES = {"dense": 200_000_000, "sparse": 20_000_000, "string": 20_000_000}
ROWS = {"dense": "import-dense", "sparse": "import-sparse", "string": "import-strings"}
BUDGET = 1 << 30
# The process reports its own peak: `ru_maxrss` would start from this one's size.
COMMAND = """
import sys
from gbcore._command import main
assert main(sys.argv[1:]) == 0
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def _edges(part: int) -> "np.ndarray[tuple[int, ...], np.dtype[np.int64]]":
    """Low ids are hubs: the largest has about a million edges."""
    return (NODES * np.random.default_rng(part).random((2, STEP)) ** 3).astype(np.int64)


def _write_edges(path: Path, edges: int) -> None:
    pyarrow, csv = optional("pyarrow"), optional("pyarrow.csv")
    print(f"making {path}", flush=True)
    with open(unfinished := path.with_suffix(".tmp"), "wb") as file:
        for part in range(edges // STEP):
            table = pyarrow.table(list(_edges(part)), ["src", "dst"])
            csv.write_csv(table, file, csv.WriteOptions(include_header=part == 0))
    unfinished.rename(path)


def _import(suite: Suite, row: str, source: Path, ids: str) -> None:
    folder = suite.options.cache / "imported"
    options = ["--ids", ids, "--header", "--memory", str(BUDGET), "--overwrite", "--quiet"]
    start = time.perf_counter()
    peak = 1024 * int(
        subprocess.check_output([sys.executable, "-c", COMMAND, "import", source, folder, *options])
    )
    seconds = time.perf_counter() - start

    dataset = gb.open_dataset(folder)
    graph = dataset.graph
    places = np.flatnonzero(graph.edge_ids < 100_000)
    ends = np.stack([graph.indices[places], np.searchsorted(graph.indptr, places, "right") - 1])
    if dataset.node_ids is not None:
        ends = np.array([dataset.node_ids[nodes] for nodes in ends]).astype(np.int64)
    check(
        graph.num_edges == EDGES[ids]
        and np.array_equal(ends, _edges(0)[:, graph.edge_ids[places]]),
        row,
    )
    shutil.rmtree(folder)
    suite.report(row, {"gbcore": 1e3 * seconds}, edges=EDGES[ids], peak_MiB=peak >> 20)


def run(suite: Suite) -> None:
    for ids, edges in EDGES.items():
        source = suite.options.cache / f"edges-{edges}.csv"
        if suite.wants(row := ROWS[ids]):
            if not source.exists():
                _write_edges(source, edges)
            _import(suite, row, source, ids)
