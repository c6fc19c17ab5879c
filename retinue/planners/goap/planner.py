"""`Goap`: the planner that users hold."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from retinue.model.actions import Action, action_table, split_goal
from retinue.model.conditions import Condition, ConditionLike, declared_in
from retinue.model.declarations import by_name, kinds_in
from retinue.model.errors import DefinitionError
from retinue.model.facts import Fact, declarations_of
from retinue.model.things import Things
from retinue.model.values import Ref
from retinue.model.view import View, view_of
from retinue.planners.goap.anytime import anytime, satisficing
from retinue.planners.goap.compiling import Compiler
from retinue.planners.goap.explanation import explain
from retinue.planners.goap.map_reads import reads_of_map
from retinue.planners.goap.read_sets import plan_of, reads_of_failure
from retinue.planners.goap.retargeting import Retargeting
from retinue.planners.goap.schemas import Schema
from retinue.planners.goap.search import Ending, Search
from retinue.planners.goap.strips import Strips, strips_of
from retinue.planners.goap.trail import Footing
from retinue.planners.goap.variables import Tables
from retinue.planners.goap.widening import WideningSearch
from retinue.planners.protocol import DEFAULT_BUDGET, Query
from retinue.planners.results import LongPlan, OutOfBudget, Plan, Result
from retinue.planners.snapshots import snapshot_of


class Goap:
    """Finds a sequence of actions that reaches a goal, or that gets some of them done.

    A small problem gets the cheapest plan. A large one gets a good plan, and `Plan.optimal` says which it is.

    facts: those that only checks and cost functions read.
    optimal: spend the whole budget on the search for the cheapest plan, and settle for no other. Among things, or
        many options with a computed cost, it still tries the best few first.
    weight: above 1, that search is quicker and a plan costs at most this many times the cheapest.
    satisficing: take the first plan that a greedy search finds, whatever it costs.

    By default, each stage of the search gets a share of the budget. So a larger budget proves more plans the cheapest,
    and takes longer over the others. A budget of 500 or less goes to A* alone.

    The budget also limits other work: successors, estimates, and calls of checks and cost functions. So a search whose
    states have thousands of successors runs out after few expansions. With targets, it is charged 1 for each state,
    each candidate priced, each call of the game's `distance`, and each 16 rows that it looks at. A search through a
    radius that moves with the plan stops when it has got no closer for a fortieth of the budget.

    Among over 16 like options with a computed cost, it is exact until it has met 1,000 of them. Then, as with targets,
    it tries the best 4, and four times as many whenever that fails. Options that only assign constants, which no check
    or cost reads, are always all tried. A `NoPlan` is a proof in every case.

    A plan with targets has a row of `reasons` for each. With `Param(among=fact)`, a plan depends only on the options
    that it uses. A `NoPlan` depends on the count of each kind of thing that it lacks, and on up to 256 fields of things
    that a check or a missing way ruled out. The planner never walks to one thing only to get to another.
    """

    cacheable = states_its_grounds = True

    def __init__(
        self,
        actions: Iterable[Action],
        *,
        facts: Iterable[Fact | Things] = (),
        weight: float = 1,
        optimal: bool = False,
        satisficing: bool = False,
    ) -> None:
        table = action_table(actions)
        if not weight >= 1:
            raise DefinitionError(f"weight is 1 (the cheapest plan) or more, not {weight!r}")
        if sum(map(bool, (weight > 1, optimal, satisficing))) > 1:
            raise DefinitionError("optimal, satisficing and a weight above 1 each choose a search; give only one")
        self.actions = tuple(table.values())
        self.step_names = frozenset(table)
        self.facts = by_name([*declarations_of(facts), *(d for a in self.actions for d in a.facts.values())])
        self.weight, self.optimal, self.satisficing = weight, optimal, satisficing
        self._tables: Tables = {name: found.table for name, found in self.facts.items() if found.table}
        self._compiler = Compiler(self.actions, self._tables)
        self._footings: dict[str, Footing] = {}

    def solve(
        self, facts: Mapping[Any, object], goal: Iterable[ConditionLike | Action], *, budget: int = DEFAULT_BUDGET
    ) -> Result:
        """Plan with no runtime. Facts that are not given have their defaults."""
        conditions, jobs = split_goal(goal)
        declared = {found.name: found for found in declared_in(conditions)} | self.facts
        return self.plan(
            Query(
                View(snapshot_of(facts, declared), kinds=kinds_in(declared)),
                conditions,
                jobs,
                budget,
                declared=declared,
            )
        )

    def check(self, goal: tuple[Condition, ...], tasks: tuple[Any, ...]) -> None:
        """Refuse a mode whose tasks are not among its own actions."""
        for task in tasks:
            if not isinstance(task, Action):
                raise DefinitionError("Goap plans for a goal or for its own actions; a task list needs an Htn planner")
            if task not in self.actions:
                raise DefinitionError(
                    f"the job {task.name!r} is not one of the planner's actions; add it to Goap([...])"
                )

    def plan(self, query: Query) -> Result:
        """Answer an NPC's query. To plan with no runtime, call `solve`."""
        watched: frozenset[Ref] = frozenset()
        budget, work = query.budget, 0.0
        while True:
            search = self._search(query, watched, budget)
            search.work = min(work, search.most_work / 2)
            ending = self._run(search)
            _count_as_read(search, query)
            if ending is not Ending.NARROW:
                break
            watched |= search.strays()
            budget, work = budget - search.expansions, search.work
        result = self._result(search, query, ending, query.budget - budget)
        if (reach := search.problem.reach) is None:
            return result
        return replace(result, reads=(*(result.reads or ()), *reads_of_map(reach, result, self.actions, query)))

    def _result(self, search: Search, query: Query, ending: Ending, spent_before: int) -> Result:
        if ending is Ending.FOUND:
            return plan_of(search, query, self._all_footings() if search.problem.lifted else {})
        reads = reads_of_failure(search, query, is_proof=ending is not Ending.SPENT)
        if ending is Ending.SPENT:
            return OutOfBudget(min(spent_before + search.expansions, query.budget), reads)
        result = replace(explain(search), reads=reads)
        _count_as_read(search, query)
        return result

    def retarget(self, plan: Plan, query: Query) -> Plan | None:
        """Mend a plan whose thing or place has been taken, with no search.

        It puts in the cheapest of the best 4 free things, or of the first 256 free options of a listed parameter. It
        gives None if the plan then does not work. It also does if the changed steps cost over 1.25 times as much as
        before, and another action with the same effect may cost less.
        """
        if isinstance(plan, LongPlan) or any(step.name not in self.step_names for step in plan.steps):
            return None
        return Retargeting(self._all_footings(), self._compiler.tables_for(query), plan, query).mended()

    def as_strips(self, query: Query) -> Strips:
        """The part of the actions that bears on this query, ground, for a propositional planner."""
        search = self._search(query, frozenset())
        for param in search.problem.params:
            param.options(query.facts)  # so that they count as read
        strips = strips_of(search)
        _count_as_read(search, query)
        return strips

    def _run(self, search: Search) -> Ending:
        if self.optimal or self.weight > 1:
            return search.run(self.weight)
        return satisficing(search) if self.satisficing else anytime(search)

    def _search(self, query: Query, watched: frozenset[Ref], budget: int = 0) -> Search:
        self.check(query.goal, query.tasks)
        problem, kept = self._compiler.compile(query, watched)
        return (WideningSearch if problem.lifted else Search)(problem, kept, view_of(query.facts), budget)

    def _all_footings(self) -> dict[str, Footing]:
        if not self._footings:
            tables = self._tables
            self._footings = {a.name: Footing(Schema(a, a.params, tables), tables) for a in self.actions}
        return self._footings

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_footings": {}}


def _count_as_read(search: Search, query: Query) -> None:
    """Where the search had a snapshot of its own, tell the plan cache what it depended on."""
    if search.snapshot is not query.facts:
        problem, seen = search.problem, view_of(query.facts).seen
        seen |= {ref: None for ref in search.snapshot.seen if ref not in problem.jobs.facts}
        for operator in problem.lifted[:1]:
            seen[operator.sources[0].target.table, (None, ".id")] = None
