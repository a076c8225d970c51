"""A user's program on the core package. It runs in an empty folder."""

import numpy as np

import gbcore as gb


def same(got, wanted):
    assert np.asarray(got).tolist() == wanted, got


def raises(kinds, call):
    try:
        call()
    except gb.Error as error:
        assert all(isinstance(error, kind) for kind in kinds), repr(error)
    else:
        raise AssertionError("no error")


for name in """ArgumentError Array Batch Block CancelledError Dataset DeviceError Error FeatureStore
FileError FileFormatError FlatIndex Graph IVFFlatIndex IdError Index Loader LoaderStats
OutOfMemoryError PendingRead Sample Selection SlowFileWarning StoreStats Subgraph WaitTimeoutError
cuda_available import_dataset open_dataset pin to_device __version__""".split():
    getattr(gb, name)
gb.set_num_threads(n=3)
assert gb.get_num_threads() == 3

g = gb.Graph.from_edges(src=[3, 1, 0, 2, 4, 0], dst=[0, 0, 1, 1, 3, 2], num_nodes=6)
g = gb.Graph(indptr=g.indptr, indices=g.indices, edge_ids=g.edge_ids, num_src=6, validate=True)
assert (g.num_nodes, g.num_src, g.num_edges, g.to(device="cpu").device) == (6, 6, 6, "cpu")
same(g.in_degrees(nodes=[0, 5]), [2, 0])
same(gb.indptr_to_coo(g.indptr), [0, 0, 1, 1, 2, 3])
same(gb.relabel([5, 2], [9, 2, 5, 1]), [[5, 2, 9, 1], [2, 1, 0, 3]])
with gb.deferred():
    s = g.index_select([3, 0], edge_data=(np.arange(6.0),), edge_ids=True, output_size=3)
gb.synchronize()
same([s.indptr, s.indices, s.edge_ids, s.edge_data[0]], [[0, 1, 3], [4, 3, 1], [4, 0, 1], [5, 0, 1]])
same(g.subgraph([1, 3, 0], edge_ids=True).edge_ids, [2, 0, 1])
raises([gb.IdError, IndexError], lambda: g.subgraph([6]))
raises([gb.ArgumentError, ValueError], lambda: g.subgraph([1, 1]))

s = g.sample([1, 0], [-1, -1])
same(s.n_id, [1, 0, 2, 3, 4])
same(s.edge_index, [[1, 2, 3, 0, 1, 4], [0, 0, 1, 1, 2, 3]])
assert (s.num_sampled_nodes, s.num_sampled_edges) == ([2, 2, 1], [4, 2])
same(g.sample([0], [3], replace=True, weights=np.float32([0, 1, 1, 1, 1, 1]), seed=1).e_id, [1] * 3)
same(g.sample([0], [2], method="labor", exclude=[[3], [0]]).n_id, [0, 1])
same(g.sample([3, 3], [1], disjoint=True).batch, [0, 1, 0, 1])
assert [b.src_nodes.tolist() for b in g.sample_blocks([0], [-1, -1])] == [[0, 3, 1], [0, 3, 1, 4, 2]]
assert g.negative_sample(7, seed=0).shape == (2, 7)

x = np.arange(12, dtype=np.float32).reshape(6, 2)
same(gb.gather(x, [2]), [[4, 5]])
gb.save_aligned("x.npy", x)
store = gb.open_features("x.npy", direct=False, engine="pread", threads=2, cache_bytes=64)
store.preload([1])
same(store.read([1, 0], out=np.empty((2, 2), np.float32)), [[2, 3], [0, 1]])
same(store.read_async([5], device="cpu").wait(timeout=60), [[10, 11]])
assert (store.shape, store.dtype, store.stats().cache_hits) == ((6, 2), np.float32, 1)
raw = {"dtype": "float32", "shape": (-1, 2), "offset": 4096, "row_stride": 16}
same(gb.open_features("x.npy", queue_depth=4, merge_gap=-1, **raw)[1], [4, 5])
np.savez("x.npz", x=x, y=-x)
same(gb.open_features("x.npz", name="y")[1:2], [[-2, -3]])
raises([gb.FileError, FileNotFoundError], lambda: gb.open_features("absent.npy"))

tables = {"features": {"x": store, "y": x}, "edge_features": {"e": np.arange(6)}}
order = {"batch_size": 2, "shuffle": False, "drop_last": True, "rank": 0, "world_size": 1}
loader = gb.Loader(g, [0, 1, 2, 3, 4], [-1], prefetch=1, threads=1, seed=0, **order, **tables)
for batch in loader:
    same([batch.features["x"], batch.features["y"]], [x[batch.n_id].tolist()] * 2)
    same(batch.edge_features["e"], batch.e_id.tolist())
assert len(loader) == loader.stats().batches == 2
loader.set_epoch(7, start_batch=1)
assert [(b.epoch, b.number, b.batch_size, b.input_id.tolist()) for b in loader] == [(7, 1, 2, [2, 3])]
(batch,) = gb.Loader(g, [[3], [0]], [-1], batch_size=1, negatives=2, exclude_pairs=True)
assert batch.pairs.shape == (2, 3) and 0 not in batch.e_id
(batch,) = gb.Loader(g, [0], [-1], batch_size=1, layout="blocks")
assert batch.blocks[0].num_dst == 1
(batch,) = gb.Loader(g, [0], [-1], batch_size=1, induced=True)
same(sorted(batch.e_id), [0, 1, 2])

points, query = np.float32([[0], [1], [3], [7]]), np.float32([[2.5]])
same(gb.knn(points, query, 2, metric="l2"), [[[0.25, 2.25]], [[2, 1]]])
flat = gb.FlatIndex(points, metric="ip")
allow = np.array([True, True, False, False])
same(flat.search(query, 1, allow=allow, id_dtype="int32", distance_dtype="float64")[1], [[1]])
same(gb.knn_graph(points, 1, batch=[0, 0, 1, 1]).indices, [1, 0, 3, 2])
ivf = gb.IVFFlatIndex(points, 2, ids=[10, 11, 12, 13], seed=1, train_rows=4, iterations=2)
ivf.add(query, ids=[14])
assert ivf.remove([12]) == 1
ivf.save("index")
same(gb.load_index("index", device="cpu").search(query, 2, n_probes=2)[1], [[14, 11]])
assert (len(ivf), ivf.dims, ivf.n_lists, ivf.metric, ivf.plain_scans) == (4, 1, 2, "l2", 0)
gb.release_scratch()
