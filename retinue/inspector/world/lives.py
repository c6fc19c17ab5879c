"""Following one NPC through the survey: its modes, commands, squad and claims, as stints and findings."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from retinue.inspector import partial
from retinue.inspector.names import claim_subject, npc_name, npc_subject, owner_in_words, table_subject
from retinue.inspector.world.findings import STUCK_TICKS, Delay, Findings
from retinue.inspector.world.inventory import Inventory
from retinue.inspector.world.stints import Stint, Stints
from retinue.model.expr import Search
from retinue.state.entries.modes import Entered, Exited, Faulted
from retinue.state.entries.plans import Verdict
from retinue.state.entries.steps import Abandoned, Closed, Unreported, Withdrawn
from retinue.state.mind import Mind, Phase, Reservation

_A_PLAN = "a plan"
_TROUBLE = frozenset({Faulted, Abandoned, Unreported, partial.Failed, partial.Discarded})


class Books(NamedTuple):
    """Where every life is written down."""

    stints: Stints
    findings: Findings
    inventory: Inventory


class _Claim(NamedTuple):
    """A place or a thing that an NPC holds, or with `since`, waits for."""

    what: Reservation
    mode: str
    since: int | None = None


class Life:
    """One instance of an NPC."""

    __slots__ = ("_asked", "_books", "_claims", "_commands", "_modes", "_squad", "_who", "name")

    def __init__(self, mind: Mind, books: Books) -> None:
        """It takes up the modes and commands that the mind has."""
        self.name, self._who, self._books = npc_name(mind.npc), npc_subject(mind.npc), books
        self._modes: dict[str, Stint] = {}
        self._commands: dict[str, tuple[str, Stint]] = {}
        self._claims: dict[_Claim, tuple[str, Stint]] = {}
        self._squad: tuple[str, Stint] | None = None
        self._asked = {path: a.query.tick for path, a in mind.active.items() if a.query and a.phase is Phase.PLANNING}
        for path, active in mind.active.items():
            self._enter(path, active.since)
        for command, given in mind.commands.items():
            self._issue(command, given.name, given.issued or None)

    def innermost(self) -> tuple[str, ...]:
        """Its modes that have none inside them. Parallel regions have one each."""
        return _innermost(tuple(self._modes))

    def take(self, entries: tuple[Any, ...], mind: Mind | None, tick: int) -> None:
        """One record. `mind` is as the batch has left it."""
        for entry in entries:
            kind = type(entry)
            if kind is partial.Issued:
                self._issue(entry.command, entry.name, tick)
            elif kind is Closed or kind is Withdrawn:
                self._close(entry.command, tick)
            elif kind is partial.Queried:
                if entry.mode in self._modes and entry.question is None:
                    self._asked[entry.mode] = tick
            elif kind is Entered:
                self._enter(entry.mode, tick)
            elif kind is Exited:
                self._modes.pop(entry.mode).end = tick
                self._stop_asking(entry.mode, tick)
            elif kind in partial.ANSWERS:
                self._stop_asking(entry.mode, tick)
            elif kind in _TROUBLE:
                self._take_trouble(entry, mind, tick)

    def follow_squad(self, squad: str, tick: int | None) -> None:
        if self._squad is not None and self._squad[0] != squad:
            self._squad[1].end, self._squad = tick, None
        if self._squad is None and squad:
            self._squad = squad, self._books.stints.begin(f"squad:{squad}", Stint(self._who, "member", tick))

    def follow_claims(self, mind: Mind, minds: Mapping[int, Mind], tick: int | None) -> None:
        """`tick` is None for those that it had when the survey began."""
        now = dict.fromkeys(_claims_of(mind)) if mind.holdings or mind.waits else {}
        for claim in [claim for claim in self._claims if claim not in now]:
            self._let_go(claim, tick or 0)
        for claim in now:
            if claim not in self._claims:
                subject, stint = self._stint_for(claim, minds, tick)
                self._claims[claim] = subject, self._books.stints.begin(subject, stint)

    def end(self, tick: int) -> None:
        self.follow_squad("", tick)
        for claim in list(self._claims):
            self._let_go(claim, tick)
        for stint in (*self._modes.values(), *(stint for _, stint in self._commands.values())):
            stint.end = tick
        self._modes = {}

    def open_delays(self, first: int, now: int) -> Iterator[Delay]:
        for name, stint in self._commands.values():
            if now - (stint.start or first) >= STUCK_TICKS:
                yield Delay(self.name, name, stint.start or first, now)
        yield from (Delay(self.name, _A_PLAN, since, now) for since in self._asked.values())

    def open_queues(self, now: int) -> Iterator[Delay]:
        return (self._queue(claim, now + 1) for claim in self._claims if claim.since is not None)

    def _enter(self, path: str, tick: int) -> None:
        self._modes[path] = self._books.stints.begin(f"mode:{path}", Stint(self._who, "in", tick))

    def _issue(self, command: str, name: str, tick: int | None) -> None:
        self._commands[command] = name, self._books.stints.begin(f"action:{name}", Stint(self._who, "does", tick))

    def _close(self, command: str, tick: int) -> None:
        if command in self._commands:
            name, stint = self._commands.pop(command)
            stint.end = tick
            if stint.start is not None:
                self._books.findings.note_delay(self.name, name, stint.start, tick)

    def _stop_asking(self, mode: str, tick: int) -> None:
        if (since := self._asked.pop(mode, None)) is not None:
            self._books.findings.note_delay(self.name, _A_PLAN, since, tick)

    def _take_trouble(self, entry: Any, mind: Mind | None, tick: int) -> None:
        findings = self._books.findings
        match entry:
            case Faulted():
                findings.tally("error", self.name, tick, str(entry))
            case Abandoned():
                self._close(entry.command, tick)
                words = "does not report" if type(entry) is Unreported else "never closed the cancelled"
                findings.note("stuck", self.name, tick, f"the game {words} {entry.name}", STUCK_TICKS)
            case partial.Failed() | partial.Discarded(verdict=Verdict.STALE):
                self._stop_asking(entry.mode, tick)
                if mind is not None and entry.mode not in mind.waits:  # in line, it is as it should be to have no plan
                    findings.note_lost_plan(self.name, tick, entry.reason)
                    if type(entry) is partial.Failed and entry.shut_until is not None:
                        findings.tally("spent", self.name, tick, f"gave up {entry.mode}: {entry.reason}")

    def _stint_for(self, claim: _Claim, minds: Mapping[int, Mind], tick: int | None) -> tuple[str, Stint]:
        what, mode, since = claim
        if isinstance(what.ref, Search):
            table = table_subject(what.source, owner_in_words(what.scope, minds))
            wanted = self._books.inventory.kind_wanted(table, what.ref)
            return table, Stint(self._who, "waits", since, None, f"{what}, for {mode}", wanted)
        part = f"{what.amount:g} of its {what.field}, " if what.field else ""
        stint = Stint(self._who, "holds", tick) if since is None else Stint(self._who, "waits", since)
        stint.note = f"{part}for {mode}"
        return claim_subject(what, minds), stint

    def _let_go(self, claim: _Claim, tick: int) -> None:
        if claim.since is not None:
            self._books.findings.note_queue(self._queue(claim, tick))
        self._claims.pop(claim)[1].end = tick

    def _queue(self, claim: _Claim, until: int) -> Delay:
        subject, stint = self._claims[claim]
        what = stint.wanted or claim.what.source
        return Delay(self.name, what, claim.since or 0, until, subject)


@lru_cache(4096)
def _innermost(paths: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted({*paths} - {path.rpartition("/")[0] for path in paths}))


def _claims_of(mind: Mind) -> Iterator[_Claim]:
    for holding in mind.holdings:
        yield from (_Claim(claim, holding.mode) for claim in holding.claims)
    for mode, wait in mind.waits.items():
        yield from (_Claim(request, mode, wait.since) for request in wait.requests)
