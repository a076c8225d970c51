"""Builds a dataset beside its place, and puts it there in one step."""

import ctypes
import errno
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .._errors import ArgumentError, file_error
from .._manifest import MANIFEST, Manifest

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


def _check_target(target: Path, overwrite: bool) -> None:
    if not target.exists():
        return
    if target.is_dir() and (os.path.ismount(target) or target == Path.cwd()):
        raise ArgumentError(
            f"{target} is the current folder or a mount point, which cannot be replaced: "
            "name a folder in it"
        )
    if not target.is_dir() or (any(target.iterdir()) and not (target / MANIFEST).exists()):
        raise file_error(
            errno.EEXIST, f"{target} exists and is not a dataset: name a new or empty folder"
        )
    if not (present := set(os.listdir(target))):
        return
    if not overwrite:
        raise file_error(
            errno.EEXIST, f"{target} already holds a dataset: pass --overwrite to replace it"
        )
    if others := sorted(present - set(Manifest.read(target).files())):
        raise file_error(
            errno.EEXIST,
            f"replacing {target} would delete {others[:8]}, which are not the dataset's: move them",
        )


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _put_in_place(built: Path, target: Path) -> None:
    if (target / MANIFEST).exists():
        paths = (_AT_FDCWD, os.fsencode(built), _AT_FDCWD, os.fsencode(target))
        if ctypes.CDLL(None, use_errno=True).renameat2(*paths, _RENAME_EXCHANGE) != 0:
            reason = os.strerror(ctypes.get_errno())
            raise file_error(
                ctypes.get_errno(),
                f"cannot swap {target} for the new dataset ({reason}): remove it first",
            )
    else:
        built.rename(target)


@contextmanager
def _locked(folder: Path, target: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise file_error(errno.EBUSY, f"another import into {target} is running") from None
        yield
    finally:
        os.close(descriptor)


class Staging:
    """`built` becomes the dataset, and `spare` is for temporary files."""

    def __init__(self, work: Path, target: Path, overwrite: bool) -> None:
        self._target, self._overwrite = target, overwrite
        self.built, self.spare = work / "dataset", work / "spare"
        for folder in (self.built, self.spare):
            shutil.rmtree(folder, ignore_errors=True)  # left by an import that was killed
            folder.mkdir()

    def commit(self, manifest: Manifest) -> None:
        (self.built / MANIFEST).write_bytes(manifest.encoded())
        _sync(self.built / MANIFEST)
        _sync(self.built)
        _check_target(self._target, self._overwrite)
        _put_in_place(self.built, self._target)
        _sync(self._target.parent)


@contextmanager
def staging(folder: Path, overwrite: bool) -> Iterator[Staging]:
    target = folder.resolve()
    _check_target(target, overwrite)
    work = target.with_name(f".{target.name}.gbcore-import")
    work.mkdir(parents=True, exist_ok=True)
    with _locked(work, target):
        try:
            yield Staging(work, target, overwrite)
        finally:
            shutil.rmtree(work, ignore_errors=True)
