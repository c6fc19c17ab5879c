"""`Action`: what a kind of step needs, does and costs."""

import copy
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from retinue.model.claims import ActionClaim, Claim, Resource, StepClaim
from retinue.model.clock import CLOCK
from retinue.model.conditions import as_conditions, declared_in
from retinue.model.declarations import Declaration, by_name
from retinue.model.effects import Effect
from retinue.model.errors import DefinitionError
from retinue.model.expr import Arg, Args, Condition, ConditionLike, Const, Expr, Find, refuse_columns
from retinue.model.facts import declarations_in
from retinue.model.kinds import WithOwnTypes
from retinue.model.pacing import Cooldown, Cooling, as_cooldown
from retinue.model.params import Param, membership, search_of, table_of, with_drawn
from retinue.model.rates import NEVER
from retinue.model.refs import Used
from retinue.model.steps import Step, frozen_around_operands
from retinue.model.terms import Arithmetic, Term, as_term, may_be_number
from retinue.model.things import Fields
from retinue.model.values import NUMBERS, Value, freeze_name, in_given_order, in_order, plain_number
from retinue.model.view import NO_FACTS, Declared, Facts, OfFacts, View, view_of

_Expr = TypeVar("_Expr", bound=Expr)


class Rules(Struct, frozen=True, gc=False):
    """How one step runs."""

    requires: tuple[Condition, ...] = ()
    effects: tuple[Effect, ...] = ()
    during: tuple[Condition, ...] = ()
    verify: tuple[Condition, ...] | None = None
    repeat: bool = False
    time_limit: int | None = None
    claims: tuple[Condition, ...] = ()
    lasting: tuple[Condition, ...] = ()
    """Those of the claims that are held until the mode is left."""
    of_targets: tuple[int, ...] = ()
    """The indexes of those of `requires` that are about its targets alone. They are watched while it runs."""
    open_ended: bool = False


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
    duration: how many ticks a plan allows for it: a number, or a term that is worked out when it starts.
    params: its parameters, in the order of the command's arguments.
    during: must hold at the start and all the while it runs.
    verify: conditions that prove success, in place of the check of each effect.
    repeat: issue it again, with no failure, until the effects hold.
    time_limit: in ticks, over all repeats.
    open_ended: it may take any time, like sleeping or standing guard, so it is never reported as stalled.
    uninterruptible: once begun, it is left to finish, up to its `time_limit`, which it must have.
    claims: the places and targets that it needs. A plan takes all of its claims, or none, when it is adopted.
    cooldown: the ticks after its success before it can start again, or a `Cooldown` that is shared.
    """

    def __init__(
        self,
        name: str,
        *,
        requires: Iterable[ConditionLike] = (),
        effects: Iterable[Effect] = (),
        expects: Iterable[Effect] = (),
        cost: float | Term | Declared | OfFacts[float] = 1,
        duration: float | Term | Declared | Param | None = None,
        params: Iterable[Param] = (),
        during: Iterable[ConditionLike] = (),
        verify: Iterable[ConditionLike] | None = None,
        repeat: bool = False,
        time_limit: int | None = None,
        open_ended: bool = False,
        uninterruptible: bool = False,
        claims: Iterable[Resource | Condition | Param | Fields | Claim] = (),
        cooldown: int | Cooldown = 0,
    ) -> None:
        if not isinstance(name, str) or not name:
            raise DefinitionError(f'an Action takes its name first, as in Action("reload"); got {name!r}')
        self.name = freeze_name(name)
        self.cost = as_term(cost) if isinstance(cost, Arithmetic) else plain_number(cost)
        self.params = in_given_order(params, f"the params of {name!r}")
        self._kinds = tuple(getattr(param, "_kind", None) for param in self.params)
        if any(self._kinds) and callable(self.cost):
            self.cost = WithOwnTypes(self.cost, self._kinds)
        self.uninterruptible = uninterruptible
        try:
            self._positions = _positions_of(self.params)
            given = [as_claim(claim) for claim in (in_order(claims) if isinstance(claims, Iterable) else [claims])]
            if (cooldown := as_cooldown(cooldown)).ticks:
                cooling = Cooling(self.name, cooldown)
                requires, effects = (*as_conditions(requires), cooling.is_over), (*as_effects(effects), cooling.start)
                given += [Claim(cooling.place)] if cooling.place else []
            self._claims = tuple(ActionClaim(self._placed(c._what), c._amount, c.lasting, c.reusable) for c in given)
            self.claims = tuple(claim.condition for claim in self._claims)
            does = (*as_effects(effects), *(effect.but(expected=True) for effect in as_effects(expects)))
            rules = self._rules_from(requires, does, during, verify, repeat, plain_number(time_limit))
            self._rules = replace(rules, open_ended=True) if open_ended else rules
            self._duration = self._duration_from(duration)
            self._cost = self._placed(refuse_columns(self.cost._expr)) if isinstance(self.cost, Term) else None
            self._searches = {at: self._search_for(at) for at, param in enumerate(self.params) if table_of(param)}
            self._check()
            self.facts = by_name(self._declarations())
        except DefinitionError as error:
            raise DefinitionError(f"action {name!r}: {error}") from None
        self.has_targets = bool(self._searches)
        self.writes = tuple(dict.fromkeys(effect.fact for effect in self._rules.effects))

    def __call__(self, *args: object) -> Step:
        """The step that does this action with these arguments. In `do=`, a fact, a term or a search may be one."""
        return ActionStep(self.name, frozen_around_operands(with_drawn(args))).of(self)

    @property
    def has_rules(self) -> bool:
        """Whether it has any conditions, effects or limits, which a mode must know to run its steps."""
        return self._rules != Rules() or self._duration is not None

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
        rules = self._rules if args is self.params else open_rules(self, args)
        if not self.params or args is self.params:
            return rules

        def given(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
            return tuple([condition.given(args) for condition in conditions])

        return replace(
            rules,
            requires=given(rules.requires),
            effects=tuple([effect.given(args) for effect in rules.effects]),
            during=given(rules.during),
            verify=rules.verify and given(rules.verify),
            claims=given(rules.claims),
            lasting=given(rules.lasting),
        )

    def cost_in(self, facts: Facts, args: tuple[Value, ...] = ()) -> float:
        """What it costs on these facts, with these arguments."""
        cost: Value = self.cost
        if self._cost is not None:
            if (cost := self._cost.evaluate(view_of(facts), args)) is None or cost == math.inf:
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
        for at, param in enumerate(self.params):
            if at in self._searches:
                search = target_search(self, at, limit)
                found = [(*args, thing) for args in found for thing in search.evaluate(view_of(facts), args)]
            else:
                found = [(*args, option) for args in found for option in param.options(facts)]
        return found

    def _placed(self, expr: _Expr) -> _Expr:
        """With its parameters at their positions."""

        def place(node: Expr) -> Expr:
            if type(node) is Arg and node.name not in self._positions:
                raise DefinitionError(f"it uses the parameter {node.name!r}; list it in params=[...]")
            return Arg(node.name, self._positions[node.name]) if type(node) is Arg else node

        return expr.rewritten(place) if expr.has_args else expr  # type: ignore[return-value]

    def _rules_from(
        self,
        requires: Iterable[ConditionLike],
        effects: tuple[Effect, ...],
        during: Iterable[ConditionLike],
        verify: Iterable[ConditionLike] | None,
        repeat: bool,
        time_limit: int | None,
    ) -> Rules:
        def placed(conditions: Iterable[ConditionLike]) -> tuple[Condition, ...]:
            return tuple(map(self._placed, as_conditions(conditions)))

        targets = placed([condition for param in self.params for condition in membership(param)])
        needs, kept = (*targets, *placed(requires)), placed(during)
        watched = [at for at, need in enumerate(needs) if at < len(targets) or (targets and is_of_things(need))]
        watched = [at for at in watched if CLOCK not in needs[at].declarations()]  # a shop may shut behind him
        does = tuple([effect.rewritten(self._placed) for effect in effects])
        does += tuple([effect for claim in self._claims for effect in claim.using_up(does)])
        lasting = tuple(claim.condition for claim in self._claims if claim.lasting)
        proof = None if verify is None else placed(verify)
        return Rules(
            needs + kept + self.claims, does, kept, proof, repeat, time_limit, self.claims, lasting, tuple(watched)
        )

    def _duration_from(self, duration: object) -> Expr | None:
        if isinstance(duration, Arithmetic) and may_be_number(duration):
            return self._placed(refuse_columns(as_term(duration)._expr))
        ticks: Value = plain_number(duration)
        if ticks is not None and not (type(ticks) in NUMBERS and 0 <= ticks < math.inf):
            raise DefinitionError(f"a duration is a number of ticks, 0 or more, or a term; not {duration!r}")
        return None if ticks is None else Const(ticks)

    def _search_for(self, at: int) -> Find:
        search = self._placed(search_of(param := self.params[at]))
        for other in search.walk():
            if type(other) is Arg and self._positions[other.name] >= at:
                raise DefinitionError(f"the target {param} depends on {other}, so list that before it in params=")
        needs = [claim.need for claim in self._claims if claim.need and claim.what.key == Arg(param.name, at)]
        return search.but(need=needs[-1]) if needs else search

    def _check(self) -> None:
        if not callable(self.cost) and self._cost is None:
            self.cost_in(NO_FACTS)
        limit = self._rules.time_limit
        if limit is not None and (type(limit) is not int or limit < 1):
            raise DefinitionError(f"time_limit is a number of ticks, 1 or more, not {limit!r}")
        if self.uninterruptible and limit is None:
            raise DefinitionError("an uninterruptible action needs a time_limit, or it could hold its NPC for ever")
        written = Counter(effect.target for effect in self._rules.effects if not effect.is_conditional)
        if twice := [target for target, count in written.items() if count > 1]:
            raise DefinitionError(f"it has two effects on {twice[0]}; keep one")

    def _declarations(self) -> list[Declaration]:
        rules = self._rules
        return [
            *declared_in(rules.requires + (rules.verify or ())),
            *(found for effect in rules.effects for found in effect.declarations()),
            *(() if self._duration is None else (CLOCK, *self._duration.declarations())),
            *declarations_in(self.cost, *(param.among for param in self.params)),
        ]

    def __repr__(self) -> str:
        return f"Action({self.name!r})"


def open_rules(action: Action, args: Args) -> Rules:
    """With the parameters left open, to be evaluated on these arguments."""
    if action.params and len(args) != len(action.params):
        raise DefinitionError(f"action {action.name!r} takes the arguments {action.params}, not {args}")
    return action._rules


def inputs_in(rules: Rules) -> list[Expr]:
    """All that decides whether a step can start, and what it does."""
    return [*rules.requires, *[part for effect in rules.effects for part in effect.inputs]]


def target_search(action: Action, at: int, limit: int | None = None) -> Find:
    """For the things that a target could be and that the action could claim. It takes the arguments before it."""
    search = action._searches[at]
    return search if limit is None else search.but(limit=min(limit, search.limit or limit))


def cost_term(action: Action) -> Expr | None:
    """None if its cost is a number or a function. It takes a step's arguments."""
    return action._cost


