"""`import_dataset`, which is there even when the packages that it needs are not."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from .._dataset import Dataset, open_dataset
from .._errors import needing_extra, reporting_files
from .._features import Table
from .._types import ArrayLike, PathLike

if TYPE_CHECKING:
    from torch_geometric.data import Data


def import_dataset(
    source: "PathLike | ArrayLike | Data",
    folder: PathLike,
    *,
    features: Mapping[str, PathLike | Table] | None = None,
    edge_features: Mapping[str, PathLike | Table] | None = None,
    splits: Mapping[str, PathLike | ArrayLike] | None = None,
    ids: str = "dense",
    nodes: PathLike | ArrayLike | None = None,
    num_nodes: int | None = None,
    add_reverse: bool = False,
    columns: Sequence[str | int] | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    comments: str | None = None,
    encoding: str = "utf-8",
    memory_bytes: int = 1 << 30,
    overwrite: bool = False,
    progress: bool = True,
) -> Dataset:
    """Converts `source` into a dataset in `folder`, as `gbcore import` does, and opens it.

    `source` is a path or a PyG `Data`. `features`, `edge_features` and `splits` map names to paths
    or arrays. With `ids="sparse"` or `"string"`, nodes are numbered as `nodes` lists them, or else
    by first appearance. `columns` has the names, or the numbers from 1, of the source, the
    destination and optionally a weight. `progress` shows bars if stderr is a terminal.
    """
    given = dict(locals())
    # Imported late, so that the rest of gbcore needs only NumPy.
    with needing_extra("import", "Importing"):
        from .convert import Request, convert
    with reporting_files():
        convert(Request(**given))
    return open_dataset(folder)
