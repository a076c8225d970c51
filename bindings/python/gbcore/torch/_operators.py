"""The calls of aggregate.h as operators in `torch.ops.gbcore`, which torch.compile leaves whole.

Each has a function that makes its outputs, which is also all that tracing runs, and one that fills
them. None waits for a GPU, apart from grouping edges of unknown order.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _capi as c
from .._aggregate import options_of
from .._call import view_of
from .._context import context
from .._errors import IdError
from .._frameworks import View
from .._host_memory import ask_for_huge_pages
from .._sorted_edges import is_marked_sorted
from .._types import CPU

_library = torch.library.Library("gbcore", "DEF")

Function = Callable[..., Any]
_PLAIN = frozenset((Tensor, int, bool, float, type(None)))


def _needs_dispatch(arguments: tuple[Any, ...]) -> bool:
    """Whether a compiler, a mode, a tensor subclass or vmap has a say in the call."""
    return bool(
        torch.compiler.is_compiling()
        or torch._C._len_torch_dispatch_stack()
        or not _PLAIN.issuperset(map(type, arguments))
        or not all(torch._C._has_storage(each) for each in arguments if type(each) is Tensor)
    )


def _operator(schema: str, make_outputs: Function) -> Callable[[Function], Function]:
    """The decorated name calls it. Where it may, that skips PyTorch's dispatcher, whose way back
    into Python costs more than a kernel's launch."""

    def register(fill: Function) -> Function:
        def run(*arguments: Any) -> Any:
            outputs = make_outputs(*arguments)
            fill(outputs, *arguments)
            return outputs

        def run_on_cpu(*arguments: Any) -> Any:
            outputs = make_outputs(*arguments)
            for out in outputs if isinstance(outputs, tuple) else (outputs,):
                ask_for_huge_pages(out.data_ptr(), out.nbytes)
            fill(outputs, *arguments)
            return outputs

        name = _library.define(schema)
        for key, kernel in (("Meta", make_outputs), ("CPU", run_on_cpu), ("CUDA", run)):
            _library.impl(name, kernel, key)
        registered = getattr(torch.ops.gbcore, name).default

        def call(*arguments: Any) -> Any:
            first = arguments[0]
            if _needs_dispatch(arguments) or first.is_meta:
                return registered(*arguments)
            return run(*arguments) if first.is_cuda else run_on_cpu(*arguments)

        return call

    return register


def _context(first: View, reports: bool) -> Any:
    """A backward pass sees only ids that the forward pass has seen, so it need not report."""
    if first.device == CPU:
        return context(CPU)
    ctx = context(first.device, first.framework.stream(first.device), always_defer=True)
    if reports:
        c.gb_context_poll(ctx)
    return ctx


def _view(tensor: Tensor | None, name: str) -> View | None:
    return None if tensor is None else view_of(tensor, name)


def _ids(tensor: Tensor, name: str) -> View:
    return view_of(tensor, name, packed=True)


def _row_per_column(indptr: Tensor, _: Tensor, x: Tensor, *__: Any) -> Tensor:
    return x.new_empty((indptr.shape[0] - 1, *x.shape[1:]))


@_operator(
    "aggregate(Tensor indptr, Tensor indices, Tensor x, Tensor? weights, int reduce) -> Tensor",
    _row_per_column,
)
def aggregate(
    out: Tensor, indptr: Tensor, indices: Tensor, x: Tensor, weights: Tensor | None, reduce: int
) -> None:
    rows, per_edge = view_of(x, "x"), _view(weights, "weights")
    csc = _ids(indptr, "indptr"), _ids(indices, "indices")
    options = options_of(reduce, per_edge)
    c.gb_aggregate(_context(rows, True), *csc, rows, options, view_of(out, "out"))


def _gradients(*arguments: Any) -> tuple[Tensor, Tensor]:
    """One that is not wanted has no rows."""
    *_, weights, _, out_grad, sources, wants_x, wants_weights = arguments
    return (
        out_grad.new_empty((sources if wants_x else 0, *out_grad.shape[1:])),
        out_grad.new_empty(weights.shape if wants_weights else (0,), dtype=torch.float32),
    )


