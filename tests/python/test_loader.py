import gc
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gbcore as gb
from conftest import assert_same, need_gpu, skewed_csc, to_numpy


@pytest.fixture
def csc(rng):
    return skewed_csc(rng)


@pytest.fixture
def table(rng):
    return rng.random((3000, 4, 3), np.float32)


@pytest.fixture
def path(tmp_path, table):
    gb.save_aligned(tmp_path / "x.npy", table)
    return tmp_path / "x.npy"


def input_ids(loader):
    return np.concatenate([to_numpy(batch.input_id) for batch in loader])


def test_an_epoch_has_each_seed_once_with_its_features(backend, rng, csc, table, path):
    seeds, weights = rng.permutation(3000)[:1000], rng.random(len(csc[1]))
    features = {"disk": gb.open_features(path, cache_bytes=20000), "host": table}
    options = {"batch_size": 96, "seed": 4, "features": features | {"near": backend.data(table)}}
    loader = gb.Loader(
        backend.graph(*csc), backend.ids(seeds), [4, 3], edge_features={"w": weights}, **options
    )
    batches = list(loader)
    assert len(batches) == len(loader) == loader.stats().batches == 11
    del loader
    gc.collect()
    assert sorted(input_ids(batches)) == list(range(1000))
    on_cpu = gb.Loader(gb.Graph(*csc), seeds, [4, 3], batch_size=96, seed=4)
    for batch, wanted in zip(batches, on_cpu, strict=True):
        n_id = to_numpy(batch.n_id)
        assert_same(batch.edge_index, wanted.edge_index)
        assert_same(n_id[: batch.batch_size], seeds[to_numpy(batch.input_id)])
        assert_same(n_id[to_numpy(batch.edge_index)[0]], csc[1][to_numpy(batch.e_id)])
        assert_same(batch.edge_features["w"], weights[to_numpy(batch.e_id)])
        for rows in batch.features.values():
            assert_same(rows, table[n_id])
            backend.check_result(rows)


def test_a_held_array_stays_valid_and_its_memory_goes_back(backend, csc, table):
    g, seeds = backend.graph(*csc), backend.ids(np.arange(3000))
    loader = gb.Loader(
        g, seeds, [2], batch_size=100, features={"x": table}, shuffle=False, threads=2
    )
    kept = [batch.features["x"] for batch in loader]
    assert_same(np.concatenate([to_numpy(rows)[:100] for rows in kept]), table)
    holding = loader.stats().bytes
    del kept
    assert sum(1 for _ in loader) == 30
    assert loader.stats().bytes < holding / 3


def test_epochs_differ_and_a_run_resumes(csc):
    def make(prefetch):
        return gb.Loader(gb.Graph(*csc), range(500), [3], batch_size=64, seed=1, prefetch=prefetch)

    loader, resumed = make(1), make(5)
    first, second = list(loader), list(loader)
    assert not np.array_equal(input_ids(first), input_ids(second))
    resumed.set_epoch(1, start_batch=3)
    for got, wanted in zip(resumed, second[3:], strict=True):
        assert (got.epoch, got.number) == (1, wanted.number)
        assert_same(got.e_id, wanted.e_id)
    assert next(iter(resumed)).epoch == 2


@pytest.mark.parametrize(("drop_last", "batches", "each"), [(False, 4, 34), (True, 3, 30)])
def test_ranks_split_the_seeds_evenly(csc, drop_last, batches, each):
    options = {"batch_size": 10, "world_size": 3, "drop_last": drop_last}
    loaders = [gb.Loader(gb.Graph(*csc), range(100), [1], rank=r, **options) for r in range(3)]
    shares = [input_ids(loader) for loader in loaders]
    assert [(len(loader), len(s)) for loader, s in zip(loaders, shares, strict=True)] == [
        (batches, each)
    ] * 3
    assert len(set(np.concatenate(shares))) == min(100, 3 * each)


