"""The failure budget: counting a mode's failures, shutting its gate, and opening it again.

A safe mode has no gate. Where trying again at once would spin, or log an error in every tick, it pauses instead.
"""

from collections.abc import Callable, Iterable

from retinue.deciding.avoiding import Novelty, avoid, doubled
from retinue.deciding.claims import blocking_places, has_turn, left_for, wait_for, wait_for_more
from retinue.deciding.confirming import could_turn_a_failure
from retinue.deciding.pacing import place_of
from retinue.deciding.round import Round
from retinue.machines.nodes import Node
from retinue.machines.transitions import GAVE_UP
from retinue.model.actions import rules_of
from retinue.model.expr import Compare, Condition, Search
from retinue.model.pacing import Cooling
from retinue.model.rates import NEVER
from retinue.model.reads import Read, distinct, read, renew
from retinue.model.refs import Ref, fact_of, overlaps
from retinue.model.steps import Call, Step
from retinue.model.waiting import patience_of
from retinue.state.entries.modes import Faulted
from retinue.state.entries.plans import Absorbed, Avoided, Dropped, Failed, Forgiven, Postponed, Reopened
from retinue.state.mind import EXECUTING, READY, FailureBudget, Mind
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
    blames: tuple[Call, ...] = (),
    shut: bool = False,
    searches: Claims = (),
    planless: bool = False,
    is_unsure: bool = False,
    short_of: str = "",
) -> None:
    """Count one failure. `shut` spends the whole budget at once.

    `reads` is what it depended on. If it `is_unsure` what it made of the numbers among those, their drift is worth
    another try now and then. `short_of` is a joint action for which it found too few.
    """
    settings, tick = round.settings, round.tick
    before = round.mind.failures.get(node.path) or FailureBudget("", 0, (), (), (), 0, 0, None)
    failed = before.avoid if step is None or step.call in before.avoid else (*before.avoid, step.call)
    own, own_until = before.own, before.own_until
    if touched := _own_doing(round, node):
        own, own_until = touched, tick + settings.cancel_ticks
    is_progress = (novelty := avoid(round, node, blames)) is Novelty.NEW
    failures = 1 if is_progress else before.count + (novelty is Novelty.AVOIDED)
    new_failures = before.new_failures + (novelty is not Novelty.AVOIDED)
    is_spent = shut or failures >= settings.max_failures or new_failures >= settings.max_new_failures
    cooldown, shut_until, paused_until, raised = 0 if is_progress else before.cooldown, None, None, False
    if node.mode.safe:
        if before.raised or (is_spent and (shut or not _was_tried(round, node))):
            raised = before.raised or any(type(e) is Faulted and e.mode == node.path for e in round.entries)
            cooldown = max(doubled(cooldown, 1, settings), settings.cooldown if raised else 1)
            paused_until = tick + cooldown
        else:
            cooldown = 0
        if (active := round.mind.active.get(node.path)) is not None:
            round.cancel_step(active)  # no exit will do it
    elif before.owed > tick and not is_progress:  # it had only asked early
        shut_until = before.owed
    elif is_spent:
        cooldown = doubled(cooldown, settings.cooldown, settings)
        shut_until = tick + cooldown
    # The numbers stay as the answer had them, so that a drift while it was on its way is not lost.
    facts = round.facts.apart()
    relevant = distinct([r if is_unsure and r.is_of_a_measure else r.renewed(facts) for r in reads if r.fits(facts)])
    pause = min(2 * before.pause if before.owed and before.pause else 1, settings.cooldown) if is_unsure else 0
    budget = (reason, failures, relevant, failed[-settings.max_failures :], own, own_until, cooldown, shut_until)
    is_blameless = not any(type(entry) is Avoided and entry.avoidance.mode == node.path for entry in round.entries)
    if before.owed > tick:  # one early return in a cooldown, or two who keep missing each other would do nothing else
        short_of = ""
    round.emit(Failed(node.path, *budget, planless, paused_until, raised, new_failures, pause, is_blameless, short_of))
    if node.claims or searches or round.mind.waits:
        wait_for_more(round, node.path, blocking_places(round, relevant), 1, searches)
    if shut_until is not None and node.path in round.mind.active:
        round.announce(node, GAVE_UP)


def postpone(round: Round, node: Node, unmet: Condition | None, reads: Iterable[Read]) -> bool:
    """Whether what stops a mode's own steps is a cooldown. That is no failure: they are put off until it is over.

    A change in the `reads`, from which the steps came, ends the wait too.
    """
    if node.solver is not None or node.role is not None or type(unmet) is not Compare:
        return False
    cooling = round.chart.facts[fact_of(unmet.ref)].kept_by
    if type(cooling) is not Cooling or cooling.is_over.holds(round.facts.apart()):
        return False
    await_cooling(round, node, cooling, reads)
    return True


