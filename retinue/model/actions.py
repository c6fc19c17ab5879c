"""`Action`: what a kind of step needs, does and costs."""

import math
from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from retinue.model.conditions import Compare, Condition, ConditionLike, as_conditions, declared_in
from retinue.model.declarations import Declaration, by_name
from retinue.model.effects import Effect, merged
from retinue.model.errors import DefinitionError
from retinue.model.operands import Operand
from retinue.model.params import Param
from retinue.model.resources import Resource, as_claim
from retinue.model.steps import Step
from retinue.model.values import Value, freeze, label
from retinue.model.view import Facts, OfFacts


class Rules(Struct, frozen=True):
    """How one step runs, with every parameter bound."""

    requires: tuple[Condition, ...] = ()
    effects: tuple[Effect, ...] = ()
    during: tuple[Condition, ...] = ()
    verify: tuple[Condition, ...] | None = None
    repeat: bool = False
    time_limit: int | None = None
    claims: tuple[Compare, ...] = ()


class ActionStep(Step, frozen=True, dict=True):
    """A step that remembers the action from which it was made, so that a mode can find that action's rules."""

    def of(self, action: "Action") -> "ActionStep":
        self.__dict__["action"] = action
        return self


def action_behind(item: object) -> "Action | None":
    return item if isinstance(item, Action) else vars(item).get("action") if isinstance(item, ActionStep) else None


class Action:
    """Something that the game can be told to do.

    requires: must hold before it starts.
    effects: predicted for the search, and checked against the real facts once the game reports success.
    cost: a number, or `cost(facts, *args)`.
    params: its parameters, in the order of the command's arguments.
    during: must hold at the start and all the while it runs.
    verify: conditions that prove success, in place of the check of each effect.
    repeat: issue it again, with no failure, until the effects hold.
    time_limit: in ticks, over all repeats.
    claims: the shared places that it needs. A plan takes all of its claims, or none, when it is adopted.
    """

    def __init__(
        self,
        name: str,
        *,
        requires: Iterable[ConditionLike] = (),
        effects: Iterable[Effect] = (),
        cost: float | OfFacts[float] = 1,
        params: Iterable[Param] = (),
        during: Iterable[ConditionLike] = (),
        verify: Iterable[ConditionLike] | None = None,
        repeat: bool = False,
        time_limit: int | None = None,
        claims: Iterable[Resource | Condition] = (),
    ) -> None:
        if not isinstance(name, str) or not name:
            raise DefinitionError(f'an Action takes its name first, as in Action("reload"); got {name!r}')
        self.name = freeze(name)
        self.cost = cost
        self.params = tuple(params)
        try:
            kept = as_conditions(during)
            proof = None if verify is None else as_conditions(verify)
            self.claims = tuple(map(as_claim, claims if isinstance(claims, Iterable) else [claims]))
            needs = as_conditions(requires) + kept + self.claims
            self._rules = Rules(needs, _as_effects(effects), kept, proof, repeat, time_limit, self.claims)
            self._check()
            self.facts = by_name(self._declarations())
            self.writes = tuple(dict.fromkeys(effect.fact for effect in self._rules.effects))
        except DefinitionError as error:
            raise DefinitionError(f"action {name!r}: {error}") from None

    def __call__(self, *args: object) -> Step:
        """The step that does this action with these arguments."""
        return ActionStep(self.name, freeze(args)).of(self)

    @property
    def has_rules(self) -> bool:
        """Whether it has any conditions, effects or limits, which a mode must know to run its steps."""
        return self._rules != Rules()

    @property
    def repeats(self) -> bool:
        """Whether it is issued again until its effects hold."""
        return self._rules.repeat

    @property
    def is_watched(self) -> bool:
        """Whether something can end it while it runs: `during` or a time limit."""
        return bool(self._rules.during) or self._rules.time_limit is not None

    def rules(self, args: tuple[Value, ...] = ()) -> Rules:
        """Its conditions and effects for these arguments."""
        if not self.params:
            return self._rules
        if len(args) != len(self.params):
            raise DefinitionError(f"action {self.name!r} takes the arguments {self.params}, not {args}")
        return self._bound({param.name: arg for param, arg in zip(self.params, args, strict=True)})

    def cost_in(self, facts: Facts, args: tuple[Value, ...] = ()) -> float:
        """What it costs on these facts, with these arguments."""
        cost = self.cost(facts, *args) if callable(self.cost) else self.cost
        if isinstance(cost, bool) or not isinstance(cost, int | float) or not 0 <= cost < math.inf:
            raise DefinitionError(f"the cost of {self.name!r} must be a finite number, 0 or more, not {cost!r}")
        return cost

    def _bound(self, binding: Mapping[str, Value]) -> Rules:
        rules = self._rules
        return replace(
            rules,
            requires=tuple([condition.bind(binding) for condition in rules.requires]),
            effects=merged([effect.bind(binding) for effect in rules.effects]),
            during=tuple([condition.bind(binding) for condition in rules.during]),
            claims=tuple([claim.bind(binding) for claim in rules.claims]),
            verify=rules.verify and tuple([condition.bind(binding) for condition in rules.verify]),
        )

    def _check(self) -> None:
        if not callable(self.cost):
            self.cost_in(Facts({}))
        limit = self._rules.time_limit
        if limit is not None and (type(limit) is not int or limit < 1):
            raise DefinitionError(f"time_limit is a number of ticks, 1 or more, not {limit!r}")
        named = {param.name: param for param in self.params if isinstance(param, Param)}
        if len(named) != len(self.params):
            raise DefinitionError("params= takes Param objects, each with a name of its own")
        try:
            self._bound(named)
        except KeyError as missing:
            raise DefinitionError(f"it uses the parameter {missing}; list it in params=[...]") from None
        written = [label(effect.fact, effect.key) for effect in self._rules.effects]
        if twice := next((name for name in written if written.count(name) > 1), None):
            raise DefinitionError(f"it has two effects on {twice}; keep one")

    def _declarations(self) -> list[Declaration]:
        rules = self._rules
        return [
            *declared_in(rules.requires + (rules.verify or ())),
            *(found for effect in rules.effects for found in effect.declarations()),
            *(param.among.declaration for param in self.params if isinstance(param.among, Operand)),
        ]

    def __repr__(self) -> str:
        return f"Action({self.name!r})"


def _as_effects(effects: Iterable[Effect] | Effect) -> tuple[Effect, ...]:
    listed = tuple(effects) if isinstance(effects, Iterable) else (effects,)
    for effect in listed:
        if not isinstance(effect, Effect):
            raise DefinitionError(f"`{effect}` is not an effect; write fact.set(value) or fact.add(amount)")
    return listed


def action_table(actions: Iterable[Action]) -> dict[str, Action]:
    table: dict[str, Action] = {}
    for action in actions:
        if not isinstance(action, Action):
            raise DefinitionError(f"{action!r} is not an Action")
        if table.setdefault(action.name, action) is not action:
            raise DefinitionError(f"two actions are named {action.name!r}; the game could not tell them apart")
    return table


def rules_of(step: Step, actions: Mapping[str, Action]) -> Rules:
    """The rules of the action that the step names, together with the step's own."""
    requires: tuple[Condition, ...] = step.requires  # type: ignore[assignment]
    action = actions.get(step.name)
    if action is None:
        return Rules(requires, tuple(step.effects))
    rules = action.rules(step.args)
    if not requires and not step.effects:
        return rules
    return replace(rules, requires=rules.requires + requires, effects=(*rules.effects, *step.effects))
