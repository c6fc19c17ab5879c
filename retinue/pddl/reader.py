"""`read_pddl`: a domain and a problem as facts, actions and a goal."""

from dataclasses import dataclass
from os import PathLike

import trio

from retinue import Action, DefinitionError, Fact, Machine, Mode, Param, RetinueError
from retinue.machines.machine import chart_of
from retinue.model.errors import suggest
from retinue.model.expr import Condition, Const, Get
from retinue.model.terms import Term
from retinue.pddl.syntax import Form, Node, form, mistake, read_definition, typed_list, unsupported, word
from retinue.pddl.translation import Change, Number, Scope, Translator, only_if
from retinue.pddl.vocabulary import TOTAL_COST, Vocabulary, as_call, number_in
from retinue.planners import Planner
from retinue.planners.protocol import DEFAULT_BUDGET, snapshot_of
from retinue.planners.results import Broken, Result
from retinue.planners.solver import Request
from retinue.runtime.loops.kinds import TrioLoop

_SECTIONS = {
    "domain": (":requirements", ":types", ":constants", ":predicates", ":functions", ":action"),
    "problem": (":domain", ":requirements", ":objects", ":init", ":goal", ":metric", ":length"),
}
_REFUSED = (":durative-action", ":derived", ":axiom", ":process", ":event", ":constraints", ":task", ":method", ":htn")
_ACTION_PARTS = (":parameters", ":precondition", ":effect")
_STEPS = "total-time"


@dataclass(frozen=True)
class Problem:
    """A PDDL problem as actions, facts and a goal.

    Each predicate is a fact whose default is the initial state. It is keyed by its object, or by a tuple of its
    objects; one with no parameters is a plain bool.
    """

    actions: tuple[Action, ...]
    facts: dict[str, Fact]
    goal: tuple[Condition, ...]

    def solve(self, planner: Planner, budget: int = DEFAULT_BUDGET) -> Result:
        """Plan for the goal with any planner. The plan is validated as an NPC's would be."""
        goal = self.goal or (~Fact("nothing to do", False),)
        machine = Machine(Mode("solve", goal=goal, planner=planner, actions=self.actions), facts=self.facts.values())
        solver, request = chart_of(machine).top[0].solver, Request(snapshot_of({}, chart_of(machine).facts), budget)
        assert solver is not None
        answer = (
            trio.run(solver.answer_async, request, {}, TrioLoop().in_game)
            if solver.is_async
            else solver.answer(request, {})
        )
        if isinstance(answer.candidate, Broken):
            raise RetinueError(answer.candidate.why)
        return answer.candidate


def read_pddl(domain: str | PathLike[str], problem: str | PathLike[str]) -> Problem:
    """Read a PDDL domain and problem: STRIPS, ADL, action costs and numeric fluents. Names come out in lower case."""
    sections: dict[str, list[Form]] = {}
    for file, kind in ((domain, "domain"), (problem, "problem")):
        for node in (definition := read_definition(file, kind))[2:]:
            _file_section(form(node, "a section"), kind, sections)
    if len(goals := sections.get(":goal", [])) != 1:
        raise mistake(goals[1] if goals else definition, "a problem has one :goal")
    vocabulary = Vocabulary(sections)
    translator = Translator(vocabulary)
    drafts = [_Draft(section, vocabulary, translator) for section in sections.get(":action", ())]
    goal = tuple(translator.conditions(goals[0].operands(1)[0], {}))
    metric = _Metric(sections.get(":metric", []), vocabulary, translator)
    actions: dict[str, Action] = {}
    for draft in drafts:
        if draft.name in actions:
            raise mistake(draft.name, f"two actions are named {draft.name!r}")
        actions[draft.name] = draft.action(metric)
    facts = {name: fact for name, fact in vocabulary.facts.items() if name not in metric.tallies}
    return Problem(tuple(actions.values()), facts, goal)


def _file_section(section: Form, kind: str, sections: dict[str, list[Form]]) -> None:
    if section.head in _REFUSED:
        raise unsupported(section, section.head)
    if section.head not in (known := _SECTIONS[kind]):
        raise mistake(section, f"a {kind} has no section {section.head!r}. {suggest(section.head, known)}")
    sections.setdefault(section.head, []).append(section)


