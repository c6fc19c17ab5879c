"""The close-up of one NPC: all that the page says of it from tick to tick, and the list of what it decided."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from retinue.deciding.why import Explainer
from retinue.inspector import partial
from retinue.inspector.archive import Archive, mentions
from retinue.inspector.history import Roll
from retinue.inspector.names import (
    claim_subject,
    npc_name,
    owner_in_words,
    table_subject,
    thing_subject,
    value_in_words,
)
from retinue.inspector.plans import plan_view, reasons_view, times_view
from retinue.inspector.playback import Playback, Played
from retinue.inspector.teams import teams_view
from retinue.inspector.tracks import Track, between, extend, onward
from retinue.model.commands import NpcId, Outcome
from retinue.model.refs import fact_of
from retinue.model.tables.table_view import TableView
from retinue.model.values import Value, call_label
from retinue.state.entries import Record, claims, modes, orders, plans, steps, teams
from retinue.state.entries.base import Entry
from retinue.state.inputs import Opened
from retinue.state.mind import Avoidance, Mind, Phase
from retinue.state.store import scope_for

_BYTES_AT_ONCE = 40_000_000
_GROUPS: dict[str, tuple[type[Entry], ...]] = {
    "modes": (
        *(modes.Entered, modes.Exited, modes.Arrived, modes.Departed, modes.Outdated),
        *(orders.Ordered, orders.Dismissed, orders.Suspended, orders.Resumed, orders.Recoded),
    ),
    "commands": (steps.Issued, steps.Cancelled, steps.Withdrawn, steps.Spared, steps.Abandoned),
    "plans": (plans.Adopted, plans.Discarded, plans.Reconsidered, plans.Upheld, plans.Dropped, claims.Retargeted),
    "failures": (plans.Failed, modes.Faulted),
    "teams": (teams.Invited, teams.Cast, teams.Readied, teams.Begun, teams.Played, teams.Disbanded, teams.Left),
    "claims": (claims.Claimed, claims.Released, claims.Unleased, claims.Queued, claims.Served, claims.Blocked),
}
_ENDS_A_STEP = (modes.Exited, plans.Dropped, plans.Failed, plans.Replaced, plans.Satisfied, orders.Suspended)


def touched_by(played: Played, playback: Playback) -> Callable[[Mind], bool]:
    """Whether a batch may have changed a mind that is in focus."""
    crowd, only = playback.crowd, played.batch.only
    if any(type(item) is Opened for item in played.inputs) or (crowd.named_turns and only is None):
        return lambda _: True
    instances = {getattr(item, "instance", 0) for item in (*played.inputs, *played.records)}.union(only or ())
    return lambda mind: mind.instance in instances


class CloseUp:
    """`look` is called after every batch. Facts are followed from the start, and the rest from the tick `start`."""

    def __init__(self, npc: NpcId, playback: Playback, start: int, roll: Roll) -> None:
        self.npc, self.start = npc, start
        self._playback, self._roll = playback, roll
        self._began = playback.crowd.tick
        self._tracks: dict[str, Track] = defaultdict(list)
        self._facts: dict[str, Track] = defaultdict(list)
        self._values: dict[str, Value] = {}
        self._explainer: tuple[Mind, str, Explainer] | None = None
        self._has_roles = False
        self._surroundings: object = None
        self._reasoned: object = ()
        self._is_told = False
        """Whether the tracks have all that has changed."""
        self.look(lambda _: True)

    def look(self, is_touched: Callable[[Mind], bool]) -> None:
        tick, mind = self._playback.crowd.tick, self._playback.mind_of(self.npc)
        if mind is None or mind.gone:
            self._note_absence(tick)
            return
        explainer = self._explainer_of(mind)
        shared = self._playback.shared().view(mind, self._playback.declared(mind.machine), latest=False)
        plain = {name: value for name, value in shared.items() if type(value) is not TableView}
        crews = self._playback.teams()[1] if self._has_roles else None
        surroundings = (
            plain,
            (explainer.queues(), len(explainer.avoided()), crews),
            _tables_read(explainer, shared, tick),
        )
        if is_touched(mind) or mind.drifts or surroundings != self._surroundings:
            self._note_facts(tick, self._playback.crowd.facts_of(mind) | plain | self._taken_in_order(mind, plain))
            self._is_told = False
        if not self._is_told and tick >= self.start:
            self._tell(tick, mind, explainer)
            surroundings = (*surroundings[:2], _tables_read(explainer, shared, tick))
        self._surroundings = surroundings

    def skip_to(self, start: int) -> None:
        """Forget what came before that tick."""
        self.start = start
        for track in (*self._tracks.values(), *self._facts.values()):
            track[:] = onward(track, start, margin=1)

    def chapter(self, start: int, end: int) -> dict[str, Any]:
        return {
            "npc": npc_name(self.npc),
            "tracks": {name: between(track, start, end) for name, track in self._tracks.items()},
            "facts": {name: between(track, start, end, margin=1) for name, track in self._facts.items()},
            "factsFrom": self._began,
        }

    def _explainer_of(self, mind: Mind) -> Explainer:
        if self._explainer is None or self._explainer[0] is not mind or self._explainer[1] != mind.machine:
            self._explainer = mind, mind.machine, Explainer(self._playback.crowd, self._playback.shared(), mind)
            self._has_roles = any(mode.roles for mode in self._playback.crowd.outlines[mind.machine].modes)
        return self._explainer[2]

    def _taken_in_order(self, mind: Mind, shared: dict[str, Value]) -> dict[str, Value]:
        """The order in which a resource's places were taken means nothing, and is not stored."""
        resources = (fact.name for fact in self._playback.declared(mind.machine) if fact.places)
        return {name: dict.fromkeys(sorted(shared[name], key=repr), True) for name in resources}

    def _note_absence(self, tick: int) -> None:
        if self._explainer is not None:
            self._note_facts(tick, {})
            self._explainer, self._surroundings, self._is_told = None, None, False
        if not self._is_told and tick >= self.start:
            self._note(tick, present=False, why=[self._roll.absence(self.npc, tick)])

    def _note_facts(self, tick: int, values: dict[str, Value]) -> None:
        for name in self._values.keys() - values.keys():
            extend(self._facts[name], tick, None)
        for name, value in values.items():
            if name not in self._values or self._values[name] is not value:
                extend(self._facts[name], tick, value_in_words(value))
        self._values = values

    def _tell(self, tick: int, mind: Mind, explainer: Explainer) -> None:
        outline = self._playback.crowd.outlines[mind.machine]
        modes = outline.modes
        sat_out = tick - self._playback.crowd.clock_of(mind)
        outlines = {mode.path: mode for mode in modes}
        working = {path: active for path, active in mind.active.items() if active.phase is not Phase.READY}
        self._note(
            tick,
            present=True,
            why=explainer.lines(),
            modes=list(mind.active),
            plans=[plan_view(path, active, explainer) for path, active in working.items()],
            steps=[active.index for active in working.values()],
            times=[
                times_view(outlines.get(path), active, explainer.facts, sat_out) for path, active in working.items()
            ],
            avoided=[self._avoidance_view(avoidance, mind) for avoidance in explainer.avoided()],
            teams=list(teams_view(mind, outline, self._playback.teams()[0])) if mind.seats else [],
            links=list(self._links(mind)),
        )
        if not self._tracks["outline"] or self._tracks["outline"][-1][1] != mind.machine:
            self._note(tick, outline=mind.machine, machine=[(mode.path, ", ".join(mode.description)) for mode in modes])
        if mind.last_reasoned is not self._reasoned:
            self._reasoned = mind.last_reasoned
            self._note(tick, reasons=mind.last_reasoned and reasons_view(*mind.last_reasoned))

    def _avoidance_view(self, avoidance: Avoidance, mind: Mind) -> dict[str, Any]:
        crowd = self._playback.crowd
        scopes = {fact.name: scope_for(fact.shared, mind) for fact in crowd.outlines[mind.machine].shared}
        things = [
            thing_subject(table, thing, owner_in_words(scopes[table], crowd.minds))
            for table, thing in avoidance.things
            if table in scopes
        ]
        return {"call": call_label(*avoidance.call), "mode": avoidance.mode, "things": things, "until": avoidance.until}

    def _links(self, mind: Mind) -> Iterator[tuple[str, str]]:
        """What it has to do with, each after the relation."""
        crowd = self._playback.crowd
        if mind.squad:
            yield "Squad", f"squad:{mind.squad}"
        yield from dict.fromkeys(("Holds", claim_subject(claim, crowd.minds)) for claim in mind.claims())
        yield from dict.fromkeys(("In line for", claim_subject(request, crowd.minds)) for request in mind.requests())
        for fact in crowd.outlines[mind.machine].shared:
            if fact.layout is not None:
                yield (
                    "Its tables",
                    table_subject(fact.name, owner_in_words(scope_for(fact.shared, mind), crowd.minds)),
                )

    def _note(self, tick: int, **values: object) -> None:
        self._is_told = True
        for name, value in values.items():
            extend(self._tracks[name], tick, value)


