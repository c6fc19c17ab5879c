"""`Htn`: the planner that users hold."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

from msgspec import structs

from retinue.model.actions import Action, action_table
from retinue.model.declarations import by_name, kinds_in
from retinue.model.errors import DefinitionError
from retinue.model.expr import Compare, Condition
from retinue.model.facts import Fact, declarations_of
from retinue.model.reads import distinct, reads_by_value, reads_of
from retinue.model.refs import Key, keys_of
from retinue.model.steps import Step
from retinue.model.values import in_order
from retinue.model.view import Facts, view_of
from retinue.planners.htn.achieve import Achieve, no_operator
from retinue.planners.htn.derivation import Replay
from retinue.planners.htn.explanation import explain
from retinue.planners.htn.language import Domain, Function, Multigoal, State, tuples
from retinue.planners.htn.later import Later, with_values
from retinue.planners.htn.operators import Ruled
from retinue.planners.htn.planning import Planning, Setting
from retinue.planners.htn.recording import Record
from retinue.planners.htn.recording_search import RecordingSearch
from retinue.planners.htn.revising import revised
from retinue.planners.htn.search import Search, actions_of
from retinue.planners.htn.starts import start_from, variables_of
from retinue.planners.htn.states import can_hold_state, class_of
from retinue.planners.htn.thawing import Thawed, needs_thawing, shape_of, thaw
from retinue.planners.protocol import DEFAULT_BUDGET, Query
from retinue.planners.results import OutOfBudget, Plan, Result
from retinue.planners.simulation import find_flaw

_IN_PLACE_BUDGET = 200
"""The expansions that `retarget` may make on the game's thread."""


