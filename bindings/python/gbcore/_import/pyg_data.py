"""A PyG `Data` in memory."""

from typing import Any

import numpy as np

from .._features import FeatureStore
from ..pyg._source import attributes_of, edges_of, num_nodes_of, require_homogeneous
from .arrays import HeldArray, read_edges
from .chunk import Wanted, note
from .source import Source
from .tables import Reader, true_places


def open_data(data: Any, reader: Reader) -> Source:
    require_homogeneous(data)
    edges = read_edges(HeldArray(edges_of(data), "edge_index"), Wanted(2), reader.budget, 1)
    source = Source("the data", edges, num_nodes_of(data))
    left_out = set(data.keys()) - {"edge_index", "num_nodes"}
    for attribute in attributes_of(data):
        name, value = attribute.name, attribute.value
        numeric = (
            hasattr(value, "detach")
            or isinstance(value, FeatureStore)
            or (isinstance(value, np.ndarray) and value.dtype.kind in "biufc")
        )
        if attribute.axis != 0 or not numeric:
            continue
        left_out.discard(name)
        kind = source.edge_features if attribute.per_edge else source.features
        kind[name] = reader.rows(value, name)
        if name.endswith("_mask") and not attribute.per_edge and (mask := reader.mask(value, name)):
            source.splits[name.removesuffix("_mask")] = true_places(mask)
    if left_out:
        note(
            f"{sorted(left_out)} are left out: they are not a row of numbers for each node or edge"
        )
    return source