def test_blocks_and_induced_subgraphs(backend, csc):
    g, mask = backend.graph(*csc), backend.ids(np.arange(3000) % 100 == 3)
    (batch,) = gb.Loader(g, mask, [-1, -1], shuffle=False, layout="blocks")
    blocks = gb.Graph(*csc).sample_blocks(np.arange(3, 3000, 100), [-1, -1])
    for got, wanted in zip(batch.blocks, blocks, strict=True):
        for name in ("indptr", "indices", "edge_ids", "src_nodes"):
            assert_same(getattr(got, name), getattr(wanted, name))
    (batch,) = gb.Loader(g, mask, [5, 5], induced=True)
    wanted = gb.Graph(*csc).subgraph(to_numpy(batch.n_id), edge_ids=True)
    assert_same(batch.e_id, wanted.edge_ids)
    assert_same(batch.edge_index, [wanted.indices, gb.indptr_to_coo(wanted.indptr)])


@pytest.mark.parametrize("options", [{}, {"disjoint": True}, {"negatives_keep_sources": True}])
def test_pairs_get_negatives_and_hide_their_edges(backend, rng, options):
    src, dst = np.unique(rng.integers(0, 60, (2, 300)), axis=1)
    host = gb.Graph.from_edges(np.append(src, dst), np.append(dst, src))
    g = backend.graph(host.indptr, host.indices)
    real = set(zip(src, dst, strict=True)) | set(zip(dst, src, strict=True))
    pairs = backend.ids([src, dst])
    for batch in gb.Loader(
        g, pairs, [-1], batch_size=50, negatives=2, exclude_pairs="both", **options
    ):
        n_id, size = to_numpy(batch.n_id), batch.batch_size
        given, negative = np.split(n_id[to_numpy(batch.pairs)], [size], axis=1)
        assert_same(given, np.stack([src, dst])[:, to_numpy(batch.input_id)])
        assert negative.shape == (2, 2 * size)
        assert not real & set(zip(*negative, strict=True))
        hidden = set(zip(*given, strict=True)) | set(zip(*given[::-1], strict=True))
        ends = set(n_id[: batch.num_sampled_nodes[0]])
        sampled = set(zip(*n_id[to_numpy(batch.edge_index)], strict=True))
        assert sampled == {edge for edge in real if edge[1] in ends} - hidden
        if "negatives_keep_sources" in options:
            assert_same(negative[0], np.tile(given[0], 2))


@pytest.fixture
def _ctrl_c_enabled():
    """A background job starts with SIGINT ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.usefixtures("_ctrl_c_enabled")
def test_leaving_early_or_by_ctrl_c_stops_the_threads(csc):
    loader = gb.Loader(gb.Graph(*csc), range(3000), [50, 50], batch_size=8)
    list(loader)
    threads = len(os.listdir("/proc/self/task"))
    for _ in loader:
        break
    interrupt = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])

    def train_for_ever():
        interrupt.start()
        while True:
            for _ in loader:
                pass

    with pytest.raises(KeyboardInterrupt):
        train_for_ever()
    interrupt.join()
    gc.collect()
    time.sleep(0.05)  # A joined thread takes a moment to leave /proc.
    assert len(os.listdir("/proc/self/task")) <= threads
    assert len(input_ids(loader)) == 3000


def test_a_second_iteration_ends_the_first(csc):
    loader = gb.Loader(gb.Graph(*csc), range(100), [1], batch_size=10)
    first = iter(loader)
    next(first)
    second = iter(loader)
    next(second)
    with pytest.raises(ValueError, match="later iteration"):
        next(first)
    assert len(list(second)) == 9


TWO_THREADS = """
import threading
import numpy as np
import gbcore as gb

hub = gb.Graph([0, 1 << 14], np.zeros(1 << 14, np.int32))  # LABOR makes each batch a wait.
loader = gb.Loader(hub, np.zeros(400, np.int32), [1], batch_size=20, method="labor", prefetch=1)

def feed(seen, enough):
    try:
        for batch in loader:
            seen.append((batch.epoch, batch.number))
            if len(seen) == 3:
                enough.set()
    except gb.ArgumentError as error:
        assert "later iteration" in str(error)
    else:
        assert len(seen) == len(loader)
    finally:
        enough.set()

epochs = []
for epoch in range(0, 200, 2):
    loader.set_epoch(epoch)
    seen, enough = [], threading.Event()
    epochs.append((epoch, seen, feeder := threading.Thread(target=feed, args=(seen, enough))))
    feeder.start()
    enough.wait()