class _Metric:
    """A weighted sum of functions, so that an action costs what it adds to them. With none, each action costs 1."""

    def __init__(self, sections: list[Form], vocabulary: Vocabulary, translator: Translator) -> None:
        self.weights: dict[str, float] = {} if sections else {_STEPS: 1}
        self._vocabulary = vocabulary
        for section in sections[:1]:
            direction, self.node = section.operands(2)
            if direction != "minimize":
                raise unsupported(section, "a metric that is not minimized")
            self._weigh(self.node, 1)
        self.tallies = {TOTAL_COST, *self.weights} - translator.functions_read
        """The functions that only keep the score. They are no facts."""

    def cost_of(self, changes: list[Change]) -> Number:
        cost: Number = self.weights.get(_STEPS, 0)
        for effect, conditions in changes:
            if weight := self.weights.get(effect.fact):
                amount = effect.value if effect.formula is None else Term(effect.formula)
                if effect.op != "+=" or (effect.formula is None and amount < 0):
                    raise unsupported(self.node, f"a metric on {effect.fact}, which an action sets or lowers,")
                amount = only_if(conditions, amount if weight == 1 else amount * weight)
                cost = amount if isinstance(cost, int) and not cost else cost + amount
        return cost

    def _weigh(self, node: Node, weight: float) -> None:
        if number_in(node) is not None:
            return
        call = as_call(node)
        factors = [number for number in map(number_in, call[1:]) if number is not None]
        if call.head == "+":
            for part in call[1:]:
                self._weigh(part, weight)
        elif call.head == "*" and len(call) == 3 and len(factors) == 1 and factors[0] >= 0:
            for part in call[1:]:
                self._weigh(part, weight * factors[0])
        elif len(call) == 1 and (call.head == _STEPS or not self._vocabulary.arguments(call, is_function=True)):
            self.weights[str(call.head)] = self.weights.get(call.head, 0) + weight
        else:
            raise unsupported(call, "a metric other than a weighted sum of functions with no arguments")


class _Draft:
    """An action whose cost is not known yet."""

    def __init__(self, section: Form, vocabulary: Vocabulary, translator: Translator) -> None:
        if len(section) % 2:
            raise mistake(
                section, "an action has a name, and then a list after each of :parameters, :precondition and :effect"
            )
        self.name, parts = word(section[1], "the action's name"), dict[str, Node]()
        for key, value in zip(section[2::2], section[3::2], strict=True):
            if (key := word(key, "a keyword such as :effect")) not in _ACTION_PARTS or key in parts:
                problem = "is given twice" if key in parts else f"is not supported. {suggest(key, _ACTION_PARTS)}"
                raise mistake(key, f"{key} {problem}")
            parts[key] = value
        self._params = _parameters(form(parts.get(":parameters", Form()), "the list of parameters"), vocabulary)
        scope: Scope = dict(self._params)
        translator.needed = []
        self._requires = translator.conditions(parts.get(":precondition", Form()), scope)
        self._changes = list(translator.changes(parts.get(":effect", Form()), scope, []))
        self._requires += translator.needed

    def action(self, metric: _Metric) -> Action:
        cost, changes = metric.cost_of(self._changes), [c for c in self._changes if c.effect.fact not in metric.tallies]
        changes.sort(key=lambda change: change.effect.value is True)  # an add beats a delete of the same atom
        places: set[Get] = set()
        effects = []
        for effect, conditions in changes:
            is_repeated = effect.target in places  # an `Action` takes that for a slip, unless it is conditional
            places.add(effect.target)
            effects.append(effect.when(*conditions or [Const(True)]) if conditions or is_repeated else effect)
        try:
            return Action(
                str(self.name), params=self._params.values(), requires=self._requires, effects=effects, cost=cost
            )
        except DefinitionError as error:
            raise mistake(self.name, str(error)) from None


def _parameters(listed: Form, vocabulary: Vocabulary) -> dict[str, Param]:
    params: dict[str, Param] = {}
    for name, kinds in typed_list(listed):
        if not name.startswith("?") or name in params:
            raise mistake(name, f"a parameter begins with `?`, and has a name of its own; {name!r} does not")
        params[name] = Param(name[1:], vocabulary.objects(kinds))
    return params
