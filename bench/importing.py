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
COMMAND = """
import sys
from gbcore._command import main
assert main(sys.argv[1:]) == 0
"""
# The same numbering and order as an import's. DuckDB's limit leaves out much of its process.
DUCKDB = """
import os, sys, duckdb
source, folder = sys.argv[1:]
db = duckdb.connect(config={"memory_limit": "600MB", "threads": 2, "temp_directory": folder})
db.execute("create table e as from read_csv(?, all_varchar = true, header = true)", [source])
db.execute('''create table n as select id, (row_number() over (order by min(place)) - 1)::int node
    from (select src id, 2 * rowid place from e union all select dst, 2 * rowid + 1 from e)
    group by id''')
edges = '''select d.node, s.node, e.rowid::int from e
    join n s on src = s.id join n d on dst = d.id order by 1, 3'''
with open(f"{folder}/arrays", "wb") as file:
    for query in ("select id from n order by node", edges):
        for batch in db.sql(query).to_arrow_reader(1 << 18):
            file.writelines(part for column in batch.columns for part in column.buffers()[1:])
    os.fsync(file.fileno())
"""
# A process reports its own peak: `ru_maxrss` would start from this one's size.
USAGE = """
import time
print(time.process_time(), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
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


def _measure(script: str, *arguments: str | Path) -> tuple[float, float, int]:
    """Wall-clock milliseconds, CPU seconds and peak MiB."""
    start = time.perf_counter()
    said = subprocess.check_output([sys.executable, "-c", script + USAGE, *arguments])
    cpu_seconds, peak_kib = said.split()[-2:]
    return 1e3 * (time.perf_counter() - start), float(cpu_seconds), int(peak_kib) >> 10


def _import(suite: Suite, row: str, source: Path, ids: str) -> None:
    folder = suite.options.cache / "imported"
    options = ["--ids", ids, "--header", "--memory", str(BUDGET), "--overwrite", "--quiet"]
    ms, facts = {}, {}
    ms["gbcore"], facts["cpu_s"], facts["peak_MiB"] = _measure(
        COMMAND, "import", source, folder, *options
    )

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
    if ids == "string" and optional("duckdb"):
        ms["DuckDB"], facts["DuckDB_cpu_s"], facts["DuckDB_MiB"] = _measure(DUCKDB, source, folder)
    shutil.rmtree(folder)
    suite.report(row, ms, edges=EDGES[ids], **facts)


def run(suite: Suite) -> None:
    for ids, edges in EDGES.items():
        source = suite.options.cache / f"edges-{edges}.csv"
        if suite.wants(row := ROWS[ids]):
            if not source.exists():
                _write_edges(source, edges)
            _import(suite, row, source, ids)
