"""Grounding during the search: the cheapest things for an operator's targets in a state, and the walk still to come."""

import math
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import TypeAlias

from msgspec.structs import replace

from retinue.model.expr import Arg, Condition, Const, Expr, Get, Op
from retinue.model.operators import OPERATORS, UNBOUNDED, Interval, straight_line
from retinue.model.refs import Field, Free, Ref, fact_of
from retinue.model.steps import Call, Step
from retinue.model.tables.table_view import TableView
from retinue.model.view import View
from retinue.planners.goap.heuristics import Landmarks
from retinue.planners.goap.hops import Hops, hops_of
from retinue.planners.goap.resources import Reachability, ResourceBounds, stocks_of
from retinue.planners.goap.schemas import (
    Args,
    Target,
    args_in,
    avoided_at,
    calls_code,
    coarse,
    measure_alike,
    variables_in,
)
from retinue.planners.goap.states import GROWTH, WIDTH, Choices, StateSpace, Transition
from retinue.planners.goap.task import CompiledTask, Operator, State

_LastOnes: TypeAlias = list[tuple[Target, Args]]
"""Arguments in which a target has the last thing that was tried for it, though there are more."""
_WORK_PER_TRY = 15
"""Of a state or a candidate, with its share of the search of a table."""
_SPARE = 2
"""Things that are asked for beyond the limit, since the plan may have used some."""


class _Source:
    """Where a target's things come from: the parts of a state that they depend on, and what their order says."""

    def __init__(self, target: Target, task: CompiledTask) -> None:
        schema = target.schema
        read = coarse([*target.chosen_by, *target.ordered_by, *(task.watched if target.calls_code else ())])
        facts = set(map(fact_of, read & task.changes))
        self.slots = [slot for holder, slot in task.slots.items() if fact_of(holder) in facts]
        self.sifted = None if target.table in facts else task.slots.get(target.table)
        """Its table's slot, if steps only use the things up. Those are then sifted out of a search of the snapshot."""
        self.tests = [(check, calls_code(check, task.tables)) for check in schema.checks]
        self.target = target
        self.leaves: dict[Ref, tuple[Expr, int]] = {}
        """The parts of the cost that `outline` has by name, each with the last argument that it needs."""
        self.outline = Const(0) if schema.term is None else self._outline_of(schema.term)

    def _outline_of(self, term: Expr) -> Expr:
        if type(term) is Op and OPERATORS[term.name].bounds and term.has_args and not self.target.is_order(term):
            return Op(term.name, tuple(map(self._outline_of, term.parts)))
        self.leaves[name := str(len(self.leaves))] = term, max(args_in(term), default=-1)
        return Get(name)


def _sources(task: CompiledTask, operators: list[Operator]) -> dict[Target, _Source]:
    return {target: _Source(target, task) for operator in task.lifted for target in operator.schema.targets}


def _filters(task: CompiledTask, avoid: Sequence[Call]) -> dict[Target, Expr | None]:
    """Where a step has one target, its search can pass over the things that are avoided."""
    alone = [(op.step, op.schema.targets[0]) for op in task.lifted if len(op.schema.targets) == 1]
    return {target: target.none_of(avoided_at(target.at, *step.call, avoid)) for step, target in alone}


class _Travel:
    """The landmarks for which the NPC must still get to a thing, each with the targets of its achievers.

    That is a bound where every action that moves the NPC pays for the distance, all by one measure. No detour is then
    shorter than the direct way, and none leads where the direct way does not.
    """

    def __init__(self, task: CompiledTask, operators: list[Operator]) -> None:
        self.targets: dict[int, list[Target]] = {}
        self.rates: dict[Expr, None] = {}
        self.start, self.measured_by = "", None
        if task.is_complete and any(op.schema.route and op.schema.least_rest < 0 for op in operators):
            return  # the rest of a cost might pay for the way
        for bit, achievers in Landmarks(task, operators).achievers.items():
            stops = [t for op in achievers for t in op.schema.targets if _is_nearest_stop(t, task)]
            routes = [target.schema.route for target in stops if target.schema.route]
            if not stops or len(stops) < len(achievers):
                continue
            start, table = (self.start, self.measured_by) if self.targets else (routes[0].start, routes[0].measured_by)
            walks = task.walks(start, table)
            if walks is None or not all(
                r.start == start and measure_alike(r.measured_by, table, task.tables) for r in routes
            ):
                continue
            rates = dict.fromkeys(route.rate for route in routes + walks)
            if not task.changes & coarse(variables_in(*rates)):
                self.start, self.measured_by, self.targets[bit] = start, table, stops
                self.rates |= rates


def _is_nearest_stop(target: Target, task: CompiledTask) -> bool:
    """Whether the step goes there first, and its first thing is the nearest that it could ever have."""
    changes = task.changes & coarse([*target.chosen_by, target.position])
    return target.is_first_stop and not (changes or target.find.has_args or (target.calls_code and task.watched))


