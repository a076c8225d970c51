"""Tells football teams that will meet from random pairs, by each team's latest matches.

    python examples/next_matches.py FOLDER

FOLDER has matches.csv: see docs/pyg.md for its columns.
The data is Mart Jürisoo's international results, under CC0.
"""

from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE

from comparing import arguments, compare, read_table, start_of

WIDTH = 32


def read_matches(folder: Path) -> tuple[Any, Any]:
    """The pairs of teams, and their times."""
    table = read_table(folder / "matches.csv")
    return torch.stack([table["home"], table["away"]]).long(), table["time"].long()


def make_loaders(pairs: Any, times: Any, since: int, module: Any) -> tuple[Any, Any]:
    data = Data(
        edge_index=torch.cat([pairs, pairs.flip(0)], 1),
        edge_time=times.repeat(2),
        num_nodes=int(pairs.max()) + 1,
    )

    def loader(chosen: Any, **options: Any) -> Any:
        return module.LinkNeighborLoader(
            data,
            [10, 3],
            pairs[:, chosen],
            edge_label_time=times[chosen] - 1,  # so that a batch cannot see the match itself
            time_attr="edge_time",
            temporal_strategy="last",
            neg_sampling="binary",
            batch_size=256,
            **options,
        )

    recent, later = times >= start_of(since), times >= start_of(2020)
    return loader(recent & ~later, shuffle=True), loader(later)


class Model(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, teams: int) -> None:
        super().__init__()
        self.teams = torch.nn.Embedding(teams, WIDTH)
        self.gnn = GraphSAGE(WIDTH, WIDTH, 2)

    def forward(self, batch: Any) -> tuple[Any, Any]:
        home, away = self.gnn(self.teams(batch.n_id), batch.edge_index)[batch.edge_label_index]
        return (home * away).sum(1), batch.edge_label


if __name__ == "__main__":
    given = arguments(__doc__, since=2005)
    pairs, times = read_matches(given.folder)
    compare(
        partial(make_loaders, pairs, times, given.since),
        partial(Model, int(pairs.max()) + 1),
        given,
    )
