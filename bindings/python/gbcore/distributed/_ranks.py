"""Steps that all ranks of a group take together."""

from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from .._errors import ArgumentError, Error

T = TypeVar("T")

# A gloo worker needs the GIL to free a tensor, and PyTorch 2.7 holds the GIL while it destroys a
# group and joins the workers. So recent collectives' tensors stay here, emptied, to outlive them.
_exchanged: deque[list[Any]] = deque(maxlen=64)


class Ranks:
    def __init__(self, group: Any, job: str) -> None:
        if not dist.is_initialized():
            raise ArgumentError(
                "there is no process group: call torch.distributed.init_process_group"
            )
        self._group = group
        self._job = job
        self.rank: int = dist.get_rank(group)
        if self.rank < 0:
            raise ArgumentError("this rank is not in the group")
        on_gpu = "nccl" in dist.get_backend(group) and torch.cuda.is_available()
        self._device = torch.device("cuda", torch.cuda.current_device()) if on_gpu else "cpu"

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
            raise Error(f"{self._job} failed on rank {failed[0]}, which has the reason")
        return result
