"""The mean of 100 float32 over the edges of a batch, beside SciPy's sparse product."""

import numpy as np
import scipy.sparse

import gbcore as gb

from . import workloads
from .cpu_graph import load_products
from .harness import Contender, Suite, check, median_ms
from .loader import BATCH_SIZE, FEED_FANOUTS

ROW = "cpu-aggregate"


def run(suite: Suite) -> None:
    if not (suite.wants(ROW) and hasattr(gb, "aggregate")):  # Release 0.1 may be timed beside it.
        return
    g = gb.Graph(*load_products(suite))
    sample = g.sample(workloads.uniform_nodes(np, g.indptr, BATCH_SIZE, 0), FEED_FANOUTS, seed=0)
    sources, columns = len(sample.n_id), sum(sample.num_sampled_nodes[:-1])
    batch = gb.Graph.from_edges(
        *sample.edge_index.astype(np.int32), num_nodes=columns, num_src=sources
    )
    x = np.random.default_rng(0).random((sources, 100), np.float32)
    degrees = batch.in_degrees()
    shares = np.repeat(1 / np.maximum(degrees, 1), degrees).astype(np.float32)
    matrix = scipy.sparse.csr_matrix((shares, batch.indices, batch.indptr), (columns, sources))
    contenders: dict[str, Contender] = {
        "gbcore": lambda _: gb.aggregate(batch, x, reduce="mean"),
        "SciPy": lambda _: matrix @ x,
    }
    check(np.allclose(contenders["gbcore"](0), contenders["SciPy"](0), atol=1e-5), ROW)
    suite.report(ROW, median_ms(contenders, 15), edges=batch.num_edges)
