"""Imports that meet a full disk, or are killed, at each of their steps."""

import errno
import itertools
import os
import resource
import signal
import sys
from functools import partial

import numpy as np
import pytest

import gbcore as gb
from conftest import need_import_extra
from graphs import EDGES, edges_by_id

NEW = np.random.default_rng(0).integers(0, 500, (3000, 2))


@pytest.fixture(autouse=True)
def old_dataset(tmp_path, monkeypatch):
    need_import_extra()
    monkeypatch.chdir(tmp_path)
    gb.import_dataset(np.array(EDGES), "d")


def import_new():
    gb.import_dataset(NEW, "d", edge_features={"w": NEW[:, 0] / 2}, overwrite=True)


def import_in_child(sabotage, job=import_new):
    """The exit code: 0, 1 for a FileError, or the negated signal."""
    if (child := os.fork()) == 0:
        try:
            sabotage()
            job()
            os._exit(0)
        except gb.FileError:
            os._exit(1)
        finally:
            os._exit(2)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def holds_the_new_dataset():
    """Fails unless it is that or the old one, whole."""
    dataset = gb.open_dataset("d")
    if not dataset.edge_features:
        assert edges_by_id(dataset) == EDGES
        return False
    assert edges_by_id(dataset) == NEW.tolist()
    assert (dataset.edge_features["w"][:] == NEW[:, 0] / 2).all()
    return True


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_the_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def fail_at(step, fault):
    steps = itertools.count(1)

    def hook(event, _):
        if event.startswith(("open", "os.", "ctypes.dlsym")) and next(steps) == step:
            fault()

    sys.addaudithook(hook)


FAULTS = pytest.mark.parametrize(("fault", "code"), [(kill, -signal.SIGKILL), (fill_the_disk, 1)])


@FAULTS
def test_any_file_operation_may_be_the_last(fault, code):
    for step in itertools.count(1):
        ended = import_in_child(partial(fail_at, step, fault))
        if holds_the_new_dataset():
            break
        assert ended == code
    assert step > 30


@FAULTS
@pytest.mark.parametrize("replacing", [False, True])
def test_an_addition_is_whole_or_absent(fault, code, replacing):
    old = {"a": [0] * 5} if replacing else {}
    new = {"a": [1] * 5, "b": [2] * 5}
    add = partial(gb.add_to_dataset, "d", features=new, overwrite=True)
    for step in itertools.count(1):
        gb.import_dataset(
            np.array(EDGES), "d", features=old, overwrite=True
        )  # Nothing is left over.
        ended = import_in_child(partial(fail_at, step, fault), add)
        found = {name: rows[:].tolist() for name, rows in gb.open_dataset("d").features.items()}
        if found == new:
            break
        assert (found, ended) == (old, code)
    assert step > 20


def test_any_write_may_be_cut_short():
    def limit_files(size):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    for size in itertools.count(0, 1013):
        ended = import_in_child(lambda size=size: limit_files(size))
        assert os.listdir() == ["d"]
        assert ended == int(not holds_the_new_dataset())
        if ended == 0:
            break
    assert size > NEW.nbytes // 2


def test_more_nodes_than_the_disk_can_list_are_refused_at_once():
    with pytest.raises(gb.FileError, match="nodes need 8796093022208 bytes"):
        gb.import_dataset(NEW, "other", num_nodes=2**40)
