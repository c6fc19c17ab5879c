"""Whether the rest of a running plan still works on the facts as they are now."""

from retinue.deciding.owned_effects import has_shown
from retinue.deciding.round import Round
from retinue.machines.nodes import Node
from retinue.model.actions import Rules, rules_of
from retinue.model.conditions import shortfall
from retinue.model.effects import Effect
from retinue.model.steps import Step
from retinue.model.values import ref_of
from retinue.planners.rehearsal import Flaw, find_flaw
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
        after=rules.effects if active.run is None else _yet_to_come(round, rules, active.run),
        predicts_all=predicts_all,
    )


def _lost_target(round: Round, node: Node, active: ModeInstance, step: Step, rules: Rules) -> Flaw | None:
    """One that is gone or no longer matches, unless that is the step's own doing."""
    run = active.run
    own = set() if run is None else {ref_of(effect.fact, effect.key) for effect in rules.effects}
    for at in rules.of_targets if run is None or run.outcome is None else ():
        holds = (condition := rules.requires[at]).holds(probe := round.facts.apart())
        # Or a walk to a thing within some radius would wake the NPC at every pace.
        round.facts.seen |= {ref: None for ref in probe.seen if ref not in own}
        if not holds and own.isdisjoint(probe.seen) and not (run and has_shown(round, node.path, step, run)):
            return Flaw(active.index, condition, f"{step} needs {shortfall(condition, round.facts)}")
    return None


def _yet_to_come(round: Round, rules: Rules, run: StepRun) -> list[Effect]:
    """The open step's effects, such that an increment which the game has made already does not count twice."""
    before = {(proof.fact, proof.key): proof.value for proof in run.proofs if proof.op != "=="}
    effects = []
    for effect in rules.effects:
        if effect.op == "=" or round.chart.facts[effect.fact].owned:
            effects.append(effect)
        elif (effect.fact, effect.key) in before:
            effects.append(
                Effect(effect.fact, effect.key, "=", before[effect.fact, effect.key] + effect.operand(round.facts))
            )
        elif effect.operand(round.facts) > 0:  # there is no telling, so the plan has the benefit of the doubt
            effects.append(effect)
    return effects
