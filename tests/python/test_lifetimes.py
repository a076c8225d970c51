"""Ctrl-C, fork, dropped handles and exit, each while work is running."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

import gbcore as gb
from conftest import assert_same, need_gpu


@contextmanager
def signalled(handler, after, every=0):
    """A timer's signal stands in for Ctrl-C's: it needs no thread, and so no GIL."""
    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, after, every)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def assert_ctrl_c_ends(call, after=0.2):
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt), signalled(signal.default_int_handler, after):
        call()
    assert time.monotonic() - start < 10


@pytest.fixture(scope="module")
def points():
    return np.random.default_rng(0).random((1_000_000, 32), np.float32)


@pytest.fixture
def store(tmp_path):
    """Each row is its own id, many times."""
    gb.save_aligned(tmp_path / "x.npy", np.arange(4000).repeat(512).reshape(-1, 512))
    return gb.open_features(tmp_path / "x.npy", direct=True, cache_bytes=1 << 20)


HUB = gb.Graph([0, 1 << 17], np.zeros(1 << 17, np.int32))
SEEDS = np.zeros(1 << 20, np.int32)  # LABOR reads the hub's whole list for each.
LONG_CALLS = {  # Each would take minutes at least.
    "knn": lambda points: gb.knn(points, points, 5),
    "knn_graph": lambda points: gb.knn_graph(points, 5),
    "ivf": lambda points: gb.IVFFlatIndex(points, 1000, iterations=10**6),
    "sample": lambda _: HUB.sample(SEEDS, [1], method="labor"),
    "loader": lambda _: next(iter(gb.Loader(HUB, SEEDS, [1], batch_size=1 << 20, method="labor"))),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_ends_a_long_call(points, name):
    assert_ctrl_c_ends(lambda: LONG_CALLS[name](points), after=0.5)
    assert gb.knn(points, points[7:8], 1)[1] == 7


def test_ctrl_c_ends_a_long_call_on_a_gpu(points):
    need_gpu()
    assert_ctrl_c_ends(lambda: gb.IVFFlatIndex(points, 1000, iterations=10**6, device="cuda"), 1)
    assert gb.knn(gb.to_device(points, "cuda"), points[7:8], 1)[1] == 7


def test_ctrl_c_leaves_an_index_as_it_was(points):
    index = gb.IVFFlatIndex(points[:20_000], 20_000, iterations=1)
    assert_ctrl_c_ends(lambda: index.add(points), after=0.001)
    assert len(index) == 20_000
    index.add(points[-1:])
    assert index.search(points[-1:], 1)[1] == 20_000


def test_a_handler_that_returns_may_use_gbcore_and_the_call_goes_on(points):
    wanted, found = gb.knn(points, points[:500], 3), []

    def handler(*_):
        found.append(gb.knn(points[:1000], points[5:6], 1)[1].item())

    while len(found) < 3:
        with signalled(handler, 0.05, 0.05):
            got = gb.knn(points, points[:500], 3)
        assert_same(got[1], wanted[1])
    assert set(found) == {5}


def test_ctrl_c_at_any_moment_leaves_no_read_running(store):
    ids, out = np.arange(4000)[::-1].copy(), np.empty((4000, 512), np.int64)
    for delay in np.geomspace(1e-5, 1e-3, 40):

        def read_for_ever():
            while True:
                store.read_async(ids, out=out).wait()

        assert_ctrl_c_ends(read_for_ever, delay)
        out[:, 0] = -1
        time.sleep(0.005)
        assert (out[:, 0] == -1).all()


def test_fork_while_reads_are_in_flight(store, rng):
    ids, stop, wrong = rng.permutation(4000), threading.Event(), []

    def is_right(rows):
        return (rows == ids[:, None]).all()

    def read():
        while not stop.is_set():
            wrong.append(not is_right(store[ids]))

    (reader := threading.Thread(target=read)).start()
    try:
        for _ in range(10):
            pending = store.read_async(ids)
            if (child := os.fork()) == 0:
                try:
                    with pytest.raises(gb.ArgumentError, match="before a fork"):
                        pending.wait()
                    del pending
                    os._exit(int(not is_right(store.read_async(ids).wait(60))))
                finally:
                    os._exit(1)
            assert is_right(pending.wait())
            assert os.waitpid(child, 0)[1] == 0
    finally:
        stop.set()
        reader.join()
    assert wrong
    assert not any(wrong)


FORK_IN_MID_EPOCH = """
import os, sys, warnings
import numpy as np
import gbcore as gb

warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, about fork and threads
loader = gb.Loader(gb.Graph(np.arange(101), np.arange(100)), range(100), [1], batch_size=10)
numbers = []
for batch in loader:
    numbers.append(batch.number)
    if batch.number == 2:
        if os.fork() == 0:
            sys.exit()
        assert os.wait()[1] == 0
assert numbers == list(range(10))
"""


def test_a_child_forked_in_mid_epoch_exits_in_silence():
    command = [sys.executable, "-c", FORK_IN_MID_EPOCH]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


def test_work_outlives_the_handles_that_started_it(tmp_path):
    rows = np.arange(4000).repeat(512).reshape(-1, 512)
    gb.save_aligned(path := tmp_path / "x.npy", rows)
    pending = gb.open_features(path, direct=True).read_async(np.arange(4000))
    graph = gb.Graph(np.arange(4001), np.arange(4000))
    batches = iter(gb.Loader(graph, range(4000), [1], features={"x": gb.open_features(path)}))
    del graph
    path.unlink()
    first = next(batches)
    del batches
    assert_same(pending.wait(), rows)
    assert_same(first.features["x"], rows[first.n_id])


LIVE_AT_EXIT = """
import sys, threading, time
import numpy as np
import gbcore as gb

points = np.random.default_rng(0).random((200_000, 32), np.float32)
gb.save_aligned(sys.argv[1], points)
store = gb.open_features(sys.argv[1], direct=True, cache_bytes=1 << 20)
graph = gb.Graph.from_edges(np.arange(200_000), np.arange(200_000)[::-1]).to(sys.argv[2])
placed = gb.to_device(points, sys.argv[2])
index = gb.IVFFlatIndex(placed, 8)

def for_ever(call):
    while True:
        call()

def loader():
    return gb.Loader(graph, range(200_000), [5], features={"x": store}, device=sys.argv[2])

for call in (
    lambda: gb.knn(placed, points[:20_000], 5),
    lambda: index.search(points[:20_000], 5),
    lambda: store[::3],
    lambda: [None for _ in loader()],
):
    threading.Thread(target=for_ever, args=[call], daemon=True).start()
batches = iter(loader())
batch = next(batches)
time.sleep(0.3)
pending = [store.read_async(np.arange(100_000)) for _ in range(4)]

class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)

slow = SlowExit()
"""


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_exit_with_live_handles_and_running_threads(tmp_path, device):
    if device == "cuda":
        need_gpu()
    command = [sys.executable, "-c", LIVE_AT_EXIT, tmp_path / "x.npy", device]
    for _ in range(2):
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert (done.returncode, done.stderr) == (0, "")
