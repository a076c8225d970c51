"""Trains GraphSAGE with its features on disk, and reports the test score at the best epoch.

    python examples/node_classification.py DATASET [--device cuda]
    torchrun --standalone --nproc-per-node 2 examples/node_classification.py DATASET

The dataset needs the features x and y, and the splits train, valid (or val) and test. The score is
accuracy, or ROC AUC if there are two classes. --loader pyg runs PyG's own loader, for comparison.
On a GPU without torchrun, batches are padded and the training step replays as a CUDA graph.
"""

import statistics
from typing import Any

import torch
import torch_geometric

import gbcore as gb
from gbcore.pyg import NeighborLoader
from gbcore.torch import CapturedStep
from training import graph_sage, opened, parser, roc_auc, say, this_rank, world_size

FANOUTS = [10, 10]
SCORING_FANOUTS = [25, 25]
BATCH_SIZE = 256


def captures(device: Any) -> bool:
    return device.type == "cuda" and not torch.distributed.is_initialized()


def gbcore_loaders(dataset: gb.Dataset, splits: list[Any], device: Any, seed: int) -> list[Any]:
    # The ranks share out the training nodes, and each scores all the others.
    train = NeighborLoader(
        dataset,
        FANOUTS,
        splits[0],
        batch_size=BATCH_SIZE,
        shuffle=True,
        device=device,
        pad=captures(device),
        seed=seed,
        world_size=world_size(),
    )
    whole: dict[str, Any] = {"batch_size": 8192, "device": device, "world_size": 1}
    return [
        train,
        *(NeighborLoader(dataset, SCORING_FANOUTS, nodes, **whole) for nodes in splits[1:]),
    ]


def pyg_loaders(dataset: gb.Dataset, splits: list[Any], device: Any, seed: int) -> list[Any]:
    graph = dataset.graph
    ends = [torch.tensor(graph.indices).long(), torch.tensor(gb.indptr_to_coo(graph.indptr))]
    loaded = {name: torch.from_numpy(store[:]) for name, store in dataset.features.items()}
    data = torch_geometric.data.Data(edge_index=torch.stack(ends), **loaded)
    make = torch_geometric.loader.NeighborLoader
    train = make(data, FANOUTS, splits[0], batch_size=BATCH_SIZE, shuffle=True)
    return [train, *(make(data, SCORING_FANOUTS, nodes, batch_size=8192) for nodes in splits[1:])]


def predict(model: Any, batch: Any, device: Any) -> tuple[Any, Any]:
    batch = batch.to(device)
    x = torch.nn.functional.normalize(batch.x.float())
    logits = model(
        x,
        batch.edge_index,
        num_sampled_nodes_per_hop=batch.num_sampled_nodes,
        num_sampled_edges_per_hop=batch.num_sampled_edges,
    )[: batch.batch_size]
    return logits, batch.y[: batch.batch_size].view(-1).long()


def score(model: Any, loader: Any, device: Any) -> float:
    model.eval()
    with torch.no_grad():
        logits, labels = map(
            torch.cat, zip(*(predict(model, batch, device) for batch in loader), strict=True)
        )
    if logits.shape[1] == 2:
        return roc_auc(logits[:, 1] - logits[:, 0], labels)
    return float((logits.argmax(1) == labels).float().mean())


def run(model: Any, loaders: list[Any], device: Any, epochs: int) -> float:
    train, valid, test = loaders
    optimiser = torch.optim.Adam(
        model.parameters(), lr=0.01, weight_decay=5e-4, capturable=captures(device)
    )

    def train_on(batch: Any) -> None:
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(*predict(model, batch, device)).backward()
        optimiser.step()

    step = CapturedStep(train_on) if captures(device) else train_on
    best_valid, best_test = -1.0, 0.0
    for _ in range(epochs):
        model.train()
        for batch in train:
            step(batch)
        if (found := score(model, valid, device)) > best_valid:
            best_valid, best_test = found, score(model, test, device)
    return best_test


def main() -> None:
    options = parser(__doc__, epochs=50)
    options.add_argument("--seeds", type=int, default=5, help="how many runs to average")
    options.add_argument("--loader", choices=("gbcore", "pyg"), default="gbcore")
    given = options.parse_args()
    make_loaders = gbcore_loaders if given.loader == "gbcore" else pyg_loaders
    with this_rank(given.device) as device, opened(given.dataset) as dataset:
        names = ("train", "val" if "val" in dataset.splits else "valid", "test")
        splits = [torch.tensor(dataset.splits[name]).long() for name in names]
        classes = int(dataset.features["y"][torch.cat(splits)].max()) + 1
        metric = "ROC AUC" if classes == 2 else "accuracy"
        scores = []
        for seed in range(given.seeds):
            torch.manual_seed(seed)
            model = graph_sage(dataset.features["x"].shape[1], classes, 0.5, device)
            scores.append(
                run(model, make_loaders(dataset, splits, device, seed), device, given.epochs)
            )
            say(f"seed {seed}: test {metric} {100 * scores[-1]:.2f}%")
        say(f"mean test {metric} {100 * statistics.mean(scores):.2f}%")


if __name__ == "__main__":
    main()
