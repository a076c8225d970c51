"""Sources other than text, and the sort that all go through."""

import gzip
import pickle
import shutil

import numpy as np
import pytest

import gbcore as gb
from graphs import EDGES, edges_by_id

pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
sparse = pytest.importorskip("scipy.sparse")
X = np.arange(12, dtype=np.float32).reshape(6, 2) / 4


@pytest.mark.parametrize("add_reverse", [False, True])
def test_sorting_is_stable_around_hubs_and_gaps(convert, rng, add_reverse):
    edges = np.concatenate([rng.integers(0, 300, (300, 2)), rng.integers(900, 903, (50, 2))])
    edges[rng.random(350) < 0.3, 1] = 77
    dataset = convert(edges, num_nodes=2000, add_reverse=add_reverse)
    assert edges_by_id(dataset) == edges.tolist() + edges[:, ::-1].tolist() * add_reverse
    assert dataset.num_nodes == 2000
    gb.Graph(dataset.graph.indptr, dataset.graph.indices)


@pytest.mark.parametrize("dtype", ["u1", ">i4", "i8", "u8", "f8"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("transposed", [False, True])
def test_npy_in_every_layout(convert, tmp_path, dtype, order, transposed):
    edges = np.array(EDGES, dtype)
    np.save(tmp_path / "e.npy", np.array(edges.T if transposed else edges, order=order))
    np.save(tmp_path / "x.npy", np.array(X, ">f4", order=order))
    dataset = convert(tmp_path / "e.npy", features={"x": tmp_path / "x.npy"})
    assert edges_by_id(dataset) == EDGES
    np.testing.assert_array_equal(dataset.features["x"][:], X, strict=True)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[0, 1], [2, 3]]), "its rows or its columns"),
        (np.zeros((9, 9)), r"edges need \(n, 2\) or \(2, n\)"),
        (np.array([[0, 1], [2, 3], [4, 5.5]]), "row 2: 5.5 is not an exact whole number"),
        (np.float32([[0, 2**24]] * 3), "row 0: .* is not an exact whole number"),
        (np.array([["a", "b"]] * 3), "--ids string"),
        (np.array([[0, None]] * 3), "pickled objects"),
    ],
)
def test_bad_npy(convert, tmp_path, array, message):
    np.save(tmp_path / "e.npy", array)
    with pytest.raises(gb.FileFormatError, match=message):
        convert(tmp_path / "e.npy")


def test_parquet(convert, tmp_path):
    sources, destinations = np.array(EDGES).T
    names = np.array(list("abcde"))
    columns = {
        "u": sources,
        "v": destinations,
        "w": X[:, 0],
        "a": names[sources],
        "b": pa.array(names[destinations]).dictionary_encode(),
    }
    pq.write_table(pa.table(columns), path := tmp_path / "e.parquet", row_group_size=4)
    pq.write_table(pa.table({"first": X[:, 0], "rest": X[:, 1:].tolist()}), tmp_path / "x.parquet")
    dataset = convert(path, columns=["u", "v", "w"], features={"x": tmp_path / "x.parquet"})
    assert edges_by_id(dataset) == EDGES
    assert dataset.edge_features["edge_weight"][:].tolist() == X[:, 0].tolist()
    assert dataset.features["x"][:].tolist() == X.tolist()
    assert edges_by_id(convert(path, columns=["a", "b"], ids="string", nodes=names)) == EDGES
    pq.write_table(pa.table({"u": [1, 2, 3], "v": [1, 2, None]}), path)
    with pytest.raises(gb.FileFormatError, match="row 2: the id in 'v' is missing"):
        convert(path)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("compressed", [False, True])
def test_scipy_entry_i_j_is_the_edge_from_i_to_j(convert, tmp_path, rng, layout, compressed):
    dense = np.diag([1.0, 2, 3], 1)
    if layout in ("csr", "csc", "coo"):
        dense = rng.random((40, 40)) * (rng.random((40, 40)) < 0.3)
        dense[:3], dense[9:30], dense[-2:], dense[:, 5:20] = 0, 0, 0, 0
    matrix = sparse.bsr_matrix(dense, blocksize=(1, 1)).asformat(layout)
    sparse.save_npz(tmp_path / "a.npz", matrix, compressed)
    dataset = convert(tmp_path / "a.npz")
    rebuilt = np.zeros((dataset.num_nodes, dataset.num_nodes))
    rebuilt[tuple(np.array(edges_by_id(dataset)).T)] = dataset.edge_features["edge_weight"][:]
    assert rebuilt.tolist() == dense.tolist()
    assert dataset.num_edges == np.count_nonzero(dense)


@pytest.mark.parametrize("indptr", [[0, 2, 1, 2], [1, 1, 2, 2], [0, 1, 1, 1], [0, 1, 2, 3], [0, 2]])
def test_scipy_with_a_damaged_indptr(convert, tmp_path, indptr):
    np.savez(
        tmp_path / "a", format=b"csr", shape=[3, 3], data=[1, 1], indices=[0, 1], indptr=indptr
    )
    with pytest.raises(gb.FileFormatError, match="does not rise from 0"):
        convert(tmp_path / "a.npz")


@pytest.mark.parametrize("kind", ["npy", "npz", "parquet"])
def test_truncated_sources(convert, tmp_path, kind):
    path = tmp_path / f"e.{kind}"
    {
        "npy": lambda: np.save(path, EDGES),
        "npz": lambda: sparse.save_npz(path, sparse.eye(3, format="csr")),
        "parquet": lambda: pq.write_table(pa.table({"u": [0], "v": [1]}), path),
    }[kind]()
    with pytest.raises(gb.FileFormatError, match="truncated"):
        convert(path.read_bytes()[:-9])


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with gzip.open(path.with_suffix(".csv.gz"), "wt") as file:
        np.savetxt(file, rows, "%s", ",")


