"""Checks that steps from a planner or a hook can be stored and run."""

from collections.abc import Container, Iterable, Mapping
from enum import Enum

from msgspec.structs import replace

from retinue.model.actions import Action, action_behind
from retinue.model.conditions import Compare, Condition, Relation, as_conditions
from retinue.model.declarations import Declaration, unknown_fact
from retinue.model.effects import Effect
from retinue.model.errors import UsageError
from retinue.model.formulas import Formula, is_data, refs_in
from retinue.model.steps import Step
from retinue.model.values import Keep, Value, freeze, freeze_name, split_ref

MAX_STEPS = 100_000


def storable_steps(
    steps: Iterable[object], declared: Mapping[str, Declaration], actions: Container[str]
) -> tuple[Step, ...]:
    checked: list[Step] = []
    for step in steps:
        if len(checked) == MAX_STEPS:
            raise UsageError(f"a plan may have {MAX_STEPS:,} steps at most")
        if (action := action_behind(step)) is not None and action.has_rules and action.name not in actions:
            raise UsageError(
                f"the mode does not know the rules of {action.name!r}; list it in the mode's actions=[...]"
            )
        checked.append(storable_step(step, declared))
    return tuple(checked)


def storable_step(step: object, declared: Mapping[str, Declaration]) -> Step:
    if isinstance(step, Action):
        step = step()
    if not isinstance(step, Step) or not isinstance(step.name, str):
        raise UsageError(f'{step!r} is not a step; write Step("name", (arg, ...))')
    try:
        requires = as_conditions(step.requires)
        for condition in requires:
            for leaf in condition.leaves():
                _check_leaf(leaf, declared)
        effects = tuple([storable_effect(effect, declared) for effect in step.effects])
        return Step(freeze_name(step.name), freeze(step.args, Keep.ALL), requires, effects)
    except UsageError as error:
        raise UsageError(f"step {step}: {error}") from None


def storable_effect(effect: object, declared: Mapping[str, Declaration]) -> Effect:
    if not isinstance(effect, Effect) or effect.op not in ("=", "+="):
        raise UsageError(f"`{effect}` is not an effect; write fact.set(value) or fact.add(amount)")
    if effect.formula is not None:
        if not is_data(effect.formula):
            raise UsageError(f"`{effect}` calls code, which a journal cannot hold; put it on an Action")
        _check_formula(effect.formula, declared)
    _check_operands(effect, declared)
    if isinstance(effect.key, Enum):  # an HTN operator's own key
        effect = replace(effect, key=freeze(effect.key))
    if not effect.is_constant:
        return effect
    return replace(effect, value=declared[effect.fact].accept(effect.value, effect.key))


def check_storable(*fields: Value) -> None:
    for field in fields:
        if field is not None:
            freeze(field, depth=1)


def _check_leaf(leaf: Condition, declared: Mapping[str, Declaration]) -> None:
    if isinstance(leaf, Compare):
        _check_operands(leaf, declared)
    elif isinstance(leaf, Relation) and is_data(leaf.formula):
        _check_formula(leaf.formula, declared)
    else:
        raise UsageError(f"the Check {leaf} is code, which a journal cannot hold; put it on an Action")


def _check_operands(term: Compare | Effect, declared: Mapping[str, Declaration]) -> None:
    check_storable(term.key, term.value, term.other_key)
    if term.fact not in declared:
        raise unknown_fact(term.fact, declared)
    if term.other is not None and term.other not in declared:
        raise unknown_fact(term.other, declared)


def _check_formula(formula: Formula, declared: Mapping[str, Declaration]) -> None:
    for name, _ in map(split_ref, refs_in(formula)):
        if name not in declared:
            raise unknown_fact(name, declared)
