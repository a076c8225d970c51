"""Past 2^31 edges and 4 GiB. Each test needs up to 20 GB of memory and 5 GB of disk."""

import numpy as np
import pytest

import gbcore as gb
from conftest import assert_same, need_gpu, to_numpy

pytestmark = pytest.mark.slow

EDGES = 2**31 + 2**20
WIDTH = 256
ROWS = 2**32 // WIDTH + 5000


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        need_gpu()
    yield request.param
    gb.release_scratch()


def on(device, array):
    return gb.to_device(np.asarray(array), device)


def last(array, count):
    return to_numpy(gb.gather(array, np.arange(array.shape[0] - count, array.shape[0])))


def test_graph(device, rng):
    """Node 0 has the first 2^31 edges, all from itself. The others' lie beyond."""
    nodes = 1025
    indptr = np.concatenate([[0], 2**31 + 1024 * np.arange(nodes)])
    indices = np.zeros(EDGES, np.int32)
    indices[2**31 :] = tail = rng.integers(1, nodes, 2**20)
    graph = gb.Graph(on(device, indptr), on(device, indices))
    small = gb.Graph(np.maximum(indptr - 2**31, 0), tail)
    chosen = rng.permutation(nodes - 1)[:300] + 1
    for name in ("index_select", "subgraph"):
        got = getattr(graph, name)(on(device, chosen), edge_ids=True)
        wanted = getattr(small, name)(chosen, edge_ids=True)
        assert_same(got.indices, wanted.indices)
        assert_same(got.edge_ids, wanted.edge_ids + 2**31)
    for options in ({}, {"method": "labor"}, {"replace": True}):
        got = graph.sample(on(device, chosen), [5, 5], seed=1, **options)
        wanted = small.sample(chosen, [5, 5], seed=1, **options)
        assert_same(got.n_id, wanted.n_id)
        assert_same(got.e_id, wanted.e_id + 2**31)

    everything = graph.index_select(on(device, np.arange(nodes)), output_size=EDGES)
    assert_same(everything.indptr, indptr)
    assert_same(last(everything.indices, 2**20), tail)
    del everything
    loops = graph.subgraph(on(device, [1, 2]))
    assert_same(loops.indptr, small.subgraph([1, 2]).indptr)
    drawn = to_numpy(graph.sample(on(device, [0]), [1000], seed=1).e_id)
    assert len(set(drawn)) == 1000
    assert 2**30 < drawn.max() < 2**31


@pytest.fixture
def table(rng):
    """Zeros, but for the first rows and those around and past 4 GiB. Also returns their ids."""
    rows = np.zeros((ROWS, WIDTH), np.uint8)
    marked = np.concatenate([np.arange(5000), np.arange(ROWS - 10_000, ROWS)])
    rows[marked] = rng.integers(0, 256, (len(marked), WIDTH))
    return rows, rng.permutation(marked)


def test_table_and_file(device, table, tmp_path):
    rows, ids = table
    assert_same(gb.gather(on(device, rows), on(device, ids)), rows[ids])
    gb.save_aligned(path := tmp_path / "x.npy", rows)
    for options in ({}, {"direct": True}, {"engine": "pread"}, {"engine": "mmap"}):
        assert_same(gb.open_features(path, **options)[on(device, ids)], rows[ids])
    everything = gb.open_features(path)[on(device, np.arange(ROWS))]
    assert_same(last(everything, 10_000), rows[-10_000:])
    found = gb.knn(gb.open_features(path), on(device, rows[ids[:8]]), 1)[1]
    assert_same(found, ids[:8, None])
    path.unlink()


def test_indexes(device, table, tmp_path):
    rows, ids = table
    data, queries, wanted = on(device, rows), on(device, rows[ids[:8]]), ids[:8, None]
    assert_same(gb.FlatIndex(data).search(queries, 1)[1], wanted)
    gb.IVFFlatIndex(data, 2).save(path := tmp_path / "index.gbi")
    assert path.stat().st_size > 2**32
    assert_same(gb.load_index(path, device=device).search(queries, 1)[1], wanted)
    path.unlink()
