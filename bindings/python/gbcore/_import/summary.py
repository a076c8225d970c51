"""Says what was understood of a source's tables."""

import itertools

from .attaching import Attacher
from .source import EdgeSet, Nodes, Source
from .table import Table, shown

Lines = list[tuple[str, str]]  # a label and its text
_SHOWN_ROWS, _SHOWN_COLUMNS = 3, 8


def _listed(table: Table, places: list[int]) -> str:
    labels = list(map(table.label, places[:_SHOWN_COLUMNS]))
    if len(places) > _SHOWN_COLUMNS:
        return f"{', '.join(labels[:3])}, ... {table.label(places[-1])} ({len(places)} columns)"
    return ", ".join(labels)


def _of_table(table: Table) -> Lines:
    by_role: dict[str, list[int]] = {}
    for place, role in itertools.chain(
        table.roles.items(), ((p, "left out") for p in range(table.width) if p not in table.roles)
    ):
        by_role.setdefault(role, []).append(place)
    title = f"{table.name}: {table.about}" if table.about else table.name
    return [
        ("read", title),
        *((f"  {role}", _listed(table, each)) for role, each in by_role.items()),
    ]


def understood(tables: list[Table]) -> Lines:
    return [line for table in tables for line in _of_table(table)]


def first_rows(source: Source, attacher: Attacher) -> Lines:
    lines: Lines = []
    for table in attacher.opener.tables:
        lines += _of_table(table)
        if table in attacher.unsure and table.names is None:
            lines.append(
                ("  first line", "a header or a row, which the number of nodes will settle")
            )
        columns = [table.sample(place) for place in range(min(table.width, _SHOWN_COLUMNS))]
        for number, *cells in zip(table.head.numbers[:_SHOWN_ROWS], *columns, strict=False):
            more = ["..."] * (table.width > _SHOWN_COLUMNS)
            lines.append(
                (
                    f"  {table.unit} {number}",
                    " | ".join([*(shown(c)[1:].removesuffix("'") for c in cells), *more]),
                )
            )
    for part in (*source.nodes, *source.edges):
        if isinstance(part, Nodes):
            lines.append((str(part), f"{part.ids or 'whole-number'} ids"))
        elif isinstance(part, EdgeSet):
            relations = part.relations and part.relations.classes
            lines.append(
                (
                    str(part),
                    f"of the relations {relations[:_SHOWN_COLUMNS]}" if relations else "directed",
                )
            )
        for name, feature in part.features.items():
            like, classes = feature.values.finish().like, feature.values.classes
            about = " x ".join([*map(str, like.shape[1:]), str(like.dtype)])
            lines.append(
                (
                    f"  feature {name}",
                    about + (f", classes {classes[:_SHOWN_COLUMNS]}" if classes else ""),
                )
            )
    return [*lines, ("dry run", "nothing was imported, and only the first rows were read")]
