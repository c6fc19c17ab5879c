"""`Scenario`: a game that `retinue run` can play, resume and replay."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Set
from hashlib import blake2b
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple, TypeAlias

from retinue import Command, Machine, Outcome, Runtime
from retinue.datafiles import Source
from retinue.model.commands import NpcId
from retinue.model.frames import Frame

Ending: TypeAlias = tuple[str, Outcome, str]
"""A command's id, how it ended, and why."""
Ended: TypeAlias = Literal["victory", "stalemate", "limit"]
Chance: TypeAlias = Callable[..., float]
"""`Scenario.chance`, perhaps with the first parts of the occasion given."""


def ending_of(command: str, trouble: str | None = None, *, cancelled: bool = False) -> Ending:
    """A command that was not cancelled has failed if there was any trouble."""
    outcome = Outcome.CANCELLED if cancelled else Outcome.FAILED if trouble else Outcome.SUCCEEDED
    return command, outcome, trouble or ""


class Verdict(NamedTuple):
    """How a game ended. Only a victory has a winner, and `"limit"` means that its ticks or turns ran out."""

    ended: Ended
    winner: str | None = None


class Scenario(ABC):
    """A tick is `sense`, the NPCs' decisions, `obey` for each command, then `step`."""

    default_npcs: ClassVar[int] = 1
    default_ticks: ClassVar[int] = 600
    ticks_per_second: ClassVar[int] = 60
    narrated_npcs: ClassVar[int] = 4
    """With more NPCs than this, a progress bar takes the place of the story."""
    narrates_decisions: ClassVar[bool] = True
    """Whether a few NPCs' decisions are told along with the story."""
    takes_file: ClassVar[bool] = False
    """Whether its constructor takes the `Source` that `--file` names, as a third argument."""

    def __init__(self, seed: int, npcs: int) -> None:
        self.seed, self.npcs = seed, npcs
        self.story: list[str] = []
        """Lines about what has happened in the world. The player empties it after each tick."""

    @classmethod
    def source_text(cls, file: Path) -> str:
        """The text that `--file` names. A scenario that ships several files can also take their names here."""
        return Source.read(file).text

    @abstractmethod
    def machine_for(self, npc: NpcId) -> Machine:
        """The machine of the NPC with this id, for a replay."""

    @abstractmethod
    def cast(self, ai: Runtime) -> None:
        """Spawn the NPCs that the world now has. It is called after `load`, when a game is resumed."""

    @abstractmethod
    def sense(self, ai: Runtime) -> None:
        """Tell the NPCs what they now perceive."""

    @abstractmethod
    def obey(self, command: Command) -> None:
        """Start or cancel an action. Each order comes once, even after a crash."""

    @abstractmethod
    def step(self) -> Iterable[Ending]:
        """Move the world on by one tick."""

    @abstractmethod
    def dump(self) -> bytes:
        """The whole world. Equal worlds must give equal bytes."""

    @abstractmethod
    def load(self, world: bytes) -> None:
        """Become the world that `dump` gave."""

    def frame(self, ai: Runtime) -> Frame | None:
        """The world as it is now, for `--watch`."""
        return None

    def control(self, keys: Set[str]) -> None:  # noqa: B027
        """Under `--watch`, told before each tick which keys are held down."""

    @property
    def over(self) -> bool:
        """Whether the game has ended before its ticks ran out."""
        return False

    def verdict(self) -> Verdict:
        """How the game ended, asked when play stops. A game that can be won says here who won it."""
        return Verdict("stalemate" if self.over else "limit")

    def chance(self, *occasion: object) -> float:
        """A number in [0, 1) fixed by the seed and the occasion, so that the world has no generator to store."""
        return int.from_bytes(blake2b(repr((self.seed, occasion)).encode(), digest_size=6).digest()) / 2**48
