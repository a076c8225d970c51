"""Feature reads: direct beside fio, and through the page cache beside NumPy's memmap."""

import json
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np

import gbcore as gb

from .harness import Contender, Suite, check, median_ms

BATCH = 100_000
ROUNDS = 3
QUEUE_DEPTH = 128


def make_file(suite: Suite, rows: int, cols: int) -> Path:
    """Random int8 rows that start with their own id, so that a wrong row shows."""

    def make() -> Any:
        staging = suite.options.cache / "staging.bin"
        table = np.memmap(staging, np.int8, "w+", shape=(rows, cols))
        staging.unlink()
        block = np.random.default_rng(0).integers(-128, 128, (8192, cols), dtype=np.int8)
        for start in range(0, rows, len(block)):
            count = min(len(block), rows - start)
            block[:count, :8] = np.arange(start, start + count)[:, None].view(np.int8)
            table[start : start + count] = block[:count]
        return table

    return suite.cached(f"rows-{rows}x{cols}", make)


def _batch(rows: int, round_: int) -> Any:
    return np.random.default_rng(round_).integers(0, rows, BATCH, dtype=np.int32)


def check_rows(row: str, path: Path, ids: Any, got: Any) -> None:
    check(np.array_equal(got[:, :8].copy().view(np.int64)[:, 0], ids), row)
    check(np.array_equal(got[:100], np.load(path, mmap_mode="r")[ids[:100]]), row)


def _evict(path: Path) -> None:
    with open(path, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _fio(path: Path, block_bytes: int, threads: int) -> tuple[float, float] | None:
    """IOPS, and CPU microseconds per read."""
    if shutil.which("fio") is None:
        return None
    flags = f"""--name=rows --rw=randread --direct=1 --ioengine=io_uring --readonly --thread
        --bs={block_bytes} --iodepth={QUEUE_DEPTH} --numjobs={threads} --norandommap --randrepeat=0
        --time_based --runtime=2 --group_reporting --output-format=json"""
    done = subprocess.run(["fio", f"--filename={path}", *flags.split()], capture_output=True)
    if done.returncode != 0:
        print(f"fio failed: {done.stderr.decode().strip()}")
        return None
    job = json.loads(done.stdout)["jobs"][0]
    cpu_seconds = (job["usr_cpu"] + job["sys_cpu"]) / 100 * job["job_runtime"] / 1e3
    return job["read"]["iops"], 1e6 * cpu_seconds / job["read"]["total_ios"]


def _direct(suite: Suite, row: str, path: Path, fio_bytes: int, threads: int) -> None:
    store = gb.open_features(path, direct=True, threads=threads, queue_depth=QUEUE_DEPTH)
    out = store[_batch(len(store), ROUNDS)]
    warm_up_requests = store.stats().requests
    seconds, cpu_seconds, fio_runs = [], 0.0, []
    for round_ in range(ROUNDS):
        ids = _batch(len(store), round_)
        start, cpu_start = time.perf_counter(), time.process_time()
        store.read(ids, out=out)
        seconds.append(time.perf_counter() - start)
        cpu_seconds += time.process_time() - cpu_start
        check_rows(row, path, ids, out)
        if fio := _fio(path, fio_bytes, threads):
            fio_runs.append(fio)
    stats, each = store.stats(), statistics.median(seconds)
    requests = stats.requests - warm_up_requests
    ms = {"gbcore": 1e3 * each}
    facts: dict[str, float | str] = {
        "MiB/s": round(out.nbytes / 2**20 / each),
        "rows/s": round(BATCH / each),
        "IOPS": round(requests / ROUNDS / each),
        "CPU us/read": round(1e6 * cpu_seconds / requests, 1),
    }
    if fio_runs:
        iops, cpu = map(statistics.median, zip(*fio_runs, strict=True))
        ms["fio"] = 1e3 * BATCH / iops
        facts["fio MiB/s"] = round(iops * fio_bytes / 2**20)
        facts |= {"fio IOPS": round(iops), "fio CPU us/read": round(cpu, 1)}
    suite.report(row, ms, **facts, mode=stats.engine + (" direct" if stats.direct else ""))


def _cold(suite: Suite, row: str, path: Path) -> None:
    store = gb.open_features(path)
    batches = [_batch(len(store), round_) for round_ in range(ROUNDS)]
    contenders: dict[str, Contender] = {
        "gbcore": lambda i: store[batches[i]],
        "memmap": lambda i: np.load(path, mmap_mode="r")[batches[i]],
    }
    ms = median_ms(contenders, ROUNDS, prepare=lambda: _evict(path), warm_up=0)
    check_rows(row, path, batches[0], store[batches[0]])
    suite.report(row, ms, mode=store.stats().reason)


def _warm(suite: Suite, row: str, path: Path) -> None:
    store, mapped = gb.open_features(path), gb.open_features(path, engine="mmap")
    memmap = np.load(path, mmap_mode="r")
    memmap[:: max(1, 4096 // memmap.shape[1]), 0].sum()  # touches every page
    batches = [_batch(len(store), round_) for round_ in range(4)]
    for reader in (store, mapped):
        check_rows(row, path, batches[0], reader[batches[0]])
    contenders: dict[str, Contender] = {
        "gbcore": lambda i: store[batches[i % 4]],
        "mmap engine": lambda i: mapped[batches[i % 4]],
        "memmap": lambda i: memmap[batches[i % 4]],
    }
    ms = median_ms(contenders, 9, warm_up=4)
    suite.report(row, {"gbcore": ms["gbcore"], "memmap": ms["memmap"]}, mode=store.stats().reason)
    suite.report(f"{row}-mmap", {"gbcore": ms["mmap engine"], "memmap": ms["memmap"]})


def run(suite: Suite) -> None:
    files = {"4k": (suite.options.disk_rows, 4096, 4096), "400": (2_449_029, 400, 512)}
    for name, (rows, cols, fio_bytes) in files.items():
        for threads in range(1, 9) if name == "4k" else [suite.options.threads]:
            if suite.wants(row := f"disk-{name}-threads-{threads}"):
                _direct(suite, row, make_file(suite, rows, cols), fio_bytes, threads)
        for kind, measure in (("cold", _cold), ("warm", _warm)):
            if suite.wants(row := f"disk-{kind}-{name}"):
                measure(suite, row, make_file(suite, rows, cols))
