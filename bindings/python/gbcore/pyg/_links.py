"""Minibatches around pairs of nodes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch_geometric import loader
from torch_geometric.data import Data
from torch_geometric.sampler import NegativeSampling, NumNeighbors, SamplerOutput
from torch_geometric.sampler.base import SubgraphType

from .._dataset import Dataset
from .._errors import ArgumentError
from .._loader import Batch
from .._types import ArrayLike, DeviceLike
from ._base import BaseLoader, SamplerOptions
from ._options import refuse_types
from ._source import as_tensor, edges_of


class LinkNeighborLoader(BaseLoader, loader.LinkNeighborLoader):  # type: ignore[misc]
    """As `torch_geometric.loader.LinkNeighborLoader`, with the additions of `NeighborLoader`.

    As in PyG, a negative may be an edge, and a batch may sample the edges that it is asked about.
    """

    def __init__(
        self,
        data: Data | Dataset,
        num_neighbors: Sequence[int] | NumNeighbors,
        edge_label_index: ArrayLike | None = None,
        edge_label: ArrayLike | None = None,
        edge_label_time: None = None,
        replace: bool = False,
        subgraph_type: SubgraphType | str = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        neg_sampling: NegativeSampling | Mapping[str, Any] | str | None = None,
        neg_sampling_ratio: float | None = None,
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Data], Any] | None = None,
        transform_sampler_output: Callable[[SamplerOutput], SamplerOutput] | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: None = None,
        directed: bool = True,
        *,
        batch_size: int = 1,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        drop_last: bool = False,
        generator: torch.Generator | None = None,
        num_workers: int = 0,
        prefetch_factor: int | None = None,
        pin_memory: bool = False,
        input_id: ArrayLike | None = None,
        device: DeviceLike | None = None,
        gpu_cache_bytes: int | None = None,
        seed: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        **kwargs: Any,  # DataLoader's other arguments, which are hints or are refused
    ) -> None:
        given = {name: value for name, value in locals().items() if name not in _OWN}
        super().__init__(**given, **kwargs)
        refuse_types("edge_label_index", edge_label_index)
        self.edge_label_index = edge_label_index
        pairs = (
            edges_of(data)
            if edge_label_index is None
            else as_tensor(edge_label_index, "edge_label_index")
        )
        if pairs.dim() != 2 or len(pairs) != 2:
            raise ArgumentError(
                f"edge_label_index has shape {tuple(pairs.shape)}, but must be (2, n)"
            )
        if neg_sampling_ratio:
            neg_sampling = NegativeSampling("binary", neg_sampling_ratio)
        self.neg_sampling = negatives = NegativeSampling.cast(neg_sampling)
        self._triplets = negatives is not None and negatives.is_triplet()
        self._labels = None if edge_label is None else self._read_labels(edge_label, pairs)
        if negatives is not None:
            self._options |= {
                "negatives": negatives.amount,
                "negatives_keep_sources": self._triplets,
                "reject_edges": False,
                "negative_src_weights": negatives.src_weight,
                "negative_dst_weights": negatives.dst_weight,
            }
        self._start(pairs)

    def _read_labels(self, given: Any, pairs: Any) -> Any:
        if self._triplets:
            raise ArgumentError("edge_label does not apply to triplet negatives")
        labels = as_tensor(given, "edge_label")
        if labels.shape[:1] != pairs.shape[1:]:
            raise ArgumentError(
                f"edge_label has shape {tuple(labels.shape)}, but there are {pairs.shape[1]} pairs"
            )
        if self.neg_sampling is not None and labels.numel() and labels.min() == 0:
            labels = labels + 1  # 0 is the negatives' label
        return labels if self.device is None else labels.to(self.device)

    @property
    def link_sampler(self) -> SamplerOptions:
        return self._sampler_options()

    def _seed_metadata(self, batch: Batch, positions: Any, out: Any) -> tuple[Any, ...]:
        given = len(positions)
        if out.batch is not None:
            out.batch %= given
        if self._triplets:
            sources, destinations = batch.pairs
            negatives = destinations[given:].view(-1, given).t().contiguous().squeeze(-1)
            return sources[:given], destinations[:given], negatives, None
        labels = None if self._labels is None else self._labels[positions.to(self._labels.device)]
        if self.neg_sampling is not None:
            if labels is None:
                labels = torch.ones(given, device=positions.device)
            drawn = batch.pairs.shape[1] - given
            labels = torch.cat([labels, labels.new_zeros((drawn, *labels.shape[1:]))])
        return batch.pairs, labels, None

    def _seed_fields(self, metadata: tuple[Any, ...]) -> dict[str, Any]:
        names = ["edge_label_index", "edge_label"]
        if self._triplets:
            names = ["src_index", "dst_pos_index", "dst_neg_index"]
        absent = dict.fromkeys(("edge_label_index", "edge_label_time"))
        return absent | dict(zip(names, metadata[1:], strict=False))


_OWN = {
    "self",
    "__class__",
    "kwargs",
    "edge_label_index",
    "edge_label",
    "neg_sampling",
    "neg_sampling_ratio",
}
