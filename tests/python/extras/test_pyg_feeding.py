"""Where gbcore.pyg keeps features, and what its stats say."""

import numpy as np
import pytest

import gbcore as gb
from conftest import need_gpu

torch = pytest.importorskip("torch")
pytest.importorskip("torch_geometric")

from gbcore.pyg import LinkNeighborLoader, NeighborLoader, _placement  # noqa: E402
from gbcore.pyg._budget import divide  # noqa: E402
from graphs import attributed_graph  # noqa: E402

SOME_ROWS = 20_000  # of the 51,200 bytes of x


@pytest.fixture
def data():
    data = attributed_graph()
    data.x = torch.rand(data.num_nodes, 64)
    del data.edge_attr, data.edge_weight, data.train_mask
    return data


def on_gpu(data, budget=SOME_ROWS, **options):
    return NeighborLoader(data, [3], batch_size=8, device="cuda", gpu_cache_bytes=budget, **options)


def check_epoch(loader, x):
    for batch in loader:
        assert torch.equal(batch.x.cpu(), x[batch.n_id.cpu()])


def refuse_to_pin(_):
    raise gb.OutOfMemoryError("no pinned memory")


@pytest.mark.parametrize(
    ("budget", "grants"),
    [(0, [0, 0, 0, 0]), (410, [300, 10, 100, 0]), (409, [299, 10, 100, 0]), (50, [30, 10, 10, 0])],
)
def test_the_smallest_tables_go_whole_and_the_rest_share(budget, grants):
    assert divide(budget, [300, 10, 100, 0]) == grants


def test_later_loaders_find_the_first_ones_cache_although_less_is_free(data, monkeypatch):
    asked, free = [], iter([SOME_ROWS, 1000])

    def open_features(rows, gpu_cache_bytes, gpu_cache_device):
        asked.append(gpu_cache_bytes)
        return gb.open_features(rows)

    monkeypatch.setattr(_placement, "open_features", open_features)
    monkeypatch.setattr(_placement, "to_device", lambda table, _: table.clone())
    monkeypatch.setattr(_placement, "pin", torch.clone)
    monkeypatch.setattr(_placement, "_default_budget", lambda _: next(free))
    train, test = (_placement.TablePlacer(torch.device("cuda:0"), None) for _ in range(2))
    tables = {"x": data.x, "y": data.y}
    first, second = train.place(tables), test.place(tables)
    assert first["x"] is second["x"]
    assert first["y"] is second["y"]
    assert asked == [(SOME_ROWS - data.y.nbytes) // (256 + 33) * 256]
    data.x += 1
    assert torch.equal(train.place(tables)["x"][torch.arange(200)], data.x)


@pytest.mark.parametrize("make", [NeighborLoader, LinkNeighborLoader])
def test_gpu_cache_bytes_needs_a_device(data, make):
    with pytest.raises(gb.ArgumentError, match="needs device="):
        make(data, [1], gpu_cache_bytes=0)
    with pytest.raises(gb.ArgumentError, match="at least 0"):
        make(data, [1], gpu_cache_bytes=-1, device="cpu")


@pytest.mark.parametrize("sampler", [None, range(50)])
@pytest.mark.parametrize("make", [NeighborLoader, LinkNeighborLoader])
def test_stats_add_up_over_epochs(data, make, sampler):
    loader, count, rows = make(data, [2], batch_size=16, sampler=sampler), 0, 0
    assert loader.stats().batches == 0
    for edit in (0, 0, 1):
        if edit:  # This takes a new native loader.
            data.y += 1
        for batch in loader:
            count, rows = count + 1, rows + len(batch.n_id)
            assert loader.stats().batches == count
    rows += len(loader([0]).n_id)
    stats = loader.stats()
    assert (stats.batches, stats.from_host_memory) == (count + 1, rows * (256 + 8))
    assert stats.advice


@pytest.mark.parametrize("options", [{"shuffle": True}, {"sampler": range(50)}], ids=str)
def test_an_epoch_that_is_restarted_gives_the_same_batches(data, monkeypatch, options):
    def epoch():
        loader = NeighborLoader(data, [2], batch_size=16, seed=1, **options)
        return [batch.n_id.tolist() for batch in loader], loader.stats().batches

    wanted = epoch()
    monkeypatch.setattr(_placement.EditWatch, "saw_edit", lambda _: True)
    assert epoch() == wanted


@pytest.mark.parametrize("kind", ["tensor", "numpy", "pinned", "store", "unpinnable"])
def test_a_table_that_does_not_fit_gets_one_cache(data, kind, tmp_path, monkeypatch):
    need_gpu("torch")
    x = data.x
    np.save(tmp_path / "x.npy", x.numpy())
    others = {"numpy": x.numpy(), "pinned": x.pin_memory()}
    data.x = gb.open_features(tmp_path / "x.npy") if kind == "store" else others.get(kind, x)
    if kind == "unpinnable":
        monkeypatch.setattr(_placement, "pin", refuse_to_pin)
    loaders = on_gpu(data), on_gpu(data)
    for loader in loaders:
        check_epoch(loader, x)
    assert loaders[1].stats().from_gpu_cache > 0
    (store,) = _placement._caches[data.x].values()
    assert 0 < store.stats().gpu_cache_bytes <= SOME_ROWS
    assert ("pageable" in store.stats().reason) == (kind == "unpinnable")


@pytest.mark.parametrize("budget", [0, None])
def test_no_budget_keeps_features_off_the_gpu(data, budget):
    need_gpu("torch")
    check_epoch(loader := on_gpu(data, budget), data.x)
    stats = loader.stats()
    assert (stats.from_gpu_cache, stats.from_gpu_memory == 0) == (0, budget == 0)
    assert (stats.from_host_memory > 0) == (budget == 0)


@pytest.mark.parametrize("sampler", [None, range(200)])
def test_caches_never_hide_edits(data, sampler):
    need_gpu("torch")
    for x in (data.x, data.x.pin_memory()):
        data.x = x
        loader = on_gpu(data, sampler=sampler)
        for _ in range(2):
            check_epoch(loader, x)
            x += 1
    for number, batch in enumerate(loader):
        assert torch.equal(batch.x.cpu(), x[batch.n_id.cpu()])
        if number == 3:
            x += 1
    assert number == len(loader) - 1


def test_pin_memory_pins_every_field(data):
    need_gpu("torch")
    data.scale = torch.ones(3)
    for batch in LinkNeighborLoader(data, [2], batch_size=300, pin_memory=True):
        assert all(v.is_pinned() for v in batch.to_dict().values() if torch.is_tensor(v))
        assert torch.equal(batch.x, data.x[batch.n_id])
