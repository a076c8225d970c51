"""Picks the reader for a file, an array or a table in memory."""

import itertools
import math
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .._archives import open_zip
from .._errors import ArgumentError, FileFormatError, encoded_path
from .._features import open_features
from .._frameworks import unwrapped
from . import arrow
from .arrays import Array, ArrayTable, HeldArray, StoredArray, read_rows
from .columns import Rows, Workspace
from .dialect import Dialect
from .table import Table
from .text import TextTable, unpacked

_MAGICS = {
    b"\x93NUMPY": "npy",
    b"PAR1": "parquet",
    b"ARROW1": "feather",
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
}
_STORE_ENDINGS = ("vecs", ".fbin", "8bin", ".ibin", ".safetensors")
_PICKLE_ENDINGS = (".pt", ".pth", ".pkl", ".pickle")


def is_path(given: Any) -> bool:
    return isinstance(given, str | bytes | os.PathLike)


def path_of(given: Any) -> str:
    return os.fsdecode(encoded_path(given))


def kind_of(path: str) -> str:
    if path.lower().endswith(_PICKLE_ENDINGS):
        raise FileFormatError(
            f"{path} is a pickle, which can run code and is never read: save it as .npy"
        )
    if path != "-":
        os.stat(path)
    if os.path.isdir(path):
        if not arrow.parquet_parts(Path(path)):
            raise FileFormatError(f"{path} is a folder, but has no .parquet files")
        return "parquet"
    if not os.path.isfile(path):  # A pipe can be read only once.
        return "text"
    with open(path, "rb") as file:
        lead = file.read(8)
    return next((kind for magic, kind in _MAGICS.items() if lead.startswith(magic)), "text")


def _only_member(path: str) -> str:
    with open_zip(path) as archive:
        members = [name for name in archive.namelist() if not re.search("^__MACOSX/|/$", name)]
    if len(members) != 1:
        raise FileFormatError(
            f"{path} holds {len(members)} files, {members[:8]}, but must hold one array or table"
        )
    return members[0]


def _rows_of_block(block: Any, name: str) -> Rows:
    if arrow.is_frame(block):
        raise FileFormatError(f"{name} has both tables and arrays")
    return HeldArray(unwrapped(block, name), name).rows(2**62)


class ByFile:
    """An option that has one value for all files, or a mapping that has one for some of them."""

    def __init__(self, option: str, given: Any) -> None:
        named = dict(given) if isinstance(given, Mapping) else {None: given}
        self.default, self._option = named.pop(None, None), option
        self._values = {os.path.realpath(path_of(path)): value for path, value in named.items()}
        self._unused = set(self._values)

    def own(self, table: Table) -> Any:
        self._unused.discard(path := os.path.realpath(table.name))
        return self._values.get(path)

    def require_used(self) -> None:
        if self._unused:
            raise ArgumentError(
                f"{self._option} names {min(self._unused)}, but does not apply to it"
            )


@dataclass(frozen=True)
class Opener:
    """Its methods open a file at once, so that a wrong path fails before any long step."""

    work: Workspace
    dialect: Dialect
    header: ByFile
    key: ByFile
    tables: list[Table] = field(default_factory=list)  # that are to be read

    def use(self, table: Table) -> Table:
        if table not in self.tables:
            self.tables.append(table)
        return table

    def open(
        self, given: Any, name: str, *, strings: bool = False, several: bool = False
    ) -> Table | Array:
        """Of text, `strings` says that its ids are names, and `several` that it has two columns."""
        budget = self.work.budget
        if not is_path(given):
            if arrow.is_frame(given):
                return arrow.open_frame(given, name, budget)
            if not hasattr(given, "__len__"):
                raise ArgumentError(
                    f"{name} is a {type(given).__name__}, but must be a path, an array or a table"
                )
            return HeldArray(given, name)
        kind = kind_of(path := path_of(given))
        member = _only_member(path) if kind == "zip" else None
        if kind == "npy" or (member and member.endswith(".npy")):
            return StoredArray(path, member and member.removesuffix(".npy"))
        if kind in ("parquet", "feather"):
            return (arrow.open_parquet if kind == "parquet" else arrow.open_feather)(path, budget)
        if os.path.isfile(path):
            with unpacked(path, member, budget) as (content, _):
                lead = content.read(512).removeprefix(b"\xef\xbb\xbf").lstrip()
            if lead.startswith(tuple(_MAGICS)) or b"ustar\0" in lead or b"ustar  \0" in lead:
                raise FileFormatError(f"{path} is a tar archive or a packed binary file: unpack it")
            if re.match(rb'\{\s*"', lead):
                return arrow.open_json_lines(path, member, budget)
            if re.match(rb'\[\s*([]["{\d-]|true|false)', lead):
                return self.open(arrow.load_json(path, member, budget), path)
        return TextTable(path, member, self.dialect, budget, strings=strings, several=several)

    def table(
        self, given: Any, name: str, *, strings: bool = False, several: bool = False
    ) -> Table:
        found = self.open(given, name, strings=strings, several=several)
        return found if isinstance(found, Table) else ArrayTable(found, self.work.budget)

    def rows_or_table(self, given: Any, name: str) -> Rows | Table:
        if isinstance(given, Iterator):
            if arrow.is_frame(first := next(given, np.empty(0))):
                return arrow.Blocks(first, given, name, self.work.budget)
            blocks = itertools.chain(iter([first]), given)
            return (rows for block in blocks for rows in _rows_of_block(block, name))
        if is_path(given) and (path := path_of(given)).lower().endswith(_STORE_ENDINGS):
            return self._stored_rows(open_features(path))
        found = self.open(given, name)
        return found if isinstance(found, Table) else self.rows_of(found)

    def rows_of(self, array: Array) -> Rows:
        if isinstance(array, StoredArray) and array.fortran_order and len(array.shape) > 1:
            return self._stored_rows(array.as_store())
        return read_rows(array, self.work.budget)

    def _stored_rows(self, store: Any) -> Rows:
        if not isinstance(store.dtype, np.dtype):
            raise FileFormatError(f"{store!r} cannot be saved as .npy: cast it to float32")
        # A read's plan may have an entry for each element.
        step = self.work.budget.piece(32 * math.prod(store.shape[1:]))
        return (store[first : first + step] for first in range(0, max(len(store), 1), step))
