"""Minibatches from the native pipelined loader."""

import numbers
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from . import _capi as c
from ._array import Array, Memory, byte_size
from ._call import Call, on_host, view_of
from ._context import MAX_THREADS, WAIT_SLICE_MS, Handle
from ._dataset import IS_PER_EDGE, Dataset
from ._errors import ArgumentError, IdError, WaitTimeoutError, choice, integer, warn_caller
from ._features import FeatureStore, Table
from ._fixed import FixedOptions, passed_to
from ._frameworks import Framework, View
from ._graph import Graph
from ._ranks import misses_group, place_among_ranks, warn_of_late_group
from ._sampling import Block, Edges, Settings, pairs_or_ids, split_blocks
from ._types import CPU, ArrayLike, DeviceLike, ResultArray, device_code

T = TypeVar("T")

_EXCLUSIONS = {
    False: c.GB_EXCLUDE_NONE,
    True: c.GB_EXCLUDE_PAIRS,
    "both": c.GB_EXCLUDE_PAIRS_AND_REVERSE,
}
_STAGES = {c.GB_STAGE_SAMPLE: "sample", c.GB_STAGE_FETCH: "fetch", c.GB_STAGE_CONSUME: "consume"}
_INT32_MAX = 2**31 - 1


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


@dataclass(frozen=True)
class LoaderStats:
    """Totals since the loader was made. `bottleneck` is "sample", "fetch" or "consume", and
    `advice` says what to change about it. The `from_` fields count the bytes of feature rows by
    where they were found: `from_function` is for the shards of ranks.
    """

    batches: int
    bytes: int
    sample_seconds: float
    fetch_seconds: float
    consume_seconds: float
    wait_seconds: float
    bottleneck: str
    from_gpu_cache: int = 0
    from_gpu_memory: int = 0
    from_host_cache: int = 0
    from_host_memory: int = 0
    from_file: int = 0
    from_function: int = 0
    advice: str = ""


class _Lent:
    """Wraps a C batch's arrays. Each goes back on its own, once nothing refers to it."""

    def __init__(self, loader: Any, framework: Framework, gpu: int) -> None:
        """Waits briefly for the next batch. `pointer` is None at the epoch's end."""
        self._on_stream = (0 if gpu == CPU else framework.stream(gpu),)
        self._stream = None if gpu == CPU else framework.stream_object(gpu)
        self._batch = self._handle(c.gb_loader_next, loader, WAIT_SLICE_MS, free=c.gb_batch_release)
        self._parts: dict[int, Handle] = {}  # by address
        self._framework = framework
        self.pointer = self._batch.pointer

    def _handle(self, *making: Any, free: Callable[..., None]) -> Handle:
        return Handle(*making, free=free, free_arguments=self._on_stream, borrowed=self._stream)

    def array(self, given: Any, row_shape: tuple[int, ...] | None = ()) -> Any:
        """Without `row_shape`, it has the C array's own columns."""
        if given is None:
            return None
        address, rows, cols, _, dtype, device = given
        part = self._parts.get(address) or self._handle(
            c.gb_batch_detach, self.pointer, given, free=c.gb_batch_part_release
        )
        self._parts[address] = part
        shape = (rows, cols) if row_shape is None else (rows, *row_shape)
        if device != CPU:
            return self._framework.adopt(Array(part, address, shape, dtype, device))
        raw = np.asarray(Memory(part, address, byte_size(shape, dtype)))
        return self._framework.from_bytes(raw, shape, dtype).array


