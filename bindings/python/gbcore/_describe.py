"""What `gbcore info` prints."""

import os
import tempfile
from typing import Any

import numpy as np

from . import __version__
from . import _capi as c
from ._context import get_num_threads
from ._dataset import Dataset, open_dataset
from ._errors import DeviceError, reporting_files
from ._features import open_features
from ._tables import gather, save_aligned, to_device
from ._types import CUDA, device_name


def _aligned(rows: list[tuple[str, object]]) -> list[str]:
    width = max(len(label) for label, _ in rows) + 2
    return [f"{label:{width}}{value}" for label, value in rows]


def _size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 4)
    return f"{count} B" if power == 0 else f"{count / 1024**power:.1f} {' KMGT'[power]}iB"


def _array(array: Any) -> str:
    return f"{' x '.join(map(str, array.shape))} {array.dtype}"


def describe_dataset(dataset: Dataset) -> list[str]:
    manifest = dataset._manifest
    kinds = {
        "feature": dataset.features,
        "edge feature": dataset.edge_features,
        "split": dataset.splits,
    }
    return _aligned(
        [
            ("dataset", dataset.folder),
            (
                "size",
                _size(sum(os.path.getsize(dataset.folder / name) for name in manifest.files())),
            ),
            ("nodes", dataset.num_nodes),
            ("edges", dataset.num_edges),
            ("ids", "as given" if manifest.ids == "dense" else f"mapped from {manifest.ids} ids"),
            *(
                (f"{kind} {name}", _array(array))
                for kind, named in kinds.items()
                for name, array in named.items()
            ),
        ]
    )


def describe_path(path: str, name: str | None) -> list[str]:
    if os.path.isdir(path):
        return describe_dataset(open_dataset(path))
    store = open_features(path, name=name)
    size = _size(os.path.getsize(path))
    return _aligned(
        [("file", path), ("size", size), ("rows", _array(store)), ("reads", store.stats().reason)]
    )


def _gpu(device: int) -> str:
    info = c.gb_device_info()
    c.gb_cuda_get_device_info(device, info)
    about = f"{info.name}, {_size(info.memory_bytes)}, sm_{info.compute_capability}"
    try:  # The build may have no kernels for it.
        ids = to_device(np.zeros(1, np.int64), device_name(device))
        gather(ids, ids)
    except (DeviceError, MemoryError) as error:
        return f"{about}, unavailable: {error}"
    return about


def _gpus() -> list[tuple[str, object]]:
    try:
        devices = range(CUDA, CUDA + c.gb_cuda_device_count())
        return [(f"GPU {device - CUDA}", _gpu(device)) for device in devices]
    except DeviceError as error:
        return [("GPU", f"unavailable: {error}")]


def _reads() -> list[tuple[str, object]]:
    """Tries a real read, in the current folder if it can: direct I/O depends on the file system."""
    where = os.getcwd() if os.access(".", os.W_OK) else tempfile.gettempdir()
    with tempfile.TemporaryDirectory(prefix=".gbcore-", dir=where) as folder:
        save_aligned(path := os.path.join(folder, "probe.npy"), np.zeros((1, 4096), np.uint8))
        store = open_features(path, engine="io_uring", direct=True)
        store.read([0])
    stats = store.stats()
    engine_reason, _, mode_reason = stats.reason.partition("; ")
    ring = (
        "available" if stats.engine == "io_uring" else f"unavailable, so reads use {engine_reason}"
    )
    direct = (
        f"available in {where}"
        if stats.direct
        else f"unavailable in {where}, so reads are {mode_reason}"
    )
    return [("io_uring", ring), ("direct I/O", direct)]


def describe_machine() -> list[str]:
    with reporting_files():
        return _aligned(
            [("gbcore", __version__), ("threads", get_num_threads()), *_gpus(), *_reads()]
        )