def duration_term(action: Action) -> Expr | None:
    """It takes a step's arguments."""
    return action._duration


def ticks_for(action: Action | None, facts: View, args: Args) -> int:
    """How long a step takes from these facts, rounded up. With no way to its target, it never ends."""
    if action is None or action._duration is None:
        return 0
    if (ticks := action._duration.evaluate(facts, args)) is None:
        return NEVER
    if type(ticks) not in NUMBERS or not ticks >= 0:
        raise DefinitionError(f"the duration of {action.name!r} must be a number of ticks, 0 or more, not {ticks!r}")
    return math.ceil(round(min(ticks, NEVER), 9))


def without_time(action: Action, is_kept: Callable[[Condition], bool]) -> Action:
    """For a planner to try out: the action with no duration, and with only those conditions and filters."""
    twin, needs = copy.copy(action), action._rules.requires
    twin._rules, twin._duration = replace(action._rules, requires=tuple(filter(is_kept, needs)), of_targets=()), None
    twin._searches = {at: find.but(where=tuple(filter(is_kept, find.where))) for at, find in action._searches.items()}
    return twin


def claims_of(steps: Iterable[Step], actions: Mapping[str, Action]) -> list[StepClaim]:
    return [
        claim.of_step(step.args, number)
        for number, step in enumerate(steps)
        if step.name in actions
        for claim in actions[step.name]._claims
    ]


