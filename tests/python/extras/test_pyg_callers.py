"""gbcore among PyG's own classes: its wrapper tensors, and the code that is given a loader."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gbcore as gb
from conftest import need_import_extra

torch = pytest.importorskip("torch")
pyg = pytest.importorskip("torch_geometric")

from torch.utils._pytree import tree_map_only  # noqa: E402
from torch_geometric import EdgeIndex, Index  # noqa: E402
from torch_geometric.data import Data  # noqa: E402

from gbcore.pyg import LinkNeighborLoader, NeighborLoader, knn_graph  # noqa: E402
from graphs import attributed_graph  # noqa: E402


@pytest.fixture
def data():
    data = attributed_graph()
    del data.title
    return data


def epoch(loader):
    return [
        {name: value.tolist() if torch.is_tensor(value) else value for name, value in batch.items()}
        for batch in loader
    ]


class Negated(torch.Tensor):
    """A wrapper whose inner tensor does not hold its values."""

    @staticmethod
    def __new__(cls, values):
        wrapper = torch.Tensor._make_wrapper_subclass(cls, values.shape, dtype=values.dtype)
        wrapper.inner = -values
        return wrapper

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return func(*tree_map_only(cls, lambda each: -each.inner, args), **(kwargs or {}))


def of_pyg(ids):
    return Index(ids) if ids.dim() == 1 else EdgeIndex(ids)


@pytest.mark.parametrize("wrap", [of_pyg, Negated])
def test_wrapper_tensors_act_as_plain_ones(data, wrap, tmp_path):
    gb.save_aligned(tmp_path / "x.npy", data.x)

    def results(wrap):
        ids, pairs = wrap(torch.tensor([5, 0, 7])), wrap(data.edge_index[:, :9].contiguous())
        graph = gb.Graph.from_edges(*map(wrap, data.edge_index), num_nodes=200)
        given = Data(edge_index=wrap(data.edge_index), y=wrap(data.y), num_nodes=200)
        (native,) = gb.Loader(graph, pairs, [2], features={"y": given.y}, seed=0)
        return [
            gb.gather(data.x, ids).tolist(),
            gb.gather(given.y, [3, 4]).tolist(),
            gb.open_features(tmp_path / "x.npy")[ids].tolist(),
            graph.sample(ids, [-1], exclude=pairs).e_id.tolist(),
            native.features["y"].tolist(),
            epoch(NeighborLoader(given, [2], ids, input_id=ids, seed=0)),
            epoch(LinkNeighborLoader(given, [2], pairs, wrap(data.y[:9]), seed=0)),
        ]

    assert results(wrap) == results(lambda plain: plain)


def test_a_wrapper_is_imported_searched_and_never_written_through_a_copy(data, tmp_path):
    need_import_extra()
    dataset = gb.import_dataset(EdgeIndex(data.edge_index), tmp_path / "d", ids="sparse")
    nodes = dataset.find_nodes(Negated(data.edge_index[0]))
    assert dataset.node_ids[nodes].tolist() == data.edge_index[0].tolist()
    assert torch.equal(knn_graph(Negated(data.x), 3), knn_graph(data.x, 3))
    gb.save_aligned(tmp_path / "y.npy", data.y)
    store, out = gb.open_features(tmp_path / "y.npy"), torch.full((2,), 9)
    store.read([0, 1], out=Index(out))
    assert torch.equal(out, data.y[:2])
    with pytest.raises(gb.ArgumentError, match="out must"):
        store.read([0, 1], out=Negated(out))


class Exported:
    """An array of a framework that PyG does not know."""

    def __init__(self, tensor):
        self.shape = tensor.shape
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__


@pytest.mark.parametrize("kind", ["store", "dlpack"])
@pytest.mark.parametrize("subgraph_type", ["directional", "bidirectional"])
def test_other_tables_in_a_data_give_their_rows(data, tmp_path, kind, subgraph_type):
    other = Data(edge_index=data.edge_index)  # Only x tells of the last, isolated nodes.
    for name in set(data.keys()) - {"edge_index"}:
        gb.save_aligned(tmp_path / name, data[name])
        other[name] = gb.open_features(tmp_path / name) if kind == "store" else Exported(data[name])
    options = {"batch_size": 64, "seed": 0, "weight_attr": "edge_weight"}
    for make in (NeighborLoader, LinkNeighborLoader):
        got, wanted = (make(d, [3], subgraph_type=subgraph_type, **options) for d in (other, data))
        assert epoch(got) == epoch(wanted)
    need_import_extra()
    assert np.array_equal(gb.import_dataset(other, tmp_path / "d").features["x"][:], data.x)


def test_some_edges_of_a_dataset_train_as_a_data_of_them(data, tmp_path):
    need_import_extra()
    kept = torch.arange(data.num_edges) % 3 > 0
    part = gb.import_dataset(data, tmp_path / "d").edge_subgraph(kept)
    data.e_id = torch.arange(data.num_edges)
    options = {"batch_size": 64, "weight_attr": "edge_weight", "seed": 0}
    for make in (NeighborLoader, LinkNeighborLoader):
        got, wanted = (make(each, [-1], **options) for each in (part, data.edge_subgraph(kept)))
        assert epoch(got) == epoch(wanted)


@pytest.mark.parametrize("cache", [False, True])
def test_layerwise_inference_gives_the_whole_graphs_output(data, cache):
    model = pyg.nn.GraphSAGE(6, 8, 2).eval()
    found = model.inference(NeighborLoader(data, [-1], batch_size=64), cache=cache)
    torch.testing.assert_close(found, model(data.x, data.edge_index))


@pytest.mark.parametrize("filter_per_worker", [True, False])
@pytest.mark.parametrize("num_workers", [0, 1])
def test_zip_loader_pairs_their_batches(data, filter_per_worker, num_workers):
    def loaders():
        return [
            NeighborLoader(data, [-1], torch.arange(50, 80), batch_size=8),
            LinkNeighborLoader(data, [-1], data.edge_index[:, :30], data.y[:30], batch_size=8),
        ]

    zipped = pyg.loader.ZipLoader(
        loaders(), filter_per_worker, batch_size=8, num_workers=num_workers
    )
    assert list(map(epoch, zip(*zipped, strict=True))) == list(map(epoch, loaders()))


@pytest.mark.parametrize("make", [NeighborLoader, LinkNeighborLoader])
def test_a_loader_is_pygs_with_a_dataloaders_attributes(data, make):
    loader = pickle.loads(pickle.dumps(make(data, [2], batch_size=8)))
    assert isinstance(loader, getattr(pyg.loader, make.__name__))
    plain = torch.utils.data.DataLoader(range(3))
    assert [name for name in vars(plain) if name[0] != "_" and not hasattr(loader, name)] == []


def test_settings_that_would_be_ignored_are_refused(data):
    loader = NeighborLoader(data, [2], batch_size=8)
    for name in ("batch_size", "num_neighbors", "input_nodes", "shuffle"):
        with pytest.raises(gb.ArgumentError, match=f"{name}= to a new loader"):
            setattr(loader, name, 1)
    with pytest.raises(gb.ArgumentError, match="num_neighbors="):
        loader.node_sampler.num_neighbors = [5]
    loader.transform = lambda batch: batch.batch_size
    assert next(iter(loader)) == 8
    ordered = NeighborLoader(data, [2], sampler=range(6))
    ordered.batch_size = 4
    assert [batch.batch_size for batch in ordered] == [4, 2]


def test_threads_iterate_over_one_loader_side_by_side(data):
    loader = NeighborLoader(data, [-1], batch_size=16)
    wanted = epoch(loader)
    with ThreadPoolExecutor(4) as pool:
        assert all(got == wanted for got in pool.map(epoch, [loader] * 12))
