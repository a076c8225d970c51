"""A model's outputs for all nodes, layer by layer."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric import nn
from torch_geometric.data import Data, HeteroData

from .._context import synchronize
from .._dataset import Dataset
from .._errors import ArgumentError, integer, reporting_files
from .._features import FeatureStore, Table, open_features
from .._graph import Graph
from .._types import PathLike
from ..torch._functions import borrowed
from ._graphs import graph_of
from ._models import GAT, GraphSAGE, between_layers, treats_rows_alone
from ._source import Source
from ._streamed import streamed
from ._sweep import Sweep

RowStep = Callable[[Tensor], Tensor]

_HOST_BUDGET = 4 << 30


def _steps_of(model: Any) -> list[Any]:
    model = getattr(model, "_orig_mod", model)  # within torch.compile's wrapper
    if isinstance(model, nn.MessagePassing):
        return [model]
    if isinstance(model, Sequence | torch.nn.ModuleList):
        return list(model)
    if isinstance(model, torch.nn.parallel.DistributedDataParallel):
        raise ArgumentError("model is a DistributedDataParallel: pass its .module")
    if type(model) not in (GraphSAGE, GAT, nn.GraphSAGE, nn.GAT):
        raise ArgumentError(
            f"model is a {type(model).__name__}, but must be a GraphSAGE, a GAT, or a list of "
            "layers and of the functions between them, such as [conv1, torch.relu, conv2]"
        )
    if model.jk_mode not in (None, "last"):
        raise ArgumentError(f"infer cannot run a model with jk={model.jk_mode!r}")
    if not all(map(treats_rows_alone, model.norms)):
        raise ArgumentError(
            "infer cannot run a model whose norm mixes the rows of several nodes: use "
            "norm='batch_norm', or norm='layer_norm' with norm_kwargs={'mode': 'node'}"
        )
    steps = [
        s for i, conv in enumerate(model.convs) for s in (conv, partial(between_layers, model, i))
    ]
    if model.jk_mode is None:
        return steps[:-1]
    return [*steps, model.lin] if hasattr(model, "lin") else steps


def _graph_and_rows(data: Source | Graph, x: Table | None) -> tuple[Graph, Any]:
    if not isinstance(data, Data | HeteroData | Dataset | Graph):
        raise ArgumentError(
            f"data is a {type(data).__name__}, but must be a Data, a dataset or a Graph"
        )
    graph = data.graph if isinstance(data, Dataset) else data
    graph = graph if isinstance(data, Dataset | Graph) else graph_of(data, None)
    if not isinstance(graph, Graph) or graph.bipartite:
        raise ArgumentError("infer needs a graph with one type of node")
    if x is None and not isinstance(data, Graph):
        x = data.features.get("x") if isinstance(data, Dataset) else data.x
    if x is None:
        raise ArgumentError("the data has no features named x: pass x=")
    if isinstance(x, str | os.PathLike):
        raise ArgumentError(
            f"x = {x!r}, but must be a table, such as dataset.features[name] or "
            "gb.open_features(path)"
        )
    rows = x if isinstance(x, FeatureStore) else borrowed(x)
    if len(rows.shape) != 2 or rows.shape[0] != graph.num_nodes or graph.num_nodes == 0:
        raise ArgumentError(
            f"x has shape {tuple(rows.shape)}, but must be a table with a row for each of the "
            f"graph's {graph.num_nodes} nodes, of which there must be some"
        )
    return graph, rows


@contextmanager
def _evaluating(modules: list[Any]) -> Iterator[None]:
    modes = [(part, part.training) for module in modules for part in module.modules()]
    try:
        for module in modules:
            module.eval()
        with torch.no_grad():
            yield
    finally:
        for part, training in modes:
            part.training = training


class _RowSteps(list[RowStep]):
    """The functions between two layers. Each is first tried on made-up rows, since one that mixes
    rows would give results that depend on the budget."""

    _tried = False

    def __call__(self, rows: Tensor) -> Tensor:
        for step in self:
            if not self._tried:
                _require_row_wise(step, rows)
            rows = step(rows)
        self._tried = True
        return rows


def _require_row_wise(step: RowStep, like: Tensor) -> None:
    generator = torch.Generator().manual_seed(0)
    first = torch.rand((64, *like.shape[1:]), generator=generator, device="cpu").to(like)
    second = torch.cat([first[:32], 5 * first[32:] + 1])
    try:
        results = step(first), step(second)
    except TypeError as error:
        raise ArgumentError(
            f"infer cannot call {step!r} with rows alone ({error}). A SAGEConv or GATConv must "
            "be in the list itself, not inside a function or another module"
        ) from error
    if not torch.allclose(results[0][:32], results[1][:32], atol=1e-5, equal_nan=True):
        raise ArgumentError(
            f"infer cannot run {step!r}: its result for a row is random, or depends on other rows"
        )


def _read(table: Any, like: Tensor, steps: _RowSteps, nodes: range) -> Tensor:
    if isinstance(table, FeatureStore):
        rows = table.read(torch.arange(nodes.start, nodes.stop, device="cpu"))
    else:  # A step may work in place.
        rows = table[nodes.start : nodes.stop].clone() if steps else table[nodes.start : nodes.stop]
    return steps(rows.to(like))


def _collected(blocks: Iterable[Tensor], count: int, path: Path, room: float) -> Any:
    """The rows as a tensor if they take no more than `room`, and else as a store of that file."""
    blocks = (block.to("cpu", torch.float32).contiguous() for block in blocks)
    block = next(blocks)
    shape = (count, *block.shape[1:])
    if count * block[0].nbytes <= room:
        rows, done = block.new_empty(shape), 0
        while block is not None:
            rows[done : (done := done + len(block))] = block
            block = next(blocks, None)
        return rows
    with reporting_files(), open(path, "wb", buffering=0) as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        while block is not None:
            _write(file, block)
            block = next(blocks, None)
    return open_features(path)


def _write(file: Any, block: Tensor) -> None:
    """The system's error for a failed write does not name the file."""
    rest = block.numpy().data.cast("B")
    try:
        while rest:
            rest = rest[file.write(rest) :]
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file.name)) from None


