"""The `raw` folder of an Open Graph Benchmark dataset, and the `split` folder beside it."""

from dataclasses import replace
from pathlib import Path

from .._errors import FileFormatError
from .arrays import StoredArray, members_of, read_edges
from .chunk import Rows, Wanted, note
from .source import Source
from .tables import Reader
from .text import Dialect

_PYG_NAMES = {"node_feat": "x", "edge_feat": "edge_attr", "node_label": "y"}


def _table(folder: Path, name: str) -> Path | None:
    paths = (folder / f"{name}.csv.gz", folder / f"{name}.csv")
    return next((path for path in paths if path.is_file()), None)


def find_raw(folder: Path) -> Path | None:
    for raw in (folder / "raw", folder):
        if _table(raw, "triplet-type-list") or (raw / "edge_index_dict.npz").exists():
            raise FileFormatError(f"{raw} holds a heterogeneous graph, which is not supported")
        if _table(raw, "edge") or (raw / "data.npz").is_file():
            return raw
    return None


def _only_count(raw: Path, counts: list[int]) -> int:
    if len(counts) != 1:
        raise FileFormatError(
            f"{raw} must hold one graph, but lists {'several' if counts else 'none'}"
        )
    if not isinstance(counts[0], int):
        raise FileFormatError(f"{raw} lists {counts[0]!r}, which is no count")
    return counts[0]


def _attach(source: Source, name: str, rows: Rows) -> None:
    kind = source.features if name.startswith("node_") else source.edge_features
    kind[_PYG_NAMES.get(name, name)] = rows


def _open_text(raw: Path, edges: Path, reader: Reader) -> Source:
    def count(name: str) -> int:
        counts = reader.rows(_table(raw, name) or raw / f"{name}.csv.gz", name)
        return _only_count(
            raw, [count for rows in counts for count in rows.reshape(-1)[:2].tolist()]
        )

    source = Source(
        str(raw), reader.edges(edges, Wanted(2)), count("num-node-list"), count("num-edge-list")
    )
    for name in sorted({path.name.partition(".")[0] for path in raw.iterdir()}):
        if name.startswith(("node-", "node_", "edge-", "edge_")) and (path := _table(raw, name)):
            _attach(source, name.replace("-", "_"), reader.rows(path, name))
    return source


def _open_binary(raw: Path, reader: Reader) -> Source:
    path = str(raw / "data.npz")
    nodes, edges = (
        _only_count(raw, StoredArray(path, name).require_integers().small())
        for name in ("num_nodes_list", "num_edges_list")
    )
    source = Source(
        str(raw),
        read_edges(StoredArray(path, "edge_index"), Wanted(2), reader.budget, 1),
        nodes,
        edges,
    )
    for name in members_of(path):
        if name.startswith(("node_", "edge_")) and name != "edge_index":
            _attach(source, name, reader.rows_of(StoredArray(path, name)))
    if (labels := raw / "node-label.npz").exists():
        _attach(source, "node_label", reader.rows(labels, "node-label"))
    return source


def open_ogb(raw: Path, reader: Reader) -> Source:
    reader = replace(reader, dialect=Dialect(",", header=False))
    edges = _table(raw, "edge")
    source = _open_text(raw, edges, reader) if edges else _open_binary(raw, reader)
    schemes = sorted(path for path in (raw.resolve().parent / "split").glob("*") if path.is_dir())
    for scheme in schemes:
        prefix = f"{scheme.name}/" if len(schemes) > 1 else ""
        for name in ("train", "valid", "test"):
            if path := _table(scheme, name):
                source.splits[prefix + name] = reader.rows(path, name)
        if any(scheme.glob("*.pt")):
            note(f"the splits in {scheme} that are .pt files are left out: pickles are never read")
    return source
