"""Graph operations on the CPU, beside SciPy, and pyg-lib and DGL where they are installed."""

import functools
from typing import Any

import numpy as np
import scipy.sparse

import gbcore as gb

from . import growth, workloads
from .harness import Contender, Suite, check, median_ms, optional, settle

NODE_SETS = 4


def load_products(suite: Suite) -> tuple[Any, Any]:
    generate = functools.cache(lambda: workloads.graph(np, "products"))
    indptr = suite.cached("products-indptr", lambda: generate()[0])
    indices = suite.cached("products-indices", lambda: generate()[1])
    return np.load(indptr), np.load(indices)


def run(suite: Suite) -> None:
    if not suite.wants("cpu-select", "cpu-subgraph", "cpu-csc", "cpu-csc-10m", "growth-cpu"):
        return
    indptr, indices = load_products(suite)
    g = gb.Graph(indptr, indices)
    # SciPy cannot leave its values out; one byte each costs it least.
    values = np.ones(len(indices), np.int8)
    matrix = scipy.sparse.csc_matrix((values, indices, indptr), (g.num_nodes,) * 2)
    if suite.wants("cpu-select"):
        _select(suite, g, matrix)
    if suite.wants("cpu-subgraph"):
        _subgraph(suite, g, matrix)
    if suite.wants("growth-cpu"):
        growth.measure(suite, g, "products", np, np.asarray, lambda ours: median_ms(ours, 25))
    for row, edges in (("cpu-csc-10m", 10_000_000), ("cpu-csc", g.num_edges)):
        if suite.wants(row):
            _csc(suite, row, g, edges)


def _select(suite: Suite, g: gb.Graph, matrix: Any) -> None:
    sets = [workloads.uniform_nodes(np, g.indptr, 100_000, seed) for seed in range(NODE_SETS)]
    got, wanted = g.index_select(sets[0]), matrix[:, sets[0]]
    check(np.array_equal(got.indptr, wanted.indptr), "cpu-select")
    check(np.array_equal(got.indices, wanted.indices), "cpu-select")
    contenders: dict[str, Contender] = {
        "gbcore": lambda i: g.index_select(sets[i % NODE_SETS]),
        "SciPy": lambda i: matrix[:, sets[i % NODE_SETS]],
    }
    suite.report("cpu-select", median_ms(contenders, 21), edges=len(got.indices))


def _subgraph(suite: Suite, g: gb.Graph, matrix: Any) -> None:
    sets = [workloads.frontier_nodes(np, g.indptr, 100_000, seed) for seed in range(NODE_SETS)]
    got, wanted = g.subgraph(sets[0]), matrix[:, sets[0]][sets[0], :]
    check(np.array_equal(got.indptr, wanted.indptr), "cpu-subgraph")
    check(np.array_equal(got.indices, wanted.indices), "cpu-subgraph")
    contenders: dict[str, Contender] = {
        "gbcore": lambda i: g.subgraph(sets[i % NODE_SETS], edge_ids=True),
        "SciPy": lambda i: matrix[:, sets[i % NODE_SETS]][sets[i % NODE_SETS], :],
    }
    pyg_lib, dgl = optional("pyg_lib"), optional("dgl")
    if pyg_lib or dgl:
        torch = optional("torch")
        torch.set_num_threads(suite.options.threads)
        csc = [torch.from_numpy(array).long() for array in (g.indptr, g.indices)]
        nodes = [torch.from_numpy(ids).long() for ids in sets]
    if pyg_lib:
        contenders["pyg-lib"] = lambda i: pyg_lib.sampler.subgraph(*csc, nodes[i % NODE_SETS])
    if dgl:
        dgl_graph = dgl.graph(("csc", (*csc, [])))
        contenders["DGL"] = lambda i: dgl.node_subgraph(dgl_graph, nodes[i % NODE_SETS])
    suite.report("cpu-subgraph", median_ms(contenders, 9, prepare=settle), edges=len(got.indices))


def _csc(suite: Suite, row: str, g: gb.Graph, edges: int) -> None:
    picked = np.random.default_rng(0).permutation(g.num_edges)[:edges]
    columns = np.arange(g.num_nodes, dtype=np.int32)
    src, dst = g.indices[picked], gb.indptr_to_coo(g.indptr, labels=columns)[picked]
    del picked
    got = gb.Graph.from_edges(src, dst, num_nodes=g.num_nodes)
    check(np.array_equal(src[got.edge_ids], got.indices), row)
    check(np.array_equal(dst[got.edge_ids], gb.indptr_to_coo(got.indptr, labels=columns)), row)
    del got
    ids = np.arange(edges)
    shape = (g.num_nodes,) * 2
    contenders: dict[str, Contender] = {
        "gbcore": lambda _: gb.Graph.from_edges(src, dst, num_nodes=g.num_nodes),
        "SciPy": lambda _: scipy.sparse.coo_matrix((ids, (src, dst)), shape).tocsc(),
    }
    suite.report(row, median_ms(contenders, 3, warm_up=0), edges=edges)
