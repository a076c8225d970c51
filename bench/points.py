"""Graphs of points, farthest points and walks. On the CPU they run beside SciPy's cKDTree.

A row that ends in -10x has ten times the points, and shows how time and scratch memory grow.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

import gbcore as gb

from . import workloads_points as workloads
from .growth import scratch_kib
from .harness import Contender, Suite, check, median_ms, optional

K = 16
LAYOUTS = {
    "uniform": workloads.uniform_points,
    "lidar": workloads.lidar_map,
    "halos": workloads.halo_points,
}
Job = Callable[[], Any]


def _check_some_columns(row: str, graph: gb.Graph, points: Any, k: int | None, r: float) -> None:
    """Against a scan, which so few queries take."""
    distances, ids = (
        np.asarray(gb.to_device(each, "cpu"))
        for each in gb.knn(points, points[:50], 200, distance_dtype="float64")
    )
    indptr, indices = (
        np.asarray(gb.to_device(each, "cpu"))
        for each in (graph.indptr[:51], graph.indices[:10_000])
    )
    for i in range(50):
        wanted = ids[i][(ids[i] != i) & (distances[i] < r * r)][:k]
        check(np.array_equal(indices[indptr[i] : indptr[i + 1]], wanted), row)


def _graph_job(row: str, points: Any, r: float | None) -> Job:
    job = partial(gb.knn_graph, points, K) if r is None else partial(gb.radius_graph, points, r)
    _check_some_columns(row, job(), points, None if r else K, r or np.inf)
    return job


def _call(job: Job, _round: int) -> Any:
    return job()


def _scipy(points: Any, r: float | None, threads: int, _round: int) -> Any:
    tree = cKDTree(points)
    if r is None:
        return tree.query(points, K + 1, workers=threads)
    return tree.query_ball_point(points, r, workers=threads)


def _scipy_pairs(points: Any, r: float, _round: int) -> Any:
    """Its quickest form: each pair once, in no order, on one thread."""
    return cKDTree(points).query_pairs(r, output_type="ndarray")


def _on_cpu(suite: Suite) -> None:
    threads = suite.options.threads
    for name, make in [*LAYOUTS.items(), ("radius", workloads.uniform_points)]:
        for row, rows in ((f"cpu-points-{name}", 200_000), (f"cpu-points-{name}-10x", 2_000_000)):
            if not suite.wants(row):
                continue
            gb.release_scratch()
            points = make(np, rows, 0)
            r = workloads.radius_for(rows, 30) if name == "radius" else None
            job = _graph_job(row, points, r)
            contenders: dict[str, Contender] = {
                "gbcore": partial(_call, job),
                "SciPy": partial(_scipy, points, r, threads),
            }
            if r is not None:
                contenders["SciPy's pairs"] = partial(_scipy_pairs, points, r)
            if row.endswith("10x"):
                contenders = {"gbcore": contenders["gbcore"]}
            ms = median_ms(contenders, 5)
            suite.report(row, ms, scratch_KiB=scratch_kib("cpu"))


def _gpu_jobs(scale: int) -> Iterator[tuple[str, Callable[[], Job]]]:
    """Each job's inputs are made when it is asked for."""
    from .gpu_tools import graph, node_sets, tensor

    xp, million = optional("cupy"), scale * 1_000_000

    def of_clouds(call: Any, size: float, make: Any, *shape: int, **options: int) -> Job:
        points, batch = map(tensor, make(xp, scale * shape[0], *shape[1:], 0))
        job = partial(call, points, size, batch=batch, **options)
        _check_on_cpu(job, partial(call, points.cpu(), size, batch=batch.cpu(), **options))
        return job

    def of_one(name: str, r: float | None = None) -> Job:
        return _graph_job(name, tensor(LAYOUTS[name](xp, million, 0)), r)

    def farthest() -> Job:
        points = tensor(workloads.surface_points(xp, million // 10, 0))
        job = partial(gb.fps, points, million // 100)
        _check_on_cpu(job, partial(gb.fps, points.cpu(), million // 100))
        return job

    def walks(**bias: Any) -> Job:
        g = graph("products")
        starts = node_sets(g, 1_000_000)[0].repeat(scale)
        nodes, edges = g.random_walk(starts[:9999], 20, edge_ids=True, seed=0, **bias)
        check(((g.indices[edges] == nodes[:, 1:]) | (edges < 0)).all(), "walk")
        return partial(g.random_walk, starts, 20, **bias)

    clouds, molecules = workloads.clouds, workloads.molecules
    yield "knn-clouds", partial(of_clouds, gb.knn_graph, 20, clouds, 32, 1024, 3)
    yield "knn-molecules", partial(of_clouds, gb.knn_graph, 8, molecules, 512, 30)
    for name in LAYOUTS:
        yield f"knn-{name}", partial(of_one, name)
    yield (
        "radius-molecules",
        partial(of_clouds, gb.radius_graph, 5, molecules, 512, 30, max_neighbors=32),
    )
    yield "radius-uniform", partial(of_one, "uniform", workloads.radius_for(million, 30))
    yield "fps-clouds", partial(of_clouds, gb.fps, 1024, clouds, 32, 4096, 3)
    yield "fps-large", farthest
    yield "walk", walks
    yield "walk-biased", partial(walks, p=0.5, q=2)


def _check_on_cpu(job: Job, on_cpu: Job) -> None:
    got, wanted = (
        result.indices if isinstance(result, gb.Graph) else result for result in (job(), on_cpu())
    )
    check(got.cpu().equal(wanted), "a batch of clouds")


def _on_gpu(suite: Suite) -> None:
    from .gpu_tools import free_cached_memory, gpu_ms

    for scale, suffix in ((1, ""), (10, "-10x")):
        for name, make in _gpu_jobs(scale):
            if suite.wants(row := name + suffix):
                free_cached_memory()
                job = make()
                ms = gpu_ms({"gbcore": partial(_call, job)}, 6 if suffix else 30)
                suite.report(row, ms, scratch_KiB=scratch_kib("cuda"))


def run(suite: Suite) -> None:
    if hasattr(gb, "fps"):  # Release 0.1 may be timed beside this one.
        (_on_gpu if suite.options.group == "gpu" else _on_cpu)(suite)
