"""Random graphs, written in random dialects, come back as they were."""

import bz2
import csv
import gzip
import io
import lzma
import random

import numpy as np
import pytest

import gbcore as gb
from conftest import need_import_extra
from graphs import edges_by_id

pytestmark = pytest.mark.filterwarnings("ignore:.*title", "ignore:only .* read")
NOTES = ["plain", "a, b; c|d", 'say "hi"', "two\nlines", "#hash", "x\n# no comment\n1,2", "é ü", ""]
CLASSES = ["cat", "sea lion", "Ärger", "a,b"]
PACKERS = [bytes, bytes, gzip.compress, bz2.compress, lzma.compress]


def random_ids(pick, count):
    kind = pick.choice(["dense", "sparse", "string"])
    if kind == "dense":
        return list(range(count))
    numbers = pick.sample(range(-(2**62), 2**62 - 1), count)
    forms = ["n{}", "http://example.org/a/long/path#{}", "é{}"]
    return numbers if kind == "sparse" else [pick.choice(forms).format(n) for n in numbers]


def write(path, pick, columns):
    """Shuffles the columns, and adds one that is not read."""
    rows = len(next(iter(columns.values())))
    delimiter = pick.choice(",;\t| ")
    if delimiter != " ":
        columns = columns | {"note": pick.choices(pick.choice([NOTES, NOTES[:1]]), k=rows)}
    names = pick.sample(list(columns), len(columns))
    mark, missing = (
        pick.choice(".," if delimiter in ";\t" else "."),
        pick.choice(["NA", "nan", ""][: 2 + (delimiter != " ")]),
    )
    ending, messy = pick.choice(["\n", "\r\n"]), pick.random() < 0.4
    text = io.StringIO()
    text.write(
        pick.choice(
            ["", "# made by a test\n", "Export\n\n", f"sep={delimiter}\n" * (delimiter != " ")]
        )
    )
    quoting = pick.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=quoting)
    writer.writerow(names)
    for row in zip(*map(columns.get, names), strict=True):
        cells = [
            (missing if cell != cell else repr(cell).replace(".", mark))
            if isinstance(cell, float)
            else cell
            for cell in row
        ]
        if str(cells[0]).startswith("#"):  # That would be a question of its own.
            cells[0] = "no" + cells[0]
        writer.writerow(cells + [""] * (messy and pick.random() < 0.1))
        if messy and pick.random() < 0.05:
            text.write(
                pick.choice(["", "  ", '# a comment, with "one quote', delimiter * 2]) + ending
            )
    content = text.getvalue().removesuffix(pick.choice([ending, ""]))
    path.write_bytes(pick.choice(PACKERS)(content.encode(pick.choice(["utf-8", "utf-8-sig"]))))
    return path


@pytest.mark.parametrize("seed", range(60))
def test_a_random_graph_comes_back(tmp_path, monkeypatch, seed):
    need_import_extra()
    pick, rng = random.Random(seed), np.random.default_rng(seed)
    room = pick.choice([40_000, 1 << 30])
    monkeypatch.setattr("gbcore._import.budget._RESERVED_BYTES", (2 << 30) - room)
    ids = random_ids(pick, count := pick.randint(20, 250))
    pairs = rng.integers(0, count, (pick.randint(20, 400), 2))
    x, weights = rng.integers(-999, 999, (count, 2)) / 4, rng.integers(0, 99, len(pairs)) / 4
    x[rng.random(x.shape) < 0.05] = np.nan
    labels, years = pick.choices(CLASSES, k=count), rng.integers(2**40, size=count)

    def table(name, key, columns):
        order = pick.sample(range(count), count)
        rows = {key: ids} | columns
        return write(
            tmp_path / name,
            pick,
            {name: [cells[at] for at in order] for name, cells in rows.items()},
        )

    ends = pick.choice([("src", "dst"), ("Source", "Target"), ("from_id", "to_id")])
    edges = {name: [ids[node] for node in nodes] for name, nodes in zip(ends, pairs.T, strict=True)}
    dataset = gb.import_dataset(
        write(tmp_path / "edges.csv", pick, edges | {"weight": weights.tolist()}),
        tmp_path / "d",
        nodes=table(
            "nodes.csv",
            pick.choice(["id", "node_id"]),
            {"a": x[:, 0].tolist(), "b": x[:, 1].tolist(), "kind": labels, "year": years.tolist()},
        ),
        feature_columns={"x": ["a", "b"], "y": "kind", "year": "year"},
        edge_feature_columns={"w": "weight"},
        memory_bytes=2 << 30,
    )
    nodes = np.arange(count) if ids == list(range(count)) else dataset.find_nodes(ids)
    assert edges_by_id(dataset) == nodes[pairs].tolist()
    np.testing.assert_array_equal(dataset.edge_features["w"][:], np.float32(weights), strict=True)
    np.testing.assert_array_equal(dataset.features["x"][nodes], np.float32(x), strict=True)
    np.testing.assert_array_equal(dataset.features["year"][nodes], years, strict=True)
    assert [dataset.classes["y"][code] for code in dataset.features["y"][nodes]] == labels


@pytest.mark.parametrize("kind", ["sparse", "string"])
def test_more_ids_than_fit_are_numbered_by_first_appearance(tmp_path, monkeypatch, rng, kind):
    """With a hub, and so little room that parts are dealt again."""
    need_import_extra()
    monkeypatch.setattr("gbcore._import.budget._RESERVED_BYTES", (2 << 30) - 100_000)
    monkeypatch.setattr("gbcore._import.numbering.MOST_PARTS", 3)
    ids = rng.choice(rng.integers(0, 2**20, 1500), (2000, 2))
    ids[rng.random(ids.shape) < 0.3] = 7
    spell = int if kind == "sparse" else lambda id_: f"{id_:b}"
    (tmp_path / "e").write_text("".join(f"{spell(u)}   {spell(v)}\n" for u, v in ids))
    dataset = gb.import_dataset(
        tmp_path / "e", tmp_path / "d", ids=kind, header=False, memory_bytes=2 << 30
    )
    known = list(dict.fromkeys(ids.reshape(-1).tolist()))
    assert list(dataset.node_ids) == list(map(spell, known))
    assert np.array(known)[edges_by_id(dataset)].tolist() == ids.tolist()