class Loader(FixedOptions):
    """Shuffles `seeds`, samples around them and fetches features, `prefetch` batches ahead.

    `seeds` are nodes, a bool mask of nodes, or pairs shaped (2, n). `features` and `edge_features`
    map names to stores or arrays. Batches arrive on `device`, by default that of the seeds, and in
    the seeds' framework. Each iteration is the next epoch. `seed`, `replace`, `weights`, `method`,
    `disjoint` and `exclude` are as in `Graph.sample`. With `pin_memory`, batches for the CPU are
    made in pinned memory, ready for an asynchronous copy to the current GPU.

    `layout="blocks"` samples as `Graph.sample_blocks`, and fills `Batch.blocks`. `induced` gives
    all edges among the sampled nodes. Each pair gets `negatives` uniform pairs that are not edges
    unless `reject_edges` is false, with the pair's own source if `negatives_keep_sources`.
    `negative_src_weights` and `negative_dst_weights`, one per node, weight those draws; the second
    needs `reject_edges=False`. `exclude_pairs` hides a batch's own edges from it, and "both" their
    reverses too.

    `rank` and `world_size` default to those of torch.distributed's process group, if there is one,
    with a `RankSplitWarning` unless `world_size` is passed; 1 gives a rank all its seeds. Ranks
    must share a `seed`; with several, None means 0.

    Any thread may start an iteration. That ends the one before, which raises if it is continued.
    """

    _FIXED = passed_to(
        "a new Loader",
        "graph seeds fanouts batch_size features edge_features shuffle drop_last device prefetch "
        "pin_memory threads rank world_size layout induced negatives negatives_keep_sources "
        "reject_edges negative_src_weights negative_dst_weights exclude_pairs seed replace weights "
        "method disjoint exclude",
        num_neighbors="fanouts",
        num_workers="threads",
        prefetch_factor="prefetch",
    ) | dict.fromkeys(("epoch", "start_batch"), "call set_epoch")

    _handle: Handle
    _framework: Framework
    _device: int
    _blocks: bool
    _process: int
    _missed_group: bool
    _graph: Graph
    _claiming: threading.RLock  # guards the next two
    _next: tuple[int, int]  # the epoch and batch at which the next iteration starts
    _iteration: object  # a token of the latest one
    _driving: threading.RLock  # held during each step of the C loader

    def __init__(
        self,
        graph: Graph,
        seeds: ArrayLike,
        fanouts: Sequence[int],
        *,
        batch_size: int = 1024,
        features: Mapping[str, Table] | None = None,
        edge_features: Mapping[str, Table] | None = None,
        shuffle: bool = True,
        drop_last: bool = False,
        device: DeviceLike | None = None,
        pin_memory: bool = False,
        prefetch: int = 2,
        threads: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        layout: str = "frontier",
        induced: bool = False,
        negatives: float = 0,
        negatives_keep_sources: bool = False,
        reject_edges: bool = True,
        negative_src_weights: ArrayLike | None = None,
        negative_dst_weights: ArrayLike | None = None,
        exclude_pairs: bool | str = False,
        seed: int | None = None,
        replace: bool = False,
        weights: Table | None = None,
        method: str = "uniform",
        disjoint: bool = False,
        exclude: Edges | None = None,
    ) -> None:
        if not isinstance(graph, Graph):
            cure = "make one with Graph.from_edges(src, dst) or Graph(indptr, indices)"
            if isinstance(graph, Dataset):
                cure = "pass dataset.graph, and features=dataset.features"
            raise ArgumentError(f"graph must be a Graph, not {type(graph).__name__}: {cure}")
        self._graph = graph
        options = c.gb_loader_options()
        options.batch_size = integer("batch_size", batch_size, 1)
        options.shuffle = c.GB_YES if shuffle else c.GB_NO
        options.drop_last = int(bool(drop_last))
        options.prefetch = integer("prefetch", prefetch, 1, _INT32_MAX)
        if threads is not None:
            options.threads = integer("threads", threads, 1, MAX_THREADS)
        options.rank, options.world_size = place_among_ranks(rank, world_size)
        self._missed_group = misses_group(rank, world_size)
        options.induced = int(bool(induced))
        if not isinstance(negatives, numbers.Real):
            raise ArgumentError(f"negatives must be a number, not {negatives!r}")
        options.negatives = float(negatives)
        options.negatives_keep_sources = int(bool(negatives_keep_sources))
        options.reject_edges = c.GB_YES if reject_edges else c.GB_NO
        src_weights = _node_weights(negative_src_weights, "negative_src_weights")
        dst_weights = _node_weights(negative_dst_weights, "negative_dst_weights")
        options.negative_src_weights, options.negative_dst_weights = src_weights, dst_weights
        options.exclude = choice("exclude_pairs", exclude_pairs, _EXCLUSIONS)
        self._blocks = choice("layout", layout, {"frontier": False, "blocks": True})

        like, ends = _read_seeds(seeds, graph)
        options.pair_dst = ends[1] if len(ends) == 2 else None
        options.device = self._device = like.device if device is None else device_code(device)
        self._framework = like.framework.on(self._device)
        if pin_memory and self._device == CPU:
            options.pinned_for = device_code("cuda")
        # Tensor.record_stream does nothing for memory that is not PyTorch's.
        options.any_stream = 1
        call = Call(graph._home, device=self._device if graph._pinned else CPU)
        settings = Settings(
            call,
            fanouts,
            blocks=self._blocks,
            seed=0 if seed is None and options.world_size > 1 else seed,
            replace=replace,
            weights=graph._weights(weights),
            method=method,
            disjoint=disjoint,
            exclude=exclude,
        )
        options.sampling = settings.options
        tables = self._bind_features(features or {}, edge_features or {})
        options.features = packed = b"".join(table for table, _ in tables)
        options.num_features = len(tables)
        arguments = (call.ctx, graph._pointer(call), ends[0], options)
        borrowed = (graph, settings, tables, packed)
        self._handle = Handle(
            c.gb_loader_create, *arguments, free=c.gb_loader_free, borrowed=borrowed
        )
        self._process = os.getpid()
        # Two locks, so that claiming the next iteration never queues behind a wait for a batch.
        # They are reentrant because finalisers and signal handlers may run while one is held.
        self._claiming = threading.RLock()
        self._driving = threading.RLock()
        self._next = (0, 0)
        self._iteration = object()

    def _bind_features(self, *kinds: Mapping[str, Any]) -> list[tuple[bytes, Any]]:
        self._columns: list[tuple[int, str, tuple[int, ...]]] = []
        self._edge_rows: dict[str, int] = {}
        bound = []
        for per_edge, named in enumerate(kinds):
            if not isinstance(named, Mapping):
                raise ArgumentError("features must map names to stores or arrays, as {'x': x}")
            for name, source in named.items():
                feature = c.gb_feature()
                feature.per_edge = per_edge
                if isinstance(source, FeatureStore):
                    feature.store = source._handle.pointer
                else:
                    feature.table = source = view_of(source, f"the feature {name!r}")
                    if source.device != CPU:  # The loader's streams must find it complete.
                        c.gb_context_synchronize(Call(source).ctx)
                _warn_of_other_kind(name, source, bool(per_edge), self._graph)
                if per_edge:
                    self._edge_rows[f"edge_features[{name!r}]"] = source.shape[0]
                self._columns.append((per_edge, name, source.shape[1:]))
                bound.append((feature.packed(), source))
        if self._graph._is_part:  # Until a read failed, batches would get other edges' rows.
            self._graph._require_rows_by_id(self._edge_rows)
        return bound

    def __getstate__(self) -> dict[str, Any]:
        raise TypeError(
            "a gbcore.Loader cannot be pickled, since it runs threads of its own: send its graph, "
            "stores or dataset, which can, and make a loader in each process"
        )

    def __copy__(self) -> "Loader":
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __len__(self) -> int:
        return int(self._stats().batches_per_epoch)

    def _stats(self) -> Any:
        stats = c.gb_loader_stats()
        c.gb_loader_get_stats(self._handle.pointer, stats)
        return stats

    def stats(self) -> LoaderStats:
        stats = self._stats()
        totals = {field.name: getattr(stats, field.name) for field in fields(LoaderStats)}
        totals.update(bottleneck=_STAGES[stats.bottleneck])
        return LoaderStats(**totals)

    def set_epoch(self, epoch: int, *, start_batch: int = 0) -> None:
        """Makes the next iteration this epoch, from that batch on."""
        start = (integer("epoch", epoch), integer("start_batch", start_batch, 0, len(self)))
        with self._claiming:
            self._next = start

    def __iter__(self) -> Iterator[Batch]:
        self._require_own_process()
        if self._missed_group and warn_of_late_group():
            self._missed_group = False
        with self._claiming:
            epoch, start_batch = self._next
            self._next = (epoch + 1, 0)
            self._iteration = iteration = object()
        return self._epoch(iteration, epoch, start_batch)

    def _require_own_process(self) -> None:
        """Comes before taking a lock, whose holder may not exist in a forked child."""
        if os.getpid() != self._process:
            raise ArgumentError("the loader was made before a fork: make another")

    def _drive(self, iteration: object, step: Callable[..., T], *arguments: Any) -> T:
        """Runs a step of the C loader, which only the latest iteration may do."""
        self._require_own_process()
        with self._driving:
            if self._iteration is not iteration:
                raise ArgumentError("a later iteration over this loader has ended this one")
            return step(self._handle.pointer, *arguments)

    def _epoch(self, iteration: object, epoch: int, start_batch: int) -> Iterator[Batch]:
        try:
            self._drive(iteration, c.gb_loader_start, epoch, start_batch)
            while True:
                try:
                    lent = self._drive(iteration, _Lent, self._framework, self._device)
                except WaitTimeoutError:
                    continue
                if lent.pointer is None:
                    return
                yield self._wrap(lent)
                del lent
        except IdError:
            self._graph._require_rows_by_id(self._edge_rows)
            raise
        finally:
            # The threads are not this iteration's to stop once it is superseded or inherited.
            if self._iteration is iteration:
                with suppress(ArgumentError):
                    self._drive(iteration, c.gb_loader_stop)

    def _wrap(self, lent: _Lent) -> Batch:
        info = c.gb_batch_info()
        c.gb_batch_get_info(lent.pointer, info)
        hops = range(info.num_hops)
        node_counts = [c.int64_at(info.nodes_per_hop, hop) for hop in range(len(hops) + 1)]
        edge_counts = info.edges_per_hop and [c.int64_at(info.edges_per_hop, hop) for hop in hops]
        nodes, trees, edge_ids = map(lent.array, (info.nodes, info.trees, info.edge_ids))
        blocks = None
        if self._blocks:
            address, _, edges, *rest = info.edges
            csc = (lent.array(info.indptr), lent.array((address, edges, 1, *rest)), edge_ids)
            blocks = split_blocks(nodes, trees, csc, (node_counts, edge_counts))
        fetched: tuple[dict[str, Any], dict[str, Any]] = ({}, {})
        for i, (per_edge, name, row_shape) in enumerate(self._columns):
            fetched[per_edge][name] = lent.array(info.feature(i), row_shape)
        return Batch(
            epoch=info.epoch,
            number=info.number,
            batch_size=info.input_ids[1],
            input_id=lent.array(info.input_ids),
            n_id=nodes,
            edge_index=lent.array(info.edges, None),
            e_id=edge_ids,
            num_sampled_nodes=node_counts,
            num_sampled_edges=edge_counts,
            batch=trees,
            blocks=blocks,
            pairs=lent.array(info.pairs, None),
            features=fetched[0],
            edge_features=fetched[1],
        )


