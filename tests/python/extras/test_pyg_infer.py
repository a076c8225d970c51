from functools import partial

import numpy as np
import pytest

import gbcore as gb

torch = pytest.importorskip("torch")
pytest.importorskip("torch_geometric")

from torch_geometric import nn as theirs  # noqa: E402

from gbcore.pyg import GAT, GraphSAGE, SAGEConv, infer  # noqa: E402
from graphs import attributed_graph, typed_graph  # noqa: E402
from test_torch import device  # noqa: E402, F401

# ruff: noqa: F811

MODELS = [
    ("GraphSAGE", {"out_channels": 3, "dropout": 0.5}),
    ("GraphSAGE", {"out_channels": 3, "normalize": True, "root_weight": False, "aggr": "sum"}),
    ("GraphSAGE", {"aggr": "max", "project": True, "norm": "batch_norm", "jk": "last"}),
    ("GAT", {"out_channels": 3, "heads": 2, "residual": True}),
    ("GAT", {"heads": 4, "add_self_loops": False, "out_channels": 2, "jk": "last"}),
]


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr("gbcore.pyg._sweep._LEAST_STEP_BYTES", 0)


def with_a_hub():
    data = attributed_graph()
    data.edge_index[1, :400] = 11
    return data


@pytest.mark.parametrize(("name", "options"), MODELS, ids=str)
@pytest.mark.parametrize("memory_bytes", [None, 60_000, 14_000], ids=["whole", "held", "streamed"])
def test_outputs_are_those_of_the_whole_graph(device, name, options, memory_bytes):
    data, model = with_a_hub(), getattr(theirs, name)(6, 8, 2, **options).to(device)
    got = infer(model, data, memory_bytes=memory_bytes)
    assert all(part.training for part in model.modules())
    wanted = model.eval()(data.x.to(device), data.edge_index.to(device))
    torch.testing.assert_close(got, wanted.cpu(), rtol=1e-4, atol=1e-5)


def test_a_compiled_model_stands_for_itself():
    data, model = attributed_graph(), GraphSAGE(6, 4, 2)
    assert torch.equal(infer(torch.compile(model, backend="eager"), data), infer(model, data))


def test_a_list_of_layers_goes_from_a_file_to_a_file(tmp_path):
    data, convs = with_a_hub(), [SAGEConv(6, 16), SAGEConv(16, 2)]
    gb.save_aligned(tmp_path / "x.npy", data.x.half())
    steps = [torch.sigmoid_, convs[0], torch.relu, torch.nn.Dropout(), convs[1], torch.tanh]
    options = {"x": gb.open_features(tmp_path / "x.npy"), "memory_bytes": 20_000}
    store = infer(
        steps,
        gb.Graph.from_edges(*data.edge_index, num_nodes=200),
        out=tmp_path / "z.npy",
        **options,
    )
    hidden = convs[0](data.x.half().float().sigmoid(), data.edge_index).relu()
    wanted = convs[1](hidden, data.edge_index).tanh().detach()
    torch.testing.assert_close(torch.from_numpy(store[:]), wanted)
    np.testing.assert_array_equal(np.load(tmp_path / "z.npy"), store[:])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["x.npy", "z.npy"]
    before = data.x.clone()
    infer(steps, data)
    assert torch.equal(data.x, before)


@pytest.mark.parametrize(("share", "most_reads"), [(2, 1), (0.5, 5)])
def test_the_input_is_read_once_where_memory_allows(tmp_path, rng, share, most_reads):
    x = rng.random((300, 64), np.float32)
    gb.save_aligned(tmp_path / "x.npy", x)
    store = gb.open_features(tmp_path / "x.npy")
    graph = gb.Graph.from_edges(*rng.integers(0, 300, (2, 900)), num_nodes=300)
    infer(SAGEConv(64, 64), graph, x=store, memory_bytes=int(share * x.nbytes))
    assert store.stats().rows <= most_reads * 300 + 1


def test_a_failure_leaves_the_earlier_file(tmp_path):
    (tmp_path / "z.npy").write_text("earlier")
    with pytest.raises(ZeroDivisionError):
        infer([SAGEConv(6, 2), lambda _: 1 / 0], attributed_graph(), out=tmp_path / "z.npy")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_what_it_cannot_run_is_refused():
    data, plain = attributed_graph(), GraphSAGE(6, 4, 2)
    for model, given, message in [
        (torch.nn.Linear(6, 2), data, "must be a GraphSAGE, a GAT, or a list"),
        ([theirs.GCNConv(6, 2)], data, "cannot run GCNConv"),
        (GAT(6, 4, 2, edge_dim=2), data, "without edge_dim"),
        (GraphSAGE(6, 4, 2, jk="cat"), data, "jk='cat'"),
        (GraphSAGE(6, 4, 2, norm="graph_norm"), data, "mixes the rows"),
        ([plain.convs[0], theirs.LayerNorm(4)], data, "LayerNorm.* depends on other rows"),
        ([torch.nn.functional.dropout, plain.convs[0]], data, "dropout.* is random"),
        ([plain.convs[0], partial(plain.convs[1], relu_input=True)], data, "in the list itself"),
        ([partial(plain.convs[0], relu_input=True)], data, "as an entry of its own"),
        (plain, typed_graph(), "one type of node"),
        (plain, gb.Graph([0, 0], []), "pass x="),
    ]:
        with pytest.raises(gb.ArgumentError, match=message):
            infer(model, given)
    with pytest.raises(gb.ArgumentError, match="over 32 times: it needs at least 360"):
        infer(plain, data, memory_bytes=100)
    with pytest.raises(gb.ArgumentError, match="x = 'x', but must be a table"):
        infer(plain, data, x="x")
    with pytest.raises(gb.ArgumentError, match="a folder that exists"):
        infer(plain, data, out="/no/such/z.npy")
    broken = gb.Graph(np.arange(201), np.arange(200) + 1, validate=False)
    for memory_bytes in (None, 4000):
        with pytest.raises(gb.IdError, match="outside"):
            infer(plain, broken, x=data.x, memory_bytes=memory_bytes)
