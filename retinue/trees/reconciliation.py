"""Turning an action's predicted effects into what must be seen, and what must be written."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from retinue.model.conditions import Compare
from retinue.model.declarations import Declaration
from retinue.model.effects import Effect
from retinue.model.view import View

Expected: TypeAlias = tuple[tuple[Compare, ...], tuple[Effect, ...]]
"""The conditions that will prove a step's sensed effects, and its writes to owned facts."""


def divide_effects(effects: Iterable[Effect], facts: View, declared: Mapping[str, Declaration]) -> Expected:
    """As the step begins. An assignment is proved by its value, and an increment by any movement in its direction."""
    proofs, writes = [], []
    for effect in effects:
        operand = effect.operand(facts)
        if declared[effect.fact].owned:
            writes.append(Effect(effect.fact, effect.key, effect.op, operand))
        elif effect.op == "=":
            proofs.append(Compare(effect.fact, effect.key, "==", operand))
        elif operand:
            before = facts.read(effect.fact, effect.key) or 0
            proofs.append(Compare(effect.fact, effect.key, ">" if operand > 0 else "<", before))
    return tuple(proofs), tuple(writes)
