"""The time per batch of a warm epoch on a GPU, from each place that features can be in."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import cupy
import torch

import gbcore as gb

from . import workloads
from .gpu_tools import free_cached_memory, graph, link_rate, tensor
from .harness import Suite, check, median_ms, optional
from .loader import BATCH_SIZE, FEED_FANOUTS
from .targets import FEED_BATCHES
from .training import COLUMNS, Step, training_step


class Inputs:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self.graph = graph("products")
        indptr = cupy.from_dlpack(self.graph.indptr)
        self.seeds = tensor(workloads.uniform_nodes(cupy, indptr, FEED_BATCHES * BATCH_SIZE, 0))
        generator = torch.Generator("cuda").manual_seed(0)
        self.x = torch.rand(self.graph.num_nodes, COLUMNS, device="cuda", generator=generator)
        self.by_degree = self.graph.in_degrees().argsort(descending=True).cpu()

    @cached_property
    def pinned(self) -> Any:
        return gb.pin(self.x)

    @cached_property
    def path(self) -> Path:
        return self._suite.cached("products-x", lambda: self.x)

    def preloaded(self, **caches: Any) -> gb.FeatureStore:
        store = gb.open_features(self.path, cache_bytes=self.x.nbytes, **caches)
        store.preload(self.by_degree)
        return store

    def loader(self, features: Any, **options: Any) -> "gb.Loader[gb.Batch]":
        tables = {"x": features}
        return gb.Loader(self.graph, self.seeds, FEED_FANOUTS, features=tables, seed=0, **options)


def ms_per_batch(jobs: Mapping[str, tuple[Iterable[Any], Step]]) -> dict[str, float]:
    """Medians of three epochs after a first. Jobs take turns, since a host's speed drifts."""

    def epoch(batches: Iterable[Any], step: Step, _round: int) -> None:
        for batch in batches:
            step(batch)

    epochs = {name: partial(epoch, *job) for name, job in jobs.items()}
    medians = median_ms(epochs, 3, torch.cuda.synchronize, torch.cuda.synchronize)
    return {name: ms / FEED_BATCHES for name, ms in medians.items()}


def _feed(suite: Suite, row: str, inputs: Inputs, features: Any) -> None:
    loader = inputs.loader(features)
    ms = ms_per_batch({"gbcore": (loader, id)})
    for batch in islice(loader, 5):
        check(torch.equal(batch.features["x"], inputs.x[batch.n_id]), row)
    facts = {"link GB/s": link_rate(inputs.pinned)}
    if isinstance(features, gb.FeatureStore) and (stats := features.stats()).gpu_cache_hits:
        facts["GPU cache misses"] = round(stats.gpu_cache_misses / stats.rows, 3)
    suite.report(row, ms, **facts)


def _overlap(suite: Suite, inputs: Inputs) -> None:
    step = training_step(optional("torch_geometric.nn").GraphSAGE)
    loader = inputs.loader(inputs.pinned)
    resident = list(islice(loader, 8))  # of different sizes, as the loader's are
    ms = ms_per_batch(
        {
            "gbcore": (loader, step),
            "loader alone": (loader, id),
            "model alone": (list(islice(cycle(resident), FEED_BATCHES)), step),
        }
    )
    suite.report(
        "feed-overlap", ms, ratio=ms["gbcore"] / max(ms["loader alone"], ms["model alone"])
    )


def _on_host(suite: Suite, inputs: Inputs) -> None:
    from gbcore.pyg import NeighborLoader

    edges = torch.stack([inputs.graph.indices.long(), gb.indptr_to_coo(inputs.graph.indptr)])
    data = optional("torch_geometric.data").Data(x=inputs.x.cpu(), edge_index=edges.cpu())
    seeds = inputs.seeds.cpu().long()
    loader = NeighborLoader(data, FEED_FANOUTS, seeds, batch_size=BATCH_SIZE, shuffle=True)
    ms = ms_per_batch({"gbcore": (loader, id)})
    batch = next(iter(loader))
    check(torch.equal(batch.x, data.x[batch.n_id]), "feed-host")
    suite.report("feed-host", ms)


def run(suite: Suite) -> None:
    sources: dict[str, Callable[[Inputs], Any]] = {
        "feed-device": lambda i: i.x,
        "feed-pinned": lambda i: i.pinned,
        "feed-pageable": lambda i: i.x.cpu(),
        "feed-host-cache": lambda i: i.preloaded(),
        "feed-hot": lambda i: i.preloaded(gpu_cache_bytes=i.x.nbytes // 5),
        "feed-hot-table": lambda i: gb.open_features(i.pinned, gpu_cache_bytes=i.x.nbytes // 5),
        "feed-file": lambda i: gb.open_features(i.path),
        "feed-mapped": lambda i: gb.open_features(i.path, engine="mmap"),
    }
    if gb.__version__ == "0.1.0":  # as a baseline: its stores are of files only
        del sources["feed-hot-table"]
    if not suite.wants(*sources, "feed-overlap", "feed-host"):
        return
    free_cached_memory()
    inputs = Inputs(suite)
    for row, make in sources.items():
        if suite.wants(row):
            _feed(suite, row, inputs, make(inputs))
    for row, measure in (("feed-overlap", _overlap), ("feed-host", _on_host)):
        if suite.wants(row) and optional("torch_geometric"):
            measure(suite, inputs)
