"""Skims: stored structs of which only a few fields are decoded.

Most of a journal is NPCs' facts, read sets and plans, and building those is most of the cost of reading it. A skim has
the tag and the first fields of the real struct. The decoder passes over a `Raw` field, and over those that follow the
last. Stored structs only ever gain fields at their end, so a skim fits every format.
"""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Any, TypeAlias, get_args

from msgspec import Raw, Struct, defstruct

from retinue.model.commands import NpcId
from retinue.state.entries import AnyEntry
from retinue.state.entries.claims import Claimed, Queued, Released, Unleased
from retinue.state.entries.modes import Departed, Entered, Exited, Faulted
from retinue.state.entries.plans import Verdict
from retinue.state.entries.steps import Abandoned, Closed, Unreported, Withdrawn
from retinue.state.inputs import Input
from retinue.state.mind import Holding, Mind, News, Question, Wait


class Skim(Struct, array_like=True, gc=False):
    pass


def _union(stored: Any, *wanted: type[Struct]) -> Any:
    """Reads whatever the union `stored` does. Of the members that are not wanted, only the tag is read."""
    by_tag = {kind.__struct_config__.tag: kind for kind in wanted}
    tags = {kind.__name__: kind.__struct_config__.tag for kind in get_args(stored)}
    return reduce(or_, [by_tag.get(tag) or defstruct(name, [], bases=(Skim,), tag=tag) for name, tag in tags.items()])


class Queried(Skim, tag="queried"):
    mode: str
    query: int
    generation: int
    snapshot: Raw
    avoid: Raw
    urgent: bool
    left_out: tuple[str, ...] = ()
    question: Question | None = None


class Adopted(Skim, tag="adopted"):
    mode: str


class Replaced(Skim, tag="replaced"):
    mode: str


class Satisfied(Skim, tag="satisfied"):
    mode: str


ANSWERS = frozenset({Adopted, Replaced, Satisfied})
"""After one of these, the mode has a plan or needs none. So it waits for no planner, and in no line."""


class Discarded(Skim, tag="discarded"):
    mode: str
    query: int
    verdict: Verdict
    reason: str


class Failed(Skim, tag="failed"):
    mode: str
    reason: str
    failures: int
    reads: Raw
    avoid: Raw
    own: Raw
    own_until: int
    cooldown: int
    shut_until: int | None


class Issued(Skim, tag="issued"):
    mode: str
    command: str
    sequence: int
    name: str


class Arrival(Skim, tag="candidate"):
    mode: str
    query: int
    attempt: int
    candidate: Raw
    seconds: float = 0


class Observed(Skim, tag="observed"):
    instance: int


class Pictured(Skim, tag="pictured"):
    pass


if TYPE_CHECKING:
    AnyNews: TypeAlias = object
else:
    AnyNews = _union(News, Arrival)


class Told(Skim, tag="told"):
    instance: int
    news: AnyNews


if TYPE_CHECKING:
    SkimmedEntry: TypeAlias = object
    SkimmedInput: TypeAlias = Skim
else:
    SkimmedEntry = _union(
        AnyEntry,
        *(Queried, Adopted, Replaced, Satisfied, Discarded, Failed, Issued),
        *(Entered, Exited, Faulted, Departed, Closed, Withdrawn, Abandoned, Unreported),
        *(Claimed, Released, Unleased, Queued),
    )
    SkimmedInput = _union(Input, Observed, Told, Pictured)


class SkimmedRecord(Skim):
    npc: NpcId
    instance: int
    round: int
    entries: tuple[SkimmedEntry, ...]


class Dated(Skim):
    """The start of a batch."""

    tick: int


class SkimmedBatch(Dated):
    second: bool
    position: int
    inputs: list[SkimmedInput]
    records: list[SkimmedRecord]
    waves: list[list[int]] | None = None
    only: tuple[int, ...] | None = None


class SplitBatch(Dated):
    """A batch whose inputs and records can each be decoded alone."""

    second: bool
    position: int
    inputs: list[Raw]
    records: list[Raw]


class BatchInputs(Dated):
    second: bool
    position: int
    inputs: list[SkimmedInput]


class Signed(Skim):
    """The start of a record, or of a mind."""

    npc: NpcId


class BatchSigners(Dated):
    second: bool
    position: int
    inputs: Raw
    records: list[Signed]


class Bystander(Skim):
    """What other NPCs can see of a mind."""

    npc: NpcId
    instance: int
    born: int
    facts: Raw
    active: Raw
    commands: Raw
    failures: Raw
    inbox: Raw
    round: int
    last_command: Raw
    modes_entered: int
    queries: int
    trees: int
    machine: str
    last_failure: Raw
    last_reasoned: Raw
    squad: str
    holdings: tuple[Holding, ...]
    waits: dict[str, Wait]
    order: Raw
    suspended: Raw
    dormant: bool
    leaving: int | None

    def mind(self) -> Mind:
        return Mind(
            self.npc,
            self.instance,
            self.born,
            {},
            machine=self.machine,
            squad=self.squad,
            holdings=self.holdings,
            waits=self.waits,
            dormant=self.dormant,
            leaving=self.leaving,
        )