for epoch, seen, feeder in epochs:
    feeder.join()
    assert seen == [(epoch, number) for number in range(max(len(seen), 3))], seen
assert len(seen) == len(loader)
"""


def test_a_new_epoch_takes_over_from_another_threads():
    """In its own process, since the failure is a hang or an abort."""
    command = [sys.executable, "-c", TWO_THREADS]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


def test_errors_reach_the_caller(csc, table, path):
    g = gb.Graph(*csc)
    loader = gb.Loader(g, range(3000), [1], features={"x": gb.open_features(path)})
    os.truncate(path, 5000)
    with pytest.raises(OSError, match="shrank"):
        list(loader)
    with pytest.raises(ValueError, match="weights"):
        list(gb.Loader(g, [7], [1], weights=-np.ones(g.num_edges)))
    with pytest.raises(IndexError, match=r"seeds\[1\] = 3000"):
        gb.Loader(g, [0, 3000], [1])
    for options, message in [
        ({"features": {"x": table[:9]}}, "has 9 rows"),
        ({"rank": 2, "world_size": 2}, "rank = 2"),
        ({"negatives": 1}, "pairs"),
        ({"induced": True, "layout": "blocks"}, "induced"),
        ({"method": "labor", "replace": True}, "LABOR"),
    ]:
        with pytest.raises(ValueError, match=message):
            gb.Loader(g, [0], [1], **options)


def test_stats_name_a_slow_consumer(csc):
    loader = gb.Loader(gb.Graph(*csc), range(4), [1], batch_size=1)
    for _ in loader:
        time.sleep(0.1)
    stats = loader.stats()
    assert stats.bottleneck == "consume"
    assert stats.consume_seconds >= 0.4 > stats.sample_seconds > 0


def test_a_device_batch_waits_for_its_consumers_stream(csc, table):
    torch = need_gpu("torch")
    seeds, copies = torch.arange(3000), []
    options = {"batch_size": 300, "features": {"x": table}, "shuffle": False, "device": "cuda"}
    with torch.cuda.stream(torch.cuda.Stream()):
        for batch in gb.Loader(gb.Graph(*csc).pin(), seeds, [2], prefetch=1, **options):
            torch.cuda._sleep(30_000_000)
            copies.append(batch.features["x"][:300].clone())
        assert_same(torch.cat(copies), table)


def test_threads_share_small_caches(backend, rng, table, path):
    on_gpu = backend.ids_in not in ("numpy", "torch")
    store = gb.open_features(path, cache_bytes=4800, gpu_cache_bytes=2400 * on_gpu)
    store.preload(np.arange(3000))
    requests = rng.zipf(1.3, (60, 500)) % 3000
    with ThreadPoolExecutor(6) as pool:
        rows = list(pool.map(lambda ids: to_numpy(store[backend.ids(ids)]), requests))
    assert_same(np.stack(rows), table[requests])
    stats = store.stats()
    assert stats.gpu_cache_hits + stats.cache_hits + stats.cache_misses == requests.size
    assert (stats.gpu_cache_hits > 0) == on_gpu
    assert stats.cache_bytes == 4800


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"negative_src_weights": [1, -1, 0]}, r"negative_src_weights\[1\] = -1"),
        ({"negative_src_weights": [0, 0, 0]}, "sums to 0"),
        ({"negative_src_weights": [1, 1]}, "one per node"),
        ({"negative_src_weights": [1, 1, 1], "negatives": 0}, "need negatives"),
        ({"negative_src_weights": [1, 1, 1], "negatives_keep_sources": True}, "keep their sources"),
    ],
)
def test_bad_weights_for_negatives(options, message):
    with pytest.raises(gb.ArgumentError, match=message):
        gb.Loader(gb.Graph([0, 1, 1, 1], [2]), [[2], [0]], [1], **{"negatives": 1} | options)


def test_weighted_sources_still_avoid_edges():
    g = gb.Graph([0, 1, 1, 1], [2])
    (batch,) = gb.Loader(g, [[2], [0]], [1], negatives=200, negative_src_weights=[0, 0, 1])
    assert set(map(tuple, batch.n_id[batch.pairs[:, 1:]].T.tolist())) == {(2, 1), (2, 2)}
