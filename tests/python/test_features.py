import gc
import multiprocessing
import os
import pickle
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gbcore as gb
from conftest import assert_same, need_gpu


@pytest.fixture
def table(rng):
    return rng.random((5000, 25, 4), np.float32)


@pytest.fixture
def path(tmp_path, table):
    np.save(tmp_path / "x.npy", table)
    return tmp_path / "x.npy"


@pytest.mark.parametrize("engine", [None, "io_uring", "pread", "mmap"])
@pytest.mark.parametrize("direct", [None, True])
def test_reads_match_numpy(backend, rng, table, path, engine, direct):
    store = gb.open_features(path, engine=engine, direct=direct)
    assert (store.shape, store.dtype, len(store)) == (table.shape, table.dtype, 5000)
    ids = rng.integers(0, 5000, 3000, dtype=np.int32)
    for rows in (store[backend.ids(ids)], store.read_async(backend.ids(ids)).wait()):
        assert_same(rows, table[ids])
        backend.check_result(rows)
    out = backend.data(np.zeros_like(table[ids]))
    assert store.read(backend.ids(ids), out=out) is out
    assert_same(out, table[ids])
    stats = store.stats()
    assert stats.rows == 9000
    assert stats.bytes >= 3 * len(set(ids)) * 400
    assert stats.engine in stats.reason
    assert stats.engine == (engine or "io_uring") or "io_uring is refused" in stats.reason


def test_indexing_forms(table, path):
    store = gb.open_features(str(path))
    assert_same(store[3], table[3])
    assert_same(store[10:2:-3], table[10:2:-3])
    assert_same(store[[]], table[:0])
    for bad in (-1, 5000, [0, 5000]):
        with pytest.raises(IndexError, match="5000 rows"):
            store[bad]
    with pytest.raises(ValueError, match="only row ids"):
        store[0, 1]


def test_read_to_another_device(table, path):
    torch = need_gpu("torch")
    store = gb.open_features(path)
    assert store.read([1], device="cuda").device == "cuda:0"
    assert store.read(torch.tensor([1]), device="cuda:0").is_cuda
    assert_same(store.read(torch.tensor([1]).cuda(), device="cpu").numpy(), table[[1]])


def test_bad_outputs_are_refused(path):
    store = gb.open_features(path)
    frozen = np.zeros((1, 25, 4), np.float32)
    frozen.flags.writeable = False
    for out, message in [
        (np.zeros((2, 25, 4), np.float32), "needs"),
        (np.zeros((1, 25, 4)), "float64"),
        (np.zeros((1, 25, 8), np.float32)[..., ::2], "contiguous"),
        (frozen, "read-only"),
        (frozen.tolist(), "must be an array"),
    ]:
        with pytest.raises(ValueError, match=message):
            store.read([0], out=out)


@pytest.mark.parametrize(
    "options",
    [{"engine": "aio"}, {"direct": "yes"}, {"threads": 0}, {"queue_depth": 2**40}, {"name": "x"}],
)
def test_bad_options_are_named(path, options):
    with pytest.raises(gb.ArgumentError, match=next(iter(options))):
        gb.open_features(path, **options)


def test_cancelled_read_raises_or_is_whole(rng, table, path):
    store = gb.open_features(path, direct=True, merge_gap=-1, threads=1, queue_depth=1)
    ids = rng.integers(0, 5000, 1000)
    pending = [store.read_async(ids) for _ in range(200)]
    with pytest.raises(TimeoutError):
        pending[-1].wait(0)
    for read in pending[1:]:
        read.cancel()
    with pytest.raises(gb.CancelledError):
        pending[-1].wait()
    assert pending[-1].done()
    del store, pending[1:]
    gc.collect()
    assert_same(pending[0].wait(60), table[ids])


def test_shrunken_file_is_an_os_error(path):
    store = gb.open_features(path)
    os.truncate(path, 5000)
    with pytest.raises(OSError, match="shrank"):
        store[4999]


def test_threads_share_a_store(rng, table, path):
    store = gb.open_features(path, direct=True)
    requests = rng.integers(0, 5000, (32, 700))
    with ThreadPoolExecutor(8) as pool:
        assert_same(np.stack(list(pool.map(store.read, requests))), table[requests])


