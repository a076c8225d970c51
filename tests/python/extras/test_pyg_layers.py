"""gbcore.pyg's layers and padded batches, beside PyG's own layers."""

import copy
import pickle

import pytest

import gbcore as gb
from conftest import need_gpu

torch = pytest.importorskip("torch")
pytest.importorskip("torch_geometric")

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402
from torch_geometric import EdgeIndex  # noqa: E402
from torch_geometric import nn as theirs  # noqa: E402
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks  # noqa: E402
from torch_geometric.utils import to_torch_csr_tensor  # noqa: E402

import gbcore.pyg as ours  # noqa: E402
from gbcore._sorted_edges import is_marked_sorted  # noqa: E402
from gbcore.torch import CapturedStep  # noqa: E402
from graphs import attributed_graph, typed_graph  # noqa: E402
from pages import code_blocks  # noqa: E402
from test_torch import device  # noqa: E402, F401

# ruff: noqa: F811

CONVS = [
    ("SAGEConv", {}),
    ("SAGEConv", {"aggr": "sum", "normalize": True, "root_weight": False, "bias": False}),
    ("SAGEConv", {"aggr": "max"}),
    ("SAGEConv", {"project": True}),
    ("GATConv", {}),
    ("GATConv", {"heads": 3, "concat": False, "negative_slope": 0.4, "residual": True}),
    ("GATConv", {"heads": 2, "add_self_loops": False, "bias": False}),
]
WITHOUT_FAST_PATH = [
    ("SAGEConv", {"aggr": "min"}),
    ("SAGEConv", {"aggr": ["mean", "max"]}),
    ("SAGEConv", {"flow": "target_to_source"}),
    ("SAGEConv", {"flow": "target_to_source", "project": True}),
    ("GATConv", {"flow": "target_to_source", "heads": 2}),
    ("GATConv", {"aggr": "mean"}),
]


@pytest.fixture
def without_pygs_messages(monkeypatch):
    """Fails a test in which a layer of ours falls back on PyG's code."""

    def refuse(*_, **__):
        pytest.fail("PyG's propagate ran")

    def arm():
        for conv in (ours.SAGEConv, ours.GATConv):
            monkeypatch.setattr(conv, "propagate", refuse)

    return arm


def twins(name, *args, device="cpu", **options):
    """Both start from the same seed, and so have the same weights."""
    made = []
    for module in (ours, theirs):
        torch.manual_seed(0)
        made.append(getattr(module, name)(*args, **options).to(device))
    torch.testing.assert_close(made[0].state_dict(), made[1].state_dict(), rtol=0, atol=0)
    assert repr(made[0]) == repr(made[1])
    return made


def outcome(model, x, *args, **options):
    """The output, and the gradients of the inputs and parameters."""
    sides = [
        None if t is None else t.detach().requires_grad_() for t in (x if type(x) is tuple else [x])
    ]
    model.zero_grad()
    out = model(tuple(sides) if type(x) is tuple else sides[0], *args, **options)
    out.backward(torch.arange(out.numel(), device=out.device).view(out.shape).sin())
    tensors = [t for t in (*sides, *model.parameters()) if t is not None]
    return [out.detach(), *(torch.zeros_like(t) if t.grad is None else t.grad for t in tensors)]


def assert_close(got, wanted):
    torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("name", "options"), CONVS + WITHOUT_FAST_PATH, ids=str)
def test_convs_match_pygs_on_any_edges(device, without_pygs_messages, name, options):
    data, (own, peer) = attributed_graph().to(device), twins(name, 6, 5, device=device, **options)
    if (name, options) in CONVS:
        without_pygs_messages()
    shuffled = data.edge_index
    by_destination = shuffled[:, shuffled[1].argsort()]
    for edges in (shuffled, by_destination, shuffled.t().contiguous().t(), EdgeIndex(shuffled)):
        got = outcome(own, data.x, edges)
        assert_close(got, outcome(peer, data.x, edges))
    assert_close(own(data.x, shuffled, rows=17), got[0][:17])
    if (name, options) in CONVS:
        assert all(map(torch.equal, got, outcome(own, data.x, shuffled.int())))
        assert_close(own(data.x, shuffled[:, :0]), peer(data.x, shuffled[:, :0]))


