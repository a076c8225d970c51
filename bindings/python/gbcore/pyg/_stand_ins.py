"""Our loaders with the constructors and the habits of PyG's."""

import inspect
from typing import Any, ClassVar

from torch.utils.data import DataLoader
from torch_geometric import loader, sampler

from .._errors import ArgumentError
from .._fixed import FixedOptions
from . import _indexes, _links, _nodes, _random_nodes, _saint, _shadow
from ._options import FIXED
from ._takeover import StandIn, become, leave_to_pyg

# PyG drops the first itself. The others are about worker processes, and there are none.
_UNUSED = ("collate_fn", "worker_init_fn", "timeout")
_OF_SAMPLERS = ("shuffle", "sampler", "batch_sampler")
_OF_OUR_ORDER = {"seed", "rank", "world_size"}  # with which a script asks for gbcore's own order
_OF_SAMPLING = tuple(inspect.signature(sampler.NeighborSampler).parameters)


# An object can take another class only if the two have one memory layout, which is that of a
# class's first base. These two come first for that alone.
class _LoaderLayout(DataLoader):  # type: ignore[misc]
    pass


class _SamplerLayout(sampler.BaseSampler):  # type: ignore[misc]
    pass


class _Loader(_LoaderLayout, StandIn, DataLoader):  # type: ignore[misc]
    pass


class NeighborSampler(_SamplerLayout, StandIn, sampler.NeighborSampler):  # type: ignore[misc]
    """Only holds its options for a loader, as in Lightning's data modules.

    Any other use turns it into PyG's, which sorts the edges and needs an add-on.
    """

    _replaces = sampler.NeighborSampler
    num_neighbors = disjoint = None  # They hide PyG's properties.

    def _take_over(self, **arguments: Any) -> None:
        self.__dict__.update(arguments, _names=tuple(arguments))

    def _arguments(self) -> dict[str, Any]:
        """Lightning assigns other options to a copy, for evaluation."""
        return {name: vars(self)[name] for name in self._names}

    def _loader_options(self, data: Any) -> dict[str, Any]:
        options = self._arguments()
        if options.pop("data") is not data:
            raise ArgumentError("its sampler was made for another data object")
        if options.pop("sample_direction", "forward") != "forward":
            raise ArgumentError("sample_direction must be 'forward'")
        options.pop("share_memory", None)
        return options

    def _build(self, reason: str) -> None:
        state, arguments = vars(self), self._arguments()
        built = leave_to_pyg("NeighborSampler", reason, lambda: self._replaces(**arguments))
        added = {name: state[name] for name in state.keys() - {*arguments, "_names"}}
        become(self, type(built), vars(built) | added)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_names" not in vars(self):  # pickle and copy probe for these.
            raise AttributeError(name)
        self._build("it is used outside a NodeLoader or LinkLoader")
        return getattr(self, name)


class LoadersSampler(NeighborSampler, FixedOptions):
    """A loader's `node_sampler` or `link_sampler`, which another loader can take.

    It does not sample: its loader would take the places of PyG's sorted edges for their ids.
    """

    _FIXED = FIXED
    is_temporal = edge_permutation = None  # They hide PyG's properties.

    def _arguments(self) -> dict[str, Any]:
        return dict(self._given)

    def _loader_options(self, data: Any) -> dict[str, Any]:
        return super()._loader_options(data) | ({"method": "labor"} if self._labor else {})

    def _sample(self, *_: Any, **__: Any) -> Any:
        """Without an add-on, PyG's would ask for one, which does not help."""
        return self.__getattr__("edges")

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"a patched loader's sampler has no {name}, since it only holds options: to sample, "
            "call the loader with positions of its inputs, or make a NeighborSampler"
        )