@_operator(
    "aggregate_backward(Tensor indptr, Tensor indices, Tensor? x, Tensor? weights, int reduce, "
    "Tensor out_grad, SymInt sources, bool wants_x, bool wants_weights) -> (Tensor, Tensor)",
    _gradients,
)
def aggregate_backward(
    outputs: tuple[Tensor, Tensor],
    indptr: Tensor,
    indices: Tensor,
    x: Tensor | None,
    weights: Tensor | None,
    reduce: int,
    out_grad: Tensor,
    sources: int,
    wants_x: bool,
    wants_weights: bool,
) -> None:
    given, per_edge = view_of(out_grad, "the gradient"), _view(weights, "weights")
    c.gb_aggregate_backward(
        _context(given, False),
        _ids(indptr, "indptr"),
        _ids(indices, "indices"),
        _view(x, "x"),
        options_of(reduce, per_edge),
        given,
        _view(outputs[0] if wants_x else None, "x_grad"),
        _view(outputs[1] if wants_weights else None, "weights_grad"),
    )


def _row_per_edge(_: Tensor, rows: Tensor, *__: Any) -> Tensor:
    return rows.new_empty(rows.shape)


@_operator("edge_softmax(Tensor indptr, Tensor scores) -> Tensor", _row_per_edge)
def edge_softmax(out: Tensor, indptr: Tensor, scores: Tensor) -> None:
    rows = view_of(scores, "scores")
    c.gb_edge_softmax(_context(rows, True), _ids(indptr, "indptr"), rows, view_of(out, "out"))


@_operator(
    "edge_softmax_backward(Tensor indptr, Tensor out, Tensor out_grad) -> Tensor", _row_per_edge
)
def edge_softmax_backward(grad: Tensor, indptr: Tensor, out: Tensor, out_grad: Tensor) -> None:
    rows = view_of(out, "out")
    gradients = view_of(out_grad, "the gradient"), view_of(grad, "scores_grad")
    c.gb_edge_softmax_backward(_context(rows, False), _ids(indptr, "indptr"), rows, *gradients)


def _new_csc(edges: Tensor, columns: int, loops: int) -> Tensor:
    """indptr and then the sources."""
    return edges.new_empty(columns + 1 + edges.shape[1] + loops, dtype=torch.int32)


def _csc_views(csc: Tensor, columns: int) -> tuple[View, View]:
    ids = view_of(csc, "the edges")
    return ids.part(0, columns + 1), ids.part(columns + 1, ids.rows - columns - 1)


def _group(edges: Tensor, num_src: int, num_dst: int, loops: int, csc: tuple[View, View]) -> Any:
    """`gb_group_edges`. It returns the context that it ran on."""
    ends = view_of(edges, "edge_index")
    options = c.gb_group_options()
    options.num_src, options.num_dst, options.loops = num_src, num_dst, loops
    if ends.device != CPU and is_marked_sorted(edges):
        options.sorted = c.GB_YES
    ctx = _context(ends, True)
    try:
        c.gb_group_edges(ctx, ends.row(0), ends.row(1), options, *csc, None, None)
    except IdError as error:
        raise IdError(
            f"edge_index joins rows that the layer was not given: {error}. After a layer with "
            "rows=, pass only the edges among those rows. A padded batch needs rows=, not a "
            "slice of x"
        ) from None
    return ctx


# The rest are a layer's whole work on its edges, since the host's time bounds a step on a GPU.


@functools.cache
def _layer_options(reduce: int, relu: bool, joined: bool) -> Any:
    options = options_of(reduce, None)
    options.relu, options.joined = int(relu), int(joined)
    return options


def _rows_and_csc(
    edges: Tensor, x: Tensor, _: int, columns: int, __: int, ___: bool, joined: bool
) -> tuple[Tensor, Tensor]:
    width = (2 * x.shape[1] + 8) // 8 * 8 if joined else x.shape[1]
    return x.new_empty((columns, width)), _new_csc(edges, columns, 0)


@_operator(
    "aggregate_edges(Tensor edges, Tensor x, SymInt num_dst, SymInt columns, int reduce, "
    "bool relu, bool joined) -> (Tensor, Tensor)",
    _rows_and_csc,
)
def aggregate_edges(
    outputs: tuple[Tensor, Tensor], edges: Tensor, x: Tensor, num_dst: int, columns: int, *how: Any
) -> None:
    rows, csc = view_of(x, "x"), _csc_views(outputs[1], columns)
    ctx = _group(edges, rows.rows, num_dst, 0, csc)
    c.gb_aggregate(ctx, *csc, rows, _layer_options(*how), view_of(outputs[0], "out"))


def _rows_of_x(out_grad: Tensor, _: Tensor, __: Any, num_src: int, width: int, *___: Any) -> Tensor:
    return out_grad.new_empty((num_src, width))


