"""`Goap`: the planner that users hold."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from retinue.model.actions import Action, action_table, split_goal, with_reusable
from retinue.model.clock import NOW
from retinue.model.conditions import declared_in, in_words
from retinue.model.declarations import by_name, has_clock, kinds_in
from retinue.model.errors import DefinitionError, UsageError
from retinue.model.expr import Condition, ConditionLike
from retinue.model.facts import Fact, declarations_of
from retinue.model.refs import Ref, Used
from retinue.model.steps import Step
from retinue.model.things import Things
from retinue.model.view import View, view_of
from retinue.planners.goap.anytime import anytime, best_first, satisficing
from retinue.planners.goap.causes import causes_of
from retinue.planners.goap.compiling import Compiler
from retinue.planners.goap.explanation import Blockage, Explanation, fixtures_used_up, mistake_in_words
from retinue.planners.goap.lifted import LiftedSpace
from retinue.planners.goap.read_sets import plan_of
from retinue.planners.goap.relaxing import Relaxation
from retinue.planners.goap.retargeting import Retargeting
from retinue.planners.goap.search import Outcome, Status
from retinue.planners.goap.states import StateSpace
from retinue.planners.goap.task import Job, bit_numbers
from retinue.planners.goap.timed import TimedSearch
from retinue.planners.goap.timetable import Timetable
from retinue.planners.protocol import DEFAULT_BUDGET, Query, snapshot_of
from retinue.planners.results import LongPlan, NoPlan, OutOfBudget, Plan, Result

_TRIAL_BUDGET = 1000
"""Of a search that only tests for a mistake in the actions."""
_TRIALS_KEPT = 8


class Move(NamedTuple):
    """A step, with the numbers of the atoms that it needs, makes true and makes false."""

    step: Step
    needs: frozenset[int]
    adds: frozenset[int]
    deletes: frozenset[int]
    cost: float


class Strips(NamedTuple):
    """A problem of true-or-false atoms, numbered from 0, for an outside planner. `Goap.as_strips` makes one.

    There are no moves if the goal is out of reach even with nothing undone.
    """

    atoms: int
    start: frozenset[int]
    goal: frozenset[int]
    moves: list[Move]


class Goap:
    """Finds a sequence of actions that reaches a goal, or that gets some of them done.

    A small problem gets the cheapest plan. A large one gets a good plan, and `Plan.optimal` says which it is.

    facts: those that only checks and cost functions read.
    optimal: spend the whole budget on the search for the cheapest plan, and settle for no other.
    weight: above 1, that search is quicker and a plan costs at most this many times the cheapest. Among things, or
        many options with a computed cost, it tries the cheapest few first, and may then miss that bound.
    satisficing: take the first plan that a greedy search finds, whatever it costs.

    By default, each stage of the search gets a share of the budget. So a larger budget proves more plans the cheapest,
    and takes longer over the others. A budget of 500 or less goes to A* alone.

    The budget also limits other work: successors, estimates, and calls of checks and cost functions. So a search whose
    states have thousands of successors runs out after few expansions. With targets, it is charged 1 for each state,
    each candidate priced, each call of the game's `distance`, and each 16 rows that it looks at. A search through a
    radius that moves with the plan stops when it has got no closer for a fortieth of the budget.

    For a step it tries the 4 cheapest things, and four times as many whenever that fails. Up to half the budget goes to
    looking for those, where the order of the things does not show which they are. Among over 16 like options with a
    computed cost, it does the same once it has met 1,000 of them. Options that only assign constants, which no check
    or cost reads, are always all tried. A `NoPlan` is a proof in every case.

    A plan with targets has a row of `reasons` for each. With `Param(among=fact)`, a plan depends only on the options
    that it uses. A `NoPlan` depends on the count of each kind of thing that it lacks, and on up to 256 fields of things
    that a check or a missing way ruled out. Only with `optimal` does it walk to one thing to get to another.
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
        self._compiler = Compiler(self.actions, self.facts, optimal)
        self._relaxation = Relaxation(self.actions, self.facts, optimal) if has_clock(self.facts.values()) else None
        self._lenient: dict[frozenset[tuple[str, int]], Goap] = {}
        """Its twins in which some targets are reusable, by those targets."""

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_lenient": {}}

    def solve(
        self, facts: Mapping[Any, object], goal: Iterable[ConditionLike | Action], *, budget: int = DEFAULT_BUDGET
    ) -> Result:
        """Plan with no runtime. Facts that are not given have their defaults."""
        return self.plan(query_for(self, facts, goal, budget))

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
        return answer(self, query, self._jobs(query))[0]

    def retarget(self, plan: Plan, query: Query) -> Plan | None:
        """Mend a plan whose thing or place has been taken, with no search.

        It puts in the cheapest of the first 4 free things (16, if they do not come in order of cost), or of the first
        256 free options of a listed parameter. It gives None if the plan then does not work, or if that takes a look at
        over 1,000 rows. It also does if the changed steps cost over 1.25 times as much as before, and another action or
        thing may cost less.
        """
        if isinstance(plan, LongPlan) or any(step.name not in self.step_names for step in plan.steps):
            return None
        if (relaxation := self._relaxation) is None:
            return Retargeting(self._compiler.schemas, self._compiler.tables_for(query), plan, query).mended()
        plan = replace(plan, steps=tuple([step for step in plan.steps if step.name in relaxation.untimed]))
        schemas, tables = relaxation.compiler.schemas, self._compiler.tables_for(query)
        mended = Retargeting(schemas, tables, plan, relaxation.of(query)).mended()
        return mended and Timetable(relaxation, query).on_time(mended)

    def as_strips(self, query: Query) -> Strips:
        """The part of the actions that bears on this query, ground, for a propositional planner."""
        task = self._compiler.compile(query, self._jobs(query), frozenset())
        if task.lifted:
            raise UsageError(f"{task.lifted[0].step.name} has targets, which a propositional planner cannot pick")
        if task.slots or task.goal_checks:
            what, how = [*task.slots, *task.goal_checks][0], "counted, copied, set conditionally or checked by code"
            raise UsageError(f"{what} is {how}, which a propositional planner cannot follow")
        for param in task.params:
            param.options(query.facts)  # so that they count as read
        space, moves = StateSpace(task, view_of(query.facts), 0, query.avoid), []
        for operator in () if space.is_hopeless else space.operators:
            if (cost := space.price(operator, ())) is not None:
                needs, adds, deletes = map(_numbers, (operator.needs, operator.sets, ~operator.keeps & ~operator.sets))
                moves.append(Move(operator.step, needs, adds, deletes, cost))
        if untracked := space.untracked_reads():
            what = min(map(str, untracked))
            raise UsageError(f"a check or a cost reads {what}, which actions change; a propositional planner cannot")
        _settle_reads(space, query)
        return Strips(len(task.atoms), _numbers(space.start[0]), _numbers(task.goal_bits), moves)

    def _jobs(self, query: Query) -> tuple[Job, ...]:
        self.check(query.goal, query.tasks)
        return tuple([(job.name, None) for job in query.tasks])

    def _search(self, space: StateSpace) -> Outcome:
        if space.is_hopeless:
            return Outcome(Status.UNSOLVABLE)
        if self.optimal or self.weight > 1:
            return best_first(space, self.weight, self.optimal).run()
        return satisficing(space) if self.satisficing else anytime(space)


