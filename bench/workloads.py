"""Benchmark inputs. `xp` is numpy or cupy.

The two back ends draw different numbers from the same distributions, which is
close enough for timing. Compare results only on arrays from one call.
"""

import math
from typing import Any

# name: (nodes, mean in-degree, spread of the log-normal degrees, largest degree)
GRAPHS = {
    "small": (250_000, 50.0, 1.2, 17_000),
    "products": (2_449_029, 50.5, 1.2, 17_000),  # the size of ogbn-products
    "papers": (111_059_956, 14.5, 1.2, 250_000),  # the size of ogbn-papers100M
}

# (vectors, dimensions); 1,000 queries, k = 32; IVF: 4,096 lists, 20 probes
KNN_SHAPES = [(2_000_000, 128), (10_000_000, 128), (10_000, 8_192)]


def graph(xp: Any, name: str, seed: int = 0) -> tuple[Any, Any]:
    """A CSC graph (int64 indptr, int32 indices) whose hubs are hubs both ways."""
    nodes, mean, sigma, cap = GRAPHS[name]
    xp.random.seed(seed)
    mu = math.log(mean) - sigma**2 / 2
    degree = xp.rint(xp.random.lognormal(mu, sigma, nodes)).clip(0, cap).astype("int64")
    indptr = xp.zeros(nodes + 1, "int64")
    indptr[1:] = xp.cumsum(degree)
    edges = int(indptr[-1])
    indices = xp.empty(edges, "int32")
    for start in range(0, edges, 1 << 25):
        count = min(1 << 25, edges - start)
        indices[start : start + count] = _owners(xp, indptr, count)
    return indptr, indices


def uniform_nodes(xp: Any, indptr: Any, count: int, seed: int) -> Any:
    """Distinct nodes in random order: the seeds of a batch."""
    xp.random.seed(seed)
    return _distinct(xp, xp.random.randint(0, len(indptr) - 1, 3 * count), count)


def frontier_nodes(xp: Any, indptr: Any, count: int, seed: int) -> Any:
    """Distinct nodes drawn in proportion to degree, as a sampled frontier is."""
    xp.random.seed(seed)
    return _distinct(xp, _owners(xp, indptr, count + count // 2 + count**2 // 500_000), count)


def uniform_vectors(xp: Any, rows: int, dims: int, dtype: str, seed: int) -> Any:
    """Floats in [-1, 1), or integers over the type's whole range."""
    xp.random.seed(seed)
    out = xp.empty((rows, dims), dtype)
    step = max(1, (1 << 26) // dims)
    for start in range(0, rows, step):
        shape = (min(step, rows - start), dims)
        if out.dtype.kind == "f":
            out[start : start + step] = xp.random.uniform(-1, 1, shape)
        else:
            limits = xp.iinfo(dtype)
            out[start : start + step] = xp.random.randint(limits.min, limits.max + 1, shape)
    return out


def clustered_vectors(xp: Any, rows: int, dims: int, seed: int) -> Any:
    """float32 near a 16-dimensional subspace, like embeddings: recall means something here."""
    xp.random.seed(12345)
    basis = xp.random.standard_normal((16, dims)).astype("float32")
    centres = xp.random.standard_normal((1_000, 16)).astype("float32")
    xp.random.seed(seed)
    out = xp.empty((rows, dims), "float32")
    step = max(1, (1 << 26) // dims)
    for start in range(0, rows, step):
        count = min(step, rows - start)
        latent = centres[xp.random.randint(0, len(centres), count)]
        latent = latent + 0.7 * xp.random.standard_normal((count, 16)).astype("float32")
        out[start : start + count] = latent @ basis + 0.3 * xp.random.standard_normal((count, dims))
    return out


def _owners(xp: Any, indptr: Any, count: int) -> Any:
    slots = xp.sort(xp.random.randint(0, int(indptr[-1]), count, dtype="int64"))
    return (xp.searchsorted(indptr, slots, side="right") - 1)[xp.random.permutation(count)]


def _distinct(xp: Any, draws: Any, count: int) -> Any:
    unique = xp.unique(draws)
    if len(unique) < count:
        raise ValueError(f"the graph is too small for {count} distinct nodes")
    return unique[xp.random.permutation(len(unique))[:count]].astype("int32")
