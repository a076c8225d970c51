"""Inputs that several of these tests share."""

import numpy as np

EDGES = [[3, 0], [1, 0], [0, 1], [2, 1], [4, 3], [0, 2]]


def attributed_graph(nodes=200, edges=900):
    """Directed, with loops, parallel edges and isolated nodes."""
    import torch
    from torch_geometric.data import Data

    rng = np.random.default_rng(0)
    arrays = {
        "edge_index": rng.integers(0, nodes - 5, (2, edges)),
        "x": rng.random((nodes, 6), np.float32),
        "y": rng.integers(0, 4, nodes),
        "train_mask": rng.random(nodes) < 0.4,
        "edge_attr": rng.random((edges, 2, 2)),
        "edge_weight": rng.integers(0, 3, edges).astype(np.float32),
    }
    return Data(
        title="example", **{name: torch.from_numpy(array) for name, array in arrays.items()}
    )


def pairs_of(graph):
    """Its edges as rows of source and destination, in the order of their ids."""
    columns = np.repeat(np.arange(graph.num_nodes), np.diff(graph.indptr))
    return np.stack([graph.indices, columns], 1)[np.argsort(graph.edge_ids)]


CITES = ("paper", "cites", "paper")
WRITES = ("author", "writes", "paper")
REV_WRITES = ("paper", "rev_writes", "author")
HOSTS = ("venue", "hosts", "paper")


def typed_graph(seed=0, times=None):
    """Random, with parallel edges and isolated nodes. `times` is "nodes" or "edges", and leaves
    the venues or their edges without. No two times are equal, so `last` has one answer."""
    import torch
    from torch_geometric.data import HeteroData

    rng, data = np.random.default_rng(seed), HeteroData(title="example")
    counts = {"paper": 40, "author": 25, "venue": 6}
    clock = iter(rng.permutation(1000) - 500)

    def add(key, count, timed, **arrays):
        if timed and "venue" not in key:
            arrays["time"] = np.fromiter(clock, np.int64, count)
        data[key].update({name: torch.from_numpy(array) for name, array in arrays.items()})

    for width, (name, count) in enumerate(counts.items(), 2):
        x, y = rng.random((count, width), np.float32), rng.integers(0, 4, count)
        add(name, count, times == "nodes", x=x, y=y, mask=rng.random(count) < 0.5)
    for relation, count in {CITES: 90, WRITES: 70, REV_WRITES: 60, HOSTS: 30}.items():
        edges = np.stack([rng.integers(0, counts[end] - 1, count) for end in relation[::2]])
        add(relation, count, times == "edges", edge_index=edges, edge_attr=rng.random((count, 2)))
    return data


def edges_by_id(dataset):
    """The dataset's edges as [source, destination], after checking that they are stable CSC."""
    graph = dataset.graph
    pairs = pairs_of(graph)
    assert graph.indptr[0] == 0
    assert graph.edge_ids.tolist() == np.argsort(pairs[:, 1], kind="stable").tolist()
    return pairs.tolist()
