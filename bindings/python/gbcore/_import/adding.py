"""Adds features and splits to a dataset that exists."""

import os
from pathlib import Path
from typing import Any

from .._errors import ArgumentError, FileFormatError, choice, listed
from .._manifest import MANIFEST, TIME, Manifest, NodeEntry
from .arrays import StoredArray
from .budget import Budget
from .columns import Keys, Workspace
from .convert import classes_of, edge_order, features_of, read_tables, save
from .nodes import Order, number_nodes
from .opening import path_of
from .request import Arguments, attach, attacher_for
from .source import EdgeSet, Nodes
from .staging import staging
from .summary import Lines, understood


def _entry(entries: list[Any], key: Any, option: str, folder: Path) -> Any:
    if isinstance(key, list):
        key = key[0] if len(key) == 1 else tuple(key)
    # A relation's name alone will do, if no other has it.
    names = [entry.key[1] if isinstance(entry.key, tuple) else None for entry in entries]
    found = [
        entry for entry, name in zip(entries, names, strict=True) if key in (None, entry.key, name)
    ]
    if len(found) != 1:
        known = [entry.key for entry in entries if entry.key]
        has = f"must be one of {listed(known)}" if known else "it has no types"
        raise ArgumentError(f"{option} = {key!r}, but for {folder} {has}")
    return found[0]


def _nodes_of(entry: NodeEntry, manifest: Manifest, folder: Path, work: Workspace) -> Nodes:
    nodes = Nodes(type=entry.type, count=entry.count, ids=entry.ids)
    arrays = [StoredArray(str(folder / name)) for name in manifest.own_files(entry)]
    if arrays:
        nodes.known = Keys(*(work.column(array.rows(work.budget.piece(32))) for array in arrays))
        if nodes.known.rows != entry.count:
            raise FileFormatError(
                f"{arrays[0].name} does not have the {entry.count} ids of its manifest"
            )
    return nodes


def _node_order(nodes: Nodes, path: Path, row_order: str | None, work: Workspace) -> Order:
    order = number_nodes(nodes, work)
    if path.exists() and row_order == "table":
        order.listed = work.column(StoredArray(str(path)).rows(work.budget.piece(32)))
        if order.listed.rows != order.count or order.listed.bounds() != (0, order.count - 1):
            raise FileFormatError(f"{path} does not list the {order.count} nodes of its manifest")
    elif path.exists() and row_order is None:
        order.no_order = (
            "the table of the nodes was not in the order of their ids: pass --row-order table for "
            "rows in that table's order, or --row-order nodes if row i is node i"
        )
    return order


def add(given: Arguments) -> Lines:
    budget, folder = (
        Budget(given["memory_bytes"], given["progress"]),
        Path(path_of(given["folder"])),
    )
    choice("row_order", given["row_order"], dict.fromkeys([None, "table", "nodes"]))
    Manifest.read(folder)  # before anything is made beside it
    if not any(given[kind] for kind in ("features", "edge_features", "splits")):
        raise ArgumentError("there is nothing to add: pass features, edge features or splits")
    with staging(folder, overwrite=True) as stage:
        manifest, work = Manifest.read(folder), Workspace(stage.spare, budget)
        attacher, entries = attacher_for(given, work), {}
        nodes = edges = None
        if given["features"] or given["splits"]:
            entry = _entry(manifest.nodes, given["node_type"], "node_type", folder)
            entries[nodes := _nodes_of(entry, manifest, folder, work)] = entry
        if given["edge_features"]:
            entry = _entry(manifest.edges, given["relation"], "relation", folder)
            source, target = (Nodes(type=end.type) for end in manifest.ends(entry))
            edges = EdgeSet(source=source, target=target, name=entry.relation and entry.relation[1])
            entries[edges] = entry  # type: ignore[index]
        attach(given, attacher, nodes, edges)
        replaced = set()
        for part, entry in entries.items():
            for kind in ("features", "splits"):
                for name in getattr(part, kind):
                    if name not in getattr(entry, kind):
                        getattr(entry, kind).append(name)
                    elif kind == "features" and name == TIME and entry.timed:
                        raise ArgumentError(
                            "the graph is sorted by its times: import it again to change them"
                        )
                    elif not given["overwrite"]:
                        raise ArgumentError(
                            f"the {part} have {name!r} already: pass --overwrite to replace it"
                        )
                    else:
                        kinds = (kind, "classes") if kind == "features" else (kind,)
                        replaced |= {manifest.file_of(entry, each, name) for each in kinds}
        read_tables(attacher, list(entries))
        for part, entry in entries.items():
            order = (
                edge_order(part, entry.count)
                if isinstance(part, EdgeSet)
                else _node_order(
                    part, folder / manifest.order_file(entry), given["row_order"], work
                )
            )
            save(stage, manifest, entry, "features", features_of(order))
            save(stage, manifest, entry, "classes", classes_of(part))
            save(stage, manifest, entry, "splits", order.splits())
        if replaced:  # Several files change at once, so the folder is swapped as in an import.
            for name in set(manifest.files()) - replaced - {MANIFEST} & set(os.listdir(folder)):
                os.link(folder / name, stage.built / name)
            stage.commit(manifest)
        else:
            stage.extend(manifest)
    return understood(attacher.opener.tables)
