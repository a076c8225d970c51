import os
import re
import time
from pathlib import Path

import numpy as np
import pytest

import gbcore as gb
from conftest import need_gpu, skewed_csc, to_numpy

NODES, WORDS = 50_000, 50


def rows_of(ids):
    """Every word names its row and its place."""
    return ids.astype(np.int64)[:, None] * WORDS + np.arange(WORDS)


def is_ours(task):
    """The kernel starts and retires io_uring's workers as it sees fit."""
    try:
        return not (task / "comm").read_text().startswith("iou-wrk")
    except OSError:  # it has just ended
        return False


def usage():
    kilobytes = int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    threads = sum(map(is_ours, Path("/proc/self/task").iterdir()))
    return kilobytes / 1024, threads, len(os.listdir("/proc/self/fd"))


@pytest.mark.parametrize("seconds", [4, pytest.param(600, marks=pytest.mark.slow)])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_loader_with_caches_stays_right_and_level(tmp_path, rng, device, seconds):
    if device == "cuda":
        need_gpu()
    gb.save_aligned(tmp_path / "x.npy", rows_of(np.arange(NODES)))
    caches = {"cache_bytes": 2 << 20, "gpu_cache_bytes": (1 << 20) * (device == "cuda")}
    stores = {
        name: gb.open_features(tmp_path / "x.npy", direct=name == "direct", **caches)
        for name in ("direct", "buffered")
    }
    indptr, indices = skewed_csc(rng, NODES)
    graph = gb.Graph(indptr, indices).to(device)
    loader = gb.Loader(graph, range(2000), [8, 4], batch_size=200, features=stores, device=device)
    after_each_epoch, rows, end = [], 0, time.monotonic() + seconds
    while time.monotonic() < end or len(after_each_epoch) < 8:
        for batch in loader:
            nodes = to_numpy(batch.n_id)
            assert (nodes[to_numpy(batch.edge_index)[0]] == indices[to_numpy(batch.e_id)]).all()
            for got in batch.features.values():
                assert (to_numpy(got) == rows_of(nodes)).all()
                rows += len(nodes)
            if batch.number == 7 and batch.epoch % 3 == 0:
                break
        after_each_epoch.append(usage())
    _, early, _, late = (np.median(part, 0) for part in np.array_split(after_each_epoch, 4))
    print(f"{len(after_each_epoch)} epochs, {rows} rows; MiB, threads, files: {early}, then {late}")
    assert (late - early <= [16, 2, 2]).all()
    assert all(store.stats().cache_hits and store.stats().requests for store in stores.values())
