"""A table of edges: which way it lies, whether it has a header, and which columns are the ends."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from .._errors import ArgumentError, FileFormatError, choice, listed
from . import headers
from .alignment import Feature
from .arrays import ArrayTable
from .attaching import Attacher, Chosen, by_name
from .dialect import NUMBER
from .matrices import Adjacency, MatrixMarket, Sideways
from .source import EdgeSet
from .table import Choice, Table, note, shown
from .text import TextTable
from .values import CLASSES

WEIGHTS = "edge_weight"


@dataclass
class EdgeColumns:
    """What the user says of a table of edges."""

    columns: Sequence[Choice] | None = None
    relation_column: Choice | None = None
    layout: str | None = None
    chosen: Chosen = field(default_factory=Chosen)

    def __post_init__(self) -> None:
        choice("layout", self.layout, dict.fromkeys([None, "rows", "columns", "matrix"]))
        if self.columns is not None and (
            isinstance(self.columns, str)
            or not hasattr(self.columns, "__len__")
            or len(self.columns) not in (2, 3)
        ):
            raise ArgumentError(
                "columns must list the source, the destination and at most a weight"
            )

    def beside_ends(self) -> list[Choice]:
        relation = [] if self.relation_column is None else [self.relation_column]
        return [*relation, *self.chosen.choices()]

    def choices(self) -> list[Choice]:
        return [*(self.columns or ()), *self.beside_ends()]


def _ask_header(table: TextTable, cure: str) -> None:
    number, fields = table.top[0]
    line = shown(table.delimiter.join(fields))
    table.fail(number, f"{line} may be a header or hold ids: {cure}")


def _flag_is_for(table: TextTable, evidence: bool | None) -> bool:
    """Whether --header means this table too, when another needed it."""
    first = table.top[0][1]
    if evidence is None and headers.is_numbered(first[: table.width]):
        # pandas' column numbers, or the edge 0 -> 1. Seldom is an edge repeated, or node 0 bare.
        if first in (fields for _, fields in table.top[1:]):
            return True
        if not table.is_short or any("0" in fields[:2] for _, fields in table.top[1:]):
            cure = f"pass --header-in {table.name} or --no-header-in {table.name}"
            _ask_header(table, f"--header may be meant for another file, so {cure}")
    elif evidence is not False:
        return True
    note(
        f"{table.name} is read without a header, since its first line is an edge; "
        f"--header-in {table.name} would skip it"
    )
    return False


def _take_header(attacher: Attacher, edges: EdgeSet, table: TextTable, wanted: EdgeColumns) -> bool:
    """Returns whether the listed nodes must settle it."""
    option, first = attacher.opener.header, table.top[0][1]
    numbers = [
        c - 1 for c in (wanted.columns or (1, 2))[:2] if isinstance(c, int) and 0 < c <= len(first)
    ]
    strings = edges.source.strings or edges.target.strings
    evidence = headers.has_header(table, tuple(numbers) if strings else ())
    if not strings and not any(re.match(r"[+-]?[0-9]", first[place]) for place in numbers):
        evidence = True
    if strings and table.has_attributes:
        evidence = False
    header = option.own(table)
    if header is None and (option.default is False or by_name(wanted.choices())):
        header = option.default is not False
    if header is None:
        listed = edges.source is edges.target and edges.source.listing is not None
        if (
            strings
            and evidence is None
            and listed
            and len(wanted.choices()) in (0, 2)
            and not wanted.beside_ends()
        ):
            return True
        if option.default:
            others = [
                t for t in attacher.opener.tables if isinstance(t, TextTable) and t is not table
            ]
            rival = any(other.names or other in attacher.unsure for other in others)
            header = not rival or _flag_is_for(table, evidence)
        elif strings and evidence is None:
            _ask_header(table, "pass --header or --no-header")
        else:
            header = evidence
    if header:
        table.take_header()
    return False


def _commented_names(table: Table) -> list[str]:
    """As `np.savetxt` and SNAP write a header."""
    names = re.split(r"[\s,;|]+", table.caption) if isinstance(table, TextTable) else []
    return names if len(names) == table.width else []


def _ends(table: Table, taken: list[int]) -> list[int]:
    """The columns that are named so, or else the first two."""
    if not isinstance(table, TextTable):  # pandas' index is no end, unless it has a name.
        taken = taken + [place for place, name in enumerate(table.names or ()) if not name]
    free = [
        place for place in dict.fromkeys([*table.index, *range(table.width)]) if place not in taken
    ]
    names = table.names or _commented_names(table)
    sources, targets = ([p for p in end if p in free] for end in headers.ends_among(names))
    numbering = headers.named(table, f"{headers.INDEX}|{headers.EDGE_ID}")
    while len(free) > 2 and free[0] in numbering:
        free.pop(0)
    if len(free) < 2:
        cure = ": pass --delimiter, or --skip-lines for a title" * isinstance(table, TextTable)
        raise FileFormatError(f"{table.name} has {len(free)} column, but an edge needs two{cure}")
    first, of_edges = free[:2], headers.named(table, headers.OF_AN_EDGE)
    if table.names is None:  # A comment may be anything, so it only raises a doubt.
        if not (sources and targets) or [sources[0], targets[0]] == first:
            return first
    elif len(sources) == len(targets) == 1:
        if {*sources, *targets, *of_edges, *headers.named(table, "id")} & set(first):
            return sources + targets
    else:
        doubts = [first[0] in [*targets, *headers.named(table, headers.INDEX)], first[1] in sources]
        doubts += [place not in [*of_edges, *taken] for place in table.partitions]
        if len(free) > 2:
            doubts += [first[0] in headers.named(table, "id"), table.index == first[:1]]
            doubts += [place in of_edges for place in first]
        if not any(doubts):
            return first
    raise FileFormatError(
        f"{table.name} has the columns {listed(filter(None, names))}, and it is unclear which "
        "are an edge's source and destination: pass --columns SOURCE,DESTINATION"
    )


def _refuse_other_layouts(table: Table) -> None:
    """Before it is read, by its first rows."""
    index = headers.named(table, headers.INDEX)[:1]
    places = [place for place in range(table.width) if place not in index]
    width, rows = len(places), len(table.head)
    names = [table.names[place] for place in places] if table.names else []
    if width < 3 or all(headers.ends_among(names)):
        return
    if rows != width and not (rows < width and (rows < 4 or not table.is_short)):
        return
    cells = [table.sample(place) for place in places[:100]]
    if not all(NUMBER.fullmatch(text) and "," not in text for column in cells for text in column):
        return
    matrix = np.array(cells, float)
    if rows == width <= 4 or (names and not headers.is_numbered(names)):
        square = matrix.shape[0] == matrix.shape[1] and (
            np.isin(matrix, (0, 1)).all()
            or not matrix.diagonal().any()
            or (matrix == matrix.T).all()
        )
        if not square:
            return
    elif rows < min(width, 4) and (rows < 2 or (matrix[:, :2] % 1).any()):
        return
    other = "columns" if rows < min(width, 4) and table.is_short else "matrix"
    means = "each column an edge" if other == "columns" else "an adjacency matrix"
    raise FileFormatError(
        f"{table.name} has {width} columns and few rows, so it may be {means}: pass "
        f"--layout {other}, or --layout rows if each row is an edge"
    )


def _refuse_counts(table: TextTable, edges: EdgeSet, first: list[str]) -> None:
    """A first line with the numbers of nodes and edges would become an edge."""
    assert edges.src is not None
    rest, ends = table.rows - 1, [edges.src.keys, edges.dst.keys]
    counts = [int(text) for text in first if text.isascii() and text.isdecimal() and len(text) < 19]
    for of_edges in {rest, rest // 2 if rest % 2 == 0 and rest > 8 else rest}:
        if rest > 1 and len(counts) == len(first) and of_edges in counts:
            others = counts.copy()
            others.remove(of_edges)
            largest = 0
            if edges.source.ids == edges.target.ids == "dense":
                largest = max(int(ids.max()) for keys in ends for ids in keys.columns[0].pieces(1))
            if (
                largest
                <= max(others)
                <= (largest + 1 if rest < 8 and largest else max(2 * rest, 2 * largest))
            ):
                table.fail(
                    table.top[0][0],
                    f"{' '.join(first)} may be the counts of nodes and edges, or an edge: pass "
                    f"--header-in {table.name} to skip it, or --no-header-in {table.name}",
                )


def _note_numbered(table: TextTable) -> None:
    """A list that really starts with the edge 0 -> 1 tends to go on with node 0's other edges."""
    first, *rest = (fields[: table.width] for _, fields in table.top)
    if headers.is_numbered(first) and (first in rest or (len(rest) > 9 and "0" not in rest[0][:2])):
        note(
            f"the first line of {table.name} is read as the edge 0 -> 1; if it has pandas' column "
            f"numbers, pass --header-in {table.name}"
        )


