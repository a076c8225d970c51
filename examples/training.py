"""What the training examples share: their options, their data, and running under torchrun."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

import gbcore as gb
from gbcore.pyg import GraphSAGE


def parser(description: str | None, epochs: int) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    options.add_argument("dataset", type=Path)
    options.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    options.add_argument("--epochs", type=int, default=epochs)
    return options


@contextmanager
def opened(folder: Path) -> Iterator[gb.Dataset]:
    """A gbcore dataset, or a folder of CSC arrays as `make demo` takes, imported for this run."""
    if (folder / "manifest.json").exists():
        yield gb.open_dataset(folder)
        return
    edges = np.stack(
        [np.load(folder / "indices.npy"), gb.indptr_to_coo(np.load(folder / "indptr.npy"))]
    )
    with tempfile.TemporaryDirectory() as temporary:
        yield gb.import_dataset(
            edges,
            Path(temporary, "dataset"),
            features={"x": folder / "features.npy", "y": folder / "labels.npy"},
            splits={name: folder / f"{name}.npy" for name in ("train", "valid", "test")},
        )


@contextmanager
def this_rank(kind: str) -> Iterator[Any]:
    """Joins torchrun's process group, if there is one, and gives this process's device."""
    device = torch.device(kind, int(os.environ.get("LOCAL_RANK", 0)) if kind == "cuda" else None)
    if kind == "cuda":
        torch.cuda.set_device(device)
    if "RANK" in os.environ:
        dist.init_process_group("nccl" if kind == "cuda" else "gloo")
    try:
        yield device
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()


def world_size() -> int:
    return int(dist.get_world_size()) if dist.is_initialized() else 1


def graph_sage(inputs: int, outputs: int, dropout: float, device: Any) -> Any:
    """Two layers. Under torchrun, the ranks average its gradients."""
    model = GraphSAGE(inputs, 64, 2, outputs, dropout=dropout).to(device)
    return torch.nn.parallel.DistributedDataParallel(model) if dist.is_initialized() else model


def say(text: str) -> None:
    if not dist.is_initialized() or dist.get_rank() == 0:
        print(text, flush=True)


def roc_auc(scores: Any, labels: Any) -> float:
    """The chance that a positive outscores a negative, with a tie counting half."""
    negatives, positives = scores[labels == 0].sort().values, scores[labels == 1].contiguous()
    beaten = sum(torch.searchsorted(negatives, positives, side=side) for side in ("left", "right"))
    return float(torch.as_tensor(beaten).double().mean()) / (2 * len(negatives))
