"""Three hops of ten neighbours on the CPU, beside pyg-lib where it is installed."""

import numpy as np

import gbcore as gb

from . import workloads
from .cpu_graph import NODE_SETS, load_products
from .harness import Contender, Suite, check, median_ms, optional, settle

FANOUTS = [10, 10, 10]


def run(suite: Suite) -> None:
    if not suite.wants("cpu-sample"):
        return
    g = gb.Graph(*load_products(suite))
    sets = [workloads.uniform_nodes(np, g.indptr, 1_024, seed) for seed in range(NODE_SETS)]
    got = g.sample(sets[0], FANOUTS)
    check(np.array_equal(got.n_id[got.edge_index[0]], g.indices[got.e_id]), "cpu-sample")
    contenders: dict[str, Contender] = {"gbcore": lambda i: g.sample(sets[i % NODE_SETS], FANOUTS)}
    if pyg_lib := optional("pyg_lib"):
        torch = optional("torch")
        torch.set_num_threads(suite.options.threads)
        csc = [torch.from_numpy(array).long() for array in (g.indptr, g.indices)]
        seeds = [torch.from_numpy(ids).long() for ids in sets]
        contenders["pyg-lib"] = lambda i: pyg_lib.sampler.neighbor_sample(
            *csc, seeds[i % NODE_SETS], FANOUTS, csc=True
        )
    suite.report(
        "cpu-sample",
        median_ms(contenders, 15, prepare=settle),
        nodes=len(got.n_id),
        edges=len(got.e_id),
    )
