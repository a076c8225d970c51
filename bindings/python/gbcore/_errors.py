"""The exceptions, and the checks on plain arguments that raise them."""

import errno
import operator
import os
import secrets
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn, TypeVar

from . import _capi as c

T = TypeVar("T")


class Error(Exception):
    """The base of every gbcore error."""


class IdError(Error, IndexError):
    """An id is negative or too large."""


class ArgumentError(Error, ValueError):
    """An argument has the wrong dtype, shape, device or content."""


class CapacityError(ArgumentError):
    """An output is too small."""


class SettingError(ArgumentError, AttributeError):
    """An option was assigned to an attribute, where it would have no effect."""


class FileFormatError(Error, ValueError):
    """A file's content is damaged or of a kind that cannot be read."""


class FileError(Error, OSError):
    """The system failed a file operation."""


class MissingFileError(FileError, FileNotFoundError):
    pass


class ForbiddenFileError(FileError, PermissionError):
    pass


class ExistingFileError(FileError, FileExistsError):
    pass


class OutOfMemoryError(Error, MemoryError):
    """Host or device memory ran out."""


class DeviceError(Error, OSError, RuntimeError):
    """The GPU is absent, or a CUDA call failed."""


class WaitTimeoutError(Error, TimeoutError):
    """The work is still running."""


class CancelledError(Error, OSError):
    """The work was cancelled before it finished."""


class SlowFileWarning(UserWarning):
    """A file gives the right rows, but slowly."""


class RankSplitWarning(UserWarning):
    """How a loader shares its seeds among the process group's ranks may not be what was meant."""


def warn_caller(warning: Warning) -> None:
    """Blames the first line outside gbcore, however deep the call."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


_BY_STATUS: dict[int, type[Error]] = {
    c.GB_ERR_ARGUMENT: ArgumentError,
    c.GB_ERR_RANGE: IdError,
    c.GB_ERR_CAPACITY: CapacityError,
    c.GB_ERR_MEMORY: OutOfMemoryError,
    c.GB_ERR_FILE: FileFormatError,
    c.GB_ERR_NO_DEVICE: DeviceError,
    c.GB_ERR_CUDA: DeviceError,
    c.GB_ERR_UNSUPPORTED: ArgumentError,
    c.GB_ERR_TIMEOUT: WaitTimeoutError,
    c.GB_ERR_CANCELLED: CancelledError,
}
_BY_ERRNO = {
    errno.ENOENT: MissingFileError,
    errno.EACCES: ForbiddenFileError,
    errno.EEXIST: ExistingFileError,
}


def file_error(code: int | None, message: str) -> FileError:
    return _BY_ERRNO.get(code, FileError)(code, message) if code else FileError(message)


@contextmanager
def reporting_files() -> Iterator[None]:
    """Turns the system's errors into gbcore's."""
    try:
        yield
    except OSError as error:
        if isinstance(error, Error):
            raise
        where = "" if error.filename is None else f"{error.filename}: "
        raise file_error(error.errno, where + (error.strerror or str(error))) from None


def _raise_status(status: int, message: bytes, code: int) -> NoReturn:
    if status == c.GB_ERR_IO:
        raise file_error(code, os.fsdecode(message))
    raise _BY_STATUS.get(status, Error)(os.fsdecode(message))


c.set_error_raiser(_raise_status)


@contextmanager
def needing_extra(extra: str, user: str) -> Iterator[None]:
    """Around the imports of what an optional extra installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        cure = f"pip install 'gbcore[{extra}]'"
        raise ModuleNotFoundError(f"{user} needs {error.name}: {cure}", name=error.name) from None


def listed(names: Iterable[Any]) -> str:
    """For a message. A long list keeps its end, since a table's label often comes last."""
    every = list(names)
    if len(every) <= 20:
        return repr(every)
    return f"[{', '.join([*map(repr, every[:15]), '...', *map(repr, every[-4:])])}]"


@contextmanager
def naming(subject: str) -> Iterator[None]:
    """Starts the errors about arguments with what they are about."""
    try:
        yield
    except (ArgumentError, IdError) as error:
        raise type(error)(f"{subject}: {error}") from None


def integer(name: str, value: Any, low: int = 0, high: int = 2**63 - 1) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise ArgumentError(f"{name} must be an integer, not {value!r}") from None
    if not low <= number <= high:
        limit = f"at least {low}" if number < low else f"at most {high}"
        raise ArgumentError(f"{name} = {number}, but must be {limit}")
    return number


def seed_of(seed: Any) -> int:
    """None draws a fresh one."""
    return secrets.randbits(64) if seed is None else integer("seed", seed, 0, 2**64 - 1)


def choice(name: str, value: Any, choices: Mapping[Any, T]) -> T:
    try:
        return choices[value]
    except (KeyError, TypeError):
        allowed = ", ".join(map(repr, choices))
        raise ArgumentError(f"{name} = {value!r}, but must be one of {allowed}") from None


def encoded_path(path: Any) -> bytes:
    try:
        encoded = os.fsencode(path)
    except TypeError:
        raise ArgumentError(f"path must be a str or a path, not {type(path).__name__}") from None
    if b"\0" in encoded:
        raise ArgumentError(f"path = {path!r} holds a NUL character")
    return encoded
