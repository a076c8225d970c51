"""Likely mistakes get an error or a warning that says what to do."""

import pickle
import warnings

import numpy as np
import pytest

import gbcore as gb
from conftest import ROOT


@pytest.fixture
def dataset():
    return gb.open_dataset(ROOT / "tests/fixtures/dataset-v1")


def test_the_wrong_kind_of_argument_is_named(dataset):
    with pytest.raises(gb.ArgumentError, match=r"pass dataset\.graph"):
        gb.Loader(dataset, [0], [1])
    with pytest.raises(gb.ArgumentError, match="from_edges"):
        gb.Loader(np.zeros((2, 3), int), [0], [1])
    with pytest.raises(gb.ArgumentError, match="weights is the string 'edge_weight'"):
        gb.Loader(dataset.graph, [0], [1], weights="edge_weight")
    with pytest.raises(TypeError, match="make a loader in each process"):
        pickle.dumps(gb.Loader(dataset.graph, [0], [1]))


def test_errors_say_that_edges_keep_their_ids(dataset):
    mask, w = np.array([False, True, True]), dataset.edge_features["edge_weight"][:]
    part = dataset.edge_subgraph(mask)
    g, twin = part.graph, part.graph.to("cpu")
    for slip in (
        lambda: g.in_csc_order(w[mask]),
        lambda: gb.Loader(g, [0], [1], edge_features={"w": w[mask]}),
        lambda: list(gb.Loader(twin, range(3), [1], edge_features={"w": w[mask]})),
        lambda: g.sample([0], [1], weights=w),
        lambda: part.edge_subgraph([True, False]),
    ):
        with pytest.raises(gb.Error, match="keep their old ids"):
            slip()
    with pytest.raises(gb.ArgumentError, match="in_csc_order"):
        gb.Loader(g, [0], [1], weights=w)


def test_a_mask_of_integers_is_not_silently_read_as_ids(dataset):
    mask = np.array([0, 1, 1])
    with pytest.raises(gb.ArgumentError, match="as bools"):
        dataset.edge_subgraph(mask)
    with pytest.raises(gb.ArgumentError, match="if it is a mask"):
        dataset.edge_subgraph(mask.astype(np.uint8))
    with pytest.warns(UserWarning, match="0 or 1 for each node"):
        gb.Loader(dataset.graph, mask, [1])
    with pytest.warns(UserWarning, match="0 or 1 for each node"):
        dataset.graph.sample(mask, [1])


def test_features_of_the_other_kind_warn(dataset):
    for each in (dataset, pickle.loads(pickle.dumps(dataset))):
        with pytest.warns(UserWarning, match="pass it in edge_features="):
            gb.Loader(each.graph, [0], [1], features=each.edge_features)
        with pytest.warns(UserWarning, match="pass it in features="):
            gb.Loader(each.graph, [0], [1], edge_features=each.features)
    with pytest.warns(UserWarning, match="a row for each edge"):
        gb.Loader(gb.Graph([0, 2, 3], [0, 1, 0]), [0], [1], features={"w": np.ones(3)})


@pytest.mark.parametrize("pyg", [False, True])
@pytest.mark.parametrize(
    ("late", "options", "message"),
    [
        (True, {}, "before init_process_group"),
        (True, {"world_size": 4}, "before init_process_group"),
        (True, {"world_size": 1}, None),
        (True, {"world_size": 4, "rank": 1}, None),
        (False, {"world_size": 2}, "has 4"),
        (False, {"world_size": 2, "rank": 1}, None),
        (False, {"world_size": 4}, None),
    ],
)
def test_a_split_that_ignores_the_group_warns_once(
    dataset, monkeypatch, pyg, late, options, message
):
    if pyg:
        pytest.importorskip("torch_geometric")
        from gbcore.pyg import NeighborLoader
    group = None if late else (1, 4)
    monkeypatch.setattr("gbcore._ranks._process_group", lambda: group)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        if pyg:
            loader = NeighborLoader(dataset, [1], **options)
        else:
            loader = gb.Loader(dataset.graph, range(3), [1], **options)
        group = (1, 4)
        list(loader), list(loader)
    assert [w.category for w in said] == [gb.RankSplitWarning] * bool(message)
    assert all(message in str(w.message) for w in said)
