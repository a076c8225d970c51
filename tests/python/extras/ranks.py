"""Run by torchrun: each rank checks itself against one process's results."""

import faulthandler
import sys
import warnings

import numpy as np
import pytest
import torch
import torch.distributed as dist

import gbcore as gb
import gbcore.distributed
from gbcore.pyg import LinkNeighborLoader, NeighborLoader
from graphs import attributed_graph

faulthandler.dump_traceback_later(240, exit=True)  # a hang shows where it is
backend, folder = sys.argv[1:]
device = "cuda" if backend == "nccl" else "cpu"
dist.init_process_group(backend)
rank, ranks = dist.get_rank(), dist.get_world_size()


def check_knn(data, queries, k, cut, wrap=lambda shard: shard, **options):
    shard = data if ranks == 1 else (data[:cut], data[cut:])[rank]
    for place in (lambda array: array, lambda array: torch.from_numpy(array).to(device)):
        found = gbcore.distributed.knn(wrap(place(shard)), place(queries), k, **options)
        for got, wanted in zip(found, gb.knn(data, queries, k, **options), strict=True):
            assert type(got) is type(place(queries))
            assert (got.tolist(), got.itemsize) == (wanted.tolist(), wanted.itemsize)


def on_disk(shard):
    gb.save_aligned(f"{folder}/{rank}.npy", shard)
    return gb.open_features(f"{folder}/{rank}.npy")


rng = np.random.default_rng(0)
points = rng.integers(0, 4, (500, 5)).astype(np.float32)  # with many ties
for metric in ("l2", "ip", "cosine"):
    for k, cut in ((10, 130), (10, 0), (600, 497)):
        check_knn(points, points[:20], k, cut, metric=metric)
check_knn(points, points[:20], 10, 130, gb.FlatIndex, allow=rng.random(500) < 0.1)
check_knn(points, points[:20], 10, 130, on_disk)
# Both distances round to 1 as float32, and the later row is nearer.
check_knn(np.float32([[1, 2**-14], [1, 0]]), np.zeros((1, 2), np.float32), 2, 1)

if ranks > 1:
    with pytest.raises(gb.ArgumentError, match="the same on every rank"):
        gbcore.distributed.knn(points, points[rank : rank + 1], 1)
    with pytest.raises(gb.Error, match=("failed on rank 1", "5 columns")[rank]):
        gbcore.distributed.knn(points[:, : 5 - rank], points, 1)
    for _ in range(30):  # A group may be destroyed straight after a search.
        group = dist.new_group()
        _, ids = gbcore.distributed.knn(points[:1], points[:1], 2, group=group)
        dist.destroy_process_group(group)
        del group
        assert ids.tolist() == [[0, 1]]

data = attributed_graph()
torch.manual_seed(rank)  # as many scripts do
graph = gb.Graph.from_edges(*data.edge_index)
for make in (
    lambda **options: NeighborLoader(
        data, [2], shuffle=True, batch_size=32, device=device, **options
    ),
    lambda **options: LinkNeighborLoader(data, [2], shuffle=True, batch_size=32, **options),
    lambda **options: gb.Loader(graph, range(100), [2], batch_size=32, **options),
):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        alone, _ = make(world_size=1, seed=0), list(make(world_size=ranks))
        assert not said
        shared = make(seed=None if ranks > 1 else 0)
        list(make())
    # Once for each loader, at the caller's line, and only if there is a split.
    assert [(w.category.__name__, w.filename, "world_size=1" in str(w.message)) for w in said] == [
        ("RankSplitWarning", __file__, True)
    ] * (2 if ranks > 1 else 0)
    for _ in range(2):
        mine, whole = (
            [i for batch in each for i in batch.input_id.tolist()] for each in (shared, alone)
        )
        assert mine == whole[rank::ranks]

dist.destroy_process_group()
print(f"rank {rank} agrees")
