"""Exact and IVF search on the CPU, beside Faiss where it is installed."""

from typing import Any

import numpy as np

import gbcore as gb

from . import workloads
from .harness import Contender, Suite, check, median_ms, optional, recall, settle

ROWS, DIMS, QUERIES, K, LISTS, PROBES = 200_000, 128, 1_000, 32, 1_024, 20


def _flat(suite: Suite, faiss: Any) -> None:
    data = workloads.uniform_vectors(np, ROWS, DIMS, "float32", 0)
    queries = workloads.uniform_vectors(np, QUERIES, DIMS, "float32", 1)
    index = gb.FlatIndex(data)
    wide = data.astype(np.float64)
    wanted = np.argsort((wide * wide).sum(1) - 2 * queries[:20] @ wide.T)[:, :K]
    check(np.array_equal(index.search(queries, K)[1][:20], wanted), "cpu-flat")
    contenders: dict[str, Contender] = {"gbcore": lambda _: index.search(queries, K)}
    if faiss:
        theirs = faiss.IndexFlatL2(DIMS)
        theirs.add(data)
        contenders["Faiss"] = lambda _: theirs.search(queries, K)
    suite.report("cpu-flat", median_ms(contenders, 7, prepare=settle))


def _ivf(suite: Suite, faiss: Any) -> None:
    data = workloads.clustered_vectors(np, ROWS, DIMS, 0)
    queries = workloads.clustered_vectors(np, QUERIES, DIMS, 1)
    truth = gb.knn(data, queries, K)[1]
    built: dict[str, Any] = {}

    def build_ours(_: int) -> None:
        built["gbcore"] = gb.IVFFlatIndex(data, LISTS)

    def build_theirs(_: int) -> None:
        index = built["Faiss"] = faiss.index_factory(DIMS, f"IVF{LISTS},Flat")
        index.train(data)
        index.add(data)
        index.nprobe = PROBES

    builders = {"gbcore": build_ours} | ({"Faiss": build_theirs} if faiss else {})
    build_ms = median_ms(builders, 3, prepare=settle, warm_up=0)
    searches: dict[str, Contender] = {"gbcore": lambda _: built["gbcore"].search(queries, K)}
    if faiss:
        searches["Faiss"] = lambda _: built["Faiss"].search(queries, K)
    recalls = {f"{name} recall": recall(search(0)[1], truth) for name, search in searches.items()}
    suite.report("cpu-ivf", median_ms(searches, 11, prepare=settle), **recalls)
    suite.report("cpu-ivf-build", build_ms, **recalls)


def run(suite: Suite) -> None:
    if faiss := optional("faiss"):
        faiss.omp_set_num_threads(suite.options.threads)
    if suite.wants("cpu-flat"):
        _flat(suite, faiss)
    if suite.wants("cpu-ivf", "cpu-ivf-build"):
        _ivf(suite, faiss)
