"""Builds the library and the SWIG module with the Makefile, and adds them to the wheel."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parents[2]
BUILT = ("_capi.py", "_gbcore.abi3.so", "libgbcore.so.0")


def header_version() -> str:
    header = (ROOT / "include/gbcore/base.h").read_text()
    return ".".join(re.findall(r"#define GB_VERSION_\w+ (\d+)", header))


class MakeHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if shutil.which("make") is None:
            raise SystemExit("gbcore: missing make: install it first")
        build = os.environ.get("BUILD", "build")
        jobs = len(os.sched_getaffinity(0))
        settings = [f"BUILD={build}", f"PYTHON={sys.executable}", "SWIG=swig"]
        if subprocess.run(["make", f"-j{jobs}", *settings, "python"], cwd=ROOT).returncode:
            raise SystemExit("gbcore: make failed; its reason is above")
        for name in BUILT:
            built = ROOT / build / "python/gbcore" / name
            if version == "editable":
                shutil.copy2(built, ROOT / "bindings/python/gbcore")
            else:
                build_data["force_include"][str(built)] = f"gbcore/{name}"
        build_data["pure_python"] = False
        build_data["tag"] = "cp310-abi3-" + sysconfig.get_platform().replace("-", "_")
