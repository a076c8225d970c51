"""Steps that all ranks of a group take together."""

import re
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from .._errors import ArgumentError, Error

T = TypeVar("T")

# A gloo worker needs the GIL to free a tensor, and PyTorch 2.7 holds the GIL while it destroys a
# group and joins the workers. So recent collectives' tensors stay here, emptied, to outlive them.
_exchanged: deque[list[Any]] = deque(maxlen=64)


def own_gpu(bound: int | None, current: int, arrays: Iterable[Any]) -> int:
    """NCCL hangs if two ranks name one GPU, as they would where none has set its current one."""
    if bound is not None:
        return bound
    if current == 0:
        for array in arrays:
            if found := re.fullmatch(
                r"cuda:(\d+)|<CUDA Device (\d+)>", str(getattr(array, "device", ""))
            ):
                return int(found[1] or found[2])
    return current


class Ranks:
    def __init__(self, group: Any, job: str, *arrays: Any) -> None:
        if not dist.is_initialized():
            raise ArgumentError(
                "there is no process group: call torch.distributed.init_process_group"
            )
        self._group = group
        self._job = job
        self.rank: int = dist.get_rank(group)
        if self.rank < 0:
            raise ArgumentError("this rank is not in the group")
        self._device = "cpu"
        if "nccl" in dist.get_backend(group) and torch.cuda.is_available():
            bound = getattr(group or dist.group.WORLD, "bound_device_id", None)
            index = None if bound is None else bound.index
            self._device = f"cuda:{own_gpu(index, torch.cuda.current_device(), arrays)}"

    def gather(self, tensor: Any, axis: int) -> Any:
        """Every rank's tensor, joined along that axis."""
        gloo = self._device == "cpu"
        mine = tensor.to(self._device, copy=gloo).contiguous()
        parts = [torch.empty_like(mine) for _ in range(dist.get_world_size(self._group))]
        dist.all_gather(parts, mine, self._group)
        joined = torch.cat(parts, axis)
        if gloo:
            _exchanged.append([each.set_() for each in (mine, *parts)])
        return joined

    def gather_numbers(self, *numbers: int) -> list[list[int]]:
        return list(self.gather(torch.tensor([numbers]), 0).tolist())

    def together(self, step: Callable[[], T]) -> T:
        """Runs a local step. A failure on any rank raises on all, so that none is left waiting."""
        try:
            result = step()
        except Exception:
            self.gather_numbers(1)
            raise
        failed = [rank for rank, (flag,) in enumerate(self.gather_numbers(0)) if flag]
        if failed:
            raise Error(f"{self._job} failed on rank {failed[0]}: see the error raised there")
        return result
