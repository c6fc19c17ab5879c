"""`Action`: what a kind of step needs, does and costs."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from retinue.model.arguments import frozen_around_operands, has_operands
from retinue.model.binding import bound, params_in
from retinue.model.claims import Claim, as_claim, condition_of, thing_claimed, using_up
from retinue.model.conditions import Compare, Condition, ConditionLike, as_conditions, declared_in
from retinue.model.declarations import Declaration, by_name
from retinue.model.effects import Effect, merged
from retinue.model.errors import DefinitionError
from retinue.model.formulas import Formula, evaluate, loose_column, loose_columns
from retinue.model.kinds import WithOwnTypes
from retinue.model.operands import Operand, declarations_in
from retinue.model.params import Param, membership, search_of, table_of
from retinue.model.resources import Resource
from retinue.model.steps import Step
from retinue.model.tagged import Boxed
from retinue.model.terms import Term, as_term
from retinue.model.things import Fields
from retinue.model.values import Keep, Value, freeze, freeze_name, in_given_order, in_order, label, plain_number
from retinue.model.view import Facts, OfFacts, view_of


class Rules(Struct, frozen=True, gc=False):
    """How one step runs, with every parameter bound."""

    requires: tuple[Condition, ...] = ()
    effects: tuple[Effect, ...] = ()
    during: tuple[Condition, ...] = ()
    verify: tuple[Condition, ...] | None = None
    repeat: bool = False
    time_limit: int | None = None
    claims: tuple[Compare, ...] = ()
    lasting: tuple[Compare, ...] = ()
    """Those of the claims that are held until the mode is left."""
    of_targets: tuple[int, ...] = ()
    """The indexes of those of `requires` that are about its targets alone. They are watched while it runs."""


class ActionStep(Step, frozen=True, dict=True, gc=True):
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
    expects: effects that only guide the search, and are not checked.
    cost: a number, a term, or `cost(facts, *args)`, which gets a target as its id.
    params: its parameters, in the order of the command's arguments.
    during: must hold at the start and all the while it runs.
    verify: conditions that prove success, in place of the check of each effect.
    repeat: issue it again, with no failure, until the effects hold.
    time_limit: in ticks, over all repeats.
    uninterruptible: once begun, it is left to finish, up to its `time_limit`, which it must have.
    claims: the places and targets that it needs. A plan takes all of its claims, or none, when it is adopted.
    """

    def __init__(
        self,
        name: str,
        *,
        requires: Iterable[ConditionLike] = (),
        effects: Iterable[Effect] = (),
        expects: Iterable[Effect] = (),
        cost: float | Term | Operand | OfFacts[float] = 1,
        params: Iterable[Param] = (),
        during: Iterable[ConditionLike] = (),
        verify: Iterable[ConditionLike] | None = None,
        repeat: bool = False,
        time_limit: int | None = None,
        uninterruptible: bool = False,
        claims: Iterable[Resource | Condition | Param | Fields | Claim] = (),
    ) -> None:
        if not isinstance(name, str) or not name:
            raise DefinitionError(f'an Action takes its name first, as in Action("reload"); got {name!r}')
        self.name = freeze_name(name)
        self.cost = as_term(cost) if isinstance(cost, Operand | Param) else plain_number(cost)
        self.params = in_given_order(params, f"the params of {name!r}")
        self._kinds = tuple(getattr(param, "_kind", None) for param in self.params)
        if any(self._kinds) and callable(self.cost):
            self.cost = WithOwnTypes(self.cost, self._kinds)
        time_limit = plain_number(time_limit)
        self.uninterruptible = uninterruptible
        try:
            kept = as_conditions(during)
            proof = None if verify is None else as_conditions(verify)
            claimed = [as_claim(claim) for claim in (in_order(claims) if isinstance(claims, Iterable) else [claims])]
            self.claims = tuple(map(condition_of, claimed))
            targets = [
                condition for param in self.params if isinstance(param, Param) for condition in membership(param)
            ]
            needs = (*targets, *as_conditions(requires))
            watched = [at for at, need in enumerate(needs) if at < len(targets) or (targets and _is_of_things(need))]
            needs += (*kept, *self.claims)
            does = _as_effects(effects) + tuple(map(_only_expected, _as_effects(expects)))
            does += tuple(effect for claim in claimed for effect in using_up(claim, does))
            lasting = tuple(condition_of(claim) for claim in claimed if claim.lasting)
            self._rules = Rules(needs, does, kept, proof, repeat, time_limit, self.claims, lasting, tuple(watched))
            self._check()
            self.has_targets = bool(targets)
            self.is_checked_later = bool(kept or proof is not None or repeat or time_limit)
            self.facts = by_name(self._declarations())
            self._rules = replace(self._rules, effects=merged(does))
            self.writes = tuple(dict.fromkeys(effect.fact for effect in self._rules.effects))
        except DefinitionError as error:
            raise DefinitionError(f"action {name!r}: {error}") from None

    def __call__(self, *args: object) -> Step:
        """The step that does this action with these arguments. In `do=`, a fact, a term or a search may be one."""
        return ActionStep(self.name, frozen_around_operands(args) if has_operands(args) else freeze(args, Keep.ALL)).of(
            self
        )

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
        if not self.params or args is self.params:
            return self._rules
        if len(args) != len(self.params):
            raise DefinitionError(f"action {self.name!r} takes the arguments {self.params}, not {args}")
        return self._bound(self._binding(args))

    def cost_in(self, facts: Facts, args: tuple[Value, ...] = ()) -> float:
        """What it costs on these facts, with these arguments."""
        cost: Value = self.cost
        if isinstance(cost, Term):
            if (
                cost := evaluate(bound(cost._formula, self._binding(args)), view_of(facts))
            ) is None or cost == math.inf:
                return math.inf  # there is no way to the target
        elif callable(cost):
            cost = cost(facts, *args)
            cost = cost if type(cost) is int or type(cost) is float else plain_number(cost)
        if isinstance(cost, bool) or not isinstance(cost, int | float) or not 0 <= cost < math.inf:
            raise DefinitionError(f"the cost of {self.name!r} must be a finite number, 0 or more, not {cost!r}")
        return cost

    def options(self, facts: Facts, limit: int | None = None) -> list[tuple[Value, ...]]:
        """The arguments that it could have on these facts: of each target the best `limit` that it could claim."""
        found: list[tuple[Value, ...]] = [()]
        for param in self.params:
            found = [(*args, option) for args in found for option in self._options_of(param, args, facts, limit)]
        return found

    def _options_of(self, param: Param, args: tuple[Value, ...], facts: Facts, limit: int | None) -> tuple[Value, ...]:
        if table_of(param) is None:
            return param.options(facts)
        return tuple(evaluate(target_search(self, param, args, limit), view_of(facts)))

    def _binding(self, args: tuple[Value, ...]) -> dict[str, Value]:
        """Facts hold a record as a plain tuple."""
        return {p.name: freeze(arg) if type(arg) is Boxed else arg for p, arg in zip(self.params, args, strict=True)}

    def _bound(self, binding: Mapping[str, Value]) -> Rules:
        rules = self._rules
        return replace(
            rules,
            requires=tuple([condition.bind(binding) for condition in rules.requires]),
            effects=merged([effect.bind(binding) for effect in rules.effects]),
            during=tuple([condition.bind(binding) for condition in rules.during]),
            claims=tuple([claim.bind(binding) for claim in rules.claims]),
            lasting=rules.lasting and tuple([claim.bind(binding) for claim in rules.lasting]),
            verify=rules.verify and tuple([condition.bind(binding) for condition in rules.verify]),
        )

    def _check(self) -> None:
        if isinstance(self.cost, Term) and (loose := loose_columns(self.cost._formula)):
            raise loose_column(loose[0])
        if not callable(self.cost) and not isinstance(self.cost, Term):
            self.cost_in(Facts({}))
        limit = self._rules.time_limit
        if limit is not None and (type(limit) is not int or limit < 1):
            raise DefinitionError(f"time_limit is a number of ticks, 1 or more, not {limit!r}")
        if self.uninterruptible and limit is None:
            raise DefinitionError("an uninterruptible action needs a time_limit, or it could hold its NPC for ever")
        named = {param.name: param for param in self.params if isinstance(param, Param)}
        if len(named) != len(self.params):
            raise DefinitionError("params= takes Param objects, each with a name of its own")
        try:
            self._bound(named)
            bound(getattr(self.cost, "_formula", ()), named)
        except KeyError as missing:
            raise DefinitionError(f"it uses the parameter {missing}; list it in params=[...]") from None
        for at, param in enumerate(self.params):
            for other in params_in(search_of(param)) if table_of(param) else ():
                if other.name not in list(named)[:at]:
                    raise DefinitionError(f"the target {param} depends on {other}, so list that before it in params=")
        written = Counter(label(effect.fact, effect.key) for effect in self._rules.effects if not effect.is_conditional)
        if twice := next((name for name, count in written.items() if count > 1), None):
            raise DefinitionError(f"it has two effects on {twice}; keep one")

    def _declarations(self) -> list[Declaration]:
        rules = self._rules
        return [
            *declared_in(rules.requires + (rules.verify or ())),
            *(found for effect in rules.effects for found in effect.declarations()),
            *declarations_in(self.cost, *(param.among for param in self.params)),
        ]

    def __repr__(self) -> str:
        return f"Action({self.name!r})"