def test_store_pickles_by_path(table, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    store = gb.open_features("x.npy", engine="pread")
    monkeypatch.chdir("/")
    assert len(pickle.dumps(store)) < 1000
    assert pickle.loads(pickle.dumps(store)).stats().engine == "pread"
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert_same(pool.apply(store.read, ([4, 2],)), table[[4, 2]])


@pytest.mark.parametrize("shape", [(7,), (7, 3, 2), (0, 3), (3, 0)])
@pytest.mark.parametrize("dtype", ["bool", "float16", "int64", "complex64"])
def test_saved_file_is_aligned_and_loads(backend, tmp_path, rng, shape, dtype):
    array = rng.integers(0, 9, shape).astype(dtype)
    gb.save_aligned(tmp_path / "x", backend.data(array))
    assert (tmp_path / "x").stat().st_size == 4096 + array.nbytes
    assert_same(np.load(tmp_path / "x"), array)
    assert np.load(tmp_path / "x").dtype == dtype


def test_save_takes_any_layout(tmp_path, table):
    for array in (table[::2], table.T, table[:, :3], table.astype(">f4")):
        gb.save_aligned(tmp_path / "x.npy", array)
        assert_same(np.load(tmp_path / "x.npy"), array)


def test_save_replaces_atomically(table, path):
    reader = gb.open_features(path)
    path.chmod(0o640)
    link = path.with_name("link.npy")
    link.symlink_to(path.name)
    gb.save_aligned(link, np.load(path, mmap_mode="r")[:2])
    assert_same(np.load(path), table[:2])
    assert_same(reader[4999], table[4999])
    assert path.stat().st_mode & 0o777 == 0o640
    assert link.is_symlink()
    with pytest.raises(ValueError, match="dtype"):
        gb.save_aligned(path, np.array(["text"]))
    with pytest.raises(FileNotFoundError, match="missing"):
        gb.save_aligned(path.parent / "missing/x.npy", table)
    assert sorted(os.listdir(path.parent)) == ["link.npy", "x.npy"]


def test_a_shared_cache_is_not_joined_once_its_file_is_written_through_a_mapping(tmp_path):
    kind = subprocess.check_output(["stat", "-fc", "%T", tmp_path], text=True).strip()
    if kind not in ("ext2/ext3", "xfs", "btrfs"):
        pytest.skip(f"{kind} may keep no time for writes through a mapping")
    rows = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, (100, 4))
    rows[:] = 1
    first = gb.open_features(tmp_path / "x.npy", cache_bytes=1600, shared_cache=True)
    assert first[[0]][0, 0] == 1
    time.sleep(0.02)
    rows[:] = 2
    assert gb.open_features(tmp_path / "x.npy", cache_bytes=1600, shared_cache=True)[[0]][0, 0] == 2


def test_an_array_or_a_store_takes_caches(backend, rng):
    table = rng.random((500, 3, 2), np.float32)
    on_gpu = {"gpu_cache_bytes": 2400} if backend.ids_in not in ("numpy", "torch") else {}
    inner = gb.open_features(backend.data(table), cache_bytes=4800)
    for store in (inner, gb.open_features(inner, cache_bytes=1200, **on_gpu)):
        assert (store.shape, store.dtype, store.stats().engine) == (
            table.shape,
            table.dtype,
            "none",
        )
        for ids in rng.integers(0, 100, (3, 300)):
            assert_same(store[backend.ids(ids)], table[ids])
        assert store.stats().cache_hits + store.stats().gpu_cache_hits > 0
    with pytest.raises(gb.ArgumentError, match="direct applies only to a file"):
        gb.open_features(table, direct=True)
    assert "less than one row" in gb.open_features(table, cache_bytes=4).stats().reason


def test_ranks_share_a_cache_of_the_whole_file_by_default(tmp_path, monkeypatch):
    np.save(tmp_path / "x.npy", table := np.ones((100, 4), np.float32))

    def is_shared(size):
        return "shared" in gb.open_features(tmp_path / "x.npy", cache_bytes=size).stats().reason

    assert not is_shared(table.nbytes)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    assert is_shared(table.nbytes)
    assert not is_shared(table.nbytes // 2)
