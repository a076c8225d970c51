import itertools

import numpy as np
import pytest

import gbcore as gb
from conftest import assert_same, skewed_csc, to_numpy
from typed_reference import World

OPTIONS = {
    "frontier": {},
    "blocks": {"layout": "blocks"},
    "disjoint": {"disjoint": True},
    "induced": {"induced": True},
    "sweeps": {"prefetch": 8},
}
PLAIN = (None, None, None)


def field(batch, name, key):
    value = getattr(batch, name)
    return value if isinstance(batch, gb.Batch) or value is None else value[key]


def check_holds_the_same_sample(padded, plain):
    typed = isinstance(plain, gb.TypedBatch)
    real = {}
    for name in plain.n_id if typed else [None]:
        mask = real[name] = to_numpy(field(padded, "node_mask", name))
        ids = to_numpy(field(padded, "n_id", name))
        assert_same(ids[mask], field(plain, "n_id", name))
        assert set(ids) <= (set(ids[mask]) or {0})
        hops = np.split(mask, np.cumsum(field(padded, "num_sampled_nodes", name)))
        for hop, count in zip(hops, [*field(plain, "num_sampled_nodes", name), 0], strict=True):
            assert hop.tolist() == [True] * count + [False] * (len(hop) - count)
        if plain.batch is not None:
            trees = to_numpy(field(padded, "batch", name))
            assert_same(trees[mask], field(plain, "batch", name))
            assert not set(trees[mask]) & set(trees[~mask])
        check_rows(field(padded, "features", name), field(plain, "features", name), mask)
    for relation in plain.e_id if typed else [PLAIN]:
        mask = to_numpy(field(padded, "edge_mask", relation))
        assert_same(to_numpy(field(padded, "e_id", relation))[mask], field(plain, "e_id", relation))
        edges = to_numpy(field(padded, "edge_index", relation))
        for side, name in enumerate(relation[::2]):
            assert_same(real[name][edges[side]], mask)  # Padding touches only padding.
            places = np.cumsum(real[name]) - 1
            assert_same(
                places[edges[side][mask]], to_numpy(field(plain, "edge_index", relation))[side]
            )
        both = (field(each, "edge_features", relation) for each in (padded, plain))
        check_rows(*both, mask)
        if plain.blocks is None:
            assert (np.diff(edges[1]) >= 0).all()
        else:
            blocks = [hop[relation] if typed else hop for hop in padded.blocks]
            columns = [to_numpy(gb.indptr_to_coo(block.indptr)) for block in blocks]
            assert_same(np.concatenate(columns), edges[1])
            assert_same(np.concatenate([to_numpy(block.indices) for block in blocks]), edges[0])


def check_rows(padded, plain, mask):
    assert padded.keys() == plain.keys()
    for name, rows in padded.items():
        assert_same(to_numpy(rows)[mask], plain[name])
        assert not to_numpy(rows)[~mask].any()


def shapes(batch):
    return batch.num_sampled_nodes, batch.num_sampled_edges, tuple(batch.edge_index.shape)


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_padded_batches_hold_the_same_samples_in_one_shape(backend, rng, tmp_path, options):
    indptr, indices = skewed_csc(rng, 600)
    gb.save_aligned(tmp_path / "x.npy", 1 + rng.random((600, 3)))
    options = options | {
        "features": {"x": gb.open_features(tmp_path / "x.npy", cache_bytes=2000)},
        "edge_features": {"w": backend.data(1 + rng.random(len(indices)))},
    }
    seeds, graph = backend.ids(np.arange(8, 500)), backend.graph(indptr, indices)
    loaders = [
        gb.Loader(graph, seeds, [4, 3], batch_size=100, seed=1, pad=pad, **options)
        for pad in (True, False)
    ]
    seen = []
    for _ in range(2):
        for padded, plain in zip(*loaders, strict=True):
            check_holds_the_same_sample(padded, plain)
            assert (padded.batch_size, plain.node_mask) == (plain.batch_size, None)
            assert_same(padded.input_id, plain.input_id)
            seen.append(shapes(padded))
    assert seen == seen[:1] * 10


