import datetime
import pickle
import time

import numpy as np
import pytest

import gbcore as gb
from conftest import EXAMPLE, EXAMPLE_EDGE_IDS, assert_same, skewed_csc, to_numpy
from typed_reference import World, assert_rates, listed

LEAST, MOST = -(2**63), 2**63 - 1


def star(backend, times):
    """Node 0 has an edge of each time, from node 1."""
    graph = backend.graph([0, len(times), len(times)], np.ones(len(times), np.int32))
    return graph.with_time(edge_time=times)


def times_seen(backend, times, now, fanout=-1, **options):
    sample = star(backend, times).sample(backend.ids([0]), [fanout], time=[now], **options)
    return [times[edge] for edge in listed(sample.e_id)]


def test_the_example(backend):
    graph = backend.graph(*EXAMPLE, edge_ids=EXAMPLE_EDGE_IDS)
    t = graph.with_time(edge_time=backend.data([5, 2, 4, 4, 6, 1]))
    seeds, now = backend.ids([0, 0]), backend.ids([5, 4])
    s = t.sample(seeds, [-1, -1], time=now)
    assert_same(s.n_id, [0, 0, 1, 3, 1, 2, 2])
    assert_same(s.batch, [0, 1, 0, 0, 1, 0, 1])
    assert_same(s.edge_index, [[2, 3, 4, 0, 5, 1, 6], [0, 0, 1, 2, 2, 4, 4]])
    assert_same(s.e_id, [1, 0, 1, 2, 3, 2, 3])
    s = pickle.loads(pickle.dumps(t)).sample(seeds, [1, 1], time=now, method="last")
    assert_same(s.n_id, [0, 0, 3, 1, 2])
    assert_same(s.batch, [0, 1, 0, 1, 1])
    assert_same(s.edge_index, [[2, 3, 4], [0, 1, 3]])
    assert_same(s.e_id, [0, 1, 3])
    assert (t.timed, graph.timed) == (True, False)


@pytest.mark.parametrize(
    ("times", "now", "options", "wanted"),
    [
        ([2], 1, {}, []),
        ([1, 9, 2, 3], 5, {}, [1, 2, 3]),
        ([1, 3, 5], 5, {"window": 2}, [3, 5]),
        ([1, 3, 5], 5, {"window": 2, "strict": True}, [3]),
        ([1, 3, 5], 5, {"window": 0}, [5]),
        (list(range(1, 101)), 10, {"fanout": 2, "method": "last"}, [9, 10]),
        (list(range(500)), 400, {"fanout": 40, "method": "last"}, list(range(361, 401))),
        (list(range(500)), 400, {"fanout": 3, "method": "last", "exclude": [399]}, [397, 398, 400]),
        (
            list(range(500)),
            400,
            {"fanout": 2, "method": "last", "exclude": range(1, 400)},
            [0, 400],
        ),
        ([-5, -3], -4, {}, [-5]),
        (
            [1700000000123456789, 1700000000123456790],
            1700000000123456789,
            {},
            [1700000000123456789],
        ),
        ([LEAST, -1, 0, MOST], MOST, {}, [LEAST, -1, 0, MOST]),
        ([LEAST, -1, 0, MOST], MOST, {"window": MOST}, [0, MOST]),
        ([LEAST, -1, 0, MOST], LEAST, {"window": MOST}, [LEAST]),
        ([LEAST, -1, 0, MOST], LEAST, {"strict": True}, []),
    ],
)
def test_what_a_seed_sees(backend, times, now, options, wanted):
    assert times_seen(backend, times, now, **options) == wanted


def test_every_hop_compares_with_the_seed_s_time(backend):
    path = backend.graph([0, 1, 2, 3, 3], [1, 2, 3]).with_time(edge_time=[1, 4, 6])
    s = path.sample(backend.ids([0, 0, 0]), [1, 1, 1], time=[0, 5, 9])
    assert listed(s.e_id) == [0, 0, 1, 1, 2]
    assert listed(s.batch) == [0, 1, 2, 1, 2, 1, 2, 2]


def test_an_edge_is_no_earlier_than_its_source_and_a_seed_has_its_node_s_time(backend):
    graph = backend.graph([0, 3, 3, 3, 3], [1, 2, 3])
    t = graph.with_time(node_time=backend.data([5, 9, 1, 1]), edge_time=[0, 7, 2])
    assert listed(t.csc_time) == [2, 7, 9]
    assert listed(t.sample(backend.ids([0]), [-1]).n_id) == [0, 3]
    assert listed(t.sample(backend.ids([0]), [-1], time=8).n_id) == [0, 3, 2]


