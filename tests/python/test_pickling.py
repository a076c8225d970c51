"""What pickles by path comes back with its old content, or not at all."""

import os
import pickle
import shutil

import numpy as np
import pytest

import gbcore as gb
from conftest import ROOT

STALE = "has been replaced or changed"
OPENERS = {
    "store": gb.open_features,
    "index over a store": lambda path: gb.FlatIndex(gb.open_features(path)),
    "mapped index": lambda path: gb.FlatIndex(np.load(path, mmap_mode="r")),
}


def last_row_changed(rows, value):
    table = np.zeros((rows, 4), np.float32)
    table[-1] = value
    return table


def last_value(opened):
    if isinstance(opened, gb.FeatureStore):
        return opened[len(opened) - 1][0]
    return np.sqrt(opened.search(np.zeros((1, 4), np.float32), 1, allow=last(opened))[0].item() / 4)


def last(index):
    return np.arange(len(index)) == len(index) - 1


@pytest.fixture(params=[3, 100_000], ids=["small", "large"])
def rows(request):
    return request.param


@pytest.fixture
def path(tmp_path, rows):
    gb.save_aligned(tmp_path / "x.npy", last_row_changed(rows, 1))
    os.utime(tmp_path / "x.npy", (1e9, 1e9))  # whatever the clock's resolution
    return tmp_path / "x.npy"


@pytest.mark.parametrize("kind", OPENERS)
def test_a_file_replaced_after_pickling_is_refused(path, rows, kind):
    pickled = pickle.dumps(OPENERS[kind](path))
    gb.save_aligned(path, last_row_changed(rows, 2))
    with pytest.raises(gb.FileError, match=STALE):
        pickle.loads(pickled)


@pytest.mark.parametrize("kind", OPENERS)
def test_a_file_replaced_before_pickling_is_refused_or_goes_by_value(path, rows, kind):
    opened = OPENERS[kind](path)
    gb.save_aligned(path, last_row_changed(rows, 2))
    if kind == "mapped index":
        assert last_value(pickle.loads(pickle.dumps(opened))) == 1
    else:
        with pytest.raises(gb.FileError, match=STALE):
            pickle.dumps(opened)


@pytest.mark.parametrize("kind", OPENERS)
def test_a_faithful_copy_in_its_place_is_accepted(path, kind):
    pickled = pickle.dumps(OPENERS[kind](path))
    assert len(pickled) < 1000
    os.replace(shutil.copy2(path, path.with_name("copy")), path)
    assert last_value(pickle.loads(pickled)) == 1


@pytest.mark.parametrize(
    "name", ["indices", "features.x", "splits.time%2Ftrain", "name_bytes", "edge_ids"]
)
def test_a_dataset_notices_each_of_its_files(tmp_path, name):
    folder = shutil.copytree(ROOT / "tests/fixtures/dataset-v1", tmp_path / "d")
    pickled = pickle.dumps(gb.open_dataset(folder))
    gb.save_aligned(folder / f"{name}.npy", np.load(folder / f"{name}.npy")[::-1])
    with pytest.raises(gb.FileError, match=STALE):
        pickle.loads(pickled)


def test_a_datasets_own_splits_travel_with_it():
    dataset = gb.open_dataset(ROOT / "tests/fixtures/dataset-v1")
    dataset.splits["time/train"] = np.array([1])
    assert pickle.loads(pickle.dumps(dataset)).splits["time/train"].tolist() == [1]