class LiftedSpace(StateSpace):
    hops: Hops | None = None

    def __init__(self, task: CompiledTask, snapshot: View, budget: int, avoid: Sequence[Call] = ()) -> None:
        self._allowed = _filters(task, avoid) if avoid else {}
        super().__init__(task, snapshot, budget, avoid)
        self.budget.meter, self.budget.work_per_expansion = self.meter, _WORK_PER_TRY
        self.check_view, self._search_view = self.view.apart(), self.view.apart()
        self.considered: dict[Operator, dict[Args, Operator]] = {operator: {} for operator in task.lifted}
        self._sources, self._travel = self.derived(_sources), self.derived(_Travel)
        self._found: dict[object, tuple[Args, bool]] = {}
        targets = [target for operator in self.operators for target in operator.schema.targets]
        self.roaming = [t for t in targets if t.radius is not None and self.reach.pool(t).radius is None]
        """The targets whose radius moves with the plan."""
        self.is_roaming = bool(self.roaming)
        self._count_resources()
        try:
            self._rate = max(min([rate.evaluate(self._search_view) or 0 for rate in self._travel.rates], default=0), 0)
        except ZeroDivisionError:  # the cost says so, if it is ever worked out
            self._rate = 0

    def _reachable(self, operators: list[Operator]) -> tuple[int, list[Operator]]:
        facts, within = self.view.apart().at(self.start[1]), self.hops.things if self.hops else {}
        self.reach = Reachability(self.task, operators, self.start[0], facts, self._allowed, within)
        return self.reach.bits, self.reach.live

    def _count_resources(self) -> None:
        is_in_reach = not self.task.goal_bits & ~self.within_reach
        self.bounds = ResourceBounds(self.reach, self.derived(stocks_of), self.start) if is_in_reach else None
        self.is_hopeless = self.bounds is None or self.bounds.shortage is not None

    def confine(self) -> None:
        """Count again, with only the things that a plan can get to. It is too dear to do before every search."""
        if self.roaming and not self.is_hopeless and (hops := hops_of(self.reach, self.roaming)) is not None:
            self.hops = hops
            self.within_reach, self.operators = self._reachable(self.operators)
            self._count_resources()

    def things(self, target: Target, args: Args, values: Args, limit: int) -> tuple[Args, bool]:
        """The first `limit`, and whether there may be more. States that set out from one place share a search."""
        source = self._sources[target]
        key = (target, args[: target.at] if target.find.has_args else (), *[values[slot] for slot in source.slots])
        found, more = self._found.get(key) or ((), True)
        while True:
            things = found if source.sifted is None else _sifted(found, target, values[source.sifted])
            if len(things) >= limit or not more:
                return things[:limit], more or len(things) > limit
            asked, unsifted = max(limit + _SPARE, 2 * len(found)), list(values)
            if source.sifted is not None:
                unsifted[source.sifted] = self.start[1][source.sifted]
            found = target.search(asked, self._allowed.get(target)).evaluate(
                self._search_view.at(tuple(unsifted)), args
            )
            self._found[key] = found, (more := len(found) == asked)

    def choices(self, alike: Sequence[Operator], values: Args, width: int) -> Choices:
        """It looks past the first things for as long as one of the others might be cheaper, and the reserve lasts."""
        operator, budget = alike[0], self.budget
        if not operator.schema.targets:
            budget.count(len(alike))
            return super().choices(alike, values, width)
        costs: dict[Args, float] = {}
        limit, others_cost = width, math.inf
        while self.passes(operator.checks, values):
            options, last_ones = self._options(operator, values, limit)
            is_whole = self._price_all(operator, values, options, costs) and last_ones is not None
            others_cost = self._least_beyond(last_ones or [], values, costs) if is_whole else operator.least
            if others_cost >= min(costs.values(), default=math.inf) or not is_whole or budget.reserve <= 0:
                break
            budget.is_on_reserve, limit = True, limit * GROWTH
        budget.is_on_reserve = False
        priced = sorted([option for option in costs.items() if option[1] != math.inf], key=itemgetter(1))
        most, considered = width ** len(operator.schema.targets), self.considered[operator]
        others_cost = min(others_cost, priced[most][1]) if len(priced) > most else others_cost
        return [(considered[args], cost) for args, cost in priced[:most]], others_cost

    def _options(self, lifted: Operator, values: Args, limit: int) -> tuple[list[Args], _LastOnes | None]:
        """Its first arguments, and where their lists go on, unless the budget cut it short."""
        options, last_ones = [lifted.step.args], []
        for target in lifted.schema.targets:
            at, partial, options = target.at, options, []
            for args in partial:
                things, more = self.things(target, args, values, limit)
                options += [(*args[:at], thing, *args[at + 1 :]) for thing in things]
                last_ones += [(target, options[-1])] if more else []
                self.budget.count(0)
                if len(partial) > 1 and (len(options) > self.budget.total or self.budget.is_spent()):
                    return options if target is lifted.schema.targets[-1] else [], None
        return options, last_ones

    def _price_all(self, lifted: Operator, values: Args, options: list[Args], costs: dict[Args, float]) -> bool:
        """False if the budget cuts it short."""
        schema, considered, budget, avoid = lifted.schema, self.considered[lifted], self.budget, self.avoid
        for args in options:
            if args in costs or (avoid and (lifted.step.name, args) in avoid):
                continue
            if budget.expansions >= budget.total or (budget.is_on_reserve and budget.reserve <= 0):
                return False
            budget.count()
            if args not in considered:
                considered[args] = replace(lifted, step=Step(lifted.step.name, args), lifted=lifted)
            cost = math.inf if schema.checks and self.unmet(lifted, args, values) is not None else lifted.cost
            if cost is None:
                cost = schema.cost_in(self.cost_view.at(values), args)
                self.met_no_way |= cost == math.inf
            costs[args] = cost
        return True

    def _least_beyond(self, last_ones: _LastOnes, values: Args, costs: dict[Args, float]) -> float:
        """What a step costs at least, if one of its things comes after the last in that thing's list."""
        least, dearest = math.inf, max([cost for cost in costs.values() if cost != math.inf], default=None)
        for target, args in last_ones:
            if dearest is None or (target.is_cheapest_first and len(target.schema.targets) == 1):
                return target.schema.least if dearest is None else dearest
            source = self._sources[target]
            intervals = {name: self._interval(target, *leaf, args, values) for name, leaf in source.leaves.items()}
            least = min(least, max(target.schema.least, source.outline.bounds(intervals)[0]))
        return least

    def _interval(self, target: Target, part: Expr, last_arg: int, args: Args, values: Args) -> Interval:
        facts = self._search_view.at(values)
        if (is_known := last_arg < target.at) or target.is_order(part):
            if not isinstance(value := part.evaluate(facts, args), int | float):
                return UNBOUNDED
            return (value, value) if is_known else (value, math.inf) if target.score is None else (-math.inf, value)
        match part:
            case Get(Field(table, _, field) as variable, Arg()) if variable not in self.task.changes:
                view = self.snapshot.table(table)
                if type(view.rules.default_of(field)) in (int, float) and not view.predicted:
                    return view.table.extent(field)  # type: ignore[no-any-return]
        return part.bounds({})

    def unmet(self, lifted: Operator, args: Args, values: Args) -> Condition | None:
        """The first condition on its targets that fails."""
        for test, is_code in self._sources[lifted.schema.targets[0]].tests:
            if not test.evaluate((self.code_view if is_code else self.check_view).at(values), args):
                return test.given(args)
        return None

    def step(self, state: State, operator: Operator) -> Transition | None:
        """A lifted operator is given its cheapest things."""
        if not operator.schema.targets:
            return super().step(state, operator)
        for bound, cost in self.choices([operator.lifted or operator], state[1], WIDTH)[0]:
            if bound is operator or operator.lifted is None:
                return Transition(bound, cost, self.after(state, bound))
        return None

    def is_surplus(self, operator: Operator, state: State) -> bool:
        if not operator.schema.targets or operator.may_set & ~state[0] or operator.is_indirect or not self.bounds:
            return False
        enough, slots = self.bounds.enough, [self.task.slots.get(effect.ref) for effect in operator.writes]
        return all((state[1][slot] or 0) >= enough[slot] for slot in slots if slot is not None and slot in enough)

    def still_to_walk(self, open_landmarks: int, uses: Mapping[int, float], values: Args) -> float:
        """If each achiever of a landmark uses up its thing, the later ones go further."""
        furthest = 0.0
        for bit, targets in self._travel.targets.items():
            if self._rate and bit & open_landmarks:
                skip = uses.get(bit, 0) if len(targets) == 1 and targets[0].is_used_up and not targets[0].limit else 0
                furthest = max(furthest, min([self._way_to(t, values, int(min(skip, WIDTH - 1))) for t in targets]))
        return furthest * self._rate

    def _way_to(self, target: Target, values: Args, skip: int) -> float:
        things, _ = self.things(target, (), values, skip + 1)
        if len(things) <= skip:  # from another place, a radius may take in more
            return math.inf if target.radius is None else 0
        facts, table = self._search_view.at(values), self._travel.measured_by
        ends = facts.read(self._travel.start), facts.table(target.table).field(target.position.at(things[skip]))
        return straight_line(*ends) if table is None else facts.table(table).measure(facts, *ends)


def _sifted(things: Args, target: Target, table: TableView) -> Args:
    """Without those that the plan has used up, or of which it has left too little."""
    for ref in table.predicted:
        if ref.thing in things and ref.field == "":
            things = tuple([thing for thing in things if thing != ref.thing])
    if target.need and target.need.field and table.predicted:
        field, amount = target.need
        return tuple([thing for thing in things if table.free(Free(target.table, thing, field)) >= amount])
    return things
