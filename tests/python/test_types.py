import pickle

import numpy as np
import pytest

import gbcore as gb
from conftest import assert_same, to_numpy
from typed_reference import World, as_lists, assert_rates, listed

CITES = ("paper", "cites", "paper")
WRITES = ("author", "writes", "paper")
REV_WRITES = ("paper", "rev_writes", "author")
PAPERS = World(
    {"paper": 4, "author": 3},
    {
        CITES: ([2, 1, 3], [0, 0, 2]),
        WRITES: ([2, 0, 0, 1], [0, 0, 1, 2]),
        REV_WRITES: ([0, 0, 1, 2], [2, 0, 0, 1]),
    },
)


def placed(backend, by_key):
    return {key: backend.ids(np.asarray(values, np.int64)) for key, values in by_key.items()}


def test_the_example(backend):
    s = PAPERS.graph(backend).sample(placed(backend, {"paper": [1, 0]}), [-1, -1])
    assert as_lists(s)["nodes"] == {"paper": [1, 0, 2, 3], "author": [0, 2, 1]}
    assert {r: listed(edges) for r, edges in s.edge_index.items()} == {
        CITES: [[2, 0, 3], [1, 1, 2]],
        WRITES: [[0, 1, 0, 2], [0, 1, 1, 2]],
        REV_WRITES: [[1, 0, 1], [0, 0, 1]],
    }
    assert list(map(listed, s.e_id.values())) == [[0, 1, 2], [2, 0, 1, 3], [1, 2, 0]]
    assert s.num_sampled_nodes == {"paper": [2, 1, 1], "author": [0, 2, 1]}
    assert s.num_sampled_edges == {CITES: [2, 1], WRITES: [3, 1], REV_WRITES: [0, 3]}
    assert s.batch is None
    backend.check_result(s.n_id["author"])
    backend.check_result(s.edge_index[WRITES])


def test_two_sides_of_one_size_can_differ(backend):
    seeds = backend.ids([0, 1])
    one_set = backend.graph([0, 1, 2], [1, 0], num_src=2)
    two_sets = backend.graph([0, 1, 2], [1, 0], bipartite=True)
    assert_same(one_set.sample(seeds, [-1]).n_id, [0, 1])
    assert_same(two_sets.sample(seeds, [-1]).n_id, [0, 1, 1, 0])
    assert_same(pickle.loads(pickle.dumps(two_sets)).sample(seeds, [-1]).n_id, [0, 1, 1, 0])
    with pytest.raises(gb.ArgumentError, match="bipartite"):
        two_sets.subgraph(seeds)
    typed = gb.TypedGraph({("a", "r", "b"): one_set}).sample({"b": seeds}, [-1])
    assert as_lists(typed)["nodes"] == {"a": [1, 0], "b": [0, 1]}


OPTIONS = [
    {},
    {"replace": True},
    {"method": "labor"},
    {"disjoint": True},
    {"weighted": True, "replace": True},
    {"weighted": True, "excluding": True},
    {"excluding": True, "disjoint": True},
    {"timed": True},
    {"timed": True, "method": "last", "strict": True},
    {"timed": True, "method": "last", "excluding": True, "window": 12},
    {"timed": True, "method": "last", "weighted": True},
    {"timed": True, "method": "labor", "window": 0},
    {"timed": True, "weighted": True, "excluding": True, "replace": True},
]


@pytest.mark.parametrize(
    "options", OPTIONS, ids=lambda options: "-".join(map(str, options.items()))
)
@pytest.mark.parametrize("blocks", [False, True], ids=["frontier", "blocks"])
def test_random_samples_are_right_and_the_same_on_every_back_end(backend, options, blocks):
    options = dict(options)
    timed, weighted, excluding = (options.pop(k, 0) for k in ("timed", "weighted", "excluding"))
    for trial in range(3):
        rng = np.random.default_rng(trial)
        world = World.random(rng, timed=timed, edges=400 if trial == 2 else 100)
        graph, on_cpu = world.graph(backend), world.graph()
        seeds = {name: rng.integers(0, world.counts[name], 3).tolist() for name in ("t2", "t0")}
        fanouts = {r: rng.choice([-1, 0, 1, 3, 40], 2).tolist() for r in world.edges}
        fanouts = fanouts if trial else [2, 1, 2]
        absent, weights, exclude = {r: set() for r in world.edges}, {}, {}
        for r, (relation, (src, dst)) in enumerate(list(world.edges.items())[:5]):
            if weighted and r != 3:
                weights[relation] = rng.integers(0, 3, len(src)).astype(np.float32)
                absent[relation] |= set(np.flatnonzero(weights[relation] == 0))
            if excluding and r % 2:
                exclude[relation] = np.flatnonzero(rng.random(len(src)) < 0.3)
                absent[relation] |= set(exclude[relation])
            elif excluding:
                exclude[relation] = (src[:9], dst[:9])
                pairs = set(zip(src[:9], dst[:9], strict=True))
                absent[relation] |= {e for e in range(len(src)) if (src[e], dst[e]) in pairs}
        if timed:
            options["time"] = {name: rng.integers(-10, 12, 3) for name in seeds}

        results = []
        for g, ids in ((graph, placed(backend, seeds)), (on_cpu, seeds)):
            ordered = {r: g[r].in_csc_order(w) for r, w in weights.items()}
            draw = g.sample_blocks if blocks else g.sample
            results.append(
                as_lists(draw(ids, fanouts, seed=7, weights=ordered, exclude=exclude, **options))
            )
        assert results[0] == results[1]
        world.check(results[0], seeds, fanouts, blocks, absent, **options)


