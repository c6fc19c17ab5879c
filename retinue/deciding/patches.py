"""Bringing a stored mind in line with a machine that has changed since."""

from collections.abc import Iterator, Mapping

from retinue.deciding.modes import leave
from retinue.deciding.round import Round
from retinue.machines.chart import Chart
from retinue.machines.nodes import Node
from retinue.model.actions import rules_of
from retinue.model.errors import RetinueError
from retinue.model.refs import fact_of
from retinue.model.steps import Step
from retinue.model.values import Value
from retinue.planners.results import Plan
from retinue.planners.validation import storable_step
from retinue.state.entries.modes import Outdated
from retinue.state.mind import READY, ModeInstance


def carried_over(stored: Mapping[str, Value], initial: Mapping[str, Value], chart: Chart) -> dict[str, Value]:
    """The stored facts that the machine still declares and can hold. The others start from `initial`."""
    facts = dict(initial)
    for name, declaration in chart.personal.items():
        if name in stored and declaration.can_hold(stored[name]):
            facts[name] = stored[name]
    return facts


def leave_what_is_gone(round: Round) -> None:
    mind, nodes = round.mind, round.chart.nodes
    for path in list(mind.active):
        if path in mind.active and (reason := _what_is_gone(round, nodes.get(path), mind.active[path])):
            round.emit(Outdated(path, reason))
            leave(round, path, reason)
    for path, context in list(mind.planless.items()):
        if reason := _what_is_gone(round, nodes.get(path), context):
            round.emit(Outdated(path, reason))
    for path in [path for path in {**mind.failures, **mind.bookmarks} if path not in nodes]:
        round.emit(Outdated(path, "the machine no longer has this mode"))


def _what_is_gone(round: Round, node: Node | None, active: ModeInstance) -> str | None:
    if node is None:
        return "the machine no longer has this mode"
    if (active.phase is not READY and not node.mode.works) or (active.query and node.solver is None):
        return "the mode no longer does this kind of work"
    if (run := active.run) is not None:
        declared = round.chart.facts
        for ref in (*(proof.ref for proof in run.proofs), *(write.ref for write in run.writes)):
            if (fact := fact_of(ref)) not in declared or (ref != fact and not declared[fact].keyed):
                return f"the fact {fact!r} is gone"
    known = round.actor.environment.still_running
    for step in _steps_to_come(round, active):
        if (node, id(step)) not in known and not _still_runs(step, node, round.chart):
            return f"the step {step} is gone"
        known[node, id(step)] = step
    return None


def _steps_to_come(round: Round, active: ModeInstance) -> Iterator[Step]:
    if active.plan is not None:
        yield from active.plan.steps[active.index :]
    for arrival in round.arrivals:
        if active.query and arrival.query == active.query.id and isinstance(arrival.candidate, Plan):
            yield from arrival.candidate.steps


def _still_runs(step: Step, node: Node, chart: Chart) -> bool:
    mode = node.mode
    try:
        storable_step(step, chart.facts)
        rules_of(step, mode.actions)
    except RetinueError:
        return False
    if node.solver is not None:
        return node.solver.knows(step)
    return (mode.script is not None and not mode.steps) or any(step.name == listed.name for listed in mode.steps)
