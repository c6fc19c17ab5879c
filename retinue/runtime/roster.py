"""Which NPCs there are: spawning, waking the dormant, and removing."""

from collections.abc import Mapping
from typing import Any

from retinue.agents.inputs import Defined, Joined, Removed, Spawned
from retinue.agents.machine import Machine
from retinue.agents.mind import Mind
from retinue.agents.patching import carried_over
from retinue.model.errors import UsageError, suggest
from retinue.model.values import freeze
from retinue.planners.snapshots import snapshot_of
from retinue.runtime.intake import Intake
from retinue.runtime.npc import Npc
from retinue.runtime.performers import Performers
from retinue.runtime.sensors import Sensors
from retinue.runtime.statics import Statics


class Roster:
    def __init__(self, intake: Intake, sensors: Sensors, performers: Performers, statics: Statics) -> None:
        stage = intake.stage
        self.npcs: dict[str, Npc] = {}
        self.dormant = {mind.npc: mind for mind in stage.crowd.minds.values() if mind.dormant}
        self.intake, self.sensors, self.performers, self.statics = intake, sensors, performers, statics
        self._spawned = stage.crowd.spawned

    def spawn(self, npc: str, machine: Machine, given: Mapping[Any, object], squad: str) -> Npc:
        if not isinstance(npc, str) or not npc:
            raise UsageError(f'an NPC\'s id is a string, as in spawn("guard-1", machine); got {npc!r}')
        if npc in self.npcs:
            raise UsageError(f"there is already an NPC {npc!r}; give this one another id, or remove that one first")
        try:
            npc, facts = freeze(npc), initial_facts(machine, given)
        except UsageError as error:
            raise type(error)(f"{npc}: {error}") from None
        stored = self.dormant.get(npc)
        mind = stored or Mind(npc, self._spawned + 1, self.intake.stage.crowd.tick, facts)
        self.intake.when_free(self._attach, mind, machine, facts, squad)
        self.dormant.pop(npc, None)
        self._spawned = max(self._spawned, mind.instance)
        handle = self.npcs[npc] = Npc(mind, machine, self)
        return handle

    def remove(self, npc: str) -> None:
        if npc in self.npcs:
            handle = self.npcs[npc]
            self.intake.feed(Removed(handle.instance))
            handle.removed = True
            self.sensors.forget(self.npcs.pop(npc))
        elif npc in self.dormant:
            self.intake.feed(Removed(self.dormant.pop(npc).instance))
        else:
            raise UsageError(f"there is no NPC {npc!r}. {suggest(npc, [*self.npcs, *self.dormant])}")

    def _attach(self, mind: Mind, machine: Machine, facts: dict[str, Any], squad: str) -> None:
        stage, stored = self.intake.stage, mind.dormant
        stage.crowd.minds[mind.instance] = mind
        if machine.key not in stage.crowd.outlines:
            stage.feed(Defined(machine.key, machine.outline))
        stage.feed(
            Spawned(mind.instance, mind.npc, machine.key, carried_over(mind.facts, facts, machine) if stored else facts)
        )
        agent = stage.attach(mind.instance, machine)
        if stored:
            self.intake.resumed.append(agent)
        else:
            self.intake.has_news = True
            if squad:
                stage.feed(Joined(mind.instance, squad))


def initial_facts(machine: Machine, given: Mapping[Any, object]) -> dict[str, Any]:
    for name in (getattr(fact, "name", fact) for fact in given):
        if name in machine.facts and name not in machine.personal:
            raise UsageError(f"{name!r} is shared, so it is set with share()")
    return snapshot_of(given, machine.personal)
