"""What any kind of source offers, before anything large is read."""

from collections.abc import Callable
from dataclasses import dataclass, field

from .._errors import ArgumentError
from .._schema import Relation
from .alignment import Alignment, Feature
from .columns import Keys, Workspace
from .table import Table
from .values import Copy, Ids, Values


@dataclass
class Split:
    """The rows of `ids`, or else of all nodes, that `marks` picks: by a mask, or by a name."""

    ids: Ids | None = None
    marks: Feature | None = None
    unread: list[str] = field(default_factory=list)  # the other columns beside a list of ids


@dataclass(eq=False, kw_only=True)
class Part:
    """The nodes of a type, or the edges of a relation."""

    count: int | None = None
    features: dict[str, Feature] = field(default_factory=dict)
    splits: dict[str, Split | Feature] = field(default_factory=dict)  # a Feature is only copied
    timed: bool = False  # by the feature "time"
    keyed: list[Ids] = field(default_factory=list)  # the keys of its attached tables
    lister: Table | None = None  # in whose order are the rows that have no key
    strings = False

    def add(self, kind: str, name: object, entry: Split | Feature) -> None:
        if not isinstance(name, str) or not name or name in getattr(self, kind):
            raise ArgumentError(f"{kind} has the name {name!r}, which is empty, not text, or taken")
        getattr(self, kind)[name] = entry

    def copies(self) -> list[Copy]:
        entries = [*self.features.values(), *self.splits.values()]
        return [e.values for e in entries if isinstance(e, Feature) and isinstance(e.values, Copy)]


@dataclass(eq=False, kw_only=True)
class Nodes(Part):
    type: str | None = None
    ids: str | None = "dense"  # None: whole numbers, which are dense if they list 0 to n - 1
    listing: Ids | None = None  # which gives the nodes, and the order of rows that have no key
    table: Alignment | None = None  # that lists them, perhaps only by having a row for each
    known: Keys | None = None  # the ids of a dataset that is added to
    split_names: Feature | None = None  # which gives a split for each of its classes
    ends: list[list[Ids]] = field(default_factory=list)  # of edges, table by table
    # First rows that are a header, unless they name nodes.
    doubtful: list[list[Ids]] = field(default_factory=list)
    numbered_splits: list[Table] = field(default_factory=list)  # whose first line is 0
    # Ids that must not all be nodes, and the error if they are.
    probes: list[tuple[Keys, Exception]] = field(default_factory=list)

    @property
    def strings(self) -> bool:  # type: ignore[override]
        return self.ids == "string"

    def ids_in(
        self, table: Table, place: int, role: str, work: Workspace, optional: bool = False
    ) -> Ids:
        return Ids(table, place, role, self.strings, work, optional)

    def __str__(self) -> str:
        return "nodes" if self.type is None else f"{self.type!r} nodes"


@dataclass(eq=False, kw_only=True)
class EdgeSet(Part):
    source: Nodes
    target: Nodes
    name: str | None = None
    src: Ids | None = None  # None: the row's own node, as for a foreign key
    dst: Ids = field(init=False)
    relations: Values | None = None  # each edge's, if the table has several
    # They see the ends as the file has them, and raise if it was misunderstood.
    checks: list[Callable[[], None]] = field(default_factory=list)

    def relation(self, name: str | None = None) -> Relation | None:
        if self.source.type is None or self.target.type is None:
            return None
        return self.source.type, name or self.name or "to", self.target.type

    def read_ends(self, table: Table, src: int, dst: int, work: Workspace) -> None:
        self.src = self.source.ids_in(table, src, "source", work)
        self.dst = self.target.ids_in(table, dst, "destination", work)
        if self.source is self.target:
            self.source.ends.append([self.src, self.dst])
        else:
            self.source.ends.append([self.src])
            self.target.ends.append([self.dst])

    def __str__(self) -> str:
        return "edges" if self.source.type is None else f"{self.relation()} edges"


@dataclass
class Source:
    name: str
    nodes: list[Nodes]
    edges: list[EdgeSet]

    @classmethod
    def plain(cls, name: str, nodes: Nodes, num_edges: int | None = None) -> "Source":
        return cls(name, [nodes], [EdgeSet(source=nodes, target=nodes, count=num_edges)])

    def nodes_of(self, type_: object) -> Nodes:
        for nodes in self.nodes:
            if nodes.type == type_:
                return nodes
        known = [nodes.type for nodes in self.nodes]
        raise ArgumentError(f"{self.name} has the node types {known}, but not {type_!r}")

    def add_relation(self, relation: Relation | list[str], count: int | None = None) -> EdgeSet:
        source, name, target = relation
        self.edges.append(
            EdgeSet(
                source=self.nodes_of(source), target=self.nodes_of(target), name=name, count=count
            )
        )
        return self.edges[-1]