def await_cooling(round: Round, node: Node, cooling: Cooling, reads: Iterable[Read]) -> None:
    until = round.tick + round.facts.apart().read(cooling.fact.name)
    _put_off(round, node, f"{cooling.name} is cooling down", [*reads, read(cooling.is_over, False)], until)


def await_turn(round: Round, node: Node, coolings: Iterable[Cooling], reads: Iterable[Read]) -> bool:
    """Whether another NPC has one of these, and the mode's own steps give way while it is in line for that."""
    if node.solver or node.role or must_stay(round, node) or any(map(patience_of, node.mode.actions.values())):
        return False
    for cooling in coolings:
        if cooling.place is not None and not cooling.place.free.holds(round.facts.apart()):
            wait = round.mind.waits.get(node.path)
            wait_for(round, node.path, (*(wait.requests if wait else ()), place_of(round, cooling.place)))
            causes = [*reads, read(cooling.place.free, False)]
            _put_off(round, node, f"it shares the cooldown of {cooling.name}", causes, NEVER)
            return True
    return False


def _put_off(round: Round, node: Node, reason: str, reads: Iterable[Read], until: int) -> None:
    if (active := round.mind.active.get(node.path)) is not None and active.phase is not READY:
        round.emit(Dropped(node.path, reason))
    round.emit(Postponed(node.path, reason, distinct(renew(reads, round.facts.apart())), until, must_stay(round, node)))


def must_stay(round: Round, node: Node) -> bool:
    return node.mode.safe or (node.path in round.mind.active and round.was_sent_into(node))


def fail_on_error(round: Round, node: Node, error: Exception) -> None:
    round.fault(node.path, "its goal or steps", error)
    fail(round, node, f"its goal or steps raised {type(error).__name__}", shut=True)


def review_failures(round: Round, other_steps: Callable[[Round, Node], bool]) -> None:
    """Forgive failures that a change from outside could turn, and end the cooldowns that are over.

    `other_steps` says whether a mode's hook would now do something else.
    """
    for path, budget in list(round.mind.failures.items()):
        node, until = round.chart.nodes[path], budget.shut_until or budget.paused_until
        if budget.shut_until and _has_a_stack_kept(round, path):
            round.emit(Forgiven(path, "its turn has come"))
            continue
        if budget.is_postponed and path not in round.mind.waits and _is_for_a_turn(round, budget):
            round.emit(Forgiven(path, "it has lost its place in line"))
            continue
        tries_hook = node.mode.script is not None and not node.mode.operands and bool(budget.avoid)
        minds_drift = until is not None and (tries_hook or (budget.pause > 0 and round.has_reached(budget.asks_at)))
        facts = left_for(round, node)
        moved = [read for read in budget.reads if (minds_drift or not read.is_of_a_measure) and read.moved(facts)]
        own = _own_doing(round, node) + (budget.own if round.tick <= budget.own_until else ()) if moved else ()
        outside = [read for read in moved if not is_among(read, own)]
        if news := next((read for read in outside if could_turn_a_failure(read, facts)), None):
            if not (budget.is_postponed and _stays_out_for_its_turn(round, node, budget, moved)):
                round.emit(Forgiven(path, f"{news} has changed"))
            continue
        drifted = next((read for read in outside if read.has_only_drifted(facts)), None) if minds_drift else None
        written = len(round.entries)
        if drifted and budget.pause:
            round.emit(Reopened(path, f"{drifted} has changed"))
        elif drifted and other_steps(round, node):
            round.emit(Forgiven(path, f"{drifted} has changed"))
        else:
            # A hook is not to ask the world in every round.
            if len(outside) < len(moved) or len(round.entries) > written:
                round.emit(Absorbed(path, renew(budget.reads, facts)))
            if until and round.has_reached(until):
                round.emit(Reopened(path))


def _is_for_a_turn(round: Round, budget: FailureBudget) -> bool:
    return any(cause.fact in round.chart.turns for cause in budget.reads)


def _stays_out_for_its_turn(round: Round, node: Node, budget: FailureBudget, moved: list[Read]) -> bool:
    """When its own wait ends, another usually has the turn. Coming back to find that out would break off other work."""
    over = [cooling for cooling in round.chart.turns.values() if moved == [read(cooling.is_over, False)]]
    return await_turn(round, node, over, [cause for cause in budget.reads if cause not in moved])


def _has_a_stack_kept(round: Round, path: str) -> bool:
    wait = round.mind.waits.get(path)
    is_at_one = wait is not None and not wait.served and any(request.thing is not None for request in wait.requests)
    return is_at_one and has_turn(round, round.chart.nodes[path])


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
