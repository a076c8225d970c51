"""Carries the reason for a failed read through the C library, which hands on only a status."""

import itertools
from typing import NamedTuple, NoReturn

from .. import _capi as c
from .._errors import ArgumentError, CancelledError, Error


class Failure(NamedTuple):
    kind: type[Error]
    message: str
    cause: BaseException | None = None


_KEPT = 1024  # A loader reports a failure only in its batch's turn.
_numbers = itertools.count()
_by_status = {
    c.READ_FORKED: Failure(
        ArgumentError, "a store of all ranks' rows cannot fetch them in a forked process"
    ),
    c.READ_CLOSED: Failure(CancelledError, "this rank has stopped exchanging rows, as it exits"),
    c.READ_ABANDONED: Failure(
        CancelledError, "a read was given up: another rank kept a stopping loader waiting"
    ),
}


def status_of(failure: Failure) -> int:
    """A status for which the call that returns it raises this failure."""
    if failure.cause is not None:
        failure.cause.__traceback__ = None  # Its frames hold rows and connections.
    status: int = c.READ_FIRST_FAILURE + next(_numbers) % _KEPT
    _by_status[status] = failure
    return status


def summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _raise(status: int) -> NoReturn:
    kind, message, cause = _by_status[status]
    raise kind(message) from cause


c.set_failure_raiser(_raise)
