"""`Htn`: the planner that users hold."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

from msgspec import structs

from retinue.model.actions import Action, action_table
from retinue.model.conditions import Compare, Condition
from retinue.model.declarations import by_name
from retinue.model.errors import DefinitionError
from retinue.model.facts import Fact, declarations_of
from retinue.model.formulas import evaluate
from retinue.model.operands import Computed, Operand
from retinue.model.reads import Read, distinct, reads_by_value, reads_of
from retinue.model.steps import Call, Step
from retinue.model.tables.table_view import TableView
from retinue.model.terms import operand_formula
from retinue.model.values import split_ref
from retinue.model.view import Facts, View, view_of
from retinue.planners.htn.derivation import Handles, derive_step, derive_steps
from retinue.planners.htn.explanation import explain
from retinue.planners.htn.language import Domain, Function, Multigoal, tuples
from retinue.planners.htn.operators import Claiming, Ruled
from retinue.planners.htn.predicted_tables import PredictedTables, with_ids
from retinue.planners.htn.search import Search, unknown_item
from retinue.planners.htn.starts import start_from, variables_of
from retinue.planners.htn.thawing import needs_thawing, thaw
from retinue.planners.htn.workspace import Workspace
from retinue.planners.protocol import DEFAULT_BUDGET, Query
from retinue.planners.rehearsal import find_flaw
from retinue.planners.results import OutOfBudget, Plan, Result

_IN_PLACE_BUDGET = 200
"""The expansions that `retarget` may make on the game's thread."""


