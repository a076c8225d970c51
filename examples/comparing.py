"""What the examples with time share: reading tables, and training a model on both loaders."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch_geometric

import gbcore.pyg
from training import roc_auc


def arguments(description: str | None, since: int) -> argparse.Namespace:
    options = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    options.add_argument("folder", type=Path)
    options.add_argument("--epochs", type=int, default=4)
    options.add_argument("--since", type=int, default=since, help="the first year to train on")
    options.add_argument("--seed", type=int, default=0)
    return options.parse_args()


def read_table(path: Path) -> dict[str, Any]:
    """A CSV file's columns as float64, which holds Unix seconds exactly. Text becomes NaN."""
    table = np.genfromtxt(path, delimiter=",", names=True)
    return {name: torch.tensor(table[name].copy()) for name in table.dtype.names or ()}


def start_of(year: int) -> int:
    return int(np.datetime64(str(year), "s").astype(np.int64))


def compare(
    make_loaders: Callable[[Any], Any], make_model: Callable[[], Any], given: argparse.Namespace
) -> None:
    """`make_loaders` takes the module with the loader classes, and gives one loader for training
    and one for the test. The model takes a batch, and gives its scores and labels."""
    for name, module in (("gbcore", gbcore.pyg), ("PyG", torch_geometric.loader)):
        if name == "PyG" and not torch_geometric.typing.WITH_PYG_LIB:
            print("PyG's loader needs pyg-lib to sample by time")
            return
        torch.manual_seed(given.seed)
        model, (train, test) = make_model(), make_loaders(module)
        optimiser = torch.optim.Adam(model.parameters(), lr=0.005)
        seconds = []
        for _ in range(given.epochs):
            start = time.perf_counter()
            for batch in train:
                optimiser.zero_grad()
                torch.nn.functional.binary_cross_entropy_with_logits(*model(batch)).backward()
                optimiser.step()
            seconds.append(time.perf_counter() - start)
        with torch.no_grad():
            scores, labels = map(torch.cat, zip(*map(model, test), strict=True))
        score, epoch = 100 * roc_auc(scores, labels), min(seconds, default=0)
        print(
            f"{name}'s loader: test ROC AUC {score:.2f}%, fastest epoch {epoch:.2f} s", flush=True
        )
