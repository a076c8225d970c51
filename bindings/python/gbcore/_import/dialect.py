"""How a text file is written: what the user says of that, and what its first lines show."""

import codecs
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from .._errors import ArgumentError, choice, integer
from .._manifest import TIME_UNITS

SPACES = " "  # as a delimiter: any run of spaces and tabs
DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "spaces": SPACES}
_DECIMAL_MARKS = {None: None, "point": ".", ".": ".", "comma": ",", ",": ","}
NUMBER = re.compile(r"[+-]?(([0-9]+[.,]?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)", re.I)
_QUOTED = re.compile(r'(?<![^\s,;|])(?:"[^"]*(?:"|(?=\n\Z)))+')
# NetworkX ends a line with the edge's attributes, as Python prints a dict.
ATTRIBUTES = re.compile(r"(?m)(?<=[ \t,;|])\{('.*)?\}$")


@dataclass
class Dialect:
    """None is worked out from the file."""

    delimiter: str | None = None
    comments: str | None = None
    encoding: str = "utf-8"
    skip_lines: int = 0
    decimal: str | None = None
    missing: Sequence[str] | None = None
    time_format: str | None = None
    time_unit: str | None = None

    def __post_init__(self) -> None:
        if (given := self.delimiter) is not None:
            self.delimiter = (DELIMITER_NAMES | {"\\t": "\t", "space": SPACES}).get(given, given)
            if len(self.delimiter) != 1 or not self.delimiter.isascii() or given in '"\r\n':
                raise ArgumentError(
                    f"the delimiter is {given!r}, but must be one character, tab or spaces"
                )
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ArgumentError(
                f"encoding = {self.encoding!r} is not one that Python knows"
            ) from None
        integer("skip_lines", self.skip_lines)
        self.decimal = choice("decimal", self.decimal, _DECIMAL_MARKS)
        choice("time_unit", self.time_unit, dict.fromkeys(TIME_UNITS))
        if self.missing is not None:
            listed = [self.missing] if isinstance(self.missing, str) else self.missing
            self.missing = [str(text) for text in listed]

    @property
    def codec(self) -> str:
        return "utf-8-sig" if codecs.lookup(self.encoding).name == "utf-8" else self.encoding

    def delimiters_of(self, lines: list[str], several: bool) -> list[str]:
        """The marks that may be between fields, likeliest first. `several` rules out one column."""
        if self.delimiter is not None:
            return [self.delimiter]
        lines = [line.strip() for line in _QUOTED.sub("q", "".join(lines)).split("\n")[:-1]]
        marks = "\t;|" if self.decimal == "," and not several else "\t;,|"
        counts = Counter(mark for line in lines for mark in marks if mark in line)
        most = max(counts.values(), default=0)
        found = [mark for mark in marks if counts[mark] == most and 2 * most >= len(lines) > 0]
        if not found:
            split = several or all(len(line.split()) > 1 for line in lines[len(lines) > 1 :])
            return [SPACES if split else marks[-2]]
        line = next(line for line in lines if found[0] in line)
        spaced = [each for each in lines if re.match(r"[0-9]+ +[0-9]+( |$)", each)]
        if found[0] == "\t":
            return [SPACES if any("\t" not in each for each in spaced) else "\t"]
        if line in spaced:
            return [SPACES]
        if found[0] == ";" and any(NUMBER.fullmatch(field.strip()) for field in line.split(";")):
            return [";"]
        return sorted(found, key=lambda mark: (mark == "|", line.find(mark)))
