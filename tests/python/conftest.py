import importlib
import itertools
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import gbcore as gb

ROOT = Path(__file__).resolve().parents[2]
CHOICES = {
    "GBCORE_REQUIRE_CUDA": ("0", "1"),
    "GBCORE_SLOW": ("0", "1"),
    "GBCORE_SIMD": ("avx512", "avx2", "portable"),
}


def pytest_configure() -> None:
    """A mistyped setting would leave out the very tests that it asks for."""
    for name, choices in CHOICES.items():
        if (value := os.environ.get(name)) and value not in choices:
            raise pytest.UsageError(f"{name} is {value!r}, but must be one of: {' '.join(choices)}")
    if (folder := os.environ.get("GBCORE_DATA")) and not Path(folder).is_dir():
        raise pytest.UsageError(f"GBCORE_DATA is {folder!r}, which is not a folder")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and os.environ.get("GBCORE_SLOW") != "1":
        pytest.skip("slow: set GBCORE_SLOW=1")


def need_gpu(module=None):
    """Returns the framework, or skips; with GBCORE_REQUIRE_CUDA=1, a missing GPU fails."""
    if not gb.cuda_available():
        if os.environ.get("GBCORE_REQUIRE_CUDA") == "1":
            pytest.fail("GBCORE_REQUIRE_CUDA=1, but there is no GPU")
        pytest.skip("no GPU")
    framework = module and pytest.importorskip(module)
    if module == "torch" and not framework.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return framework


def need_import_extra():
    for module in ("pyarrow", "scipy", "yaml", "tqdm"):
        pytest.importorskip(module, reason="it needs the `import` extra")


def to_numpy(array):
    if hasattr(array, "detach"):
        return array.detach().cpu().numpy()
    return array.get() if hasattr(array, "get") else np.asarray(array)


def assert_same(got, wanted):
    np.testing.assert_array_equal(to_numpy(got), to_numpy(wanted))
    assert tuple(got.shape) == np.shape(to_numpy(wanted))


@dataclass
class Backend:
    """Where a test's ids are, and where its graphs and tables are."""

    ids_in: str
    data_in: str

    def ids(self, values):
        return self._place(np.asarray(values), self.ids_in)

    def data(self, values):
        return self._place(np.asarray(values), self.data_in)

    def graph(self, *arrays, **options):
        if self.data_in == "pinned":
            return gb.Graph(*map(np.asarray, arrays), **options).pin()
        if self.data_in == "gbcore":
            return gb.Graph(*map(np.asarray, arrays), **options).to("cuda:0")
        if "edge_ids" in options:
            options["edge_ids"] = self.data(options["edge_ids"])
        return gb.Graph(*map(self.data, arrays), **options)

    def check_result(self, result):
        like = self.ids(np.zeros(1, np.int64))
        assert type(result) is type(like)
        assert result.__dlpack_device__() == like.__dlpack_device__()

    @staticmethod
    def _place(array, where):
        if where == "numpy":
            return array
        if where == "pinned":
            return gb.pin(array)
        if where == "gbcore":
            return gb.to_device(array, "cuda:0")
        if where == "cupy":
            return importlib.import_module("cupy").asarray(array)
        tensor = importlib.import_module("torch").from_numpy(array.copy())
        return tensor.cuda() if where == "torch_cuda" else tensor


BACKENDS = [
    ("numpy", "numpy"),
    ("torch", "torch"),
    ("torch_cuda", "torch_cuda"),
    ("torch_cuda", "pinned"),
    ("cupy", "cupy"),
    ("cupy", "torch_cuda"),
    ("gbcore", "gbcore"),
    ("numpy", "gbcore"),
    ("numpy", "pinned"),
]


@pytest.fixture(params=BACKENDS, ids="-on-".join)
def backend(request):
    for place in request.param:
        if place == "torch":
            pytest.importorskip("torch")
        elif place != "numpy":
            need_gpu({"torch_cuda": "torch", "cupy": "cupy"}.get(place))
    return Backend(*request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def real_data():
    folder = Path(os.environ.get("GBCORE_DATA") or ROOT.parent / "shared/data")
    if not folder.is_dir():
        pytest.skip("no real data: set GBCORE_DATA")
    return folder


@pytest.fixture(params=[1 << 30, 700], ids=["whole", "in-pieces"])
def convert(request, tmp_path, monkeypatch):
    """Imports a source, or bytes as a file. With 700 bytes to work in, every step takes turns."""
    need_import_extra()
    monkeypatch.setattr("gbcore._import.budget._RESERVED_BYTES", (2 << 30) - request.param)
    numbers = itertools.count()

    def run(source, **options):
        if isinstance(source, bytes):
            (tmp_path / "edges.txt").write_bytes(source)
            source = tmp_path / "edges.txt"
        folder = tmp_path / f"dataset-{next(numbers)}"
        return gb.import_dataset(source, folder, memory_bytes=2 << 30, **options)

    return run


def skewed_csc(rng, nodes=3000, dtype=np.int32):
    degrees = rng.lognormal(1.5, 1.5, nodes).astype(np.int64)
    degrees[7] = 4 * nodes
    indptr = np.concatenate([[0], np.cumsum(degrees)])
    return indptr, rng.integers(0, nodes, indptr[-1]).astype(dtype)


EXAMPLE = ([0, 2, 4, 5, 6, 6, 6], [3, 1, 0, 2, 0, 4])
EXAMPLE_EDGE_IDS = [0, 1, 2, 3, 5, 4]