class _Neighbors(_Loader):
    _sampler_argument: ClassVar[str] = "neighbor_sampler"
    _given_batches = False  # whether a `batch_sampler` says which inputs are in each
    # PyG's have none. Lightning would save the state, and could then resume only with the same
    # batch size. Its check finds any property, but takes a None for a missing method.
    load_state_dict: Any = None

    @property
    def state_dict(self) -> Any:
        raise AttributeError(
            "like PyG's, a patched loader has no state_dict: import the loader from gbcore.pyg"
        )

    def _take_over(self, **arguments: Any) -> None:
        given = arguments.pop(self._sampler_argument)
        if isinstance(given, NeighborSampler):
            arguments |= given._loader_options(arguments["data"])
        elif given is not None or "num_neighbors" not in arguments:
            raise ArgumentError(f"gbcore cannot sample for a {type(given).__name__}")
        self._sampling = {name: arguments[name] for name in _OF_SAMPLING if name in arguments}
        for name in _UNUSED:
            arguments.pop(name, None)
        if arguments.keys() & _OF_OUR_ORDER:
            super()._take_over(**({} if "rank" in arguments else {"world_size": 1}) | arguments)
        else:
            self._take_over_with_samplers(arguments)

    def _take_over_with_samplers(self, arguments: dict[str, Any]) -> None:
        """A DataLoader's samplers give the order. So no rank's inputs are split, and Lightning
        finds the ones that it swaps for its own."""
        order = {name: arguments.pop(name, None) for name in _OF_SAMPLERS}
        super()._take_over(**arguments, sampler=())
        sizes = {"batch_size": self.batch_size, "drop_last": self.drop_last}
        plain = DataLoader(self.dataset, generator=self.generator, **sizes, **order)
        self._given_batches = order["batch_sampler"] is not None
        self.__dict__.update(sampler=plain.sampler, batch_sampler=plain.batch_sampler)

    def _sampler_options(self) -> Any:
        lent = object.__new__(LoadersSampler)
        lent.__dict__.update(self._sampling | vars(super()._sampler_options()))
        lent.__dict__.update(_given=self._sampling, _labor=self._options["method"] == "labor")
        return lent

    def __len__(self) -> int:
        return len(self.batch_sampler) if self._given_batches else int(super().__len__())

    def __iter__(self) -> Any:
        return map(self, self.batch_sampler) if self._given_batches else super().__iter__()

    @classmethod
    def _hand_over(cls, arguments: dict[str, Any]) -> None:
        # Otherwise each worker would sort the edges, in each epoch.
        if isinstance(given := arguments[cls._sampler_argument], NeighborSampler):
            given._build("its loader does")


class NeighborLoader(_Neighbors, _nodes.NeighborLoader):
    _replaces = loader.NeighborLoader


class NodeLoader(_Neighbors, _nodes.NeighborLoader):
    _replaces, _sampler_argument = loader.NodeLoader, "node_sampler"


class LinkNeighborLoader(_Neighbors, _links.LinkNeighborLoader):
    _replaces = loader.LinkNeighborLoader


class LinkLoader(_Neighbors, _links.LinkNeighborLoader):
    _replaces, _sampler_argument = loader.LinkLoader, "link_sampler"


class RandomNodeLoader(_Loader, _random_nodes.RandomNodeLoader):
    _replaces = loader.RandomNodeLoader


class ShaDowKHopSampler(_Loader, _shadow.ShaDowKHopSampler):
    _replaces = loader.ShaDowKHopSampler


class GraphSAINTSampler(_Loader, _saint.GraphSAINTSampler):
    _replaces = loader.GraphSAINTSampler


class GraphSAINTNodeSampler(_Loader, _saint.GraphSAINTNodeSampler):
    _replaces = loader.GraphSAINTNodeSampler


class GraphSAINTEdgeSampler(_Loader, _saint.GraphSAINTEdgeSampler):
    _replaces = loader.GraphSAINTEdgeSampler


class GraphSAINTRandomWalkSampler(_Loader, _saint.GraphSAINTRandomWalkSampler):
    _replaces = loader.GraphSAINTRandomWalkSampler


STAND_INS: tuple[type[StandIn], ...] = (
    NeighborSampler,
    NeighborLoader,
    NodeLoader,
    LinkNeighborLoader,
    LinkLoader,
    RandomNodeLoader,
    ShaDowKHopSampler,
    GraphSAINTSampler,
    GraphSAINTNodeSampler,
    GraphSAINTEdgeSampler,
    GraphSAINTRandomWalkSampler,
    _indexes.L2KNNIndex,
    _indexes.MIPSKNNIndex,
)
