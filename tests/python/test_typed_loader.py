import numpy as np
import pytest

import gbcore as gb
from conftest import assert_same, to_numpy
from typed_reference import World, as_lists, assert_rates, listed

pytestmark = pytest.mark.filterwarnings("ignore:.*edges from the future")
BUYS = ("user", "buys", "item")
REV_BUYS = ("item", "rev_buys", "user")
VIEWED_BY = ("item", "viewed_by", "user")


def shop(rng, **times):
    pairs = (rng.integers(0, 12, 60), rng.integers(0, 12, 60))
    edges = {BUYS: pairs, REV_BUYS: pairs[::-1], VIEWED_BY: pairs[::-1]}
    return World({"user": 12, "item": 12}, edges, **times), np.stack(pairs)


def ends_of(batch, relation, of=None):
    places, of = to_numpy(batch.pairs[relation]), of or batch.n_id
    return np.stack([to_numpy(of[name])[places[side]] for side, name in enumerate(relation[::2])])


@pytest.mark.parametrize("layout", ["frontier", "blocks"])
@pytest.mark.parametrize("timed", [False, True])
def test_batches_are_samples_with_their_features(backend, rng, tmp_path, layout, timed):
    world = World.random(rng, timed=timed)
    seeds = {name: rng.integers(0, world.counts[name], 11) for name in ("t2", "t0")}
    time = {name: rng.integers(-9, 9, 11) for name in seeds} if timed else None
    rows = {name: rng.random((count, 3)) for name, count in world.counts.items()}
    per_edge = {relation: rng.random(len(ends[0])) for relation, ends in world.edges.items()}
    gb.save_aligned(tmp_path / "x.npy", rows["t1"])
    features = {name: {"x": backend.data(table)} for name, table in rows.items()}
    features["t1"] = {"x": gb.open_features(tmp_path / "x.npy", cache_bytes=200)}
    loader = gb.Loader(
        world.graph(backend),
        {name: backend.ids(ids) for name, ids in seeds.items()},
        [2, 3],
        batch_size=5,
        time=time,
        layout=layout,
        features=features,
        edge_features={relation: {"w": table} for relation, table in per_edge.items()},
    )
    visited = {name: [] for name in seeds}
    for batch in loader:
        positions = {name: listed(own) for name, own in batch.input_id.items()}
        own = {name: seeds[name][at].tolist() for name, at in positions.items()}
        options = (
            {"time": {name: time[name][at] for name, at in positions.items()}} if timed else {}
        )
        got = as_lists(batch.blocks or batch)
        world.check(got, own, [2, 3], layout == "blocks", **options)
        for name, table in rows.items():
            assert_same(batch.features[name]["x"], table[to_numpy(batch.n_id[name])])
        for relation, table in per_edge.items():
            assert_same(batch.edge_features[relation]["w"], table[to_numpy(batch.e_id[relation])])
        if timed:
            assert_same(batch.seed_time, np.concatenate(list(options["time"].values())))
        assert batch.batch_size == sum(map(len, positions.values()))
        backend.check_result(batch.edge_index[next(iter(per_edge))])
        for name, at in positions.items():
            visited[name] += at
    assert [sorted(at) for at in visited.values()] == [list(range(11))] * 2


def test_ranks_share_the_seeds_and_an_epoch_resumes(backend, rng):
    world, pairs = shop(rng, edge_time={BUYS: np.arange(60)})

    def epoch(graph, rank, start_batch=0):
        options = {"batch_size": 7, "rank": rank, "world_size": 2, "seed": 3, "negatives": 1}
        loader = gb.Loader(graph, {BUYS: pairs}, [2, 2], time=np.arange(60), **options)
        loader.set_epoch(4, start_batch=start_batch)
        return [(listed(b.input_id[BUYS]), listed(b.pairs[BUYS]), as_lists(b)) for b in loader]

    graph = world.graph(backend)
    assert sorted(i for rank in (0, 1) for own in epoch(graph, rank) for i in own[0]) == [
        *range(60)
    ]
    assert epoch(graph, 1, start_batch=2) == epoch(world.graph(), 1)[2:]


def test_induced_batches_have_all_edges_among_their_nodes(backend, rng):
    graph = World.random(rng, edges=300).graph(backend)
    seeds = {"t0": backend.ids(np.arange(graph.num_nodes["t0"]))}
    for batch in gb.Loader(graph, seeds, [1], batch_size=9, induced=True):
        assert batch.num_sampled_edges is None
        for relation, part in graph.subgraph(batch.n_id, edge_ids=True).items():
            assert_same(batch.e_id[relation], part.edge_ids)
            ends = [listed(part.indices), listed(gb.indptr_to_coo(part.indptr))]
            assert listed(batch.edge_index[relation]) == ends


