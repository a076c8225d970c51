"""How time and scratch memory grow with the request, and with the graph."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import gbcore as gb
from gbcore import _capi, _context, _types

from . import workloads
from .harness import Contender, Suite

LARGER = 45
Operation = Callable[[gb.Graph, Any], Any]
# name: (operation, the smaller request's nodes)
OPERATIONS: dict[str, tuple[Operation, int]] = {
    "select": (lambda g, nodes: g.index_select(nodes), 10_000),
    "subgraph": (lambda g, nodes: g.subgraph(nodes, edge_ids=True), 10_000),
    "sample": (lambda g, nodes: g.sample(nodes, [10, 10], seed=0), 200),
}


def scratch_kib(device: str) -> int:
    stats = _capi.gb_context_stats()
    _capi.gb_context_get_stats(_context.context(_types.device_code(device)), stats)
    return int(stats.host_scratch_bytes + stats.device_scratch_bytes) >> 10


def measure(
    suite: Suite,
    large: gb.Graph,
    like: str,
    xp: Any,
    wrap: Callable[[Any], Any],
    timed: Callable[[Mapping[str, Contender]], dict[str, float]],
) -> None:
    """`large` is the workload `like`. The small graph has its degrees, and fewer nodes."""
    nodes, *degrees = workloads.GRAPHS[like]
    workloads.GRAPHS["shrunk"] = (nodes // LARGER, degrees[0], degrees[1], int(degrees[2]))
    small = gb.Graph(*map(wrap, workloads.graph(xp, "shrunk")))
    for name, (operation, count) in OPERATIONS.items():
        cases = {"small": (small, count), "large": (large, count), "large-10x": (large, 10 * count)}
        for case, (g, size) in cases.items():
            indptr = xp.from_dlpack(g.indptr)
            sets = [wrap(workloads.uniform_nodes(xp, indptr, size, seed)) for seed in range(8)]
            gb.release_scratch()
            ms = timed({"gbcore": functools.partial(_call, operation, g, sets)})
            row = f"growth-{suite.options.group}-{name}-{case}"
            suite.report(
                row, ms, nodes=size, graph_nodes=g.num_nodes, scratch_KiB=scratch_kib(g.device)
            )


def _call(operation: Operation, g: gb.Graph, sets: list[Any], round_: int) -> Any:
    return operation(g, sets[round_ % len(sets)])
