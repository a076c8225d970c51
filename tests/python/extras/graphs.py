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


def edges_by_id(dataset):
    """The dataset's edges as [source, destination], after checking that they are stable CSC."""
    graph = dataset.graph
    pairs = pairs_of(graph)
    assert graph.indptr[0] == 0
    assert graph.edge_ids.tolist() == np.argsort(pairs[:, 1], kind="stable").tolist()
    return pairs.tolist()
