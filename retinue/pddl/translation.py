"""From a unified-planning problem to facts, actions and a goal."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from retinue import Action, Check, Effect, Fact, Facts, Param, UsageError
from retinue.model.conditions import Condition, as_condition
from retinue.model.view import View
from retinue.pddl.problem import Problem

_KINDS = {"OR": "`or`", "IMPLIES": "`imply`", "EXISTS": "`exists`", "FORALL": "`forall`", "AND": "a negated `and`"}


class Unsupported(Exception):
    def __init__(self, section: str, feature: str) -> None:
        super().__init__(feature)
        self.section = section


class Translator:
    def __init__(self, problem: Any) -> None:
        self._problem = problem
        self._params: dict[str, Param] = {}
        self._section = ":init"

    def translate(self) -> Problem:
        problem = self._problem
        if problem.timed_effects:
            raise Unsupported(":init", "a timed literal")
        initial: dict[str, dict[object, object]] = {fluent.name: {} for fluent in problem.fluents}
        for term, value in problem.explicit_initial_values.items():
            initial[term.fluent().name][self._key(term)] = self._constant(value)
        self._facts = {
            fluent.name: Fact(
                fluent.name, initial[fluent.name] if fluent.arity else initial[fluent.name].get((), False)
            )
            for fluent in problem.fluents
        }
        self._static = {fluent.name: initial[fluent.name] for fluent in problem.get_static_fluents()}
        actions = tuple(map(self._action, problem.actions))
        self._section, self._params = ":goal", {}
        return Problem(actions, self._facts, tuple(part for goal in problem.goals for part in self._conditions(goal)))

    def _action(self, action: Any) -> Action:
        self._section = f":action {action.name}"
        needs = [part for condition in action.preconditions for part in _conjuncts(condition)]
        self._params = {param.name: Param(param.name, self._objects(param, needs)) for param in action.parameters}
        effects = {str(effect.fluent): self._effect(effect) for effect in sorted(action.effects, key=_adds)}
        requires = [condition for need in needs for condition in self._conditions(need)]
        params = self._params.values()
        return Action(action.name, params=params, requires=requires, effects=effects.values(), cost=self._cost(action))

    def _objects(self, param: Any, needs: list[Any]) -> list[str]:
        """A unary predicate that nothing changes is a type in all but name, and narrows the grounding as one."""
        names = [found.name for found in self._problem.objects(param.type)]
        for need in needs:
            is_about_it = need.is_fluent_exp() and [
                arg.is_parameter_exp() and arg.parameter() for arg in need.args
            ] == [param]
            if is_about_it and need.fluent().name in self._static:
                names = [name for name in names if self._static[need.fluent().name].get(name)]
        return names

    def _conditions(self, node: Any) -> Iterator[Condition]:
        for part in _conjuncts(node):
            negated = part.is_not()
            inner = part.arg(0) if negated else part
            if inner.is_fluent_exp():
                yield ~self._fact(inner) if negated else as_condition(self._fact(inner))
            elif inner.is_equals() and all(arg.is_parameter_exp() or arg.is_object_exp() for arg in inner.args):
                same = Check("equal", _equal, tuple(map(self._term, inner.args)))
                yield ~same if negated else same
            elif not part.is_true():
                raise Unsupported(self._section, _KINDS.get(inner.node_type.name, f"the condition {inner}"))

    def _effect(self, effect: Any) -> Effect:
        if effect.is_conditional() or effect.is_forall():
            raise Unsupported(self._section, "a `forall` effect" if effect.is_forall() else "a `when` effect")
        if not effect.value.is_bool_constant():
            raise Unsupported(self._section, f"changing the function {effect.fluent.fluent().name}")
        return self._fact(effect.fluent).set(_adds(effect))

    def _cost(self, action: Any) -> Any:
        metric = next(iter(self._problem.quality_metrics), None)
        if metric is None or metric.is_minimize_sequential_plan_length():
            return 1
        if not metric.is_minimize_action_costs():
            raise Unsupported(":metric", "a metric other than minimize (total-cost)")
        if (cost := metric.get_action_cost(action)).is_constant():
            return self._constant(cost)
        if not cost.is_fluent_exp():
            raise Unsupported(self._section, f"the cost {cost}")
        places = [
            list(self._params).index(term.name) if isinstance(term, Param) else term
            for term in map(self._term, cost.args)
        ]
        return partial(_looked_up, cost.fluent().name, places)

    def _fact(self, node: Any) -> Fact:
        fact = self._facts[node.fluent().name]
        return fact[self._key(node)] if node.args else fact

    def _key(self, node: Any) -> object:
        return _key_of(tuple(map(self._term, node.args)))

    def _term(self, node: Any) -> Any:
        if not (node.is_parameter_exp() or node.is_object_exp()):
            raise Unsupported(self._section, f"the term {node}")
        return self._params[node.parameter().name] if node.is_parameter_exp() else node.object().name

    def _constant(self, node: Any) -> object:
        if node.is_object_exp():
            raise Unsupported(":functions", "a function whose values are objects")
        return float(node.constant_value()) if node.is_real_constant() else node.constant_value()


def _conjuncts(node: Any) -> list[Any]:
    return [part for arg in node.args for part in _conjuncts(arg)] if node.is_and() else [node]


def _adds(effect: Any) -> bool:
    """Sorting by this puts deletes first, so that an add of the same atom wins, as PDDL says."""
    return bool(effect.value.is_true())


def _key_of(terms: tuple[object, ...]) -> object:
    return terms[0] if len(terms) == 1 else terms


def _equal(facts: Facts, one: str, other: str) -> bool:
    return one == other


def _looked_up(function: str, places: list[int | str], facts: View, *args: str) -> float:
    key = _key_of(tuple(args[place] if isinstance(place, int) else place for place in places))
    if (cost := facts.read(function, key if places else None)) is None:
        raise UsageError(f"the problem gives no value of {function} for {key}")
    return float(cost)
