"""A loader's place among the ranks of torch.distributed."""

import sys

from ._errors import RankSplitWarning, integer, warn_caller

_INT32_MAX = 2**31 - 1


def _process_group() -> tuple[int, int] | None:
    """This rank and the world size."""
    group = sys.modules.get("torch.distributed")
    if group is None or not group.is_available() or not group.is_initialized():
        return None
    return group.get_rank(), group.get_world_size()


def place_among_ranks(rank: int | None, world_size: int | None) -> tuple[int, int]:
    """The two as given, or else as torch.distributed has them."""
    if world_size != 1 and (group := _process_group()):
        if world_size is None and (world_size := group[1]) > 1:
            warn_caller(
                RankSplitWarning(
                    f"this loader gives each of the {world_size} ranks only a share of its seeds. "
                    "Pass world_size=1 if they are split already or every rank needs them all, "
                    f"or world_size={world_size} to keep the split without this warning"
                )
            )
        elif rank is None and world_size != group[1]:  # With a rank, it may be a subgroup's.
            warn_caller(
                RankSplitWarning(
                    f"world_size = {world_size!r}, but the process group, which gives this loader "
                    f"its rank, has {group[1]}. Pass world_size={group[1]}, or also pass rank= if "
                    "the split is meant to differ"
                )
            )
        rank = group[0] if rank is None else rank
    return (
        integer("rank", 0 if rank is None else rank, 0, _INT32_MAX),
        integer("world_size", 1 if world_size is None else world_size, 1, _INT32_MAX),
    )


def misses_group(rank: int | None, world_size: int | None) -> bool:
    """Whether these leave something to a process group, but there is none yet."""
    return world_size != 1 and None in (rank, world_size) and _process_group() is None


def warn_of_late_group() -> bool:
    """For a loader that missed the group. Returns whether it warned."""
    group = _process_group()
    if group is None or group[1] == 1:
        return False
    warn_caller(
        RankSplitWarning(
            f"this loader was made before init_process_group, so all {group[1]} ranks get the same "
            "seeds. Make it afterwards, or pass rank= and world_size=, or world_size=1 if that is "
            "what you want"
        )
    )
    return True
