"""A journal as users read it."""

from collections.abc import Iterable, Iterator
from os import PathLike
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import asdict

from retinue.journal.reader import Reader
from retinue.model.commands import NpcId
from retinue.model.effects import Effect
from retinue.model.expr import Compare, Expr
from retinue.model.reads import Read
from retinue.model.refs import fact_of, users_key
from retinue.model.steps import Pages
from retinue.model.tagged import untagged
from retinue.state.crowd import Batch
from retinue.state.entries.base import Entry
from retinue.state.entries.modes import Wrote
from retinue.state.entries.plans import Failed
from retinue.state.entries.steps import Finished, Issued
from retinue.state.mind import Reservation


class Decision(NamedTuple):
    """What one NPC decided in one round. `entries` say what happened, and `kind` names the most important."""

    position: int
    tick: int
    npc: NpcId
    round: int
    kind: str
    entries: list[Entry]

    def as_dict(self) -> dict[str, Any]:
        """The form that JSON can hold."""
        entries = [{"kind": entry.kind, "text": str(entry), **_plain(entry)} for entry in self.entries]
        return self._asdict() | {"entries": entries}


def _plain(value: Any) -> Any:
    value = untagged(value)
    if isinstance(value, Pages):
        return _plain(tuple(value))
    if isinstance(value, msgspec.Struct):
        return {name: _plain(item) for name, item in _members(value).items()}
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key) if isinstance(key, str) else repr(key): _plain(item) for key, item in value.items()}
    return msgspec.to_builtins(value)


def _members(value: Any) -> dict[str, Any]:
    """A ref goes by its fact and key, as a user's planner names it, and an expression goes by its words."""
    if isinstance(value, Compare):
        return {"text": str(value), "fact": fact_of(value.ref), "key": users_key(value.ref)} | _named(value, "op value")
    if isinstance(value, Expr):
        return {"text": str(value)}
    if isinstance(value, Failed):
        return asdict(value) | {"own": [(fact_of(ref), users_key(ref)) for ref in value.own]}
    if isinstance(value, Issued):
        return {name: item for name, item in asdict(value).items() if name != "expected"}
    if isinstance(value, Finished):
        return _named(value, "mode index")
    if isinstance(value, Reservation):
        place = {"key": value.spot[2]} | _named(value, "field amount step capacity")
        return {"text": str(value)} | _named(value, "scope source") | place
    if isinstance(value, Read):
        return {"text": str(value.question)} | _named(value, "fact key op operand version")
    if isinstance(value, Effect):
        return {"text": str(value)} | _named(value, "fact key op value other other_key formula expected")
    return _named(value, "fact key value") if isinstance(value, Wrote) else asdict(value)


def _named(value: object, names: str) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names.split()}


def decisions_in(batches: Iterable[Batch], npc: NpcId | None = None) -> Iterator[Decision]:
    for batch in batches:
        for position, record in enumerate(batch.records, batch.position + 1):
            if npc is None or record.npc == npc:
                yield Decision(position, batch.tick, record.npc, record.round, record.kind, record.spelt_out())


class Description(NamedTuple):
    """A journal's game, its seed, and the world that was last stored with it, if any."""

    game: str
    seed: int
    game_state: bytes | None


def describe(file: str | PathLike[str]) -> Description | None:
    """Which game a journal file holds, or None if it is empty."""
    with Reader.open(file) as reader:
        start = reader.checkpoint(latest=False)
        return start and Description(start[0].game, start[0].seed, reader.game_state())


def read_log(file: str | PathLike[str], npc: NpcId | None = None) -> Iterator[Decision]:
    """The decisions that a journal file still holds, in order. A game may be writing to it."""
    with Reader.open(file) as reader:
        yield from decisions_in(reader.batches(), npc)
