"""What readers hand on: columns of ids that remember where they came from."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._errors import ArgumentError, FileFormatError

# Consecutive rows of one array, in pieces of one dtype.
Rows = Iterator[NDArray[Any]]

NOT_A_NUMBER = "is not a whole number of up to 63 bits; for names, pass --ids string"


@dataclass(frozen=True)
class Wanted:
    """Which columns of a table to read."""

    count: int  # of ids: 2 for edges, 1 for a list of nodes
    strings: bool = False
    chosen: Sequence[str | int] | None = None  # by name or number from 1; a third is the weight

    def places(self, path: str, names: Sequence[str] | None, width: int) -> list[int]:
        if width < self.count:
            raise FileFormatError(f"{path} has {width} column, but an edge needs two")
        places = []
        for column in self.chosen or range(1, self.count + 1):
            if isinstance(column, str) and names is not None and names.count(column) == 1:
                places.append(names.index(column))
            elif isinstance(column, int) and 1 <= column <= width:
                places.append(column - 1)
            else:
                has = (
                    f"{width} unnamed columns"
                    if names is None
                    else f"the columns {list(names)[:20]}"
                )
                raise ArgumentError(
                    f"{column!r} does not pick one column of {path}, which has {has}"
                )
        return places


@dataclass
class Chunk:
    path: str
    unit: str  # "line" or "row"
    numbers: Sequence[int]  # of each entry's line or row
    ids: list[Any] = field(default_factory=list)  # int64 arrays, or Arrow strings
    weights: "NDArray[Any] | None" = None

    def __len__(self) -> int:
        return len(self.numbers)

    def fail(self, entry: int, problem: str) -> NoReturn:
        raise FileFormatError(f"{self.path}, {self.unit} {self.numbers[entry]}: {problem}")

    def require(self, good: "NDArray[np.bool_]", values: Any, problem: str) -> None:
        if not good.all():
            entry = int(good.argmin())
            self.fail(entry, f"{shown(values[entry])} {problem}")

    def add_ids(self, values: "NDArray[Any]", strings: bool) -> None:
        """Adds a column of a binary file."""
        kind = values.dtype.kind
        if strings and kind in "USO":
            return self.add_strings(pa.array(values))
        if kind == "f":
            exact = np.abs(values) < 2.0 ** min(np.finfo(values.dtype).nmant + 1, 63)
            self.require(
                exact & (values == np.floor(values)), values, "is not an exact whole number"
            )
        elif kind == "u" and not strings:
            self.require(values.astype(np.uint64) < np.uint64(2**63), values, NOT_A_NUMBER)
        elif kind not in "iu":
            self.require(np.zeros(len(values), bool), values, NOT_A_NUMBER)
        whole = values.astype(np.uint64 if kind == "u" and strings else np.int64)
        self.ids.append(pa.array(whole).cast(pa.large_string()) if strings else whole)

    def add_strings(self, values: Any) -> None:
        strings = values.cast(pa.large_string())
        lengths = pc.binary_length(strings).fill_null(0).to_numpy()
        if not lengths.all():
            self.fail(int(lengths.argmin()), "an id is missing")
        self.ids.append(strings)


def note_unread_columns(path: str, wanted: Wanted, width: int) -> None:
    if wanted.chosen is None and width > wanted.count == 2:
        note(f"only the first two columns of {path} are read; --columns 1,2,3 keeps a weight")


def note(message: str) -> None:
    """Tells the user of something in the source that the dataset will lack."""
    warnings.warn(message, stacklevel=2)


def rows_from(path: str, first: int, count: int) -> Chunk:
    """Rows are counted from 0, as NumPy and pandas show them."""
    return Chunk(path, "row", range(first, first + count))


def shown(value: Any) -> str:
    for unwrap in ("as_py", "item"):
        value = getattr(value, unwrap)() if hasattr(value, unwrap) else value
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."
