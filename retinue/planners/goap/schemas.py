"""An action whose targets are still open, taken apart once so that trying a thing costs little."""

from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any, TypeAlias

from retinue.model.actions import Action, target_search
from retinue.model.binding import Placeholder, bound, has_param, params_in
from retinue.model.claims import thing_claimed
from retinue.model.conditions import Compare, Condition, Relation, formula_of, is_storable
from retinue.model.effects import Effect, operand_of
from retinue.model.formulas import OPERATORS, Formula, evaluate, mapped, straight_line, walk
from retinue.model.params import Param, membership, table_of
from retinue.model.tables.searches import WHOLE, Need
from retinue.model.terms import Term
from retinue.model.values import Ref, Value, total
from retinue.model.view import View
from retinue.planners.goap.arithmetic import Route, least, route_of
from retinue.planners.goap.variables import USED, Tables, calls_code, is_lifted, refs_of_formula

Args: TypeAlias = tuple[Value, ...]
OfArgs: TypeAlias = Callable[[View, Args], Any]


class Target:
    """A parameter that ranges over things. Its search also filters by the preconditions on its own fields."""

    def __init__(self, schema: "Schema", at: int, tables: Tables) -> None:
        action = schema.action
        self.at, self.param = at, action.params[at]
        search = bound(target_search(action, self.param, (), None), schema.binding)
        _, self.table, _, where, self.origin, self.radius, self.score, self.limit, need = search
        self.need: Need = need
        self.rules = tables[self.table]
        self.position = f".{self.rules.layout.position}"
        self.own = tuple([condition.bind(schema.binding) for condition in membership(self.param)])
        """What must hold of it whatever the action does with it."""
        claims = [
            claim for claim in schema.rules.claims if (claimed := thing_claimed(claim)) and claimed[0] is self.param
        ]
        self.own += tuple(claims)
        self.assured = [c for c in self.own if self._is_assured(c)]
        """Those of which the search makes sure."""
        others = [condition for condition in schema.rules.requires if condition not in self.own and not self.limit]
        filters = [part for condition in others if (part := self._as_filter(condition, action.params[: at + 1]))]
        self.where: tuple[Formula, ...] = tuple(map(isolated, (*where, *filters)))
        self._search = ("find", self.table, "all", self.where, *[part and isolated(part) for part in search[4:7]])
        self.is_dependent = has_param(self._search)
        self.calls_code = calls_code(self.search(None), tables)
        self.is_used_up = any(e.fact == self.table and e.key == (self.param, USED) for e in schema.rules.effects)
        """Whether a step takes the whole of it."""
        order = [ref for part in (self.origin, self.score) if part for ref in refs_of_formula(part, tables)]
        order += [(self.table, self.position)] * bool(self.origin)
        choice = [ref for part in (*self.where, self.radius) if part for ref in refs_of_formula(part, tables)]
        choice += [(self.table, f".{need[0]}")] if need and need[0] else []
        choice += order * bool(self.radius or self.limit) + [(self.table, USED)] * bool(self.limit)
        self.chosen_by: list[Ref] = choice
        """What decides which things it can be."""
        self.ordered_by: list[Ref] = order

    def search(self, limit: int | None) -> Formula:
        return (*self._search, min(limit, self.limit) if limit and self.limit else limit or self.limit, self.need)

    def _is_assured(self, condition: Condition) -> bool:
        if not isinstance(condition, Compare) or not condition.key[1].startswith((".free", ".unclaimed ")):
            return True
        return condition.op != "==" and thing_claimed(condition) == (self.param, self.need)

    def _as_filter(self, condition: Condition, known: tuple[Param, ...]) -> Formula:
        formula = formula_of(condition)
        params = list(params_in(formula))
        if self.param not in params or not is_storable(condition) or any(param not in known for param in params):
            return None
        compared = [leaf for leaf in condition.leaves() if isinstance(leaf, Compare) and leaf.other is not None]
        keyed = [f for c in compared for f, key in ((c.fact, c.key), (c.other, c.other_key)) if key is not None]
        if any(fact != self.table for fact in keyed):
            return None  # an absent key counts as 0 in a comparison, and not in a formula
        if any(part[0] == "find" for part in walk(formula)):
            return None
        formula = self._with_columns(formula)
        return None if self.param in params_in(formula) else formula

    def _with_columns(self, formula: Formula) -> Formula:
        if formula == ("const", self.param):
            return ("column", self.table, "id")
        if formula[:2] == ("fact", self.table) and formula[2][0] is self.param:
            field = formula[2][1][1:]
            return ("column", self.table, field) if field in (*self.rules.layout.fields, "id") else formula
        return mapped(formula, self._with_columns)


