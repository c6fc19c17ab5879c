"""The plan cache. A search that read only certain facts would go the same way wherever those are the same."""

from collections import OrderedDict
from collections.abc import Mapping

import msgspec

from retinue.model.values import Ref, Value
from retinue.planners.brief import Answer, Brief, Request
from retinue.planners.results import LongPlan

_SHAPES_PER_BRIEF = 16


class PlanCache:
    """Keeps the `size` answers that were used last. A shape is the list of facts that one search read."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._answers: OrderedDict[tuple[Brief, tuple[Ref, ...], bytes], Answer] = OrderedDict()
        self._shapes: dict[Brief, list[tuple[Ref, ...]]] = {}

    def find(self, brief: Brief, request: Request) -> Answer | None:
        for shape in self._shapes.get(brief, ()):
            key = (brief, shape, _fingerprint(shape, request))
            if (answer := self._answers.get(key)) is not None:
                self._answers.move_to_end(key)
                return answer
        return None

    def keep(self, brief: Brief, request: Request, answer: Answer) -> None:
        shape, candidate = answer.used, answer.candidate
        if not self._size or shape is None or isinstance(candidate, LongPlan):
            return
        others = [other for other in self._shapes.pop(brief, ()) if other != shape]
        self._shapes[brief] = [shape, *others[: _SHAPES_PER_BRIEF - 1]]
        self._answers[brief, shape, _fingerprint(shape, request)] = Answer(candidate, shape)
        if len(self._answers) > self._size:
            self._answers.popitem(last=False)
        if len(self._shapes) > self._size:
            del self._shapes[next(iter(self._shapes))]

    def answer(self, brief: Brief, request: Request, statics: Mapping[str, Value]) -> Answer:
        """From the cache, or else from the planner."""
        if (answer := self.find(brief, request)) is None:
            answer = brief.answer(request, statics)
            self.keep(brief, request, answer)
        return answer


def _fingerprint(shape: tuple[Ref, ...], request: Request) -> bytes:
    """Encoded, because Python's own equality would take 1, 1.0 and True for the same value."""
    facts = request.snapshot
    values = [
        facts[ref] if isinstance(ref, str) else (ref[1] in facts[ref[0]], facts[ref[0]].get(ref[1])) for ref in shape
    ]
    return msgspec.msgpack.encode((request.budget, request.avoid, values))
