"""Divides GPU memory among tables."""

from collections.abc import Sequence


def divide(budget: int, sizes: Sequence[int]) -> list[int]:
    """The bytes that each table gets. The smallest get all they need while that lasts, and the
    rest share what is left so that each keeps the same part of its rows."""
    grants, waiting = list(sizes), sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)
    while waiting and sizes[waiting[-1]] <= budget:
        budget -= sizes[waiting.pop()]
    total = sum(sizes[table] for table in waiting)
    for table in waiting:
        grants[table] = budget * sizes[table] // total
    return grants
