"""An option assigned as an attribute would change nothing, and so is an error."""

import inspect

import numpy as np
import pytest

import gbcore as gb
from conftest import EXAMPLE, ROOT

DATASET = ROOT / "tests/fixtures/dataset-v1"
MAKERS = {
    "ivf": lambda: gb.IVFFlatIndex(np.eye(4, dtype=np.float32), 2),
    "flat": lambda: gb.FlatIndex(np.eye(4, dtype=np.float32)),
    "store": lambda: gb.open_features(DATASET / "features.x.npy"),
    "dataset": lambda: gb.open_dataset(DATASET),
    "loader": lambda: gb.Loader(gb.Graph(*EXAMPLE), [0], [1]),
}


@pytest.mark.parametrize(
    ("kind", "name", "advice"),
    [
        ("ivf", "nprobe", "n_probes="),
        ("ivf", "n_probes", "n_probes="),
        ("ivf", "nlist", "n_lists="),
        ("flat", "metric_type", "metric="),
        ("store", "cache_bytes", "cache_bytes= to open_features"),
        ("dataset", "cache_bytes", "cache_bytes= to open_dataset"),
        ("loader", "num_workers", "threads="),
        ("loader", "epoch", "set_epoch"),
    ],
)
def test_a_setting_is_refused_with_advice_and_a_label_is_kept(kind, name, advice):
    made = MAKERS[kind]()
    with pytest.raises(gb.ArgumentError, match=advice) as caught:
        setattr(made, name, 1)
    assert isinstance(caught.value, AttributeError)
    assert not hasattr(made, name)
    made.name = "mine"
    assert made.name == "mine"


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        ("loader", gb.Loader),
        ("ivf", gb.IVFFlatIndex.search),
        ("dataset", gb.open_dataset),
        ("store", gb.open_dataset),
    ],
)
def test_no_option_of_a_call_is_forgotten(kind, call):
    made = MAKERS[kind]()
    for name, parameter in inspect.signature(call).parameters.items():
        if parameter.kind >= parameter.KEYWORD_ONLY:
            with pytest.raises(gb.ArgumentError, match=f"{name}="):
                setattr(made, name, 1)


def test_a_subclass_may_keep_its_own_options():
    class Tuned(gb.IVFFlatIndex):
        def __init__(self, nprobe):
            super().__init__(np.eye(4, dtype=np.float32), 2)
            self.nprobe = nprobe

    assert Tuned(3).nprobe == 3
