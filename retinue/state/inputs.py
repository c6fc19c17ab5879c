"""Everything that reaches the minds from outside. With these and the machines, every round can be decided again."""

from collections.abc import Sequence
from typing import TypeAlias

from msgspec import Struct

from retinue.machines.outline import Outline
from retinue.model.commands import Event, NpcId
from retinue.model.declarations import Layout
from retinue.model.packing import pack, unpack
from retinue.model.steps import Step
from retinue.model.values import Value
from retinue.state.deltas import Delta
from retinue.state.mind import Mind, News, Trip
from retinue.state.settings import Settings
from retinue.state.teams import Invitation
from retinue.trees.progress import Stall


class _Input(Struct, frozen=True, array_like=True, gc=False):
    pass


class Opened(_Input, frozen=True, tag="opened"):
    """A runtime has started. Stored NPCs lie dormant until they are given their machines again."""

    settings: Settings
    turn_based: bool = False


class Registered(_Input, frozen=True, tag="registered"):
    handle: str
    data: Value


class Defined(_Input, frozen=True, tag="defined"):
    key: str
    outline: Outline


class Pictured(_Input, frozen=True, tag="pictured"):
    """A frame for the inspector, packed. The backdrop is there only when it has changed."""

    frame: bytes
    backdrop: bytes | None


class Spawned(_Input, frozen=True, tag="spawned"):
    """A new NPC, or a dormant one that has its machine again."""

    instance: int
    npc: NpcId
    machine: str
    facts: dict[str, Value]


class Reloaded(_Input, frozen=True, tag="reloaded"):
    """The game's code has changed. The NPCs that take the new code are spawned again, and told so."""


class Observed(_Input, frozen=True, tag="observed"):
    instance: int
    changes: dict[str, Value]
    edits: tuple[Delta, ...] = ()


class Reported(_Input, frozen=True, tag="reported"):
    """One fact of many NPCs."""

    fact: str
    instances: tuple[int, ...] | None
    """None if they are those of the last report of this fact."""
    packed: bytes

    def values(self) -> Sequence[Value]:
        return unpack(self.packed, Value)  # type: ignore[no-any-return]


class Shared(_Input, frozen=True, tag="shared"):
    scope: str
    changes: dict[str, Value]
    edits: tuple[Delta, ...] = ()
    unset: tuple[str, ...] = ()
    """The facts that go back to their defaults."""


class Tabled(_Input, frozen=True, tag="tabled"):
    """A new kind of table, or a stored one whose fields a patch has changed."""

    table: str
    layout: Layout


class Put(_Input, frozen=True, tag="put"):
    """Each row is a thing's id and all its fields, or None in their place if it is dropped."""

    scope: str
    table: str
    rows: tuple[tuple[Value, Value], ...]
    seen: bool
    """Whether their age starts again."""


class Joined(_Input, frozen=True, tag="joined"):
    instance: int
    squad: str


class Told(_Input, frozen=True, tag="told"):
    instance: int
    news: News


class Removed(_Input, frozen=True, tag="removed"):
    instance: int


class Unloaded(_Input, frozen=True, tag="unloaded"):
    """The NPC is gone at once, with no round and no hook. The game has its mind."""

    instance: int
    trip: Trip


class Loaded(_Input, frozen=True, tag="loaded"):
    """An unloaded NPC comes in, dormant until the `Spawned` that follows."""

    instance: int
    packed: bytes
    """Its mind, restated for this runtime. The live one has moved on by the time that this is committed."""
    tables: dict[str, Value]
    """The ids and rows of its own."""

    @classmethod
    def of(cls, mind: Mind, tables: dict[str, Value]) -> "Loaded":
        return cls(mind.instance, pack(mind), tables)

    def mind(self) -> Mind:
        return unpack(self.packed, Mind)


class Renumbered(_Input, frozen=True, tag="renumbered"):
    """A patch has changed an enum. This is the whole mind, with the values that the members have now."""

    instance: int
    packed: bytes

    @classmethod
    def of(cls, mind: Mind) -> "Renumbered":
        return cls(mind.instance, pack(mind))


class Parted(_Input, frozen=True, tag="parted"):
    """What a removed NPC's exit hooks give. It is stored when the game stops before the NPC has left."""

    instance: int
    steps: tuple[Step, ...]
    events: tuple[Event, ...]


class Lapsed(_Input, frozen=True, tag="lapsed"):
    """A dormant NPC loses its claims and its turns. If it returns, `modes` must plan again."""

    instance: int
    modes: tuple[str, ...]


class TimedOut(_Input, frozen=True, tag="timedout"):
    """A search ran for too long, and is being tried again."""

    instance: int
    mode: str
    query: int
    seconds: float


class Stalled(_Input, frozen=True, tag="stalled"):
    """The mode's step with that command has stalled or, with None, is getting somewhere again."""

    instance: int
    mode: str
    command: str
    stall: Stall | None


class Offered(_Input, frozen=True, tag="offered"):
    """The game's own offer of a joint action."""

    offer: Invitation


class Retracted(_Input, frozen=True, tag="retracted"):
    team: str


class Forgotten(_Input, frozen=True, tag="forgotten"):
    """What nothing alive uses any more."""

    squads: tuple[str, ...] = ()
    statics: tuple[str, ...] = ()
    outlines: tuple[str, ...] = ()


Input: TypeAlias = (
    Opened
    | Registered
    | Defined
    | Pictured
    | Spawned
    | Reloaded
    | Observed
    | Reported
    | Shared
    | Tabled
    | Put
    | Joined
    | Told
    | Removed
    | Unloaded
    | Loaded
    | Renumbered
    | Parted
    | Lapsed
    | TimedOut
    | Stalled
    | Offered
    | Retracted
    | Forgotten
)
