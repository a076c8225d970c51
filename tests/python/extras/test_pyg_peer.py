"""With fanouts of -1, batches equal those of PyG's own loaders on pyg-lib."""

import itertools

import numpy as np
import pytest

import gbcore as gb

torch = pytest.importorskip("torch")
pyg = pytest.importorskip("torch_geometric")

from gbcore.pyg import LinkNeighborLoader, NeighborLoader  # noqa: E402
from graphs import attributed_graph  # noqa: E402

needs_peer = pytest.mark.skipif(not pyg.typing.WITH_PYG_LIB, reason="PyG's loaders need pyg-lib")


@pytest.fixture(params=["random", "cora"])
def data(request):
    if request.param == "random":
        return attributed_graph()
    folder = request.getfixturevalue("real_data") / "cora"
    arrays = {path.stem: torch.from_numpy(np.load(path)) for path in folder.glob("*.npy")}
    edges = torch.stack([arrays["indices"].long(), gb.indptr_to_coo(arrays["indptr"])])
    edges = edges[:, torch.randperm(edges.shape[1], generator=torch.Generator().manual_seed(0))]
    mask = pyg.utils.index_to_mask(arrays["train"].long(), len(arrays["labels"]))
    return pyg.data.Data(
        arrays["features"], edges, torch.rand(edges.shape[1]), arrays["labels"], train_mask=mask
    )


def kinds(batch):
    return {
        name: (value.dtype, value.dim()) if torch.is_tensor(value) else type(value)
        for name, value in batch.items()
    }


def per_hop(entries, counts):
    ends = np.cumsum([0, *(counts or [len(entries)])])
    return [sorted(entries[start:stop]) for start, stop in itertools.pairwise(ends)]


def in_global_ids(batch, edge_ids=True):
    trees = batch.n_id * 0 if batch.batch is None else batch.batch
    nodes = list(zip(batch.n_id.tolist(), trees.tolist(), strict=True))
    ids = batch.e_id.tolist() if edge_ids else [0] * batch.num_edges
    edges = [
        (nodes[u], nodes[v], e) for u, v, e in zip(*batch.edge_index.tolist(), ids, strict=True)
    ]
    counts = (batch.get("num_sampled_nodes"), batch.get("num_sampled_edges"))
    return per_hop(nodes, counts[0]), per_hop(edges, counts[1])


def check_same(ours, theirs, data, same_fields, edge_ids=True):
    assert len(ours) == len(theirs)
    for got, wanted in zip(ours, theirs, strict=True):
        if "edge_label" in got and len(got.edge_label) % len(got.input_id):
            got.batch = wanted.batch = None  # PyG's is wrong: see test_half_a_negative_a_pair.
        assert kinds(got) == kinds(wanted)
        assert in_global_ids(got, edge_ids) == in_global_ids(wanted, edge_ids)
        for name in same_fields:
            assert np.array_equal(got[name], wanted[name])
        assert torch.equal(got.x, data.x[got.n_id])
        assert torch.equal(got.edge_attr, data.edge_attr[got.e_id])


@needs_peer
@pytest.mark.parametrize("inputs", ["all", "mask", "ids"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"disjoint": True},
        {"subgraph_type": "bidirectional"},
        {"replace": True},
        {"drop_last": True},
    ],
    ids=str,
)
def test_node_batches(data, inputs, options):
    nodes = {"all": None, "mask": data.train_mask, "ids": torch.arange(150, 0, -1)}[inputs]
    ours, theirs = (
        make(data, [-1, -1], nodes, batch_size=64, **options)
        for make in (NeighborLoader, pyg.loader.NeighborLoader)
    )
    # Of an edge and its reverse, PyG keeps either's id.
    check_same(ours, theirs, data, ["input_id", "batch_size"], "subgraph_type" not in options)


@needs_peer
@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"disjoint": True}, {"subgraph_type": "bidirectional"}], ids=str
)
def test_link_batches(data, labelled, options):
    given = (data.edge_index[:, :300].flip(0), torch.arange(300)) if labelled else ()
    ours, theirs = (
        make(data, [-1], *given, batch_size=128, **options)
        for make in (LinkNeighborLoader, pyg.loader.LinkNeighborLoader)
    )
    fields = ["input_id", "edge_label_index", *["edge_label"] * labelled]
    check_same(ours, theirs, data, fields, "subgraph_type" not in options)


@needs_peer
@pytest.mark.parametrize("disjoint", [False, True])
@pytest.mark.parametrize(
    ("mode", "amount", "least_label"),
    [
        ("binary", 1, None),
        ("binary", 0.3, 0),
        ("binary", 2, 1),
        ("triplet", 1, None),
        ("triplet", 3, None),
    ],
)
def test_negatives(data, disjoint, mode, amount, least_label):
    # Weights on one node each make the draws the same.
    source, destination = torch.eye(data.num_nodes)[[3, 8]]
    negatives = pyg.sampler.NegativeSampling(
        mode, amount, source if mode == "binary" else None, destination
    )
    labels = None if least_label is None else torch.arange(100) % 3 + least_label
    ours, theirs = (
        make(
            data,
            [-1],
            data.edge_index[:, :100],
            labels,
            neg_sampling=negatives,
            disjoint=disjoint,
            batch_size=32,
        )
        for make in (LinkNeighborLoader, pyg.loader.LinkNeighborLoader)
    )
    fields = (
        ["edge_label_index", "edge_label"]
        if mode == "binary"
        else ["src_index", "dst_pos_index", "dst_neg_index"]
    )
    check_same(ours, theirs, data, ["input_id", *fields])


def test_induced_batches(data):
    for batch in NeighborLoader(data, [-1, -1], batch_size=64, subgraph_type="induced"):
        seeds = batch.n_id[: batch.batch_size]
        nodes = pyg.utils.k_hop_subgraph(seeds, 2, data.edge_index, num_nodes=data.num_nodes)[0]
        assert sorted(batch.n_id.tolist()) == nodes.tolist()
        ids = torch.arange(data.num_edges)
        edges, ids = pyg.utils.subgraph(batch.n_id, data.edge_index, ids, True, data.num_nodes)
        order = batch.e_id.argsort()
        assert torch.equal(batch.e_id[order], ids)
        assert torch.equal(batch.edge_index[:, order], edges)
