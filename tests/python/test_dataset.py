"""Opening and describing datasets, which needs no extra."""

import json
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

import gbcore as gb
from conftest import ROOT

# Every release must open them.
VERSION_1 = ROOT / "tests/fixtures/dataset-v1"
VERSION_2 = ROOT / "tests/fixtures/dataset-v2"
WRITES, CITES = ("author", "writes", "paper"), ("paper", "cites", "paper")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(VERSION_1, tmp_path / "d")


def gbcore(*arguments, before="pass"):
    script = f"import sys; {before}; import gbcore.__main__"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize(
    "through", [lambda dataset: dataset, lambda dataset: pickle.loads(pickle.dumps(dataset))]
)
def test_version_1_opens_whole_and_mapped(through):
    dataset = through(gb.open_dataset(VERSION_1, cache_bytes=1024))
    assert dataset.graph.indptr.tolist() == [0, 1, 2, 3]
    assert dataset.graph.indices.tolist() == [2, 0, 1]
    assert dataset.graph.edge_ids.tolist() == [2, 0, 1]
    assert list(dataset.node_ids) == ["a", "é", "c"]
    assert dataset.features["x"][[2, 2]].tolist() == [[4, 5], [4, 5]]
    assert dataset.features["x"].stats().cache_bytes > 0
    assert dataset.edge_features["edge_weight"][:].tolist() == [0.5, 1, 2]
    assert dataset.splits["time/train"].tolist() == [2, 0]
    assert isinstance(dataset.graph.indices, np.memmap)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "format version 3"),
        ({"version": 2}, "damaged"),
        ({"format": "other"}, "not the manifest"),
        ({"num_edges": 4}, "has 3 rows, but the manifest implies 4"),
        ({"num_nodes": "3"}, "damaged"),
        ({"ids": "float"}, "damaged"),
        ({"features": [1]}, "damaged"),
        ({"features": ["../x"]}, "No such file"),
    ],
)
def test_a_wrong_manifest_is_named(folder, change, message):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(gb.Error, match=message):
        gb.open_dataset(folder)


def test_missing_and_truncated_files_are_named(folder):
    os.truncate(folder / "indices.npy", 4100)
    with pytest.raises(gb.FileFormatError, match=r"indices\.npy .* truncated"):
        gb.open_dataset(folder)
    with pytest.raises(gb.FileFormatError, match="is not a dataset"):
        gb.open_dataset(folder.parent)
    with pytest.raises(FileNotFoundError):
        gb.open_dataset(folder / "absent")


def test_a_graph_with_other_edge_ids_is_refused(folder):
    dataset = gb.open_dataset(folder)  # Edges 0, 1 and 2 are 0 -> 1, 1 -> 2 and 2 -> 0.
    stored = dataset.graph
    for graph in (
        gb.Graph.from_edges([1, 2], [2, 0]),
        gb.Graph.from_edges([2, 0, 1], [0, 1, 2]),
        gb.Graph.from_edges([0, 1, 2, 0], [1, 2, 0, 0]),
        gb.Graph(stored.indptr, stored.indices),
    ):
        with pytest.raises(gb.ArgumentError, match=r"'edge_weight'.*edge_subgraph"):
            dataset.graph = graph
        assert dataset.graph is stored


def test_a_graph_that_mixes_up_no_features_is_accepted(folder, backend):
    dataset = gb.open_dataset(folder)
    stored, other = dataset.graph, gb.Graph.from_edges([1, 2], [2, 0])
    for graph in (
        backend.graph(stored.indptr, stored.indices, edge_ids=stored.edge_ids),
        backend.graph([0, 0, 1, 2], [0, 1]),
        gb.Graph.from_edges([1, 2, 0], [0, 1, 2]),  # each edge reversed
        stored,
    ):
        dataset.graph = graph
        assert dataset.graph is graph
    dataset.edge_features["edge_weight"] = dataset.edge_features["edge_weight"][1:]
    dataset.graph = other
    assert dataset.edge_subgraph([False, True]).graph.indices.tolist() == [2]


@pytest.mark.parametrize("edges", [[2, 1, 2], [False, True, True]], ids=["ids", "mask"])
def test_some_edges_keep_their_features(folder, backend, edges):
    dataset = gb.open_dataset(folder)
    part = pickle.loads(pickle.dumps(dataset.edge_subgraph(backend.ids(edges))))
    assert (part.num_nodes, part.num_edges, dataset.num_edges) == (3, 2, 3)
    (batch,) = gb.Loader(
        part.graph, range(3), [-1], edge_features=part.edge_features, shuffle=False
    )
    assert batch.edge_index.tolist() == [[2, 1], [0, 2]]
    assert batch.edge_features["edge_weight"].tolist() == [2, 1]
    assert part.edge_subgraph([0, 1]).graph.edge_ids.tolist() == [1]
    assert part.edge_subgraph([]).num_edges == 0


def test_bad_edges_are_named(folder):
    dataset = gb.open_dataset(folder)
    for edges, message in [
        ([0, 3], r"edges\[1\] = 3"),
        ([-1], r"edges\[0\] = -1"),
        ([True, False], r"mask needs \(3,\)"),
        ([[0, 1], [1, 2]], "one axis"),
    ]:
        with pytest.raises(gb.Error, match=message):
            dataset.edge_subgraph(edges)


