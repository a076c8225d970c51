"""Select, subgraph and gather on the GPU, beside PyTorch's operators and PyG's `subgraph`."""

from typing import Any

import torch

import gbcore as gb

from .gpu_tools import NODE_SETS, gpu_ms, graph, link_facts, link_rate, node_sets, pinned_graph
from .harness import Contender, Suite, check, optional

SELECT_ROWS = {
    "select-1k": ("products", 1_000),
    "select-100k": ("products", 100_000),
    "select-1m": ("products", 1_000_000),
    "select-papers": ("papers", 1_000_000),
    "select-batched": ("products", 1_000_000),
    "select-batched-own-ids": ("products", 1_000_000),
    "select-pinned": ("products", 1_000_000),
    "select-pinned-papers": ("papers", 1_000_000),
}
SUBGRAPH_ROWS = {
    "subgraph-10k": ("products", 10_000),
    "subgraph-100k": ("products", 100_000),
    "subgraph-papers": ("papers", 100_000),
}


def torch_select(g: gb.Graph, nodes: Any) -> tuple[Any, Any, Any]:
    """The result's indptr, its indices, and their positions in the graph."""
    starts = g.indptr[nodes]
    degrees = g.indptr[nodes + 1] - starts
    indptr = torch.nn.functional.pad(degrees.cumsum(0), (1, 0))
    edges = (starts - indptr[:-1]).repeat_interleave(degrees)
    edges += torch.arange(len(edges), device="cuda")
    return indptr, g.indices[edges], edges


def torch_subgraph(g: gb.Graph, nodes: Any) -> tuple[Any, Any, Any]:
    local = torch.full((g.num_nodes,), -1, dtype=torch.int32, device="cuda")
    local[nodes] = torch.arange(len(nodes), dtype=torch.int32, device="cuda")
    indptr, sources, edges = torch_select(g, nodes)
    kept = local[sources] >= 0
    kept_before = torch.nn.functional.pad(kept.cumsum(0), (1, 0))
    return kept_before[indptr], local[sources[kept]], edges[kept]


def _select(suite: Suite, row: str, name: str, count: int) -> None:
    g = graph(name)
    subject = pinned_graph(name) if "pinned" in row else g
    sets = node_sets(g, count)
    data = [torch.rand(g.num_edges, device="cuda")] if "batched" in row else []
    if "own-ids" in row:
        subject = gb.Graph(g.indptr, g.indices, edge_ids=torch.randperm(g.num_edges, device="cuda"))

    def ours(i: int) -> gb.Selection:
        return subject.index_select(sets[i % NODE_SETS], edge_data=data, edge_ids=bool(data))

    def theirs(i: int) -> list[Any]:
        indptr, indices, edges = torch_select(g, sets[i % NODE_SETS])
        ids = edges if subject.edge_ids is None else subject.edge_ids[edges]
        return [indptr, indices, *([data[0][edges], ids] if data else [])]

    got = ours(0)
    results = [got.indptr, got.indices, *got.edge_data, got.edge_ids]
    check(all(map(torch.equal, results, theirs(0))), row)
    peers = {} if "pinned" in row else {"PyTorch": theirs}
    suite.report(
        row, gpu_ms({"gbcore": ours, **peers}), edges=len(got.indices), **link_facts(subject)
    )


def _subgraph(suite: Suite, row: str, name: str, count: int) -> None:
    g = graph(name)
    sets = node_sets(g, count, frontier=True)
    got = g.subgraph(sets[0], edge_ids=True)
    results = (got.indptr, got.indices, got.edge_ids)
    check(all(map(torch.equal, results, torch_subgraph(g, sets[0]))), row)
    contenders: dict[str, Contender] = {
        "gbcore": lambda i: g.subgraph(sets[i % NODE_SETS], edge_ids=True),
        "PyTorch": lambda i: torch_subgraph(g, sets[i % NODE_SETS]),
    }
    if name == "products" and (pyg := optional("torch_geometric.utils")):
        coo = torch.stack([g.indices.long(), gb.indptr_to_coo(g.indptr)])
        contenders["PyG"] = lambda i: pyg.subgraph(
            sets[i % NODE_SETS].long(), coo, relabel_nodes=True, num_nodes=g.num_nodes
        )
    suite.report(row, gpu_ms(contenders), edges=len(got.indices))


def _gather(suite: Suite, row: str) -> None:
    g = graph("products")
    table = torch.rand(g.num_nodes, 100, device="cuda")
    subject = gb.pin(table) if "pinned" in row else table
    sets = node_sets(g, 500_000)
    if "distinct" not in row:
        sets = [torch.randint_like(ids, g.num_nodes) for ids in sets]
    check(torch.equal(gb.gather(subject, sets[0]), table[sets[0]]), row)
    contenders: dict[str, Contender] = {"gbcore": lambda i: gb.gather(subject, sets[i % NODE_SETS])}
    facts = {}
    if "pinned" not in row:
        contenders["PyTorch"] = lambda i: table.index_select(0, sets[i % NODE_SETS])
    else:
        facts["link GB/s"] = link_rate(subject)
    suite.report(row, gpu_ms(contenders), **facts)


def run(suite: Suite) -> None:
    for measure, rows in ((_select, SELECT_ROWS), (_subgraph, SUBGRAPH_ROWS)):
        for row, (name, count) in rows.items():
            if suite.wants(row):
                measure(suite, row, name, count)
    for row in ("gather", "gather-distinct", "gather-pinned", "gather-pinned-distinct"):
        if suite.wants(row):
            _gather(suite, row)