@pytest.mark.parametrize("options", [*OPTIONS.values(), {"time": 3}], ids=[*OPTIONS, "timed"])
def test_typed_batches_are_padded_by_type_and_relation(backend, rng, options):
    world = World.random(rng, timed="time" in options)
    seeds = {name: backend.ids(np.arange(world.counts[name])) for name in ("t2", "t0")}
    options = options | {
        "features": {name: {"x": 1 + rng.random((n, 2))} for name, n in world.counts.items()},
        "edge_features": {key: {"w": 1 + rng.random(len(e[0]))} for key, e in world.edges.items()},
    }
    loaders = [
        gb.Loader(world.graph(backend), seeds, [2, 3], batch_size=4, seed=1, pad=pad, **options)
        for pad in (True, False)
    ]
    for padded, plain in zip(*loaders, strict=True):
        check_holds_the_same_sample(padded, plain)
        if "time" in options:
            assert_same(padded.seed_time, [3] * (plain.batch_size + 1))


def test_types_without_nodes_and_relations_without_edges_stay_empty(backend):
    none = backend.data(np.zeros(0, np.int64))
    likes, owns = ("user", "likes", "user"), ("ghost", "owns", "user")
    edges = {likes: (backend.data([0, 1]), backend.data([1, 0])), owns: (none, none)}
    graph = gb.TypedGraph.from_edges(edges, num_nodes={"user": 2, "ghost": 0})
    features = {"ghost": {"x": np.zeros((0, 2))}}
    (batch,) = gb.Loader(graph, {"user": backend.ids([0])}, [1], features=features, pad=True)
    assert (len(batch.n_id["ghost"]), len(batch.e_id[owns])) == (0, 0)
    assert to_numpy(batch.edge_mask[likes]).sum() == 1


def test_pairs_keep_their_places(backend, rng):
    graph, pairs = backend.graph(*skewed_csc(rng, 600)), backend.ids(rng.integers(8, 600, (2, 90)))
    options = {"batch_size": 30, "negatives": 1, "seed": 0}
    loaders = [gb.Loader(graph, pairs, [3], pad=pad, **options) for pad in (True, False)]
    for padded, plain in zip(*loaders, strict=True):
        check_holds_the_same_sample(padded, plain)
        assert_same(padded.pairs, plain.pairs)


def test_a_batch_that_outgrows_the_shapes_grows_them(backend, rng):
    indptr, indices = skewed_csc(rng, 600)
    graph, seeds = backend.graph(indptr, indices), backend.ids(np.arange(40))
    small = next(iter(gb.Loader(graph, backend.ids([0]), [1], pad=True)))
    options = {"batch_size": 1, "shuffle": False, "seed": 0}
    batches = list(gb.Loader(graph, seeds, [-1], pad=small, **options))
    for padded, plain in zip(batches, gb.Loader(graph, seeds, [-1], **options), strict=True):
        check_holds_the_same_sample(padded, plain)
    sizes = [len(batch.e_id) for batch in batches]
    assert all(a <= b for a, b in itertools.pairwise(sizes))
    assert sizes[6] < 2400 <= sizes[7] == sizes[-1] < 2700  # Node 7 is the hub.


def test_shapes_are_only_a_little_larger_than_real_ones(rng):
    graph = gb.Graph(*skewed_csc(rng, 200_000))
    batches = list(gb.Loader(graph, np.arange(40_960), [15, 10, 5], pad=True, seed=0))
    assert len({str(shapes(batch)) for batch in batches}) == 1
    assert np.mean([batch.node_mask.mean() for batch in batches]) > 0.85
    assert np.mean([batch.edge_mask.mean() for batch in batches]) > 0.8


def test_pad_takes_only_a_fitting_batch(rng):
    graph = gb.Graph(*skewed_csc(rng, 50))
    for pad, message in [
        (next(iter(gb.Loader(graph, [0], [1]))), "without padding"),
        (next(iter(gb.Loader(graph, [0], [1, 1], pad=True))), "other hops"),
        (1000, "must be True, False or a padded batch"),
    ]:
        with pytest.raises(gb.ArgumentError, match=message):
            gb.Loader(graph, [0], [1], pad=pad)
    assert list(gb.Loader(graph, np.zeros(0, np.int64), [1], pad=True)) == []
    (batch,) = gb.Loader(graph, [3], [], pad=True)
    assert batch.n_id[batch.node_mask].tolist() == [3]