def query_for(planner: Goap, facts: Mapping[Any, object], goal: Iterable[ConditionLike | Action], budget: int) -> Query:
    conditions, jobs = split_goal(goal)
    declared = {found.name: found for found in declared_in(conditions)} | planner.facts
    snapshot = View(snapshot_of(facts, declared), kinds=kinds_in(declared))
    return Query(snapshot, conditions, jobs, budget, declared=declared)


def answer(planner: Goap, query: Query, jobs: tuple[Job, ...]) -> tuple[Result, Blockage | None]:
    """With what is in the way, if there is no plan."""
    if (relaxation := planner._relaxation) is None or not relaxation.minds_time(query):
        return _answer(planner, planner._compiler, query, jobs)
    first, blockage = _answer(planner, relaxation.compiler, relaxation.of(query), jobs)
    if not first and not (
        isinstance(first, NoPlan) and relaxation.has_checks(query) and NOW in view_of(query.facts).seen
    ):
        return first, blockage
    search = TimedSearch(relaxation, query, jobs)
    return search.run(first or None, lambda: _answer(planner, planner._compiler, query, jobs)[0]), None


def _answer(planner: Goap, compiler: Compiler, query: Query, jobs: tuple[Job, ...]) -> tuple[Result, Blockage | None]:
    """With no time passing. It starts again whenever a callable makes an untracked read."""
    facts, watched, expansions, work = view_of(query.facts), frozenset[Ref](), 0, 0.0
    while True:
        task, left = compiler.compile(query, jobs, watched), query.budget - expansions
        things = LiftedSpace(task, facts, left, query.avoid) if task.lifted else None
        space = things or StateSpace(task, facts, left, query.avoid)
        space.budget.work = min(work, space.budget.most_work / 2)
        outcome = planner._search(space)
        expansions, work = expansions + space.budget.expansions, space.budget.work
        if outcome.status is Status.OUT_OF_BUDGET or not (untracked := space.untracked_reads()):
            break
        watched |= untracked
    if things and outcome.status is Status.OUT_OF_BUDGET and not space.untracked_reads():
        things.confine()
        outcome = Outcome(Status.UNSOLVABLE) if things.is_hopeless else outcome
    result: Result
    blockage = None
    if outcome.status is Status.SOLVED:
        result = plan_of(space, things, outcome, query)
    elif outcome.status is Status.OUT_OF_BUDGET:
        reads, is_unsure = causes_of(space, things, outcome, query)
        unspent = query.budget if expansions < query.budget else None
        result = OutOfBudget(min(expansions, query.budget), reads, unspent, is_unsure=is_unsure)
    else:
        reads, is_unsure = causes_of(space, things, outcome, query)
        reason, chain, ref, wanted, actual = blockage = Explanation(space, things, outcome).blockage()
        goal = " and ".join(filter(None, [in_words(task.goal), *task.jobs.names]))
        mistake = _mistake_in(planner, things, query, jobs) if things else ""
        why, fact = f"no plan for {goal}: {mistake or reason}", None if ref is None else str(ref)
        result = NoPlan(why, goal, chain, fact, wanted, actual, reads, is_unsure=is_unsure, mistake=mistake)
    _settle_reads(space, query)
    return result, blockage


