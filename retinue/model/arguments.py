"""Facts, terms and searches among a step's arguments. They stand for their values when the step is given."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from retinue.model.formulas import evaluate
from retinue.model.operands import Computed, Operand, kind_of
from retinue.model.steps import Step
from retinue.model.terms import operand_formula
from retinue.model.values import Keep, Value, freeze
from retinue.model.view import View


def operands_in(argument: object) -> Iterator[Operand | Computed]:
    if isinstance(argument, Operand | Computed):
        yield argument
    elif type(argument) is tuple or type(argument) is list:
        for item in argument:
            if type(item) is not str and type(item) is not int:
                yield from operands_in(item)


def has_operands(argument: object) -> bool:
    return next(operands_in(argument), None) is not None


def frozen_around_operands(argument: Value) -> Value:
    """Like `freeze`, but facts, terms and searches stay."""
    if type(argument) is tuple or type(argument) is list:
        return tuple(map(frozen_around_operands, argument))
    return argument if isinstance(argument, Operand | Computed) else freeze(argument, Keep.ALL)


def value_of(argument: Value, facts: View | None) -> Value:
    """In its stored form. With no facts, each operand is None."""
    if isinstance(argument, Operand | Computed):
        value = None if facts is None else evaluate(operand_formula(argument), facts)
        return freeze(kind.revive(value), Keep.ALL) if (kind := kind_of(argument)) else value
    return tuple([value_of(item, facts) for item in argument]) if has_operands(argument) else argument


def with_values(output: Any, facts: View | None) -> Any:
    """A hook's output, with values as its arguments if it is a step."""
    if not isinstance(output, Step) or not output.args or not has_operands(output.args):
        return output
    step = replace(output, args=value_of(output.args, facts))
    if hasattr(output, "__dict__"):  # it remembers its action
        vars(step).update(vars(output))
    return step
