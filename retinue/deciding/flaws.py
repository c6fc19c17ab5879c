"""Whether the rest of a running plan still works on the facts as they are now."""

from retinue.deciding.owned_effects import has_shown
from retinue.deciding.round import Round
from retinue.machines.nodes import Node
from retinue.model.actions import Rules, rules_of
from retinue.model.conditions import shortfall
from retinue.model.effects import Effect, resolved
from retinue.model.steps import Step
from retinue.planners.simulation import Flaw, find_flaw
from retinue.state.mind import ModeInstance
from retinue.trees.outlook import LOOKAHEAD
from retinue.trees.progress import StepRun


def flaw_ahead(round: Round, node: Node, active: ModeInstance) -> Flaw | None:
    """Of the present step's preconditions only those on its targets count, as it may use the others up."""
    plan, index, mode = active.plan, active.index, node.mode
    assert plan is not None
    horizon = len(plan.steps) + 1 if active.horizon is None else active.horizon
    if index >= horizon:
        return None
    rules = rules_of(step := plan.steps[index], mode.actions)
    if rules.of_targets and (flaw := _lost_target(round, node, active, step, rules)):
        return flaw
    predicts_all, end = plan.premises is not None, min(index + LOOKAHEAD, horizon)
    if not (rules.effects or predicts_all):
        return None
    return find_flaw(
        plan.steps[index + 1 : end],
        mode.goal if horizon > len(plan.steps) <= end and not plan.partial else (),
        round.facts,
        mode.actions,
        getattr(mode.planner, "revise", None),
        first=index + 1,
        pending=_yet_to_come(round, resolved(rules.effects, round.facts, step.args), active.run),
        predicts_all=predicts_all,
    )


def _lost_target(round: Round, node: Node, active: ModeInstance, step: Step, rules: Rules) -> Flaw | None:
    """One that is gone or no longer matches, unless that is the step's own doing."""
    run = active.run
    own = set() if run is None else {effect.given(step.args).ref for effect in rules.effects}
    for at in rules.of_targets if run is None or run.outcome is None else ():
        holds = rules.requires[at].evaluate(probe := round.facts.apart(), step.args)
        # Or a walk to a thing within some radius would wake the NPC at every pace.
        round.facts.seen |= {ref: None for ref in probe.seen if ref not in own}
        if not holds and own.isdisjoint(probe.seen) and not (run and has_shown(round, node.path, step, run)):
            condition = rules.requires[at].given(step.args)
            return Flaw(active.index, condition, f"{step} needs {shortfall(condition, round.facts)}")
    return None


def _yet_to_come(round: Round, changes: list[Effect], run: StepRun | None) -> list[Effect]:
    """The present step's changes, such that an increment which the game has made already does not count twice."""
    if run is None:
        return changes
    before = {proof.ref: proof.value for proof in run.proofs if proof.op != "=="}
    left = []
    for change in changes:
        if change.op == "=" or round.chart.facts[change.fact].owned:
            left.append(change)
        elif change.ref in before:
            left.append(Effect(change.ref, "=", before[change.ref] + change.value))
        elif change.value > 0:  # there is no telling, so the plan has the benefit of the doubt
            left.append(change)
    return left
