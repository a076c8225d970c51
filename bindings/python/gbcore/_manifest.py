"""The files of a dataset, and the manifest that lists them."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import quote

from ._errors import ArgumentError, FileFormatError, reporting_files

MANIFEST = "manifest.json"
_FORMAT = "gbcore-dataset"
_VERSION = 1
_MAX_MANIFEST_BYTES = 1 << 20
GRAPH_FILES = ("indptr.npy", "indices.npy", "edge_ids.npy")
ID_FILES = {
    "dense": (),
    "sparse": ("node_ids.npy",),
    "string": ("name_offsets.npy", "name_bytes.npy"),
}
NAMED_KINDS = ("features", "edge_features", "splits")


def file_of(kind: str, name: str) -> str:
    """Quoting keeps any name, with slashes or not, inside the folder."""
    return f"{kind}.{quote(name, safe='', errors='surrogatepass')}.npy"


@dataclass
class Manifest:
    num_nodes: int
    num_edges: int
    ids: str = "dense"
    features: list[str] = field(default_factory=list)
    edge_features: list[str] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)

    def files(self) -> list[str]:
        named = [file_of(kind, name) for kind in NAMED_KINDS for name in getattr(self, kind)]
        return [MANIFEST, *GRAPH_FILES, *ID_FILES[self.ids], *named]

    def encoded(self) -> bytes:
        content = {"format": _FORMAT, "version": _VERSION, **asdict(self)}
        text = json.dumps(content, indent=2).encode() + b"\n"
        if len(text) > _MAX_MANIFEST_BYTES:
            raise ArgumentError(
                "there are more features and splits than a manifest of 1 MiB can name"
            )
        return text

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        if folder.exists() and not path.exists():
            raise FileFormatError(
                f"{folder} is not a dataset, which is a folder with a {MANIFEST}: "
                "make one with `gbcore import`"
            )
        with reporting_files(), open(path, "rb") as file:
            text = file.read(_MAX_MANIFEST_BYTES)
        try:
            content = json.loads(text)
            kind, version = content.pop("format"), content.pop("version")
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            kind = version = None
        if kind != _FORMAT:
            raise FileFormatError(f"{path} is damaged, or is not the manifest of a gbcore dataset")
        if version != _VERSION:
            raise FileFormatError(
                f"{path} has format version {version!r}, "
                f"but this gbcore reads only {_VERSION}: upgrade it"
            )
        try:
            manifest = cls(**content)
            manifest.files()
            if all(type(count) is int for count in (manifest.num_nodes, manifest.num_edges)):
                return manifest
        except (TypeError, KeyError):
            pass
        raise FileFormatError(
            f"{path} is damaged: a field is missing, unknown or of the wrong type"
        )