@pytest.mark.parametrize(
    ("options", "hidden"),
    [
        ({}, set()),
        ({"exclude_pairs": True}, {BUYS}),
        ({"exclude_pairs": "both"}, {BUYS, REV_BUYS}),
        ({"exclude_pairs": "both", "reverse_relations": {BUYS: "viewed_by"}}, {BUYS, VIEWED_BY}),
    ],
)
def test_pairs_across_two_types_can_be_hidden(backend, rng, options, hidden):
    world, pairs = shop(rng)
    seeds = {BUYS: backend.ids(pairs)}
    for batch in gb.Loader(world.graph(backend), seeds, [-1], batch_size=9, negatives=2, **options):
        asked, ends = to_numpy(batch.input_id[BUYS]), ends_of(batch, BUYS)
        assert_same(ends[:, : len(asked)], pairs[:, asked])
        assert ends.shape[1] == 3 * len(asked)
        assert not set(map(tuple, ends.T[len(asked) :])) & set(map(tuple, pairs.T))
        same = {e for e in range(60) if (pairs[:, [e]] == pairs[:, asked]).all(0).any()}
        own = {"user": np.unique(ends[0]).tolist(), "item": np.unique(ends[1]).tolist()}
        world.check(as_lists(batch), own, [-1], absent=dict.fromkeys(hidden, same))


@pytest.mark.parametrize("disjoint", [False, True])
def test_pairs_of_several_relations_share_batches(backend, rng, disjoint):
    world, pairs = shop(rng)
    seeds = {VIEWED_BY: pairs[::-1, :10].copy(), BUYS: pairs[:, 10:30].copy()}
    options = {"negatives": 1, "negatives_keep_sources": True, "exclude_pairs": True}
    loader = gb.Loader(
        world.graph(backend), seeds, [-1], batch_size=8, disjoint=disjoint, **options
    )
    for batch in loader:
        for relation, given in seeds.items():
            asked, ends = to_numpy(batch.input_id[relation]), ends_of(batch, relation)
            assert_same(ends[:, : len(asked)], given[:, asked])
            assert_same(ends[0, len(asked) :], given[0, asked])
            sampled = np.stack(world.edges[relation])[:, to_numpy(batch.e_id[relation])]
            assert not set(map(tuple, sampled.T)) & set(map(tuple, given.T[asked]))
            assert not set(map(tuple, ends.T[len(asked) :])) & set(map(tuple, given.T))
    assert len(loader) == 4


@pytest.mark.parametrize(("options", "seen"), [({}, 2), ({"strict": True}, 1)])
def test_a_pair_s_own_edge_can_be_kept_from_it(backend, options, seen):
    t = backend.graph([0, 0, 2, 2], [0, 2]).with_time(edge_time=[5, 4])
    (batch,) = gb.Loader(t, np.array([[0], [1]]), [-1], time=[5], **options)
    assert listed(batch.e_id) == [1, 0][:seen]
    (batch,) = gb.Loader(t, np.array([[0], [1]]), [-1], time=[5], exclude_pairs=True)
    assert listed(batch.e_id) == [1]


@pytest.mark.parametrize("weights", [None, np.arange(1000.0)])
def test_negatives_exist_by_their_pair_s_time(backend, weights):
    born = np.full(1000, 50)
    born[[300, 900]] = 1, 5
    graph = backend.graph(np.zeros(1001, np.int64), np.zeros(0, np.int32)).with_time(node_time=born)
    options = {"negatives": 2000, "negative_dst_weights": weights, "seed": 0, "shuffle": False}
    (batch,) = gb.Loader(graph, np.full((2, 2), 300), [1], time=[5, 1], **options)
    src, dst = to_numpy(batch.n_id)[to_numpy(batch.pairs)][:, 2:]
    assert set(src[1::2]) == set(dst[1::2]) == {300}
    assert_rates(np.bincount(src[::2], minlength=1000), born <= 5)
    assert_rates(
        np.bincount(dst[::2], minlength=1000), (born <= 5) * (1 if weights is None else weights)
    )
    with pytest.raises(gb.ArgumentError, match=r"pair 1 has the time 0, but no node .* before 1"):
        gb.Loader(graph, np.full((2, 2), 300), [1], time=[5, 0], **options)


def test_negatives_reject_loops_and_only_the_edges_of_the_past(backend):
    t = backend.graph([0, 0, 1, 2, 2], [0, 0]).with_time(edge_time=[1, 9])
    options = {"negatives": 600, "negatives_keep_sources": True, "reject_loops": True, "seed": 0}
    (batch,) = gb.Loader(t, np.array([[0], [1]]), [], time=5, **options)
    assert_rates(np.bincount(to_numpy(batch.n_id)[2:]), [0, 0, 1, 1])