def test_a_bipartite_graph_takes_times_on_its_edges(backend):
    graph = backend.graph([0, 2, 3], [4, 0, 1], num_src=5)
    s = graph.with_time(edge_time=[9, 1, 1]).sample(backend.ids([0, 1]), [-1], time=5)
    assert (listed(s.n_id), listed(s.edge_index)) == ([0, 1, 0, 1], [[2, 3], [0, 1]])


@pytest.mark.parametrize("with_ids", [False, True])
def test_columns_are_ordered_by_time_and_then_id(backend, rng, with_ids):
    indptr, indices = skewed_csc(rng, 1500)
    ids = rng.permutation(len(indices)) if with_ids else np.arange(len(indices))
    by_id = rng.integers(-20, 20, len(ids)) << 40
    t = backend.graph(indptr, indices, **{"edge_ids": ids} if with_ids else {})
    t = t.with_time(edge_time=by_id)
    order = np.lexsort((ids, by_id[ids], gb.indptr_to_coo(indptr)))
    assert_same(t.edge_ids, ids[order])
    assert_same(t.indices, indices[order])
    assert_same(t.csc_time, by_id[ids[order]])
    assert_same(t.in_csc_order(by_id), t.csc_time)


def test_columns_in_order_are_borrowed_also_from_a_file(tmp_path):
    np.save(tmp_path / "indices.npy", EXAMPLE[1])
    graph = gb.Graph(EXAMPLE[0], np.load(tmp_path / "indices.npy", mmap_mode="r"))
    t = graph.with_time(edge_time=[3, 3, 1, 2, 0, -1])
    assert t.indices is graph.indices
    assert t.edge_ids is None
    assert listed(t.sample([1], [-1], time=1).n_id) == [1, 0]
    ties = gb.Graph([0, 2], [0, 0], edge_ids=[1, 0]).with_time(edge_time=[4, 4])
    assert listed(ties.edge_ids) == [0, 1]


