"""GPU peers that this benchmark cannot install, as timed once on an H100 80GB HBM3.

GraphBolt is DGL 3d16000's operators without their Python layers. "warp per node" is a kernel pair
after pyg-lib's pull request 42. cuVS is 25.10, Faiss 1.15, PyTorch 2.11, FlashLib 81e5dea.
"""

# row: (best peer, its milliseconds, our target)
GPU_ROWS = {
    "select-1k": ("GraphBolt", 0.139, 0.05),
    "select-100k": ("GraphBolt", 0.213, 0.08),
    "select-1m": ("GraphBolt", 0.514, 0.26),
    "select-papers": ("GraphBolt", 0.307, 0.15),
    "select-batched": ("GraphBolt", 1.26, 0.6),
    "select-pinned": ("GraphBolt", 7.71, 4.8),
    "select-pinned-papers": ("GraphBolt", 11.0, 2.8),
    "subgraph-10k": ("warp per node", 0.254, 0.085),
    "subgraph-100k": ("warp per node", 0.582, 0.19),
    "subgraph-papers": ("warp per node", 0.711, 0.15),
    "gather": ("PyTorch", 0.323, 0.19),
    "gather-pinned": ("GraphBolt", 4.55, 4.0),
    "sample-1k": ("GraphBolt", 1.56, 0.31),
    "sample-8k": ("GraphBolt", 4.18, 1.0),
    "sample-papers": ("GraphBolt", 6.45, 1.6),
    "sample-labor": ("GraphBolt", 3.82, 0.7),
    "sample-pinned": ("GraphBolt", 16.9, 6.0),
    "flat-2m": ("Faiss", 21.7, 1.5),
    "flat-2m-once": ("Faiss", 21.7, 2.2),
    "flat-10m": ("Faiss", 109.0, 6.5),
    "flat-wide": ("Faiss", 3.7, 1.2),
    "flat-one": ("cuVS", 0.63, 0.28),
    "ivf-2m": ("cuVS", 1.67, 0.4),
    "ivf-2m-many": ("cuVS", 15.5, 1.6),
    "ivf-10m": ("FlashLib", 6.23, 1.5),
    "ivf-int8": ("cuVS", 0.513, 0.24),
    "ivf-wide": ("Faiss", 10.3, 1.4),
    "ivf-build-2m": ("FlashLib", 119.0, 55.0),
    "ivf-build-10m": ("FlashLib", 164.0, 90.0),
}
