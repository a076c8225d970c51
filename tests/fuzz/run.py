"""Run by `make fuzz`: run.py BUILD SECONDS [TARGET...]. Corpora and findings stay in BUILD."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from corpus import SEEDS

build, seconds, targets = Path(sys.argv[1]).resolve(), sys.argv[2], sys.argv[3:] or SEEDS
if unknown := set(targets) - set(SEEDS):
    sys.exit(f"FUZZ_TARGETS has {unknown.pop()!r}, but the targets are: {' '.join(SEEDS)}")


def fuzz(target):
    corpus = build / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target]()):
        (corpus / f"seed-{number}").write_bytes(seed)
    here = Path(__file__).resolve().parent
    if (here / f"{target}.c").exists():
        # A small file that makes the library allocate much is a finding too.
        program = [build / "fuzz" / target, "-malloc_limit_mb=64"]
    else:
        program = [sys.executable, here / "parsers.py", target]
    limits = [f"-max_total_time={seconds}", "-max_len=4096", "-timeout=60"]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [*program, corpus, f"-artifact_prefix={build}/{target}-", *limits],
            env=os.environ | {"TMPDIR": folder},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
    lines = done.stdout.splitlines()
    print(f"{target}:", "\n".join(lines[-40:] if done.returncode else lines[-1:]), flush=True)
    return done.returncode == 0


with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    passed = list(pool.map(fuzz, targets))
sys.exit(not all(passed))
