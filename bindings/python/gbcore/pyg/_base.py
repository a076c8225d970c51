"""What the node and link loaders share: PyG's options and batches, over the native loader."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch_geometric.sampler import NumNeighbors, SamplerOutput

from .._errors import ArgumentError, choice, integer
from .._features import FeatureStore
from .._loader import Batch, Loader, place_among_ranks
from ._batches import copy_small_arrays, make_bidirectional, pinned
from ._options import check_other_arguments, refuse_types
from ._placement import checked_device, version_of, within_reach
from ._source import (
    Attribute,
    as_tensor,
    attributes_of,
    blank_batch,
    graph_of,
    require_homogeneous,
    weights_of,
)


class BaseLoader:
    """A subclass gives the seeds, and adds what a batch says about them."""

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        *,
        replace: bool,
        subgraph_type: Any,
        directed: bool,
        disjoint: bool,
        weight_attr: str | None,
        transform: Callable[[Any], Any] | None,
        transform_sampler_output: Callable[[Any], Any] | None,
        batch_size: int = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        drop_last: bool = False,
        generator: Any = None,
        num_workers: int = 0,
        prefetch_factor: int | None = None,
        pin_memory: bool = False,
        input_id: Any = None,
        device: Any = None,
        seed: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        **others: Any,
    ) -> None:
        check_other_arguments(others)
        require_homogeneous(data)
        fanouts = num_neighbors.values if isinstance(num_neighbors, NumNeighbors) else num_neighbors
        refuse_types("num_neighbors", fanouts)
        if sampler is not None and (shuffle or world_size not in (None, 1)):
            raise ArgumentError("a sampler gives this rank's order: drop shuffle and world_size")
        kind = getattr(subgraph_type, "value", subgraph_type) if directed else "induced"
        self._bidirectional = choice(
            "subgraph_type", kind, {"directional": False, "bidirectional": True, "induced": False}
        )
        self.data = data
        self.batch_size = integer("batch_size", batch_size, 1)
        self.num_workers = integer("num_workers", num_workers)
        self.drop_last = drop_last
        self.sampler = sampler
        self.generator = generator
        self.transform = transform
        self.transform_sampler_output = transform_sampler_output
        self.device = None if device is None else checked_device(device)
        self._delivery = self.device or torch.device("cpu")
        self._pin = pin_memory and self._delivery.type == "cpu" and torch.cuda.is_available()
        self._input_id = None if input_id is None else as_tensor(input_id)
        self._rank, self._world_size = place_among_ranks(rank, world_size if sampler is None else 1)
        self._follows_torch = seed is None and self._world_size == 1
        self._epoch = 0

        graph = graph_of(data)
        self._graph = within_reach(graph, self._delivery)
        weights = None
        if weight_attr is not None:
            where = self._delivery if self._graph._pinned else torch.device(self._graph.device)
            weights = weights_of(data, graph, weight_attr)
            weights = within_reach(weights, where) if where.type == "cuda" else weights.cpu()
        self._fanouts = fanouts
        self._options: dict[str, Any] = {
            "shuffle": bool(shuffle),
            "drop_last": drop_last,
            "device": self._delivery,
            "prefetch": 2 if prefetch_factor is None else prefetch_factor,
            "threads": self.num_workers or None,
            "induced": kind == "induced",
            "seed": 0 if seed is None else seed,
            "replace": replace,
            "disjoint": disjoint,
            "weights": weights,
        }

    def _start(self, seeds: Any) -> None:
        """Ends a subclass's constructor. Making the native loader now checks the options now."""
        self._seeds = seeds
        self.dataset = range(seeds.shape[-1])
        if self._input_id is not None:
            if self._input_id.shape != (len(self.dataset),):
                raise ArgumentError(f"input_id must have shape ({len(self.dataset)},)")
            self._input_id = self._input_id.to(self._delivery)
        attributes = attributes_of(self.data)
        self._idle: list[tuple[Any, list[Attribute], Loader]] = []
        native = self._take_native(attributes)
        self._batches = len(native)
        if self.sampler is None:
            self._idle.append((self._state(attributes), attributes, native))

    def __len__(self) -> int:
        if self.sampler is None:
            return self._batches
        return (
            len(self.sampler) + (0 if self.drop_last else self.batch_size - 1)
        ) // self.batch_size

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_idle": []}

    def set_epoch(self, epoch: int) -> None:
        """With `seed=` or several ranks, makes the next iteration this epoch."""
        self._epoch = integer("epoch", epoch)

    def __iter__(self) -> Iterator[Any]:
        epoch, attributes = self._next_epoch(), attributes_of(self.data)
        if self.sampler is None:
            return self._whole_epoch(epoch, attributes)
        return self._in_order(as_tensor(list(self.sampler)), epoch, attributes)

    def __call__(self, index: Any) -> Any:
        """One batch, of the inputs at these positions."""
        order = as_tensor(index).reshape(-1)
        if len(order) == 0:
            raise ArgumentError("index is empty")
        options = {"batch_size": len(order), "shuffle": False, "drop_last": False}
        return next(self._in_order(order, self._draw(), attributes_of(self.data), **options))

    def _draw(self) -> int:
        device = "cpu" if self.generator is None else self.generator.device
        return int(torch.randint(2**62, (), generator=self.generator, device=device))

    def _next_epoch(self) -> int:
        # Ranks must agree on the order without talking, so they cannot follow their own generators.
        self._epoch += 1
        return self._draw() if self._follows_torch else self._epoch - 1

    def _state(self, attributes: list[Attribute]) -> Any:
        """Changes when a native loader no longer serves: scripts edit `loader.data`."""
        tables = [
            (a.name, id(a.value), version_of(a.value), a.is_table(self._delivery))
            for a in attributes
        ]
        return os.getpid(), self.transform_sampler_output is None, tables

    def _take_native(self, attributes: list[Attribute]) -> Loader:
        state, _, idle = self._idle.pop() if self._idle else (None, None, None)
        if idle is not None and state == self._state(attributes):
            return idle
        del idle  # Its memory goes before the next one's is taken.
        return self._native(self._seeds, attributes, rank=self._rank, world_size=self._world_size)

    def _native(self, seeds: Any, attributes: list[Attribute], **options: Any) -> Loader:
        tables: tuple[dict[str, Any], dict[str, Any]] = ({}, {})
        for attribute in attributes:
            ids_change = self.transform_sampler_output or (
                attribute.per_edge and self._bidirectional
            )
            if attribute.is_table(self._delivery) and not ids_change:
                table = attribute.value
                if not isinstance(table, FeatureStore):
                    table = within_reach(table, self._delivery)
                tables[attribute.per_edge][attribute.name] = table
        options = self._options | {"batch_size": self.batch_size} | options
        return Loader(
            self._graph,
            seeds,
            self._fanouts,
            features=tables[0],
            edge_features=tables[1],
            **options,
        )

    def _whole_epoch(self, epoch: int, attributes: list[Attribute]) -> Iterator[Any]:
        state, native = self._state(attributes), self._take_native(attributes)
        native.set_epoch(epoch)
        try:
            for batch in native:
                yield self._convert(batch, None, attributes)
        finally:
            self._idle[:] = [(state, attributes, native)]

    def _in_order(
        self, order: Any, epoch: int, attributes: list[Attribute], **options: Any
    ) -> Iterator[Any]:
        native = self._native(
            self._seeds[..., order.to(self._seeds.device)], attributes, world_size=1, **options
        )
        native.set_epoch(epoch)
        order = order.to(self._delivery)
        for batch in native:
            yield self._convert(batch, order, attributes)

    def _convert(self, batch: Batch, order: Any, attributes: list[Attribute]) -> Any:
        copy_small_arrays(batch)
        positions = batch.input_id if order is None else order[batch.input_id]
        out = SamplerOutput(
            batch.n_id, batch.edge_index[0], batch.edge_index[1], batch.e_id, batch.batch
        )
        if self._bidirectional:
            make_bidirectional(out)
        elif batch.num_sampled_edges is not None:
            out.num_sampled_nodes = batch.num_sampled_nodes
            out.num_sampled_edges = batch.num_sampled_edges
        input_id = positions if self._input_id is None else self._input_id[positions]
        out.metadata = (input_id, *self._seed_metadata(batch, positions, out))
        edge_index = batch.edge_index
        if self.transform_sampler_output:
            out = self.transform_sampler_output(out)
        if self.transform_sampler_output or self._bidirectional:
            edge_index = torch.stack([out.row, out.col])

        data = blank_batch(self.data)
        if self.device is None and data.edge_index is not None:
            edge_index = edge_index.to(data.edge_index.device)
        data.edge_index = edge_index
        if "num_nodes" in data:
            data.num_nodes = len(out.node)
        data.n_id, data.e_id = out.node, out.edge  # The data's own attributes of these names win.
        for attribute in attributes:
            ids, fetched = (
                (out.edge, batch.edge_features)
                if attribute.per_edge
                else (out.node, batch.features)
            )
            data[attribute.name] = (
                fetched[attribute.name] if attribute.name in fetched else attribute.take(ids)
            )
        data.batch = out.batch
        data.num_sampled_nodes = out.num_sampled_nodes
        data.num_sampled_edges = out.num_sampled_edges
        data.input_id = out.metadata[0]
        self._describe_seeds(data, out.metadata)
        if self.device is not None:
            data = data.to(self.device)
        if self.transform is not None:
            data = self.transform(data)
        return data.apply(pinned) if self._pin and hasattr(data, "apply") else data

    def _seed_metadata(self, batch: Batch, positions: Any, out: Any) -> tuple[Any, ...]:
        """What follows `input_id` in PyG's `SamplerOutput.metadata`."""
        raise NotImplementedError

    def _describe_seeds(self, data: Any, metadata: tuple[Any, ...]) -> None:
        raise NotImplementedError