@pytest.mark.parametrize(("name", "options"), CONVS, ids=str)
@pytest.mark.parametrize("counts", [(30, 12), (12, 30)])
def test_convs_take_two_sides(device, without_pygs_messages, name, options, counts):
    own, peer = twins(name, (6, 4), 5, device=device, **options)
    without_pygs_messages()
    x = torch.randn(counts[0], 6, device=device), torch.randn(counts[1], 4, device=device)
    edges = torch.stack([torch.randint(count, (200,), device=device) for count in counts])
    assert_close(outcome(own, x, edges), outcome(peer, x, edges))
    alone = (x[0], None)
    assert_close(outcome(own, alone, edges, size=counts), outcome(peer, alone, edges, size=counts))


@pytest.mark.parametrize("name", ["SAGEConv", "GATConv"])
def test_the_other_flow_takes_messages_from_the_first_side(name):
    own, peer = twins(name, (6, 4), 5, flow="target_to_source")
    x, edges = (torch.randn(12, 6), torch.randn(12, 4)), torch.randint(12, (2, 60))
    expected = peer(x, edges)
    assert_close(own(x, edges), expected)
    more_sources = torch.cat([x[0], torch.randn(5, 6)]), x[1]
    assert_close(own(more_sources, edges, size=(17, 12)), expected)


@pytest.mark.parametrize(("name", "options"), CONVS[:4] + WITHOUT_FAST_PATH[:1], ids=str)
def test_relu_input_is_a_relu_before_the_layer(device, name, options):
    data, (own, peer) = attributed_graph().to(device), twins(name, 6, 5, device=device, **options)
    x, edges = data.x - data.x.mean(), data.edge_index
    got = outcome(own, x, edges, relu_input=True)
    two_sides = own((x, 2 * x), edges, rows=9, relu_input=True)
    assert_close(two_sides, peer((x.relu(), 2 * x.relu()), edges)[:9])
    peer.register_forward_pre_hook(lambda _, given: (given[0].relu(), given[1]))
    assert_close(got, outcome(peer, x, edges))


def test_attention_dropout_scales_what_it_keeps(device):
    """Each node has one edge, whose weight is therefore 1."""
    conv = ours.GATConv(6, 5, heads=2, dropout=0.75, add_self_loops=False, bias=False).to(device)
    x = torch.randn(400, 6, device=device)
    edges = torch.arange(400, device=device).expand(2, -1)
    out, x_grad, *_ = outcome(conv, x, edges)
    factors = 4 * (out.view(400, 2, 5) != 0).any(2, keepdim=True)
    assert 0.8 < factors.float().mean() < 1.2
    conv.eval().register_forward_hook(lambda _, __, y: (y.view(400, 2, 5) * factors).flatten(1))
    assert_close([out, x_grad], outcome(conv, x, edges)[:2])


def test_the_gradient_of_the_first_rows_is_that_of_a_slice(device):
    data, (own, peer) = (
        attributed_graph().to(device),
        twins("GATConv", 6, 5, heads=2, device=device),
    )
    peer.register_forward_hook(lambda _, __, out: out[:40])
    assert_close(
        outcome(own, data.x, data.edge_index, rows=40), outcome(peer, data.x, data.edge_index)
    )


def test_other_inputs_and_listeners_get_pygs_code():
    data = attributed_graph()
    x, edges, attr = data.x, data.edge_index, data.edge_attr[:, 0].float()
    own, peer = twins("GATConv", 6, 5, edge_dim=2)
    assert_close(own(x, edges, attr), peer(x, edges, attr))
    assert_close(*(conv(x, edges, return_attention_weights=True) for conv in (own, peer)))
    own, peer = twins("SAGEConv", 6, 5)
    adj_t = to_torch_csr_tensor(edges.flip(0), size=200)
    assert_close(own(x, adj_t), peer(x, adj_t))
    assert_close(own(x.expand(2, -1, -1), edges), peer(x.expand(2, -1, -1), edges))
    assert_close(*(torch.func.grad(lambda x, c=c: c(x, edges).sum())(x) for c in (own, peer)))
    for conv in (own, peer):
        conv.register_message_forward_hook(lambda _, __, out: 2 * out)
    assert_close(own(x, edges), peer(x, edges))
    own, peer = twins("SAGEConv", 6, 5)
    assert_close(own.double()(x.double(), edges), peer.double()(x.double(), edges))

    class Doubling(ours.SAGEConv):
        def message(self, x_j):
            return 2 * x_j

    doubling = Doubling(6, 5, root_weight=False, bias=False)
    plain = ours.SAGEConv(6, 5, root_weight=False, bias=False)
    plain.load_state_dict(doubling.state_dict())
    assert_close(doubling(x, edges), 2 * plain(x, edges))


