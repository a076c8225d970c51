"""Where nothing is left to chance, typed and timed batches equal those of PyG on pyg-lib."""

import itertools

import pytest

torch = pytest.importorskip("torch")
pyg = pytest.importorskip("torch_geometric")

from torch_geometric.sampler import NegativeSampling, NumNeighbors  # noqa: E402

import gbcore.pyg  # noqa: E402
from graphs import CITES, HOSTS, REV_WRITES, WRITES, typed_graph  # noqa: E402

pytestmark = pytest.mark.skipif(not pyg.typing.WITH_PYG_LIB, reason="PyG's loaders need pyg-lib")

SEEDS = range(3)


def stores(batch):
    if isinstance(batch, pyg.data.Data):
        return {None: batch}
    return dict(batch.node_items() + batch.edge_items())


def per_hop(entries, counts):
    ends = itertools.accumulate(counts or [len(entries)], initial=0)
    return [sorted(entries[start:stop]) for start, stop in itertools.pairwise(ends)]


def described(batch):
    """Every field, in a form that the order of nodes and edges within a hop does not change."""
    own = stores(batch)
    found = {}

    def nodes(key):
        trees = own[key].get("batch", own[key].n_id * 0)
        return list(zip(own[key].n_id.tolist(), trees.tolist(), strict=True))

    for key, store in own.items():
        fields = dict(store.items())
        found[key, "kinds"] = {n: getattr(v, "dtype", type(v)) for n, v in fields.items()}

        def rows(*names, fields=fields):
            return [fields.pop(name).tolist() for name in names if name in fields]

        if "n_id" in fields:
            entries = list(zip(*rows("n_id", "batch", "x", "y", "mask", "time"), strict=True))
            found[key, "nodes"] = per_hop(entries, store.get("num_sampled_nodes"))
        if "edge_index" in fields:
            sides = map(nodes, key[::2] if key else (None, None))
            ends = [
                [side[i] for i in at] for side, at in zip(sides, *rows("edge_index"), strict=True)
            ]
            entries = list(zip(*ends, *rows("e_id", "edge_attr", "time", "edge_time"), strict=True))
            found[key, "edges"] = per_hop(entries, store.get("num_sampled_edges"))
        found[key] = {n: v.tolist() if torch.is_tensor(v) else v for n, v in fields.items()}
    return found


def check_same(kind, data, *arguments, **options):
    ours, theirs = (
        list(getattr(module, kind)(data, *arguments, batch_size=8, **options))
        for module in (gbcore.pyg, pyg.loader)
    )
    assert sum(batch.num_edges for batch in ours) > 0
    for got, wanted in zip(ours, theirs, strict=True):
        assert type(got) is type(wanted)
        assert got.title == wanted.title
        assert described(got) == described(wanted)


def random_times(count, seed):
    return torch.randint(-500, 500, (count,), generator=torch.Generator().manual_seed(seed))


def plain_graph(seed, times):
    typed = typed_graph(seed, times)
    data = pyg.data.Data(title="example", **typed["paper"])
    data.update({"edge_time" if n == "time" else n: v for n, v in typed[CITES].items()})
    return data


@pytest.mark.parametrize("inputs", ["type", "none", "mask", "ids"])
@pytest.mark.parametrize(
    "options", [{}, {"disjoint": True}, {"subgraph_type": "bidirectional"}], ids=str
)
@pytest.mark.filterwarnings("ignore:.*bidirectional")
def test_node_batches(inputs, options):
    for seed in SEEDS:
        data = typed_graph(seed)
        nodes = {
            "type": "paper",
            "none": ("author", None),
            "mask": ("paper", data["paper"].mask),
            "ids": ["author", torch.arange(20, 3, -1)],
        }[inputs]
        check_same("NeighborLoader", data, [-1, -1], nodes, **options)


