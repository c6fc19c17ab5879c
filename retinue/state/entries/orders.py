"""Entries about what the game directs, and what NPCs tell each other."""

from typing import ClassVar

from retinue.model.commands import Event
from retinue.state.entries.base import Entry
from retinue.state.entries.steps import end_step
from retinue.state.mind import Mind


class Suspended(Entry, frozen=True, tag="suspended"):
    weight: ClassVar[int] = 9

    def apply(self, mind: Mind, tick: int) -> None:
        mind.suspended = tick if mind.suspended is None else mind.suspended

    def __str__(self) -> str:
        return "is suspended"


class Paused(Entry, frozen=True, tag="paused"):
    """A mode that acts directly keeps its place, and starts the interrupted step again."""

    mode: str

    def apply(self, mind: Mind, tick: int) -> None:
        end_step(mind, mind.active[self.mode], self.mode)

    def __str__(self) -> str:
        return f"{self.mode} keeps its place"


class Resumed(Entry, frozen=True, tag="resumed"):
    """The modes' timers go on from where they stood."""

    weight: ClassVar[int] = 9

    def apply(self, mind: Mind, tick: int) -> None:
        pause, mind.suspended = 0 if mind.suspended is None else tick - mind.suspended, None
        for active in mind.active.values():
            active.since += pause
            active.fired = active.fired and {key: last + pause for key, last in active.fired.items()}

    def __str__(self) -> str:
        return "is resumed"


class Ordered(Entry, frozen=True, tag="ordered"):
    weight: ClassVar[int] = 9
    mode: str
    below: str = ""

    def apply(self, mind: Mind, tick: int) -> None:
        mind.order, mind.order_below = self.mode, self.below
        for path in list(mind.failures):
            if f"{self.mode}/".startswith(f"{path}/") or path.startswith(f"{self.mode}/"):
                del mind.failures[path]

    def __str__(self) -> str:
        return f"is ordered to {self.mode}{f', below {self.below}' if self.below else ''}"


class Dismissed(Entry, frozen=True, tag="dismissed"):
    weight: ClassVar[int] = 7
    reason: str

    def apply(self, mind: Mind, tick: int) -> None:
        mind.order, mind.order_below = None, ""

    def __str__(self) -> str:
        return f"is under no order: {self.reason}"


class Recoded(Entry, frozen=True, tag="recoded"):
    """What the old code failed at, or was still working out, is forgotten."""

    weight: ClassVar[int] = 9

    def apply(self, mind: Mind, tick: int) -> None:
        mind.failures, mind.last_reload = {}, tick
        for context in (*mind.active.values(), *mind.planless.values()):
            context.query = None

    def __str__(self) -> str:
        return "takes the reloaded code"


class Sent(Entry, frozen=True, tag="sent"):
    """The event reaches the NPC `event.to` in the next tick."""

    weight: ClassVar[int] = 1
    outward: ClassVar[bool] = True
    event: Event

    def __str__(self) -> str:
        return f"sends {self.event.name} to {self.event.to}"
