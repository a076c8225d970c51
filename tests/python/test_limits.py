"""CPU quotas and memory limits, on mock machines of 128 CPUs and 64 GiB."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

from conftest import ROOT

MIB = 1 << 20
Machine = dict[str, object]  # files by their path, which starts in /sys/fs/cgroup unless absolute
Run = Callable[[Machine, str], str]


def v2(files: Machine, group: str = "/a/b", mounted: str = "/") -> Machine:
    mount = f"30 20 0:26 {mounted} /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw"
    return {"/proc/self/cgroup": f"0::{group}", "/proc/self/mountinfo": mount} | files


def v1(files: Machine, group: str = "/a/b", mounted: str = "/") -> Machine:
    """With an empty v2 hierarchy beside it, as systemd makes."""
    names = ["cpuset", "cpu,cpuacct", "memory"]
    groups = [f"{i + 1}:{name}:{group}" for i, name in enumerate(names)]
    mounts = [f"3 2 0:9 {mounted} /sys/fs/cgroup/{n} rw - cgroup cgroup rw,{n}" for n in names]
    unified = "4 2 0:8 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw"
    return {
        "/proc/self/cgroup": "\n".join([*groups, "0::/"]),
        "/proc/self/mountinfo": "\n".join([*mounts, unified]),
    } | files


def v1_quota(group: str, quota: int, period: int = 100000) -> Machine:
    folder = f"cpu,cpuacct/{group}"
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": period}


def v1_memory(group: str, limit: int, used: int = 0, cached: int = 0) -> Machine:
    half = cached * MIB // 2
    return {
        f"memory/{group}/memory.limit_in_bytes": limit * MIB,
        f"memory/{group}/memory.usage_in_bytes": (used + cached) * MIB,
        f"memory/{group}/memory.stat": "inactive_file 0\nactive_file 0\n"
        f"total_cache {(used + cached) * MIB}\n"
        f"total_inactive_file {half}\ntotal_active_file {half}",
    }


def v2_memory(group: str, limit: int, used: int = 0, cached: int = 0) -> Machine:
    half = cached * MIB // 2
    return {
        f"{group}/memory.max": limit * MIB,
        f"{group}/memory.high": "max",
        f"{group}/memory.current": (used + cached) * MIB,
        f"{group}/memory.stat": f"file {(used + cached) * MIB}\n"
        f"inactive_file {half}\nactive_file {half}",
    }


@pytest.fixture(scope="module")
def mock_library(tmp_path_factory: pytest.TempPathFactory) -> Path:
    library = tmp_path_factory.mktemp("limits") / "machine.so"
    source = ROOT / "tests/faults/machine.c"
    subprocess.check_call(
        ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-ldl", "-o", library]
    )
    return library


@pytest.fixture
def run(mock_library: Path, tmp_path: Path) -> Run:
    def printed(machine: Machine, script: str) -> str:
        memory: Machine = {"/proc/meminfo": "MemTotal: 99999999 kB\nMemAvailable:   67108864 kB"}
        for name, content in (memory | machine).items():
            file = tmp_path / Path("/sys/fs/cgroup", name).relative_to("/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{content}\n")
        env = os.environ | {
            "LD_PRELOAD": str(mock_library),
            "MOCK_MACHINE": str(tmp_path),
            "OPENBLAS_NUM_THREADS": "1",
        }
        command = [sys.executable, "-c", f"import os, sys, numpy as np, gbcore as gb\n{script}"]
        return subprocess.check_output([*command, tmp_path / "rows"], env=env, text=True).strip()

    return printed


QUOTAS = {
    "no-groups": ({}, 128),
    "v2-none": (v2({"a/b/cpu.max": "max 100000"}), 128),
    "v2": (v2({"a/b/cpu.max": "400000 100000"}), 4),
    "v2-above-the-cpus": (v2({"a/b/cpu.max": "20000000 100000"}), 128),
    "v2-rounded-up": (v2({"a/b/cpu.max": "110000 50000"}), 3),
    "v2-under-one": (v2({"a/b/cpu.max": "1000 100000"}), 1),
    "v2-parent": (v2({"a/cpu.max": "400000 100000", "a/b/cpu.max": "800000 100000"}), 4),
    "v2-child": (v2({"a/cpu.max": "800000 100000", "a/b/cpu.max": "400000 100000"}), 4),
    "v2-sibling": (v2({"a/c/cpu.max": "400000 100000"}), 128),
    "v2-namespace": (v2({"cpu.max": "400000 100000"}, "/"), 4),
    "v2-mount-of-another": (v2({"cpu.max": "400000 100000"}, "/a/b", "/c"), 128),
    "v2-odd-names": (v2({"c:d/cpu.max": "400000 100000"}, "/a b/c:d", "/a\\040b"), 4),
    "v2-garbled": (v2({"a/cpu.max": "", "a/b/cpu.max": "400000 0"}), 128),
    "v1-none": (v1(v1_quota("a/b", -1)), 128),
    "v1-parent": (v1(v1_quota("a", 175000, 50000) | v1_quota("a/b", -1)), 4),
    "v1-container": (v1(v1_quota(".", 400000), "/docker/1", "/docker/1"), 4),
}


@pytest.mark.parametrize("name", QUOTAS)
def test_default_threads_follow_the_quota(run: Run, name: str) -> None:
    machine, threads = QUOTAS[name]
    assert run(machine, "print(gb.get_num_threads())") == str(threads)


def test_calls_keep_to_the_quota_unless_told_otherwise(run: Run) -> None:
    script = """
before = len(os.listdir("/proc/self/task"))
for threads in (0, 9):
    gb.set_num_threads(threads)
    gb.gather(np.zeros((1, 64), np.uint8), np.zeros(1 << 20, np.int32))
    print(1 + len(os.listdir("/proc/self/task")) - before)
"""
    assert run(QUOTAS["v2"][0], script).split() == ["4", "9"]


MEMORY_LEFT = {
    "no-groups": ({}, 65536),
    "v1-none": (v1({"memory/a/b/memory.limit_in_bytes": 9223372036854771712}), 65536),
    "v1-nested": (v1(v1_memory("a/b", 100)), 100),
    "v1-used": (v1(v1_memory("a/b", 100, used=40, cached=50)), 60),
    "v1-full-parent": (v1(v1_memory("a", 500, used=480) | v1_memory("a/b", 100)), 20),
    "v1-container": (v1(v1_memory(".", 100, used=40), "/docker/1", "/docker/1"), 60),
    "v2-used": (v2(v2_memory("a/b", 100, used=40, cached=50)), 60),
    "v2-full-parent": (v2(v2_memory("a", 500, used=480) | v2_memory("a/b", 100)), 20),
    "v2-high": (v2(v2_memory("a/b", 100, used=40) | {"a/b/memory.high": 50 * MIB}), 10),
    "v2-above-the-machine": (v2(v2_memory("a/b", 99999)), 65536),
}


@pytest.mark.parametrize("name", MEMORY_LEFT)
def test_files_are_cached_up_to_half_the_memory_left(run: Run, name: str) -> None:
    machine, left = MEMORY_LEFT[name]
    script = f"""
path = sys.argv[1]
for size in ({left * MIB // 2}, {left * MIB // 2 + 4096}):
    with open(path, "wb") as file:
        file.truncate(size)
    store = gb.open_features(path, dtype="uint8", shape=(-1, 4096))
    print("fits in free memory" in store.stats().reason)
"""
    assert run(machine, script).split() == ["True", "False"]
