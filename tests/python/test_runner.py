"""That a run of the tests cannot pass by running nothing."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import ROOT

PROGRAMS = Path(os.environ.get("GBCORE_BUILD", ROOT / "build"), "tests")
needs_programs = pytest.mark.skipif(
    not (PROGRAMS / "gather").exists() or not (PROGRAMS / "context").exists(),
    reason="the C suites are not built",
)


def run(*command: str | Path, **settings: str) -> tuple[int, str]:
    env = {name: value for name, value in os.environ.items() if not name.startswith("GBCORE_")}
    done = subprocess.run(command, cwd=ROOT, env=env | settings, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def run_c(*programs: Path, **settings: str) -> tuple[int, str]:
    return run(sys.executable, "tests/run.py", "--c", *programs, **settings)


@needs_programs
@pytest.mark.parametrize(
    ("name", "valid"),
    [
        ("GBCORE_BACKEND", "cuda-pinned"),
        ("GBCORE_TEST", "frees_accept_null"),
        ("GBCORE_SIMD", "portable"),
        ("GBCORE_REQUIRE_CUDA", "0 1"),
    ],
)
def test_a_mistyped_c_setting_fails_with_the_valid_ones(name: str, valid: str) -> None:
    for start in (run, run_c):
        status, printed = start(PROGRAMS / "context", **{name: "mistyped"})
        assert status != 0
        assert valid in printed


@pytest.mark.parametrize("name", ["SLOW", "SIMD", "REQUIRE_CUDA", "DATA"])
def test_a_mistyped_python_setting_fails(name: str) -> None:
    command = [sys.executable, "-m", "pytest", "--collect-only", __file__]
    status, printed = run(*command, **{f"GBCORE_{name}": "mistyped"})
    assert status != 0
    assert f"GBCORE_{name} is 'mistyped'" in printed


@needs_programs
def test_a_name_need_match_in_only_one_program() -> None:
    status, printed = run_c(PROGRAMS / "gather", PROGRAMS / "context", GBCORE_TEST="frees_accept")
    assert status == 0
    assert printed.endswith("C: 2 passed, 0 failed, 0 skipped\n")


@needs_programs
def test_skipping_everything_fails_and_says_why() -> None:
    status, printed = run_c(PROGRAMS / "gather", GBCORE_BACKEND="cuda", CUDA_VISIBLE_DEVICES="")
    assert status != 0
    *_, reason, verdict = printed.splitlines()
    assert "no usable GPU" in reason or "no CUDA support" in reason
    assert "no test ran" in verdict


def test_a_crash_is_shown_in_full_and_fails(tmp_path: Path) -> None:
    program = tmp_path / "crashes"
    program.write_text("#!/bin/sh\necho '[       OK ] first/cpu'; echo last words; exit 134\n")
    program.chmod(0o755)
    status, printed = run_c(program)
    assert status != 0
    assert "last words" in printed
    assert "1 passed, 1 failed" in printed
