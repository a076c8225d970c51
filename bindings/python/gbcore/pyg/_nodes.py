"""Minibatches around nodes."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch_geometric import loader
from torch_geometric.data import Data
from torch_geometric.sampler import NumNeighbors, SamplerOutput
from torch_geometric.sampler.base import SubgraphType

from .._dataset import Dataset
from .._errors import ArgumentError
from .._loader import Batch
from .._types import ArrayLike, DeviceLike
from ._base import BaseLoader, SamplerOptions
from ._options import refuse_types
from ._source import as_tensor


class NeighborLoader(BaseLoader, loader.NeighborLoader):  # type: ignore[misc]
    """As `torch_geometric.loader.NeighborLoader`, on a homogeneous `Data` or a gbcore dataset.

    `device=` samples and gathers on that GPU, where copies and caches of features may take
    `gpu_cache_bytes` in all; None means a quarter of its free memory. `num_workers` is the number
    of threads, and 0 means all.
    Batches follow `torch.manual_seed`, unless there is a `seed=` or there are several ranks.
    `rank=` and `world_size=` are as in `gbcore.Loader`.
    """

    def __init__(
        self,
        data: Data | Dataset,
        num_neighbors: Sequence[int] | NumNeighbors,
        input_nodes: ArrayLike | None = None,
        input_time: None = None,
        replace: bool = False,
        subgraph_type: SubgraphType | str = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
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
        refuse_types("input_nodes", input_nodes)
        self.input_nodes = input_nodes
        nodes = self._graph.num_nodes
        seeds = (
            torch.arange(nodes, device="cpu")
            if input_nodes is None
            else as_tensor(input_nodes, "input_nodes")
        )
        if seeds.dim() != 1 or (seeds.dtype == torch.bool and len(seeds) != nodes):
            raise ArgumentError(
                f"input_nodes has shape {tuple(seeds.shape)}, "
                f"but must be a vector of ids or a mask of the {nodes} nodes"
            )
        if seeds.dtype == torch.bool:
            seeds = seeds.nonzero().view(-1)
            if self._input_id is None:
                self._input_id = seeds
        self._start(seeds)

    @property
    def node_sampler(self) -> SamplerOptions:
        return self._sampler_options()

    def _seed_metadata(self, batch: Batch, positions: Any, out: Any) -> tuple[Any, ...]:
        return (None,)

    def _seed_fields(self, metadata: tuple[Any, ...]) -> dict[str, Any]:
        return {"batch_size": len(metadata[0])}


_OWN = {"self", "__class__", "kwargs", "input_nodes"}
