"""One import, from its arguments to its manifest."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import FileFormatError
from .._manifest import TIME, EdgeEntry, Entry, Manifest, NodeEntry
from .._schema import Relation
from .alignment import is_in_order
from .attaching import Attacher
from .budget import Budget
from .columns import Column, Workspace, narrowest
from .csc import Edges
from .nodes import Order, number_nodes, refuse_numbered_splits, require_within
from .opening import path_of
from .request import Arguments, attacher_for, open_source
from .source import EdgeSet, Nodes, Part, Source
from .staging import Staging, check_place, check_target, staging
from .summary import Lines, first_rows, understood
from .values import in_unit

_MAX_RELATIONS = 4096


def read_tables(attacher: Attacher, parts: list[Part], head_only: bool = False) -> None:
    attacher.require_options_used()
    for table in attacher.opener.tables:
        table.read(head_only)
    for copy in (copy for part in parts for copy in part.copies()):
        copy.read(head_only)


def classes_of(part: Part) -> dict[str, list[str]]:
    named = {name: feature.values.classes for name, feature in part.features.items()}
    return {name: classes for name, classes in named.items() if classes is not None}


def features_of(order: Order) -> dict[str, Column]:
    return {name: order.rows(name, feature) for name, feature in order.part.features.items()}


def edge_order(edges: EdgeSet, count: int) -> Order:
    for ids in edges.keyed:
        ids.require_whole()
        require_within(ids, count, edges)
    return Order(edges, count)


def save(
    stage: Staging, manifest: Manifest, entry: Entry, kind: str, named: Mapping[str, Any]
) -> None:
    for name, content in named.items():
        file = manifest.file_of(entry, kind, name)
        if kind == "classes":
            stage.write(file, json.dumps(content).encode() + b"\n")
        else:
            content.save_as(stage.built / file)


def _common_unit(parts: list[Part], unit: str | None) -> str | None:
    """Makes all times int64, in the finest unit that any has."""
    timed = [part.features[TIME].values for part in parts if part.timed]
    dated = [times for times in timed if times.column.like.dtype.kind == "M"]
    plain = [times for times in timed if times not in dated and times.column.rows]
    if dated and plain:
        raise FileFormatError(
            f"{dated[0].name} has dates, but the times of {plain[0].name} are plain numbers: "
            "say what they count with --time-unit"
        )
    if dated:
        dtype = np.result_type(*(times.column.like.dtype for times in dated))
        unit = np.datetime_data(dtype)[0]
        for times in dated:
            pieces = (
                in_unit(rows, dtype, times.name).view(np.int64) for rows in times.column.pieces()
            )
            times.column.become(times.column.work.column(pieces))
    for times in timed:
        times.column.cast(np.int64)
    return unit if timed else None


def _own_nodes(edges: EdgeSet, order: Order, work: Workspace) -> Column:
    """The sources of a foreign key's edges: the nodes of the rows that have it."""
    rows, step = edges.dst.present, work.budget.piece(32)
    if rows is None:
        starts = range(0, order.count, step)
        rows = work.column(
            np.arange(at, min(at + step, order.count), dtype=narrowest(order.count))
            for at in starts
        )
    return order.listed.at(rows) if order.listed else work.column(rows.pieces())


def _read_edges(edges: EdgeSet, order: Order, work: Workspace) -> Edges:
    src = edges.src.nodes if edges.src else _own_nodes(edges, order, work)
    if edges.count not in (None, src.rows):
        raise FileFormatError(
            f"{edges.dst.table.name} has {src.rows} edges, but says that it has {edges.count}"
        )
    own = edge_order(edges, src.rows)
    return Edges(
        src, edges.dst.nodes, features_of(own), edges.timed, classes_of(edges), own.splits()
    )


def _relations(
    given: Arguments, planned: EdgeSet, edges: Edges
) -> Iterator[tuple[Relation | None, Edges]]:
    parts = [(planned.relation(), edges)]
    if (labels := planned.relations) is not None:
        names, table = labels.classes or [], planned.dst.table
        if labels.finish().bounds()[0] < 0:
            table.fail_at(
                int(np.concatenate([*labels.column.pieces()]).argmin()), "the relation is missing"
            )
        if len(names) > _MAX_RELATIONS:
            raise FileFormatError(
                f"{table.name} has {len(names)} relations, past the limit of {_MAX_RELATIONS}"
            )
        parts = list(
            zip(map(planned.relation, names), edges.parts(labels.column, len(names)), strict=True)
        )
    for relation, part in parts:
        if given["add_reverse"] and planned.source is planned.target:
            part.add_reverses()
        if given["merge_repeats"]:
            part.merge_repeats()
        yield relation, part
        if given["add_reverse"] and relation and planned.source is not planned.target:
            yield (relation[2], f"rev_{relation[1]}", relation[0]), part.reversed()


