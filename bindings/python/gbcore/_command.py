"""The `gbcore` command."""

import argparse
import csv
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from . import __version__
from ._describe import aligned, describe_dataset, describe_machine, describe_path
from ._errors import ArgumentError, Error
from ._import.entry import run
from ._manifest import TIME_UNITS

_REPEATED: dict[str, Any] = {"action": "append", "default": []}


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])(?:i?B)?|B)?", text, re.IGNORECASE)
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 512M or 2G")
    return int(float(match[1]) * 1024 ** " KMGT".index((match[2] or " ").upper()))


def _column(text: str) -> str | int:
    """Quotes make a number a name."""
    if re.fullmatch(r'"\d+"', text):
        return text[1:-1]
    return int(text) if text.isdecimal() else text


def _columns(text: str) -> list[str | int]:
    """As a line of CSV, so that a name with a comma can be quoted."""
    parts = [part.strip() for part in next(csv.reader([text], skipinitialspace=True), [])]
    return [part if f'"{part}"' in text else _column(part) for part in parts]


def _words(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def _named(option: str, given: list[str], default: str | None) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in given:
        name, equals, value = text.partition("=")
        if not equals or os.path.exists(text):
            if default is None:
                raise ArgumentError(f"{option} takes NAME=FILE, not {text!r}")
            name, value = default, text
        if name in values:
            raise ArgumentError(f"{option} gives {name!r} twice: name each, as NAME=...")
        values[name] = value
    return values


def _with_labels(options: tuple[str, str], *given: list[str]) -> dict[str, str]:
    features, labels = map(_named, options, given, "xy")
    if twice := features.keys() & labels.keys():
        raise ArgumentError(f"{' and '.join(options)} both give {twice.pop()!r}")
    return features | labels


def _files(named: dict[str, str]) -> dict[str, str]:
    return {name: os.path.expanduser(path) for name, path in named.items()}


def _add_shared(parser: argparse.ArgumentParser, overwrite: str) -> Callable[..., Any]:
    """The options of both import and add. Returns the way to add to those of text."""
    add = parser.add_argument
    add(
        "--memory",
        type=_size,
        default="1G",
        metavar="SIZE",
        help="for the whole process (default 1G)",
    )
    add("--overwrite", action="store_true", help=overwrite)
    add("--quiet", action="store_true", help="show neither progress nor the result")

    add = parser.add_argument_group("attached files, each of which may be repeated").add_argument
    add(
        "--features",
        **_REPEATED,
        metavar="[NAME=]FILE",
        help="a row for each node (default name x)",
    )
    add("--labels", **_REPEATED, metavar="[NAME=]FILE", help="the same (default name y)")
    add(
        "--edge-features",
        **_REPEATED,
        metavar="[NAME=]FILE",
        help="a row for each edge (default name edge_attr)",
    )
    add(
        "--split",
        **_REPEATED,
        metavar="NAME=FILE",
        help="node ids, a mask, or a table of ids and splits",
    )
    add(
        "--key",
        **_REPEATED,
        metavar="[FILE=]COLUMN",
        help="the column of ids in --nodes and these files, or none (default: by its name)",
    )
    add(
        "--dtype",
        **_REPEATED,
        metavar="[NAME=]DTYPE",
        help="of a feature (default name x): such as float16, or class",
    )

    add = parser.add_argument_group("text").add_argument
    add("--delimiter", help="a character, tab or spaces (default: as in the first lines)")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first line is one, where the file does not show it",
    )
    add("--header-in", **_REPEATED, metavar="FILE", help="this file has a header")
    add("--no-header-in", **_REPEATED, metavar="FILE", help="this file has none")
    add("--skip-lines", type=int, default=0, metavar="N", help="at the top of each file")
    add("--comments", metavar="CHARS", help="characters that start a comment line (default #%%)")
    add("--encoding", default="utf-8", help="of text files (default utf-8)")
    add("--decimal", choices=("point", "comma"), help="the mark before decimals")
    add(
        "--missing",
        type=_words,
        metavar="WORDS",
        help="that mean no value (default NA and the like)",
    )
    add(
        "--time-format",
        metavar="FORMAT",
        help="of dates that do not start with the year, such as %%d/%%m/%%Y",
    )
    return add


def _shared(given: argparse.Namespace) -> dict[str, Any]:
    keys = [text.rpartition("=") for text in given.key]
    headers = dict.fromkeys(given.header_in, True) | dict.fromkeys(given.no_header_in, False)
    return vars(given) | {
        "features": _files(_with_labels(("--features", "--labels"), given.features, given.labels)),
        "edge_features": _files(_named("--edge-features", given.edge_features, "edge_attr")),
        "splits": _files(_named("--split", given.split, None)),
        "key": {file or None: column != "none" and _column(column) for file, _, column in keys},
        "dtypes": _named("--dtype", given.dtype, "x"),
        "header": {None: given.header} | headers,
        "memory_bytes": given.memory,
        "progress": not given.quiet,
    }