def _tables_read(explainer: Explainer, shared: dict[str, Value], tick: int) -> list[object]:
    """The versions of the tables on which the last explanation rests. In a memory, things age with each tick."""
    read = (shared.get(fact_of(ref)) for ref in explainer.facts.seen)
    return [(view, view.table.layout.forget_after and tick) for view in read if type(view) is TableView]


class Change(NamedTuple):
    """A change of mode, a command or any other entry, with its cause."""

    tick: int
    group: str
    text: str
    cause: str
    """Empty where the text has it."""


def changes_after(archive: Archive, npc: NpcId, after: int) -> tuple[list[Change], int]:
    """From the next stretch of the journal, with the serial at which that ends."""
    changes, size, serial, shelves = list[Change](), 0, after, archive.shelves()
    for serial, body in archive.batches(after):  # noqa: B007
        if mentions(body, npc):
            batch = archive.decode(body, partial.BatchNpcs)
            for at in [at for at, record in enumerate(batch.records) if record.npc == npc]:
                record = archive.decode(archive.decode(body, partial.SplitBatch).records[at], Record)
                shelves.restore(records=[record])
                changes += changes_in(batch.tick, record)
        if (size := size + len(body)) > _BYTES_AT_ONCE:
            break
    return changes, serial


def changes_in(tick: int, record: Record) -> Iterator[Change]:
    for at, entry in enumerate(entries := record.spelt_out()):
        before, after = entries[:at], entries[at + 1 :]
        match entry:
            case steps.Issued():
                text = f"commands {call_label(entry.name, entry.args)}"
                yield Change(tick, "commands", text, _why_issued(entry, before, after))
            case steps.Cancelled():
                text = f"cancels {call_label(entry.name, entry.args)}"
                yield Change(tick, "commands", text, _why_cancelled(before, after))
            case steps.Closed(outcome=Outcome.FAILED):
                yield Change(tick, "failures", str(entry), "")
            case plans.Upheld() if any(isinstance(other, steps.Finished) for other in entries):
                yield Change(tick, "details", str(entry), "")  # after a step of its own, as is routine
            case _:
                group = next((group for group, kinds in _GROUPS.items() if isinstance(entry, kinds)), "details")
                yield Change(tick, group, str(entry), "")


def _why_issued(issued: steps.Issued, before: Sequence[Entry], after: Sequence[Entry]) -> str:
    follows = (entry for entry in after if isinstance(entry, steps.Started | steps.Repeated))
    start = next((entry for entry in follows if entry.command == issued.command), None)
    if start is None:
        return f"a hook of {issued.mode} gave it" if issued.mode else "an exit hook gave it"
    if isinstance(start, steps.Repeated):
        return "the step's effect does not hold yet"
    for entry in reversed(before):
        if isinstance(entry, steps.Finished) and entry.mode == issued.mode:
            return f"step {entry.index + 2} of its plan for {issued.mode}"
        if isinstance(entry, plans.Adopted) and entry.mode == issued.mode:
            number = entry.start + 1 if isinstance(entry, plans.Replaced) else 1
            return f"step {number} of its new plan for {issued.mode}"
    return f"a step of its plan for {issued.mode}"


def _why_cancelled(before: Sequence[Entry], after: Sequence[Entry]) -> str:
    """A cancel is mostly written just before its cause."""
    causes = (str(entry) for entry in (*after, *reversed(before)) if isinstance(entry, _ENDS_A_STEP))
    return next(causes, "it is no longer wanted")
