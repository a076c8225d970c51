"""Thins a point cloud by farthest-point sampling, joins near points, and draws that graph.

    python examples/point_cloud.py graph.png [--points POINTS.npy]

POINTS.npy has a row of three coordinates for each point. The default is a trefoil knot of 200,000.
Drawing needs matplotlib.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d.art3d import Line3DCollection

import gbcore as gb


def trefoil(count: int) -> Any:
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 2 * np.pi, count)
    curve = [np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), -np.sin(3 * t)]
    return (np.stack(curve, 1) + rng.uniform(-0.2, 0.2, (count, 3))).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("picture", type=Path)
    parser.add_argument("--points", type=Path)
    given = parser.parse_args()
    cloud = np.load(given.points) if given.points else trefoil(200_000)

    start = time.perf_counter()
    points = cloud[gb.fps(cloud, min(len(cloud), 800))]
    graph = gb.knn_graph(points, 6)
    print(f"{graph} from {len(cloud):,} points in {time.perf_counter() - start:.3f} s")

    edges = np.stack([points[graph.indices], points[gb.indptr_to_coo(graph.indptr)]], 1)
    axes: Any = Figure((6, 6), layout="constrained").add_subplot(projection="3d")
    axes.add_collection(Line3DCollection(edges, colors="grey", linewidths=0.4))
    axes.scatter(*points.T, c=points[:, 2], s=6)
    axes.set_aspect("equal")
    axes.figure.savefig(given.picture, dpi=120)


if __name__ == "__main__":
    main()