@pytest.mark.parametrize("binary", [False, True])
def test_ogb(convert, tmp_path, binary):
    raw, labels, years = tmp_path / "ogbn/raw", [1, 0, 1, 2, 0, 1], list(range(2000, 2006))
    write_table(tmp_path / "ogbn/split/time/train", [4, 0])
    (tmp_path / "ogbn/split/time/test.pt").write_bytes(pickle.dumps(0))
    raw.mkdir()
    if binary:
        counts = {"num_nodes_list": [6], "num_edges_list": [6]}
        np.savez_compressed(
            raw / "data",
            edge_index=np.array(EDGES).T,
            node_feat=X,
            edge_feat=-X,
            node_year=years,
            **counts,
        )
        np.savez(raw / "node-label", node_label=labels)
    else:
        tables = {
            "edge": EDGES,
            "node-feat": X,
            "edge-feat": -X,
            "node-label": labels,
            "node_year": years,
        }
        for name, rows in (tables | {"num-node-list": [6], "num-edge-list": [6]}).items():
            write_table(raw / name, rows)
    for folder in (raw, raw.parent):
        with pytest.warns(UserWarning, match="pickles are never read"):
            dataset = convert(folder)
        assert edges_by_id(dataset) == EDGES
        found = {name: store[:].tolist() for name, store in dataset.features.items()}
        assert found == {"x": X.tolist(), "y": labels, "node_year": years}
        assert dataset.edge_features["edge_attr"][:].tolist() == (-X).tolist()
        assert {name: ids.tolist() for name, ids in dataset.splits.items()} == {"train": [4, 0]}


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("num-node-list", [3, 3], "must hold one graph"),
        ("num-edge-list", [7], "has 6 edges, but says that it has 7"),
        ("node-feat", X[:5], "'x' has 5 rows, but there are 6 nodes"),
        ("edge-feat", X[:5], "'edge_attr' has 5 rows, but there are 6 edges"),
    ],
)
def test_bad_ogb(convert, tmp_path, name, rows, message):
    for table, content in {
        "edge": EDGES,
        "num-node-list": [6],
        "num-edge-list": [6],
        name: rows,
    }.items():
        write_table(tmp_path / "raw" / table, content)
    with pytest.raises(gb.FileFormatError, match=message):
        convert(tmp_path / "raw")


METADATA = """
dataset_name: example
graph:
  nodes:
    - num: 6
  edges:
    - {format: csv, path: edges.csv}
feature_data:
  - {domain: node, name: feat, format: numpy, in_memory: false, path: x.npy}
  - {domain: edge, name: ../cost, format: numpy, path: x.npy}
tasks:
  - name: classify
    train_set:
      - data:
          - {name: seeds, format: numpy, path: seeds.npy}
          - {name: labels, format: numpy, path: seeds.npy}
"""


@pytest.fixture
def graphbolt(tmp_path):
    (folder := tmp_path / "graphbolt").mkdir()
    np.savetxt(folder / "edges.csv", EDGES, "%d", ",")
    for name, array in {"edges": np.array(EDGES).T, "x": X, "seeds": [5, 1]}.items():
        np.save(folder / name, array)
    return folder / "metadata.yaml"


@pytest.mark.parametrize("edges", ["csv, path: edges.csv", "numpy, path: edges.npy"])
def test_graphbolt(convert, graphbolt, edges):
    graphbolt.write_text(METADATA.replace("csv, path: edges.csv", edges))
    datasets = [convert(graphbolt), convert(graphbolt.parent)]
    shutil.rmtree(graphbolt.parent)
    for dataset in datasets:
        assert edges_by_id(dataset) == EDGES
        assert (
            dataset.features["feat"][:].tolist()
            == dataset.edge_features["../cost"][:].tolist()
            == X.tolist()
        )
        assert {name: ids.tolist() for name, ids in dataset.splits.items()} == {
            "train": [5, 1],
            "train_labels": [5, 1],
        }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("- num: 6", "- num: 6\n    - num: 2", "named 'type'"),
        ("num: 6", "num: six", "named 'num'"),
        ("feat, format: numpy", "feat, format: torch", "a pickle, which is never read"),
        ("example", "!!python/object/apply:os.getcwd []", "not plain YAML"),
        ("graph:", "graph_topology:", "preprocessed"),
        ("x.npy", "absent.npy", "absent.npy: No such file"),
    ],
)
def test_bad_graphbolt(convert, graphbolt, old, new, message):
    graphbolt.write_text(METADATA.replace(old, new))
    with pytest.raises(gb.Error, match=message):
        convert(graphbolt)


@pytest.mark.filterwarnings("ignore:.*repeated ids")
def test_splits_are_checked_ids_or_masks(convert):
    edges = np.array(EDGES)
    dataset = convert(edges, splits={"a": np.arange(5) > 2, "b": [4, 4], "c": []})
    assert [ids.tolist() for ids in dataset.splits.values()] == [[3, 4], [4, 4], []]
    with pytest.raises(gb.FileFormatError, match="row 1: 5 is outside the 5 nodes"):
        convert(edges, splits={"a": [0, 5]})
    with pytest.raises(gb.FileFormatError, match="has 3 rows, but there are 5 nodes"):
        convert(edges, splits={"a": np.ones(3, bool)})


def test_a_graph_without_edges(convert):
    dataset = convert(b"# nothing\n", num_nodes=3)
    assert dataset.graph.sample([2], [1]).n_id.tolist() == [2]
