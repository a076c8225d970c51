"""Once the tables are read: numbers the nodes of a type, and puts their rows in that order."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from .._errors import ArgumentError, FileFormatError, listed
from .alignment import Alignment, Feature, first_absent, is_in_order, refuse_repeats
from .columns import Column, Keys, Rows, Workspace, aligned, row_by_row
from .headers import are_whole
from .numbering import is_new, number_keys
from .sorting import in_order_of, repeated_rows
from .source import Nodes, Part, Split
from .table import note, shown
from .text import TextTable
from .values import Ids

MAX_NODES = 2**40
_MAX_SPLITS = 1000
# Ids this sparse would make an indptr far larger than the edges.
_FREE_NODES, _NODES_PER_EDGE = 1 << 24, 16
_MAP_THEM = "to map such ids, pass --ids sparse"


def require_within(ids: Ids, count: int, what: object, counter: str = "") -> None:
    ids.nodes = ids.keys.columns[0]
    least, largest = ids.nodes.bounds()
    cure = f"; {_MAP_THEM}" * isinstance(what, Nodes)
    if least < 0:
        ids.refuse(lambda found: found < 0, f"is negative{cure}")
    if largest >= count:
        problem = (
            "is too large"
            if count == MAX_NODES
            else f"is outside the {count} {what}, numbered from 0{counter}"
        )
        ids.refuse(lambda found: found >= count, problem + cure)


@dataclass
class Order:
    """The nodes or edges of a part, once they are counted."""

    part: Part
    count: int
    names: Keys | None = None  # each node's id, if they are mapped
    listed: Column | None = None  # the node of each row that has no key, unless that is its number
    no_order: str = ""  # why rows without a key cannot be placed, if so

    def _require_rows(self, column: Column, what: str, feature: Feature) -> None:
        if self.no_order:
            raise ArgumentError(f"{what} has no column of ids, and {self.no_order}")
        if column.rows != self.count:
            cure = "; if a column has the ids, pass --key" * (
                feature.alignment is not None and column.like.ndim > 1
            )
            where = f"{feature.alignment.table.name}: " if feature.alignment else ""
            raise FileFormatError(
                f"{where}{what} has {column.rows} rows, but there are {self.count} "
                f"{self.part}{cure}"
            )

    def rows(self, name: str, feature: Feature) -> Column:
        column, nodes = feature.in_own_order(self.count), self.listed
        if (key := feature.key) is None:
            self._require_rows(column, f"the feature {name!r}", feature)
        else:
            refuse_repeats(key)
            if (nodes := key.nodes).rows < self.count:
                first = first_absent(nodes)
                id_ = self.names.read(first, first + 1)[0] if self.names else first
                raise FileFormatError(
                    f"{key.table.name} has no row for {self.count - nodes.rows} of the "
                    f"{self.count} {self.part}, of which the first is {shown(id_)}"
                )
        if nodes is not None and not is_in_order(nodes):
            column.become(in_order_of(nodes, column))
        return column

    def _picked(self, marks: Column, nodes: Column | None, value: int) -> Column:
        def pieces() -> Rows:
            for first, own, *ids in aligned(marks, *[nodes] if nodes else []):
                places = np.flatnonzero(own == value)
                yield ids[0][places].astype(np.int64) if ids else first + places

        return marks.work.column(pieces(), np.int64)

    def _listed_split(self, name: str, split: Split) -> Column:
        assert split.ids is not None
        nodes, table = split.ids.nodes, split.ids.table
        if split.unread and nodes.rows == self.count:
            raise FileFormatError(
                f"{table.name} has a row for every node, so {' or '.join(split.unread)} may say "
                f"which are in the split: mark those with {name!r}, or save only their ids"
            )
        if repeats := sum(map(len, repeated_rows({"node": nodes}))):
            note(f"the split {name!r} keeps the repeated ids of {table.name}: {repeats} in all")
        return nodes.work.column(nodes.pieces(), np.int64)

    def split(self, name: str, split: Split | Feature) -> Column:
        if isinstance(split, Feature):
            return split.values.finish()
        nodes = split.ids.nodes if split.ids else self.listed
        if split.marks is None:
            return self._listed_split(name, split)
        marks = split.marks.in_own_order(self.count)
        if split.ids is None:
            self._require_rows(marks, f"the mask {name!r}", split.marks)
        else:
            refuse_repeats(split.ids)
        if (classes := split.marks.values.classes) is not None and name not in classes:
            raise FileFormatError(
                f"{split.marks.values.name} has the splits {listed(classes)}, but not {name!r}"
            )
        return self._picked(marks, nodes, 1 if classes is None else classes.index(name))

    def splits(self) -> dict[str, Column]:
        found = {name: self.split(name, split) for name, split in self.part.splits.items()}
        if isinstance(self.part, Nodes) and (names := self.part.split_names) is not None:
            marks, classes = names.in_own_order(self.count), names.values.classes or []
            if len(classes) > _MAX_SPLITS or set(classes) & set(found):
                raise FileFormatError(
                    f"the split column of {names.values.name} has over {_MAX_SPLITS} names, "
                    "or that of another split"
                )
            for code, name in enumerate(classes):
                found[name] = self._picked(marks, self.listed, code)
        return found


def _columns_of(nodes: Nodes) -> list[Ids]:
    return [
        *filter(None, [nodes.listing]),
        *(ids for ends in nodes.ends for ids in ends),
        *nodes.keyed,
    ]


def _note_spare_row(feature: Feature, least: int) -> None:
    table = feature.alignment.table if feature.alignment else None
    spare = isinstance(table, TextTable) and table.names is None and table.rows == least + 1
    if table and spare and are_whole(table.sample(0)[:1]):
        note(
            f"{table.name} has one more row than the edges need nodes; if its first line is a "
            f"header, pass --header-in {table.name}, and otherwise --num-nodes {table.rows}"
        )


def _count_by_rows(nodes: Nodes, least: int) -> int | None:
    """The number of nodes, as the tables that have a row for each show it."""
    marks = [
        split.marks for split in nodes.splits.values() if isinstance(split, Split) and split.marks
    ]
    features = list(nodes.features.values())
    open_: list[Alignment] = []
    for feature in features:
        alignment = feature.alignment
        if feature.key is not None:
            return max(least, feature.key.keys.rows)
        if alignment is None or (
            len(alignment.readings()) == 1 and feature.values.column.rows >= least
        ):
            _note_spare_row(feature, least)
            return feature.values.column.rows
        open_.append(alignment)
    if not open_:
        return None
    options = [set(each.readings(least)) for each in open_]
    counts = set.intersection(*options) or options[0]
    possible = sorted(count for count in counts if count >= least) or [max(counts)]
    if len(possible) > 1:
        masks = {
            m.values.column.rows
            for m in marks
            if m.alignment and not m.alignment.doubtful and m.key is None
        }
        possible = sorted(masks & set(possible)) or possible
    unsure = next((each for each in open_ if len(each.readings()) > 1), open_[0])
    if len(possible) > 1 and not (unsure.flagged and unsure.doubtful and possible[0] == least):
        raise unsure.question()
    return possible[0]


def _note_scattered(nodes: Nodes, ends: list[Column], count: int, work: Workspace) -> None:
    used, step = 0, work.budget.items(2)
    for start in range(0, count, step):
        seen = np.zeros(min(step, count - start), bool)
        for ids in (piece for column in ends for piece in column.pieces()):
            seen[ids if count <= step else ids[(ids >= start) & (ids < start + step)] - start] = (
                True
            )
        used += int(np.count_nonzero(seen))
    if count > 100 and 2 * used < count:
        note(f"the ids give {count} {nodes}, of which only {used} have edges; {_MAP_THEM}")


def _dense(nodes: Nodes, work: Workspace) -> Order:
    ends = [ids for group in nodes.ends for ids in group]
    count, counter = nodes.count, ""
    if count is None and nodes.table is not None:
        count, counter = nodes.table.table.rows, nodes.table.table.name
    if count is None:
        for ids in ends:
            require_within(ids, MAX_NODES, nodes)
        least = 1 + max((ids.nodes.bounds()[1] for ids in ends), default=-1)
        if (count := _count_by_rows(nodes, least)) is None:
            count, edges = least, sum(group[0].keys.rows for group in nodes.ends)
            name = ends[0].table.name if ends else "the source"
            if edges == 0 and nodes.type is None:
                raise FileFormatError(
                    f"{name} has no edges; for a graph without any, pass --num-nodes"
                )
            if count > _FREE_NODES + _NODES_PER_EDGE * edges:
                raise FileFormatError(
                    f"{name} has the id {count - 1}, but only {edges} edges: "
                    "pass --ids sparse, or --num-nodes if there really are so many"
                )
            _note_scattered(nodes, [ids.nodes for ids in ends], count, work)
        else:
            values = (feature.values for feature in nodes.features.values())
            counter = min(values, key=lambda each: abs(each.column.rows - count)).name
    for ids in _columns_of(nodes):
        require_within(ids, count, nodes, counter and f", for which {counter} has rows")
    if nodes.listing is not None:
        refuse_repeats(nodes.listing)
    if nodes.table is not None:
        table = nodes.table.table
        if gaps := [gap for gap in table.gaps or () if gap < count]:
            table.fail_at(gaps[0], "a line above is empty, but may be a node: remove it")
        if table.rows != count:
            raise FileFormatError(
                f"{table.name} has {table.rows} rows, but there are {count} {nodes}"
            )
    return Order(nodes, count, listed=nodes.listing.nodes if nodes.listing else None)


def _share_out(numbers: Column, first: int, group: list[Ids]) -> int:
    """Gives each column its numbers, which are side by side. Returns where they end."""
    width, work = len(group), numbers.work
    for ids in group:
        ids.nodes = work.column(dtype=np.int32)
    step = work.budget.piece(64) * width
    for start in range(first, stop := first + width * group[0].keys.rows, step):
        piece = numbers.read(start, min(start + step, stop))
        for place, ids in enumerate(group):
            ids.nodes.append(piece[place::width])
    return stop


def _first_appearances(groups: list[list[Ids]], numbers: Column, strings: bool) -> Keys:
    names, first = numbers.work.keys(strings), 0
    for group in groups:
        for keys in row_by_row(*(ids.keys for ids in group)):
            own = numbers.read(first, first := first + len(keys))
            names.append(keys.filter(pa.array(is_new(own, names.rows))))
    return names


def _mapped(nodes: Nodes, work: Workspace) -> Order:
    listed = [[nodes.listing]] if nodes.listing else []
    groups = listed + nodes.ends + [[ids] for ids in nodes.keyed]
    known = [[nodes.known]] if nodes.known else []
    tables = (
        known
        + [[ids.keys for ids in group] for group in groups]
        + [[keys] for keys, _ in nodes.probes]
    )
    numbers = number_keys(tables, work)
    done = nodes.known.rows if nodes.known else 0
    for group in groups:
        done = _share_out(numbers, done, group)
    if nodes.listing is not None:
        refuse_repeats(nodes.listing)
        names = nodes.listing.keys
        listing = nodes.listing.table
        where = f"is not listed in {listing.label(nodes.listing.place)} of {listing.name}"
    else:
        names = nodes.known or _first_appearances(nodes.ends, numbers, nodes.strings)
        where = "is not a node" + "; --nodes lists those without edges" * (not nodes.known)
    count = names.rows
    if count == 0 and not listed and not known and nodes.type is None:
        raise FileFormatError(
            f"{nodes.ends[0][0].table.name} has no edges; for a graph without any, pass --nodes"
        )
    for keys, question in nodes.probes:
        if (numbers.read(done, done := done + keys.rows) < count).all():
            raise question
    numbers.discard()
    for group in nodes.doubtful:
        if all(ids.nodes.read(0, 1)[0] >= count for ids in group):
            table = group[0].table
            assert isinstance(table, TextTable)
            table.take_header()
            for ids in group:
                ids.nodes.become(work.column(ids.nodes.pieces(1)))
                ids.dropped = 1
    for ids in _columns_of(nodes):
        if ids.nodes.bounds()[1] >= count:
            ids.refuse(lambda found: found >= count, where + _header_hint(ids, nodes, count))
        if ids.keys is not names:
            ids.keys.discard()
    no_order = "with mapped ids, such rows need --nodes, which lists the id of each row"
    return Order(nodes, count, names, no_order="" if listed or known else no_order)


def _header_hint(ids: Ids, nodes: Nodes, count: int) -> str:
    if (
        isinstance(ids.table, TextTable)
        and ids.table.names is None
        and ids.nodes.read(0, 1)[0] >= count
    ):
        return f"; if this line is a header, pass --header-in {ids.table.name}"
    listing = nodes.listing and nodes.listing.table
    if isinstance(listing, TextTable) and listing.names and listing.width == 1:
        return (
            f"; if that has no header, pass --no-header-in {listing.name}, and if a node's id is "
            "its row's number, --key none"
        )
    return ""


def number_nodes(nodes: Nodes, work: Workspace) -> Order:
    for ids in _columns_of(nodes):
        ids.require_whole()
    if nodes.ids is None:
        keys = nodes.listing and nodes.listing.keys
        nodes.ids = (
            "dense" if not keys or keys.columns[0].bounds() == (0, keys.rows - 1) else "sparse"
        )
    return _dense(nodes, work) if nodes.ids == "dense" else _mapped(nodes, work)


def refuse_numbered_splits(nodes: Nodes) -> None:
    """Where pandas has numbered the columns of one file, a split's first 0 may be no node."""
    tables = [feature.alignment.table for feature in nodes.features.values() if feature.alignment]
    texts = [table for table in tables if isinstance(table, TextTable)]
    if nodes.numbered_splits and any(table.names and table.names[0] == "0" for table in texts):
        raise Alignment(nodes.numbered_splits[0], doubtful=True).question()
