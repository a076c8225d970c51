"""Hides a tenth of an undirected graph's links, and trains GraphSAGE to tell them from non-links.

    python examples/link_prediction.py DATASET [--device cuda]
    torchrun --standalone --nproc-per-node 2 examples/link_prediction.py DATASET

The dataset needs the feature x, which stays on disk, and each edge in both directions.
"""

from typing import Any

import numpy as np
import torch

import gbcore as gb
from training import graph_sage, opened, parser, roc_auc, say, this_rank, world_size

FANOUTS = [10, 10]


def split_links(graph: gb.Graph) -> tuple[Any, Any]:
    """The pairs to train on, and those to hide."""
    pairs = np.stack([graph.indices, gb.indptr_to_coo(graph.indptr)])
    links = np.random.default_rng(0).permutation(pairs[:, pairs[0] < pairs[1]], axis=1)
    hidden = links.shape[1] // 10
    return torch.tensor(links[:, hidden:]), torch.tensor(links[:, :hidden])


def predict(model: Any, batch: gb.Batch) -> tuple[Any, Any]:
    """A score and a label for each pair. The given pairs come before the negatives."""
    sources, destinations = model(batch.features["x"].float(), batch.edge_index)[batch.pairs]
    scores = (sources * destinations).sum(1)
    return scores, (torch.arange(len(scores), device=scores.device) < batch.batch_size).float()


def main() -> None:
    given = parser(__doc__, epochs=10).parse_args()
    torch.manual_seed(0)
    with this_rank(given.device) as device, opened(given.dataset) as dataset:
        known, hidden = split_links(dataset.graph)
        both_ways = torch.cat([known, known.flip(0)], 1)
        graph = gb.Graph.from_edges(*both_ways, num_nodes=dataset.num_nodes).to(device)
        x = dataset.features["x"]
        shared: dict[str, Any] = {"features": {"x": x}, "device": device, "negatives": 1, "seed": 0}
        # A batch must not see the links that it is asked about, or it learns to look them up.
        train = gb.Loader(
            graph,
            known,
            FANOUTS,
            batch_size=256,
            exclude_pairs="both",
            world_size=world_size(),
            **shared,
        )
        test = gb.Loader(graph, hidden, FANOUTS, batch_size=4096, world_size=1, **shared)
        model = graph_sage(x.shape[1], 64, 0.0, device)
        optimiser = torch.optim.Adam(model.parameters(), lr=0.003)
        for epoch in range(given.epochs):
            for batch in train:
                optimiser.zero_grad()
                torch.nn.functional.binary_cross_entropy_with_logits(
                    *predict(model, batch)
                ).backward()
                optimiser.step()
            test.set_epoch(0)  # the same negatives each time
            with torch.no_grad():
                scores, labels = map(
                    torch.cat, zip(*(predict(model, batch) for batch in test), strict=True)
                )
            say(f"epoch {epoch}: test ROC AUC {100 * roc_auc(scores, labels):.2f}%")


if __name__ == "__main__":
    main()
