"""Deriving a step's preconditions and effects from what its operator reads and writes."""

import contextlib
import math
from collections.abc import Iterable, Mapping
from typing import Any

from retinue.model.conditions import Compare
from retinue.model.effects import Effect
from retinue.model.errors import UsageError
from retinue.model.steps import Step
from retinue.model.values import freeze, split_ref
from retinue.model.view import store
from retinue.planners.htn.language import Function
from retinue.planners.htn.tables import ATOMIC
from retinue.planners.htn.workspace import Workspace

Handles = Mapping[str, str]
"""The hash that stands, among the facts, for each variable that holds static data."""


def derive_steps(
    actions: Iterable[Any],
    operators: Mapping[str, Function],
    base: dict[str, Any],
    handles: Handles,
) -> list[Step]:
    """`base` is brought forward to the state after the last action."""
    steps = []
    for action in actions:
        name, args = action[0], tuple(action[1:])
        step = derive_step(name, args, operators[name], Workspace(base), handles)
        # An operator that passed in the search fails here only if a method wrote to the state.
        steps.append(step or Step(name, args))
    return steps


def derive_step(
    name: str, args: tuple[Any, ...], operator: Function, space: Workspace, handles: Handles
) -> Step | None:
    """Apply the operator to the workspace's base."""
    base = space.base
    if not space.apply(operator, args):
        return None
    read: dict[tuple[str, Any], Any] = {}
    for fact, key in map(split_ref, space.refs_read(base)):
        if fact not in handles:
            read[fact, key] = base[fact] if key is None else base[fact].get(key)
    requires = [Compare(fact, key, "==", stored(value)) for (fact, key), value in read.items()]
    effects = []
    writes = space.writes()
    for place, new in writes.items():
        old: Any = read.get(place)
        if type(old) in (int, float) and type(new) in (int, float) and _shifts(operator, args, space, place, old, new):
            effects.append(Effect(*place, "+=", new - old))
        else:
            effects.append(Effect(*place, "=", stored(new)))
    for (fact, key), new in writes.items():
        store(base, fact, key, new)
    return Step(name, args, tuple(requires), tuple(effects))


def stored(value: Any) -> Any:
    if type(value) in ATOMIC:
        return value
    try:
        return freeze(value)
    except UsageError:  # fine for solve(); under a runtime, validation names the step
        return value


def _shifts(
    operator: Function,
    args: tuple[Any, ...],
    first: Workspace,
    place: tuple[str, Any],
    old: float,
    new: float,
) -> bool:
    """Tell `cash -= fare` from `cash = 0`: start from a neighbouring value, and see whether the result follows."""
    if new == old or old + (new - old) != new:
        return False
    fact, key = place
    for nudge in (1, -1):
        nudged = dict(first.base)
        store(nudged, fact, key, old + nudge)
        space = Workspace(nudged)
        with contextlib.suppress(Exception):  # the domain never promised to cope with this value
            # A run that reads more than the first would make the plan depend on facts outside its read set.
            if space.apply(operator, args) and space.reads.keys() <= first.reads.keys():
                variable = space.variables[fact]
                return math.isclose(variable if key is None else variable[key], new + nudge, rel_tol=1e-12)
    return False