@pytest.mark.parametrize("name", ["GraphSAGE", "GAT"])
def test_an_explainers_edge_mask_is_heeded(name):
    data, pair = attributed_graph(), twins(name, 6, 8, 2)
    before, mask = pair[0](data.x, data.edge_index), torch.rand(data.num_edges)
    for model in pair:
        set_masks(model, mask, data.edge_index, apply_sigmoid=False)
    assert_close(*(model(data.x, data.edge_index) for model in pair))
    clear_masks(pair[0])
    assert torch.equal(pair[0](data.x, data.edge_index), before)


def test_a_hook_on_a_gats_projection_is_heeded():
    data, pair = attributed_graph(), twins("GATConv", 6, 5, heads=2)
    for conv in pair:
        conv.lin.register_forward_hook(lambda _, __, out: out.tanh())
    assert_close(*(outcome(conv, data.x, data.edge_index) for conv in pair))


@pytest.mark.parametrize("name", ["SAGEConv", "GATConv"])
def test_bad_edges_are_errors(device, name):
    conv, x = getattr(ours, name)(3, 2).to(device), torch.ones(4, 3, device=device)
    for edges, message in [
        ([[0, 4], [0, 1]], r"src\[1\] = 4"),
        ([[0, 1], [-1, 2]], r"dst\[0\] = -1"),
    ]:
        with pytest.raises(gb.IdError, match=message):
            conv(x, torch.tensor(edges, device=device))


def counts_of(batch):
    return {
        "num_sampled_nodes_per_hop": batch.num_sampled_nodes,
        "num_sampled_edges_per_hop": batch.num_sampled_edges,
    }


def loader_on(device, fanouts=(4, 3, 2), **options):
    options = {"batch_size": 16, "seed": 0, "device": device} | options
    return ours.NeighborLoader(attributed_graph(), list(fanouts), **options)


MODELS = [
    ("GraphSAGE", {"num_layers": 3, "out_channels": 4}),
    ("GraphSAGE", {"num_layers": 3, "act": "elu", "bias": False}),
    ("GraphSAGE", {"num_layers": 3, "aggr": "sum", "root_weight": False}),
    ("GraphSAGE", {"num_layers": 2, "norm": "batch_norm", "act_first": True}),
    ("GraphSAGE", {"num_layers": 4, "norm": "layer_norm", "norm_kwargs": {"mode": "node"}}),
    ("GAT", {"num_layers": 3, "out_channels": 4, "heads": 2}),
    ("GAT", {"num_layers": 2, "v2": True}),
]


@pytest.mark.parametrize(("name", "options"), MODELS, ids=str)
@pytest.mark.filterwarnings("ignore:the model has 4 layers")
def test_models_match_pygs_with_and_without_trimming(device, name, options):
    own, peer = twins(name, 6, 8, device=device, **options)
    batch = next(iter(loader_on(device)))
    for counts in ({}, counts_of(batch)):
        got = outcome(own, batch.x, batch.edge_index, **counts)
        assert_close(got, outcome(peer, batch.x, batch.edge_index, **counts))
    for twin in (copy.deepcopy(own), pickle.loads(pickle.dumps(own))):
        assert_close(twin(batch.x, batch.edge_index, **counts), got[0])


@pytest.mark.parametrize("name", ["GraphSAGE", "GAT"])
def test_models_compute_only_the_rows_that_later_layers_need(without_pygs_messages, name):
    model, batch, rows = getattr(ours, name)(6, 8, 3), next(iter(loader_on("cpu"))), []
    without_pygs_messages()
    for conv in model.convs:
        conv.register_forward_hook(lambda _, __, out: rows.append(len(out)))
    model(batch.x, batch.edge_index, **counts_of(batch))
    assert rows == [sum(batch.num_sampled_nodes[:hops]) for hops in (3, 2, 2)]


