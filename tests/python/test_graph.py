import os
import pickle
import subprocess
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse

import gbcore as gb
from conftest import EXAMPLE, EXAMPLE_EDGE_IDS, ROOT, assert_same, skewed_csc, to_numpy


def as_scipy(indptr, indices):
    """Each entry holds its CSC position plus one."""
    nodes = len(indptr) - 1
    return scipy.sparse.csc_array((np.arange(len(indices)) + 1, indices, indptr), (nodes, nodes))


def check_select(result, indptr, indices, nodes):
    wanted = as_scipy(indptr, indices)[:, nodes]
    assert_same(result.indptr, wanted.indptr)
    assert_same(result.indices, wanted.indices)
    assert_same(result.edge_ids, wanted.data - 1)


def check_subgraph(result, indptr, indices, nodes):
    wanted = as_scipy(indptr, indices)[:, nodes][nodes, :].tocoo()
    order = np.lexsort((wanted.data, wanted.col))
    assert_same(result.indices, wanted.row[order])
    assert_same(result.edge_ids, wanted.data[order] - 1)
    assert_same(gb.indptr_to_coo(result.indptr), wanted.col[order])


def test_example_graph(backend):
    g = backend.graph(*EXAMPLE, edge_ids=EXAMPLE_EDGE_IDS)
    selected = g.index_select(backend.ids([1, 5, 0, 1]))
    assert_same(selected.indptr, [0, 2, 2, 4, 6])
    assert_same(selected.indices, [0, 2, 3, 1, 0, 2])
    assert (selected.edge_ids, selected.edge_data) == (None, ())
    induced = g.subgraph(backend.ids([1, 3, 0]), edge_ids=True)
    assert_same(induced.indptr, [0, 1, 1, 3])
    assert_same(induced.indices, [2, 1, 0])
    assert_same(induced.edge_ids, [2, 0, 1])
    assert_same(g.in_degrees(backend.ids([5, 0])), [0, 2])
    assert_same(g.in_degrees(), [2, 2, 1, 1, 0, 0])
    assert (g.num_nodes, g.num_src, g.num_edges) == (6, 6, 6)
    for result in (selected.indptr, selected.indices, induced.edge_ids):
        backend.check_result(result)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_select_matches_scipy(backend, rng, dtype):
    indptr, indices = skewed_csc(rng, dtype=dtype)
    g = backend.graph(indptr, indices)
    payloads = [rng.random(len(indices)), rng.random((len(indices), 2, 2)).astype(np.float32)]
    placed = [backend.data(payload) for payload in payloads]
    # The hub makes a guessed size too small, and the next one far too large.
    for nodes in ([], [0] * 50, [7] * 50, [1] * 50, rng.integers(0, 3000, 9000)):
        nodes = np.asarray(nodes, np.int32)
        result = g.index_select(backend.ids(nodes), edge_data=placed, edge_ids=True)
        check_select(result, indptr, indices, nodes)
        for got, payload in zip(result.edge_data, payloads, strict=True):
            assert_same(got, payload[to_numpy(result.edge_ids)])
        dtypes = [to_numpy(a).dtype for a in (result.indptr, result.indices, result.edge_ids)]
        assert dtypes == [np.int64, dtype, np.int64]


@pytest.mark.parametrize("count", [0, 1, 500, 3000])
def test_subgraph_matches_scipy(backend, rng, count):
    indptr, indices = skewed_csc(rng)
    nodes = rng.permutation(3000)[:count]
    result = backend.graph(indptr, indices).subgraph(backend.ids(nodes), edge_ids=True)
    check_subgraph(result, indptr, indices, nodes)


@pytest.mark.parametrize("name", ["cora", "tolokers"])
def test_main_job_on_real_graphs(backend, rng, real_data, name):
    folder = real_data / name
    indptr, indices = np.load(folder / "indptr.npy"), np.load(folder / "indices.npy")
    g = backend.graph(indptr, indices)
    seeds = rng.integers(0, g.num_nodes, 200)
    around = g.index_select(backend.ids(seeds), edge_ids=True)
    check_select(around, indptr, indices, seeds)
    nodes = rng.permutation(np.union1d(seeds, to_numpy(around.indices)))
    check_subgraph(g.subgraph(backend.ids(nodes), edge_ids=True), indptr, indices, nodes)
    rows = gb.open_features(folder / "features.npy", direct=True)[backend.ids(nodes)]
    assert_same(rows, np.load(folder / "features.npy")[nodes])


def test_demo_checks_a_real_graph(real_data):
    demo = os.path.join(os.environ.get("GBCORE_BUILD", ROOT / "build"), "examples/demo")
    printed = subprocess.check_output([demo, real_data / "cora"], text=True)
    assert printed.count("results checked") == (3 if gb.cuda_available() else 1)


