"""torchrun, and the training examples."""

import importlib
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gbcore as gb
from conftest import ROOT, need_gpu, need_import_extra

need_import_extra()
pyg = pytest.importorskip("torch_geometric")


def run(script, *arguments, ranks=None):
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
        f"--nproc-per-node={ranks}",
    ]
    command = [sys.executable, *(torchrun if ranks else []), script, *map(str, arguments)]
    return subprocess.check_output(command, text=True, timeout=900)


@pytest.fixture(autouse=True)
def loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "lo")


def final_score(example, *arguments, ranks=None):
    if "cuda" in arguments:
        need_gpu("torch")
    output = run(ROOT / "examples" / example, *arguments, ranks=ranks)
    return float(re.findall(r"([\d.]+)%", output)[-1])


@pytest.mark.parametrize(("backend", "ranks"), [("gloo", 2), ("nccl", 1)])
def test_ranks_agree_with_one_process(tmp_path, backend, ranks):
    if backend == "nccl":
        need_gpu("torch")
    output = run(Path(__file__).with_name("ranks.py"), backend, tmp_path, ranks=ranks)
    assert output.count("agrees") == ranks


@pytest.fixture
def communities(tmp_path, rng):
    """A node's own features say little about its class, and its neighbours' say much."""
    classes = np.arange(1200) % 4
    sources = rng.integers(0, 1200, 6000)
    edges = np.stack([sources, (sources + 4 * rng.integers(1, 20, 6000)) % 1200])
    x = (np.eye(8)[classes] + rng.normal(size=(1200, 8))).astype(np.float32)
    splits = dict(
        zip(("train", "valid", "test"), rng.permutation(1200).reshape(3, -1), strict=True)
    )
    gb.import_dataset(
        edges, tmp_path / "d", features={"x": x, "y": classes}, splits=splits, add_reverse=True
    )
    return tmp_path / "d"


SET_UPS = [("cpu", None), ("cpu", 2), ("cuda", None), ("cuda", 1)]


@pytest.mark.parametrize(("device", "ranks"), SET_UPS)
def test_examples_learn_from_neighbours(communities, device, ranks):
    options = [communities, "--device", device, "--epochs", 10]
    assert final_score("node_classification.py", *options, "--seeds", 1, ranks=ranks) > 90
    assert final_score("link_prediction.py", *options, ranks=ranks) > 80


@pytest.mark.slow
@pytest.mark.parametrize(("device", "ranks"), SET_UPS)
def test_cora_reaches_its_published_accuracy(real_data, device, ranks):
    assert (
        final_score("node_classification.py", real_data / "cora", "--device", device, ranks=ranks)
        >= 79
    )


@pytest.mark.slow
@pytest.mark.skipif(not pyg.typing.WITH_PYG_LIB, reason="PyG's loaders need pyg-lib")
def test_tolokers_scores_as_on_pygs_loader(real_data):
    ours, theirs = (
        final_score("node_classification.py", real_data / "tolokers", "--loader", loader)
        for loader in ("gbcore", "pyg")
    )
    assert abs(ours - theirs) < 1


@pytest.fixture
def tables(real_data, monkeypatch):
    """The folder with the timed examples' data. The examples can then be imported."""
    for name in ("f1", "football"):
        if not (real_data / name).is_dir():
            pytest.skip(f"no {name} in {real_data}: see docs/pyg.md")
    monkeypatch.syspath_prepend(ROOT / "examples")
    return real_data


@pytest.mark.parametrize(
    ("example", "folder", "since", "least"),
    [("race_finishes.py", "f1", 1995, 52), ("next_matches.py", "football", 2015, 70)],
)
def test_timed_examples_score_as_on_pygs_loader(
    tables, monkeypatch, capsys, example, folder, since, least
):
    arguments = [example, str(tables / folder), "--epochs=1", f"--since={since}"]
    monkeypatch.setattr(sys, "argv", arguments)
    runpy.run_path(str(ROOT / "examples" / example), run_name="__main__")
    output = capsys.readouterr().out
    scores = [float(score) for score in re.findall(r"([\d.]+)%", output)]
    assert len(scores) == 1 + pyg.typing.WITH_PYG_LIB
    assert least < scores[0]
    assert abs(scores[0] - scores[-1]) < 5


def test_timed_examples_see_only_earlier_rows(tables):
    races, matches, loaders = map(
        importlib.import_module, ("race_finishes", "next_matches", "gbcore.pyg")
    )
    data = races.read_graph(tables / "f1")
    times = data["results"].time
    for batch in races.make_loader(data, loaders, slice(None)):
        asked = times[batch["driver"].input_id]
        for name in races.COLUMNS:
            assert (batch[name].time < asked[batch[name].batch]).all()
    assert all(batch[name].num_nodes for name in races.COLUMNS)

    pairs, times = matches.read_matches(tables / "football")
    times_asked = times[times >= matches.start_of(2020)]
    for batch in matches.make_loaders(pairs, times, 2005, loaders)[1]:
        asked = times_asked[batch.input_id]
        assert batch.num_edges
        assert (batch.edge_time < asked[batch.batch[batch.edge_index[1]]]).all()


def test_the_point_cloud_example_draws_its_graph(tmp_path, rng):
    pytest.importorskip("matplotlib")
    np.save(tmp_path / "points.npy", rng.random((100, 3)))
    said = run(
        ROOT / "examples/point_cloud.py", tmp_path / "g.png", "--points", tmp_path / "points.npy"
    )
    assert "100 nodes, 600 edges" in said
    assert (tmp_path / "g.png").read_bytes().startswith(b"\x89PNG")
