"""`Goap`: the planner that users hold."""

from collections.abc import Iterable, Mapping
from functools import reduce
from operator import or_
from typing import Any

from msgspec.structs import replace

from retinue.model.actions import Action, action_table
from retinue.model.conditions import Condition, ConditionLike, as_conditions, declared_in
from retinue.model.declarations import by_name
from retinue.model.errors import DefinitionError
from retinue.model.facts import Fact, declarations_of
from retinue.model.reads import Read, reads_by_value, reads_of
from retinue.model.values import Ref, ref_of
from retinue.model.view import View, view_of
from retinue.planners.goap.explanation import explain
from retinue.planners.goap.grounding import Grounder
from retinue.planners.goap.heuristic import Landmarks
from retinue.planners.goap.problem import Operator, Problem
from retinue.planners.goap.search import Ending, Search
from retinue.planners.goap.strips import Strips, strips_of
from retinue.planners.protocol import DEFAULT_BUDGET, Query
from retinue.planners.results import OutOfBudget, Plan, Result
from retinue.planners.snapshots import snapshot_of

_COMPILED_PROBLEMS = 128


class Goap:
    """Finds the cheapest sequence of actions that reaches a goal.

    facts: those that only checks and cost functions read.
    weight: above 1, the search is quicker and a plan costs at most this many times the cheapest.
    """

    cacheable = True

    def __init__(self, actions: Iterable[Action], *, facts: Iterable[Fact] = (), weight: float = 1) -> None:
        table = action_table(actions)
        if not weight >= 1:
            raise DefinitionError(f"weight is 1 (the cheapest plan) or more, not {weight!r}")
        self.actions = tuple(table.values())
        self.step_names = frozenset(table)
        self.facts = by_name([*declarations_of(facts), *(d for a in self.actions for d in a.facts.values())])
        self.weight = weight
        self._params = tuple(dict.fromkeys(param for action in self.actions for param in action.params))
        self._compiled: dict[object, tuple[Problem, dict[int, Landmarks]]] = {}

    def solve(
        self, facts: Mapping[Any, object], goal: Iterable[ConditionLike], *, budget: int = DEFAULT_BUDGET
    ) -> Result:
        """Plan with no runtime. Facts that are not given have their defaults."""
        conditions = as_conditions(goal)
        declared = {found.name: found for found in declared_in(conditions)} | self.facts
        return self.plan(Query(View(snapshot_of(facts, declared)), conditions, budget=budget, declared=declared))

    def check(self, goal: tuple[Condition, ...], tasks: tuple[Any, ...]) -> None:
        """Refuse a mode that has tasks."""
        if tasks:
            raise DefinitionError("Goap plans for a goal; a task list needs an Htn planner")

    def plan(self, query: Query) -> Result:
        """Answer an NPC's query. To plan with no runtime, call `solve`."""
        watched: frozenset[str] = frozenset()
        facts, budget = view_of(query.facts), query.budget
        while True:
            search = Search(*self._compile(query, watched), facts)
            ending = search.run(budget, self.weight)
            if ending is not Ending.NARROW:
                break
            watched |= search.strays()
            budget -= search.expansions
        if ending is Ending.FOUND:
            path = search.path_to(search.end)
            steps = tuple([operator.ground.step for operator in path])
            return Plan(steps, search.best[search.end][0], _read_set(search, path, query, found=True))
        reads = _read_set(search, search.problem.operators, query, found=False)
        if ending is Ending.SPENT:
            return OutOfBudget(query.budget, reads)
        return replace(explain(search, facts), reads=reads)

    def as_strips(self, query: Query) -> Strips:
        """The part of the actions that bears on this query, ground, for a propositional planner."""
        search = Search(*self._compile(query, frozenset()), view_of(query.facts))
        for param in search.problem.params:
            param.options(query.facts)  # so that they count as read
        return strips_of(search)

    def _compile(self, query: Query, watched: frozenset[str]) -> tuple[Problem, dict[int, Landmarks]]:
        # Only the parameters that turn out to be relevant count as read.
        unread = view_of(query.facts).apart()
        options = {param: param.options(unread) for param in self._params}
        key = (repr((query.goal, query.avoid, list(options.values()))), watched)
        if (compiled := self._compiled.get(key)) is None:
            problem = Problem(query.goal, Grounder(self.actions, options, query.avoid), watched)
            if len(self._compiled) >= _COMPILED_PROBLEMS:
                self._compiled.clear()
            compiled = self._compiled[key] = problem, {}
        return compiled

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_compiled": {}}


def _read_set(search: Search, operators: list[Operator], query: Query, found: bool) -> tuple[Read, ...]:
    """Each relevant comparison by its truth; by value, what `operators` calculate with and what callables read."""
    problem, facts, bits = search.problem, view_of(query.facts), search.start[0]
    # A true comparison that the plan does not need can only turn false, which takes away options not chosen.
    matters = ~bits | reduce(or_, [operator.needs for operator in operators], problem.goal_bits) if found else -1
    reads = [both[atom.bit & bits != 0] for atom, both in problem.plain_reads.items() if atom.bit & matters]
    if len(problem.plain_reads) < len(problem.atoms):
        compound = [atom.condition for atom in problem.atoms if atom not in problem.plain_reads]
        reads += reads_of(compound, facts, query.declared)
    by_value = facts.apart()
    for param in problem.params:
        param.options(by_value)
    refs: dict[Ref, None] = by_value.seen | search.callable_view.seen
    for operator in operators:
        for _, effect in operator.writes:
            if effect.op == "+=":
                refs[ref_of(effect.fact, effect.key)] = None
            if effect.other is not None:
                refs[ref_of(effect.other, effect.other_key)] = None
    return (*reads, *reads_by_value(refs, facts, query.declared))
