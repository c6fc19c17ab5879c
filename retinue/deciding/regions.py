"""When a mode is done as a whole, which counts towards a parallel parent's quorum and starts a cooldown."""

from retinue.deciding.eligibility import choose, is_eligible, is_ordered
from retinue.deciding.failures import is_shut
from retinue.deciding.modes import active_among
from retinue.deciding.pacing import is_held
from retinue.deciding.round import Round
from retinue.machines.nodes import Node
from retinue.machines.transitions import DONE
from retinue.state.entries.modes import Counted
from retinue.state.mind import SATISFIED


def count_regions(round: Round) -> bool:
    """Whether a parallel mode has now become done. It stops at the innermost, whose event is to be heard first."""
    for path, active in reversed(round.mind.active.copy().items()):
        if not (node := round.chart.nodes[path]).mode.quorum:
            continue
        regions = [child for child in node.children if child.can_finish]
        done = [region for region in regions if _counts(round, region, region.mode.name in active.regions_done)]
        if node.mode.quorum == "all":
            suffices = bool(done) and not any(_is_awaited(round, region) for region in regions if region not in done)
        else:
            suffices = len(done) >= node.mode.quorum
        names, is_news = tuple([region.mode.name for region in done]), suffices and not active.has_quorum
        if (names, suffices) != (active.regions_done, active.has_quorum):
            round.emit(Counted(path, names, suffices))
        if is_news:
            round.announce(node, DONE)
            return True
    return False


def start_cooldowns(round: Round) -> None:
    """Of the modes that are done. The selection that follows leaves them."""
    for path in round.mind.active:
        node = round.chart.nodes[path]
        if node.cooling is None or not round.has_done_its_work(node) or is_held(round, node):
            continue
        if not _has_more_to_come(round, node) and round.facts.answer(node.cooling.is_over):
            round.write([node.cooling.start])


def _has_more_to_come(round: Round, node: Node) -> bool:
    """Children that are drawn by lot would follow each other for ever, so one of those is all."""
    inside = [(group, active_among(round, group)) for group in node.regions if node.children and not node.mode.quorum]
    return any(
        (child and _has_more_to_come(round, child)) or (not (child and child.lot) and _is_followed(round, group, child))
        for group, child in inside
    )


def _counts(round: Round, region: Node, did_count: bool) -> bool:
    """One that has finished often stops being eligible for that very reason, and is done all the same."""
    return _is_done(round, region) if region.path in round.mind.active else did_count


def _is_done(round: Round, node: Node) -> bool:
    active, mode = round.mind.active[node.path], node.mode
    if mode.works:
        return active.phase is SATISFIED and not mode.loop
    if mode.quorum:
        return active.has_quorum
    if not node.children:
        return not mode.on  # nothing can come after it
    inside = [(group, active_among(round, group)) for group in node.regions]
    return any(child for _, child in inside) and all(
        (child is None or _is_done(round, child)) and not _is_followed(round, group, child) for group, child in inside
    )


def _is_followed(round: Round, siblings: list[Node], child: Node | None) -> bool:
    """Whether another may take its place: now, after its least time, or when a timer fires."""
    if child is not None and len(siblings) > 1:
        targets = [edge.target for edge in child.timed if edge.target and not edge.transition.when]
        if is_held(round, child) or any(child.parent in target.lineage[:-1] for target in targets):
            return True
    return choose(round, siblings, child) not in (child, None)


def _is_awaited(round: Round, region: Node) -> bool:
    """One that is not wanted holds nothing up. One that has been given up does, as its work is still to do."""
    mind, inside = round.mind, f"{region.path}/"
    is_given_up = any(is_shut(mind, path) for path in mind.failures if f"{path}/".startswith(inside))
    return is_given_up or is_ordered(round, region) or is_eligible(round, region)