@_operator(
    "aggregate_edges_backward(Tensor out_grad, Tensor csc, Tensor? x, SymInt num_src, "
    "SymInt width, int reduce, bool relu, bool joined) -> Tensor",
    _rows_of_x,
)
def aggregate_edges_backward(
    x_grad: Tensor, out_grad: Tensor, csc: Tensor, x: Tensor | None, _: int, __: int, *how: Any
) -> None:
    given = view_of(out_grad, "the gradient")
    c.gb_aggregate_backward(
        _context(given, False),
        *_csc_views(csc, given.rows),
        _view(x, "x"),
        _layer_options(*how),
        given,
        view_of(x_grad, "x_grad"),
        None,
    )


class Heads(NamedTuple):
    """Attention takes a table with `width` columns of messages and then the sources' scores. With
    `joined`, the nodes' own scores follow. Any further columns only align it."""

    width: int
    heads: int
    joined: bool
    add_loops: bool
    slope: float

    def loops(self, table: Tensor, columns: int) -> int:
        return min(columns, table.shape[0]) if self.add_loops else 0

    def parts(
        self, table: Tensor, own: Tensor | None, columns: int
    ) -> tuple[View, View, View | None]:
        """The messages, the sources' scores and the own ones, or the gradients of those."""
        rows, (width, heads, joined, *_) = view_of(table, "x"), self
        return (
            rows.part(0, rows.rows, 0, width),
            rows.part(0, rows.rows, width, heads),
            rows.part(0, columns, width + heads, heads) if joined else _view(own, "own scores"),
        )


_HEADS = "int width, int heads, bool joined, bool add_loops, float slope"


def _attention(heads: Heads, scores: list[View | None], factors: View | None) -> Any:
    attention = c.gb_attention()
    attention.source_scores, attention.own_scores, attention.factors = *scores, factors
    attention.negative_slope, attention.first_loop_only = heads.slope, int(heads.add_loops)
    return attention


def _rows_csc_and_softmax(edges: Tensor, table: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    columns, heads = arguments[3], Heads(*arguments[4:])
    loops = heads.loops(table, columns)
    return (
        table.new_empty((columns, heads.width)),
        _new_csc(edges, columns, loops),
        table.new_empty((edges.shape[1] + loops, heads.heads), dtype=torch.float32),
    )


@_operator(
    "attend(Tensor edges, Tensor table, Tensor? own, Tensor? factors, SymInt num_dst, "
    f"SymInt columns, {_HEADS}) -> (Tensor, Tensor, Tensor)",
    _rows_csc_and_softmax,
)
def attend(
    outputs: tuple[Tensor, Tensor, Tensor],
    edges: Tensor,
    table: Tensor,
    own: Tensor | None,
    factors: Tensor | None,
    num_dst: int,
    columns: int,
    *how: Any,
) -> None:
    heads, csc, per_edge = Heads(*how), _csc_views(outputs[1], columns), _view(factors, "dropout")
    x, *scores = heads.parts(table, own, columns)
    ctx = _group(edges, x.rows, num_dst, heads.loops(table, columns), csc)
    attention = _attention(heads, scores, per_edge)
    c.gb_attend(ctx, *csc, x, attention, view_of(outputs[2], "softmax"), view_of(outputs[0], "out"))


def _like_table_and_own(
    _: Tensor, table: Tensor, own: Tensor | None, *__: Any
) -> tuple[Tensor, Tensor]:
    return table.new_empty(table.shape), table.new_empty((0,) if own is None else own.shape)


@_operator(
    "attend_backward(Tensor out_grad, Tensor table, Tensor? own, Tensor? factors, Tensor csc, "
    f"Tensor softmax, {_HEADS}) -> (Tensor, Tensor)",
    _like_table_and_own,
)
def attend_backward(
    outputs: tuple[Tensor, Tensor],
    out_grad: Tensor,
    table: Tensor,
    own: Tensor | None,
    factors: Tensor | None,
    csc: Tensor,
    softmax: Tensor,
    *how: Any,
) -> None:
    heads, given, per_edge = (
        Heads(*how),
        view_of(out_grad, "the gradient"),
        _view(factors, "dropout"),
    )
    x, *scores = heads.parts(table, own, given.rows)
    written = heads.width + heads.heads
    outputs[0].narrow(1, written, table.shape[1] - written).zero_()
    c.gb_attend_backward(
        _context(given, False),
        *_csc_views(csc, given.rows),
        x,
        _attention(heads, scores, per_edge),
        view_of(softmax, "softmax"),
        given,
        *heads.parts(outputs[0], None if own is None else outputs[1], given.rows),
    )