def _laid_out(table: Table, wanted: EdgeColumns, budget: Any) -> Table:
    layout = wanted.layout or ("rows" if wanted.choices() else None)
    if isinstance(table, ArrayTable):
        shape = table.array.shape
        if len(shape) != 2 or (layout is None and shape[0] != 2 and not 2 <= shape[1] <= 4):
            raise FileFormatError(
                f"{table.name} has shape {shape}, but edges need (n, 2) or (2, n); for an "
                "adjacency matrix, pass --layout matrix"
            )
        if layout is None and shape == (2, 2):
            raise FileFormatError(
                f"{table.name} has shape (2, 2), so its edges may be its rows or its columns: "
                "pass --layout rows or --layout columns"
            )
        if layout == "columns" or (layout is None and shape[0] == 2):
            return ArrayTable(table.array, budget, 1)
    if layout == "columns":
        if not isinstance(table, TextTable):
            raise ArgumentError(
                f"{table.name} has named columns, so --layout columns does not apply"
            )
        return Sideways(table)
    if layout == "matrix":
        index = headers.named(table, headers.INDEX)[:1] + table.index
        return Adjacency(table, [place for place in range(table.width) if place not in index])
    if layout is None:
        _refuse_other_layouts(table)
    return table


def read_matrix(attacher: Attacher, edges: EdgeSet, table: Table, shape: Sequence[int]) -> None:
    """A table of rows, columns and perhaps values, which says how many nodes there are."""
    if edges.source is edges.target and shape[0] != shape[1]:
        raise FileFormatError(
            f"{table.name} has shape {tuple(shape)}, but a graph's matrix is square: for two "
            "kinds of node, pass --node-types"
        )
    for nodes, count in zip((edges.source, edges.target), shape, strict=True):
        if nodes.ids != "dense" or nodes.count not in (None, count):
            raise ArgumentError(
                f"{table.name} numbers its own nodes, so --ids and --num-nodes do not apply"
            )
        nodes.count = count
    edges.read_ends(attacher.opener.use(table), 0, 1, attacher.opener.work)
    if table.width > 2:
        edges.add("features", WEIGHTS, Feature(attacher.values(table, [2], WEIGHTS)))


