"""Gives each sampled edge its reverse."""

from collections import Counter
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from .._errors import warn_caller
from .._schema import Relation
from ._keys import Key, ends_of
from ._samples import Sampled


def reverses_among(relations: Sequence[Relation]) -> dict[Key, Key]:
    """For each relation that has one, its reverse: the one whose name differs by "rev_", or else
    itself within a type, or else the other of the only two between its types."""
    found: dict[Key, Key] = {}
    known = set(relations)
    for relation in relations:
        src, name, dst = relation
        if not name.startswith("rev_") and (named := (dst, f"rev_{name}", src)) in known:
            found[relation], found[named] = named, relation
    ways = Counter(relation[::2] for relation in relations)
    only = {relation[::2]: relation for relation in relations if ways[relation[::2]] == 1}
    for relation in relations:
        src, _, dst = relation
        if src == dst:
            found.setdefault(relation, relation)
        elif (src, dst) in only and (dst, src) in only:
            found.setdefault(relation, only[dst, src])
    if lone := [relation for relation in relations if relation not in found]:
        warn_caller(
            UserWarning(
                f"subgraph_type='bidirectional' leaves {lone} as sampled, since no relation is "
                "clearly the reverse: add one whose name starts with 'rev_', as ToUndirected does"
            )
        )
    return found


def _merged(forward: Tensor, backward: Tensor, sources: int) -> tuple[Tensor, Tensor]:
    """The edges of `forward` and the reverses of `backward`, by destination and without repeats,
    and the place of each among both.

    PyG keeps any of the merged edges. This keeps the last, as PyG does on a CPU, so that a GPU run
    can be repeated.
    """
    keys = torch.cat([forward[1] * sources + forward[0], backward[0] * sources + backward[1]])
    keys, order = keys.sort(stable=True)
    last = keys != torch.cat([keys[1:], keys.new_full((min(len(keys), 1),), -1)])
    keys = keys[last]
    return torch.stack([keys % sources, keys // sources]), order[last]


def make_bidirectional(sample: Sampled, reverses: Mapping[Key, Key]) -> None:
    """As in PyG, only a plain graph's edges keep ids: another relation's would name other edges."""
    merged = set()
    for relation, reverse in reverses.items():
        edges, ids = sample.edge_index, None
        if reverse in merged:
            edges[relation] = edges[reverse].flip(0)
        else:
            sources = len(sample.node[ends_of(relation)[0]])
            edges[relation], places = _merged(edges[relation], edges[reverse], sources)
            merged.add(relation)
            if relation is None and (own := sample.edge[None]) is not None:
                ids = own.repeat(2)[places]
        sample.edge[relation] = ids
    sample.num_sampled_nodes = sample.num_sampled_edges = None
