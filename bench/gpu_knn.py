"""Exact and IVF search on the GPU, beside a tiled float32 search in PyTorch."""

import functools
from typing import Any

import cupy
import torch

import gbcore as gb

from . import workloads
from .gpu_tools import free_cached_memory, gpu_ms, tensor
from .harness import Contender, Suite, check, recall

K = 32
LISTS = 4096
# row: (kind of data, rows, dimensions, queries)
FLAT_ROWS = {
    "flat-2m": ("float32", 2_000_000, 128, 1_000),
    "flat-2m-once": ("float32", 2_000_000, 128, 1_000),
    "flat-one": ("float32", 2_000_000, 128, 1),
    "flat-10m": ("float32", 10_000_000, 128, 1_000),
    "flat-wide": ("float32", 10_000, 8_192, 1_000),
}
IVF_ROWS = {
    "ivf-2m": ("clustered", 2_000_000, 128, 1_000),
    "ivf-2m-many": ("clustered", 2_000_000, 128, 10_000),
    "ivf-build-2m": ("clustered", 2_000_000, 128, 1_000),
    "ivf-10m": ("clustered", 10_000_000, 128, 1_000),
    "ivf-build-10m": ("clustered", 10_000_000, 128, 1_000),
    "ivf-int8": ("int8", 2_000_000, 128, 1_000),
    "ivf-wide": ("float32", 10_000, 8_192, 1_000),
}


@functools.lru_cache(maxsize=3)
def vectors(kind: str, rows: int, dims: int, seed: int) -> Any:
    free_cached_memory()
    if kind == "clustered":
        return tensor(workloads.clustered_vectors(cupy, rows, dims, seed))
    return tensor(workloads.uniform_vectors(cupy, rows, dims, kind, seed))


def torch_knn(data: Any, queries: Any, dtype: Any = torch.float32) -> Any:
    tile = (1 << 28) // max(len(queries), data.shape[1])
    scores, ids = [], []
    for start in range(0, len(data), tile):
        rows = data[start : start + tile].to(dtype)
        nearness = torch.addmm((rows * rows).sum(1), queries.to(dtype), rows.T, beta=-0.5)
        best = nearness.topk(K)
        scores.append(best.values)
        ids.append(best.indices + start)
    return torch.cat(ids, 1).gather(1, torch.cat(scores, 1).topk(K).indices)


def _flat(suite: Suite, row: str, data: Any, queries: Any) -> None:
    index = gb.FlatIndex(data)
    search = functools.partial(gb.knn, data) if row.endswith("once") else index.search
    check(torch.equal(search(queries, K)[1], torch_knn(data, queries, torch.float64)), row)
    contenders: dict[str, Contender] = {
        "gbcore": lambda _: search(queries, K),
        "PyTorch": lambda _: torch_knn(data, queries),
    }
    suite.report(row, gpu_ms(contenders, 45), plain_scans=index.plain_scans)


def _ivf(suite: Suite, row: str, data: Any, queries: Any) -> None:
    index = gb.IVFFlatIndex(data, LISTS)
    truth = gb.knn(data, queries, K)[1]
    check(torch.equal(index.search(queries[:8], K, n_probes=LISTS)[1], truth[:8]), row)
    found = recall(index.search(queries, K)[1].cpu().numpy(), truth.cpu().numpy())
    if "build" in row:
        ms = gpu_ms({"gbcore": lambda _: gb.IVFFlatIndex(data, LISTS)}, 5)
    else:
        ms = gpu_ms({"gbcore": lambda _: index.search(queries, K)}, 45)
    largest = int(index.list_sizes.max())
    size = round(index.nbytes / data.nbytes, 3)
    suite.report(row, ms, recall=found, largest_list=largest, size_over_data=size)


def run(suite: Suite) -> None:
    for measure, rows in ((_flat, FLAT_ROWS), (_ivf, IVF_ROWS)):
        for row, (kind, count, dims, queries) in rows.items():
            if suite.wants(row):
                measure(suite, row, vectors(kind, count, dims, 0), vectors(kind, queries, dims, 1))
