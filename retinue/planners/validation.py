"""Checks that steps from a planner or a hook can be stored and run."""

from collections.abc import Container, Iterable, Mapping

from msgspec.structs import replace

from retinue.model.actions import Action, action_behind
from retinue.model.conditions import as_conditions
from retinue.model.declarations import Declaration, unknown_fact
from retinue.model.effects import Effect, in_range
from retinue.model.errors import UsageError
from retinue.model.expr import Compare, Expr, expr_of, has_operands
from retinue.model.packing import pack
from retinue.model.refs import Key, Ref, fact_of
from retinue.model.steps import Step, with_values
from retinue.model.values import Keep, Value, freeze, freeze_name
from retinue.model.view import View

MAX_STEPS = 100_000


def storable_steps(
    steps: Iterable[object], declared: Mapping[str, Declaration], actions: Container[str], facts: View | None = None
) -> tuple[Step, ...]:
    checked: list[Step] = []
    for step in steps:
        if len(checked) == MAX_STEPS:
            raise UsageError(f"a plan may have {MAX_STEPS:,} steps at most")
        if (action := action_behind(step)) is not None and action.has_rules and action.name not in actions:
            raise UsageError(
                f"the mode does not know the rules of {action.name!r}; list it in the mode's actions=[...]"
            )
        checked.append(storable_step(step, declared, facts))
    return tuple(checked)


def storable_step(step: object, declared: Mapping[str, Declaration], facts: View | None = None) -> Step:
    """A fact or a term among its arguments has its value in `facts`."""
    if isinstance(step, Action):
        step = step()
    if not isinstance(step, Step) or not isinstance(step.name, str):
        raise UsageError(f'{step!r} is not a step; write Step("name", (arg, ...))')
    try:
        requires = as_conditions(step.requires)
        for condition in requires:
            _check_expr(condition, declared)
        effects = tuple([storable_effect(effect, declared) for effect in step.effects])
        args, live = step.args, step.live
        if args and has_operands(args):
            live = tuple([(at, expr_of(arg)) for at, arg in enumerate(args) if has_operands(arg)])
            args = with_values(step, facts).args
        for _, expr in live:
            _check_expr(expr, declared)
        return Step(freeze_name(step.name), freeze(args, Keep.ALL), requires, effects, live)
    except UsageError as error:
        raise UsageError(f"step {step}: {error}") from None


def storable_effect(effect: object, declared: Mapping[str, Declaration]) -> Effect:
    if not isinstance(effect, Effect) or effect.op not in ("=", "+="):
        raise UsageError(f"`{effect}` is not an effect; write fact.set(value) or fact.add(amount)")
    for part in () if (is_fixed := effect.has_fixed_operand) else effect.inputs:
        _check_expr(part, declared)
    if (declaration := declared.get(fact_of(effect.ref))) is None:
        raise unknown_fact(effect.fact, declared)
    ref = _storable_ref(effect.ref)
    value = declaration.accept(effect.value, ref) if is_fixed and effect.op == "=" else freeze(effect.value)
    if ref is not effect.ref or value is not effect.value:
        effect = replace(effect, ref=ref, value=value)
    return in_range(effect, declaration)


def check_storable(question: object, *values: Value) -> None:
    """A ref or an expression, and values that go with it."""
    try:
        if type(question) is not str and question is not None:
            pack(question)
    except (AttributeError, TypeError, OverflowError, UnicodeError):
        raise UsageError(f"`{question}` holds something that is no plain data") from None
    for value in values:
        freeze(value, depth=1)


def _storable_ref(ref: Ref) -> Ref:
    """An HTN operator's key is whatever it used, such as an enum member."""
    if type(ref) is not Key:
        check_storable(ref)
        return ref
    return ref if (key := freeze(ref.key)) is ref.key else ref.at(key)


def _check_expr(expr: Expr, declared: Mapping[str, Declaration]) -> None:
    if type(expr) is Compare:
        check_storable(expr.ref, expr.value)
        if fact_of(expr.ref) in declared:
            return
    elif not expr.is_data:
        raise UsageError(f"`{expr}` calls code, which a journal cannot hold; put it on an Action")
    elif expr.has_args:
        raise UsageError(f"`{expr}` has a Param in it, so put it on an Action")
    for name in map(fact_of, expr.reads()):
        if name not in declared:
            raise unknown_fact(name, declared)
