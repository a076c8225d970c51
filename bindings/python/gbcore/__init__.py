"""Graph neighbourhoods, nearest neighbours and their feature rows, on CPU and CUDA.

Arrays come in from NumPy, PyTorch, CuPy or any DLPack producer. Results come back in the framework
of the ids, whose device also picks the back end.
"""

from . import _capi
from ._aggregate import aggregate, edge_softmax
from ._array import Array
from ._batch import Batch, TypedBatch
from ._context import (
    cuda_available,
    deferred,
    get_num_threads,
    set_num_threads,
    synchronize,
)
from ._dataset import Dataset, open_dataset
from ._errors import (
    ArgumentError,
    CancelledError,
    DeviceError,
    Error,
    FileError,
    FileFormatError,
    IdError,
    OutOfMemoryError,
    RankSplitWarning,
    SlowFileWarning,
    WaitTimeoutError,
)
from ._features import FeatureStore, PendingRead, StoreStats, open_features
from ._graph import Graph, Selection, Subgraph, indptr_to_coo
from ._host_memory import release_scratch
from ._import.entry import add_to_dataset, import_dataset
from ._knn import FlatIndex, Index, IVFFlatIndex, knn, knn_graph, load_index
from ._loader import Loader, LoaderStats
from ._points import Neighbors, fps, radius, radius_graph
from ._sampling import Block, Sample, TypedBlock, TypedSample, relabel
from ._tables import gather, pin, save_aligned, to_device
from ._typed_graph import TypedGraph

__version__ = f"{_capi.GB_VERSION_MAJOR}.{_capi.GB_VERSION_MINOR}.{_capi.GB_VERSION_PATCH}"

__all__ = [
    "ArgumentError",
    "Array",
    "Batch",
    "Block",
    "CancelledError",
    "Dataset",
    "DeviceError",
    "Error",
    "FeatureStore",
    "FileError",
    "FileFormatError",
    "FlatIndex",
    "Graph",
    "IVFFlatIndex",
    "IdError",
    "Index",
    "Loader",
    "LoaderStats",
    "Neighbors",
    "OutOfMemoryError",
    "PendingRead",
    "RankSplitWarning",
    "Sample",
    "Selection",
    "SlowFileWarning",
    "StoreStats",
    "Subgraph",
    "TypedBatch",
    "TypedBlock",
    "TypedGraph",
    "TypedSample",
    "WaitTimeoutError",
    "add_to_dataset",
    "aggregate",
    "cuda_available",
    "deferred",
    "edge_softmax",
    "fps",
    "gather",
    "get_num_threads",
    "import_dataset",
    "indptr_to_coo",
    "knn",
    "knn_graph",
    "load_index",
    "open_dataset",
    "open_features",
    "pin",
    "radius",
    "radius_graph",
    "relabel",
    "release_scratch",
    "save_aligned",
    "set_num_threads",
    "synchronize",
    "to_device",
]
