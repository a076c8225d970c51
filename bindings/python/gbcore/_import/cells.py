"""Arrays of cells, from Arrow or NumPy, as ids, numbers and times."""

from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .columns import buffers_of
from .dialect import NUMBER
from .table import BadCell, require, shown

NOT_AN_ID = "is not a whole number of up to 63 bits; for names, pass --ids string"
MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N")
ISO_DATE = r"^\d{4}[-/]\d\d[-/]\d\d([T ]|$)"
WHOLE = r"^[+-]?[0-9]+$"
_ZONE = r":\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)$"
_LARGEST_DECIMAL = 1e11  # spreadsheets round larger whole numbers when they write them so


def is_text(cells: Any) -> bool:
    return isinstance(cells, pa.Array) and cells.type in (pa.string(), pa.large_string())


def matches(cells: Any, pattern: str) -> NDArray[np.bool_]:
    found = pc.match_substring_regex(cells, pattern, ignore_case=True)
    return as_numpy(found.fill_null(False))


def as_numpy(cells: Any) -> NDArray[Any]:
    return cells if isinstance(cells, np.ndarray) else cells.to_numpy(zero_copy_only=False)


def _integers(cells: Any) -> NDArray[np.int64] | None:
    # Arrow would read 0x10 too, and it is slow to fail.
    utf8 = buffers_of(cells)[1]
    if utf8.max(initial=0) > ord("9") or (utf8 == ord(".")).any() or (utf8 == ord(",")).any():
        return None
    with suppress(pa.ArrowInvalid):
        return as_numpy(cells.cast(pa.int64()))
    return None


def whole_numbers(cells: Any, problem: str) -> NDArray[np.int64]:
    if is_text(cells):
        if (numbers := _integers(cells)) is not None:
            return numbers
        # As NumPy and R write whole numbers, but not 1.000, which is a thousand to many.
        decimal = matches(cells, r"^[+-]?[0-9]+(\.[0-9]*)?(e[+-]?[0-9]+)?$")
        require(decimal & ~matches(cells, r"^[+-]?[0-9]{1,3}\.000$"), cells, problem)
        floats = as_numpy(cells.cast(pa.float64()))
        require(floats == np.floor(floats), cells, problem)
        numbers = floats.clip(-_LARGEST_DECIMAL, _LARGEST_DECIMAL).astype(np.int64)
        for at in np.flatnonzero(abs(floats) >= _LARGEST_DECIMAL):
            try:
                numbers[at] = int(cells[at].as_py())
            except (ValueError, OverflowError):
                raise BadCell(at, f"{shown(cells[at])} {problem}") from None
        return numbers
    values = as_numpy(cells)
    if values.dtype.kind == "f":
        exact = np.abs(values) < 2.0 ** min(np.finfo(values.dtype).nmant + 1, 63)
        require(exact & (values == np.floor(values)), values, "is not an exact whole number")
    elif values.dtype.kind == "u":
        require(values.astype(np.uint64) < np.uint64(2**63), values, problem)
    elif values.dtype.kind != "i":
        require(np.zeros(len(values), bool), values, problem)
    return values.astype(np.int64, copy=False)


def names(cells: Any) -> Any:
    """Whole numbers are spelled out."""
    if not is_text(cells):
        values = as_numpy(cells)
        if values.dtype.kind in "SO":
            cells = pa.array(
                [each.decode() if isinstance(each, bytes) else str(each) for each in values],
                pa.string(),
            )
        else:
            cells = pa.array(
                values if values.dtype.kind in "ub" else whole_numbers(values, "is no name")
            )
    return cells.cast(pa.large_string())


def without(cells: Any, missing: tuple[str, ...]) -> Any:
    """The text, with nulls for those words."""
    absent = pc.is_in(cells, pa.array(["", *missing], cells.type))
    return pc.if_else(absent, None, cells) if absent.true_count else cells


def numbers(cells: Any, decimal: str, problem: str) -> NDArray[Any]:
    """int64 if all are written whole, and else float64 with NaN for nulls."""
    if (found := _integers(cells)) is not None:
        return found
    text = cells
    if decimal == ",":
        require(~matches(cells, r"\."), cells, "has a point, but others have a decimal comma")
        text = pc.replace_substring(cells, ",", ".")
    with suppress(pa.ArrowInvalid):
        floats = as_numpy(text.cast(pa.float64()))
        if not (floats == np.floor(floats)).all() or not matches(text, WHOLE).all():
            return floats
    for word, digit in (("^(?i)true$", "1"), ("^(?i)false$", "0"), (r"^\+", "")):
        text = pc.replace_substring_regex(text, word, digit)
    good = matches(text, f"^({NUMBER.pattern})$") & ~matches(text, r",|^\+") | as_numpy(
        text.is_null()
    )
    require(good, cells, problem)
    found = _integers(text)
    return as_numpy(text.cast(pa.float64())) if found is None else found


def cast(values: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """Floats may round, and nothing else may change."""
    with np.errstate(all="ignore"):
        result = values.astype(dtype)
        same = (
            np.isinf(result) == np.isinf(values) if result.dtype.kind in "fc" else result == values
        )
    require(same.reshape(-1), values.reshape(-1), f"does not fit the dtype {result.dtype}")
    return result


def _formatted(cells: Any, time_format: str) -> tuple[NDArray[Any], bool]:
    encoded, moments, zoned = cells.dictionary_encode(), [], False
    for text in encoded.dictionary.to_pylist():
        try:
            moment = datetime.strptime(text, time_format)
            zoned = moment.tzinfo is not None
            moments.append(
                moment.astimezone(timezone.utc).replace(tzinfo=None) if zoned else moment
            )
        except (ValueError, OverflowError):
            problem = f"{shown(text)} does not have the format {time_format!r}"
            raise BadCell(cells.index(text).as_py(), problem) from None
    unit = "us" if "%f" in time_format else "s"
    return np.array(moments, f"M8[{unit}]")[as_numpy(encoded.indices)], zoned


def dates(cells: Any, time_format: str | None) -> tuple[NDArray[Any], bool]:
    """As datetime64, in UTC if they have a zone; and whether they do."""
    if not is_text(cells):
        values = as_numpy(cells)
        zone = getattr(getattr(cells, "type", None), "tz", None)
        return values.astype(np.result_type(values.dtype, "M8[s]")), bool(zone)
    if time_format is not None:
        return _formatted(cells, time_format)
    unclear = "is not a date that starts with its year: pass --time-format, such as %d/%m/%Y"
    require(matches(cells, ISO_DATE), cells, unclear)
    zoned = matches(cells, _ZONE)
    require(zoned == zoned[0], cells, "and the times above do not all have a time zone")
    text = pc.replace_substring_regex(pc.replace_substring(cells, "/", "-"), " ?UTC$", "Z")
    text = pc.replace_substring_regex(text, " ([+-])", r"\1")
    zone = "UTC" if zoned[0] else None
    for unit in ("s", "ms", "us", "ns"):
        with suppress(pa.ArrowInvalid):
            return as_numpy(text.cast(pa.timestamp(unit, zone))), bool(zone)
    for at, cell in enumerate(text):
        try:
            cell.cast(
                pa.timestamp("ns" if matches(text[at : at + 1], r"\.\d{7}")[0] else "us", zone)
            )
        except pa.ArrowInvalid:
            break
    raise BadCell(at, f"{shown(cells[at])} is no date that int64 can hold beside the others")
