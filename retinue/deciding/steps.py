"""Running an adopted plan's tree, and writing down what its leaves find."""

from typing import Any

from retinue.deciding.drawing import rivals_of_drawn
from retinue.deciding.failures import fail, fail_on_error, postpone
from retinue.deciding.interruptions import effects_hold, supersede
from retinue.deciding.offering import hand_to_team, must_see_it_through, waits_for_team
from retinue.deciding.plans import causes_of, satisfy
from retinue.deciding.round import Actor, Round
from retinue.deciding.timing import is_a_wait, note_schedule
from retinue.machines.nodes import Node
from retinue.model.actions import rules_of
from retinue.model.conditions import first_unmet, shortfall
from retinue.model.expr import Condition
from retinue.model.reads import reads_of
from retinue.model.refs import fact_of
from retinue.model.steps import Step
from retinue.model.values import Keep, freeze
from retinue.planners.results import Plan
from retinue.state.entries.plans import Dropped, Refilled
from retinue.state.entries.steps import Finished, Repeated
from retinue.state.mind import ModeInstance
from retinue.trees.plan_tree import FAILURE, SUCCESS, PlanTree
from retinue.trees.progress import StepRun, TreeTick


def run_plan(round: Round, node: Node, active: ModeInstance, tree: PlanTree) -> None:
    """Give the command that is due, if nothing is in its way."""
    run = active.run
    if (round.mind.commands or round.turn_based) and must_hold_back(round, node):
        if run is not None:
            follow_step(round, node, active)
        else:
            look_at_goal(round, node, active)
        return
    if node.team_steps and run is None and tree.steps[active.index].name in node.team_steps:
        _run_team_step(round, node, active, tree)
        return
    if tree.has_live_arguments and (run is None or run.outcome is not None):
        tree = _with_present_arguments(round, node, active, tree)
    if run is not None:
        follow_step(round, node, active, may_issue=True)
        return
    leaf, path = tree.children[active.index - tree.first], node.path
    if node.is_timed and is_a_wait(node, leaf.step):
        _wait(round, node, active, tree)
        return
    # What a step needs in order to start is read once, so it need not wake the NPC.
    facts = round.facts.apart() if round.chart.tables and not leaf.rules.during else round.facts
    if (expected := leaf.start(tree, facts)) is None:
        _step_failed(round, node, active)
        return
    if round.mind.interrupted:
        supersede(round, leaf.step)
    proofs, writes, _, counters = expected
    if writes and effects_hold(round, path, leaf.step, proofs, 0):
        expected = proofs, writes, True, counters
    round.issue(leaf.step, path, expected)
    if node.is_timed:
        note_schedule(round, node, active)
    if node.watchful:
        if (limit := leaf.rules.time_limit) is not None:
            round.wake_at(round.tick + limit)
        look_at_goal(round, node, active)


def _wait(round: Round, node: Node, active: ModeInstance, tree: PlanTree) -> None:
    """When there is nothing more to wait for, the next pass takes up the step that follows."""
    if note_schedule(round, node, active):
        return
    tree.children[(index := active.index) - tree.first].status = SUCCESS
    round.emit(Finished(node.path, index))
    round.unsettled = True
    if index + 1 not in tree.span:
        del round.actor.trees[node.path]
    if index + 1 == len(tree.steps):
        end_plan(round, node, active)


def _run_team_step(round: Round, node: Node, active: ModeInstance, tree: PlanTree) -> None:
    if not waits_for_team(round, node, tree.steps[active.index]):
        if tree.has_live_arguments:
            tree = _with_present_arguments(round, node, active, tree)
        leaf = tree.children[active.index - tree.first]
        if leaf.start(tree, round.facts) is None:
            _step_failed(round, node, active)
            return
        hand_to_team(round, node, leaf.step)
    if active.plan is not None:
        look_at_goal(round, node, active)


def end_team_step(round: Round, node: Node, writes: bool = False) -> None:
    """A team has done it. With `writes`, the owned effects that its planner gave the step are still to be written."""
    active, declared = round.mind.active[node.path], round.chart.facts
    assert active.plan is not None
    try:
        effects = active.plan.steps[active.index].effects if writes else ()
        round.write([effect for effect in effects if declared[effect.fact].owned and not effect.expected])
        round.actor.trees.pop(node.path, None)
        round.emit(Finished(node.path, active.index))
        if active.index == len(active.plan.steps):
            end_plan(round, node, active)
    except Exception as error:
        fail_on_error(round, node, error)


def must_hold_back(round: Round, node: Node) -> bool:
    return bool(round.commands_in_the_way(node)) or (round.turn_based and round.awaits_a_plan(node))


