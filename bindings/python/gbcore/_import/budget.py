"""How much each step may hold at once, and how it shows its progress."""

from typing import Any

from tqdm import tqdm

from .._errors import ArgumentError, integer

LEAST_BYTES = 256 << 20
_RESERVED_BYTES = 192 << 20  # Python with pandas and pyarrow loaded, and their allocators' slack


class Budget:
    def __init__(self, memory_bytes: int, progress: bool) -> None:
        if integer("memory_bytes", memory_bytes) < LEAST_BYTES:
            raise ArgumentError(
                f"the memory budget is {memory_bytes} bytes, but must be at least 256 MiB"
            )
        self._working_bytes = memory_bytes - _RESERVED_BYTES
        self._progress = progress

    def items(self, bytes_each: int) -> int:
        """How many items fit, if each takes this much in all its copies."""
        return max(self._working_bytes // max(bytes_each, 1), 1)

    def piece(self, bytes_each: int) -> int:
        """How many items a reader hands on at a time. More than a few megabytes gain no speed."""
        return min(self.items(8 * bytes_each), max((64 << 20) // max(bytes_each, 1), 1))

    def bar(self, label: str, total: int | None, unit: str) -> Any:
        hidden = None if self._progress else True  # None: unless stderr is a terminal
        return tqdm(
            desc=label, total=total, unit=unit, unit_scale=True, leave=False, disable=hidden
        )