@pytest.mark.parametrize("timed", [False, True])
def test_a_large_sample_of_many_relations_is_the_same_everywhere(backend, rng, timed):
    world = World.random(rng, types=4, relations=200, timed=timed, nodes=3000, edges=1500)
    seeds = {"t3": rng.integers(0, world.counts["t3"], 40), "t0": [0, 0]}
    options = {"seed": 3, "time": 5 if timed else None}
    got = world.graph(backend).sample(placed(backend, seeds), [20, 30], **options)
    threads, on_cpu = gb.get_num_threads(), world.graph()
    try:
        for count in (1, 2, 2, 5):
            gb.set_num_threads(count)
            assert as_lists(on_cpu.sample(seeds, [20, 30], **options)) == as_lists(got)
    finally:
        gb.set_num_threads(threads)
    assert sum(map(len, got.e_id.values())) > 20_000


def test_one_relation_gives_the_plain_graph_s_sample(backend, rng):
    graph = gb.Graph.from_edges(*rng.integers(0, 200, (2, 5000)))
    typed = gb.TypedGraph({("v", "e", "v"): graph}, num_nodes={"other": 3})
    typed = typed if backend.data_in in ("numpy", "torch") else typed.to("cuda")
    plain, got = graph.sample([5, 9], [4, 40], seed=1), typed.sample({"v": [5, 9]}, [4, 40], seed=1)
    assert_same(got.n_id["v"], plain.n_id)
    assert_same(got.edge_index["v", "e", "v"], plain.edge_index)


def test_draws_are_uniform_and_relations_are_independent(backend):
    edges = (np.arange(6), np.zeros(6, np.int64))
    world = World({"a": 6, "b": 1}, {("a", "one", "b"): edges, ("a", "two", "b"): edges})
    s = world.graph(backend).sample({"b": backend.ids(np.zeros(7200, np.int64))}, [1], seed=0)
    first, second = map(to_numpy, s.e_id.values())
    assert_rates(np.bincount(6 * first + second), np.ones(36))


def test_weighted_draws_follow_their_own_relation_s_weights(backend):
    edges = (np.arange(4), np.zeros(4, np.int64))
    g = World({"a": 4, "b": 1}, {("a", "x", "b"): edges, ("a", "y", "b"): edges}).graph(backend)
    weights = {"y": g["y"].in_csc_order(np.array([1.0, 0, 2, 5]))}
    s = g.sample({"b": backend.ids(np.zeros(4000, np.int64))}, [1], weights=weights, seed=0)
    assert_rates(np.bincount(to_numpy(s.e_id["a", "x", "b"])), np.ones(4))
    assert_rates(np.bincount(to_numpy(s.e_id["a", "y", "b"])), [1, 0, 2, 5])


@pytest.mark.parametrize("seeds", [{}, {"paper": []}])
def test_without_seeds_everything_is_present_and_empty(backend, seeds):
    graph = PAPERS.graph(backend)
    PAPERS.check(as_lists(graph.sample(placed(backend, seeds), [2, 2])), seeds, [2, 2])
    assert listed(graph.sample_blocks(placed(backend, seeds), [2, 2])[1][WRITES].indptr) == [0]


def test_without_hops_or_relations_the_seeds_come_back(backend):
    for graph, fanouts in ((PAPERS.graph(backend), []), (World(PAPERS.counts, {}).graph(), [3])):
        s = graph.sample(placed(backend, {"author": [2], "paper": [3, 3]}), fanouts, disjoint=True)
        assert as_lists(s)["nodes"] == {"paper": [3, 3], "author": [2]}
        assert as_lists(s)["trees"] == {"paper": [1, 2], "author": [0]}


def test_subgraphs_keep_the_edges_among_their_nodes(backend, rng):
    world = World.random(rng, types=4, relations=9, edges=2000, nodes=60)
    nodes = {name: rng.permutation(world.counts[name])[::2].tolist() for name in ("t0", "t1", "t3")}
    got = world.graph(backend).subgraph(placed(backend, nodes), edge_ids=True)
    assert list(got) == list(world.edges)
    for relation, (sources, _) in world.edges.items():
        among, columns = nodes.get(relation[0], []), nodes.get(relation[2], [])
        kept = [[e for e in world.seen(relation, v, 0) if sources[e] in among] for v in columns]
        ids = [edge for column in kept for edge in column]
        assert listed(got[relation].edge_ids) == ids
        assert listed(got[relation].indices) == [among.index(sources[edge]) for edge in ids]
        assert listed(got[relation].indptr) == np.cumsum([0, *map(len, kept)]).tolist()
    assert sum(len(part.indices) for part in got.values()) > 500


