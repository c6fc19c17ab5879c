"""One pass over a journal, for all that concerns the whole crowd. It can stop after any batch, and go on later."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

from retinue.inspector import partial
from retinue.inspector.archive import Archive
from retinue.inspector.endings import Endings
from retinue.inspector.findings import SLOW_SECONDS, STUCK_TICKS, Delay, Findings, Ranking, summary_of
from retinue.inspector.inventory import Inventory
from retinue.inspector.names import claim_subject, innermost, npc_name, npc_subject, owner_in_words, table_subject
from retinue.inspector.playback import Playback, Played
from retinue.inspector.tracks import IntervalIndex, Role, TickInterval, Track, extend, onward
from retinue.journal.reader import Mark
from retinue.model.expr import Search
from retinue.state.crowd import Crowd
from retinue.state.entries.modes import Entered, Exited, Faulted
from retinue.state.entries.plans import Verdict
from retinue.state.entries.steps import Abandoned, Closed, Finished, Unreported, Withdrawn
from retinue.state.inputs import Joined, Loaded, Reloaded, Spawned, Stalled
from retinue.state.mind import Mind, Phase, Reservation
from retinue.state.reservations import Reservations
from retinue.trees.progress import Stall

_A_PLAN = "a plan"
_TROUBLE = frozenset({Faulted, Abandoned, Unreported, partial.Failed, partial.Discarded})


class _ModeClaim(NamedTuple):
    """A reservation that a mode holds, or with `since`, a request for which it waits."""

    reservation: Reservation
    mode: str
    since: int | None = None
    is_kept: bool = False
    """Whether it is the room that is kept for a request."""


class Life:
    """One instance of an NPC: its modes, commands, squad and claims, as intervals and findings."""

    __slots__ = ("_asked", "_claims", "_commands", "_endings", "_squad", "_survey", "_who", "modes", "name")

    def __init__(self, mind: Mind, survey: "Survey") -> None:
        """It takes up the modes and commands that the mind has."""
        self.name, self._who, self._survey = npc_name(mind.npc), npc_subject(mind.npc), survey
        self.modes: dict[str, TickInterval] = {}
        self._commands: dict[str, TickInterval] = {}
        self._claims: dict[_ModeClaim, tuple[str, TickInterval]] = {}
        self._endings = Endings()
        self._squad: tuple[str, TickInterval] | None = None
        self._asked = {path: a.query.tick for path, a in mind.active.items() if a.query and a.phase is Phase.PLANNING}
        for path, active in mind.active.items():
            self._enter(path, active.since)
        for command, given in mind.commands.items():
            self._issue(command, given.name, given.issued or None)

    def take(self, entries: tuple[Any, ...], mind: Mind | None, tick: int) -> bool:
        """One record. `mind` is as the batch has left it. Returns whether its modes have changed."""
        has_moved = False
        if self._claims:
            held = [claim[:2] for claim in self._claims if claim.since is None and not claim.is_kept]
            self._endings.take(entries, held)
        for entry in entries:
            kind = type(entry)
            if kind is partial.Issued or kind is partial.IssuedInRole:
                self._issue(entry.command, entry.name, tick)
            elif kind is Closed or kind is Withdrawn or (kind is Finished and entry.command):
                self._close(entry.command, tick)
            elif kind is partial.Queried:
                if entry.mode in self.modes and entry.question is None:
                    self._asked[entry.mode] = tick
            elif kind is Entered:
                self._enter(entry.mode, tick)
                has_moved = True
            elif kind is Exited:
                self.modes.pop(entry.mode).end = tick
                self._stop_asking(entry.mode, tick)
                has_moved = True
            elif kind in partial.ANSWERS:
                self._stop_asking(entry.mode, tick)
            elif kind in _TROUBLE:
                self._take_trouble(entry, mind, tick)
        return has_moved

    def follow_squad(self, squad: str, tick: int | None) -> None:
        if self._squad is not None and self._squad[0] != squad:
            self._squad[1].end, self._squad = tick, None
        if self._squad is None and squad:
            self._squad = squad, self._survey.intervals.begin(f"squad:{squad}", TickInterval(self._who, "member", tick))

    def follow_claims(self, mind: Mind, crowd: Crowd, tick: int | None) -> None:
        """`tick` is None for those that it had when the survey began."""
        now = dict.fromkeys(_claims_of(mind, crowd.reservations)) if mind.holdings or mind.waits else {}
        for claim in [claim for claim in self._claims if claim not in now]:
            self._let_go(claim, tick or 0)
        for claim in now:
            if claim not in self._claims:
                subject, interval = self._interval_for(claim, crowd.minds, tick)
                self._claims[claim] = subject, self._survey.intervals.begin(subject, interval)

    def end(self, tick: int) -> None:
        self.follow_squad("", tick)
        for claim in list(self._claims):
            self._let_go(claim, tick)
        for interval in (*self.modes.values(), *self._commands.values()):
            interval.end = tick

    def note_stall(self, stall: Stall | None, tick: int) -> None:
        """One from just before the first tick may well have lasted into it."""
        if stall is not None:
            self._survey.findings.note("stuck", self.name, max(tick, self._survey.first_tick), str(stall), stall.ticks)

    def open_delays(self, now: int) -> Iterator[Delay]:
        return (Delay(self.name, _A_PLAN, since, now) for since in self._asked.values())

    def open_queues(self, now: int) -> Iterator[Delay]:
        return (self._queue(claim, now + 1) for claim in self._claims if claim.since is not None)

    def _enter(self, path: str, tick: int) -> None:
        self.modes[path] = self._survey.intervals.begin(f"mode:{path}", TickInterval(self._who, "in", tick))

    def _issue(self, command: str, name: str, tick: int | None) -> None:
        self._commands[command] = self._survey.intervals.begin(f"action:{name}", TickInterval(self._who, "does", tick))

    def _close(self, command: str, tick: int) -> None:
        if command in self._commands:
            self._commands.pop(command).end = tick

    def _stop_asking(self, mode: str, tick: int) -> None:
        if (since := self._asked.pop(mode, None)) is not None:
            self._survey.findings.note_delay(Delay(self.name, _A_PLAN, since, tick))

    def _take_trouble(self, entry: Any, mind: Mind | None, tick: int) -> None:
        findings = self._survey.findings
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

    def _interval_for(self, claim: _ModeClaim, minds: Mapping[int, Mind], tick: int | None) -> tuple[str, TickInterval]:
        reservation, mode, since, is_kept = claim
        if isinstance(reservation.ref, Search):
            table = table_subject(reservation.source, owner_in_words(reservation.scope, minds))
            requested = self._survey.inventory.kind_requested(table, reservation.ref)
            return table, TickInterval(self._who, "waits", since, None, f"{reservation}, for {mode}", requested)
        part = f"{reservation.amount:g} of its {reservation.field}, " if reservation.field else ""
        role: Role = "kept" if is_kept else "holds" if since is None else "waits"
        interval = TickInterval(self._who, role, tick if since is None else since, None, f"{part}for {mode}")
        return claim_subject(reservation, minds), interval

    def _let_go(self, claim: _ModeClaim, tick: int) -> None:
        if claim.since is not None:
            self._survey.findings.note_queue(self._queue(claim, tick))
        interval, reservation = self._claims.pop(claim)[1], claim.reservation
        interval.end = tick
        if interval.role == "holds":
            row = self._survey.playback.crowd.store.row(reservation.spot[:2], reservation.thing)
            interval.ending = self._endings.of(reservation, is_gone=row is None and not reservation.capacity)

    def _queue(self, claim: _ModeClaim, until: int) -> Delay:
        subject, interval = self._claims[claim]
        what = interval.requested or claim.reservation.source
        return Delay(self.name, what, claim.since or 0, until, subject)


def _claims_of(mind: Mind, reservations: Reservations) -> Iterator[_ModeClaim]:
    for holding in mind.holdings:
        yield from (_ModeClaim(claim, holding.mode) for claim in holding.claims)
    for mode, wait in mind.waits.items():
        for request in wait.requests:
            yield _ModeClaim(request, mode, wait.since)
            if mind.instance in reservations.in_front_at(request.spot)[1]:
                yield _ModeClaim(request, mode, is_kept=True)


class Survey:
    def __init__(self, archive: Archive, start: Mark, first_tick: int) -> None:
        """Nothing before `first_tick` is a finding."""
        self.first_tick = first_tick
        self.playback = Playback(archive, start)
        self.intervals = IntervalIndex()
        self.inventory = Inventory(self.intervals)
        self.timelines: dict[str, Track] = defaultdict(list)
        """By NPC: its innermost modes, or None once it has gone."""
        self.moments: Counter[str] = Counter()
        """By NPC: how often it decided or observed something."""
        self.reports = 0
        """How many moments any NPC may have besides, through reports in bulk and rates."""
        self._reloads: list[int] = []
        self.findings = Findings(first_tick)
        self._lives: dict[int, Life] = {}
        self.inventory.follow(self.playback.crowd, is_first=True)
        for mind in archive.decode(archive.checkpoint(start)["minds"], dict[int, Mind]).values():
            self._meet(mind, None)

    @property
    def tick(self) -> int:
        """The last that has been read."""
        return self.playback.crowd.tick

    def until(self, tick: int | None) -> Iterator[None]:
        """It yields after each batch."""
        for played in self.playback.until(tick, partial.BatchDoings):
            self._take(played)
            yield

    def ranked_findings(self) -> Ranking:
        delays = (delay for life in self._awake() for delay in life.open_delays(self.tick))
        return self.findings.ranked(delays, self._open_queues())

    def all_findings(self, kind: str, ranked: Ranking) -> list[dict[str, Any]]:
        """With a line for every NPC."""
        found = self.findings.waits(self._open_queues()) if kind == "shortage" else ranked.get(kind, [])
        return [finding._asdict() for finding in found]

    def _awake(self) -> Iterator[Life]:
        return (life for instance, life in self._lives.items() if not self.playback.crowd.minds[instance].dormant)

    def _open_queues(self) -> Iterator[Delay]:
        return (delay for life in self._awake() for delay in life.open_queues(self.tick))

    def overview(self, ranked: Ranking) -> dict[str, Any]:
        crowd = self.playback.crowd
        return {
            "title": f"{crowd.game.removeprefix('scenario ') or 'a game'}, seed {crowd.seed}",
            "read": self.tick,
            "findings": summary_of(ranked),
            "reloads": self._reloads,
            "modes": [subject.partition(":")[2] for subject in self.intervals.of if subject.startswith("mode:")],
            "npcs": len(self.timelines),
            "declared": list(self._declared()),
        }

    def busiest(self, among_present: bool) -> str | None:
        """The NPC that has changed its mode most often."""
        present = [life.name for life in self._lives.values()] if among_present else []
        npcs = present or self.timelines
        return max(npcs, key=lambda npc: (len(self.timelines[npc]), self.moments[npc]), default=None)

    def subjects(self) -> Iterator[str]:
        """All that a search can find."""
        outlines = self.playback.crowd.outlines.values()
        modes = dict.fromkeys(f"mode:{mode.path}" for outline in outlines for mode in outline.modes)
        yield from (f"npc:{npc}" for npc in self.timelines)
        yield from self.intervals.of
        yield from (subject for subject in chain(modes, self.inventory.things) if subject not in self.intervals.of)
        for declared in self._declared():
            parts = f"{declared}[", f"{declared} of "
            if declared not in self.intervals.of and not any(used.startswith(parts) for used in self.intervals.of):
                yield declared

    def _declared(self) -> dict[str, None]:
        """The resources and tables that the machines know, used or not, as subjects with no key and no owner."""
        shared = (fact for outline in self.playback.crowd.outlines.values() for fact in outline.shared)
        return dict.fromkeys(
            table_subject(fact.name, "") if fact.layout else f"thing:{fact.name.removesuffix('_taken')}"
            for fact in shared
            if fact.layout or fact.places
        )

    def forget_before(self, tick: int) -> None:
        """What the journal has dropped is dropped here too."""
        self.first_tick = tick
        self._reloads = [reload for reload in self._reloads if reload >= tick]
        for part in (self.intervals, self.inventory, self.findings):
            part.forget_before(tick)
        for npc, timeline in list(self.timelines.items()):
            timeline[:] = onward(timeline, tick)
            if timeline[-1][1] is None and timeline[-1][0] < tick:
                del self.timelines[npc], self.moments[npc]

    def _take(self, played: Played) -> None:
        crowd, lives, tick = self.playback.crowd, self._lives, played.batch.tick
        for item in played.inputs:
            if type(item) is Loaded:
                self._meet(item.mind(), tick)
            elif type(item) is Spawned and item.instance not in lives:
                self._meet(Mind(item.npc, item.instance, tick, {}), tick)
            elif type(item) is Joined:
                lives[item.instance].follow_squad(item.squad, tick)
            elif type(item) is Stalled:
                lives[item.instance].note_stall(item.stall, tick)
            elif type(item) is Reloaded:
                self._reloads.append(tick)
        self._take_news(played.batch.inputs, tick)
        self.reports += max([len(outline.rates) for outline in crowd.outlines.values()], default=0)
        for record in played.batch.records:
            life = lives[record.instance]
            has_moved = life.take(record.entries, crowd.minds.get(record.instance), tick)
            self.moments[life.name] += 1
            if has_moved and crowd.instances.get(record.npc, record.instance) == record.instance:  # not its namesake's
                extend(self.timelines[life.name], tick, innermost(tuple(life.modes)))
        concerned = [crowd.minds[at] for at in sorted(crowd.reservations.concerned) if at in crowd.minds]
        crowd.reservations.concerned.clear()
        for mind in (*played.changed, *concerned):
            lives[mind.instance].follow_claims(mind, crowd, tick)
        for instance, mind in {mind.instance: mind for mind in played.changed if mind.gone}.items():
            (life := lives.pop(instance)).end(tick)
            if mind.npc not in crowd.instances:
                extend(self.timelines[life.name], tick, None)
        self.inventory.follow(crowd)

    def _take_news(self, inputs: list[Any], tick: int) -> None:
        news: Any
        for item in inputs:
            if type(item) is partial.Observed:
                self.moments[self._lives[item.instance].name] += 1
            elif type(item) is partial.Reported:
                self.reports += 1
            elif type(item) is partial.ToldNews and getattr(news := item.news, "seconds", 0) >= SLOW_SECONDS:
                text = f"{news.seconds * 1e3:,.0f} ms to plan for {news.mode}"
                self.findings.note("slow", self._lives[item.instance].name, tick, text, news.seconds)

    def _meet(self, mind: Mind, tick: int | None) -> None:
        """`tick` is None for one that was there when the survey began."""
        life = self._lives[mind.instance] = Life(mind, self)
        for work in (work for active in mind.active.values() for work in active.under_way):
            life.note_stall(work.stall, self.tick)
        life.follow_squad(mind.squad, tick)
        life.follow_claims(mind, self.playback.crowd, tick)
        extend(self.timelines[life.name], self.tick, innermost(tuple(life.modes)))