def test_from_edges_is_stable(backend, rng):
    src, dst = rng.integers(0, 500, (2, 20000), dtype=np.int32)
    g = gb.Graph.from_edges(backend.ids(src), backend.ids(dst))
    order = np.argsort(dst, kind="stable")
    assert_same(g.edge_ids, order)
    assert_same(g.indices, src[order])
    assert_same(g.in_degrees(), np.bincount(dst))
    backend.check_result(g.indices)


def test_from_edges_counts_nodes():
    assert gb.Graph.from_edges([0], [1], num_nodes=3).subgraph([2]).indptr.tolist() == [0, 0]
    assert gb.Graph.from_edges([4], [1]).num_nodes == 5
    assert gb.Graph.from_edges([], []).num_nodes == 0
    with pytest.raises(IndexError, match=r"dst\[0\] = 3"):
        gb.Graph.from_edges([0], [3], num_nodes=3)
    with pytest.raises(IndexError, match=r"src\[0\] = -2"):
        gb.Graph.from_edges([-2], [0])


def test_indptr_to_coo_with_labels(backend):
    indptr = backend.ids([0, 2, 2, 3])
    assert_same(gb.indptr_to_coo(indptr, labels=backend.ids([7, 8, 9])), [7, 7, 9])


def test_rectangular_graph(backend):
    g = backend.graph([0, 1, 3], [9, 0, 4], num_src=10)
    assert_same(g.index_select(backend.ids([1, 0])).indices, [0, 4, 9])
    with pytest.raises(IndexError, match=r"indices\[0\] = 0"):
        backend.graph([0, 1], [0], num_src=0)


def test_bad_input_raises_and_leaves_the_graph_usable(backend):
    g = backend.graph(*EXAMPLE)
    for operation in (g.index_select, g.subgraph, g.in_degrees):
        for bad in (6, -1):
            with pytest.raises(gb.IdError, match=rf"nodes\[1\] = {bad} is outside"):
                operation(backend.ids([0, bad]))
        with pytest.raises(ValueError, match="float64, not int32 or int64"):
            operation(backend.ids([0.0]))
        with pytest.raises(ValueError, match="one axis"):
            operation(backend.ids([[0, 1]]))
    with pytest.raises(ValueError, match="repeats node 0"):
        g.subgraph(backend.ids([0, 0, 1]))
    with pytest.raises(ValueError, match="one per edge"):
        g.index_select(backend.ids([0]), edge_data=[backend.data([1.0])])
    for wrong_size in (1, 3):
        with pytest.raises(ValueError, match="the result has 2 edges"):
            g.index_select(backend.ids([0]), output_size=wrong_size)
    with pytest.raises(ValueError, match="must not fall"):
        backend.graph([0, 2, 1, 2], [0, 0])
    assert_same(g.index_select(backend.ids([0]), output_size=2).indices, [3, 1])


def test_graph_pickles(backend):
    g = backend.graph(*EXAMPLE, edge_ids=EXAMPLE_EDGE_IDS)
    copy = pickle.loads(pickle.dumps(g))
    assert repr(copy) == repr(g)
    assert_same(copy.index_select(backend.ids([3]), edge_ids=True).edge_ids, [4])
    assert_same(copy.to("cpu").indices, EXAMPLE[1])


def test_mapped_graph_pickles_by_path(tmp_path, rng):
    arrays = skewed_csc(rng)
    for i, array in enumerate(arrays):
        gb.save_aligned(tmp_path / f"{i}.npy", array)
    g = gb.Graph(*(np.load(tmp_path / f"{i}.npy", mmap_mode="r") for i in range(2)))
    pickled = pickle.dumps(g)
    assert len(pickled) < 1000
    assert_same(pickle.loads(pickled).indices, arrays[1])


def test_threads_share_a_graph(backend, rng):
    indptr, indices = skewed_csc(rng)
    g = backend.graph(indptr, indices)
    requests = [rng.permutation(3000)[: 100 * i] for i in range(24)]
    with ThreadPoolExecutor(6) as pool:
        results = pool.map(lambda n: g.subgraph(backend.ids(n), edge_ids=True), requests)
    for result, nodes in zip(results, requests, strict=True):
        check_subgraph(result, indptr, indices, nodes)


def test_a_small_result_of_a_graph_of_hubs_takes_little_memory():
    edges = 2**28
    g = gb.Graph([0, 3, 3, edges], np.zeros(edges, np.int32), validate=False)  # never touched
    tracemalloc.start()
    try:
        assert len(g.index_select([0], edge_ids=True).indices) == 3
        assert len(g.subgraph([0], edge_ids=True).indices) == 3
        assert len(g.sample([0], [-1]).e_id) == 3
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()