@pytest.mark.parametrize("watched", ["act", "dropout", "convs.1"])
def test_a_hook_between_layers_sees_what_pygs_would(watched):
    batch, seen = next(iter(loader_on("cpu", (4, 3)))), []
    for model in twins("GraphSAGE", 6, 8, 2):
        model.get_submodule(watched).register_forward_pre_hook(lambda _, x: seen.append(x[0][:16]))
        model(batch.x, batch.edge_index, **counts_of(batch))
    assert_close(*seen)


def test_dropout_between_layers_is_the_same_before_the_relu(device):
    batch, results = next(iter(loader_on(device))), []
    model = ours.GraphSAGE(6, 8, 3, dropout=0.5).to(device)
    for _ in range(2):
        torch.manual_seed(0)
        results.append(outcome(model, batch.x, batch.edge_index, **counts_of(batch)))
        model.act.register_forward_hook(lambda *_: None)  # So the model itself applies it.
    assert_close(*results)


@pytest.mark.parametrize("name", ["GraphSAGE", "GAT"])
def test_counts_need_a_hop_for_each_layer(name):
    batch = next(iter(loader_on("cpu", (4, 3))))
    deep, deeper = (getattr(ours, name)(6, 8, layers) for layers in (3, 4))
    with pytest.warns(UserWarning, match="3 layers.*cover 2, so its last layer gets no edges"):
        deep(batch.x, batch.edge_index, **counts_of(batch))
    with pytest.raises(gb.ArgumentError, match="4 layers, but the counts per hop cover 2"):
        deeper(batch.x, batch.edge_index, **counts_of(batch))
    assert len(deeper(batch.x, batch.edge_index)) == batch.num_nodes


@pytest.mark.parametrize("name", ["GraphSAGE", "GAT"])
def test_counts_for_other_edges_are_refused(name):
    batch, model = next(iter(loader_on("cpu"))), getattr(ours, name)(6, 8, 3)
    for edges in (batch.edge_index[:, 1:], batch.edge_index.repeat(1, 2)):
        with pytest.raises(gb.ArgumentError, match=f"add up to {batch.num_edges}: they hold only"):
            model(batch.x, edges, **counts_of(batch))


@pytest.mark.parametrize("name", ["GraphSAGE", "GAT"])
@pytest.mark.parametrize("pad", [False, True])
def test_counts_allow_reordering_only_within_a_hop(name, pad):
    batch, model = next(iter(loader_on("cpu", pad=pad))), getattr(ours, name)(6, 8, 3)
    edges, counts = batch.edge_index, counts_of(batch)
    within = torch.cat([hop.flip(1) for hop in edges.split(batch.num_sampled_edges, 1)], 1)
    expected = model(batch.x, edges, **counts)
    torch.testing.assert_close(model(batch.x, within, **counts), expected)
    backwards = twins(name, 6, 8, 3, flow="target_to_source")
    torch.testing.assert_close(*(twin(batch.x, edges.flip(0), **counts) for twin in backwards))
    for reordered in (edges[:, edges[0].argsort()], edges.flip(1)):
        with pytest.raises(gb.ArgumentError, match="not in the order of the counts per hop"):
            model(batch.x, reordered, **counts)


@pytest.mark.parametrize(("name", "options"), CONVS, ids=str)
def test_autocast_gives_pygs_dtype(name, options):
    data = attributed_graph()
    with torch.autocast("cpu", torch.bfloat16):
        first, second = (conv(data.x, data.edge_index) for conv in twins(name, 6, 4, **options))
    assert first.dtype == second.dtype


def test_a_numpy_batch_is_refused_with_its_cure():
    data, model = attributed_graph(), ours.GraphSAGE(6, 2, 1)
    graph = gb.Graph.from_edges(*data.edge_index.numpy(), num_nodes=data.num_nodes)

    def run(seeds):
        batch = next(iter(gb.Loader(graph, seeds, [2], features={"x": data.x.numpy()})))
        return model(batch.features["x"], batch.edge_index)

    with pytest.raises(gb.ArgumentError, match=r"x is a NumPy array.*seeds are a tensor"):
        run(torch.arange(3).numpy())
    assert run(torch.arange(3)).shape[1] == 2


