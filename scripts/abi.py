"""abi.py check-abi|abi-baseline LIBRARY: compares it with the last release, as recorded in abi/.

Only new functions in a new node, new constants, and fields at the end of a struct that starts with
`struct_size` pass. `abi-baseline` then records the library as the release.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

BASELINE = Path("abi/libgbcore.abi")
CONSTANTS = Path("abi/constants")
DESCRIBE = """abidw --suppressions abi/private.abignore --exported-interfaces-only --short-locs
    --no-corpus-path --no-comp-dir-path --no-elf-needed --no-architecture --type-id-style hash"""


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def constants(headers: str) -> list[str]:
    """No function mentions the anonymous enums, so abidiff cannot see them."""
    return sorted(set(re.findall(r"\bGB_\w+ = -?\w+", headers)))


def nodes_by_symbol(corpus: Element) -> dict[str, str | None]:
    return {symbol.attrib["name"]: symbol.get("version") for symbol in corpus.iter("elf-symbol")}


def symbol_faults(library: str, headers: str, released: dict[str, str | None]) -> Iterator[str]:
    listed = output("nm", "-D", "--defined-only", "--format=posix", library).splitlines()
    # Type A marks a node's own name.
    names = [name.partition("@@") for name, kind, *_ in map(str.split, listed) if kind != "A"]
    exported = {name: node for name, _, node in names}
    declared = set(re.findall(r"\b(gb_\w+)\s*\((?!\s*\*)", headers))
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


def type_faults(today: Element, release: Element) -> Iterator[str]:
    drop_appended_fields(today, release)
    with tempfile.NamedTemporaryFile("w") as trimmed:
        # abidiff knows its format by the single quotes.
        trimmed.write(ElementTree.tostring(today, "unicode").replace('"', "'"))
        trimmed.flush()
        # A renamed field is "harmless" to a binary, but not to its source.
        command = ["abidiff", "--no-added-syms", "--harmless", str(BASELINE), trimmed.name]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        yield f"a released type or function has changed:\n{done.stdout}"


def faults(library: str, description: str, headers: str) -> Iterator[str]:
    release = ElementTree.parse(BASELINE).getroot()
    yield from symbol_faults(library, headers, nodes_by_symbol(release))
    for constant in sorted(set(CONSTANTS.read_text().splitlines()) - set(constants(headers))):
        yield f"the released constant {constant} has changed or gone"
    yield from type_faults(ElementTree.fromstring(description), release)


def main(action: str, library: str) -> None:
    if ".debug_info" not in output("readelf", "-S", library):
        sys.exit(f"gbcore: {library} needs debug information (-g)")
    headers = output("cc", "-E", "-P", "-Iinclude", *sorted(Path("include/gbcore").glob("*.h")))
    description = output(*DESCRIBE.split(), library)
    if action == "check-abi" or BASELINE.exists():
        if found := list(faults(library, description, headers)):
            sys.exit("\n".join(f"gbcore: {fault}" for fault in found))
        print("gbcore: the ABI is compatible with the last release")
    if action == "abi-baseline":
        BASELINE.write_text(description)
        CONSTANTS.write_text("".join(f"{constant}\n" for constant in constants(headers)))


if __name__ == "__main__":
    main(*sys.argv[1:])
