"""What every reader gives: a table whose rows come in batches, and remember their lines."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn, SupportsInt

import numpy as np
import pyarrow as pa

from .._errors import ArgumentError, FileFormatError, listed, warn_caller
from .keywords import with_keywords

# A column's name, or its number from 1.
Choice = str | int
HEAD_ROWS = 100


class BadCell(Exception):
    """Raised for an array of cells, which does not know its lines."""

    def __init__(self, at: SupportsInt, problem: str) -> None:
        self.at, self.problem = int(at), problem


@dataclass
class Batch:
    numbers: Sequence[int]  # of each row's line, or of the row
    # The Arrow arrays that hold some columns: one each, or one that has them all, row by row.
    cells: Callable[[Sequence[int]], list[Any]]

    def __len__(self) -> int:
        return len(self.numbers)

    def column(self, place: int) -> Any:
        return self.cells([place])[0]


def batch_of(columns: Sequence[Any], numbers: Sequence[int]) -> Batch:
    return Batch(numbers, lambda places: [columns[place] for place in places])


class Table:
    """Readers are attached to it, and one pass feeds them all."""

    unit = "row"  # Rows are counted from 0, as NumPy and pandas show them.
    indexed = False  # by pandas, though an index that counts from 0 is no column
    about = ""  # what was understood of its form

    def __init__(self, name: str, names: list[str] | None, width: int) -> None:
        self.name, self.names, self.width = name, names, width
        self.index: list[int] = []  # the columns that pandas calls its index
        self.partitions: list[int] = []  # the columns that are names of folders
        self.roles: dict[int, str] = {}
        self.rows = 0
        self.gaps: list[int] | None = None  # if wanted: the row that follows each empty one
        self.watched: set[int] = set()  # the columns that are read without having a role
        self.checks: list[Callable[[], None]] = []  # for when all rows are read
        self._readers: list[Callable[[Batch], None]] = []

    def batches(self) -> Iterator[Batch]:
        """None is empty."""
        raise NotImplementedError

    @cached_property
    def head(self) -> Batch:
        """The first rows, by which the rest is judged."""
        return next(self.batches(), None) or self.no_rows()

    @property
    def is_short(self) -> bool:
        """Whether the head has all the rows."""
        return len(self.head) < HEAD_ROWS

    def no_rows(self) -> Batch:
        return batch_of([pa.array([], pa.int64())] * self.width, [])

    def sample(self, place: int) -> list[str]:
        part = self.head.column(place)[:HEAD_ROWS]
        cells = part.tolist()
        return ["" if cell is None else str(cell) for cell in cells]

    def attach(self, reader: Callable[[Batch], None], places: Sequence[int], role: str) -> None:
        self._readers.append(reader)
        for place in places:
            self.roles[place] = f"{self.roles[place]} and {role}" if place in self.roles else role

    def read(self, head_only: bool = False) -> None:
        for batch in filter(len, [self.head]) if head_only else self.batches():
            for reader in self._readers:
                try:
                    reader(batch)
                except BadCell as bad:
                    self.fail(batch.numbers[bad.at], bad.problem)
            self.rows += len(batch)
        for check in () if head_only else self.checks:
            check()

    def fail(self, number: int, problem: str) -> NoReturn:
        raise FileFormatError(f"{self.name}, {self.unit} {number}: {problem}") from None

    def fail_at(self, row: int, problem: str) -> NoReturn:
        self.fail(row, problem)

    def label(self, place: int) -> str:
        named = self.names is not None and self.names[place]
        return shown(named) if named else f"column {place + 1}"

    @property
    def columns(self) -> str:
        names = list(filter(None, self.names or ()))
        return f"the columns {listed(names)}" if names else f"{self.width} unnamed columns"

    def _matching(self, choice: Choice) -> list[int]:
        if not isinstance(choice, str):
            return (
                [int(choice) - 1]
                if choice is not True and choice in range(1, self.width + 1)
                else []
            )
        names = list(enumerate(self.names or ()))
        exact = [place for place, name in names if name == choice]
        return exact or [place for place, name in names if name.casefold() == choice.casefold()]

    def has(self, choice: Choice) -> bool:
        return len(self._matching(choice)) == 1

    def place(self, choice: Choice) -> int:
        if len(found := self._matching(choice)) != 1:
            raise ArgumentError(
                f"{choice!r} does not pick one column of {self.name}, which has {self.columns}"
            )
        return found[0]

    def _place_of_one_meaning(self, choice: Choice) -> int:
        """Columns may be named by numbers, as pandas names those of an array."""
        if self.has(name := str(choice)) and self._matching(choice) != self._matching(name):
            raise ArgumentError(
                f"{choice} may be the number of a column of {self.name}, or its name: choose by "
                f"name, with quotes around one that is a number, as in '\"{choice}\"'"
            )
        return self.place(choice)

    def places(self, choices: Choice | Sequence[Choice]) -> list[int]:
        """`FIRST..LAST` stands for those two and the columns between."""
        places: list[int] = []
        listed: Any = choices if isinstance(choices, list | tuple | range) else [choices]
        for choice in listed:
            if isinstance(choice, str) and ".." in choice and not self.has(choice):
                ends = choice.split("..", 1)
                first, last = (
                    map(self.place, ends)
                    if all(map(self.has, ends))
                    else map(self._place_of_one_meaning, map(as_choice, ends))
                )
                places += range(first, last + 1) or [self.place(choice)]
            else:
                places.append(self._place_of_one_meaning(choice))
        if not places:
            raise ArgumentError(f"a list of columns of {self.name} is empty")
        return places


def as_choice(text: str) -> Choice:
    return int(text) if text.isdecimal() else text


def note(message: str) -> None:
    """Tells the user of something in the source that the dataset will lack."""
    warn_caller(UserWarning(with_keywords(message)))


def shown(value: Any) -> str:
    for unwrap in ("as_py", "tolist"):
        value = getattr(value, unwrap)() if hasattr(value, unwrap) else value
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def require(good: Any, cells: Any, problem: str) -> None:
    if not (good := np.asarray(good)).all():
        raise BadCell(at := int(good.argmin()), f"{shown(cells[at])} {problem}")