class Htn:
    """Decomposes a task list with a GTPyhop domain's methods, trying each in turn until one leads to a plan.

    facts: the state variables, as Facts and Things, or as a GTPyhop State whose values become the defaults.
    actions: rules such as `during` and `time_limit` for the operators of the same names. If there is a table
        among the facts, the search keeps to their conditions and effects too.
    cacheable: set False if the domain depends on more than the state and its arguments.
    """

    def __init__(
        self, domain: object, *, facts: Any = (), actions: Iterable[Action] = (), cacheable: bool = True
    ) -> None:
        self.domain = Domain.of(domain)
        self.step_names = frozenset(self.domain.operators)
        self.actions = tuple(action_table(actions).values())
        self.cacheable = cacheable
        if not isinstance(facts, Iterable):
            facts = [Fact(name, value, typed=False) for name, value in variables_of(facts).items()]
        self.facts = by_name([*declarations_of(facts), *(d for action in self.actions for d in action.facts.values())])
        self._defaults = {name: d.written_as for name, d in self.facts.items() if not d.table}
        self._tables = {name: d.table for name, d in self.facts.items() if d.table}
        self._has_places = any(d.places for d in self.facts.values())
        self._shapes = {name: d.written_as for name, d in self.facts.items() if needs_thawing(d.written_as)}
        for action in self.actions:
            if action.name not in self.step_names:
                raise DefinitionError(str(unknown_item((action.name,), self.domain)))
        operators = dict(self.domain.operators)
        for action in self.actions:
            if self._tables and action.has_rules:
                operators[action.name] = Ruled(action, operators[action.name], self._shapes)
            elif action.claims:
                operators[action.name] = Claiming(action, operators[action.name])
        self.domain = replace(self.domain, operators=operators)

    @classmethod
    def of(cls, operators: Iterable[Function], methods: Mapping[str, Iterable[Function]], **options: Any) -> Self:
        """A planner from bare functions, with no `gtpyhop.Domain` and none of its globals."""
        return cls(Domain({operator.__name__: operator for operator in operators}, tuples(methods)), **options)

    def solve(self, state: Any, todo: Iterable[Any], *, budget: int = DEFAULT_BUDGET, derive: bool = False) -> Result:
        """Plan with no runtime, from a GTPyhop State or a dict of variables and tables. `state` is not changed.

        derive: give the steps their preconditions and effects, as they have when an NPC runs them.
        """
        space = start_from(state, self._defaults, self._tables)
        tasks = _with_values(todo, space.facts) if space.tables else tuple(todo)
        return self._solve(space, tasks, budget, (), {} if derive else None)

    def check(self, goal: tuple[Condition, ...], tasks: tuple[Any, ...]) -> None:
        """Refuse a mode whose tasks, or goal, the domain does not know."""
        names = self.domain.names()
        for item in tasks or map(_unigoal, goal):
            if isinstance(item, Action):
                raise DefinitionError(
                    f"an Htn takes tasks, not a goal of actions. Give the mode tasks=[...] whose methods lead to "
                    f"{item.name!r}, or use Goap"
                )
            if not isinstance(item, Multigoal) and not (isinstance(item, tuple | list) and item and item[0] in names):
                raise DefinitionError(str(unknown_item(item, self.domain)))

    def plan(self, query: Query) -> Result:
        """Answer an NPC's query. To plan with no runtime, call `solve`."""
        facts = view_of(query.facts)
        space, handles = self._start(facts)
        result = self._solve(space, query.tasks or tuple(map(_unigoal, query.goal)), query.budget, query.avoid, handles)
        _mark_read(space, facts)
        return structs.replace(result, reads=_reads(space, query)) if space.tables else result

    def retarget(self, plan: Plan, query: Query) -> Plan | None:
        """Decompose again, on the game's thread, for a plan that has lost a thing or a place. Only if that is quick."""
        if not self.cacheable or plan.reasons or len(plan.steps) > _IN_PLACE_BUDGET:
            return None
        facts = view_of(query.facts)
        space, handles = self._start(facts)
        start, search = space.beside(dict(space.base)), Search(self.domain, space, query.avoid)
        try:
            search.run(_with_values(query.tasks, facts) or tuple(map(_unigoal, query.goal)), _IN_PLACE_BUDGET)
            steps = derive_steps(search.plan or (), self.domain.operators, start.base, handles, start.tables)
            if not steps or find_flaw(steps, query.goal, facts.apart(), action_table(self.actions)):
                return None
        except Exception:  # the worker meets the same error, and reports it
            return None
        _mark_read(space, facts)
        return Plan(steps, len(steps), distinct([*_reads(space, query), *reads_of(query.goal, facts, query.declared)]))

    def revise(self, step: Step, facts: Facts) -> Step | None:
        """What an operator read may have changed harmlessly. The operator is the judge, so it runs again."""
        view = view_of(facts)
        space, handles = self._start(view)
        revised = derive_step(step.name, step.args, self.domain.operators[step.name], space, handles)
        _mark_read(space, view)
        if space.tables:
            space.tables.reads_in(view)  # so that they count as read
        return revised

    def _solve(
        self, space: Workspace, tasks: tuple[Any, ...], budget: int, avoid: tuple[Call, ...], handles: Handles | None
    ) -> Result:
        """With no `handles`, the steps are left bare."""
        search, tables = Search(self.domain, space, avoid), space.tables and space.tables.apart()
        if not search.run(tasks, budget):
            return OutOfBudget(budget)
        if (actions := search.plan) is None:
            return explain(search.dead_end, tasks, self.domain, Workspace(dict(space.base), tables))
        if handles is None:
            return Plan(tuple([Step(action[0], action[1:]) for action in actions]), len(actions))
        steps = derive_steps(actions, self.domain.operators, dict(space.base), handles, tables)
        spent = budget - search.budget_left
        is_too_large = spent > _IN_PLACE_BUDGET and (tables or self._has_places)  # to retarget
        return Plan(tuple(steps), len(actions), None, ({"expansions": spent},) if is_too_large else ())

    def _start(self, facts: View) -> tuple[Workspace, Handles]:
        """The facts as the domain expects them, and the hashes that static data replaced."""
        base = dict(facts.untracked)
        for name, shape in self._shapes.items():
            base[name] = thaw(base[name], shape)
        handles = {
            name: value for name, value in base.items() if type(value) is str and facts.resolve(value) is not value
        }
        base |= {name: facts.statics[handle] for name, handle in handles.items()}
        if TableView not in map(type, base.values()):
            return Workspace(base), handles
        views = {name: base.pop(name) for name, value in facts.untracked.items() if type(value) is TableView}
        return Workspace(base, PredictedTables(views, facts.statics)), handles


def _mark_read(space: Workspace, facts: View) -> None:
    for ref in space.refs_read(facts.untracked):
        facts.read(*split_ref(ref))


def _reads(space: Workspace, query: Query) -> tuple[Read, ...]:
    """The facts by value, as for any planner; the tables more narrowly."""
    facts = view_of(query.facts)
    reads = reads_by_value(facts.seen, facts, query.declared)
    return tuple(reads + space.tables.reads_in(facts) if space.tables else reads)


def _with_values(tasks: Iterable[Any], facts: View) -> tuple[Any, ...]:
    """With each fact, term, search and thing among their arguments replaced by its value."""

    def value_of(part: Any) -> Any:
        return evaluate(operand_formula(part), facts) if isinstance(part, Operand | Computed) else with_ids(part)

    return tuple(tuple(map(value_of, task)) if isinstance(task, tuple) else with_ids(task) for task in tasks)


def _unigoal(condition: Condition) -> tuple[Any, ...]:
    if (
        not isinstance(condition, Compare)
        or condition.key is None
        or condition.op not in ("==", "is")
        or condition.other
    ):
        raise DefinitionError(f"an Htn goal has the form fact[key] == value, not {condition}; give the mode tasks too")
    return condition.fact, condition.key, condition.value
