"""The plan cache. A search that read only certain facts would go the same way wherever those are the same."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import TypeAlias
from weakref import ref

from retinue.model.packing import pack
from retinue.model.refs import Part, Ref, keys_of, ref_at, value_at
from retinue.model.values import Value
from retinue.planners.results import LongPlan
from retinue.planners.solver import Answer, Request, Solver

_SHAPES_PER_SOLVER = 16
_MOST_ON_TRIAL = 256

_Key: TypeAlias = tuple[ref[Solver], tuple[Ref, ...], bytes]


class PlanCache:
    """Keeps the `size` answers that were used last. A shape is the list of facts that one search read.

    A new answer is on trial. Unless it is soon wanted again, only its key is kept, which earns it a place next time.
    So a game whose plans all differ does not fill the cache, and the collector's time, with them.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._answers: OrderedDict[_Key, Answer | None] = OrderedDict()
        self._on_trial: OrderedDict[_Key, None] = OrderedDict()
        self._shapes: dict[ref[Solver], list[tuple[Ref, ...]]] = {}
        """Solvers are held weakly, so that a planner goes with the last NPC that used it.

        Ctrl-C would be lost if it struck in the callback of a `WeakKeyDictionary`, which is Python's own code.
        """

    def find(self, solver: Solver, request: Request) -> Answer | None:
        if request.progress is not None or request.under_way is not None:  # such an answer is for one NPC alone
            return None
        for shape in self._shapes.get(held := ref(solver), ()):
            key = (held, shape, _fingerprint(shape, request))
            if (answer := self._answers.get(key)) is not None:
                self._answers.move_to_end(key)
                if self._on_trial:
                    self._on_trial.pop(key, None)
                return answer
        return None

    def keep(self, solver: Solver, request: Request, answer: Answer) -> None:
        shape, candidate = answer.used, answer.candidate
        if not self._size or shape is None or request.progress is not None or isinstance(candidate, LongPlan):
            return
        if (shapes := self._shapes.get(ref(solver), []))[:1] != [shape]:
            others = [other for other in shapes if other != shape]
            self._shapes[ref(solver, self._shapes.pop)] = [shape, *others[: _SHAPES_PER_SOLVER - 1]]
        if (key := (ref(solver), shape, _fingerprint(shape, request))) in self._answers:
            self._answers.move_to_end(key)
            self._on_trial.pop(key, None)
        else:
            self._on_trial[key] = None
        self._answers[key] = Answer(candidate, shape)
        if len(self._answers) > self._size:
            self._on_trial.pop(self._answers.popitem(last=False)[0], None)
        if len(self._on_trial) > _MOST_ON_TRIAL:
            self._answers[self._on_trial.popitem(last=False)[0]] = None

    def clear(self) -> None:
        self._answers.clear()
        self._on_trial.clear()

    def answer(self, solver: Solver, request: Request, statics: Mapping[str, Value]) -> Answer:
        """From the cache, or else from the planner."""
        if (answer := self.find(solver, request)) is None:
            answer = solver.answer(request, statics)
            self.keep(solver, request, answer)
        return answer


def _fingerprint(shape: tuple[Ref, ...], request: Request) -> bytes:
    """Encoded, because Python's own equality would take 1, 1.0 and True for the same value."""
    facts = request.snapshot
    values = [facts[at] if isinstance(at, str) else _found(facts, at) for at in shape]
    return pack((request.budget, request.avoid, values))


def _found(facts: Mapping[str, Value], part: Part) -> tuple[Value, ...]:
    """A key that holds None is not an absent one, nor is either a fact that holds no dict."""
    keys = keys_of(part)
    outer = facts[part.fact] if len(keys) < 2 else value_at(ref_at(part.fact, keys[:-1]), facts)
    return (keys and keys[-1] in outer, part.found_in(facts[part.fact])) if isinstance(outer, dict) else (outer,)
