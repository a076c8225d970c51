"""Inputs and timing for the GPU benchmarks. CuPy makes the inputs; calls take PyTorch tensors."""

import functools
import statistics
from collections.abc import Mapping
from typing import Any

import cupy
import torch

import gbcore as gb

from . import workloads
from .harness import Contender, median_ms

NODE_SETS = 8
TURNS = 3


def tensor(array: Any) -> Any:
    return torch.from_dlpack(array)


def free_cached_memory() -> None:
    cupy.get_default_memory_pool().free_all_blocks()
    torch.cuda.empty_cache()
    gb.release_scratch()


@functools.cache
def graph(name: str) -> gb.Graph:
    return gb.Graph(*map(tensor, workloads.graph(cupy, name)))


@functools.cache
def pinned_graph(name: str) -> gb.Graph:
    return graph(name).pin()


def node_sets(g: gb.Graph, count: int, frontier: bool = False) -> list[Any]:
    draw = workloads.frontier_nodes if frontier else workloads.uniform_nodes
    return [tensor(draw(cupy, cupy.from_dlpack(g.indptr), count, i)) for i in range(NODE_SETS)]


def gpu_ms(contenders: Mapping[str, Contender], rounds: int = 75) -> dict[str, float]:
    """From the Python call to the end of a stream sync, output allocation included.

    Contenders take turns at runs of calls, so that each meets its own cache state.
    """
    torch.cuda.synchronize()
    finish = torch.cuda.current_stream().synchronize
    medians: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(TURNS):
        for name, contender in contenders.items():
            count = max(2, rounds // (TURNS if name == "gbcore" else 8 * TURNS))
            ms = median_ms({name: contender}, count, finish, warm_up=min(count, NODE_SETS))
            medians[name].append(ms[name])
    return {name: statistics.median(times) for name, times in medians.items()}


def link_rate(pinned: Any) -> float:
    """GB/s at which a kernel reads this pinned array in order. The pinned targets assume 52."""
    flat = pinned.view(-1)
    pages = flat[: min(len(flat) // 1024, 1 << 17) * 1024].view(-1, 1024)
    in_order = torch.arange(len(pages), device="cuda")
    ms = gpu_ms({"gbcore": lambda _: gb.gather(pages, in_order)}, 5)["gbcore"]
    return round(float(pages.nbytes / ms / 1e6), 1)


def link_facts(g: gb.Graph) -> dict[str, float]:
    return {"link GB/s": link_rate(g.indices)} if g.device == "cpu" else {}
