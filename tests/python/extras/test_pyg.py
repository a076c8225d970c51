"""gbcore.pyg on its own. test_pyg_peer.py compares it with PyG's loaders."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import gbcore as gb
from conftest import need_gpu, need_import_extra

torch = pytest.importorskip("torch")
pytest.importorskip("torch_geometric")

from torch_geometric.data import Data  # noqa: E402
from torch_geometric.sampler import NegativeSampling  # noqa: E402
from torch_geometric.utils import subgraph  # noqa: E402

from gbcore.pyg import LinkNeighborLoader, NeighborLoader, knn_graph  # noqa: E402
from graphs import attributed_graph  # noqa: E402


@pytest.fixture
def data():
    return attributed_graph()


@pytest.fixture(params=[None, "cuda", "pinned", "cached"])
def device(request, monkeypatch):
    if request.param is not None:
        need_gpu("torch")
    if request.param == "pinned":
        monkeypatch.setattr("gbcore.pyg._placement._SHARE_OF_FREE_MEMORY", 0)
    if request.param == "cached":
        monkeypatch.setattr("gbcore.pyg._placement._default_budget", lambda _: 5000)
    return request.param and "cuda"


def plain(batch):
    return {
        name: value.tolist() if torch.is_tensor(value) else value for name, value in batch.items()
    }


def check_follows_ids(batch, data):
    batch = batch.cpu()
    assert torch.equal(batch.n_id[batch.edge_index], data.edge_index[:, batch.e_id])
    for name, ids in (("x", batch.n_id), ("y", batch.n_id), ("edge_attr", batch.e_id)):
        assert torch.equal(batch[name], data[name][ids])


@pytest.mark.parametrize(
    "options", [{}, {"replace": True}, {"disjoint": True}, {"weight_attr": "edge_weight"}], ids=str
)
def test_batches_follow_their_ids(data, device, options):
    loader = NeighborLoader(
        data, [3, 2], data.train_mask, batch_size=16, shuffle=True, device=device, **options
    )
    batches = list(loader)
    assert len(batches) == len(loader)
    seeds = torch.cat([batch.n_id[: batch.batch_size] for batch in batches])
    assert torch.equal(seeds, torch.cat([batch.input_id for batch in batches]))
    assert sorted(seeds.tolist()) == data.train_mask.nonzero().view(-1).tolist() != seeds.tolist()
    for batch in batches:
        tensors = [value for value in batch.to_dict().values() if torch.is_tensor(value)]
        assert {value.device.type for value in tensors} == {device or "cpu"}
        assert batch.n_id.dtype == batch.e_id.dtype == batch.edge_index.dtype == torch.int64
        check_follows_ids(batch, data)
        assert "weight_attr" not in options or (batch.edge_weight > 0).all()


@pytest.mark.parametrize("kind", ["directional", "bidirectional", "induced"])
def test_a_gpu_gives_the_batches_of_the_cpu(data, device, kind):
    def epoch(where):
        loader = LinkNeighborLoader(
            data,
            [3, 2],
            batch_size=200,
            subgraph_type=kind,
            neg_sampling="binary",
            weight_attr="edge_weight",
            device=where,
            seed=5,
        )
        return [plain(batch) for batch in loader]

    assert epoch(device) == epoch("cpu")


def test_induced_has_all_edges_among_its_nodes(data, device):
    for batch in NeighborLoader(
        data, [2, 2], batch_size=32, subgraph_type="induced", device=device
    ):
        check_follows_ids(batch, data)
        *_, kept = subgraph(
            batch.n_id.cpu(), data.edge_index, num_nodes=data.num_nodes, return_edge_mask=True
        )
        assert sorted(batch.e_id.tolist()) == kept.nonzero().view(-1).tolist()


def test_manual_seed_repeats_a_run_at_any_thread_count(data):
    def epochs(loader, seed):
        torch.manual_seed(seed)
        return [[plain(batch) for batch in loader] for _ in range(2)]

    one, four = (
        NeighborLoader(data, [2], batch_size=64, shuffle=True, num_workers=n) for n in (1, 4)
    )
    first = epochs(one, 1)
    assert first[0] != first[1]
    assert first == epochs(one, 1) == epochs(four, 1) != epochs(one, 2)


def test_generator_replaces_the_global_one(data):
    def epoch(seed):
        generator = torch.Generator().manual_seed(seed)
        return [plain(b) for b in NeighborLoader(data, [2], batch_size=64, generator=generator)]

    assert epoch(1) == epoch(1) != epoch(2)


def test_sampler_and_call_choose_the_inputs(data, device):
    inputs = torch.arange(100, 120)
    loader = NeighborLoader(data, [2], inputs, batch_size=2, sampler=[7, 7, 3], device=device)
    assert len(loader) == 2
    assert [batch.input_id.tolist() for batch in loader] == [[7, 7], [3]]
    assert [batch.n_id[: batch.batch_size].tolist() for batch in loader] == [[107, 107], [103]]
    assert loader([5, 1, 2]).n_id[:3].tolist() == [105, 101, 102]


def test_edits_of_the_loaders_data_take_effect(data, device):
    loader = NeighborLoader(copy.copy(data), [-1], batch_size=50, device=device)
    next(iter(loader))
    data.y += 10
    del loader.data.x
    loader.data.num_nodes = data.num_nodes
    loader.data.n_id = torch.arange(data.num_nodes) + 1000
    batch = next(iter(loader)).cpu()
    assert "x" not in batch
    assert batch.num_nodes == len(batch.n_id)
    assert torch.equal(batch.y, data.y[batch.n_id - 1000])
    assert len(loader.dataset) == data.num_nodes


def test_two_iterations_run_side_by_side_and_a_loader_pickles(data):
    loader = NeighborLoader(data, [-1], batch_size=64)
    for first, second, third in zip(
        loader, loader, pickle.loads(pickle.dumps(loader)), strict=True
    ):
        assert plain(first) == plain(second) == plain(third)


def test_attributes_that_are_not_plain_tables(data, device):
    nodes = data.num_nodes
    data.learned = torch.nn.Parameter(torch.rand(nodes, 2))
    data.names = [f"n{i}" for i in range(nodes)]
    data.side_index = torch.arange(2 * nodes).view(2, nodes)
    data.as_numpy = np.arange(nodes)
    data.half = data.x.bfloat16()
    batch = next(iter(NeighborLoader(data, [2], batch_size=8, device=device)))
    ids = batch.n_id.cpu()
    assert batch.names == [f"n{i}" for i in ids.tolist()]
    assert torch.equal(batch.side_index.cpu(), data.side_index[:, ids])
    assert torch.equal(batch.as_numpy.cpu(), ids)
    assert torch.equal(batch["half"].cpu(), data["half"][ids])
    batch.learned.sum().backward()
    assert data.learned.grad[:, 0].nonzero().view(-1).tolist() == sorted(ids.tolist())


def test_fields_stay_where_the_data_has_them(data):
    need_gpu("torch")
    batch = next(iter(NeighborLoader(copy.copy(data).to("cuda", "x"), [2], batch_size=8)))
    assert (batch.x.is_cuda, batch.edge_index.is_cuda, batch.n_id.is_cuda) == (True, False, False)
    batch = next(
        iter(NeighborLoader(copy.copy(data).cuda(), [2], batch_size=8, weight_attr="edge_weight"))
    )
    assert (batch.x.is_cuda, batch.edge_index.is_cuda) == (True, True)
    check_follows_ids(batch, data)
    assert next(iter(NeighborLoader(data, [2], pin_memory=True))).x.is_pinned()


def test_keeping_labels_does_not_keep_features(data):
    data.x = torch.rand(data.num_nodes, 4096)
    loader = NeighborLoader(data, [2], batch_size=2)
    kept = [(batch.y, batch.n_id, batch.edge_index) for batch in loader]
    assert 0 < loader.stats().bytes < len(kept) * 2 * 4096 * 4 / 2


def test_transforms_apply(data):
    def first_edges(out):
        out.row, out.col, out.edge = out.row[:3], out.col[:3], out.edge[:3]
        return out

    loader = NeighborLoader(
        data,
        [-1],
        batch_size=50,
        transform_sampler_output=first_edges,
        transform=lambda batch: (batch, "seen"),
    )
    batch, mark = next(iter(loader))
    assert (batch.num_edges, mark) == (3, "seen")
    check_follows_ids(batch, data)


@pytest.mark.parametrize("disjoint", [False, True])
@pytest.mark.parametrize("amount", [1, 3])
def test_triplets(data, device, disjoint, amount):
    negatives = NegativeSampling("triplet", amount)
    for batch in LinkNeighborLoader(
        data, [2], batch_size=300, neg_sampling=negatives, disjoint=disjoint, device=device
    ):
        batch, given = batch.cpu(), len(batch.input_id)
        pairs = batch.n_id[torch.stack([batch.src_index, batch.dst_pos_index])]
        assert torch.equal(pairs, data.edge_index[:, batch.input_id])
        assert batch.dst_neg_index.shape == ((given,) if amount == 1 else (given, amount))
        if disjoint:
            assert batch.num_sampled_nodes[0] == (2 + amount) * given
            assert (
                batch.batch[batch.dst_neg_index].view(given, -1).t() == torch.arange(given)
            ).all()


def test_negatives_follow_their_weights(data, device):
    weights = torch.zeros(2, data.num_nodes)
    weights[0, 5], weights[1, 0], weights[1, -1] = 1, 1, 3
    negatives = NegativeSampling("binary", 10, *weights)
    batch = next(
        iter(
            LinkNeighborLoader(
                data, [0], batch_size=400, neg_sampling=negatives, device=device, seed=0
            )
        )
    )
    sources, destinations = batch.n_id[batch.edge_label_index[:, 400:]].cpu()
    assert set(sources.tolist()) == {5}
    assert set(destinations.tolist()) == {0, data.num_nodes - 1}
    assert (destinations == 0).float().mean() == pytest.approx(0.25, abs=0.03)


def test_a_dataset_gives_the_batches_of_its_data(data, device, tmp_path):
    need_import_extra()
    with pytest.warns(UserWarning, match="'title'] are left out"):
        dataset = gb.import_dataset(data, tmp_path / "d")
    del data.title
    assert dataset.splits["train"].tolist() == data.train_mask.nonzero().view(-1).tolist()
    options = {"batch_size": 128, "seed": 1, "shuffle": True, "weight_attr": "edge_weight"}
    for make, inputs in ((NeighborLoader, dataset.splits["train"]), (LinkNeighborLoader, None)):
        for kind in ("directional", "bidirectional"):
            on_disk = make(dataset, [3, 2], inputs, device=device, subgraph_type=kind, **options)
            in_memory = make(data, [3, 2], inputs, subgraph_type=kind, **options)
            assert [plain(batch) for batch in on_disk] == [plain(batch) for batch in in_memory]
    assert dataset.features["x"].stats().rows > 0


def test_graphs_without_edges_or_inputs(device):
    data = Data(x=torch.eye(3))
    for kind in ("directional", "bidirectional", "induced"):
        (batch,) = NeighborLoader(data, [2], batch_size=3, subgraph_type=kind, device=device)
        assert batch.edge_index.shape == (2, 0)
        assert torch.equal(batch.x.cpu(), data.x)
    assert list(NeighborLoader(data, [2], [], device=device)) == []


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (NeighborLoader, {"time_attr": "age"}, "time_attr = 'age', but the data has no such"),
        (NeighborLoader, {"input_time": torch.arange(200)}, "input_time needs time_attr"),
        (NeighborLoader, {"temporal_strategy": "first"}, "temporal_strategy = 'first'"),
        (LinkNeighborLoader, {"edge_label_time": torch.arange(900)}, "_time needs time_attr"),
        (NeighborLoader, {"data": (None, None)}, "data is a tuple"),
        (NeighborLoader, {"num_neighbors": {("a", "to", "b"): [1]}}, "num_neighbors names types"),
        (NeighborLoader, {"input_nodes": ["u1", "u2", "u3"]}, "a dataset's find_nodes"),
        (NeighborLoader, {"input_nodes": "paper"}, "input_nodes names types"),
        (NeighborLoader, {"input_nodes": ("paper", None)}, "input_nodes names types"),
        (
            LinkNeighborLoader,
            {"edge_label_index": (("a", "b", "c"), None)},
            "edge_label_index names",
        ),
        (NeighborLoader, {"neighbor_sampler": object()}, "neighbor_sampler is refused"),
        (NeighborLoader, {"batch_sampler": [[0]]}, "batch_sampler is refused"),
        (NeighborLoader, {"sampler": [0], "shuffle": True}, "drop shuffle"),
        (NeighborLoader, {"input_nodes": torch.ones(3, dtype=torch.bool)}, "mask of the 200 nodes"),
        (NeighborLoader, {"input_nodes": [200]}, "200 is outside the graph"),
        (NeighborLoader, {"weight_attr": "mass"}, "no such edge attribute"),
        (NeighborLoader, {"weight_attr": "edge_attr"}, "one weight for each"),
        (NeighborLoader, {"subgraph_type": "whole"}, "subgraph_type = 'whole'"),
        (NeighborLoader, {"subgraph_type": "induced", "disjoint": True}, "induced"),
        (LinkNeighborLoader, {"edge_label": torch.ones(3)}, "edge_label has shape"),
        (LinkNeighborLoader, {"edge_label": torch.ones(1), "neg_sampling": "triplet"}, "triplet"),
    ],
)
def test_refusals_name_the_argument(data, make, options, message):
    with pytest.raises(gb.Error, match=message):
        make(**{"data": data, "num_neighbors": [1]} | options)


def test_an_unknown_argument_is_not_ignored(data):
    with pytest.raises(TypeError, match="'shufle'"):
        NeighborLoader(data, [1], shufle=True)


@pytest.mark.parametrize("loop", [False, True])
@pytest.mark.parametrize("cosine", [False, True])
@pytest.mark.parametrize("k", [1, 5])
def test_knn_graph(device, loop, cosine, k):
    x = torch.randn(40, 3, generator=torch.Generator().manual_seed(0))
    batch = torch.tensor([0] * 3 + [2] * 37)
    points = torch.nn.functional.normalize(x.double()) if cosine else x.double()
    order = torch.cdist(points, points).argsort(1).tolist()
    wanted = [
        [j, i]
        for i in range(40)
        for j in [j for j in order[i][not loop :] if batch[j] == batch[i]][:k]
    ]
    found = knn_graph(x.to(device), k, batch.to(device), loop, cosine=cosine)
    assert found.t().tolist() == wanted
    assert found.device.type == (device or "cpu")
    assert torch.equal(
        knn_graph(x.to(device), k, batch, loop, "target_to_source", cosine), found.flip(0)
    )


def test_it_needs_neither_pyg_lib_nor_torch_sparse():
    script = """
import sys
sys.modules.update(pyg_lib=None, torch_sparse=None, torch_cluster=None)
import torch, torch_geometric as pyg
from gbcore.pyg import NeighborLoader, knn_graph
assert not pyg.typing.WITH_PYG_LIB and not pyg.typing.WITH_TORCH_SPARSE
data = pyg.data.Data(edge_index=knn_graph(torch.tensor([0.0, 1, 3]), 1), num_nodes=3)
print(next(iter(NeighborLoader(data, [1, 1], [2]))).n_id.tolist())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[2, 1, 0]\n"
