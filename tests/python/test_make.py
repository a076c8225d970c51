"""The Makefile's settings, with a mock nvcc and nvidia-smi. Nothing is compiled."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from conftest import ROOT

CUDA_12 = "50 61 70 75 80 86 89 90"
CUDA_13 = "75 80 86 89 90 100 110 103 120 121"


def make(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Without the settings of the make that runs the tests."""
    theirs = ("MAKE", "MFLAGS", "CUDA", "NVCC", "SKIP")
    env = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    env["PATH"] = f"{folder}:{env['PATH']}"
    command = ["make", f"BUILD={folder}/build", *arguments]
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)


def build_a_kernel(
    folder: Path, cards: str, known: str, *settings: str
) -> subprocess.CompletedProcess[str]:
    mocks = {
        "nvidia-smi": f"printf '%s\\n' {cards}",
        "nvcc": f"[ $1 != --list-gpu-code ] || printf 'sm_%s\\n' {known}",
    }
    for name, script in mocks.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return make(folder, f"{folder}/build/obj/cuda/runtime/runtime.cu.o", *settings)


@pytest.mark.parametrize(
    ("cards", "known", "asked", "targets", "named"),
    [
        ("8.6 8.6", CUDA_13, "", "sm_86 compute_86", []),
        ("12.0 9.0", CUDA_13, "", "sm_90a sm_120 compute_120", []),
        ("", CUDA_13, "", "sm_75 sm_80 sm_90a compute_90", []),
        ("'[N/A]'", CUDA_13, "", "sm_75 sm_80 sm_90a compute_90", []),
        ("6.1 8.6", CUDA_13, "", "sm_86 compute_86", ["6.1"]),
        ("6.1 8.6", CUDA_12, "", "sm_86 compute_86", ["6.1"]),
        ("6.1", CUDA_13, "", "sm_75 sm_80 sm_90a compute_90", ["6.1"]),
        ("12.0", CUDA_12, "", "compute_90", ["12.0"]),
        ("12.0 8.6", CUDA_12, "", "sm_86 compute_86 compute_90", ["12.0"]),
        ("10.1 12.0", CUDA_13, "", "sm_120 compute_100 compute_120", ["10.1"]),
        ("6.1", CUDA_13, "90;80", "sm_80 sm_90a compute_90", []),
        ("6.1", CUDA_12, "release", "sm_75 sm_80 sm_86 sm_89 sm_90a compute_90", []),
    ],
)
def test_it_builds_for_the_cards_that_it_can(
    tmp_path: Path, cards: str, known: str, asked: str, targets: str, named: list[str]
) -> None:
    done = build_a_kernel(tmp_path, cards, known, f"CUDA_ARCHS={asked}")
    assert done.returncode == 0, done.stderr
    made = re.findall(r"-gencode=arch=compute_(\w+),code=(\w+_\1)\b", done.stdout)
    assert [target for _, target in made] == targets.split()
    assert re.findall(r"compute capability ([\d.]*\d)", done.stderr) == named


@pytest.mark.parametrize("asked", ["61 86", "relase"])
def test_architectures_that_nvcc_lacks_are_refused(tmp_path: Path, asked: str) -> None:
    done = build_a_kernel(tmp_path, "8.6", CUDA_13, f"CUDA_ARCHS={asked}")
    assert done.returncode != 0
    assert "some of: 75 80 86" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "valid"),
    [
        ("run-c-tests SKIP=knm", "knn_bounds"),
        ("test SKIP=knm", "knn_bounds"),
        ("all CUDA=yes", "0 or 1"),
    ],
)
def test_a_mistyped_setting_is_refused(tmp_path: Path, arguments: str, valid: str) -> None:
    done = make(tmp_path, "-n", *arguments.split())
    assert done.returncode != 0
    assert valid in done.stderr
