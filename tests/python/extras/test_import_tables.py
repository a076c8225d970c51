"""Node tables joined on their keys, merged repeats, the summary, and additions to a dataset."""

import json
import os
import pickle
import signal

import numpy as np
import pytest

import gbcore as gb
from conftest import need_import_extra
from gbcore._command import main
from graphs import EDGES, edges_by_id

NODES = """id,age,height,kind,part,note
{2},30,1.5,cat,train,x
{0},10,,dog,test,"y, z"
{3},40,2,cat,,x
{1},20,1,bird,train,x
"""
CHOSEN = ["--feature-columns", "age..height", "--label-column", "kind", "--split-column", "part"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    need_import_extra()
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def gbcore(capsys, monkeypatch):
    """Runs the command, and returns what it said."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*arguments, status=0):
        ended, said = main(arguments), " ".join("".join(capsys.readouterr()).split())
        assert ended == status, said
        return said

    return run


def write_tables(ids):
    with open("nodes.csv", "w") as nodes, open("edges.csv", "w") as edges:
        nodes.write(NODES.format(*ids))
        edges.write("to,from,cost\n{1},{0},5\n{2},{1},6\n".format(*ids))


def test_a_wide_tables_last_columns_are_named(gbcore):
    write_tables(range(4))
    with open("nodes.csv", "w") as nodes:
        print("id", *(f"f{i}" for i in range(64)), "topic", sep=",", file=nodes)
        print(*range(66), sep=",", file=nodes)
    said = gbcore(
        "import", "edges.csv", "d", "--nodes", "nodes.csv", "--label-column", "y", status=1
    )
    assert "'f13', ..., 'f61', 'f62', 'f63', 'topic']" in said


@pytest.mark.parametrize("ids", [range(4), [70, -5, 2**40, 3], ["al", "007", "Zoë", "NA"]])
def test_one_command_joins_nodes_and_edges(gbcore, ids):
    write_tables(ids)
    more = ["--edge-feature-columns", "cost=cost", "--dtype", "float16"]
    gbcore("import", "edges.csv", "d", "--nodes", "nodes.csv", *CHOSEN, *more)
    dataset = gb.open_dataset("d")
    assert (dataset.node_ids is None) == (ids == range(4))
    nodes = np.arange(4) if dataset.node_ids is None else dataset.find_nodes(ids)
    assert edges_by_id(dataset) == nodes[[[0, 1], [1, 2]]].tolist()
    wanted = np.float16([[10, np.nan], [20, 1], [30, 1.5], [40, 2]])
    np.testing.assert_array_equal(dataset.features["x"][nodes], wanted, strict=True)
    assert dataset.features["y"][nodes].tolist() == [1, 2, 0, 0]
    assert dataset.classes == {"y": ["cat", "dog", "bird"]}
    splits = {name: split.tolist() for name, split in dataset.splits.items()}
    assert splits == {"train": [nodes[2], nodes[1]], "test": [nodes[0]]}
    assert dataset.edge_features["cost"][:].tolist() == [5, 6]
    with open("d/manifest.json") as file:
        assert (
            " ".join(json.load(file))
            == "format version num_nodes num_edges ids features edge_features splits"
        )
    gbcore("import", "edges.csv", "d", "--overwrite", "--ids", "string", "--columns", "from,to")


def test_columns_in_the_place_of_a_file_are_pointed_to_their_option(gbcore):
    write_tables("abcd")
    said = gbcore("import", "edges.csv", "d", "--nodes", "nodes.csv", "--labels", "kind", status=1)
    assert "pass --label-column" in said


def test_quotes_make_a_number_the_name_of_a_column(gbcore):
    np.savetxt("edges.csv", [[0, 1]], "%d")
    np.savetxt("nodes.csv", [[5, 6, 1], [7, 8, 0]], "%d", ",", header="2,1,id", comments="")
    chosen = ["--key", "id", "--feature-columns", '"1","2"', "--time-column", '"1"']
    gbcore("import", "edges.csv", "d", "--nodes", "nodes.csv", *chosen)
    features = gb.open_dataset("d").features
    assert (features["x"][:].tolist(), features["time"][:].tolist()) == ([[8, 7], [6, 5]], [8, 6])


def test_the_summary_and_a_dry_run_say_what_was_understood(gbcore):
    write_tables("abcd")
    arguments = ("import", "edges.csv", "d", "--nodes", "nodes.csv", *CHOSEN)
    dry = gbcore(*arguments, "--dry-run")
    assert sorted(os.listdir()) == ["edges.csv", "nodes.csv"]
    assert "line 3 a | 10 | | dog | test | y, z" in dry
    assert "string ids feature x 2 x float32 feature y int64, classes ['cat', 'dog', 'bird']" in dry
    real = gbcore(*arguments)
    assert "feature x 4 x 2 float32 feature y 4 int64, 3 classes: cat, dog, bird" in real
    for said in (dry, real):
        assert "nodes.csv: header on line 1, delimiter comma key 'id' x 'age', 'height'" in said
        assert "y 'kind' splits 'part' left out 'note'" in said
        assert "source 'from' destination 'to' left out 'cost'" in said


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        ("a\nb\n\na\nb\n", "a,b\n", r"nodes.csv, line 5: 'a' is listed twice \(2 rows in all\)"),
        (
            "a\nb\n",
            "a,b\n#\nc,a\nd,a\n",
            r"line 4: 'c' is not listed in 'id' of nodes.csv \(2 rows",
        ),
        ("1\n2\n", "1,2\n2,3\n", "edges.csv, line 3: 3 is not listed"),
        ("1\n0\n", "1,0\n2,0\n", "edges.csv, line 3: 2 is outside the 2 nodes"),
    ],
)
def test_bad_keys_are_counted_and_the_first_is_named(convert, tmp_path, nodes, edges, message):
    (tmp_path / "nodes.csv").write_text("id\n" + nodes)
    (tmp_path / "edges.csv").write_text("src,dst\n" + edges)
    with pytest.raises(gb.FileFormatError, match=message):
        convert("edges.csv", nodes="nodes.csv")


def test_names_of_files_and_columns_are_only_names(gbcore, tmp_path):
    name = "e'; DROP TABLE x; -- *[1].csv"
    (tmp_path / name).write_text('"a,""b"" --",1..2,\x1b[2J\n0,1,5\n')
    said = gbcore("import", name, "d", "--columns", '1..2,"a,""b"" --",3')
    assert edges_by_id(gb.open_dataset("d")) == [[1, 0]]
    assert "\x1b" not in said


def test_frames_and_arrow_tables(convert):
    pd, pa = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    edges = pd.DataFrame({"target": ["b", "c"], "source": ["a", "b"], "w": np.float16([1, 2])})
    nodes = pd.DataFrame(
        {
            "kind": pd.Categorical(["dog", None, "cat"]),
            "age": pd.array([3, None, 1], "Int64"),
            "vector": [[3.0, 3], [2, 2], [1, 1]],
        },
        pd.Index(["c", "b", "a"], name="who"),
    )
    chosen = {
        "feature_columns": {"x": ["age", "vector"], "y": "kind"},
        "edge_feature_columns": {"w": "w"},
    }
    for given in (lambda frame: frame, pa.Table.from_pandas):
        dataset = convert(
            given(edges), nodes=given(nodes), features={"z": nodes["age"][::-1]}, **chosen
        )
        assert edges_by_id(dataset) == [[2, 1], [1, 0]]
        np.testing.assert_array_equal(
            dataset.features["x"][:], [[3, 3, 3], [np.nan, 2, 2], [1, 1, 1]]
        )
        np.testing.assert_array_equal(dataset.features["z"][:], [3, np.nan, 1])
        assert (dataset.features["y"][:].tolist(), dataset.classes) == (
            [0, -1, 1],
            {"y": ["dog", "cat"]},
        )
        assert dataset.edge_features["w"].dtype == np.float16


@pytest.mark.parametrize("add_reverse", [False, True])
def test_merging_keeps_the_first_of_each_edge(convert, rng, add_reverse):
    edges = rng.integers(0, 8, (60, 2))
    dataset = convert(
        edges, edge_features={"row": np.arange(60)}, add_reverse=add_reverse, merge_repeats=True
    )
    first = {}
    for row, edge in enumerate(edges.tolist() + edges[:, ::-1].tolist() * add_reverse):
        first.setdefault(tuple(edge), row % 60)
    assert edges_by_id(dataset) == list(map(list, first))
    assert dataset.edge_features["row"][:].tolist() == list(first.values())


def test_blocks_of_rows_are_added_beside_an_open_dataset():
    old = gb.import_dataset(np.array(EDGES), "d", features={"x": np.eye(5)})
    pickled, rows = pickle.dumps(old), np.arange(10, dtype=np.float32).reshape(5, 2)
    blocks = (rows[first : first + 2] for first in range(0, 5, 2))
    new = gb.add_to_dataset(
        "d", features={"z": blocks}, edge_features={"w": range(6)}, splits={"a": [4]}
    )
    np.testing.assert_array_equal(new.features["z"][:], rows, strict=True)
    assert (list(new.features), new.splits["a"].tolist()) == (["x", "z"], [4])
    assert new.edge_features["w"][:].tolist() == list(range(6))
    assert edges_by_id(new) == edges_by_id(pickle.loads(pickled)) == EDGES
    assert os.listdir() == ["d"]


def test_added_tables_are_joined_on_the_sources_ids(gbcore, tmp_path):
    gb.import_dataset(np.array([["a", "b"], ["b", "c"], ["c", "a"]]), "d", ids="string")
    (tmp_path / "y.csv").write_text("id,y\nc,cat\na,dog\nb,cat\n")
    (tmp_path / "s.csv").write_text("c\nb\n")
    assert "key 'id' y 'y'" in gbcore("add", "d", "--labels", "y.csv", "--split", "train=s.csv")
    old = gb.open_dataset("d")
    assert (old.features["y"][:].tolist(), old.splits["train"].tolist()) == ([1, 0, 0], [2, 1])
    assert "pass --overwrite" in gbcore("add", "d", "--labels", "y.csv", status=1)
    new = gb.add_to_dataset("d", features={"y": [7, 8, 9]}, overwrite=True)
    assert (new.features["y"][:].tolist(), new.classes) == ([7, 8, 9], {})
    assert (old.features["y"][:].tolist(), old.classes) == ([1, 0, 0], {"y": ["cat", "dog"]})


def interrupted():
    yield np.zeros(2)
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"features": {"z": interrupted()}}, KeyboardInterrupt, None),
        ({"features": {"z": iter([np.zeros(4)])}}, gb.FileFormatError, "4 rows, but there are 5"),
        ({"features": {"z": iter([np.eye(2), np.eye(3)])}}, gb.FileFormatError, "rows of shape"),
        ({"features": {"z": np.eye(5)}, "splits": {"a": [5]}}, gb.FileFormatError, "outside"),
        ({"features": {"z": np.eye(5)}, "node_type": "user"}, gb.ArgumentError, "has no types"),
        ({}, gb.ArgumentError, "nothing to add"),
    ],
)
def test_a_failed_addition_changes_nothing(options, error, message):
    gb.import_dataset(np.array(EDGES), "d")
    before = {name: os.stat(f"d/{name}").st_mtime_ns for name in os.listdir("d")}
    with pytest.raises(error, match=message):
        gb.add_to_dataset("d", **options)
    assert {name: os.stat(f"d/{name}").st_mtime_ns for name in os.listdir("d")} == before
    assert os.listdir() == ["d"]
