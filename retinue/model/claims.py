"""`Claim`: what a step needs for itself, how much of it, and for how long."""

import math

from retinue.model.conditions import Compare, Condition
from retinue.model.effects import Effect
from retinue.model.errors import DefinitionError
from retinue.model.facts import Fact
from retinue.model.params import Param, table_of
from retinue.model.resources import Resource
from retinue.model.tables.searches import WHOLE, Need
from retinue.model.terms import Arithmetic
from retinue.model.things import Fields, field_fact
from retinue.model.values import Keep, Value, freeze, plain_number


class Claim:
    """A claim with options, for an action's `claims`: on a target, a `Resource`, or `resource[key]`.

    amount: claim only so much of a target's field, as in `Claim(stack.size, amount=3)`.
    lasting: hold it until the mode is left, and not only until the plan ends.
    reusable: the step does not use the thing up, so later steps may use it too. A lasting claim is reusable.
    """

    def __init__(
        self,
        what: Param | Fields | Fact | Resource | Condition,
        *,
        amount: float | None = None,
        lasting: bool = False,
        reusable: bool = False,
    ) -> None:
        self.lasting, self.reusable = lasting, reusable or lasting
        self._condition = _of_whole(what) if amount is None else _of_amount(what, amount)

    def __repr__(self) -> str:
        return f"Claim({self._condition})"


def as_claim(what: Claim | Param | Fields | Resource | Condition) -> Claim:
    return what if isinstance(what, Claim) else Claim(what)


def condition_of(claim: Claim) -> Compare:
    """What holds while it can be had. In plans and records, this stands for the claim."""
    return claim._condition


def thing_claimed(condition: Compare) -> tuple[Value, Need] | None:
    """The id and the need, unless the claim is on a `Resource`."""
    if condition.op == ">=":
        return condition.key[0], (condition.key[1].partition(" ")[2], condition.value)
    return (condition.key[0], WHOLE) if condition.value else None


def using_up(claim: Claim, effects: tuple[Effect, ...]) -> list[Effect]:
    """The prediction that keeps a plan from using a thing twice. An effect on the claimed field says that already."""
    condition = claim._condition
    if claim.reusable or (claimed := thing_claimed(condition)) is None or claimed[1] is None:
        return []
    thing, (field, amount) = claimed[0], claimed[1]
    if not field:
        return [Effect(condition.fact, (thing, ".used"), "=", True, expected=True)]
    if any((effect.fact, effect.key) == (condition.fact, (thing, f".{field}")) for effect in effects):
        return []
    return [Effect(condition.fact, (thing, f".used {field}"), "+=", amount, expected=True)]


def _of_whole(what: object) -> Compare:
    if isinstance(what, Param) and (table := table_of(what)) is not None:
        what = Fields(table, what)
    if isinstance(what, Fields):
        free = what.free
        return Compare(free.name, free.key, "is", True).declaring(free)
    claim = what.free if isinstance(what, Resource) else what
    if not isinstance(claim, Compare) or not any(found.places for found in claim.declarations()) or claim.value:
        raise DefinitionError(f"claims= takes a Resource, resource[key], a target or a Claim, not `{what}`")
    return claim


def _of_amount(what: object, amount: Value) -> Compare:
    rules = what.declaration.table if isinstance(what, Fact) else None
    defaults = dict(zip(rules.layout.fields, rules.layout.defaults, strict=True)) if rules else {}
    if not isinstance(what, Fact) or not rules or type(defaults.get(what.key[1][1:])) not in (int, float):
        raise DefinitionError("an amount is claimed of a target's field that is a number: Claim(stack.size, amount=3)")
    amount = amount if isinstance(amount, Arithmetic) else freeze(amount, Keep.NONE)
    if type(amount := plain_number(amount)) not in (int, float) or not 0 < amount < math.inf:
        raise DefinitionError(f"a claim's amount is a fixed number above 0, not {amount!r}")
    left = field_fact(what.declaration, what.key[0], f"unclaimed {what.key[1][1:]}")
    return Compare(left.name, left.key, ">=", amount).declaring(left)