def test_with_half_a_negative_a_pair_each_tree_keeps_its_pair_s_time(backend, rng):
    world, pairs = shop(rng, edge_time={r: np.arange(60) for r in (BUYS, REV_BUYS, VIEWED_BY)})
    time = np.arange(60)
    options = {"batch_size": 6, "negatives": 0.5, "time": time}
    for batch in gb.Loader(world.graph(backend), {BUYS: pairs}, [-1, 2], **options):
        own = time[to_numpy(batch.input_id[BUYS])][np.arange(9) % 6]
        trees, ends = ends_of(batch, BUYS, batch.batch), ends_of(batch, BUYS)
        assert_same(trees, np.arange(18).reshape(2, 9))
        assert_same(to_numpy(batch.seed_time)[trees], np.stack([own, own]))
        seeds = {"user": ends[0].tolist(), "item": ends[1].tolist()}
        world.check(as_lists(batch), seeds, [-1, 2], time={"user": own, "item": own})


def test_seeds_default_to_their_nodes_times(backend, rng):
    world = World.random(rng, timed=True)
    (batch,) = gb.Loader(world.graph(backend), {"t1": np.ones(world.counts["t1"], bool)}, [2])
    assert_same(batch.seed_time, world.node_time["t1"][to_numpy(batch.input_id["t1"])])


def test_seeds_with_no_way_in_get_a_warning():
    graph = gb.TypedGraph.from_edges({("author", "writes", "paper"): ([0], [0])})
    with pytest.warns(UserWarning, match="no edge leads into the type 'author'"):
        (batch,) = gb.Loader(graph, {"author": [0]}, [5])
    assert batch.num_sampled_edges == {("author", "writes", "paper"): [0]}


PAIRS = np.zeros((2, 3), np.int64)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": {}}, "empty dict"),
        ({"seeds": {"users": [0]}}, "the type 'users'"),
        ({"seeds": {"user": [12]}}, r"type 'user': seeds\[0\] = 12 is outside"),
        ({"seeds": {"user": PAIRS}}, "go under their relation"),
        ({"seeds": {BUYS: [0]}}, "buys.*must be pairs"),
        ({"seeds": {"buys": PAIRS + 12}}, r"buys.*src\[0\] = 12 is outside"),
        ({"seeds": {BUYS: PAIRS}, "time": None}, "buys.*the pairs have no time"),
        ({"time": None}, "type 'user': the graph is timed"),
        ({"time": {"item": [1]}}, "not all of them have seeds"),
        ({"time": [0.5]}, "type 'user': time is float64"),
        ({"features": {"x": np.zeros(12)}}, "features names the type 'x'"),
        ({"features": {"item": np.zeros(12)}}, r"features\['item'\] must map names"),
        ({"features": {"item": {"x": np.zeros(11)}}}, r"\['item'\]\['x'\] has 11 rows"),
        ({"induced": True}, "induced subgraph cannot be combined with .*times"),
        ({"negatives": 1}, "need seeds that are pairs"),
        (
            {"seeds": {BUYS: PAIRS}, "negatives": 1, "negative_dst_weights": {"user": [1.0]}},
            "'user', which is not that end",
        ),
        (
            {"seeds": {BUYS: PAIRS}, "exclude_pairs": "both", "reverse_relations": {BUYS: BUYS}},
            "cannot be its reverse",
        ),
    ],
)
def test_bad_options_are_refused_at_once(rng, options, message):
    graph = shop(rng, edge_time={BUYS: np.arange(60)})[0].graph()
    with pytest.raises(gb.Error, match=message):
        gb.Loader(graph, **{"seeds": {"user": [0]}, "fanouts": [1], "time": 3} | options)


def test_a_reverse_that_is_in_doubt_must_be_named():
    ends = ([0], [0])
    edges = {BUYS: ends, VIEWED_BY: ends, ("item", "liked_by", "user"): ends}
    with pytest.raises(gb.ArgumentError, match=r"could be any of .*reverse_relations="):
        gb.Loader(gb.TypedGraph.from_edges(edges), {BUYS: PAIRS}, [1], exclude_pairs="both")


def test_a_short_table_of_a_relation_is_named(rng):
    graph, tables = shop(rng)[0].graph(), {REV_BUYS: {"w": np.zeros(3)}}
    with pytest.raises(gb.IdError, match=r"rev_buys.*\['w'\] has 3 rows"):
        list(gb.Loader(graph, {"user": range(12)}, [-1], edge_features=tables))
