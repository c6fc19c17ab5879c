"""`Resource` and `Claim`: what a step needs for itself, how much of it, and for how long."""

import math
from typing import Any

from msgspec import Struct

from retinue.model.declarations import Declaration, Sharing
from retinue.model.effects import Effect
from retinue.model.errors import DefinitionError
from retinue.model.expr import (
    Arg,
    Compare,
    Condition,
    Const,
    Expr,
    Get,
    Need,
    Op,
    compared,
    negated,
    truth_of,
)
from retinue.model.facts import Fact, part_of
from retinue.model.operators import NEGATION
from retinue.model.params import Param, table_of
from retinue.model.refs import Field, Free, Key, Used
from retinue.model.terms import Arithmetic
from retinue.model.things import Fields
from retinue.model.values import Keep, Keyed, Value, freeze, plain_number
from retinue.model.view import NO_FACTS


class Resource:
    """Something that only so many NPCs can use at once, such as beds or a well.

    An action claims `resource[key]`, such as one bed, or the resource itself. Each of those has `places` places.
    `resource[key]` is also a condition, true while a place is free for this NPC. Planners see what is taken in
    `resource.taken`, a keyed fact with a name such as "bed_taken".
    """

    __iter__ = None

    def __init__(self, name: str, places: int = 1, *, shared: Sharing = "world") -> None:
        if type(places := plain_number(places)) is not int or places < 1:
            raise DefinitionError(f"resource {name!r}: places is a whole number, 1 or more, not {places!r}")
        self.name = name
        self.taken = Fact(f"{name}_taken", {}, shared=shared)
        self.taken._declare(Declaration(self.taken.name, Keyed(), shared=shared, places=places, written_as={}))

    def __getitem__(self, key: object) -> Condition:
        return ~self.taken[key]

    @property
    def free(self) -> Condition:
        """The condition that the resource itself, with no key, has a place for this NPC."""
        return self[self.name]

    def __repr__(self) -> str:
        return f"Resource({self.name!r})"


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
        self._what, self._amount = _of_whole(what) if amount is None else _of_amount(what, amount)
        if not all(type(node) in (Arg, Const, Op) for part in self._what.parts for node in part.walk()):
            raise DefinitionError(f"a claim's key is a value or a Param, as a fact could change under it: `{what}`")

    def __repr__(self) -> str:
        return f"Claim({self._what})"


class StepClaim(Struct, frozen=True, array_like=True, gc=False):
    """A claim of one step of a plan."""

    ref: Key | Free
    """A key of a resource's `taken`, or what is free of a thing."""
    amount: float
    lasting: bool
    reusable: bool
    step: int


class ActionClaim(Struct, frozen=True):
    """A claim at its place in an action, where its parameters have their positions."""

    what: Get
    amount: float
    lasting: bool
    reusable: bool

    @property
    def need(self) -> Need | None:
        """None for a place."""
        return Need(self.what.ref.field, self.amount) if isinstance(self.what.ref, Free) else None

    @property
    def condition(self) -> Condition:
        """What holds while it can be had."""
        if (need := self.need) is None:
            return negated(self.what)
        return compared(">=", self.what, Const(need.amount)) if need.field else truth_of(self.what)

    def of_step(self, args: tuple[Value, ...], step: int) -> StepClaim:
        ref: Any = self.what.ref
        if self.what.key is not None:
            ref = ref.at(freeze(self.what.key.evaluate(NO_FACTS, args)))
        return StepClaim(ref, self.amount, self.lasting, self.reusable, step)

    def using_up(self, effects: tuple[Effect, ...]) -> list[Effect]:
        """The prediction that keeps a plan from using a thing twice, unless an effect on the claimed field does."""
        free, key = self.what.ref, self.what.key
        if self.reusable or not isinstance(free, Free):
            return []
        if any(effect.target == Get(Field(free.fact, free.thing, free.field), key) for effect in effects):
            return []
        used = Get(Used(free.fact, free.thing, free.field), key)
        return [Effect.of(used, "+=" if free.field else "=", Const(self.amount if free.field else True), expected=True)]


def _of_whole(what: object) -> tuple[Get, float]:
    if isinstance(what, Param) and (table := table_of(what)) is not None:
        what = Fields(table, what)
    if isinstance(what, Fields):
        return what.free._expr, math.inf
    claim = what.free if isinstance(what, Resource) else what
    if isinstance(claim, Expr) and any(found.places for found in claim.declarations()):
        match claim:
            case Compare(ref, "is", False):
                return Get(ref).declaring(*claim.declarations()), 1
            case Op(name, (Get() as taken,)) if name == NEGATION:
                return taken, 1
    raise DefinitionError(f"claims= takes a Resource, resource[key], a target or a Claim, not `{what}`")


def _of_amount(what: object, amount: Value) -> tuple[Get, float]:
    rules, field = (what.declaration.table, what._expr.ref) if isinstance(what, Fact) else (None, None)
    if not (
        isinstance(what, Fact)
        and rules
        and isinstance(field, Field)
        and type(rules.default_of(field.field)) in (int, float)
    ):
        raise DefinitionError("an amount is claimed of a target's field that is a number: Claim(stack.size, amount=3)")
    amount = amount if isinstance(amount, Arithmetic) else freeze(amount, Keep.NONE)
    if type(amount := plain_number(amount)) not in (int, float) or not 0 < amount < math.inf:
        raise DefinitionError(f"a claim's amount is a fixed number above 0, not {amount!r}")
    return part_of(what.declaration, Free(field.fact, None, field.field), what.key)._expr, amount
