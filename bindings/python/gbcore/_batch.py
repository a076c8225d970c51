"""What a loader hands out."""

from dataclasses import dataclass
from typing import Any

from ._sampling import Block, TypedBlock
from ._schema import Relation
from ._types import ResultArray


@dataclass(slots=True, eq=False)
class Batch:
    """A `Sample` with its features. Each array stays valid for as long as it is held."""

    epoch: int
    number: int
    batch_size: int  # its seeds, or its pairs without the negatives
    input_id: ResultArray  # their positions among the loader's
    n_id: ResultArray
    edge_index: ResultArray
    e_id: ResultArray
    num_sampled_nodes: list[int]
    num_sampled_edges: list[int] | None  # None for an induced subgraph
    batch: ResultArray
    blocks: list[Block] | None
    pairs: ResultArray  # shaped (2, n), places in n_id: the given pairs, then the negatives
    features: dict[str, ResultArray]
    edge_features: dict[str, ResultArray]
    seed_time: ResultArray = None  # in a timed graph, of each tree: `seed_time[batch]` is per node
    node_mask: ResultArray = None  # with `pad`: True for the nodes and edges that are real
    edge_mask: ResultArray = None

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        lacked = dict.fromkeys(("seed_time", "node_mask", "edge_mask"))  # by the first release
        for name, value in (lacked | state[1]).items():
            setattr(self, name, value)


@dataclass(slots=True, eq=False)
class TypedBatch:
    """A `Batch` of a typed graph, with an entry for every type or relation.

    `input_id` and `pairs` have the keys of the loader's seeds, and `batch_size` counts them all.
    """

    epoch: int
    number: int
    batch_size: int
    input_id: dict[Any, ResultArray]
    n_id: dict[str, ResultArray]
    edge_index: dict[Relation, ResultArray]
    e_id: dict[Relation, ResultArray]
    num_sampled_nodes: dict[str, list[int]]
    num_sampled_edges: dict[Relation, list[int]] | None
    batch: dict[str, ResultArray] | None
    blocks: list[dict[Relation, TypedBlock]] | None
    pairs: dict[Relation, ResultArray] | None
    features: dict[str, dict[str, ResultArray]]
    edge_features: dict[Relation, dict[str, ResultArray]]
    seed_time: ResultArray
    node_mask: dict[str, ResultArray] | None
    edge_mask: dict[Relation, ResultArray] | None
