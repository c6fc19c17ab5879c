"""Answers on their way back from a worker process.

Different facts often lead to the same steps. So steps travel apart, and those that have come before are not built
again: their NPCs share them, and with them one tree.
"""

import pickle
from functools import lru_cache
from typing import TypeAlias

from msgspec.structs import replace

from retinue.planners.results import Plan
from retinue.planners.solver import Answer

Packed: TypeAlias = tuple[Answer, bytes | None]
_PLANS_KEPT = 256
_LONGEST_KEPT = 100


def pack(answer: Answer) -> Packed:
    plan = answer.candidate
    if not isinstance(plan, Plan) or len(plan.steps) > _LONGEST_KEPT:
        return answer, None
    return replace(answer, candidate=replace(plan, steps=())), pickle.dumps(plan.steps)


class Unpacker:
    def __init__(self) -> None:
        self._load_steps = lru_cache(_PLANS_KEPT)(pickle.loads)

    def unpack(self, answer: Answer, steps: bytes | None) -> Answer:
        if steps is None:
            return answer
        return replace(answer, candidate=replace(answer.candidate, steps=self._load_steps(steps)))
