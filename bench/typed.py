"""Typed and timed samples: on the GPU, and on the CPU beside pyg-lib where it is installed."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import gbcore as gb

from . import workloads_typed as workloads
from .harness import Contender, Suite, check, median_ms, optional, settle

SEED_SETS = 8


class Row(NamedTuple):
    workload: str
    fanouts: list[int]
    method: str = "uniform"


GPU_ROWS = {
    "typed-mag": Row("mag", [10, 10]),
    "typed-mag-deep": Row("mag", [15, 10, 5]),
    "typed-200": Row("knowledge", [10, 10]),
    "timed-shop": Row("shop", [128, 64]),
    "timed-shop-deep": Row("shop", [128, 64, 32], "last"),
}
CPU_ROWS = {
    "cpu-typed-mag": GPU_ROWS["typed-mag"],
    "cpu-typed-shop": GPU_ROWS["timed-shop"],
    "cpu-typed-200": GPU_ROWS["typed-200"],
}


class Inputs:
    """A workload's graph and sets of seeds, made by `xp` and handed over through `convert`."""

    def __init__(self, xp: Any, convert: Callable[[Any], Any], name: str) -> None:
        nodes, relations, times = getattr(workloads, name)(xp)
        graphs = {
            relation: gb.Graph(*map(convert, csc), num_src=nodes[relation[0]])
            for relation, csc in relations.items()
        }
        self.graph = gb.TypedGraph(graphs, num_nodes=nodes)
        self.seeds: list[dict[str, Any]] = []
        self.times: list[Any] = [None] * SEED_SETS
        if times:
            self.graph = self.graph.with_time(node_time={k: convert(v) for k, v in times.items()})
        for i in range(SEED_SETS):
            kind = next(iter(nodes))
            if times:
                ids, when = workloads.active_customers(xp, relations, times, 512, i)
                self.times[i] = {kind: convert(when)}
            else:
                ids = workloads.uniform_seeds(xp, nodes[kind], 1_024, i)
            self.seeds.append({kind: convert(ids)})

    def sample(self, row: Row, i: int) -> "gb.TypedSample":
        seeds, time = self.seeds[i % SEED_SETS], self.times[i % SEED_SETS]
        return self.graph.sample(seeds, row.fanouts, seed=i, time=time, method=row.method)

    def checked_sizes(self, name: str, row: Row) -> dict[str, int]:
        got = self.sample(row, 0)
        for (src, _, dst), graph in self.graph.items():
            places, ids = got.edge_index[src, _, dst], got.e_id[src, _, dst]
            columns = got.n_id[dst][places[1]]
            check((got.n_id[src][places[0]] == graph.indices[ids]).all(), name)
            check(((graph.indptr[columns] <= ids) & (ids < graph.indptr[columns + 1])).all(), name)
            if got.batch is not None and graph.timed:
                (now,) = self.times[0].values()
                check((graph.csc_time[ids] <= now[got.batch[dst][places[1]]]).all(), name)
        return {
            "nodes": sum(map(len, got.n_id.values())),
            "edges": sum(map(len, got.e_id.values())),
        }


def _pyg_lib(pyg_lib: Any, inputs: Inputs, row: Row) -> Contender:
    torch = optional("torch")

    def wide(by_key: Any) -> Any:
        return by_key and {key: torch.from_numpy(own).long() for key, own in by_key.items()}

    graph = inputs.graph
    indptr = wide({relation: own.indptr for relation, own in graph.items()})
    indices = wide({relation: own.indices for relation, own in graph.items()})
    seeds, times = list(map(wide, inputs.seeds)), list(map(wide, inputs.times))
    options = {
        "node_time_dict": wide(graph.node_time) or None,
        "disjoint": graph.timed,
        "csc": True,
    }
    fanouts = dict.fromkeys(graph.relations, row.fanouts)
    return lambda i: pyg_lib.sampler.hetero_neighbor_sample(
        indptr,
        indices,
        seeds[i % SEED_SETS],
        fanouts,
        seed_time_dict=times[i % SEED_SETS],
        temporal_strategy=row.method,
        **options,
    )


def _on_cpu(suite: Suite, name: str, row: Row) -> None:
    inputs = Inputs(np, np.asarray, row.workload)
    contenders: dict[str, Contender] = {"gbcore": functools.partial(inputs.sample, row)}
    if pyg_lib := optional("pyg_lib"):
        optional("torch").set_num_threads(suite.options.threads)
        contenders["pyg-lib"] = _pyg_lib(pyg_lib, inputs, row)
    sizes = inputs.checked_sizes(name, row)
    suite.report(name, median_ms(contenders, 15, prepare=settle), **sizes)


def _on_gpu(suite: Suite, name: str, row: Row) -> None:
    from .gpu_tools import gpu_ms, tensor

    inputs = Inputs(optional("cupy"), tensor, row.workload)
    sizes = inputs.checked_sizes(name, row)
    suite.report(name, gpu_ms({"gbcore": functools.partial(inputs.sample, row)}), **sizes)


def run(suite: Suite) -> None:
    if not hasattr(gb, "TypedGraph"):  # Release 0.1 may be timed beside this one.
        return
    on_gpu = suite.options.group == "gpu"
    for name, row in (GPU_ROWS if on_gpu else CPU_ROWS).items():
        if suite.wants(name):
            (_on_gpu if on_gpu else _on_cpu)(suite, name, row)
