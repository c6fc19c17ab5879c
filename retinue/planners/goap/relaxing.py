"""A planner's actions with time left out. Where those have no plan, the actions themselves have none."""

from collections.abc import Mapping, Sequence, Set

from retinue.model.actions import Action, cost_term, duration_term, inputs_in, target_search, without_time
from retinue.model.declarations import Declaration
from retinue.model.effects import Effect
from retinue.model.expr import Compare, Condition, Expr
from retinue.model.params import table_of
from retinue.model.refs import Used
from retinue.model.steps import Step
from retinue.model.timing import rates_of
from retinue.model.view import Declared, view_of
from retinue.model.waiting import Wait
from retinue.planners.goap.compiling import Compiler
from retinue.planners.goap.schemas import Schema
from retinue.planners.goap.task import Job
from retinue.planners.protocol import Query


class Relaxation:
    def __init__(self, actions: Sequence[Action], declared: Mapping[str, Declaration], is_exact: bool) -> None:
        self.waits = [action for action in actions if isinstance(action, Wait)]
        self.actions = {action.name: action for action in actions if action not in self.waits}
        self.untimed = {
            name: without_time(action, lambda need: _is_kept(need, declared)) for name, action in self.actions.items()
        }
        self.compiler = Compiler(tuple(self.untimed.values()), declared, is_exact)
        rules = [action.rules(action.params) for action in self.actions.values()]
        self._has_checks = not all(need.is_data for each in rules for need in each.requires)
        moving = {name for name, declaration in declared.items() if declaration.rate}
        self._minds_time = any(_may_move(part, moving) for each in rules for part in inputs_in(each))
        self.inputs = {name: _inputs_of(action) for name, action in self.actions.items()}
        self.conditions = frozenset[Expr]([need for each in rules for need in each.requires])
        self.purposes = {name: _purposes_of(action) for name, action in self.actions.items()}
        self._moves = {name: set(action.writes) for name, action in self.actions.items() if _is_a_move(action)}

    def minds_time(self, query: Query) -> bool:
        """If not, durations make no difference to the choice of steps."""
        rates = rates_of(view_of(query.facts)).keys()
        return bool(rates) and (self._minds_time or any(_may_move(need, rates) for need in query.goal))

    def has_checks(self, query: Query) -> bool:
        """Time cannot be left out of those, so it stands still for them."""
        return self._has_checks or not all(need.is_data for need in query.goal)

    def of(self, query: Query) -> Query:
        """The same query, for the untimed actions."""
        goal = tuple([need for need in query.goal if _is_kept(need, query.declared)])
        jobs = [self.untimed[job.name] for job in query.tasks]
        return Query(query.facts, goal, jobs, query.budget, query.avoid, query.declared)

    def relevant(self, query: Query, jobs: Sequence[Job], needs: Set[str]) -> tuple[list[Schema], list[str]]:
        """The actions that can matter, and the facts with no rate that they change and that can.

        Of the facts with a rate, only those `needs` count.
        """
        declared, chosen = query.declared, {name for name, _ in jobs}
        while True:
            inputs = [*query.goal, *[part for name in chosen for part in self.inputs[name]]]
            read = {name for part in inputs for name in (part.names if part.is_data else declared)}
            steady = {name for name in read if not declared[name].rate}
            of_use = steady | needs
            more = {name for name, effects in self.purposes.items() if any(e.fact in of_use for e in effects)}
            if more <= chosen:
                break
            chosen |= more
        schemas = [schema for name, schema in self.compiler.schemas.items() if name in chosen]
        return schemas, sorted(steady.intersection([fact for schema in schemas for fact in schema.action.writes]))

    def undoes(self, name: str, last: str) -> bool:
        """Whether it would make the last step pointless, as one walk does another."""
        return name in self._moves and self._moves[name] == self._moves.get(last)

    def are_alike(self, step: Step, other: Step) -> bool:
        """Whether one could stand in for the other, as a ride for a walk."""
        if step.name == other.name and not self.actions[step.name].has_targets:
            return step.args == other.args
        return self.actions[step.name].writes == self.actions[other.name].writes


def _may_move(part: Expr, moving: Set[str]) -> bool:
    return not (part.is_data and part.names.isdisjoint(moving))


def _is_kept(need: Condition, declared: Mapping[str, Declaration]) -> bool:
    """A condition that time can only break is kept, such as `hunger < 80`. So the first plan already eats."""
    if type(need) is Compare and need.op[0] in "<>" and type(need.ref) is str and not declared[need.ref].is_clock:
        rate = declared[need.ref].rate
        return not rate or (rate > 0) == (need.op[0] == "<")
    return not any(declared[name].rate for name in need.names)


def _inputs_of(action: Action) -> list[Expr]:
    parts = inputs_in(action.rules(action.params))
    parts += [param.among._expr for param in action.params if isinstance(param.among, Declared)]
    parts += [target_search(action, at).but(score=None) for at, param in enumerate(action.params) if table_of(param)]
    return parts + [term for term in (duration_term(action), cost_term(action)) if term is not None]


def _purposes_of(action: Action) -> list[Effect]:
    return [effect for effect in action.rules(action.params).effects if type(effect.ref) is not Used]


def _is_a_move(action: Action) -> bool:
    """Whether it only assigns facts from a target, whatever they were."""
    rules = action.rules(action.params)
    assigns = all(type(e.ref) is str and e.op == "=" and not e.is_conditional for e in rules.effects)
    return action.has_targets and assigns and all(part.names.isdisjoint(action.writes) for part in inputs_in(rules))
