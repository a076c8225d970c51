"""The loader and a training step together, per batch: gbcore's models beside PyG's."""

from itertools import islice
from typing import Any

import torch

import gbcore as gb

from .feed import Inputs, ms_per_batch
from .gpu_tools import free_cached_memory
from .harness import Suite, check, optional
from .training import MODELS, step_of, training_step

ROWS = {f"step-{model}": model for model in MODELS}
CAPTURED = "step-sage-captured"


def _check_losses(row: str, inputs: Inputs, ours: Any, theirs: Any, **options: bool) -> None:
    """From the same weights, on the same first batches."""
    losses = [
        torch.stack([step(batch) for batch in islice(inputs.loader(inputs.x, **given), 8)])
        for step, given in ((ours, options), (theirs, {}))
    ]
    check(torch.allclose(*losses, rtol=0.01), row)


def _beside_pyg(suite: Suite, inputs: Inputs, row: str) -> None:
    ours, theirs = (step_of(module, ROWS[row]) for module in ("gbcore.pyg", "torch_geometric.nn"))
    _check_losses(row, inputs, ours, theirs)
    loader = inputs.loader(inputs.x)
    ms = ms_per_batch({"gbcore": (loader, ours), "PyG": (loader, theirs)})
    suite.report(row, ms, ratio=ms["gbcore"] / ms["PyG"])


def _captured(suite: Suite, inputs: Inputs) -> None:
    from gbcore.pyg import GraphSAGE
    from gbcore.torch import CapturedStep

    step = CapturedStep(training_step(GraphSAGE, fused=True, capturable=True))
    theirs = step_of("torch_geometric.nn", "sage")
    _check_losses(CAPTURED, inputs, step, theirs, pad=True)
    loader = inputs.loader(inputs.x, pad=True)
    ms = ms_per_batch({"gbcore": (loader, step), "PyG": (inputs.loader(inputs.x), theirs)})
    padding = 1 - float(next(iter(loader)).node_mask.float().mean())
    suite.report(CAPTURED, ms, padding=padding, replays=step.replays)


def run(suite: Suite) -> None:
    # Release 0.1 may be timed beside this one.
    if not (
        suite.wants(*ROWS, CAPTURED) and hasattr(gb, "aggregate") and optional("torch_geometric")
    ):
        return
    free_cached_memory()
    inputs = Inputs(suite)
    for row in filter(suite.wants, ROWS):
        _beside_pyg(suite, inputs, row)
    if suite.wants(CAPTURED):
        _captured(suite, inputs)