def _work_folder(out: PathLike | None) -> "tempfile.TemporaryDirectory[str]":
    """Beside `out`, and named so that one that a kill has left is found."""
    path = None if out is None else Path(os.fsdecode(out)).absolute()
    if path is not None and (path.is_dir() or not path.parent.is_dir()):
        raise ArgumentError(f"out = {str(path)!r}, but must name a file in a folder that exists")
    with reporting_files():
        prefix = "gbcore-infer-" if path is None else f"{path.name}.partial-"
        return tempfile.TemporaryDirectory(prefix=prefix, dir=path and path.parent)


def infer(
    model: Any,
    data: Source | Graph,
    *,
    x: Table | None = None,
    out: PathLike | None = None,
    memory_bytes: int | None = None,
) -> Tensor | FeatureStore:
    """The model's float32 output for every node, from all of its neighbours, in eval mode.

    `model` is a `GraphSAGE` or a `GAT`, or a list of `SAGEConv` and `GATConv` layers and of
    functions that treat each row alone. `data` is a `Data`, a dataset or a `Graph`, and `x`
    defaults to its features of that name. The result is a tensor on the CPU, or with `out` a store
    of that new .npy file.

    The work takes about `memory_bytes` on the model's device. The default is half of a
    GPU's free memory, or 4 GiB. A layer whose input fits reads it once, and any other reads it in
    order a few times. Large outputs of earlier layers go to temporary files, beside `out` or else
    in TMPDIR.
    """
    given = model if isinstance(model, Sequence) else [model]
    modules = [part for part in given if isinstance(part, torch.nn.Module)]
    graph, rows = _graph_and_rows(data, x)
    with _evaluating(modules), ExitStack() as stack:
        layers = []
        between = [_RowSteps()]  # before each layer, and after the last
        for step in _steps_of(model):
            if isinstance(step, nn.MessagePassing):
                layers.append(streamed(step))
                between.append(_RowSteps())
            else:
                between[-1].append(step)
        if not layers:
            raise ArgumentError("the list has no SAGEConv or GATConv as an entry of its own")
        like = next(parameter for module in modules for parameter in module.parameters())
        if like.dtype == torch.float64:
            raise ArgumentError(
                "the model is float64, but infer adds in float32: call float() on it"
            )
        if memory_bytes is not None:
            budget = integer("memory_bytes", memory_bytes, 1)
        else:
            budget = torch.cuda.mem_get_info(like.device)[0] // 2 if like.is_cuda else _HOST_BUDGET
        folder = stack.enter_context(_work_folder(out))
        csc = borrowed(graph.indptr), borrowed(graph.indices)
        for i, layer in enumerate(layers):
            read = partial(_read, rows, like, between[0] if i == 0 else _RowSteps())
            outputs = Sweep(layer, read, *csc, like.device, budget).outputs()
            room = budget / 16 if i < len(layers) - 1 else float("inf") if out is None else -1
            path = Path(folder, f"layer-{i}.npy")
            rows = _collected(map(between[i + 1], outputs), graph.num_nodes, path, room)
            Path(folder, f"layer-{i - 1}.npy").unlink(missing_ok=True)
        synchronize()
        if out is None:
            return rows
        with reporting_files():
            os.replace(path, out)
        return open_features(out)
