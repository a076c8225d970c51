"""Wrote pickles/, with release 0.1 and its `pyg` extra on PYTHONPATH. Never run it on a later one.

Stores, mapped arrays and datasets pickle by absolute path. So that the pickles open in any checkout,
each such path is a persistent id: whether it was a Path, and its place under tests/fixtures.
"""

import pickle
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

import gbcore as gb
import gbcore.pyg
from gbcore import _array, _capi

HERE = Path(__file__).resolve().parent
FIXTURES = HERE.parents[1] / "fixtures"


class Pickler(pickle.Pickler):
    def persistent_id(self, value):
        if isinstance(value, str | Path) and str(value).startswith(str(FIXTURES)):
            return isinstance(value, Path), str(Path(value).relative_to(FIXTURES))
        return None


def raised(call):
    try:
        call()
    except gb.Error as error:
        return error


def example():
    return gb.Graph.from_edges([3, 1, 0, 2, 4, 0], [0, 0, 1, 1, 3, 2], num_nodes=6)


class ArrayOnGpu:
    """What Array.__reduce__ gives, since this ran without a GPU."""

    def __reduce__(self):
        return _array._upload, (np.int32([4, 5]).view(np.uint8), (2,), _capi.GB_INT32, 1)


g, pinned = example(), example()
pinned._pinned = True  # likewise
dataset = gb.open_dataset(FIXTURES / "dataset-v1", cache_bytes=1024)
store = dataset.features["x"]
loader = gb.Loader(g, [1, 0], [-1], batch_size=2, shuffle=False, features={"x": np.arange(6)})
(batch,) = loader
edges = torch.tensor([[3, 1, 0, 2, 4, 0], [0, 0, 1, 1, 3, 2]])
data = Data(x=torch.arange(6.0)[:, None], edge_index=edges)

for name, value in {
    "graph": g,
    "mapped_graph": dataset.graph,
    "pinned_graph": pinned,
    "gpu_array": ArrayOnGpu(),
    "store": store,
    "store_stats": store.stats(),
    "dataset": dataset,
    "names": dataset.node_ids,
    "flat_index": gb.FlatIndex(np.float32([[0, 1], [4, 5]]), metric="ip"),
    "flat_index_of_store": gb.FlatIndex(store),
    "ivf_index": gb.load_index(FIXTURES / "ivf-v1.gbi"),
    "selection": g.index_select([3, 0], edge_ids=True),
    "subgraph": g.subgraph([1, 3, 0]),
    "sample": g.sample([1, 0], [-1]),
    "block": g.sample_blocks([0], [-1])[0],
    "batch": batch,
    "loader_stats": loader.stats(),
    "errors": [raised(lambda: g.subgraph([6])), raised(lambda: gb.open_features("absent.npy"))],
    "pyg_node_loader": gb.pyg.NeighborLoader(data, [-1], torch.tensor([1, 0]), batch_size=2),
    "pyg_link_loader": gb.pyg.LinkNeighborLoader(data, [-1], batch_size=6),
}.items():
    with open(HERE / "pickles" / f"{name}.pickle", "wb") as file:
        Pickler(file, protocol=4).dump(value)
