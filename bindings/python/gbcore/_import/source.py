"""What any kind of source offers, before anything large is read."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from .chunk import Chunk, Rows


@dataclass
class Source:
    name: str
    edges: Iterator[Chunk]
    num_nodes: int | None = None
    num_edges: int | None = None  # as its own description says
    features: dict[str, Rows] = field(default_factory=dict)
    edge_features: dict[str, Rows] = field(default_factory=dict)
    splits: dict[str, Rows] = field(default_factory=dict)