def test_a_typed_graph_is_moved_and_pickled_whole(backend, rng):
    world = World.random(rng, timed=True)
    graph, request = world.graph(backend), ({"t1": [0]}, [3, 3])
    wanted = as_lists(world.graph().sample(*request, seed=1))
    for twin in (pickle.loads(pickle.dumps(graph)), graph.to("cpu")):
        assert as_lists(twin.sample(*request, seed=1)) == wanted
        assert (twin.num_nodes, twin.relations) == (world.counts, tuple(world.edges))


def test_negatives_can_leave_out_loops(backend):
    ring = backend.graph(np.arange(6), np.roll(np.arange(5), 1))
    src, dst = to_numpy(ring.negative_sample(3000, seed=0, reject_loops=True))
    assert_rates(np.bincount((dst - src) % 5, minlength=5), [0, 0, 1, 1, 1])
    two_sets = backend.graph(np.arange(6), np.roll(np.arange(5), 1), bipartite=True)
    src, dst = to_numpy(two_sets.negative_sample(3000, seed=0, reject_loops=True))
    assert_rates(np.bincount((dst - src) % 5), [1, 0, 1, 1, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": [0]}, "seeds must be a dict by type, not list"),
        (
            {"seeds": {"papers": [0]}},
            r"the type 'papers', but the graph's are \['paper', 'author'\]",
        ),
        ({"seeds": {"paper": [3], "author": [0, 3]}}, r"type 'author': seeds\[1\] = 3 is outside"),
        ({"fanouts": {CITES: [1], WRITES: [1]}}, "fanouts lacks .*rev_writes"),
        ({"fanouts": {"cites": [1], "writes": [1, 1], "rev_writes": [1]}}, "2 hops for .*writes"),
        ({"fanouts": {"cites": [1], "writes": [-2], "rev_writes": [1]}}, "writes.*a fanout = -2"),
        ({"exclude": {"wrote": [0]}}, "exclude names the relation 'wrote'"),
        ({"exclude": {CITES: [0], "cites": [1]}}, "twice"),
        ({"exclude": {CITES: [0], WRITES: [1, -4]}}, r"'writes', 'paper'\): exclude\[1\] = -4"),
        ({"exclude": [0]}, "exclude must be a dict by relation"),
        ({"weights": {WRITES: [1.0]}}, "writes.*weights has 1 rows, but needs 4"),
        ({"weights": {WRITES: [1.0, -1, 1, 1]}}, r"'writes', 'paper'\): weights\[1\] = -1"),
    ],
)
def test_a_bad_request_names_its_type_or_relation(backend, options, message):
    graph, request = PAPERS.graph(backend), {"seeds": {"paper": [0]}, "fanouts": [2]} | options
    if "weights" in options:
        request["weights"] = {WRITES: backend.data(options["weights"][WRITES])}
    with pytest.raises(gb.Error, match=message):
        graph.sample(**request)
    assert listed(graph.sample({"paper": [2]}, [-1]).n_id["author"]) == [1]


def test_a_damaged_relation_is_named(backend):
    good, bad = backend.graph([0, 1], [0]), backend.graph([0, 1], [7], validate=False)
    graph = gb.TypedGraph({("a", "good", "a"): good, ("b", "bad", "a"): bad})
    with pytest.raises(gb.IdError, match=r"'bad', 'a'\): indices\[0\] = 7 is outside"):
        graph.sample({"a": [0]}, [1])
    with pytest.raises(gb.IdError, match=r"'bad', 'a'\): indices\[0\] = 7 is outside"):
        graph.subgraph({"a": [0]})
    with pytest.raises(gb.ArgumentError, match=r"type 'b': nodes\[1\] = 0 repeats"):
        graph.subgraph({"b": [0, 0]})
    with pytest.raises(gb.IdError, match=r"type 'b': nodes\[0\] = 1 is outside"):
        graph.subgraph({"b": [1]})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda g: gb.TypedGraph({"cites": g[CITES]}), "a relation is three strings"),
        (lambda g: gb.TypedGraph({CITES: ([0], [0])}), "not a Graph: see TypedGraph.from_edges"),
        (
            lambda g: gb.TypedGraph({CITES: g[WRITES]}),
            "cites.*has 4 destinations, but type 'paper'",
        ),
        (lambda g: gb.TypedGraph({CITES: g[CITES]}, num_nodes={"paper": 5}), "4 sources, but.* 5"),
        (lambda g: gb.TypedGraph({}), "0 types"),
        (lambda g: gb.TypedGraph.from_edges({CITES: np.zeros((3, 2), int)}), r"cites.*\(3, 2\)"),
        (lambda g: gb.TypedGraph.from_edges({CITES: ([0], [0, 1])}), "cites.*dst has 2 rows"),
        (lambda g: gb.TypedGraph.from_edges(PAPERS.edges, num_nodes={"author": 2}), "writes.*src"),
        (lambda g: g[CITES].sample({"paper": [0]}, [1]), "the graph has no types"),
    ],
)
def test_a_bad_graph_names_its_relation(make, message):
    with pytest.raises(gb.Error, match=message):
        make(PAPERS.graph())
