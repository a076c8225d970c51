"""Text files as blocks of data lines, each of which keeps its number."""

import codecs
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .._errors import ArgumentError, FileFormatError
from .budget import Budget

_MAX_LINE = 1 << 24
_BYTES_PER_CHARACTER = 16  # of a short line's fields, once they are Python's or pandas' objects
_MAYBE_BLANK = re.compile(rb"\n[\s,;]")
# A spreadsheet writes these in place of a value.
_CELL_ERROR = r"#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)"


@dataclass
class Block:
    text: bytes  # UTF-8, with a newline after each line
    numbers: Sequence[int]

    def lines(self) -> list[str]:
        return self.text.decode().split("\n")[:-1]


def _pieces(path: str, encoding: str, budget: Budget) -> Iterator[str]:
    try:
        codec = codecs.lookup(encoding).name
    except LookupError:
        raise ArgumentError(f"encoding = {encoding!r} is not one that Python knows") from None
    with (
        open(path, "rb") as raw,
        budget.bar(
            f"reading {os.path.basename(path)}", os.fstat(raw.fileno()).st_size or None, "B"
        ) as bar,
    ):
        packed = raw.peek(2).startswith(b"\x1f\x8b")
        stream = gzip.GzipFile(fileobj=raw) if packed else raw
        text = io.TextIOWrapper(
            stream, "utf-8-sig" if codec == "utf-8" else codec, "surrogateescape"
        )
        try:
            while piece := text.read(budget.piece(_BYTES_PER_CHARACTER)):
                rest = text.readline(_MAX_LINE)
                if len(rest) == _MAX_LINE:
                    raise FileFormatError(f"{path} has a line longer than the limit of 16 MiB")
                yield (piece + rest).removesuffix("\n") + "\n"
                bar.update(raw.tell() - bar.n if raw.seekable() else 0)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise FileFormatError(f"{path} is a truncated or damaged gzip file: {error}") from None
        except UnicodeError as error:
            raise FileFormatError(f"{path} is not {encoding} text: {error}") from None


def _without_comments(path: str, piece: str, first: int, markers: str | None, strings: bool) -> str:
    chosen = "#%" if markers is None else markers
    if not any(marker in piece for marker in chosen):
        return piece
    if piece.startswith("%%MatrixMarket"):
        raise FileFormatError(
            f"{path} is a Matrix Market file: convert it with scipy.io.mmread and save_npz"
        )
    start = rf"^[ \t]*[{re.escape(chosen)}]"
    if not strings:
        return re.sub(
            rf"(?m)(?:(?!{_CELL_ERROR}){start}|(?<=\d)[ \t]+[{re.escape(chosen)}]).*", "", piece
        )
    # Such as a hashtag, which the user must tell from a comment.
    if markers is None and (doubtful := re.search(rf"(?m){start}\w", piece)):
        line = first + piece.count("\n", 0, doubtful.start())
        raise FileFormatError(
            f"{path}, line {line}: this may be a comment, or an id that starts so; "
            f"pass --comments '{doubtful[0][-2]}' or --comments ''"
        )
    return re.sub(rf"(?m){start}.*", "", piece)


def _as_utf8(path: str, piece: str, first: int, encoding: str) -> bytes:
    try:
        if (bad := piece.find("\0")) < 0:
            return piece.encode()
    except UnicodeEncodeError as error:
        bad = error.start
    line = first + piece.count("\n", 0, bad)
    raise FileFormatError(
        f"{path}, line {line}: this is not {encoding} text; if it is text, pass its --encoding"
    )


def read_blocks(
    path: str, encoding: str, comments: str | None, strings: bool, budget: Budget
) -> Iterator[Block]:
    """Leaves out comments, blank lines and rows of empty fields. No block is empty."""
    first = 1
    for piece in _pieces(path, encoding, budget):
        text = _as_utf8(
            path, _without_comments(path, piece, first, comments, strings), first, encoding
        )
        numbers: Sequence[int] = range(first, first := first + piece.count("\n"))
        if _MAYBE_BLANK.match(b"\n" + text[:1]) or _MAYBE_BLANK.search(text):
            lines = text.split(b"\n")
            kept = [i for i, line in enumerate(lines) if line.strip(b" \t,;")]
            text, numbers = b"".join(lines[i] + b"\n" for i in kept), [numbers[i] for i in kept]
        if numbers:
            yield Block(text, numbers)
