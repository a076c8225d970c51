"""What `make check-abi` lets through, on a library of one function."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("abidiff"), reason="it needs abigail-tools")

RELEASE = {
    "include/gbcore/gbcore.h": """#include <stdint.h>
enum { GB_A = 0, GB_B = 1 };
typedef struct gb_handle gb_handle;
typedef struct gb_other gb_other;
typedef struct gb_fixed { int64_t rows; } gb_fixed;
typedef struct gb_out { uint64_t struct_size; int64_t first; int64_t last; } gb_out;
int32_t gb_run(gb_handle* handle, const gb_fixed* in, gb_out* out, int32_t count);
""",
    "library.c": """#include "gbcore/gbcore.h"
struct gb_handle { int inside; };
int32_t gb_run(gb_handle* handle, const gb_fixed* in, gb_out* out, int32_t count) { return 0; }
int32_t gb_new(void) { return 1; }
""",
    "gbcore.map": "GBCORE_0.1 { global: gb_run; local: *; };",
}
APPEND = {"last;": "last; int32_t (*allocate)(struct gb_out* out); void* allocate_data;"}
DECLARE = {"count);": "count); int32_t gb_new(void);"}
NEW_NODE = {"*; };": "*; }; GBCORE_0.2 { global: gb_new; } GBCORE_0.1;"}
CHANGED = "a released type or function has changed"

# The edits, and the complaint if there must be one.
CHANGES = {
    "nothing": ({}, None),
    "appended-fields": (APPEND, None),
    "new-constant": ({"GB_B = 1": "GB_B = 1, GB_C = 2"}, None),
    "new-function": (DECLARE | NEW_NODE, None),
    "inside-a-handle": ({"int inside;": "double other, inside;"}, None),
    "function-not-in-the-map": (DECLARE, "gb_new is declared, but not exported"),
    "function-in-the-old-node": (DECLARE | {"gb_run;": "gb_*;"}, "gb_new is new"),
    "undeclared-export": (NEW_NODE, "no header declares it"),
    "moved-function": ({"GBCORE_0.1": "GBCORE_0.2"}, "gb_run was released in GBCORE_0.1"),
    "removed-function": ({"gb_run": "gb_walk"}, "gb_run was released in GBCORE_0.1"),
    "changed-constant": ({"GB_B = 1": "GB_B = 2"}, "GB_B = 1 has changed"),
    "changed-argument": ({"int32_t count": "int64_t count"}, CHANGED),
    "another-handle": ({"(gb_handle*": "(gb_other*"}, CHANGED),
    "added-handle": ({"(gb_handle*": "(gb_other* other, gb_handle*"}, CHANGED),
    "dropped-const": ({"const gb_fixed": "gb_fixed"}, CHANGED),
    "inserted-field": ({"first;": "first; int64_t middle;"}, CHANGED),
    "removed-field": ({"int64_t last;": ""}, CHANGED),
    "swapped-fields": ({"first; int64_t last": "last; int64_t first"}, CHANGED),
    "renamed-field": ({"first;": "start;"}, CHANGED),
    "retyped-and-appended": (APPEND | {"int64_t first": "double first"}, CHANGED),
    "appended-without-struct-size": ({"rows;": "rows; int64_t cols;"}, CHANGED),
}


def write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


@pytest.mark.parametrize("name", CHANGES)
def test_only_compatible_changes_pass(tmp_path: Path, name: str) -> None:
    edits, complaint = CHANGES[name]
    for file, text in RELEASE.items():
        write(tmp_path / "tests/release/0.1" / file, text)
        for old, new in edits.items():
            text = text.replace(old, new)
        write(tmp_path / file, text)
    build = "cc -shared -fPIC -Iinclude library.c -Wl,--version-script=gbcore.map -o library.so"
    subprocess.run(build.split(), cwd=tmp_path, check=True)
    command = [sys.executable, ROOT / "scripts/abi.py", "library.so"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == (0 if complaint is None else 1), done.stderr
    assert (complaint or "") in done.stderr
