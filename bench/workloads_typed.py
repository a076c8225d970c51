"""Typed and timed benchmark inputs. `xp` is numpy or cupy.

The two back ends draw different numbers from the same distributions, which is
close enough for timing. Compare results only on arrays from one call.

A generator returns (nodes, relations, times): a count per node type; per
(source type, name, destination type) a CSC graph (int64 indptr, int32 indices);
and int64 seconds per node, for the types that have a time. A column whose
sources have times is in time order.

The counts follow the real data sets. The spreads of the degrees are guesses.
"""

from typing import Any

Workload = tuple[dict[str, int], dict[Any, tuple[Any, Any]], dict[str, Any]]

DAY = 86_400

MAG_NODES = {"paper": 736_389, "author": 1_134_649, "institution": 8_740, "field": 59_965}
# relation: (edges, spread of the log-normal degrees of its sources, and of its destinations)
MAG_RELATIONS = {
    ("author", "affiliated_with", "institution"): (1_043_998, 0.3, 1.8),
    ("author", "writes", "paper"): (7_145_660, 1.3, 1.0),
    ("paper", "cites", "paper"): (5_416_271, 0.9, 1.3),
    ("paper", "has_topic", "field"): (7_505_078, 0.1, 2.2),
}

# A third of rel-hm, whose times are whole days too, so ties are common.
SHOP_NODES = {"customer": 457_000, "article": 35_000, "transaction": 5_000_000}
SHOP_SPREADS = {"customer": 1.2, "article": 1.6}
SHOP_DAYS = 374


def mag(xp: Any, seed: int = 0) -> Workload:
    """ogbn-mag's sizes, with reverse relations; `cites` holds both directions."""
    xp.random.seed(seed)
    relations = {}
    for (src_type, name, dst_type), (edges, src_spread, dst_spread) in MAG_RELATIONS.items():
        src = _ends(xp, MAG_NODES[src_type], edges, src_spread)
        dst = _ends(xp, MAG_NODES[dst_type], edges, dst_spread)
        if src_type == dst_type:
            src, dst = xp.concatenate([src, dst]), xp.concatenate([dst, src])
        else:
            relations[dst_type, "rev_" + name, src_type] = _csc(xp, dst, src, MAG_NODES[src_type])
        relations[src_type, name, dst_type] = _csc(xp, src, dst, MAG_NODES[dst_type])
    return dict(MAG_NODES), relations, {}


def shop(xp: Any, seed: int = 0) -> Workload:
    """RelBench's form: a row is a node, a foreign key a relation and its reverse.

    Only transactions have a time, and they are numbered in time order.
    """
    xp.random.seed(seed)
    count = SHOP_NODES["transaction"]
    time = xp.sort(xp.random.randint(0, SHOP_DAYS, count)).astype("int64") * DAY
    rows = xp.arange(count, dtype="int32")
    relations = {}
    for table, spread in SHOP_SPREADS.items():
        key = _ends(xp, SHOP_NODES[table], count, spread)
        relations["transaction", "f2p_" + table, table] = _csc(xp, rows, key, SHOP_NODES[table])
        relations[table, "rev_f2p_" + table, "transaction"] = _csc(xp, key, rows, count)
    return dict(SHOP_NODES), relations, {"transaction": time}


def knowledge(xp: Any, seed: int = 0) -> Workload:
    """200 relations among 10 types, whose sizes fall as 1 / rank: 12M edges in all."""
    xp.random.seed(seed)
    nodes = {f"type{t}": 100_000 for t in range(10)}
    relations = {}
    for r in range(200):
        src, dst = (_ends(xp, 100_000, 2_000_000 // (r + 1), 1.0) for _ in range(2))
        relations[f"type{r // 10 % 10}", f"r{r}", f"type{r % 10}"] = _csc(xp, src, dst, 100_000)
    return nodes, relations, {}


def uniform_seeds(xp: Any, nodes: int, count: int, seed: int) -> Any:
    """Distinct nodes of a type that has `nodes` of them, in random order."""
    xp.random.seed(seed)
    return xp.random.permutation(nodes)[:count].astype("int32")


def active_customers(xp: Any, relations: Any, times: Any, count: int, seed: int) -> tuple[Any, Any]:
    """Customers who bought in a week, and that week's end: the seeds of RelBench's churn task.

    They may repeat, and have longer histories than uniform ones.
    """
    xp.random.seed(seed)
    rows = xp.random.randint(0, SHOP_NODES["transaction"], count)
    _, customer = relations["customer", "rev_f2p_customer", "transaction"]
    return customer[rows], (times["transaction"][rows] // (7 * DAY) + 1) * (7 * DAY)


def _ends(xp: Any, nodes: int, edges: int, spread: float) -> Any:
    """One end of each edge, in random order, with log-normal popularity."""
    total = xp.cumsum(xp.random.lognormal(0, spread, nodes))
    draws = xp.sort(xp.random.uniform(0, float(total[-1]), edges))
    ends = xp.searchsorted(total, draws).clip(0, nodes - 1).astype("int32")
    return ends[xp.random.permutation(edges)]


def _csc(xp: Any, src: Any, dst: Any, num_dst: int) -> tuple[Any, Any]:
    """Each column lists its sources in rising order."""
    keys = xp.sort(dst.astype("int64") << 32 | src)
    indptr = xp.zeros(num_dst + 1, "int64")
    indptr[1:] = xp.cumsum(xp.bincount(dst, minlength=num_dst))
    return indptr, (keys & 0xFFFF_FFFF).astype("int32")