def _mistake_in(planner: Goap, things: LiftedSpace, query: Query, jobs: tuple[Job, ...]) -> str:
    """In words, if there would be a plan but for a claim that uses up what looks like a fixture."""
    if not (suspects := fixtures_used_up(things)):
        return ""
    reusable = frozenset([(target.schema.action.name, target.at) for target in suspects])
    if (lenient := planner._lenient.get(reusable)) is None:
        shared = [with_reusable(a, {at for name, at in reusable if name == a.name}) for a in planner.actions]
        lenient = Goap(shared, facts=planner.facts)  # type: ignore[arg-type]
        planner._lenient = dict([*planner._lenient.items(), (reusable, lenient)][-_TRIALS_KEPT:])
    trial = Query(view_of(query.facts).apart(), query.goal, (), _TRIAL_BUDGET, (), query.declared)
    plan = answer(lenient, trial, jobs)[0]
    return mistake_in_words(suspects, plan.steps) if plan else ""


def _settle_reads(space: StateSpace, query: Query) -> None:
    """For the plan cache: a job's fact is the search's own, and an answer among things depends on their table."""
    seen = view_of(query.facts).seen
    for fact in space.task.jobs.by_fact:
        seen.pop(fact, None)
    for operator in space.task.lifted[:1]:
        seen[Used(operator.schema.targets[0].table, None)] = None


def _numbers(mask: int) -> frozenset[int]:
    return frozenset(bit_numbers(mask))
