"""The table that lists the nodes of a type: its header, its key, and the kind of its ids."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from .._errors import ArgumentError, FileFormatError
from . import headers
from .alignment import Alignment, if_numbering, is_in_order, numbers_its_rows
from .attaching import Attacher, Chosen, by_name, key_names
from .columns import Column, aligned
from .source import Nodes
from .table import Choice, Table, note
from .text import TextTable


def _has_header(table: TextTable, nodes: Nodes, flagged: bool) -> bool:
    """For a first line that leaves it open."""
    if headers.is_numbered(table.top[0][1][: table.width]) and not nodes.strings:
        return table.sample(0).count("0") > 1 or (table.width > 1 and flagged)
    if not flagged and nodes.ids in (None, "string"):
        raise Alignment(table, doubtful=True).question()
    return True


def _find_key(table: Table, nodes: Nodes, used: list[int], foreign: list[int] | None) -> int | None:
    weak = headers.named(table, f"{headers.COUNTER}|{re.escape(headers.plain(nodes.type or '?'))}")
    found = table.index or sorted(headers.named(table, key_names(nodes)), key=weak.__contains__)
    found = [p for p in found if p not in (foreign or ()) and not (p in weak and p in used)]
    index = headers.named(table, headers.INDEX)[:1]
    labelled = [place for place in index if headers.has_words(table, place)]
    counted = index == [0] and not labelled
    has_role = 0 in used
    # With --ids, a first column that can be the key has always been.
    first_can = nodes.ids and foreign is None and not (counted or has_role or table.index)
    if found and not (first_can and len(set(sample := table.sample(0))) == len(sample)):
        return found[0]
    if labelled:
        return labelled[0]
    if foreign is None and not counted and not has_role:
        return 0
    if foreign is not None and (0 in foreign or 0 not in headers.named(table, ".*(id|key)")):
        return None
    raise FileFormatError(_unclear(table))


def _unclear(table: Table) -> str:
    return (
        f"{table.name} has {table.columns}, and it is unclear which has the nodes' ids: pass --key "
        "COLUMN, or --key none if a node's id is its row's number (in a schema, `key: false`)"
    )


def _rival(nodes: Nodes, table: Table, place: int, only_warn: bool, rival: Column) -> None:
    """Another column numbers the rows, so the edges would fit it as well as the guessed key."""
    if nodes.listing is None:
        harmless = is_in_order(rival)
    else:
        key = nodes.listing.keys.columns[0]
        harmless = nodes.strings or key.rows != rival.rows or not numbers_its_rows(key)
        harmless = harmless or all((a == b).all() for _, a, b in aligned(key, rival))
    if not harmless and only_warn:
        note(f"the ids are the first column of {table.name}; for {table.label(place)}, pass --key")
    elif not harmless:
        raise FileFormatError(f"{table.label(place)} may be a key: {_unclear(table)}")


def list_nodes(
    attacher: Attacher,
    nodes: Nodes,
    given: Any,
    chosen: Chosen,
    key: Any = None,
    foreign_keys: Sequence[Choice] | None = None,
) -> None:
    """A schema passes `foreign_keys`. In one, a table without a key numbers its nodes by row."""
    opener = attacher.opener
    table = opener.use(opener.table(given, f"the table of the {nodes}", strings=nodes.strings))
    keys = (key, opener.key.own(table), opener.key.default)
    key = next((each for each in keys if each is not None), None)
    named = by_name([key, *chosen.choices(), *(foreign_keys or ())])
    if attacher.take_header(table, named, (0,) if nodes.strings else ()):
        assert isinstance(table, TextTable)
        if _has_header(table, nodes, bool(opener.header.default)):
            table.take_header()
    table.width = table.width or 1  # An empty file lists no nodes.
    if key is None:
        foreign = None if foreign_keys is None else list(map(table.place, foreign_keys))
        used = table.places(chosen.choices()) if chosen.choices() else []
        place = _find_key(table, nodes, used, foreign)
        sure = {*table.index, *headers.named(table, key_names(nodes))}
        if place not in sure - {*headers.named(table, headers.COUNTER)}:
            used += [*(foreign or ()), *headers.named(table, headers.INDEX) * (place is not None)]
            # With --ids, the first column has always been the key.
            only_warn = foreign is None and place == 0 and nodes.ids in ("sparse", "string")
            for other in set(range(table.width)) - {place, *used}:
                ask = partial(_rival, nodes, table, other, only_warn)
                if_numbering(table, other, opener.work, ask)
    else:
        place = None if key is False else table.place(key)
    if place is not None:
        if nodes.ids is None and not headers.are_whole(table.sample(place)[:1]):
            nodes.ids = "string"
        nodes.listing = nodes.ids_in(table, place, "key", opener.work)
    elif nodes.ids not in (None, "dense"):
        raise ArgumentError(f"{table.name} needs a key, since its ids are {nodes.ids}")
    nodes.table, nodes.lister = Alignment(table, nodes.listing), table
    attacher.add_columns(nodes, table, chosen)
