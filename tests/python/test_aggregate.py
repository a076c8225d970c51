import numpy as np
import pytest

import gbcore as gb
from conftest import EXAMPLE, assert_same, skewed_csc, to_numpy


def reference(indptr, indices, x, reduce, weights=None):
    terms = x[indices].astype(np.float64)
    if weights is not None:
        heads = weights.reshape(len(indices), -1)
        terms = terms * np.repeat(heads, x.shape[1] // heads.shape[1], 1)
    columns = np.split(terms, indptr[1:-1])
    return np.array([getattr(own, reduce)(0) if len(own) else 0 * x[0] for own in columns])


@pytest.mark.parametrize(
    ("reduce", "wanted"),
    [("sum", [4, 2, 0, 4, 0, 0]), ("mean", [2, 1, 0, 4, 0, 0]), ("max", [3, 2, 0, 4, 0, 0])],
)
def test_the_example(backend, reduce, wanted):
    x = backend.ids(np.arange(6, dtype=np.float32))
    out = gb.aggregate(backend.graph(*EXAMPLE), x, reduce=reduce)
    backend.check_result(out)
    assert_same(out, wanted)


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
@pytest.mark.parametrize(("heads", "width"), [(0, 1), (0, 47), (1, 100), (3, 9), (2, 24), (4, 52)])
def test_values_match_float64_and_the_cpus_bits(backend, rng, reduce, heads, width):
    indptr, indices = skewed_csc(rng, 300)
    x = rng.standard_normal((300, width), np.float32)
    weights = rng.standard_normal((len(indices), heads), np.float32) if heads else None
    placed = None if weights is None else backend.ids(weights)
    got = gb.aggregate(
        backend.graph(indptr, indices), backend.ids(x), reduce=reduce, weights=placed
    )
    wanted = reference(indptr, indices, x, reduce, weights)
    np.testing.assert_allclose(to_numpy(got), wanted, rtol=1e-5, atol=1e-4)
    assert_same(got, gb.aggregate(gb.Graph(indptr, indices), x, reduce=reduce, weights=weights))


def test_a_columns_sum_does_not_depend_on_the_others_or_on_threads(rng):
    indptr, indices = skewed_csc(rng, 500)
    x = rng.standard_normal((500, 20), np.float32)
    whole = gb.aggregate(graph := gb.Graph(indptr, indices), x)
    part = graph.index_select([9, 7])
    try:
        gb.set_num_threads(1)
        alone = gb.aggregate(gb.Graph(part.indptr, part.indices, num_src=500), x)
    finally:
        gb.set_num_threads(0)
    assert_same(alone, whole[[9, 7]])


def test_float16_is_summed_in_float32_and_rounded_once(backend, rng):
    every = np.arange(1 << 16, dtype=np.uint16).view(np.float16).reshape(-1, 16)
    count = len(every)
    pairs = np.stack([np.arange(count), rng.permutation(count)], 1)
    graph = backend.graph(np.arange(count + 1) * 2, pairs.ravel())
    for reduce in ("sum", "mean"):
        with np.errstate(all="ignore"):
            wanted = getattr(every[pairs].astype(np.float32), reduce)(1).astype(np.float16)
        assert_same(gb.aggregate(graph, backend.ids(every), reduce=reduce), wanted)
    ones = backend.ids(np.ones((1, 3), np.float16))
    hub = backend.graph([0, 5000], np.zeros(5000, np.int32))
    assert_same(gb.aggregate(hub, ones), [[5000] * 3])  # A sum in float16 would stop at 2,048.


@pytest.mark.parametrize("place", [0, 127, 128, 299])
def test_nan_wins_a_maximum_wherever_it_is(backend, place):
    x = np.full((300, 9), -np.inf, np.float32)
    x[place, 4] = np.nan
    graph = backend.graph([0, 300, 300], np.arange(300), num_src=300)
    out = to_numpy(gb.aggregate(graph, backend.ids(x), reduce="max"))
    assert_same(out, [[-np.inf] * 4 + [np.nan] + [-np.inf] * 4, [0] * 9])


def test_blocks_strided_rows_and_heads_as_an_axis(rng):
    graph = gb.Graph(*skewed_csc(rng, 200))
    block = graph.sample_blocks(np.arange(30), [5, 5], seed=0)[1]
    x = rng.random((len(block.src_nodes), 5, 4), np.float32)[:, 1:4]
    weights = rng.random((len(block.indices), 3))
    flat = x.reshape(len(x), -1)
    wanted = reference(block.indptr, block.indices, flat, "sum", weights).reshape(-1, 3, 4)
    np.testing.assert_allclose(gb.aggregate(block, x, weights=weights), wanted, rtol=1e-5)
    with pytest.raises(gb.ArgumentError, match="weights has 2 heads"):
        gb.aggregate(block, x, weights=weights[:, :2])


def test_a_store_of_weights_is_read_by_edge_id(tmp_path):
    graph = gb.Graph.from_edges([1, 2, 0], [2, 0, 2])
    gb.save_aligned(tmp_path / "w.npy", np.array([0, 5, 7], np.float32))
    store, x = gb.open_features(tmp_path / "w.npy"), np.array([1, 10, 100], np.float32)
    assert_same(gb.aggregate(graph, x, weights=store), [500, 0, 7])
    (block,) = graph.sample_blocks([2], [-1])
    assert_same(gb.aggregate(block, x[block.src_nodes], weights=store), [7])


def test_empty_shapes(backend):
    none = np.zeros(0, np.int64)
    x = backend.ids(np.ones((2, 3), np.float32))
    assert_same(gb.aggregate(backend.graph([0, 0, 0], none), x, reduce="mean"), np.zeros((2, 3)))
    assert gb.aggregate(backend.graph([0], none, num_src=2), x).shape == (0, 3)
    no_width = backend.ids(np.ones((6, 0), np.float32))
    assert gb.aggregate(backend.graph(*EXAMPLE), no_width).shape == (6, 0)


def test_bad_input_is_named(backend):
    graph, x = backend.graph(*EXAMPLE), np.ones((6, 4), np.float32)
    for options, message in [
        ({"x": x[:5]}, "a row for each of the 6 sources"),
        ({"x": x.astype(np.float64)}, "x is float64, but must be float32, float16 or bfloat16"),
        ({"x": x, "weights": np.ones(5)}, r"must be \(6,\) or \(6, heads\)"),
        ({"x": x, "weights": np.ones((6, 3))}, "3 heads, which do not divide the 4 columns"),
        ({"x": x, "reduce": "min"}, "reduce = 'min'"),
    ]:
        with pytest.raises(gb.ArgumentError, match=message):
            gb.aggregate(graph, **options)
    with pytest.raises(gb.ArgumentError, match="must be a Graph or a Block"):
        gb.aggregate(gb.Graph(*EXAMPLE).sample([0], [1]), x)
    ids = np.arange(400) % 2
    ids[333] = 2
    block = gb.Block(backend.data([0, 400]), backend.data(ids), None, np.arange(2), 1, None)
    with pytest.raises(gb.IdError, match=r"indices\[333\] = 2 is outside"):
        gb.aggregate(block, backend.ids(x[:2]))
    block.indptr = backend.data([0, 300, 200])
    with pytest.raises(gb.ArgumentError, match="must not fall"):
        gb.aggregate(block, backend.ids(x[:2]))


@pytest.mark.parametrize("scale", [1, 30])
def test_softmax_matches_float64_and_the_cpus_bits(backend, rng, scale):
    indptr, indices = skewed_csc(rng, 300)
    scores = scale * rng.standard_normal((len(indices), 3), np.float32)
    scores[indptr[7] : indptr[7] + 300, 1] = -np.inf  # whole chunks of a hub
    powers = [
        np.exp(own - own.max(0)) for own in np.split(scores * np.float64(1), indptr) if len(own)
    ]
    wanted = np.concatenate([own / own.sum(0) for own in powers])
    got = gb.edge_softmax(backend.graph(indptr, indices), backend.ids(scores))
    np.testing.assert_allclose(to_numpy(got), wanted, rtol=1e-6 * (2 + scale), atol=1e-36)
    assert_same(got, gb.edge_softmax(gb.Graph(indptr, indices), scores))


def test_softmax_of_nan_and_infinities_is_as_pytorchs(backend):
    graph = backend.graph([0, 2, 4, 6, 8], np.zeros(8, np.int32))
    scores = np.array([np.nan, 1, np.inf, 1, -np.inf, -np.inf, -np.inf, 1], np.float32)
    assert_same(gb.edge_softmax(graph, backend.ids(scores)), [np.nan] * 6 + [0, 1])