def test_a_store_or_a_graph_is_sent_to_a_loader():
    x, edges = torch.ones(2, 3), torch.tensor([[0], [1]])
    store, graph = gb.open_features(x), gb.Graph.from_edges(*edges)
    for model in (ours.SAGEConv(3, 2), ours.GATConv(3, 2), ours.GAT(3, 2, 2, v2=True)):
        for given in ((store, edges), ((x, store), edges), (x, graph)):
            with pytest.raises(gb.ArgumentError, match=r"is a (FeatureStore|Graph), but.*infer"):
                model(*given)


def test_a_batchs_edges_are_known_to_be_sorted_until_they_change():
    edges = next(iter(loader_on("cpu"))).edge_index
    typed = next(iter(ours.NeighborLoader(typed_graph(), [2], input_nodes="paper")))
    assert all(map(is_marked_sorted, [edges, edges[:, :5], *typed.edge_index_dict.values()]))
    assert not is_marked_sorted(edges.flip(0))
    edges[1, 0] = 9
    assert not is_marked_sorted(edges)


def seed_outcome(model, batch, trims=True):
    model.zero_grad()
    out = model(batch.x, batch.edge_index, **(counts_of(batch) if trims else {}))
    out = out[: batch.batch_size]
    torch.nn.functional.cross_entropy(out, batch.y[: batch.batch_size]).backward()
    return [out.detach(), *(p.grad for p in model.parameters())]


@pytest.mark.parametrize("name", ["GraphSAGE", "GAT"])
@pytest.mark.parametrize("trims", [False, True])
def test_padding_changes_no_seeds_output_and_no_gradient(device, name, trims):
    models, shapes = twins(name, 6, 8, 3, 4, device=device), set()
    for padded, plain in zip(loader_on(device, pad=True), loader_on(device), strict=True):
        wanted = seed_outcome(models[1], plain, trims)
        for model in models:
            assert_close(seed_outcome(model, padded, trims), wanted)
        assert torch.equal(padded.x[padded.pad_node_mask], plain.x)
        assert torch.equal(padded.edge_attr[padded.pad_edge_mask], plain.edge_attr)
        assert padded.train_mask.sum() == plain.train_mask.sum()
        shapes.add(
            (padded.x.shape, padded.edge_index.shape, *map(tuple, counts_of(padded).values()))
        )
    assert len(shapes) == 1


def test_a_norm_that_would_see_the_padding_is_warned_of():
    batch = next(iter(loader_on("cpu", pad=True)))
    with pytest.warns(UserWarning, match="padding changes its outputs"):
        ours.GraphSAGE(6, 8, 2, norm="layer_norm")(batch.x, batch.edge_index)


def test_padding_keeps_its_shapes_under_a_sampler_and_zeroes_learned_rows():
    data = attributed_graph()
    data.learned = torch.ones(200, 2, requires_grad=True)
    sampler = torch.utils.data.RandomSampler(range(200))
    loader = ours.NeighborLoader(data, [3], batch_size=20, sampler=sampler, pad=True)
    batches = [*loader, *loader]
    assert len({batch.learned.shape for batch in batches}) == 1
    assert torch.equal(batches[0].learned[:, 0], batches[0].pad_node_mask.float())
    with pytest.raises(gb.ArgumentError, match="pad cannot be used with"):
        ours.NeighborLoader(data, [3], pad=True, subgraph_type="bidirectional")


def test_padding_is_a_tree_of_its_own_in_link_batches():
    options = {"batch_size": 8, "disjoint": True, "neg_sampling": "binary", "seed": 0}
    padded, plain = (
        next(iter(ours.LinkNeighborLoader(attributed_graph(), [2], pad=pad, **options)))
        for pad in (True, False)
    )
    assert torch.equal(padded.batch[padded.pad_node_mask], plain.batch)
    assert set(padded.batch[~padded.pad_node_mask].tolist()) == {8}
    assert torch.equal(padded.edge_label_index, plain.edge_label_index)


