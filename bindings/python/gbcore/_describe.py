"""What `gbcore info` prints."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import __version__
from . import _capi as c
from ._context import get_num_threads
from ._dataset import open_dataset, read_classes
from ._errors import DeviceError, reporting_files
from ._features import open_features
from ._manifest import TIME, Entry, Manifest, NodeEntry
from ._tables import gather, save_aligned, to_device
from ._types import CUDA, device_name

Lines = Iterator[tuple[str, object]]


def aligned(rows: Sequence[tuple[str, object]]) -> list[str]:
    width = max(len(label) for label, _ in rows) + 2
    return [f"{label:{width}}{value}" for label, value in rows]


def _size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 4)
    return f"{count} B" if power == 0 else f"{count / 1024**power:.1f} {' KMGT'[power]}iB"


def _array(array: Any) -> str:
    return f"{' x '.join(map(str, array.shape))} {array.dtype}"


def _ids(entry: NodeEntry) -> str:
    return "as given" if entry.ids == "dense" else f"mapped from {entry.ids} ids"


def _arrays(folder: Path, manifest: Manifest, entry: Entry, kind: str, label: str) -> Lines:
    for name in getattr(entry, kind):
        about = _array(open_features(folder / manifest.file_of(entry, kind, name)))
        if kind == "features" and (classes := read_classes(folder, manifest, entry, name)):
            more = ", ..." * (len(classes) > 8)
            about += f", {len(classes)} classes: {', '.join(classes[:8])}{more}"
        elif kind == "features" and name == TIME and entry.timed:
            about += ", times" + f" in {manifest.time_unit} since 1970" * bool(manifest.time_unit)
        yield f"{label} {name}", about


def _contents(folder: Path, manifest: Manifest) -> Lines:
    if not manifest.typed:
        nodes, edges = manifest.nodes[0], manifest.edges[0]
        yield "ids", _ids(nodes)
        yield from _arrays(folder, manifest, nodes, "features", "feature")
        yield from _arrays(folder, manifest, edges, "features", "edge feature")
        yield from _arrays(folder, manifest, nodes, "splits", "split")
        return
    for entry in manifest.entries():
        if isinstance(entry, NodeEntry):
            yield "node type", f"{entry.type}: {entry.count} nodes, ids {_ids(entry)}"
        else:
            yield "relation", f"{', '.join(entry.key)}: {entry.count} edges"
        yield from _arrays(folder, manifest, entry, "features", "  feature")
        yield from _arrays(folder, manifest, entry, "splits", "  split")


def describe_dataset(path: str, understood: Sequence[tuple[str, object]] = ()) -> list[str]:
    manifest, folder = Manifest.read(Path(path)), Path(path).absolute()
    files = [folder / name for name in manifest.files()]
    # Reverse relations share files with others.
    sizes = {status.st_ino: status.st_size for status in map(os.stat, filter(Path.exists, files))}
    return aligned(
        [
            *understood,
            ("dataset", folder),
            ("size", _size(sum(sizes.values()))),
            ("nodes", sum(entry.count for entry in manifest.nodes)),
            ("edges", manifest.num_edges),
            *_contents(folder, manifest),
        ]
    )


def describe_path(path: str, name: str | None) -> list[str]:
    if os.path.isdir(path):
        open_dataset(path)  # It names what is damaged.
        return describe_dataset(path)
    store = open_features(path, name=name)
    size = _size(os.path.getsize(path))
    return aligned(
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
        return aligned(
            [("gbcore", __version__), ("threads", get_num_threads()), *_gpus(), *_reads()]
        )
