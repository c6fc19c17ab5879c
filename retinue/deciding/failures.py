"""The failure budget: counting a mode's failures, shutting its gate, and opening it again.

A safe mode has no gate. Where trying again at once would spin, or log an error in every tick, it pauses instead.
"""

from collections.abc import Iterable

from retinue.deciding.claims import blocking_places, has_turn, wait_for_more
from retinue.deciding.round import Round
from retinue.machines.nodes import Node
from retinue.machines.transitions import GAVE_UP
from retinue.model.actions import rules_of
from retinue.model.expr import Search
from retinue.model.reads import Read, distinct, renew
from retinue.model.refs import Ref, overlaps
from retinue.model.steps import Step
from retinue.state.entries.modes import Faulted
from retinue.state.entries.plans import Absorbed, Failed, Forgiven, Reopened
from retinue.state.mind import EXECUTING, FailureBudget, Mind
from retinue.state.reservations import Claims


def is_shut(mind: Mind, path: str) -> bool:
    return path in mind.failures and mind.failures[path].shut_until is not None


def is_paused(mind: Mind, path: str) -> bool:
    return path in mind.failures and mind.failures[path].paused_until is not None


def is_quarantined(mind: Mind, path: str) -> bool:
    """Whether it is paused because its code raised, so that none of that code is to run meanwhile."""
    return path in mind.failures and mind.failures[path].raised


def fail(
    round: Round,
    node: Node,
    reason: str,
    reads: Iterable[Read] = (),
    *,
    step: Step | None = None,
    shut: bool = False,
    searches: Claims = (),
    planless: bool = False,
) -> None:
    """Count one failure. `reads` is what it depended on; `shut` spends the whole failure budget at once."""
    settings, tick = round.settings, round.tick
    before = round.mind.failures.get(node.path) or FailureBudget("", 0, (), (), (), 0, 0, None)
    avoid = before.avoid if step is None or step.call in before.avoid else (*before.avoid, step.call)
    own, own_until = before.own, before.own_until
    if touched := _own_doing(round, node):
        own, own_until = touched, tick + settings.cancel_ticks
    failures, cooldown, shut_until = before.count + 1, before.cooldown, None
    is_spent, paused_until, raised = shut or failures >= settings.max_failures, None, False
    if node.mode.safe:
        if before.raised or (is_spent and (shut or not _was_tried(round, node))):
            raised = before.raised or any(type(e) is Faulted and e.mode == node.path for e in round.entries)
            cooldown = max(_doubled(cooldown, 1, settings.max_cooldown), settings.cooldown if raised else 1)
            paused_until = tick + cooldown
        else:
            cooldown = 0
        if (active := round.mind.active.get(node.path)) is not None and active.run is not None:
            round.cancel(active.run.command)  # no exit will do it
    elif is_spent:
        cooldown = _doubled(cooldown, settings.cooldown, settings.max_cooldown)
        shut_until = tick + cooldown
    relevant = distinct(renew(reads, round.facts))
    avoid = avoid[-settings.max_failures :]
    budget = (reason, failures, relevant, avoid, own, own_until, cooldown, shut_until)
    round.emit(Failed(node.path, *budget, planless, paused_until, raised))
    if node.claims or searches or round.mind.waits:
        wait_for_more(round, node.path, blocking_places(round, relevant), 1, searches)
    if shut_until is not None and node.path in round.mind.active:
        round.announce(node, GAVE_UP)


def review_failures(round: Round) -> None:
    """Forgive failures whose causes have changed from outside, and end the cooldowns that are over."""
    for path, budget in list(round.mind.failures.items()):
        if budget.shut_until and _has_a_stack_kept(round, path):
            round.emit(Forgiven(path, "its turn has come"))
            continue
        if moved := [read for read in budget.reads if read.moved(round.facts)]:
            own = _own_doing(round, round.chart.nodes[path])
            own += budget.own if round.tick <= budget.own_until else ()
            if outside := next((read for read in moved if not is_among(read, own)), None):
                round.emit(Forgiven(path, f"{outside} has changed"))
                continue
            round.emit(Absorbed(path, renew(budget.reads, round.facts)))
        if (until := budget.shut_until or budget.paused_until) and round.has_reached(until):
            round.emit(Reopened(path))


def _has_a_stack_kept(round: Round, path: str) -> bool:
    wait = round.mind.waits.get(path)
    is_at_one = wait is not None and not wait.served and any(request.thing is not None for request in wait.requests)
    return is_at_one and has_turn(round, round.chart.nodes[path])


def _doubled(cooldown: int, least: int, most: int) -> int:
    return min(cooldown * 2 or least, max(most, least))


def _was_tried(round: Round, node: Node) -> bool:
    """Whether the game has had the step that failed, and no error was logged: then a retry costs one command a tick."""
    run = active.run if (active := round.mind.active.get(node.path)) else None
    return run is not None and run.began < round.tick and not run.raised


def _own_doing(round: Round, node: Node) -> tuple[Ref, ...]:
    """The facts among the effects of the open step and of the one just closed."""
    active = round.mind.active.get(node.path)
    if active is None or active.phase is not EXECUTING or active.plan is None:
        return ()
    return facts_changed_by(active.plan.steps[max(active.index - 1, 0) : active.index + (active.run is not None)], node)


def facts_changed_by(steps: Iterable[Step], node: Node) -> tuple[Ref, ...]:
    effects = [effect.given(step.args) for step in steps for effect in rules_of(step, node.mode.actions).effects]
    return tuple([effect.target.reads()[0] for effect in effects])


def is_among(read: Read, written: Iterable[Ref]) -> bool:
    """A search's answer has too many causes to be put down to one step."""
    return any(overlaps(place, ref) for place in written for ref in read.refs if not isinstance(ref, Search))