def _warn_of_other_kind(name: str, rows: FeatureStore | View, per_edge: bool, graph: Graph) -> None:
    """A table that is long enough gives rows for the wrong ids without any error."""
    known = IS_PER_EDGE.get(rows) if isinstance(rows, FeatureStore) else None
    count = rows.shape[0]
    if known is None and count == graph.num_edges > max(graph.num_nodes, graph.num_src):
        known = True
    if known is not None and known != per_edge:
        arguments, kinds = ("features", "edge_features"), ("node", "edge")
        warn_caller(
            UserWarning(
                f"{arguments[per_edge]}[{name!r}] is read by {kinds[per_edge]} id, but has a row "
                f"for each {kinds[known]}: pass it in {arguments[known]}="
            )
        )


def _node_weights(given: Any, name: str) -> View | None:
    if given is None:
        return None
    return view_of(on_host(view_of(given, name, packed=True)).astype(np.float64), name)


def _read_seeds(seeds: Any, graph: Graph) -> tuple[View, list[View]]:
    """The view that results should be like, and the seeds' one or two vectors on the host."""
    if not isinstance(seeds, tuple | list | range):
        mask = view_of(seeds, "seeds", packed=True)
        if mask.dtype == c.GB_BOOL:
            if mask.shape != (graph.num_nodes,):
                raise ArgumentError(f"a mask of seeds must have shape ({graph.num_nodes},)")
            return mask, [view_of(np.flatnonzero(on_host(mask)), "seeds")]
    ends = pairs_or_ids(seeds, "seeds")
    if len(ends) == 1:
        graph._warn_of_mask(ends[0])
    return ends[0], [view_of(on_host(end._replace(shape=(end.rows,))), "seeds") for end in ends]