def _write(given: Arguments, source: Source, attacher: Attacher, stage: Staging) -> Manifest:
    work, parts = attacher.opener.work, [*source.nodes, *source.edges]
    read_tables(attacher, parts)
    unit = _common_unit(parts, given["time_unit"])
    for planned in source.edges:
        for ids in filter(None, (planned.src, planned.dst)):
            ids.require_whole()
        for check in planned.checks:
            check()
    orders: dict[Nodes, Order] = {nodes: number_nodes(nodes, work) for nodes in source.nodes}
    features = {nodes.type: features_of(order) for nodes, order in orders.items()}
    splits = {nodes.type: order.splits() for nodes, order in orders.items()}
    for nodes in orders:
        refuse_numbered_splits(nodes)
    relations = [
        each
        for planned in source.edges
        for each in _relations(given, planned, _read_edges(planned, orders[planned.source], work))
    ]
    for listed in ([nodes.type for nodes in orders], [relation for relation, _ in relations]):
        if twice := [key for key, count in Counter(listed).items() if count > 1]:
            raise FileFormatError(
                f"the dataset would have {twice[0]!r} twice"
                + ": a reverse that the source has needs no --add-reverse"
                * bool(given["add_reverse"])
            )
    manifest = Manifest(
        [
            NodeEntry(
                n.type,
                order.count,
                n.ids or "dense",
                n.timed,
                list(n.features),
                list(splits[n.type]),
            )
            for n, order in orders.items()
        ],
        [
            EdgeEntry(key, e.src.rows, e.timed, list(e.features), list(e.splits))
            for key, e in relations
        ],
        unit,
    )
    manifest.encoded()  # Before the long step, if it is too large.
    for entry, (nodes, order) in zip(manifest.nodes, orders.items(), strict=True):
        for column, name in zip(
            order.names.columns if order.names else (), manifest.own_files(entry), strict=True
        ):
            if nodes.ids == "sparse":
                column.cast(np.int64)
            column.save_as(stage.built / name)
        if order.listed and not is_in_order(order.listed):
            order.listed.save_as(stage.built / manifest.order_file(entry))
        save(stage, manifest, entry, "features", features[nodes.type])
        save(stage, manifest, entry, "classes", classes_of(nodes))
        save(stage, manifest, entry, "splits", splits[nodes.type])
    for edge_entry, (_, edges) in zip(manifest.edges, relations, strict=True):
        sources, targets = manifest.ends(edge_entry)
        times = features[sources.type][TIME] if sources.timed else None
        arrays = edges.csc(sources.count, targets.count, times)
        for column, name in zip(arrays, manifest.own_files(edge_entry), strict=True):
            column.save_as(stage.built / name)
        for kind in ("features", "classes", "splits"):
            save(stage, manifest, edge_entry, kind, getattr(edges, kind))
    return manifest


def convert(given: Arguments) -> Lines:
    """Returns what was understood of the tables."""
    budget = Budget(given["memory_bytes"], given["progress"])
    check_place(folder := Path(path_of(given["folder"])).resolve())
    with staging(folder, given["overwrite"]) as stage:
        check_target(folder, given["overwrite"])  # Now that what a kill left there is gone.
        attacher = attacher_for(given, Workspace(stage.spare, budget))
        stage.commit(_write(given, open_source(given, attacher), attacher, stage))
    return understood(attacher.opener.tables)


def preview(given: Arguments) -> Lines:
    """What the first rows of each table show."""
    with tempfile.TemporaryDirectory(prefix="gbcore-") as folder:
        attacher = attacher_for(
            given, Workspace(Path(folder), Budget(given["memory_bytes"], False))
        )
        source = open_source(given, attacher)
        read_tables(attacher, [*source.nodes, *source.edges], head_only=True)
        return first_rows(source, attacher)
