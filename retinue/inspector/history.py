"""An NPC as it was at any tick that a journal still holds."""

from os import PathLike

from retinue.deciding.round import apply_batch
from retinue.deciding.shared import SharedFacts
from retinue.deciding.why import Explainer
from retinue.journal.reader import Reader
from retinue.model.actions import Action
from retinue.model.errors import UsageError, suggest
from retinue.model.npc_ids import NpcId
from retinue.model.steps import Step
from retinue.runtime.replay import Machines, chart_for
from retinue.runtime.why_plan import why_plans
from retinue.state.crowd import Crowd
from retinue.state.inputs import Spawned
from retinue.state.mind import Mind


def mind_at(file: str | PathLike[str], npc: NpcId, tick: int | None) -> tuple[Crowd, Mind]:
    """After the decisions of `tick`, or of the last one."""
    with Reader.open(file) as reader:
        if (start := reader.checkpoint(latest=True, by=tick)) is None:
            oldest = reader.checkpoint(latest=False)
            raise UsageError(f"{reader.name} " + (f"begins at tick {oldest[0].tick}" if oldest else "is empty"))
        crowd, serial = start
        for batch in reader.batches(serial):
            if tick is not None and batch.tick > tick:
                break
            apply_batch(crowd, batch)
    if tick is not None and tick > crowd.tick:
        raise UsageError(f"{reader.name} ends at tick {crowd.tick}")
    if npc not in crowd.instances:
        raise UsageError(f"there is no NPC {npc!r} at tick {crowd.tick}. {suggest(npc, crowd.instances)}")
    return crowd, crowd.minds[crowd.instances[npc]]


def has_npc(file: str | PathLike[str], npc: NpcId) -> bool:
    """At any tick."""
    with Reader.open(file) as reader:
        if (start := reader.checkpoint(latest=False)) is None:
            return False
        spawned = (item.npc for batch in reader.batches(start[1]) for item in batch.inputs if type(item) is Spawned)
        return npc in start[0].instances or npc in spawned


def why(file: str | PathLike[str], npc: NpcId, tick: int | None = None) -> str:
    """Why the NPC was doing what it did. For a running game there is `Npc.why`."""
    crowd, mind = mind_at(file, npc, tick)
    return Explainer(crowd, SharedFacts(crowd), mind).text(crowd.tick)


def why_plan(
    file: str | PathLike[str],
    npc: NpcId,
    machines: Machines,
    action: Action | Step | str | None = None,
    tick: int | None = None,
) -> str:
    """As `Npc.why_plan`. Actions are code, so it needs the game's `machines`, as `replay` does."""
    crowd, mind = mind_at(file, npc, tick)
    with Reader.open(file) as reader:
        return why_plans(reader, crowd, mind, chart_for(machines, npc), action)
