"""What the rest of a plan needs of the present facts. It spares most rounds a simulation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from retinue.model.actions import Action, rules_of
from retinue.model.effects import Effect
from retinue.model.expr import Compare, Condition
from retinue.model.reads import Read
from retinue.model.refs import Ref, overlaps
from retinue.model.steps import Step
from retinue.model.values import Value
from retinue.model.view import View
from retinue.planners.results import Plan

LOOKAHEAD = 128
"""So many steps of a running plan are watched."""


class Regression(Struct, frozen=True, gc=False):
    """From the start of one step. While these hold, the later steps work."""

    equal: dict[Ref, Value] = {}
    others: tuple[Compare | Read, ...] = ()

    def holds(self, facts: View) -> bool:
        facts.seen |= self.equal  # only the keys count there
        if not self.equal.items() <= facts.untracked.items():
            return False
        for other in self.others:
            if not facts.answer(other) if isinstance(other, Compare) else other.moved(facts):
                return False
        return True


def with_premises(regression: Regression | None, plan: Plan) -> Regression | None:
    """None if the plan does not say which of its reads they are."""
    if regression is None or (plan.premises is None and plan.reads):
        return None
    if not plan.premises:
        return regression
    equal, others = regression.equal.copy(), []
    for read in plan.premises:
        if type(read.question) is str and read.question not in equal:
            equal[read.question] = read.version
        else:
            others.append(read)
    return Regression(equal, (*regression.others, *others))


def regressions_from(
    steps: Sequence[Step], index: int, goal: Sequence[Condition], actions: Mapping[str, Action]
) -> dict[int, Regression | None]:
    """Of that step and some that follow, by index. None where only a simulation can tell."""
    ahead = steps[index : index + 2 * LOOKAHEAD]
    end = index + len(ahead)
    regressions: dict[int, Regression | None] = dict.fromkeys(range(index, min(index + LOOKAHEAD, end)))
    backwards = _regress(ahead, goal if end == len(steps) else (), actions)
    for at, regression in zip(range(end - 1, index - 1, -1), backwards, strict=False):
        if at in regressions:
            regressions[at] = regression
    return regressions


def _regress(steps: Sequence[Step], goal: Sequence[Condition], actions: Mapping[str, Action]) -> Iterator[Regression]:
    """Last step first, and for as long as each need rests on the present facts alone, or on none of them."""
    equal: dict[Ref, Value] = {}
    others: list[Compare] = []
    needs = goal
    for step in reversed(steps):
        if (step.name in actions and actions[step.name].has_targets) or not _add(needs, equal, others):
            return
        rules = rules_of(step, actions)
        if (equal or others) and not _meet([effect.given(step.args) for effect in rules.effects], equal, others):
            return
        yield Regression(equal.copy(), tuple(others))
        needs = [need.given(step.args) for need in rules.requires] if step.args else rules.requires


def _add(needs: Iterable[Condition], equal: dict[Ref, Value], others: list[Compare]) -> bool:
    """False unless each compares one fact with a constant."""
    for need in needs:
        if type(need) is not Compare:
            return False
        is_plain = need.op == "==" and type(need.ref) is str and equal.setdefault(need.ref, need.value) == need.value
        if not is_plain and need not in others:
            others.append(need)
    return True


def _meet(effects: Sequence[Effect], equal: dict[Ref, Value], others: list[Compare]) -> bool:
    """Strike off the needs that these effects settle. False if one changes a need without settling it."""
    for effect in reversed(effects):
        written = effect.ref if effect.key_from is None else effect.fact
        if effect.fact in equal:
            if not effect.is_constant or written != effect.fact:
                return False
            del equal[written]
        for need in [need for need in others if overlaps(written, need.ref)]:
            if not effect.is_constant or written != need.ref:
                return False
            others.remove(need)
    return True