def follow_step(round: Round, node: Node, active: ModeInstance, may_issue: bool = False) -> None:
    """Tick the tree from the step that is under way, then look at the goal."""
    tree = tree_of(round, node, active)
    run: Any = active.run
    tick = TreeTick(round.facts, round.tick, round.settings.effect_ticks, run, may_issue, round.mind.drifts)
    status = tree.tick_from(index := active.index, tick)
    if tick.finished:
        if status is SUCCESS:  # which, in a long plan, is only that of a page
            del round.actor.trees[node.path]
        if run.writes:
            round.write(run.writes)
        round.finish(node.path, index, run.command)
        if status is SUCCESS and index + 1 == len(tree.steps):
            end_plan(round, node, active)
            return
        if may_issue:
            run_plan(round, node, active, tree_of(round, node, active))
            return
    elif status is FAILURE:
        _step_failed(round, node, active, tick.blameless)
        return
    elif tick.repeats:
        round.emit(Repeated(node.path, round.issue(tree.steps[index], node.path)))
    if tick.due is not None:
        round.wake_at(tick.due)
    if node.mode.goal:
        look_at_goal(round, node, active)


def tree_of(round: Round, node: Node, active: ModeInstance) -> PlanTree:
    return round.actor.trees.get(node.path) or plant(round.actor, node, active)


def is_due_again(round: Round, node: Node, step: Step, run: StepRun) -> bool:
    """For a step whose effects have not shown: whether it repeats, and has had its time for them."""
    has_waited = run.outcome is not None and round.tick >= run.closed + round.settings.effect_ticks
    return has_waited and rules_of(step, node.mode.actions).repeat


def plant(actor: Actor, node: Node, active: ModeInstance) -> PlanTree:
    tree = _take_tree(actor, node, active)
    if active.run is None and active.index == tree.first:
        tree.begin()
    return tree


def _take_tree(actor: Actor, node: Node, active: ModeInstance) -> PlanTree:
    assert active.plan is not None
    forest = actor.environment.forest
    tree = actor.trees[node.path] = forest.tree_for(node, actor.chart.facts, active.plan.steps, active.index)
    return tree


def _with_present_arguments(round: Round, node: Node, active: ModeInstance, tree: PlanTree) -> PlanTree:
    """For a step whose command is due, or is due again."""
    step, run = tree.steps[active.index], active.run
    if run is not None and not is_due_again(round, node, step, run):
        return tree
    live, facts = dict(step.live), round.facts.apart()
    args = tuple(
        [freeze(live[at].evaluate(facts), Keep.ALL) if at in live else arg for at, arg in enumerate(step.args)]
    )
    if args != step.args:
        round.emit(Refilled(node.path, args))
        tree = _take_tree(round.actor, node, active)
    return tree


def look_at_goal(round: Round, node: Node, active: ModeInstance) -> bool:
    """Whether it holds in mid-plan, which ends the plan."""
    if not node.mode.goal or first_unmet(node.mode.goal, round.facts) is not None:
        return False
    if node.roles and must_see_it_through(round.mind, node.path):
        return False
    round.cancel_step(active)
    satisfy(round, node)
    return True


def end_plan(round: Round, node: Node, active: ModeInstance) -> None:
    goal, plan = node.mode.goal, active.plan
    assert plan is not None
    unmet = first_unmet(goal, round.facts)
    if plan.partial and (unmet is not None or not goal):
        round.emit(Dropped(node.path, "it has reached the part that was left for later"))
    elif unmet is None:
        satisfy(round, node)
    else:
        reason = f"the plan ended short of the goal {shortfall(unmet, round.facts)}"
        if _was_outdone(round, node, plan, unmet):
            round.emit(Dropped(node.path, reason))
        else:
            fail(round, node, reason, causes_of(round, node, plan))


def _was_outdone(round: Round, node: Node, plan: Plan, unmet: Condition) -> bool:
    """Whether the goal is about a shared counter that the plan did move. That others moved it too is no failure."""
    unmet.holds(probe := round.facts.apart())
    counters = {name for name in map(fact_of, probe.seen) if round.chart.facts[name].shared}
    effects = (effect for step in plan.steps for effect in rules_of(step, node.mode.actions).effects)
    return bool(counters) and any(e.op == "+=" and e.fact in counters and not e.expected for e in effects)


def private_tree(actor: Actor, path: str, active: ModeInstance) -> PlanTree:
    """For the game to look at. The NPC runs this one for the rest of the plan."""
    if (tree := actor.trees.get(path)) is None or not tree.private:
        assert active.plan is not None
        mode = actor.chart.nodes[path].mode
        tree = actor.trees[path] = PlanTree(path, mode, actor.chart.facts, active.plan.steps, active.index)
        tree.is_timed = actor.chart.nodes[path].is_timed
        tree.make_private(active.index)
    return tree


def _step_failed(round: Round, node: Node, active: ModeInstance, is_blameless: bool = False) -> None:
    tree = round.actor.trees.pop(node.path)
    if look_at_goal(round, node, active):
        return
    assert active.plan is not None
    leaf = tree.children[active.index - tree.first]
    step, reason = leaf.step, f"{leaf.step} {leaf.feedback_message}"
    round.cancel_step(active, at_once=True)
    if is_blameless:
        round.emit(Dropped(node.path, reason))
        return
    requires = [need.given(step.args) for need in rules_of(step, node.mode.actions).requires]
    if active.run is None and postpone(round, node, first_unmet(requires, round.facts), active.plan.reads or ()):
        return
    needs = reads_of(requires, round.facts, round.chart.facts)
    fail(
        round,
        node,
        reason,
        causes_of(round, node, active.plan) + needs + rivals_of_drawn(round, node),
        step=step,
        blames=(step.call,) if active.run else (),
    )
