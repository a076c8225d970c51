"""What the node and link loaders share: PyG's options and batches, over the native loader."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.sampler import NumNeighbors, SamplerOutput
from torch_geometric.sampler.base import SubgraphType

from .._dataset import Dataset
from .._errors import ArgumentError, choice, integer
from .._fixed import FixedOptions
from .._loader import Batch, Loader, LoaderStats
from .._ranks import misses_group, place_among_ranks, warn_of_late_group
from .._types import ArrayLike, DeviceLike
from ._batches import fill, make_bidirectional, on_device, pinned
from ._options import FIXED, check_other_arguments, refuse_types
from ._placement import (
    EditWatch,
    TablePlacer,
    checked_device,
    graph_within_reach,
    version_of,
    weights_within_reach,
)
from ._source import (
    Attribute,
    as_tensor,
    attributes_of,
    blank_batch,
    graph_of,
    require_homogeneous,
    weights_of,
)
from ._totals import Totals


class SamplerOptions(FixedOptions):
    """What PyG's callers read from a loader's `node_sampler` or `link_sampler`."""

    _FIXED = FIXED

    def __init__(self, **options: object) -> None:
        self.__dict__.update(options)


class BaseLoader(FixedOptions):
    """A subclass gives the seeds, and adds what a batch says about them.

    It also derives from PyG's loader, which callers check for, but never runs that constructor.
    """

    _FIXED = FIXED
    # What DataLoader's constructor would set, for a loader without worker processes.
    batch_sampler = worker_init_fn = multiprocessing_context = None
    prefetch_factor: int | None = None
    pin_memory = persistent_workers = False
    pin_memory_device = ""
    timeout = 0
    in_order = True
    filter_per_worker = True  # whether `collate_fn` finishes a batch, or leaves it to `filter_fn`
    # The first release's pickles lack these.
    gpu_cache_bytes: int | None = None
    _missed_group = False

    def __init__(
        self,
        data: Data | Dataset,
        num_neighbors: Sequence[int] | NumNeighbors,
        *,
        replace: bool,
        subgraph_type: SubgraphType | str,
        directed: bool,
        disjoint: bool,
        weight_attr: str | None,
        transform: Callable[[Data], Any] | None,
        transform_sampler_output: Callable[[SamplerOutput], SamplerOutput] | None,
        filter_per_worker: bool | None,
        batch_size: int,
        shuffle: bool | None,
        sampler: Any,
        drop_last: bool,
        generator: torch.Generator | None,
        num_workers: int,
        prefetch_factor: int | None,
        pin_memory: bool,
        input_id: ArrayLike | None,
        device: DeviceLike | None,
        gpu_cache_bytes: int | None,
        seed: int | None,
        rank: int | None,
        world_size: int | None,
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
        self.filter_per_worker = filter_per_worker is None or filter_per_worker
        self.pin_memory = pin_memory
        self.prefetch_factor = prefetch_factor
        self.batch_size = integer("batch_size", batch_size, 1)
        self.num_workers = integer("num_workers", num_workers)
        self.drop_last = drop_last
        self.sampler = sampler
        self.generator = generator
        self.transform = transform
        self.transform_sampler_output = transform_sampler_output
        self.device = None if device is None else checked_device(device)
        self._delivery = self.device or torch.device("cpu")
        if gpu_cache_bytes is not None:
            if device is None:
                raise ArgumentError(
                    "gpu_cache_bytes needs device=: without it, batches are gathered on the CPU, "
                    "which cannot use rows that are kept on a GPU"
                )
            self.gpu_cache_bytes = integer("gpu_cache_bytes", gpu_cache_bytes)
        self._pin = pin_memory and self._delivery.type == "cpu" and torch.cuda.is_available()
        self._input_id = None if input_id is None else as_tensor(input_id, "input_id")
        world_size = world_size if sampler is None else 1
        self._rank, self._world_size = place_among_ranks(rank, world_size)
        self._missed_group = misses_group(rank, world_size)
        self._follows_torch = seed is None and self._world_size == 1
        self._epoch = 0

        graph = graph_of(data)
        self._graph = graph_within_reach(graph, self._delivery)
        weights = None
        if weight_attr is not None:
            where = self._delivery if self._graph._pinned else torch.device(self._graph.device)
            weights = weights_within_reach(weights_of(data, graph, weight_attr), where)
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
        self._begin_unpickled_state()
        native = self._take_native(attributes)
        if self.sampler is None:
            self._idle.append((self._state(attributes), attributes, native))
        self._batches = len(native)

    def _begin_unpickled_state(self) -> None:
        self._idle: list[tuple[Any, list[Attribute], Loader]] = []
        self._placer = TablePlacer(self._delivery, self.gpu_cache_bytes)
        self._totals = Totals()

    def _advice(self, name: str) -> str | None:
        # The constructor sets `_batches` last. A sampler's order is cut up anew at each iteration.
        if "_batches" not in self.__dict__ or (name == "batch_size" and self.sampler is not None):
            return None
        return super()._advice(name)

    def _sampler_options(self) -> SamplerOptions:
        options = self._options
        other = "induced" if options["induced"] else "directional"
        return SamplerOptions(
            num_neighbors=NumNeighbors(list(self._fanouts)),
            subgraph_type=SubgraphType("bidirectional" if self._bidirectional else other),
            replace=options["replace"],
            disjoint=options["disjoint"],
        )

    def __len__(self) -> int:
        if self.sampler is None:
            return self._batches
        return (
            len(self.sampler) + (0 if self.drop_last else self.batch_size - 1)
        ) // self.batch_size

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | dict.fromkeys(("_idle", "_placer", "_totals"))

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._begin_unpickled_state()

    def stats(self) -> LoaderStats:
        """Totals over all iterations, also those that are running. `bytes`, `bottleneck` and
        `advice` are as of the latest."""
        return self._totals.stats()

    def set_epoch(self, epoch: int) -> None:
        """With `seed=` or several ranks, makes the next iteration this epoch."""
        self._epoch = integer("epoch", epoch)

    def __iter__(self) -> Iterator[Any]:
        if self._missed_group and warn_of_late_group():
            self._missed_group = False
        epoch, attributes = self._next_epoch(), attributes_of(self.data)
        if self.sampler is None:
            return self._whole_epoch(epoch, attributes)
        return self._in_order(as_tensor(list(self.sampler), "sampler"), epoch, attributes)

    def __call__(self, index: ArrayLike) -> Any:
        """One batch, of the inputs at these positions."""
        attributes = attributes_of(self.data)
        return self._convert(*self._sample_once(index, attributes), attributes)

    def collate_fn(self, index: ArrayLike) -> Any:
        """That batch, or without `filter_per_worker` only its sample. `ZipLoader` calls it."""
        if self.filter_per_worker:
            return self(index)
        return self._sampler_output(*self._sample_once(index, []))

    def filter_fn(self, out: SamplerOutput) -> Any:
        """The batch of a sample from `collate_fn`."""
        return self._finish(out, None, attributes_of(self.data))

    def _sample_once(self, index: ArrayLike, attributes: list[Attribute]) -> tuple[Batch, Tensor]:
        order = as_tensor(index, "index").reshape(-1)
        if len(order) == 0:
            raise ArgumentError("index is empty")
        options = {"batch_size": len(order), "shuffle": False, "drop_last": False}
        native = self._native_in_order(order, attributes, **options)
        native.set_epoch(self._draw())
        with self._totals.counting(native):
            (batch,) = native
        return batch, order.to(self._delivery)

    def _draw(self) -> int:
        device = "cpu" if self.generator is None else self.generator.device
        return int(torch.randint(2**62, (), generator=self.generator, device=device))

    def _next_epoch(self) -> int:
        # Ranks must agree on the order without talking, so they cannot follow their own generators.
        epoch, self._epoch = self._epoch, self._epoch + 1
        return self._draw() if self._follows_torch else epoch

    def _state(self, attributes: list[Attribute]) -> Any:
        """Changes when a native loader no longer serves: scripts edit `loader.data`."""
        tables = [
            (a.name, id(a.value), version_of(a.value), a.is_table(self._delivery))
            for a in attributes
        ]
        return os.getpid(), self.transform_sampler_output is None, tables

    def _take_native(self, attributes: list[Attribute]) -> Loader:
        """No other iteration has it until it is put back, so that each runs on its own."""
        try:
            state, _, idle = self._idle.pop()
        except IndexError:  # Looking first would race with another thread.
            state = idle = None
        if idle is not None and state == self._state(attributes):
            return idle
        del idle  # Its memory goes before the next one's is taken.
        return self._native(self._seeds, attributes, rank=self._rank, world_size=self._world_size)

    def _tables(self, attributes: list[Attribute]) -> dict[tuple[bool, str], Any]:
        """Those that the native loader fetches, because their ids do not change afterwards."""
        if self.transform_sampler_output:
            return {}
        return {
            (a.per_edge, a.name): a.value
            for a in attributes
            if a.is_table(self._delivery) and not (a.per_edge and self._bidirectional)
        }

    def _native(self, seeds: Any, attributes: list[Attribute], **options: Any) -> Loader:
        tables: tuple[dict[str, Any], dict[str, Any]] = ({}, {})
        for (per_edge, name), table in self._placer.place(self._tables(attributes)).items():
            tables[per_edge][name] = table
        options = self._options | {"batch_size": self.batch_size} | options
        return Loader(
            self._graph,
            seeds,
            self._fanouts,
            features=tables[0],
            edge_features=tables[1],
            pin_memory=self._pin,
            **options,
        )

    def _native_in_order(
        self, order: Tensor, attributes: list[Attribute], **options: Any
    ) -> Loader:
        seeds = self._seeds[..., order.to(self._seeds.device)]
        return self._native(seeds, attributes, world_size=1, **options)

    def _run(
        self,
        native: Loader,
        epoch: int,
        first: int,
        order: Tensor | None,
        attributes: list[Attribute],
    ) -> Generator[Any, None, int | None]:
        """Yields the epoch from that batch on. If an edit outdates a cache, it returns the batch
        at which another native loader must go on."""
        watch = EditWatch(list(self._tables(attributes).values()))
        native.set_epoch(epoch, start_batch=first)
        batches: Any = iter(native)
        with self._totals.counting(native), closing(batches):
            for batch in batches:
                yield self._convert(batch, order, attributes)
                if watch.saw_edit():
                    return int(batch.number) + 1
        return None

    def _whole_epoch(self, epoch: int, attributes: list[Attribute]) -> Iterator[Any]:
        first: int | None = 0
        while first is not None:
            state, native = self._state(attributes), self._take_native(attributes)
            try:
                first = yield from self._run(native, epoch, first, None, attributes)
            finally:
                self._idle[:] = [(state, attributes, native)]

    def _in_order(self, order: Tensor, epoch: int, attributes: list[Attribute]) -> Iterator[Any]:
        first: int | None = 0
        while first is not None:
            native = self._native_in_order(order, attributes)
            first = yield from self._run(native, epoch, first, order.to(self._delivery), attributes)

    def _convert(self, batch: Batch, order: Tensor | None, attributes: list[Attribute]) -> Any:
        return self._finish(self._sampler_output(batch, order), batch, attributes)

    def _sampler_output(self, batch: Batch, order: Tensor | None) -> SamplerOutput:
        positions = batch.input_id if order is None else order[batch.input_id]
        nodes = batch.n_id if batch.n_id.dtype == torch.int64 else batch.n_id.long()
        out = SamplerOutput(nodes, *batch.edge_index.unbind(), batch.e_id, batch.batch)
        if self._bidirectional:
            make_bidirectional(out)
        elif batch.num_sampled_edges is not None:
            out.num_sampled_nodes = batch.num_sampled_nodes
            out.num_sampled_edges = batch.num_sampled_edges
        input_id = positions if self._input_id is None else self._input_id[positions]
        out.metadata = (input_id, *self._seed_metadata(batch, positions, out))
        return out

    def _finish(self, out: SamplerOutput, batch: Batch | None, attributes: list[Attribute]) -> Any:
        """`batch`, if given, has the edges of `out` and the rows that were fetched for it."""
        if self.transform_sampler_output:
            out = self.transform_sampler_output(out)
        if batch is None or self.transform_sampler_output or self._bidirectional:
            edge_index = torch.stack([out.row, out.col])
        else:
            edge_index = batch.edge_index
        tables = ({}, {}) if batch is None else (batch.features, batch.edge_features)

        data = blank_batch(self.data)
        if self.device is None and torch.is_tensor(data.edge_index):
            edge_index = edge_index.to(data.edge_index.device)
        fields = {"edge_index": edge_index, "n_id": out.node, "e_id": out.edge}
        if "num_nodes" in data._store._mapping:
            fields["num_nodes"] = len(out.node)
        for attribute in attributes:  # The data's own n_id and e_id win.
            ids, fetched = out.edge if attribute.per_edge else out.node, tables[attribute.per_edge]
            fields[attribute.name] = (
                fetched[attribute.name] if attribute.name in fetched else attribute.take(ids)
            )
        fields.update(
            batch=out.batch,
            num_sampled_nodes=out.num_sampled_nodes,
            num_sampled_edges=out.num_sampled_edges,
            input_id=out.metadata[0],
            **self._seed_fields(out.metadata),
        )
        fill(data, fields)
        if self.device is not None:
            data = on_device(data, self.device)
        if self.transform is not None:
            data = self.transform(data)
        return pinned(data) if self._pin else data

    def _seed_metadata(self, batch: Batch, positions: Any, out: Any) -> tuple[Any, ...]:
        """What follows `input_id` in PyG's `SamplerOutput.metadata`."""
        raise NotImplementedError

    def _seed_fields(self, metadata: tuple[Any, ...]) -> dict[str, Any]:
        """What a batch says about its seeds. None removes a field."""
        raise NotImplementedError