def as_claim(what: Claim | Param | Fields | Resource | Condition) -> Claim:
    return what if isinstance(what, Claim) else Claim(what)


def _positions_of(params: tuple[Param, ...]) -> dict[str, int]:
    positions = {param.name: at for at, param in enumerate(params) if isinstance(param, Param)}
    if len(positions) != len(params):
        raise DefinitionError("params= takes Param objects, each with a name of its own")
    return positions


def is_of_things(condition: Condition) -> bool:
    declared = list(declared_in([condition]))
    return bool(declared) and all(declaration.table for declaration in declared)


def as_effects(effects: Iterable[Effect] | Effect) -> tuple[Effect, ...]:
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
    """The rules of the action that the step names, with the step's own. Evaluate them on the step's arguments."""
    requires: tuple[Condition, ...] = step.requires  # type: ignore[assignment]
    if (action := actions.get(step.name)) is None:
        return Rules(requires, tuple(step.effects))
    rules = open_rules(action, step.args) if action.params else action._rules
    if not requires and not step.effects:
        return rules
    stated = [effect.given(step.args) for effect in rules.effects] if step.effects else ()
    own = [effect for effect in step.effects if effect not in stated]  # what both state happens once
    return replace(rules, requires=rules.requires + requires, effects=(*rules.effects, *own))


def with_reusable(action: Action, targets: Collection[int]) -> Action:
    """For a planner to try out: the action, but for using up the targets at these positions."""
    keys, twin = [Arg(action.params[at].name, at) for at in targets], copy.copy(action)
    kept = [e for e in action._rules.effects if not (type(e.ref) is Used and e.key_from in keys)]
    twin._rules = replace(action._rules, effects=tuple(kept))
    return twin


def uses_things_up(action: Action) -> bool:
    return any(claim.need and not claim.reusable for claim in action._claims)
