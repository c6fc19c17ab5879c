"""Counting the plan contexts, trees and commands that NPCs hold."""

import math
from typing import NamedTuple

from retinue.state.mind import EXECUTING, READY, Mind
from retinue.state.settings import Settings


class Usage(NamedTuple):
    contexts: float = 0
    trees: float = 0
    commands: float = 0

    def plus(self, other: "Usage", sign: int = 1) -> "Usage":
        return Usage(*(mine + sign * theirs for mine, theirs in zip(self, other, strict=True)))


UNLIMITED = Usage(math.inf, math.inf, math.inf)


def limits_of(settings: Settings) -> Usage:
    limits = (settings.max_contexts, settings.max_trees, settings.max_commands)
    return Usage(*(math.inf if limit is None else limit for limit in limits))


def usage_of(mind: Mind, new_trees: int = 0) -> Usage:
    """A tree holds a command slot from start to end, so a plan never stalls between its steps.

    It shares that slot with a cancelled command, as it waits for that one to close before it issues its own.
    """
    if mind.dormant and mind.lapsed:
        return Usage()
    running = [active for active in mind.active.values() if active.phase is EXECUTING]
    of_steps = {active.run.command for active in running if active.run is not None}
    cancelled = sum(command.is_unwanted for command in mind.commands.values())
    of_hooks = len(mind.commands.keys() - of_steps) - cancelled
    trees = len(running) + new_trees
    has_context = any(active.phase is not READY for active in mind.active.values())
    return Usage(has_context, trees, of_hooks + max(trees, cancelled))
