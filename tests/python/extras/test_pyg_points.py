"""gbcore.pyg's point operations, also beside torch_cluster's where that is installed."""

import pytest

import gbcore as gb

torch = pytest.importorskip("torch")
pytest.importorskip("torch_geometric")

import gbcore.pyg as ours  # noqa: E402
from test_torch import device  # noqa: E402, F401

# ruff: noqa: F811

LINE = [0.0, 1, 3, 7]


def pairs(edges):
    return sorted(map(tuple, edges.t().tolist()))


def test_layouts_are_pygs(device):
    x, y = torch.tensor(LINE, device=device), torch.tensor([6.0, 1], device=device)
    assert ours.knn(x, y, 2).tolist() == [[0, 0, 1, 1], [3, 2, 1, 0]]
    assert ours.knn(x, y, 10**9).shape == (2, 8)
    assert ours.radius(x, y, 2.5, max_num_neighbors=2).tolist() == [[0, 1, 1], [3, 1, 0]]
    assert ours.radius_graph(x, 2.5).tolist() == [[1, 0, 2, 1], [0, 1, 1, 2]]
    with_loops = ours.radius_graph(x, 2.5, None, True, 2, "target_to_source")
    assert with_loops.tolist() == [[0, 0, 1, 1, 2, 2, 3], [0, 1, 1, 0, 2, 1, 3]]
    assert ours.nearest(x, y).tolist() == [1, 1, 1, 0]
    assert ours.fps(x, ratio=0.6, random_start=False).tolist() == [0, 3, 2]
    batch = torch.tensor([0, 0, 2, 2], device=device)
    assert ours.knn(x, y, 1, batch, torch.tensor([1, 2], device=device)).tolist() == [[1], [2]]
    assert ours.fps(x, batch, [1, 0, 0.5], random_start=False).tolist() == [0, 1, 2]
    with pytest.raises(gb.ArgumentError, match=r"x\[2\] has no nearest row"):
        ours.nearest(x, y, batch, torch.tensor([0, 0], device=device))
    assert ours.fps(x, batch * 10**12, 0.5, random_start=False).tolist() == [0, 2]
    assert ours.knn(x, y, 1, batch * 0).tolist() == [[0, 1], [3, 1]]


def test_slips_are_named():
    x, batch = torch.tensor(LINE), torch.tensor([0, 0, 1, 1])
    for call, message in (
        (lambda: ours.knn(x, x, 1, batch), "batch_x and batch_y go together"),
        (lambda: ours.radius(x, x, 1, None, batch), "batch_x and batch_y go together"),
        (lambda: ours.knn_graph(torch.rand(4, 9, 3), 2), r"x has shape \(4, 9, 3\)"),
        (lambda: ours.radius_graph(x, batch, 1.5), "r must be a number"),
        (lambda: ours.fps(x, 0.5), "batch"),
        (lambda: ours.fps(x, batch, None), "ratio = None"),
        (lambda: ours.fps(x, batch * 2, [0.5, 0.5]), "ratio has 2 entries"),
    ):
        with pytest.raises(gb.ArgumentError, match=message):
            call()


def test_random_starts_and_walks_follow_pytorchs_seed(device):
    x, edges = torch.rand(50, 3, device=device), torch.randint(50, (2, 300), device=device)
    results = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        walks = ours.random_walk(*edges, torch.arange(50, device=device), 4, p=2)
        results.append(
            (ours.fps(x, torch.arange(50, device=device) // 10).tolist(), walks.tolist())
        )
    assert results[0] == results[1]
    assert all(a != b for a, b in zip(results[0], results[2], strict=True))
    steps = walks.unfold(1, 2, 1).reshape(-1, 2)
    assert set(pairs(steps[steps[:, 0] != steps[:, 1]].t())) <= set(pairs(edges))


@pytest.mark.parametrize("dims", [3, 40])
def test_bfloat16_and_gradients_are_taken_as_they_are(device, dims):
    x = torch.randn(700, dims, device=device).bfloat16().requires_grad_()
    wide, batch = x.detach().float(), torch.arange(700, device=device) // 300
    for call in (
        lambda x: ours.knn(x, x[:9], 5),
        lambda x: ours.knn(x, x, 5, cosine=True),
        lambda x: ours.knn_graph(x, 5, batch),
        lambda x: ours.radius_graph(x, dims**0.5, batch),
        lambda x: ours.fps(x, batch, 0.1, random_start=False),
    ):
        assert torch.equal(call(x), call(wide))
    assert gb.FlatIndex(x).dtype == "bfloat16"


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_values_are_torch_clusters(dtype):
    peer = pytest.importorskip("torch_cluster")
    torch.manual_seed(0)
    x, y = torch.rand(400, 3, dtype=dtype), torch.rand(90, 3, dtype=dtype)
    clouds = torch.arange(400) // 150, torch.arange(90) // 30
    for name, arguments in {
        "knn": (x, y, 7, *clouds),
        "knn_graph": (x, 7, clouds[0], True),
        "radius": (x, y, 0.2, *clouds),
        "radius_graph": (x, 0.2, clouds[0], True),
    }.items():
        assert pairs(getattr(ours, name)(*arguments)) == pairs(getattr(peer, name)(*arguments))
    assert torch.equal(ours.nearest(x, y, *clouds), peer.nearest(x, y, *clouds))
    for ratio in (0.1, 0.3, 1 / 3):
        assert torch.equal(*(each.fps(x, clouds[0], ratio, False) for each in (ours, peer)))
    chain = torch.tensor([2, 0, 1]), torch.tensor([3, 1, 2]), torch.tensor([1]), 3
    got, wanted = (each.random_walk(*chain, return_edge_indices=True) for each in (ours, peer))
    assert all(map(torch.equal, got, wanted))
