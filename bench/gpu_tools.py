"""Inputs and timing for the GPU benchmarks. CuPy makes the inputs; calls take PyTorch tensors."""

import functools
from collections.abc import Mapping
from typing import Any

import cupy
import torch

import gbcore as gb

from . import workloads
from .harness import Contender, median_ms

NODE_SETS = 8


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


def gpu_ms(contenders: Mapping[str, Contender], rounds: int = 41) -> dict[str, float]:
    """From the Python call to the end of a stream sync, output allocation included.

    A GPU is ours alone, so contenders run one after another: each then meets its own cache state.
    """
    torch.cuda.synchronize()
    finish = torch.cuda.current_stream().synchronize
    times: dict[str, float] = {}
    for name, contender in contenders.items():
        count = rounds if name == "gbcore" else max(3, rounds // 8)
        times |= median_ms({name: contender}, count, finish, warm_up=min(count, NODE_SETS))
    return times
