"""One pass over a journal, for all that concerns the whole crowd. It can stop after any batch, and go on later."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

from retinue.inspector import partial
from retinue.inspector.reading.archive import Archive
from retinue.inspector.reading.playback import Playback, Played
from retinue.inspector.tracks import Track, extend, onward
from retinue.inspector.world.findings import SLOW_SECONDS, Finding, Findings, summary_of
from retinue.inspector.world.inventory import Inventory
from retinue.inspector.world.lives import Books, Life
from retinue.inspector.world.stints import Stints
from retinue.journal.reader import Mark
from retinue.state.inputs import Joined, Loaded, Reloaded, Spawned
from retinue.state.mind import Mind


class Survey:
    def __init__(self, archive: Archive, start: Mark, first_tick: int) -> None:
        """Nothing before `first_tick` is a finding."""
        self.first_tick = first_tick
        self.playback = Playback(archive, start)
        self.stints = Stints()
        self.inventory = Inventory(self.stints)
        self.timelines: dict[str, Track] = defaultdict(list)
        """By NPC: its innermost modes, or None once it has gone."""
        self.moments: Counter[str] = Counter()
        """By NPC: how often it decided or observed something."""
        self._reloads: list[int] = []
        self._findings = Findings(first_tick)
        self._books = Books(self.stints, self._findings, self.inventory)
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
        for played in self.playback.until(tick):
            self._take(played)
            yield

    def findings(self) -> dict[str, list[Finding]]:
        minds = self.playback.crowd.minds
        awake = [life for instance, life in self._lives.items() if not minds[instance].dormant]
        delays = (delay for life in awake for delay in life.open_delays(self.first_tick, self.tick))
        return self._findings.ranked(delays, (delay for life in awake for delay in life.open_queues(self.tick)))

    def overview(self) -> dict[str, Any]:
        crowd = self.playback.crowd
        return {
            "title": f"{crowd.game.removeprefix('scenario ') or 'a game'}, seed {crowd.seed}",
            "read": self.tick,
            "findings": summary_of(self.findings()),
            "reloads": self._reloads,
            "modes": [subject.partition(":")[2] for subject in self.stints.of if subject.startswith("mode:")],
            "npcs": len(self.timelines),
        }

    def busiest(self, among_present: bool) -> str | None:
        """The NPC that has changed its mode most often."""
        present = [life.name for life in self._lives.values()] if among_present else []
        return max(
            present or self.timelines, key=lambda npc: (len(self.timelines[npc]), self.moments[npc]), default=None
        )

    def subjects(self) -> Iterator[str]:
        """All that a search can find."""
        outlines = self.playback.crowd.outlines.values()
        modes = dict.fromkeys(f"mode:{mode.path}" for outline in outlines for mode in outline.modes)
        yield from (f"npc:{npc}" for npc in self.timelines)
        yield from self.stints.of
        yield from (subject for subject in chain(modes, self.inventory.things) if subject not in self.stints.of)

    def forget_before(self, tick: int) -> None:
        """What the journal has dropped is dropped here too."""
        self.first_tick = tick
        self._reloads = [reload for reload in self._reloads if reload >= tick]
        for part in (self.stints, self.inventory, self._findings):
            part.forget_before(tick)
        for npc, timeline in list(self.timelines.items()):
            timeline[:] = onward(timeline, tick)
            if timeline[-1][1] is None and timeline[-1][0] < tick:
                del self.timelines[npc], self.moments[npc]

    def _take(self, played: Played) -> None:
        crowd, lives, tick = self.playback.crowd, self._lives, played.batch.tick
        departed = {mind.instance: mind for mind in played.departed}
        for item in played.inputs:
            if type(item) is Loaded:
                self._meet(item.mind(), tick)
            elif type(item) is Spawned and item.instance not in lives:
                self._meet(Mind(item.npc, item.instance, tick, {}), tick)
            elif type(item) is Joined:
                lives[item.instance].follow_squad(item.squad, tick)
            elif type(item) is Reloaded:
                self._reloads.append(tick)
        self._take_news(played.batch.inputs, tick)
        for record in played.batch.records:
            life = lives[record.instance]
            life.take(record.entries, crowd.minds.get(record.instance), tick)
            self.moments[life.name] += 1
            if crowd.instances.get(record.npc, record.instance) == record.instance:  # and not its namesake's
                extend(self.timelines[life.name], tick, life.innermost())
        for mind in played.claimants:
            lives[mind.instance].follow_claims(mind, crowd.minds, tick)
        for instance, mind in departed.items():
            (life := lives.pop(instance)).end(tick)
            if mind.npc not in crowd.instances:
                extend(self.timelines[life.name], tick, None)
        self.inventory.follow(crowd)

    def _take_news(self, inputs: list[Any], tick: int) -> None:
        for item in inputs:
            if type(item) is partial.Observed:
                self.moments[self._lives[item.instance].name] += 1
            elif (
                type(item) is partial.Told
                and type(news := item.news) is partial.Arrival
                and news.seconds >= SLOW_SECONDS
            ):
                text = f"{news.seconds * 1e3:,.0f} ms to plan for {news.mode}"
                self._findings.note("slow", self._lives[item.instance].name, tick, text, news.seconds)

    def _meet(self, mind: Mind, tick: int | None) -> None:
        """`tick` is None for one that was there when the survey began."""
        life = self._lives[mind.instance] = Life(mind, self._books)
        life.follow_squad(mind.squad, tick)
        life.follow_claims(mind, self.playback.crowd.minds, tick)
        extend(self.timelines[life.name], self.tick, life.innermost())
