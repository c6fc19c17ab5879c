"""An NPC as it was at any tick that a journal still holds."""

from os import PathLike

from retinue.deciding.why import Explainer
from retinue.inspector.reading.archive import Archive
from retinue.inspector.reading.playback import Playback
from retinue.inspector.reading.roll import Roll
from retinue.journal.reader import Reader
from retinue.model.actions import Action
from retinue.model.commands import NpcId
from retinue.model.errors import UsageError
from retinue.model.steps import Step
from retinue.model.text import printable
from retinue.runtime.replay import Machines, chart_for
from retinue.runtime.why_plan import why_plans
from retinue.state.crowd import Crowd
from retinue.state.mind import Mind


def mind_at(file: str | PathLike[str], npc: NpcId, tick: int | None) -> tuple[Crowd, Mind]:
    """After the decisions of `tick`, or of the last one. The crowd's other minds are only bystanders."""
    playback = _played_to(file, npc, tick)
    if (mind := playback.mind_of(npc)) is None or mind.gone:
        raise UsageError(f"there is no NPC {npc!r} at tick {playback.crowd.tick}. {_absence(file, npc, playback)}")
    return playback.crowd, mind


def has_npc(file: str | PathLike[str], npc: NpcId) -> bool:
    """At any tick."""
    archive = Archive(file)
    if (extent := archive.extent()) is None:
        return False
    lately = archive.decode(archive.checkpoint(extent.marks[-1])["instances"], dict[NpcId, int])
    return npc in lately or Roll(archive, extent.marks[0]).has(npc)


def why(file: str | PathLike[str], npc: NpcId, tick: int | None = None) -> str:
    """Why the NPC was doing what it did. For a running game there is `Npc.why`."""
    playback = _played_to(file, npc, tick)
    if (mind := playback.mind_of(npc)) is None or mind.gone:
        return f"{printable(str(npc))}, at tick {playback.crowd.tick}\n{_absence(file, npc, playback)}"
    return Explainer(playback.crowd, playback.shared, mind).text(playback.crowd.tick)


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


def _played_to(file: str | PathLike[str], npc: NpcId, tick: int | None) -> Playback:
    archive = Archive(file)
    extent = archive.extent_with(tick)
    tick = extent.last_tick if tick is None else tick
    playback = Playback(archive, extent.mark_by(tick), {npc})
    for _ in playback.until(tick):
        pass
    return playback


def _absence(file: str | PathLike[str], npc: NpcId, playback: Playback) -> str:
    archive = Archive(file)
    return Roll(archive, archive.extent_with().marks[0]).absence(npc, playback.crowd.tick)
