"""gbcore's objects in the workers of PyTorch's DataLoader."""

import numpy as np
import pytest

import gbcore as gb

torch = pytest.importorskip("torch", reason="it needs the `pyg` extra")

NODES = 3000


class Neighbourhoods:
    def __init__(self, path):
        rng = np.random.default_rng(0)
        rows = rng.random((NODES, 128), np.float32)
        gb.save_aligned(path, rows)
        self.graph = gb.Graph.from_edges(*rng.integers(0, NODES, (2, 20 * NODES)))
        self.store = gb.open_features(path, direct=True, cache_bytes=1 << 16)
        self.index = gb.IVFFlatIndex(rows, 8)

    def __len__(self):
        return 12

    def __getitem__(self, number):
        sample = self.graph.sample(torch.arange(number, NODES, 100), [5, 5], seed=number)
        rows = self.store.read_async(sample.n_id).wait()
        return sample.n_id, rows, self.index.search(rows, 3, n_probes=2)[1]


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers_give_the_results_of_their_parent(tmp_path, start):
    work = Neighbourhoods(tmp_path / "x.npy")
    wanted = [work[number] for number in range(len(work))]
    in_flight = [work.store.read_async(np.arange(NODES)) for _ in range(8)]
    loader = torch.utils.data.DataLoader(
        work, batch_size=None, num_workers=2, multiprocessing_context=start, timeout=120
    )
    for got, expected in zip(loader, wanted, strict=True):
        assert all(map(torch.equal, got, expected))
    assert all((read.wait() == np.load(tmp_path / "x.npy")).all() for read in in_flight)
