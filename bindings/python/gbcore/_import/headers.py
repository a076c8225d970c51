"""What the names of columns mean, and whether a text's first line has names at all."""

import re

import pyarrow as pa

from .cells import ISO_DATE, MISSING, is_text, whole_numbers
from .dialect import NUMBER
from .table import BadCell, Table
from .text import TextTable

_OF_A_NODE = "(node|vertex)?(id|idx|index|key|name)?"
INDEX = "|unnamed0"  # the row numbers that pandas and R add
KEY = "(node|vertex)(id|idx|index|key)?|id|idx|index|key"
COUNTER = "idx|index"  # which may be the key, or be left by pandas' reset_index
EDGE_ID = "(edge|link|e)(id|idx|index)|idx|index"
SOURCE = f"(node|id)?(source|src|from|head|subject|origin|sender){_OF_A_NODE}|start(node|id)(id)?"
TARGET = (
    f"(node|id)?(target|dst|dest|destination|to|tail|object|receiver){_OF_A_NODE}|end(node|id)(id)?"
)
OF_AN_EDGE = "w|weight|value|rating|time|timestamp|ts|date|year|type|label|relation|rel|predicate"
_OF_A_SPAN = f"{OF_AN_EDGE}|valid|day"  # as in valid_from and valid_to
SPLIT = "split|set|subset|partition"
_KNOWN = "|".join([KEY, SOURCE, TARGET, SPLIT, "name|labels?|class|category|weight|time|relation"])
_JUDGED_COLUMNS = 1000


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower()) or name


def means(name: str, pattern: str) -> bool:
    return re.fullmatch(pattern, plain(name)) is not None


def named(table: Table, pattern: str) -> list[int]:
    return [place for place, name in enumerate(table.names or ()) if means(name, pattern)]


def ends_among(names: list[str]) -> tuple[list[int], list[int]]:
    """The columns named as sources and as destinations, or such as from_user and to_user."""
    sources, targets = (
        [place for place, name in enumerate(names) if means(name, end)] for end in (SOURCE, TARGET)
    )
    if sources or targets:
        return sources, targets
    stems = [_stems(names, end) for end in (SOURCE, TARGET)]
    shared = [stem for stem in stems[0] if stem in stems[1] and not means(stem, _OF_A_SPAN)]
    return [stems[0][stem] for stem in shared], [stems[1][stem] for stem in shared]


def _stems(names: list[str], pattern: str) -> dict[str, int]:
    """The columns that have such a word, by the rest of their names."""
    found = {}
    for place, name in enumerate(names[:_JUDGED_COLUMNS]):
        words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", name)
        if len(rest := [word for word in words if not means(word, pattern)]) < len(words):
            found["".join(rest).lower()] = place
    return found


def is_value(text: str) -> bool:
    return bool(NUMBER.fullmatch(text) or re.match(f"{ISO_DATE}|(?i:true|false)$", text))


def _is_word(text: str) -> bool:
    return text not in ("", *MISSING) and not is_value(text)


def has_words(table: Table, place: int) -> bool:
    return is_text(table.head.column(place)) and any(map(_is_word, table.sample(place)))


def are_whole(sample: list[str]) -> bool:
    try:
        whole_numbers(pa.array(list(filter(None, sample)), pa.string()), "")
    except BadCell:
        return False
    return True


def is_numbered(fields: list[str]) -> bool:
    """As pandas names the columns of an array."""
    return bool(fields) and all(field == str(place) for place, field in enumerate(fields))


def is_run(fields: list[str]) -> bool:
    """As years name columns, or pandas does once some are dropped."""
    if len(fields) < 2 or not re.fullmatch("[0-9]{1,9}", fields[0]):
        return False
    return fields == [str(int(fields[0]) + step) for step in range(len(fields))]


def has_header(table: TextTable, free: tuple[int, ...] = (), by_names: bool = True) -> bool | None:
    """None if the first lines leave it open. The `free` columns may hold any text."""
    first, *rest = (fields[: min(table.width, _JUDGED_COLUMNS)] for _, fields in table.top)
    below = [[row[place] for row in rest if place < len(row)] for place in range(len(first))]
    telling = [(first[place], below[place]) for place in range(len(first)) if place not in free]
    words = [name for name in first if _is_word(name)]
    if is_numbered(first):
        return any(_is_word(cells[0]) for _, cells in telling if cells) or None
    if any(map(is_value, first)):
        if first[0] == "":  # Above an index, or a missing value.
            return is_numbered(first[1:]) and len(set(below[0]) - {""}) == len(rest) > 1
        return by_names and means(first[0], f"{KEY}|unnamed0") and first[0] not in below[0]
    if not words or any(name in cells for name, cells in telling if _is_word(name)):
        return False
    if any(_is_word(name) and any(map(is_value, cells)) for name, cells in telling):
        return True
    known = sum(means(name, _KNOWN) for name in words) >= min(len(words), 2)
    return (by_names and (known or means(first[0], f"{INDEX}|{KEY}"))) or None
