"""The close-up of one NPC: all that the page says of it, as it changes from tick to tick."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from retinue.deciding.why import Explainer
from retinue.inspector.names import claim_subject, npc_name, owner_in_words, table_subject
from retinue.inspector.npc.plans import plan_view
from retinue.inspector.npc.reasons import reasons_view
from retinue.inspector.reading.playback import Playback, Played
from retinue.inspector.reading.roll import Roll
from retinue.inspector.tracks import Track, between, extend, onward, value_in_words
from retinue.model.npc_ids import NpcId
from retinue.model.refs import fact_of
from retinue.model.tables.table_view import TableView
from retinue.model.values import Value
from retinue.state.inputs import Opened
from retinue.state.mind import Mind, Phase
from retinue.state.store import scope_for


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
        shared = explainer.shared_facts()
        plain = {name: value for name, value in shared.items() if type(value) is not TableView}
        surroundings = (plain, explainer.queues(), _tables_read(explainer, shared, tick))
        if is_touched(mind) or surroundings != self._surroundings:
            self._note_facts(tick, mind.facts | plain | self._taken_in_order(mind, plain))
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
            self._explainer = mind, mind.machine, Explainer(self._playback.crowd, self._playback.shared, mind)
        return self._explainer[2]

    def _taken_in_order(self, mind: Mind, shared: dict[str, Value]) -> dict[str, Value]:
        """The order in which a resource's places were taken means nothing, and is not stored."""
        resources = (fact.name for fact in self._playback.crowd.outlines[mind.machine].shared if fact.places)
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
        modes = self._playback.crowd.outlines[mind.machine].modes
        working = {path: active for path, active in mind.active.items() if active.phase is not Phase.READY}
        self._note(
            tick,
            present=True,
            why=explainer.lines(),
            modes=list(mind.active),
            plans=[plan_view(path, active, explainer) for path, active in working.items()],
            steps=[active.index for active in working.values()],
            links=list(self._links(mind)),
        )
        if not self._tracks["outline"] or self._tracks["outline"][-1][1] != mind.machine:
            self._note(tick, outline=mind.machine, machine=[(mode.path, ", ".join(mode.description)) for mode in modes])
        if mind.last_reasoned is not self._reasoned:
            self._reasoned = mind.last_reasoned
            self._note(tick, reasons=mind.last_reasoned and reasons_view(*mind.last_reasoned))

    def _links(self, mind: Mind) -> Iterator[tuple[str, str]]:
        """What it has to do with, each after the relation."""
        crowd = self._playback.crowd
        if mind.squad:
            yield "Squad", f"squad:{mind.squad}"
        yield from dict.fromkeys(("Holds", claim_subject(claim, crowd.minds)) for claim in mind.claims())
        yield from dict.fromkeys(("In line for", claim_subject(request, crowd.minds)) for request in mind.requests())
        for fact in crowd.outlines[mind.machine].shared:
            if fact.layout is not None:
                yield "Knows", table_subject(fact.name, owner_in_words(scope_for(fact.shared, mind), crowd.minds))

    def _note(self, tick: int, **values: object) -> None:
        self._is_told = True
        for name, value in values.items():
            extend(self._tracks[name], tick, value)


def _tables_read(explainer: Explainer, shared: dict[str, Value], tick: int) -> list[object]:
    """The versions of the tables on which the last explanation rests. In a memory, things age with each tick."""
    read = (shared.get(fact_of(ref)) for ref in explainer.facts.seen)
    return [(view, view.table.layout.forget_after and tick) for view in read if type(view) is TableView]
