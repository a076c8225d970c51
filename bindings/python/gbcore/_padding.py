"""The shapes of padded batches."""

from array import array
from itertools import chain
from typing import Any, NamedTuple

from ._batch import Batch, TypedBatch
from ._errors import ArgumentError


class Shapes(NamedTuple):
    """The counts of each type and hop, and of each relation and hop, end to end."""

    nodes: list[int]
    edges: list[int]

    @classmethod
    def of(cls, batch: Batch | TypedBatch) -> "Shapes":
        if isinstance(batch, Batch):
            edges = batch.num_sampled_edges
            return cls([*batch.num_sampled_nodes], [len(batch.e_id)] if edges is None else [*edges])
        by_relation = batch.num_sampled_edges or {key: [len(e)] for key, e in batch.e_id.items()}
        return cls([*chain(*batch.num_sampled_nodes.values())], [*chain(*by_relation.values())])


def set_padding(options: Any, pad: Any, types: int, relations: int, hops: int) -> list[bytes]:
    """Returns what the options borrow."""
    if isinstance(pad, Batch | TypedBatch):
        if pad.node_mask is None:
            raise ArgumentError("pad is a batch without padding: pass True, or a padded batch")
        pad = Shapes.of(pad)
    options.pad = int(bool(pad))
    if not isinstance(pad, Shapes):
        if pad not in (True, False, None):
            raise ArgumentError(f"pad = {pad!r}, but must be True, False or a padded batch")
        return []
    wanted = types * (hops + 1), relations * (1 if options.induced else hops)
    if (len(pad.nodes), len(pad.edges)) != wanted:
        raise ArgumentError("pad is a batch with other hops, types or relations than this loader's")
    counts = [array("q", each).tobytes() for each in pad]
    options.padded_nodes_per_hop, options.padded_edges_per_hop = counts
    return counts
