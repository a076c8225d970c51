"""abi.py LIBRARY: compares it and its headers with each release's, in tests/release.

Only new functions in a new node, new constants, and fields at the end of a struct that starts with
`struct_size` pass.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element


def output(*command: str | Path, stdin: str | None = None) -> str:
    return subprocess.check_output(command, input=stdin, text=True)


def headers_of(root: Path) -> str:
    lines = (f"#include <gbcore/{path.name}>\n" for path in sorted(root.glob("include/gbcore/*.h")))
    return output("cc", "-E", "-P", f"-I{root}/include", "-xc", "-", stdin="".join(lines))


def functions(headers: str) -> set[str]:
    return set(re.findall(r"\b(gb_\w+)\s*\((?!\s*\*)", headers))


def constants(headers: str) -> set[str]:
    """No function mentions the anonymous enums, so abidiff cannot see them."""
    return set(re.findall(r"\bGB_\w+ = -?\w+", headers))


def symbol_faults(library: str, declared: set[str], released: dict[str, str]) -> Iterator[str]:
    listed = output("nm", "-D", "--defined-only", "--format=posix", library).splitlines()
    # Type A marks a node's own name.
    names = [name.partition("@@") for name, kind, *_ in map(str.split, listed) if kind != "A"]
    exported = {name: node for name, _, node in names}
    for name in sorted(declared - exported.keys()):
        yield f"{name} is declared, but not exported: list it in lib/gbcore.map, in a new node"
    for name in sorted(exported.keys() - declared):
        yield f"{name} is exported, but no header declares it"
    for name, node in released.items():
        if exported.get(name) != node:
            yield f"{name} was released in {node}, and must stay there"
    for name, node in exported.items():
        if name not in released and (not node or node in released.values()):
            yield f"{name} is new, so it needs a new node in lib/gbcore.map"


def describe(headers: str, names: set[str], folder: str) -> Element:
    """The types of these functions as a caller sees them, with the handles opaque."""
    source = headers + "".join(f"__typeof__({name})* {name}_type;\n" for name in sorted(names))
    stub = Path(folder, "stub.so")
    output("cc", "-g", "-shared", "-fPIC", "-xc", "-", "-o", stub, stdin=source)
    return ElementTree.fromstring(output("abidw", "--no-show-locs", stub))


def drop_appended_fields(today: Element, release: Element) -> None:
    """abidiff's own suppression for these would hide the other changes to the same struct."""
    sizes = {
        struct.get("name"): int(struct.attrib["size-in-bits"])
        for struct in release.iter("class-decl")
        if struct.find("data-member[1]/var-decl[@name='struct_size']") is not None
    }
    for struct in today.iter("class-decl"):
        size = sizes.get(struct.get("name"))
        if size is None or int(struct.get("size-in-bits", 0)) <= size:
            continue
        struct.set("size-in-bits", str(size))
        for field in struct.findall("data-member"):
            if int(field.attrib["layout-offset-in-bits"]) >= size:
                struct.remove(field)


def type_faults(today: str, release: str) -> Iterator[str]:
    if not (names := functions(today) & functions(release)):
        return  # symbol_faults names them all.
    with tempfile.TemporaryDirectory() as folder:
        old, new = describe(release, names, folder), describe(today, names, folder)
        drop_appended_fields(new, old)
        files = [Path(folder, "old.abi"), Path(folder, "new.abi")]
        for file, corpus in zip(files, (old, new), strict=True):
            # abidiff knows its format by the single quotes.
            file.write_text(ElementTree.tostring(corpus, "unicode").replace('"', "'"))
        # A renamed field is "harmless" to a binary, but not to its source.
        done = subprocess.run(["abidiff", "--harmless", *files], stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        yield f"a released type or function has changed:\n{done.stdout}"


def faults(library: str) -> Iterator[str]:
    today = headers_of(Path())
    releases = [include.parent for include in Path("tests/release").glob("*/include")]
    if not releases:
        yield "tests/release has no release to compare with"
    nodes: dict[str, str] = {}
    for folder in sorted(releases, key=lambda path: [int(n) for n in path.name.split(".")]):
        release = headers_of(folder)
        nodes = dict.fromkeys(sorted(functions(release)), f"GBCORE_{folder.name}") | nodes
        for constant in sorted(constants(release) - constants(today)):
            yield f"the released constant {constant} has changed or gone"
        yield from type_faults(today, release)
    yield from symbol_faults(library, functions(today), nodes)


if __name__ == "__main__":
    if found := list(faults(sys.argv[1])):
        sys.exit("\n".join(f"gbcore: {fault}" for fault in found))
    print("gbcore: the ABI is compatible with every release")