@pytest.mark.parametrize(
    "fanouts",
    [
        {CITES: [-1, 0], WRITES: [0, -1], REV_WRITES: [-1, -1], HOSTS: [-1, 0]},
        NumNeighbors({WRITES: [-1, 0], "venue__hosts__paper": [0, 0]}, default=[-1, -1]),
    ],
    ids=["dict", "default"],
)
def test_fanouts_by_relation(fanouts):
    for seed in SEEDS:
        check_same("NeighborLoader", typed_graph(seed), fanouts, "paper")


def test_bidirectional_merges_the_only_relation_back():
    data = typed_graph()
    data["paper", "at", "venue"].edge_index = data[HOSTS].edge_index[:, :20].flip(0)
    check_same("NeighborLoader", data, [-1, -1], "paper", subgraph_type="bidirectional")


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize("strategy", ["uniform", "last"])
@pytest.mark.parametrize(("times", "given"), [("nodes", False), ("nodes", True), ("edges", True)])
def test_timed_node_batches(typed, strategy, times, given):
    fanouts = [2, 2] if strategy == "last" else [-1, -1]
    for seed in SEEDS:
        check_same(
            "NeighborLoader",
            (typed_graph if typed else plain_graph)(seed, times),
            NumNeighbors({HOSTS: [-1, -1]}, fanouts) if typed else fanouts,
            "paper" if typed else None,
            random_times(40, seed) if given else None,
            time_attr="time" if typed or times == "nodes" else "edge_time",
            temporal_strategy=strategy,
        )


@pytest.mark.parametrize("relation", [CITES, WRITES, ("venue", "likes", "author")], ids="-".join)
@pytest.mark.parametrize(
    "options", [{}, {"disjoint": True}, {"subgraph_type": "bidirectional"}], ids=str
)
@pytest.mark.filterwarnings("ignore:.*bidirectional", "ignore:no edge leads into the type 'venue'")
def test_link_batches(relation, options):
    for seed in SEEDS:
        data, pairs = typed_graph(seed), random_times(40, seed).view(2, 20) % 6
        check_same("LinkNeighborLoader", data, [-1], (relation, pairs), torch.arange(20), **options)
        if relation in data.edge_types:
            check_same("LinkNeighborLoader", data, [-1], relation, **options)


def test_a_split_of_links():
    data = typed_graph()
    data[REV_WRITES].update({**data[WRITES], "edge_index": data[WRITES].edge_index.flip(0)})
    split = pyg.transforms.RandomLinkSplit(
        disjoint_train_ratio=0.3, edge_types=WRITES, rev_edge_types=REV_WRITES
    )
    for part in split(data):
        pairs, labels = part[WRITES].edge_label_index, part[WRITES].edge_label
        check_same("LinkNeighborLoader", part, [-1, -1], (WRITES, pairs), labels)


@pytest.mark.parametrize("relation", [None, CITES, WRITES], ids=str)
@pytest.mark.parametrize("trees", ["shared", "disjoint", "nodes", "edges"])
@pytest.mark.parametrize(
    ("mode", "amount"), [(None, 0), ("binary", 1), ("binary", 2), ("triplet", 1), ("triplet", 3)]
)
def test_negatives_and_times(relation, trees, mode, amount):
    data = (typed_graph if relation else plain_graph)(amount, trees)
    ends = [data[name] for name in relation[::2]] if relation else [data, data]
    # All weight on the oldest node makes the draws the same.
    weights = [torch.eye(end.num_nodes)[end.get("time", end.y).argmin()] for end in ends]
    negatives = mode and NegativeSampling(
        mode, amount, weights[0] if mode == "binary" else None, weights[1]
    )
    options = {"neg_sampling": negatives, "disjoint": trees == "disjoint"}
    pairs = data[relation].edge_index[:, :20] if relation else data.edge_index[:, :20]
    if trees in ("nodes", "edges"):
        options["time_attr"] = "time" if relation or trees == "nodes" else "edge_time"
        options["edge_label_time"] = random_times(20, amount).clamp(min=-200)
    check_same(
        "LinkNeighborLoader", data, [-1, -1], (relation, pairs) if relation else pairs, **options
    )