@pytest.mark.parametrize(
    "through", [lambda dataset: dataset, lambda dataset: pickle.loads(pickle.dumps(dataset))]
)
def test_version_2_opens_timed_and_mapped(through):
    dataset = through(gb.open_dataset(VERSION_2))
    graph, writes = dataset.graph, dataset.graph[WRITES]
    assert (dataset.num_nodes, dataset.num_edges) == (
        {"author": 2, "paper": 2},
        {WRITES: 3, CITES: 2},
    )
    assert (writes.indices.tolist(), writes.edge_ids.tolist()) == ([0, 1, 0], [1, 0, 2])
    assert (writes.csc_time.tolist(), graph[CITES].csc_time.tolist()) == ([2, 5, 4], [1, 3])
    assert (writes.bipartite, graph[CITES].bipartite, graph.time_unit) == (True, False, "s")
    for array in (
        writes.indices,
        writes.csc_time,
        graph.node_time["paper"],
        dataset.splits["paper"]["test"],
    ):
        assert isinstance(array, np.memmap)
    assert (list(dataset.node_ids["author"]), dataset.node_ids["paper"]) == (["al", "é"], None)
    assert dataset.classes == {"author": {}, "paper": {"y": ["b", "a"]}}
    stores = {"features": dataset.features, "edge_features": dataset.edge_features}
    (batch,) = gb.Loader(graph, {"paper": dataset.splits["paper"]["test"]}, [-1], **stores)
    assert batch.features["paper"]["time"].tolist() == [3]
    assert batch.edge_features[WRITES]["time"].tolist() == [2]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"type": "author"', '"type": "paper"'),
        ('"type": "author"', '"type": null'),
        ('"writes",', ""),
        ('"timed": false', '"timed": true'),
        ('"count": 3', '"count": "3"'),
        ('"time_unit": "s"', '"time_unit": "weeks"'),
    ],
)
def test_a_wrong_manifest_of_version_2_is_named(tmp_path, old, new):
    path = shutil.copytree(VERSION_2, tmp_path / "d") / "manifest.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(gb.FileFormatError, match="damaged"):
        gb.open_dataset(path.parent)


def test_some_edges_keep_their_times():
    dataset = gb.open_dataset(VERSION_2)
    part = pickle.loads(pickle.dumps(dataset.edge_subgraph({"writes": [0, 2]})))
    assert (part.num_edges, part.graph[WRITES].csc_time.tolist()) == ({WRITES: 2, CITES: 2}, [5, 4])
    for time, edges in ((4, []), (5, [0])):
        sample = part.graph.sample({"paper": [0]}, [-1], time={"paper": [time]})
        assert sample.e_id[WRITES].tolist() == edges
    with pytest.raises(gb.ArgumentError, match="a dict by relation"):
        dataset.edge_subgraph([0])
    with pytest.raises(gb.IdError, match=r"'cites'.*\[0\] = 2"):
        dataset.edge_subgraph({CITES: [2]})


def test_a_typed_graph_is_replaced_only_by_one_with_its_times_and_ids():
    dataset = gb.open_dataset(VERSION_2)

    def graph(authors, papers, **times):
        edges = {WRITES: (authors, papers), CITES: ([0], [1])}
        return gb.TypedGraph.from_edges(edges, num_nodes=dataset.num_nodes).with_time(**times)

    of_nodes, of_edges = {"node_time": {"paper": [3, 1]}}, {"edge_time": {WRITES: [5, 2, 4]}}
    for wrong, message in [
        (dataset.graph[CITES], "must be a TypedGraph"),
        (graph([1, 0, 0], [0, 0, 1], **of_nodes), "lacks the times of .*'writes'"),
        (graph([1, 0, 0], [0, 0, 1], **of_edges), "lacks the times of the 'paper' nodes"),
        (graph([0, 0, 1], [1, 0, 0], **of_nodes, **of_edges), "'writes'.* those of other edges"),
    ]:
        with pytest.raises(gb.ArgumentError, match=message):
            dataset.graph = wrong
    dataset.graph = graph([1, 0, 0], [0, 0, 1], **of_nodes, **of_edges)
    assert dataset.num_edges == {WRITES: 3, CITES: 1}


def test_info_describes_a_dataset_and_a_file():
    assert (
        "relation author, writes, paper: 3 edges feature time 3 int64, times in s"
        in gbcore("info", VERSION_2)[1]
    )
    status, said = gbcore("info", VERSION_1)
    assert status == 0
    assert "nodes 3 edges 3 ids mapped from string ids feature x 3 x 2 float32" in said
    assert "rows 3 x 2 float32" in gbcore("info", VERSION_1 / "features.x.npy")[1]
    status, said = gbcore("info", "absent.npy")
    assert status == 1
    assert said.startswith("gbcore: ")
    assert "absent.npy" in said


def test_info_describes_the_machine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, said = gbcore("info")
    assert status == 0
    assert ("GPU 0 " if gb.cuda_available() else "GPU unavailable: ") in said
    gb.save_aligned("x.npy", np.zeros((1, 4096)))
    stats = gb.open_features("x.npy", direct=True).stats()
    assert ("io_uring available" in said) == (stats.engine == "io_uring")
    assert ("direct I/O available" in said) == stats.direct
    assert os.listdir() == ["x.npy"]


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    status, said = gbcore(
        "import", "edges.csv", tmp_path / "d", before="sys.modules['pyarrow'] = None"
    )
    assert (status, said) == (1, "gbcore: Importing needs pyarrow: pip install 'gbcore[import]'")
    script = "import sys; sys.modules['torch'] = None; import gbcore.pyg"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "gbcore.pyg needs torch: pip install 'gbcore[pyg]'" in done.stderr