class Schema:
    """`args` holds the `Param` itself for each argument that is open."""

    def __init__(self, action: Action, args: Args, tables: Tables) -> None:
        self.action, self.args, self.rules = action, args, action.rules(args)
        self.binding = {param.name: arg for param, arg in zip(action.params, args, strict=True)}
        self.places = {param.name: at for at, param in enumerate(action.params)}
        self.targets = [Target(self, at, tables) for at, param in enumerate(action.params) if table_of(param)]
        assured = [condition for target in self.targets for condition in target.assured]
        self.distinctness = [part for a, b in combinations(self.targets, 2) if (part := _apart(a, b)) is not None]
        lifted = [c for c in self.rules.requires if is_lifted(c) and c not in assured]
        self.checks: list[Condition] = [*lifted, *self.distinctness]
        """The conditions on its targets that their searches do not settle."""
        self.term = bound(action.cost._formula, self.binding) if isinstance(action.cost, Term) else None
        self.route = route_of(self.term) if self.term else None
        self.least: float = action.cost if isinstance(action.cost, int | float) else 0
        """The least that it can cost, beside its route."""
        if self.term:
            self.least = max(total(map(least, self.route.rest if self.route else [self.term])), 0)
        self._cost = self.term and compiled(isolated(self.term), self.places)

    def bind(self, args: Args) -> dict[str, Value]:
        return dict(zip(self.places, args, strict=False))

    def cost_in(self, facts: View, args: Args) -> float:
        """As `Action.cost_in`, and quicker."""
        if self._cost is None:
            return self.action.cost_in(for_code(facts), args)
        cost = self._cost(facts, args)
        is_sound = (type(cost) is float or type(cost) is int) and cost >= 0
        return cost if is_sound else self.action.cost_in(facts, args)

    def walk(self, effect: Effect) -> Route | None:
        """Its route, if the effect moves the NPC to a place on it, for which the cost has charged."""
        route = self.route
        if route is None or (effect.fact, effect.key, effect.op) != (route.start, None, "="):
            return None
        return route if operand_of(effect) in route.stops else None


def _apart(a: Target, b: Target) -> Condition | None:
    """Two claims of one step cannot both have a thing, unless there is enough of it."""
    if a.table != b.table or a.need is None or b.need is None:
        return None
    differ = ("!=", ("const", a.param), ("const", b.param))
    if WHOLE in (a.need, b.need):
        return Relation(differ) if a.is_used_up or b.is_used_up else None
    left = ("fact", a.table, (a.param, f".unclaimed {a.need[0]}"))
    return Relation(("or", differ, (">=", left, ("const", a.need[1] + b.need[1])))) if a.need[0] == b.need[0] else None


def for_code(facts: View) -> View:
    """The view to give a user's function. A search keeps what those read apart from what it can foresee."""
    return facts if type(facts) is View else facts.for_code()  # type: ignore[attr-defined]


def isolated(formula: Formula) -> Formula:
    """With each call made on the view that is meant for code."""
    formula = mapped(formula, isolated)
    if formula[0] != "call":
        return formula
    return (*formula[:2], lambda facts, *args: formula[2](for_code(facts), *args), *formula[3:])


def compiled(formula: Formula, places: Mapping[str, int]) -> OfArgs:
    """A function of the facts and a step's arguments, which saves binding the formula anew for each."""
    match formula:
        case ("const", Placeholder(name=name)):
            at = places[name]
            return lambda facts, args: args[at]
        case ("const", value) if not has_param(value):
            return lambda facts, args: value
        case ("fact", fact, (Placeholder(name=name), str(field))):
            at = places[name]
            return lambda facts, args: facts.read(fact, (args[at], field))
        case ("fact", fact, Placeholder(name=name)):
            at = places[name]
            return lambda facts, args: facts.read(fact, args[at])
        case ("fact", fact, key) if not has_param(key):
            return lambda facts, args: facts.read(fact, key)
        case ("distance", table, one, other):
            a, b = compiled(one, places), compiled(other, places)
            if table is None:
                return lambda facts, args: straight_line(a(facts, args), b(facts, args))
            return lambda facts, args: facts.untracked[table].measure(facts, a(facts, args), b(facts, args))
        case (op, one, other) if op in OPERATORS:
            function, a, b = OPERATORS[op], compiled(one, places), compiled(other, places)
            return lambda facts, args: function(a(facts, args), b(facts, args))
    return lambda facts, args: evaluate(bound(formula, dict(zip(places, args, strict=False))), facts)