class Htn:
    """Decomposes a task list with a GTPyhop domain's methods, trying each in turn until one leads to a plan.

    facts: the state variables, as Facts and Things, or as a GTPyhop State whose values become the defaults.
    actions: rules such as `during` and `time_limit` for the operators of the same names. The search keeps to their
        conditions and effects too.
    state_class: your subclass of State, if the domain uses its methods and `facts` is no instance of it.
    cacheable: set False if the domain depends on more than the state and its arguments.
    """

    def __init__(
        self,
        domain: object,
        *,
        facts: Any = (),
        actions: Iterable[Action] = (),
        state_class: type | None = None,
        cacheable: bool = True,
    ) -> None:
        domain = Domain.of(domain)
        achievers = [method for method in domain.all_methods() if isinstance(method, Achieve)]
        of_goap = action_table(action for method in achievers for action in method.planner.actions)
        operators: dict[str, Function] = dict.fromkeys(of_goap, no_operator) | domain.operators
        table = action_table([*in_order(actions), *of_goap.values()])
        self.step_names = frozenset(operators)
        self.actions = tuple(table.values())
        self.cacheable = cacheable
        if state_class is not None and not can_hold_state(state_class):
            raise DefinitionError(f"state_class is a class such as a subclass of gtpyhop.State, not {state_class!r}")
        if isinstance(facts, State) or not isinstance(facts, Iterable):
            state_class = state_class or class_of(facts, State)
            facts = [Fact(name, value, typed=False) for name, value in variables_of(facts).items()]
        users: list[Action | Achieve] = [*self.actions, *achievers]
        self.facts = by_name([*declarations_of(facts), *(d for user in users for d in user.facts.values())])
        self._defaults = {name: d.written_as for name, d in self.facts.items() if not d.table}
        self._tables = {name: d.table for name, d in self.facts.items() if d.table}
        self._kinds = kinds_in(self.facts)
        self._has_places = any(d.places for d in self.facts.values())
        shapes = {name: shape_of(d) for name, d in self.facts.items() if needs_thawing(d)}
        for action in self.actions:
            if action.name not in operators:
                raise DefinitionError(str(domain.unknown((action.name,))))
            if action.name in of_goap and action.name in domain.task_methods:
                raise DefinitionError(f"{action.name!r} is both a task and an action of its Goap; rename one")
            if action.name in of_goap or action.has_rules:
                operators[action.name] = Ruled(action, operators[action.name], shapes)
        self.domain = replace(domain, operators=operators)
        stored = {name: self.facts[name].default for name in shapes}
        defaults = {name: Thawed(shapes[name], value, thaw(value, shapes[name])) for name, value in stored.items()}
        owned = frozenset(name for name, d in self.facts.items() if d.owned)
        self._setting = Setting(self.domain, table, shapes, defaults, owned, state_class or State)

    @classmethod
    def of(cls, operators: Iterable[Function], methods: Mapping[str, Iterable[Function]], **options: Any) -> Self:
        """A planner from bare functions, with no `gtpyhop.Domain` and none of its globals."""
        return cls(Domain({operator.__name__: operator for operator in operators}, tuples(methods)), **options)

    def solve(self, state: Any, todo: Iterable[Any], *, budget: int = DEFAULT_BUDGET, derive: bool = False) -> Result:
        """Plan with no runtime, from a GTPyhop State or a dict of variables and tables. `state` is not changed.

        derive: give the steps their preconditions and effects, and the plan its decomposition, as for an NPC.
        """
        todo, start = tuple(todo), (state, self._defaults, self._tables, self._setting.state_class)
        space = start_from(*start, derive)
        space.kinds = self._kinds
        tasks = tuple([with_values(task, space.facts) for task in todo]) if space.tables else todo
        search = (RecordingSearch if derive else Search)(self.domain, space, (), budget)
        if not search.run(tasks):
            if search.budget_left < 0:
                return OutOfBudget(budget)
            if not derive:  # only a search that keeps its steps' effects knows the state at its dead end
                return self.solve(state, todo, budget=budget, derive=True)
            return explain(search.dead_end, tasks, self.domain, start_from(*start, False))
        is_partial = search.deferred is not None
        if not isinstance(search, RecordingSearch):
            actions = actions_of(search.trace)
            return Plan(tuple([Step(action[0], action[1:]) for action in actions]), len(actions), partial=is_partial)
        record, replay = Record(search), Replay(space, self._setting.owned)
        steps = [replay.step(event.item, event.how, event.run) for event in record.steps]
        return Plan(steps, len(steps), decomposition=record.packed(None, {}), partial=is_partial)

    def with_values(self, task: Any, facts: Facts) -> Any:
        """One of a mode's tasks with the values of the facts among its arguments. A list is still a list."""
        return with_values(task, view_of(facts))

    def check(self, goal: tuple[Condition, ...], tasks: tuple[Any, ...]) -> None:
        """Refuse a mode whose tasks, or goal, the domain does not know."""
        names = self.domain.names()
        for listed in tasks or map(_unigoal, goal):
            item = listed.task if isinstance(listed, Later) else listed
            if isinstance(item, Action):
                raise DefinitionError(
                    f"an Htn takes tasks, not a goal of actions. Give the mode tasks=[...] whose methods lead to "
                    f"{item.name!r}, or use Goap"
                )
            if not isinstance(item, Multigoal) and not (isinstance(item, tuple | list) and item and item[0] in names):
                raise DefinitionError(str(self.domain.unknown(item)))

    def plan(self, query: Query) -> Result:
        """Answer an NPC's query. To plan with no runtime, call `solve`."""
        planning, tasks = Planning(self._setting, query), query.tasks or tuple(map(_unigoal, query.goal))
        if not planning.search(tasks, query.budget):
            return planning.refusal(tasks, query.budget)
        plan = planning.plan()
        is_too_large = planning.spent > _IN_PLACE_BUDGET and (self._tables or self._has_places)  # to retarget
        return structs.replace(plan, reasons=({"expansions": planning.spent},)) if is_too_large else plan

    def retarget(self, plan: Plan, query: Query) -> Plan | None:
        """Decompose again, on the game's thread, for a plan that has lost a thing or a place. Only if that is quick."""
        if not self.cacheable or plan.reasons or len(plan.steps) > _IN_PLACE_BUDGET:
            return None
        facts = view_of(query.facts)
        try:
            tasks = [with_values(task, facts) for task in query.tasks] or tuple(map(_unigoal, query.goal))
            planning = Planning(self._setting, query)
            if not planning.search(tasks, _IN_PLACE_BUDGET) or not (other := planning.plan()).steps:
                return None
            goal = () if other.partial else query.goal
            if not planning.goes_on and find_flaw(other.steps, goal, facts.apart(), self._setting.actions):
                return None
        except Exception:  # the worker meets the same error, and reports it
            return None
        reads = reads_by_value(facts.seen, facts, query.declared) if other.reads is None else other.reads
        return structs.replace(other, reads=distinct([*reads, *reads_of(query.goal, facts, query.declared)]))

    def revise(self, step: Step, facts: Facts) -> Step | None:
        """What an operator read may have changed harmlessly. The operator is the judge, so it runs again."""
        return revised(step, view_of(facts), self._setting, self.cacheable)


def setting_of(planner: Htn) -> Setting:
    return planner._setting


def _unigoal(condition: Condition) -> tuple[Any, ...]:
    if not (isinstance(condition, Compare) and isinstance(condition.ref, Key) and condition.op in ("==", "is")):
        raise DefinitionError(f"an Htn goal has the form fact[key] == value, not {condition}; give the mode tasks too")
    return condition.ref.fact, *keys_of(condition.ref), condition.value