def _add_import(commands: Any) -> None:
    parser = commands.add_parser(
        "import", help="convert a graph into a dataset", allow_abbrev=False
    )
    parser.set_defaults(run=_run_import)
    add = parser.add_argument
    add(
        "source",
        help="a table of edges (text, .npy, Parquet, Feather, JSON or - for the standard input), "
        "a matrix, a schema .yaml, an OGB folder or a GraphBolt metadata.yaml",
    )
    add("folder", help="where the dataset goes")
    add("--dry-run", action="store_true", help="show what the first rows are taken for, and stop")

    add = parser.add_argument_group("edges", "A column is a name, or a number from 1.").add_argument
    add(
        "--columns",
        type=_columns,
        metavar="SRC,DST[,WEIGHT]",
        help="default: by their names, or else the first two",
    )
    add(
        "--edge-feature-columns",
        **_REPEATED,
        metavar="[NAME=]COLUMNS",
        help="such as a,b or a..z (default name edge_attr)",
    )
    add("--edge-time-column", type=_column, metavar="COLUMN", help="whole numbers or dates")
    add("--node-types", type=_words, metavar="SRC,DST", help="such as user,item")
    add("--relation-column", type=_column, metavar="COLUMN", help="makes a relation of each value")
    add(
        "--layout",
        choices=("rows", "columns", "matrix"),
        help="whether an edge is a row, a column, or an entry of an adjacency matrix",
    )
    add("--add-reverse", action="store_true", help="add the reverse of every edge")
    add(
        "--merge-repeats",
        action="store_true",
        help="keep the first of edges with the same ends and time",
    )

    add = parser.add_argument_group("nodes").add_argument
    add(
        "--ids",
        choices=("dense", "sparse", "string"),
        help="sparse and string ids are numbered from 0, and the map is kept "
        "(default: as the keys of --nodes are, or else dense)",
    )
    add(
        "--num-nodes",
        type=int,
        metavar="N",
        help="default: the features' rows, or the largest id + 1",
    )
    add("--nodes", metavar="FILE", help="a table with a row for each node")
    add(
        "--feature-columns",
        **_REPEATED,
        metavar="[NAME=]COLUMNS",
        help="of that table, such as a,b or a..z (default name x)",
    )
    add(
        "--label-column",
        **_REPEATED,
        metavar="[NAME=]COLUMN",
        help="numbers or class names (default name y)",
    )
    add("--split-column", type=_column, metavar="COLUMN", help="makes a split of each value")
    add("--time-column", type=_column, metavar="COLUMN", help="whole numbers or dates")

    add = _add_shared(parser, "replace a dataset that is in the folder")
    add("--time-unit", choices=TIME_UNITS[1:], help="what times that are numbers count since 1970")


def _finished(job: str, arguments: dict[str, Any]) -> list[str]:
    understood = run(job, arguments)
    return [] if arguments["quiet"] else describe_dataset(arguments["folder"], understood)


def _run_import(given: argparse.Namespace) -> list[str]:
    options = ("--feature-columns", "--label-column")
    chosen = {
        "feature_columns": _with_labels(options, given.feature_columns, given.label_column),
        "edge_feature_columns": _named(
            "--edge-feature-columns", given.edge_feature_columns, "edge_attr"
        ),
    }
    for flag, cure in (("features", "--feature-columns"), ("labels", "--label-column")):
        for text in getattr(given, flag) if given.nodes else ():
            if re.fullmatch(r"[\w ,]+", text) and not os.path.exists(text):
                raise ArgumentError(f"{text} is no file: for columns of --nodes, pass {cure}")
    arguments = _shared(given)
    for option, named in chosen.items():
        arguments[option] = {name: _columns(text) for name, text in named.items()}
    return aligned(run("preview", arguments)) if given.dry_run else _finished("import", arguments)


def _add_add(commands: Any) -> None:
    parser = commands.add_parser(
        "add", help="add features or splits to a dataset", allow_abbrev=False
    )
    parser.set_defaults(run=lambda given: _finished("add", _shared(given)))
    parser.add_argument("folder", help="the dataset")
    parser.add_argument("--node-type", metavar="TYPE", help="that the features and splits are of")
    parser.add_argument(
        "--relation", type=_words, metavar="SRC,NAME,DST", help="that the edge features are of"
    )
    parser.add_argument(
        "--row-order",
        choices=("table", "nodes"),
        help="of rows without a key: that of the import's --nodes, or that of the nodes' numbers",
    )
    _add_shared(parser, "replace features and splits of the same names")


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
    commands = parser.add_subparsers(required=True, metavar="{import,add,info}")
    _add_import(commands)
    _add_add(commands)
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