@pytest.mark.parametrize("name", ["GraphSAGE", "GAT"])
@pytest.mark.parametrize("pad", [False, True])
def test_models_work_under_to_hetero(device, without_pygs_messages, name, pad):
    data = typed_graph()
    del data["venue"], data["venue", "hosts", "paper"]
    options = {"input_nodes": "paper", "batch_size": 8, "seed": 0, "device": device}
    plain, batch = (
        next(iter(ours.NeighborLoader(data, [3, 3], pad=p, **options))) for p in (False, pad)
    )
    more = {"add_self_loops": False} if name == "GAT" else {}
    own, peer = (
        theirs.to_hetero(getattr(module, name)((-1, -1), 8, 2, **more), data.metadata()).to(device)
        for module in (ours, theirs)
    )
    without_pygs_messages()
    own(batch.x_dict, batch.edge_index_dict)  # which makes the lazy weights
    peer(plain.x_dict, plain.edge_index_dict)
    own.load_state_dict(peer.state_dict())
    results = []
    for model, given in ((own, batch), (peer, plain)):
        out = model(given.x_dict, given.edge_index_dict)["paper"][:8]
        out.square().sum().backward()
        results.append([out, [p.grad for p in model.parameters()]])
    assert_close(*results)


@pytest.mark.parametrize("name", ["GraphSAGE", "GAT"])
def test_a_compiled_model_is_compiled_once_for_padded_batches(device, name):
    torch.compiler.reset()
    graphs, model = [], getattr(ours, name)(6, 8, 2, 4).to(device)

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    compiled = torch.compile(model, backend=backend, fullgraph=True)
    for batch in loader_on(device, (4, 3), pad=True, batch_size=64):
        assert_close(seed_outcome(compiled, batch), seed_outcome(model, batch))
    assert len(graphs) == 1


@pytest.mark.parametrize("name", ["GraphSAGE", "GAT"])
def test_models_run_under_autocast(device, name):
    own, peer = twins(name, 6, 8, 3, 4, device=device)
    batch = next(iter(loader_on(device)))
    with torch.autocast(device, torch.bfloat16):
        got = seed_outcome(own, batch)
    torch.testing.assert_close(got, seed_outcome(peer, batch), atol=0.05, rtol=0, check_dtype=False)


@pytest.mark.parametrize("name", ["GraphSAGE", "GAT"])
def test_a_captured_step_trains_as_a_plain_one_while_the_loader_runs(name):
    need_gpu("torch")
    results = []
    for wrap in (CapturedStep, lambda step: step):
        model = twins(name, 6, 8, 3, 4, device="cuda")[0]
        optimizer = torch.optim.Adam(model.parameters(), capturable=True)

        def train(batch, model=model, optimizer=optimizer):
            out = seed_outcome(model, batch)[0]
            optimizer.step()
            return out

        step, loader = wrap(train), loader_on("cuda", pad=True, shuffle=True)
        results.append([[step(batch) for _ in range(2) for batch in loader], model.state_dict()])
        assert wrap is not CapturedStep or step.replays == 2 * 12 - 3  # The 13th batch is short.
    assert_close(*results)


@pytest.mark.parametrize("name", ["SAGEConv", "GATConv"])
def test_a_dispatch_mode_sees_the_operators_and_vmap_may_batch_their_gradients(name):
    data, pair, seen = attributed_graph(), twins(name, 6, 5), set()

    class Listening(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            seen.add(operator.namespace)
            return operator(*args, **(kwargs or {}))

    x, cotangents = data.x.requires_grad_(), torch.randn(3, 200, 5)
    with Listening():
        outs = [conv(x, data.edge_index) for conv in pair]
    assert "gbcore" in seen
    assert_close(*(torch.autograd.grad(y, x, cotangents, is_grads_batched=True) for y in outs))


def test_a_maximum_of_zero_passes_on_its_whole_gradient():
    x, conv = torch.zeros(2, 1, requires_grad=True), ours.SAGEConv(1, 1, "max", root_weight=False)
    conv(x, torch.tensor([[0], [1]])).sum().backward()
    assert x.grad[0].item() == conv.lin_l.weight.item()


def test_the_page_on_models_runs():
    names = {}
    for block in code_blocks("docs/models.md", "python"):
        exec(block, names)
    assert (len(names["losses"]), names["logits"].shape) == (20, (5000, 4))
    assert names["train"].replays == (16 if names["device"] == "cuda" else 0)
