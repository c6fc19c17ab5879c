"""Where to take up new steps that were made with no regard to how far the old ones had got."""

from collections.abc import Sequence

from retinue.model.steps import Step
from retinue.planners.results import LONGEST_UNPACKED


def resume_at(old: Sequence[Step], new: Sequence[Step], index: int) -> int:
    """What is done stays done, unless it was for an old target."""
    if not are_alike(old, new):
        return index if len(old) == len(new) and old[:index] == new[:index] else 0
    outdated = [
        arg for was, now in zip(old[index:], new[index:], strict=True) for arg in was.args if arg not in now.args
    ]
    redone = (at for at in range(index) if any(arg in outdated and arg not in new[at].args for arg in old[at].args))
    return next(redone, index)


def are_alike(old: Sequence[Step], new: Sequence[Step]) -> bool:
    """Whether only their arguments differ."""
    return len(old) == len(new) <= LONGEST_UNPACKED and all(a.name == b.name for a, b in zip(old, new, strict=True))
