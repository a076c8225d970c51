"""Three hops of ten neighbours on the GPU, in DGL's layout."""

import torch

from .gpu_tools import NODE_SETS, gpu_ms, graph, link_facts, node_sets, pinned_graph
from .harness import Suite, check

FANOUTS = [10, 10, 10]
ROWS = {
    "sample-1k": ("products", 1_024),
    "sample-8k": ("products", 8_192),
    "sample-papers": ("papers", 8_192),
    "sample-labor": ("products", 1_024),
    "sample-pinned": ("papers", 8_192),
}


def _sample(suite: Suite, row: str, name: str, count: int) -> None:
    g = graph(name)
    subject = pinned_graph(name) if "pinned" in row else g
    method = "labor" if "labor" in row else "uniform"
    sets = node_sets(g, count)
    blocks = subject.sample_blocks(sets[0], FANOUTS, seed=0, method=method)
    for block in blocks:
        degrees = g.in_degrees(block.src_nodes[: block.num_dst]).clamp(max=10)
        check(torch.equal(block.indptr.diff(), degrees), row)
        check(torch.equal(block.src_nodes[block.indices], g.indices[block.edge_ids]), row)
        check(len(block.src_nodes.unique()) == len(block.src_nodes), row)
    ms = gpu_ms(
        {
            "gbcore": lambda i: subject.sample_blocks(
                sets[i % NODE_SETS], FANOUTS, seed=i, method=method
            )
        }
    )
    edges = sum(len(block.indices) for block in blocks)
    suite.report(row, ms, nodes=len(blocks[-1].src_nodes), edges=edges, **link_facts(subject))


def run(suite: Suite) -> None:
    for row, (name, count) in ROWS.items():
        if suite.wants(row):
            _sample(suite, row, name, count)
