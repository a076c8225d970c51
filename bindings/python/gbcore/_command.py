"""The `gbcore` command."""

import argparse
import os
import re
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from . import __version__
from ._describe import describe_dataset, describe_machine, describe_path
from ._errors import ArgumentError, Error
from ._import.entry import import_dataset


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])(?:i?B)?|B)?", text, re.IGNORECASE)
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 512M or 2G")
    return int(float(match[1]) * 1024 ** " KMGT".index((match[2] or " ").upper()))


def _columns(text: str) -> list[str | int]:
    return [int(part) if part.isdecimal() else part for part in map(str.strip, text.split(","))]


def _named_files(option: str, given: list[str], default: str | None) -> dict[str, str]:
    files: dict[str, str] = {}
    for text in given:
        name, equals, path = text.partition("=")
        if not equals or os.path.exists(text):
            if default is None:
                raise ArgumentError(f"{option} takes NAME=FILE, not {text!r}")
            name, path = default, text
        if name in files:
            raise ArgumentError(f"{option} gives {name!r} twice: name each file, as NAME=FILE")
        files[name] = os.path.expanduser(path)
    return files


def _add_import(commands: Any) -> None:
    parser = commands.add_parser(
        "import", help="convert a graph into a dataset", allow_abbrev=False
    )
    parser.set_defaults(run=_run_import)
    add = parser.add_argument
    add(
        "source",
        help="an edge list (text, .npy or Parquet), a SciPy .npz, an OGB folder "
        "or a GraphBolt metadata.yaml",
    )
    add("folder", help="where the dataset goes")
    add("--add-reverse", action="store_true", help="add the reverse of every edge")
    add(
        "--memory",
        type=_size,
        default="1G",
        metavar="SIZE",
        help="for the whole process (default 1G)",
    )
    add("--overwrite", action="store_true", help="replace a dataset that is in the folder")
    add("--quiet", action="store_true", help="show neither progress nor the result")

    add = parser.add_argument_group("nodes").add_argument
    add(
        "--ids",
        choices=("dense", "sparse", "string"),
        default="dense",
        help="sparse and string ids are numbered from 0, and the map is kept (default dense)",
    )
    add("--nodes", metavar="FILE", help="lists the mapped ids, in the order of the features' rows")
    add(
        "--num-nodes",
        type=int,
        metavar="N",
        help="default: the features' rows, or the largest id + 1",
    )

    add = parser.add_argument_group("attached files, each of which may be repeated").add_argument
    repeated = {"action": "append", "default": []}
    add(
        "--features", **repeated, metavar="[NAME=]FILE", help="a row for each node (default name x)"
    )
    add("--labels", **repeated, metavar="[NAME=]FILE", help="the same (default name y)")
    add(
        "--edge-features",
        **repeated,
        metavar="[NAME=]FILE",
        help="a row for each edge (default name edge_attr)",
    )
    add("--split", **repeated, metavar="NAME=FILE", help="node ids, or a bool mask")

    add = parser.add_argument_group("tables").add_argument
    add(
        "--columns",
        type=_columns,
        metavar="SRC,DST[,WEIGHT]",
        help="names, or numbers from 1 (default 1,2)",
    )
    add("--delimiter", help="a character, tab or spaces (default: as in the first data line)")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first line is one; required with string ids",
    )
    add("--comments", metavar="CHARS", help="characters that start a comment line (default #%%)")
    add("--encoding", default="utf-8", help="of text files (default utf-8)")


def _run_import(given: argparse.Namespace) -> list[str]:
    features = _named_files("--features", given.features, "x")
    labels = _named_files("--labels", given.labels, "y")
    if twice := features.keys() & labels.keys():
        raise ArgumentError(f"--features and --labels both give {twice.pop()!r}")
    same = (
        "ids",
        "nodes",
        "num_nodes",
        "add_reverse",
        "columns",
        "delimiter",
        "header",
        "comments",
        "encoding",
        "overwrite",
    )
    dataset = import_dataset(
        given.source,
        given.folder,
        features=features | labels,
        edge_features=_named_files("--edge-features", given.edge_features, "edge_attr"),
        splits=_named_files("--split", given.split, None),
        memory_bytes=given.memory,
        progress=not given.quiet,
        **{name: getattr(given, name) for name in same},
    )
    return [] if given.quiet else describe_dataset(dataset)


def _run_info(given: argparse.Namespace) -> list[str]:
    return describe_machine() if given.path is None else describe_path(given.path, given.name)


def _printable(text: str) -> str:
    """Names and paths come from users' files, and must not steer the terminal."""
    escaped = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
    return escaped.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)


def _tell(message: object) -> None:
    print("gbcore:", *map(_printable, str(message).split("\n")), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="gbcore", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"gbcore {__version__}")
    commands = parser.add_subparsers(required=True, metavar="{import,info}")
    _add_import(commands)
    info = commands.add_parser(
        "info", help="describe a dataset, a feature file or this machine", allow_abbrev=False
    )
    info.add_argument("path", nargs="?", help="a dataset or a feature file (default: the machine)")
    info.add_argument("--name", help="the array of an .npz or safetensors file")
    info.set_defaults(run=_run_info)
    given = parser.parse_args(arguments)

    # So that temporary files are removed, as after Ctrl-C.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    warnings.showwarning = lambda message, *_: _tell(message)
    try:
        for line in given.run(given):
            print(_printable(line))
    except (Error, ModuleNotFoundError) as error:
        _tell(getattr(error, "strerror", None) or error)
        return 1
    except KeyboardInterrupt:
        _tell("interrupted")
        return 128 + signal.SIGINT
    return 0
