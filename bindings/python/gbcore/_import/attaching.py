"""Attaches the columns of tables to nodes or edges, as their features and times."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from .._errors import ArgumentError, FileFormatError
from .._manifest import TIME
from . import headers
from .alignment import Alignment, Feature, if_numbering, is_in_order
from .cells import whole_numbers
from .columns import Column
from .dialect import Dialect
from .opening import ByFile, Opener, is_path, path_of
from .source import Nodes, Part
from .table import Batch, Choice, Table, require
from .text import TextTable
from .values import CLASSES, Copy, Ids, Times, Values, dtype_of

_MAX_DOUBTS = 8  # Each costs a copy of the column.


@dataclass
class Chosen:
    """The columns of a node or edge table that become features, times and splits."""

    feature_columns: Mapping[str, Choice | Sequence[Choice]] | None = None
    time_column: Choice | None = None
    split_column: Choice | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.feature_columns, Mapping | None):
            raise ArgumentError("feature_columns must map the names of features to columns")

    def choices(self) -> list[Choice]:
        found: list[Any] = [self.time_column, self.split_column]
        for columns in (self.feature_columns or {}).values():
            found += columns if isinstance(columns, list | tuple | range) else [columns]
        return [choice for choice in found if choice is not None]


def by_name(choices: Sequence[Any]) -> bool:
    return any(isinstance(c, str) and not re.fullmatch(r"\d+\.\.\d+", c) for c in choices)


def key_names(part: Part) -> str:
    """The pattern of the names that make a column the key."""
    if not isinstance(part, Nodes):
        return f"{headers.EDGE_ID}|id"
    own = [f"{part.type}id", part.type] if part.type else []
    if part.listing and (names := part.listing.table.names):
        own += filter(None, [names[part.listing.place]])
    return "|".join([headers.KEY, *(re.escape(headers.plain(name)) for name in own)])


def _key_or_none(table: Table, place: int, other: Ids | None = None) -> str:
    name, number = table.name, other and other.place + 1
    if name.endswith("']"):  # It is in memory.
        return f"pass key={{{name!r}: {place + 1}}}, or {number or False} in place of that number"
    return f"pass --key {name}={place + 1} or --key {name}={number or 'none'}"


def _row_numbers(table: Table) -> list[int]:
    """The columns without a name: a text's first, or the levels of pandas' index."""
    unnamed = headers.named(table, headers.INDEX)
    if isinstance(table, TextTable) and table.names:
        unnamed = [place for place in unnamed if place == 0 or table.names[place]]
    return unnamed if table.width > 1 else []


def _index(table: Table) -> list[list[str]]:
    return [table.sample(place) for place in _row_numbers(table)]


def _counting(table: Table, place: int) -> Callable[[Batch], None]:
    """Row numbers that do not count up may be ids, or be left over from sorting."""
    problem = f"is out of step, so this column may hold ids: {_key_or_none(table, place)}"
    start = table.sample(place)[:1] == ["1"]

    def check(batch: Batch) -> None:
        numbers = whole_numbers(batch.column(place), problem)
        require(numbers == start + table.rows + np.arange(len(batch)), numbers, problem)

    return check


@dataclass
class Attacher:
    opener: Opener
    dtypes: Mapping[str, Any] = field(default_factory=dict)
    dtypes_used: set[str] = field(default_factory=set)
    unsure: list[Table] = field(default_factory=list)  # tables whose first line may be a header

    def for_format(self, delimiter: str | None, header: bool | None = False) -> "Attacher":
        """For the files of a format that says how they are written."""
        own: Any = {"header": ByFile("header", header), "key": ByFile("key", False)}
        return replace(self, opener=replace(self.opener, dialect=Dialect(delimiter), **own))

    def require_options_used(self) -> None:
        self.opener.header.require_used()
        self.opener.key.require_used()
        key = self.opener.key.default
        if isinstance(key, str) and not any(table.has(key) for table in self.opener.tables):
            raise ArgumentError(f"no table has a column {key!r} for --key")
        if unused := set(self.dtypes) - self.dtypes_used:
            raise ArgumentError(f"there is a dtype for {unused.pop()!r}, but no such feature")

    def _dtype(self, name: str) -> Any:
        self.dtypes_used.add(name)
        return dtype_of(name, self.dtypes.get(name))

    def values(
        self, table: Table, places: Sequence[int], name: str, floats: bool = False
    ) -> Values:
        return self.typed(table, places, name, self._dtype(name), floats)

    def typed(
        self, table: Table, places: Sequence[int], role: str, dtype: Any, floats: bool = False
    ) -> Values:
        dialect, work = self.opener.dialect, self.opener.work
        return Values(self.opener.use(table), places, role, dialect, work, dtype, floats=floats)

    def ids(self, part: Part, table: Table, place: int, role: str) -> Ids:
        part.keyed.append(Ids(self.opener.use(table), place, role, part.strings, self.opener.work))
        return part.keyed[-1]

    def take_header(self, table: Table, named: bool = False, free: tuple[int, ...] = ()) -> bool:
        """Returns whether it is in doubt. A bare --header may be meant for another file."""
        if not isinstance(table, TextTable) or not table.top:
            return False
        option = self.opener.header
        if (header := option.own(table)) is None:
            header = named or headers.has_header(table, free, by_names=option.default is not False)
        if header:
            table.take_header()
        elif doubtful := header is None and option.default is not False:
            self.unsure.append(table)
            return doubtful
        return False

    def add_columns(self, part: Part, table: Table, chosen: Chosen) -> None:
        """Of the table that lists the part."""
        alignment = part.table if isinstance(part, Nodes) else None
        for name, columns in (chosen.feature_columns or {}).items():
            values = self.values(table, table.places(columns), name)
            part.add("features", name, Feature(values, alignment))
        if chosen.time_column is not None:
            place = table.place(chosen.time_column)
            times = Times(table, place, self.opener.dialect, self.opener.work)
            part.add("features", TIME, Feature(times, alignment))
            part.timed = True
        if isinstance(part, Nodes) and chosen.split_column is not None:
            names = self.typed(table, [table.place(chosen.split_column)], "splits", CLASSES)
            part.split_names = Feature(names, alignment)

    def _given_key(self, table: Table) -> Any:
        """A key for all files is for those that have such a column, and another."""
        own, key = self.opener.key.own(table), self.opener.key.default
        if own is not None or key is None or key is False:
            return key if own is None else own
        first = table.top[0][1] if isinstance(table, TextTable) and table.top else []
        has = (
            key.casefold() in map(str.casefold, table.names or first)
            if isinstance(key, str)
            else True
        )
        return key if has and table.width > 1 else None

    def _key_place(self, part: Part, table: Table, key: Any) -> int | None:
        if key is not None or table.width < 2:
            return None if key is None or key is False else table.place(key)
        if found := table.index or headers.named(table, key_names(part)):
            return found[0]
        # Names cannot be among the numbers of a feature, so an index or first column is a key.
        for place in [*headers.named(table, headers.INDEX), 0] if part.strings else ():
            if headers.has_words(table, place):
                return place
        pair = table.width == 2 and not headers.named(table, headers.INDEX)
        return 0 if pair and isinstance(part, Nodes) and headers.has_words(table, 1) else None

    def align(self, part: Part, table: Table) -> tuple[Alignment, list[int]]:
        """And the columns that are neither a key nor row numbers."""
        key, flagged = self._given_key(table), bool(self.opener.header.default)
        free = (0,) if part.strings and table.width > 1 else ()
        doubtful = self.take_header(table, isinstance(key, str), free)
        place = self._key_place(part, table, key)
        skipped = {place, *_row_numbers(table)}
        others = [each for each in range(table.width) if each not in skipped]
        if place is None:
            doubtful = doubtful or self._may_have_numbers_for_names(table)
            return Alignment(table, None, doubtful, flagged), others
        ids = self.ids(part, table, place, "key")
        if doubtful and isinstance(table, TextTable):
            numbered = headers.is_numbered(first := table.top[0][1][: table.width])
            if not numbered and not flagged:
                raise Alignment(table, doubtful=True).question()
            if not numbered or part.strings or table.sample(place).count(first[place]) > 1:
                table.take_header()
        if key is None and place in headers.named(table, headers.COUNTER):
            self._doubt_columns(part, table, others, ids)
        return Alignment(table, ids), others

    def _may_have_numbers_for_names(self, table: Table) -> bool:
        option = self.opener.header
        if not isinstance(table, TextTable) or table.names or len(table.top) < 2:
            return False
        told = option.own(table) is not None or option.default is False
        if doubtful := not told and headers.is_run(table.top[0][1][: table.width]):
            self.unsure.append(table)
        return doubtful

    def require_counting(self, part: Part, alignment: Alignment) -> None:
        """For rows that are taken in their order."""
        table, lister = alignment.table, part.lister
        if alignment.key or self._given_key(table) is not None:
            return
        if lister and _index(lister) and _index(lister) == _index(table):
            return  # It is left over from the frame that also gave the part's own rows.
        for place in _row_numbers(table):
            table.attach(_counting(table, place), [place], "row numbers")

        def ask(index: Column) -> None:
            if lister and not is_in_order(index):
                cure = f"--key {table.name}=none"
                if table.name.endswith("']"):
                    cure = f"key={{{table.name!r}: False}}"
                raise FileFormatError(
                    f"{table.name} and {lister.name} have one index in different orders: match "
                    f"them with .loc[other.index], or pass {cure} to take rows by position"
                )

        if lister and (table.indexed or _row_numbers(table)):
            for place in _row_numbers(lister) + lister.index * isinstance(part, Nodes):
                if_numbering(lister, place, self.opener.work, ask)

    def add_feature(self, part: Part, name: str, given: Any, kind: str = "features") -> None:
        table = self.opener.rows_or_table(given, f"{kind}[{name!r}]")
        if not isinstance(table, Table):
            source = f" in {path_of(given)}" if is_path(given) else ""
            copy = Copy(table, repr(name) + source, self.opener.work, self._dtype(name))
            return part.add(kind, name, Feature(copy))
        table.width = table.width or 1  # An empty file has no rows.
        alignment, places = self.align(part, table)
        self.require_counting(part, alignment)
        if not isinstance(part, Nodes) and all(headers.ends_among(table.names or [])):
            raise FileFormatError(
                f"{table.name} lists edges, whose ends would become features: import it as the "
                "edge list, with --edge-feature-columns"
            )
        if not places or (table.width == 1 and headers.named(table, headers.KEY)):
            raise FileFormatError(f"{table.name} has only a key, and no values for {name!r}")
        part.add(kind, name, Feature(self.values(table, places, name), alignment))
        if self._given_key(table) is None and alignment.key is None:
            self._doubt_columns(part, table, places)

    def _doubt_columns(
        self, part: Part, table: Table, places: list[int], key: Ids | None = None
    ) -> None:
        """Different whole numbers may be a key."""
        if len(places) > 1:
            named = [place for place in headers.named(table, ".*(id|key)") if place in places]
            second = places[1:] * (len(places) == 2)
            for place in dict.fromkeys([places[0], *named[:_MAX_DOUBTS], *second]):
                self._doubt_column(part, table, place, key)

    def _doubt_column(self, part: Part, table: Table, place: int, key: Ids | None) -> None:
        question = FileFormatError(
            f"{table.name}: {table.label(place)} may hold ids or be a feature: "
            + _key_or_none(table, place, key)
        )

        def ask(ids: Column) -> None:
            if ids.rows > 2:
                raise question

        if not if_numbering(table, place, self.opener.work, ask, table in self.unsure):
            return
        sample = table.sample(place)[table in self.unsure :]
        if isinstance(part, Nodes) and part.ids != "dense" and len(sample) > 2:
            keys, cells = self.opener.work.keys(part.strings), pa.array(sample, pa.large_string())
            keys.append(cells if part.strings else whole_numbers(cells, ""))
            part.probes.append((keys, question))