@pytest.mark.parametrize(
    "options",
    [{}, {"replace": True}, {"fanout": 40}, {"exclude": range(30, 40)}, {"weights": True}],
    ids=str,
)
def test_draws_are_even_among_the_edges_seen(backend, options):
    options, rates = dict(options), np.zeros(200)
    t, fanout = star(backend, np.arange(200)[::-1]), options.pop("fanout", 1)
    rates[20:121] = 1
    rates[list(options.get("exclude", []))] = 0
    if "weights" in options:
        options["weights"] = t.in_csc_order(np.arange(200.0) % 3)
        rates *= np.arange(200) % 3
    seeds = backend.ids(np.zeros(5000 // fanout, np.int64))
    s = t.sample(seeds, [fanout], time=179, window=100, seed=0, **options)
    assert_rates(np.bincount(to_numpy(s.e_id), minlength=200), rates)


@pytest.mark.parametrize("method", ["uniform", "last"])
def test_a_long_history_costs_little_more_than_a_short_one(method):
    def seconds(degree):
        t = gb.Graph([0, degree, degree], np.ones(degree, np.int32))
        t = t.with_time(edge_time=np.arange(degree))
        runs = []
        for _ in range(5):
            began = time.process_time()
            t.sample(np.zeros(5000, np.int64), [5], time=degree // 2, method=method)
            runs.append(time.process_time() - began)
        return min(runs)

    assert seconds(2_000_000) < 20 * seconds(200)


def test_dates_in_any_units_are_compared_exactly():
    days = np.array(["1950-05-13", "2020-01-01", "2020-01-02"], "datetime64[D]")
    born = np.array(["1900-01-01", "1949-01-01T00:00:01"], "datetime64[s]")
    t = gb.Graph([0, 3, 3], [1, 1, 1]).with_time(node_time=born, edge_time=days)
    assert t.time_unit == pickle.loads(pickle.dumps(t)).time_unit == "s"

    def seen(now, **options):
        return listed(t.sample([0], [-1], time=now, **options).e_id)

    assert seen(np.array(["2020-01-01"], "datetime64[ns]")) == [0, 1]
    assert seen(np.datetime64("2020-01"), strict=True) == [0]
    assert seen(datetime.date(2020, 1, 2), window=datetime.timedelta(days=1)) == [1, 2]
    assert seen(datetime.date(2020, 1, 2), window=np.timedelta64(86_399_999, "ms")) == [2]
    assert seen(0) == [0]
    with pytest.raises(gb.ArgumentError, match=r"cannot be held in the graph's unit"):
        seen(np.datetime64("2020-01-01T00:00:00.5"))
    with pytest.raises(gb.ArgumentError, match="no fixed length"):
        seen(0, window=np.timedelta64(1, "M"))


DATES = np.arange(6).astype("datetime64[D]")


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ({}, "needs node_time, edge_time or both"),
        ({"edge_time": np.arange(6.0)}, "edge_time is float64, but times must be"),
        ({"edge_time": list("abcdef")}, "edge_time is <U1"),
        ({"edge_time": np.arange(7)}, "edge_time has 7 rows, but the graph has 6 edges"),
        ({"edge_time": np.zeros((6, 1), int)}, "must have one axis"),
        ({"node_time": np.arange(5)}, "node_time has 5 rows, but the graph has 6 nodes"),
        ({"node_time": np.full(6, 2**63, np.uint64)}, "too large"),
        ({"node_time": np.where(np.arange(6) == 4, np.datetime64("NaT"), DATES)}, r"\[4\] is NaT"),
        ({"node_time": DATES, "edge_time": np.arange(6)}, "cannot be compared"),
        ({"node_time": DATES + 10**6, "edge_time": DATES.astype("M8[ns]")}, "cannot be held"),
    ],
)
def test_bad_times_are_refused(times, message):
    with pytest.raises(gb.ArgumentError, match=message):
        gb.Graph(*EXAMPLE).with_time(**times)


@pytest.mark.parametrize(
    ("timed", "options", "message"),
    [
        (False, {"time": [1]}, "time needs a graph with times"),
        (False, {"strict": True}, "strict needs a graph with times"),
        (False, {"window": 0}, "window needs a graph with times"),
        (False, {"method": "last"}, "needs a graph with times"),
        (True, {}, "the seeds have no time"),
        (True, {"time": [1, 2]}, "has 2 rows, but needs 1"),
        (True, {"time": [1.5]}, "time is float64"),
        (True, {"time": DATES[:1]}, "the graph's times are not"),
        (True, {"time": 1, "window": -1}, "window = -1"),
        (True, {"time": 1, "method": "last", "replace": True}, "with replacement"),
    ],
)
def test_bad_requests_are_refused(timed, options, message):
    graph = gb.Graph(*EXAMPLE)
    with pytest.raises(gb.ArgumentError, match=message):
        (graph.with_time(edge_time=np.arange(6)) if timed else graph).sample([0], [1], **options)


def test_errors_about_times_name_the_type_or_relation(rng):
    world = World.random(rng, timed=True)
    graph, relation = world.graph(), next(iter(world.edges))
    with pytest.raises(gb.ArgumentError, match="type 't0': the graph is timed, but the seeds have"):
        graph.sample({"t1": [0], "t0": [0]}, [1])
    with pytest.raises(gb.ArgumentError, match=r"node_time\['t2'\] is float32"):
        graph.with_time(node_time={"t2": np.zeros(world.counts["t2"], np.float32)})
    with pytest.raises(gb.ArgumentError, match=r"node_time\['t2'\] has 99 rows"):
        graph.with_time(node_time={"t2": np.arange(99)})
    with pytest.raises(gb.ArgumentError, match=r"'r0'.*edge_time has 999 rows"):
        graph.with_time(edge_time={relation: np.arange(999)})
    with pytest.raises(gb.ArgumentError, match="its sources have times"):
        gb.TypedGraph({("a", "r", "a"): gb.Graph(*EXAMPLE)}, node_time={"a": np.arange(6)})


def test_times_that_fall_within_a_column_are_refused(backend):
    arrays = map(backend.data, EXAMPLE)
    with pytest.raises(gb.ArgumentError, match=r"csc_times\[3\] = 0 is before the 1"):
        gb.Graph(*arrays, csc_time=backend.data([5, 5, 1, 0, 0, 0]))


def test_a_reverse_without_times_is_warned_of():
    buys, back = ("user", "buys", "item"), ("item", "rev_buys", "user")
    graph = gb.TypedGraph.from_edges({buys: ([0], [0]), back: ([0], [0])})
    with pytest.warns(UserWarning, match="rev_buys.* shows edges from the future"):
        graph.with_time(edge_time={buys: [100]})
