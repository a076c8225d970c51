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
from .columns import writing

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_MOVED = "moved"  # lists the files that are being added to a dataset


def check_place(target: Path) -> None:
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


def check_target(target: Path, overwrite: bool) -> None:
    check_place(target)
    if not target.exists() or not (present := set(os.listdir(target))):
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
        self.take_back()
        for folder in (self.built, self.spare):
            shutil.rmtree(folder, ignore_errors=True)  # left by an import that was killed
            folder.mkdir()

    def write(self, name: str, content: bytes) -> None:
        with writing(self.built / name, "wb") as file:
            file.write(content)
        _sync(self.built / name)

    def commit(self, manifest: Manifest) -> None:
        self.write(MANIFEST, manifest.encoded())
        _sync(self.built)
        check_target(self._target, self._overwrite)
        _put_in_place(self.built, self._target)
        _sync(self._target.parent)

    def extend(self, manifest: Manifest) -> None:
        """Moves new files into the dataset, where they count once its manifest names them. So its
        other files stay where open datasets and their pickles expect them."""
        names = os.listdir(self.built)
        if taken := [name for name in names if os.path.lexists(self._target / name)]:
            raise file_error(
                errno.EEXIST, f"{self._target / taken[0]} is not the dataset's: move it"
            )
        self.write(MANIFEST, manifest.encoded())
        self.write(_MOVED, "\n".join(names).encode())
        for name in names:
            (self.built / name).rename(self._target / name)
        _sync(self._target)
        (self.built / MANIFEST).replace(self._target / MANIFEST)
        _sync(self._target)

    def take_back(self) -> None:
        """What an `extend` that was cut short has moved."""
        if (self.built / _MOVED).exists() and (self._target / MANIFEST).exists():
            moved = set((self.built / _MOVED).read_text().split()) & set(os.listdir(self._target))
            for name in moved - set(Manifest.read(self._target).files()):
                (self._target / name).unlink()


@contextmanager
def staging(folder: Path, overwrite: bool) -> Iterator[Staging]:
    target = folder.resolve()
    work = target.with_name(f".{target.name}.gbcore-import")
    work.mkdir(parents=True, exist_ok=True)
    with _locked(work, target):
        stage = None
        try:
            yield (stage := Staging(work, target, overwrite))
        finally:
            if stage is not None:
                stage.take_back()
            shutil.rmtree(work, ignore_errors=True)
