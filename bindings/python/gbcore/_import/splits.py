"""The forms of a split's file: a list of ids, a mask, or a table that names each node's split."""

import re
from typing import Any

import numpy as np

from .._errors import FileFormatError
from . import headers
from .alignment import Alignment, Feature
from .arrays import ArrayTable
from .attaching import Attacher
from .matrices import Sideways
from .source import Nodes, Split
from .table import Table, note
from .text import TextTable
from .values import CLASSES

_NAMES = {"train", "training", "val", "valid", "validation", "dev", "test"}
_BOOLS = {"true", "false"}
_MARKS = {"0", "1", "0.0", "1.0", f"{0:.18e}", f"{1:.18e}", *_BOOLS}


def _all_in(sample: list[str], words: set[str]) -> bool:
    return bool(sample) and {text.lower() for text in sample} <= words


def _marks(attacher: Attacher, name: str, alignment: Alignment, place: int) -> Feature:
    table = alignment.table
    is_mask = _all_in(table.sample(place)[-1:], _MARKS)
    dtype = np.dtype(bool) if is_mask else CLASSES
    return Feature(attacher.typed(table, [place], f"split {name}", dtype), alignment)


def _of_column(attacher: Attacher, nodes: Nodes, name: str, table: Table) -> Split:
    option = attacher.opener.header
    sample = table.sample(0)
    # Three ids that are 0 or 1 would repeat one.
    below = sample[len(sample) > 1 and not headers.is_value(sample[0]) :]
    is_mask = _all_in(below, _MARKS) and (len(below) > 2 or _all_in(below[-1:], _BOOLS))
    if is_mask or (len(sample) > 2 and _all_in(sample[1:], _NAMES | {name.lower()})):
        alignment = Alignment(table, None, attacher.take_header(table), bool(option.default))
        attacher.require_counting(nodes, alignment)
        return Split(marks=_marks(attacher, name, alignment, 0))
    ids = attacher.ids(nodes, table, 0, f"split {name}")
    if not isinstance(table, TextTable) or not table.top:
        return Split(ids)
    if nodes.strings and option.own(table) is None:
        # Any word may be an id, so only one that is no node can be a header.
        if option.default or (option.default is None and headers.has_header(table, (0,))):
            attacher.unsure.append(table)
            nodes.doubtful.append([ids])
    elif attacher.take_header(table):
        if sample[0] != "0" or sample.count("0") > 1:
            table.take_header()
        else:
            attacher.unsure.remove(table)
            nodes.numbered_splits.append(table)
    return Split(ids)


def _mark_place(name: str, alignment: Alignment, places: list[int]) -> int | None:
    """The column that says which rows are in the split. None if all are."""
    table = alignment.table
    samples = {place: table.sample(place)[alignment.doubtful :] for place in places[:100]}
    masks = [place for place, sample in samples.items() if _all_in(sample, _MARKS)]
    own = headers.named(table, f"(is)?{re.escape(headers.plain(name))}(mask)?|mask")
    marked = [place for place in masks if place in own]
    marked += [place for place in headers.named(table, headers.SPLIT) if place not in masks]
    marked += [place for place, sample in samples.items() if set(sample) & (_NAMES | {name})]
    alone = len(places) == 1 and alignment.key is None
    if marked or not masks or (headers.named(table, "labels?|y|class") and not alone):
        return marked[0] if marked else None
    place = masks[-1]
    are_bools = _all_in(samples[place], _BOOLS)
    if place == 0 and not are_bools and (len(places) > 1 or len(samples[0]) < 3):
        return None
    # Under another name, such as is_test or fold, it may mean the opposite.
    unnamed = table.names is None or table.names[place].isdecimal()
    only = masks == places or (len(places) == 2 and are_bools)
    if len(masks) == 1 and only and (unnamed or alone):
        return place
    raise FileFormatError(
        f"{table.name}: {table.label(place)} may be a mask for the split, or "
        f"something else: name that column {name!r} in a header, or save only the ids"
    )


def _of_table(attacher: Attacher, nodes: Nodes, name: str, table: Table) -> Split:
    alignment, places = attacher.align(nodes, table)
    if (mark := _mark_place(name, alignment, places)) is None:
        ids = alignment.key
        if ids is None:
            own = [p for p in headers.named(table, re.escape(headers.plain(name))) if p in places]
            place, *places = dict.fromkeys([*own, *places])
            ids = attacher.ids(nodes, table, place, "key")
        if places:
            note(f"only {table.label(ids.place)} of {table.name} is read, as the split {name!r}")
        return Split(ids, unread=[table.label(place) for place in places[:8]])
    is_mask = table.names and _all_in(table.sample(places[0]), _MARKS)
    if alignment.key is None and places[0] != mark and not is_mask:
        alignment = Alignment(table, attacher.ids(nodes, table, places[0], "key"))
    attacher.require_counting(nodes, alignment)
    return Split(alignment.key, _marks(attacher, name, alignment, mark))


def add_split(attacher: Attacher, nodes: Nodes, name: str, given: Any) -> None:
    opener = attacher.opener
    table = opener.table(given, f"splits[{name!r}]", strings=nodes.strings)
    if isinstance(table, ArrayTable) and table.width != 1:
        raise FileFormatError(
            f"{table.name} has shape {table.array.shape}, but must be a vector of ids"
        )
    if isinstance(table, TextTable) and len(table.top) == 1 < table.width:
        header = opener.header.own(table)
        if not (headers.has_header(table, tuple(range(table.width))) if header is None else header):
            table = Sideways(table)
    table.width = table.width or 1  # An empty file lists no nodes.
    read = _of_column if table.width == 1 else _of_table
    nodes.add("splits", name, read(attacher, nodes, name, opener.use(table)))
