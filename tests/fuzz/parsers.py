"""libFuzzer targets for the parsers written in Python: `parsers.py TARGET [libFuzzer's options]`.

Whatever a file holds, it is read or it raises a gbcore.Error.
"""

import contextlib
import io
import os
import resource
import shutil
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import atheris
import numpy as np
import yaml  # noqa: F401 - loaded here, so that it is not instrumented
from corpus import FIXTURES, GRAPHBOLT_FILES, OGB_FILES, SEPARATOR, unpack_members

with atheris.instrument_imports(include=["gbcore"], exclude=["gbcore._capi"]):
    import gbcore as gb
    import gbcore._import.adding
    from gbcore._edges import relations_of

LARGEST_FILE = 1 << 22  # A few bytes can describe a graph that fills the disk.


def archive(data):
    Path("features").write_bytes(data)
    for name in (None, "a"):
        with contextlib.suppress(gb.ArgumentError):
            store = gb.open_features("features", name=name, engine="pread", threads=1)
            if len(store) and isinstance(store.dtype, np.dtype):
                assert store[[len(store) - 1]].shape == (1, *store.shape[1:])


def manifest(data):
    if not os.path.exists("stored"):
        for version in ("dataset-v1", "dataset-v2"):
            shutil.copytree(FIXTURES / version, "stored", dirs_exist_ok=True)
    Path("stored/manifest.json").write_bytes(data)
    dataset = gb.open_dataset("stored", engine="pread")
    features, counts = map(dataset._by_key, (dataset.features, dataset.num_nodes))
    assert all(
        len(rows) == counts[key] for key, named in features.items() for rows in named.values()
    )


def convert(source, **options):
    dataset = gb.import_dataset(source, "imported", overwrite=True, progress=False, **options)
    for graph in relations_of(dataset.graph).values():
        # That validates it.
        gb.Graph(graph.indptr, graph.indices, num_src=graph.num_src, csc_time=graph.csc_time)
        assert (np.sort(graph.edge_ids) == np.arange(graph.num_edges)).all()


def text(data):
    """The first byte picks the options, and what the text is a table of."""
    flags = data[0] if data else 0
    Path("table.txt").write_bytes(data[1:])
    options = {"header": [None, True, False, None][flags >> 2 & 3]}
    options["delimiter"] = [None, ",", "spaces", "tab"][flags >> 4 & 3]
    if flags & 3 == 3:
        role = [
            {"features": {"x": "table.txt"}},
            {"splits": {"train": "table.txt"}},
            {"nodes": "table.txt", "feature_columns": {"x": 2}, "split_column": 3},
            {"nodes": "table.txt", "time_column": 2},
        ][flags >> 6]
        convert(np.array([[0, 1]]), **role, **options)
    elif flags & 128:
        convert(
            "table.txt", relation_column=2, edge_time_column=4 if flags & 64 else None, **options
        )
    else:
        columns = (1, 2, 3) if flags & 64 else None
        convert(
            "table.txt", ids=["dense", "sparse", "string"][flags & 3], columns=columns, **options
        )


def sources(data):
    """The first byte picks a plain file, members to zip, YAML, or OGB's files."""
    kind, data = data[:1], data[1:]
    shutil.rmtree("source", ignore_errors=True)
    os.mkdir("source")
    if kind == b"g":
        files = GRAPHBOLT_FILES | {"metadata.yaml": data}
    elif kind == b"o":
        files = dict(zip(OGB_FILES, data.split(SEPARATOR), strict=False))
    elif kind in (b"z", b"b"):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as members:
            for name, content in unpack_members(data).items():
                members.writestr(name, content)
        files = {"data.npz": packed.getvalue()}
    else:
        files = {"data.npz": data}
    for name, content in files.items():
        Path("source", name).write_bytes(content)
    convert("source" if kind in (b"g", b"o", b"b") else "source/data.npz")


def main():
    target = {f.__name__: f for f in (archive, manifest, text, sources)}[sys.argv.pop(1)]

    def run(data):
        with contextlib.suppress(gb.Error), contextlib.redirect_stderr(io.StringIO()):
            target(data)

    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_FSIZE, (LARGEST_FILE, LARGEST_FILE))
    os.chdir(tempfile.mkdtemp())
    atheris.Setup([*sys.argv, "-handle_xfsz=0"], run)
    atheris.Fuzz()


main()
