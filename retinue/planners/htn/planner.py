"""`Htn`: the planner that users hold."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

from retinue.model.actions import Action, action_table
from retinue.model.conditions import Compare, Condition
from retinue.model.declarations import by_name
from retinue.model.errors import DefinitionError
from retinue.model.facts import Fact, declarations_of
from retinue.model.steps import Call, Step
from retinue.model.values import split_ref
from retinue.model.view import Facts, View, view_of
from retinue.planners.htn.derivation import Handles, derive_step, derive_steps
from retinue.planners.htn.explanation import explain
from retinue.planners.htn.language import Domain, Function, Multigoal, State, tuples
from retinue.planners.htn.search import Search, unknown_item
from retinue.planners.htn.thawing import needs_thawing, thaw
from retinue.planners.htn.workspace import Workspace
from retinue.planners.protocol import DEFAULT_BUDGET, Query
from retinue.planners.results import OutOfBudget, Plan, Result


class Htn:
    """Decomposes a task list with a GTPyhop domain's methods, trying each in turn until one leads to a plan.

    facts: the state variables, as Facts, or as a GTPyhop State whose values become the defaults.
    actions: rules such as `during` and `time_limit` for the operators of the same names.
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
            facts = [Fact(name, value, typed=False) for name, value in _variables(facts).items()]
        self.facts = by_name([*declarations_of(facts), *(d for action in self.actions for d in action.facts.values())])
        self._defaults = {name: declaration.written_as for name, declaration in self.facts.items()}
        self._shapes = {name: d.written_as for name, d in self.facts.items() if needs_thawing(d.written_as)}
        for action in self.actions:
            if action.name not in self.step_names:
                raise DefinitionError(str(unknown_item((action.name,), self.domain)))
        claiming = {
            action.name: _Claiming(action, self.domain.operators[action.name])
            for action in self.actions
            if action.claims
        }
        self.domain = replace(self.domain, operators=self.domain.operators | claiming)

    @classmethod
    def of(cls, operators: Iterable[Function], methods: Mapping[str, Iterable[Function]], **options: Any) -> Self:
        """A planner from bare functions, with no `gtpyhop.Domain` and none of its globals."""
        return cls(Domain({operator.__name__: operator for operator in operators}, tuples(methods)), **options)

    def solve(self, state: Any, todo: Iterable[Any], *, budget: int = DEFAULT_BUDGET, derive: bool = False) -> Result:
        """Plan with no runtime, from a GTPyhop State or a dict of state variables. `state` is not changed.

        derive: give the steps their preconditions and effects, as they have when an NPC runs them.
        """
        base = self._defaults | _variables(state)
        return self._solve(Workspace(base), tuple(todo), budget, (), {} if derive else None)

    def check(self, goal: tuple[Condition, ...], tasks: tuple[Any, ...]) -> None:
        """Refuse a mode whose tasks, or goal, the domain does not know."""
        names = self.domain.names()
        for item in tasks or map(_unigoal, goal):
            if not isinstance(item, Multigoal) and not (isinstance(item, tuple | list) and item and item[0] in names):
                raise DefinitionError(str(unknown_item(item, self.domain)))

    def plan(self, query: Query) -> Result:
        """Answer an NPC's query. To plan with no runtime, call `solve`."""
        facts = view_of(query.facts)
        base, handles = self._base(facts)
        space = Workspace(base)
        result = self._solve(space, query.tasks or tuple(map(_unigoal, query.goal)), query.budget, query.avoid, handles)
        _mark_read(space, facts)
        return result

    def revise(self, step: Step, facts: Facts) -> Step | None:
        """What an operator read may have changed harmlessly. The operator is the judge, so it runs again."""
        view = view_of(facts)
        base, handles = self._base(view)
        space = Workspace(base)
        revised = derive_step(step.name, step.args, self.domain.operators[step.name], space, handles)
        _mark_read(space, view)
        return revised

    def _solve(
        self, space: Workspace, tasks: tuple[Any, ...], budget: int, avoid: tuple[Call, ...], handles: Handles | None
    ) -> Result:
        """With no `handles`, the steps are left bare."""
        search = Search(self.domain, space, avoid)
        if not search.run(tasks, budget):
            return OutOfBudget(budget)
        if (actions := search.plan) is None:
            return explain(search.dead_end, tasks, self.domain, dict(space.base))
        if handles is None:
            return Plan(tuple([Step(action[0], action[1:]) for action in actions]), len(actions))
        return Plan(tuple(derive_steps(actions, self.domain.operators, dict(space.base), handles)), len(actions))

    def _base(self, facts: View) -> tuple[dict[str, Any], Handles]:
        """The facts as the domain expects them, and the hashes that static data replaced."""
        base = dict(facts.untracked)
        for name, shape in self._shapes.items():
            base[name] = thaw(base[name], shape)
        handles = {
            name: value for name, value in base.items() if type(value) is str and facts.resolve(value) is not value
        }
        return base | {name: facts.statics[handle] for name, handle in handles.items()}, handles


def _mark_read(space: Workspace, facts: View) -> None:
    for ref in space.refs_read(facts.untracked):
        facts.read(*split_ref(ref))


def _variables(state: Any) -> dict[str, Any]:
    variables = dict(vars(state) if isinstance(state, State) or not isinstance(state, Mapping) else state)
    variables.pop("__name__", None)
    return variables


def _unigoal(condition: Condition) -> tuple[Any, ...]:
    if (
        not isinstance(condition, Compare)
        or condition.key is None
        or condition.op not in ("==", "is")
        or condition.other
    ):
        raise DefinitionError(f"an Htn goal has the form fact[key] == value, not {condition}; give the mode tasks too")
    return condition.fact, condition.key, condition.value


class _Claiming:
    """An operator that declines when a place that its action claims is taken."""

    def __init__(self, action: Action, operator: Function) -> None:
        self.__name__, self._action, self._operator = action.name, action, operator

    def __call__(self, state: Any, *args: Any) -> Any:
        claims = self._action.rules(args).claims
        return not any(getattr(state, claim.fact).get(claim.key) for claim in claims) and self._operator(state, *args)