def _note_unread(table: Table, edges: EdgeSet, ends: list[int]) -> None:
    skipped = headers.named(table, f"id|{headers.INDEX}|{headers.EDGE_ID}")
    unread = [place for place in range(table.width) if place not in [*table.roles, *skipped]]
    if 2 in unread and ends == [0, 1] and edges.source.strings:
        middle, last = (set(table.sample(place)) for place in (1, 2))
        if (
            len(middle) < len(last)
            and not any(map(headers.is_value, last))
            and last & set(table.sample(0))
        ):
            raise FileFormatError(
                f"{table.name} may hold triples of head, relation and tail: pass "
                "--relation-column 2, or --columns 1,2"
            )
    if unread:
        read = " and ".join(map(table.label, ends))
        note(
            f"only {read} of {table.name} are read; --columns, --edge-feature-columns, "
            "--edge-time-column and --relation-column keep others"
        )


def _may_be_decimal_commas(table: TextTable) -> bool:
    """As in `a b 0,5`."""
    if table.delimiter != "," or table.dialect.delimiter is not None:
        return False
    lines = [",".join(fields) for _, fields in table.top[len(table.top) > 1 :]]
    return all(
        re.fullmatch(r"[^\s,]+\s+[^\s,]+(\s+[+-]?[0-9]+(,[0-9]+)?)+", line) for line in lines
    )


