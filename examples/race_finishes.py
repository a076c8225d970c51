"""Predicts whether a Formula 1 driver will finish the next race, from earlier rows only.

    python examples/race_finishes.py FOLDER

FOLDER has results.csv, qualifying.csv and standings.csv: see docs/pyg.md for their columns.
The data is from F1DB, by Marcel Overdijk and contributors, under CC BY 4.0.
"""

from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch_geometric.data import HeteroData
from torch_geometric.nn import GraphSAGE, to_hetero
from torch_geometric.sampler import NumNeighbors
from torch_geometric.transforms import ToUndirected

from comparing import arguments, compare, read_table, start_of

COLUMNS = {
    "results": ["grid", "position", "points", "laps", "retired"],
    "qualifying": ["position"],
    "standings": ["position", "points"],
}
# A driver's latest rows, then the teams of those results, then each team's latest results.
FANOUTS = {
    ("results", "of", "driver"): [10, 0, 0],
    ("qualifying", "of", "driver"): [3, 0, 0],
    ("standings", "of", "driver"): [1, 0, 0],
    ("constructor", "rev_of", "results"): [0, 1, 0],
    ("results", "of", "constructor"): [0, 0, 10],
}
WIDTH = 32
DAY = 86_400


def read_graph(folder: Path) -> Any:
    """Each row is a node with its race's time, and each of its keys is an edge."""
    data = HeteroData()
    for name, columns in COLUMNS.items():
        table = read_table(folder / f"{name}.csv")
        # A scale that was fitted to the columns would know about later rows.
        data[name].x = torch.stack([table[own] for own in columns], 1).nan_to_num().log1p().float()
        data[name].time = table["time"].long()
        for _, _, key in (relation for relation in FANOUTS if relation[0] == name):
            ends = table[key].long()
            data[name, "of", key].edge_index = torch.stack([torch.arange(len(ends)), ends])
            known = data[key].x.shape[0] if "x" in data[key] else 0
            data[key].x = torch.ones(max(known, int(ends.max()) + 1), 1)
    return ToUndirected()(data)


def make_loader(data: Any, module: Any, rows: Any, **options: Any) -> Any:
    """Asks about the drivers of these results, a second before each race."""
    results = data["results"]
    columns = dict(zip(COLUMNS["results"], results.x[rows].t(), strict=True))
    finished = ((columns["position"] > 0) & (columns["retired"] == 0)).float()

    def label(batch: Any) -> Any:
        batch["driver"].y = finished[batch["driver"].input_id]
        return batch

    return module.NeighborLoader(
        data,
        NumNeighbors(FANOUTS, default=[0, 0, 0]),
        ("driver", data["results", "of", "driver"].edge_index[1, rows]),
        input_time=results.time[rows] - 1,
        time_attr="time",
        temporal_strategy="last",
        transform=label,
        batch_size=256,
        **options,
    )


def make_loaders(data: Any, since: int, module: Any) -> tuple[Any, Any]:
    recent, later = (data["results"].time >= start_of(year) for year in (since, 2010))
    train = make_loader(data, module, recent & ~later, shuffle=True)
    return train, make_loader(data, module, later)


class Model(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, data: Any) -> None:
        super().__init__()
        self.encoders = torch.nn.ModuleDict(
            {
                name: torch.nn.Linear(own.num_features + ("time" in own), WIDTH)
                for name, own in data.node_items()
            }
        )
        self.gnn = to_hetero(GraphSAGE(WIDTH, WIDTH, 3, 1), data.metadata())

    def forward(self, batch: Any) -> tuple[Any, Any]:
        drivers, encoded = batch["driver"], {}
        for name, own in batch.node_items():
            x = own.x
            if "time" in own:
                age = (drivers.seed_time[own.batch] - own.time) / DAY
                x = torch.cat([x, age.log1p()[:, None]], 1)
            encoded[name] = self.encoders[name](x).relu()
        scores = self.gnn(encoded, batch.edge_index_dict)["driver"]
        return scores[: drivers.batch_size, 0], drivers.y


if __name__ == "__main__":
    given = arguments(__doc__, since=1950)
    graph = read_graph(given.folder)
    compare(partial(make_loaders, graph, given.since), partial(Model, graph), given)
