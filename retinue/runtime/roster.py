"""Which NPCs there are: spawning, waking the dormant, and removing."""

from collections.abc import Mapping
from typing import Any

from retinue.agents.agent import Agent
from retinue.agents.inputs import Removed, Spawned
from retinue.agents.machine import Machine
from retinue.agents.mind import Mind
from retinue.agents.patching import carried_over
from retinue.model.errors import UsageError, suggest
from retinue.model.values import freeze
from retinue.planners.snapshots import snapshot_of
from retinue.runtime.intake import Intake
from retinue.runtime.npc import Npc


class Roster:
    def __init__(self, intake: Intake) -> None:
        stage = intake.stage
        self.npcs: dict[str, Npc] = {}
        self.dormant = {mind.npc: mind for mind in stage.crowd.minds.values() if mind.dormant}
        self.resumed: list[Agent] = list(stage.agents.values())
        """Stored NPCs whose open queries and commands have yet to be sent again."""
        self._intake = intake
        self._instances: dict[str, int] = {}
        self._spawned = stage.crowd.spawned
        self._remove = self.remove  # one bound method for all the handles

    def spawn(self, npc: str, machine: Machine, given: Mapping[Any, object]) -> Npc:
        if not isinstance(npc, str) or not npc:
            raise UsageError(f'an NPC\'s id is a string, as in spawn("guard-1", machine); got {npc!r}')
        if npc in self.npcs:
            raise UsageError(f"there is already an NPC {npc!r}; give this one another id, or remove that one first")
        try:
            npc, facts = freeze(npc), snapshot_of(given, machine.facts)
        except UsageError as error:
            raise type(error)(f"{npc}: {error}") from None
        stored = self.dormant.get(npc)
        mind = stored or Mind(npc, self._spawned + 1, self._intake.stage.crowd.tick, facts)
        self._intake.when_free(lambda: self._attach(mind, machine, facts))
        self.dormant.pop(npc, None)
        self._spawned = max(self._spawned, mind.instance)
        self._instances[npc] = mind.instance
        handle = self.npcs[npc] = Npc(mind, machine, self._intake, self._remove)
        return handle

    def remove(self, npc: str) -> None:
        if npc in self.npcs:
            self.npcs.pop(npc).removed = True
            self._intake.feed(Removed(self._instances.pop(npc)))
        elif npc in self.dormant:
            self._intake.feed(Removed(self.dormant.pop(npc).instance))
        else:
            raise UsageError(f"there is no NPC {npc!r}. {suggest(npc, [*self.npcs, *self.dormant])}")

    def _attach(self, mind: Mind, machine: Machine, facts: dict[str, Any]) -> None:
        stage, stored = self._intake.stage, mind.dormant
        stage.crowd.minds[mind.instance] = mind
        stage.feed(Spawned(mind.instance, mind.npc, carried_over(mind.facts, facts, machine) if stored else facts))
        agent = stage.attach(mind.instance, machine)
        if stored:
            self.resumed.append(agent)
        else:
            self._intake.has_news = True
