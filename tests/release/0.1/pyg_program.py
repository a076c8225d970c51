"""A user's program on gbcore.pyg."""

import torch
from torch_geometric.data import Data

from gbcore.pyg import LinkNeighborLoader, NeighborLoader, knn_graph

edges = torch.tensor([[3, 1, 0, 2, 4, 0], [0, 0, 1, 1, 3, 2]])
data = Data(x=torch.arange(6.0)[:, None], edge_index=edges, edge_attr=torch.arange(6))

loader = NeighborLoader(data, [-1, -1], torch.tensor([1, 0]), batch_size=2, seed=0, device="cpu")
loader.set_epoch(1)
(batch,) = loader
assert batch.n_id.tolist() == batch.x[:, 0].tolist() == [1, 0, 2, 3, 4]
assert batch.batch_size == 2 and batch.edge_attr.equal(batch.e_id)
assert batch.n_id[batch.edge_index].equal(edges[:, batch.e_id])
assert len(NeighborLoader(data, [1], batch_size=1, rank=1, world_size=2, seed=0)) == 3

(batch,) = LinkNeighborLoader(data, [2], batch_size=6, neg_sampling_ratio=1.0)
assert batch.edge_label.tolist() == [1] * 6 + [0] * 6
assert batch.n_id[batch.edge_label_index[:, :6]].equal(edges)
assert knn_graph(torch.tensor([[0.0], [1], [3]]), 1).tolist() == [[1, 0, 1], [0, 1, 2]]
