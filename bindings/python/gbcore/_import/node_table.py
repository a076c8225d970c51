"""The table that lists the nodes of a type: its header, its key, and the kind of its ids."""

from collections.abc import Sequence
from typing import Any

from .._errors import ArgumentError, FileFormatError
from . import headers
from .alignment import Alignment
from .attaching import Attacher, Chosen, by_name, key_names
from .source import Nodes
from .table import Choice, Table
from .text import TextTable


def _has_header(table: TextTable, nodes: Nodes, flagged: bool) -> bool:
    """For a first line that leaves it open."""
    if headers.is_numbered(table.top[0][1][: table.width]) and not nodes.strings:
        return table.sample(0).count("0") > 1 or (table.width > 1 and flagged)
    if not flagged and nodes.ids in (None, "string"):
        raise Alignment(table, doubtful=True).question()
    return True


def _find_key(table: Table, nodes: Nodes, chosen: Chosen, foreign: list[int] | None) -> int | None:
    found = table.index or headers.named(table, key_names(nodes))
    found = [place for place in found if place not in (foreign or ())]
    index = headers.named(table, headers.INDEX)[:1]
    labelled = [place for place in index if headers.has_words(table, place)]
    counted = index == [0] and not labelled
    has_role = bool(chosen.choices()) and 0 in table.places(chosen.choices())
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
    raise FileFormatError(
        f"{table.name} has the columns {(table.names or [])[:20]}, and it is unclear which has the "
        "nodes' ids: pass --key COLUMN, or --key none if a node's id is its row's number"
    )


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
        place = _find_key(table, nodes, chosen, foreign)
    else:
        place = None if key is False else table.place(key)
    if place is not None:
        if nodes.ids is None and not headers.are_whole(table.sample(place)[:1]):
            nodes.ids = "string"
        nodes.listing = nodes.ids_in(table, place, "key", opener.work)
    elif nodes.ids not in (None, "dense"):
        raise ArgumentError(f"{table.name} needs a key, since its ids are {nodes.ids}")
    nodes.table = Alignment(table, nodes.listing)
    attacher.add_columns(nodes, table, chosen)