def target_search(action: Action, param: Param, earlier: tuple[Value, ...], limit: int | None) -> Formula:
    """The "find" formula for the things that a target could be, given the arguments before it."""
    *search, own_limit, need = search_of(param)
    for claim in action.claims:
        if (claimed := thing_claimed(claim)) is not None and claimed[0] is param:
            need = claimed[1]
    formula = (*search, own_limit if limit is None else min(limit, own_limit or limit), need)
    return bound(formula, {p.name: arg for p, arg in zip(action.params, earlier, strict=False)}) if earlier else formula


def _is_of_things(condition: Condition) -> bool:
    declared = list(declared_in([condition]))
    return bool(declared) and all(declaration.table for declaration in declared)


def _only_expected(effect: Effect) -> Effect:
    expected = replace(effect, expected=True)
    vars(expected).update(vars(effect))
    return expected


def _as_effects(effects: Iterable[Effect] | Effect) -> tuple[Effect, ...]:
    listed = tuple(in_order(effects)) if isinstance(effects, Iterable) else (effects,)
    for effect in listed:
        if not isinstance(effect, Effect):
            raise DefinitionError(f"`{effect}` is not an effect; write fact.set(value) or fact.add(amount)")
    return listed


def split_goal(goal: Iterable[ConditionLike | Action]) -> tuple[tuple[Condition, ...], tuple[Action, ...]]:
    """Its conditions, or the actions that it wants done. A planner gets those as its tasks."""
    listed = list(in_order(goal)) if isinstance(goal, Iterable) and not isinstance(goal, str) else [goal]
    jobs = tuple(item for item in listed if isinstance(item, Action))
    conditions = as_conditions([item for item in listed if not isinstance(item, Action)])
    if jobs and conditions:
        raise DefinitionError(
            f"a goal is conditions or actions; make `{conditions[0]}` a requirement of {jobs[0].name}"
        )
    return conditions, jobs


def action_table(actions: Iterable[Action]) -> dict[str, Action]:
    table: dict[str, Action] = {}
    for action in in_order(actions):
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
