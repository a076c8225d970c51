import time

import numpy as np
import pytest
from scipy.stats import chisquare

import gbcore as gb
from conftest import EXAMPLE, EXAMPLE_EDGE_IDS, assert_same, skewed_csc, to_numpy

BIASES = [(1, 1), (0.5, 2), (4, 0.25), (1e-9, 1), (1e9, 1e9), (1e9, 1), (1e3, 2e3), (1, 1e-9)]


def chances(indptr, indices, weights, before, node, p, q):
    """Of each edge in the node's column."""
    own = slice(indptr[node], indptr[node + 1])
    near = np.isin(indices[own], indices[indptr[before] : indptr[before + 1]])
    shares = weights[own] * np.where(indices[own] == before, 1 / p, np.where(near, 1, 1 / q))
    return shares / shares.sum()


def assert_drawn_with(found, chances):
    likely = chances * found.sum() >= 5
    assert found[chances < 1e-7].sum() == 0
    rest = [found[~likely].sum()], [chances[~likely].sum() * found.sum()]
    assert rest[0][0] <= 12 + 3 * rest[1][0]
    if likely.sum() > 1:
        wanted = chances[likely] / chances[likely].sum() * found[likely].sum()
        assert chisquare(found[likely], wanted).pvalue > 1e-5


@pytest.mark.parametrize(("p", "q"), BIASES)
@pytest.mark.parametrize("weighted", [False, True])
def test_steps_are_edges_at_node2vecs_rates(backend, rng, p, q, weighted):
    """Unsorted columns with loops and parallel edges, and wide ones that tries seldom settle."""
    indptr = np.cumsum([0, 5, 70, 4, 9, 200, *[3] * 95])
    indices = rng.integers(0, 100, indptr[-1])
    indices[:5], indices[[20, 50, 76, 100]] = [1, 4, 2, 3, 1], 0
    weights = rng.integers(0, 4, len(indices)) * 1.0 if weighted else np.ones(len(indices))
    weights[[0, 1, 2, 3, 20, 76, 80]] = 1
    options = {"p": p, "q": q, "seed": 1, "edge_ids": True}
    nodes, edges = backend.graph(indptr, indices).random_walk(
        backend.ids(np.zeros(40_000, np.int32)),
        2,
        weights=backend.data(weights) if weighted else None,
        **options,
    )
    nodes, edges = to_numpy(nodes), to_numpy(edges)
    assert_same(nodes[:, 1:], indices[edges])
    assert_drawn_with(np.bincount(edges[:, 0], minlength=5), weights[:5] / weights[:5].sum())
    for node in (1, 2, 3, 4):
        taken = edges[nodes[:, 1] == node, 1] - indptr[node]
        wanted = chances(indptr, indices, weights, 0, node, p, q)
        assert_drawn_with(np.bincount(taken, minlength=len(wanted)), wanted)
    on_cpu = gb.Graph(indptr, indices).random_walk(
        nodes[:, 0], 2, weights=weights if weighted else None, **options
    )
    assert_same(edges, on_cpu[1])


@pytest.mark.parametrize("p", [1, 2])
def test_a_walk_stays_at_a_dead_end(backend, p):
    graph = backend.graph(*EXAMPLE, edge_ids=np.array(EXAMPLE_EDGE_IDS))
    nodes, edges = graph.random_walk(backend.ids([3, 5]), 3, p=p, edge_ids=True)
    backend.check_result(nodes)
    assert_same(nodes, [[3, 4, 4, 4], [5, 5, 5, 5]])
    assert_same(edges, [[4, -1, -1], [-1, -1, -1]])
    assert_same(
        graph.random_walk(backend.ids([0]), 2, weights=backend.data(np.zeros(6))), [[0] * 3]
    )
    assert_same(graph.random_walk(backend.ids([0, 1]), 0, p=p), [[0], [1]])


def test_a_seed_repeats_the_walks_at_any_thread_count(rng):
    graph, starts = gb.Graph(*skewed_csc(rng)), np.arange(3000)
    first = graph.random_walk(starts, 9, q=2, seed=5)
    try:
        gb.set_num_threads(1)
        assert_same(graph.random_walk(starts, 9, q=2, seed=5), first)
    finally:
        gb.set_num_threads(0)
    assert (graph.random_walk(starts, 9, q=2) != first).any()


def test_a_store_of_weights_is_read_by_edge_id(tmp_path):
    gb.save_aligned(tmp_path / "w.npy", np.array([0, 5, 7], np.float32))
    graph, store = gb.Graph.from_edges([1, 2, 0], [2, 0, 2]), gb.open_features(tmp_path / "w.npy")
    assert_same(graph.random_walk([2] * 20, 3, q=3, weights=store), [[2, 0, 2, 0]] * 20)


@pytest.mark.parametrize(("p", "q"), [(1e-50, 1), (1, 1e50), (1e50, 1e-50)])
def test_a_hub_and_an_extreme_bias_cost_a_step_little(rng, p, q):
    leaves = rng.permutation(np.arange(1, 300_000))
    star = gb.Graph.from_edges(np.r_[leaves, 0 * leaves], np.r_[0 * leaves, leaves])
    start = time.process_time()
    walks = star.random_walk(leaves[:5000], 20, p=p, q=q, weights=np.ones(star.num_edges))
    assert time.process_time() - start < 5  # Reading the hub for each step would take a minute.
    assert not walks[:, 1::2].any()
    assert (walks[:, 2::2] == walks[:, :-2:2]).mean() == (p < q)


def test_bad_input_is_named(backend):
    graph, starts = backend.graph(*EXAMPLE), backend.ids([0])
    for options, message in [
        ({"p": 0}, "p = 0, but must be a positive number"),
        ({"q": np.nan}, "q = nan"),
        ({"q": np.inf}, "outside 1e-100 to 1e100"),
        ({"weights": backend.data([1.0, 1, -1, 1, 1, 1])}, r"weights\[2\] = -1"),
        ({"weights": backend.data(np.ones(5))}, "weights has 5 rows"),
    ]:
        with pytest.raises(gb.ArgumentError, match=message):
            graph.random_walk(starts, 2, **options)
    with pytest.raises(gb.IdError, match=r"starts\[1\] = 6"):
        graph.random_walk(backend.ids([0, 6]), 2)
    with pytest.raises(gb.ArgumentError, match="bipartite"):
        backend.graph(*EXAMPLE, num_src=9).random_walk(starts, 2)
    with pytest.raises(gb.IdError, match=r"indices\[0\] = 9"):
        backend.graph([0, 1], [9], validate=False).random_walk(starts, 2)