def read_edge_list(attacher: Attacher, edges: EdgeSet, table: Table, wanted: EdgeColumns) -> None:
    opener, doubtful = attacher.opener, False
    if isinstance(table, TextTable) and table.banner.startswith("matrixmarket"):
        if wanted.choices():
            raise ArgumentError(
                f"{table.name} is a Matrix Market file, so no columns can be chosen"
            )
        market = MatrixMarket(table)
        return read_matrix(attacher, edges, market, market.shape)
    if isinstance(table, TextTable) and table.top:
        if edges.source.strings and {",", ";"} <= set(table.delimiters):
            table.fail(table.top[0][0], "it has both commas and semicolons: pass --delimiter")
        if _may_be_decimal_commas(table):
            table.fail(
                table.top[0][0], "its commas may be decimal marks after spaces: pass --delimiter"
            )
        if table.has_attributes and table.width != 3:
            table.fail(
                table.top[0][0], "it has more than two ids before its attributes: pass --delimiter"
            )
        doubtful = _take_header(attacher, edges, table, wanted)
    elif isinstance(table, TextTable):
        table.width = 2
        return edges.read_ends(opener.use(table), 0, 1, opener.work)
    table = opener.use(_laid_out(table, wanted, opener.work.budget))
    if isinstance(table, Adjacency):
        return read_matrix(attacher, edges, table, table.shape)
    taken = table.places(wanted.beside_ends()) if wanted.beside_ends() else []
    src, dst, *weight = map(table.place, wanted.columns) if wanted.columns else _ends(table, taken)
    edges.read_ends(table, src, dst, opener.work)
    if doubtful:
        edges.source.doubtful.append(edges.source.ends[-1])
    if weight:
        edges.add(
            "features", WEIGHTS, Feature(attacher.values(table, weight, WEIGHTS, floats=True))
        )
    if wanted.relation_column is not None:
        edges.relations = attacher.typed(
            table, [table.place(wanted.relation_column)], "relation", CLASSES
        )
    attacher.add_columns(edges, table, wanted.chosen)
    if not wanted.choices():
        _note_unread(table, edges, [src, dst])
    kinds = [headers.plain(table.names[place]) for place in (src, dst)] if table.names else ["", ""]
    if (
        edges.source is edges.target
        and kinds[0].startswith(("user", "customer"))
        and kinds[1].startswith(("item", "product", "movie"))
    ):
        note(
            f"{table.label(src)} and {table.label(dst)} are read as one kind of node; "
            "--node-types keeps them apart"
        )
    told = opener.header.own(table) is not None or opener.header.default is False
    if isinstance(table, TextTable) and table.names is None and not told and len(table.top) > 1:
        first, second = (list(filter(None, fields)) for _, fields in table.top[:2])
        _note_numbered(table)
        # Matrix Market's line of sizes is as wide as its entries with their values.
        sizes = len(first) == 3 and first[0] == first[1]
        counts = first if len(first) > len(second) or len(first) == 2 or sizes else []
        edges.checks.append(partial(_refuse_counts, table, edges, counts))
