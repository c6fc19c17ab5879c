"""Deriving a step's preconditions and effects from what its operator reads and writes."""

import contextlib
import math
from collections.abc import Iterable, Mapping
from typing import Any

from retinue.model.conditions import Compare
from retinue.model.effects import Effect
from retinue.model.steps import Step
from retinue.model.tables.searches import COUNT, IDS, is_search
from retinue.model.values import split_ref
from retinue.model.view import store
from retinue.planners.htn.language import Function
from retinue.planners.htn.operators import Ruled
from retinue.planners.htn.predicted_tables import PredictedTables, with_ids
from retinue.planners.htn.state_facts import stored
from retinue.planners.htn.workspace import Workspace

Handles = Mapping[str, str]
"""The hash that stands, among the facts, for each variable that holds static data."""
_MOST_THINGS = 16
"""A step's preconditions hold so many reads of tables, and a search's answer so many ids."""


def derive_steps(
    actions: Iterable[Any],
    operators: Mapping[str, Function],
    base: dict[str, Any],
    handles: Handles,
    tables: PredictedTables | None,
) -> list[Step]:
    """`base` and `tables` are brought forward to the state after the last action."""
    steps = []
    for action in actions:
        name, args = action[0], tuple(action[1:])
        step = derive_step(name, args, operators[name], Workspace(base, tables), handles)
        # An operator that passed in the search fails here only if a method wrote to the state.
        steps.append(step or Step(name, args))
    return steps


def derive_step(
    name: str, args: tuple[Any, ...], operator: Function, space: Workspace, handles: Handles
) -> Step | None:
    """Apply the operator to the workspace's base and tables."""
    if type(operator) is Ruled:
        return _derive_beside_action(args, operator, space, handles)
    base, tables = space.base, space.tables
    if tables:
        tables.asked.clear()
    if not space.apply(operator, args):
        return None
    read: dict[tuple[str, Any], Any] = {}
    for fact, key in map(split_ref, space.refs_read(base)):
        if fact not in handles:
            read[fact, key] = base[fact] if key is None else base[fact].get(key)
    requires = [Compare(fact, key, "==", stored(value)) for (fact, key), value in read.items()]
    effects = []
    writes = space.writes()
    if tables:
        requires += [_still_answers(tables, *asked) for asked in list(tables.asked)[:_MOST_THINGS]]
        writes = {with_ids(place): new for place, new in writes.items()}
    for place, new in writes.items():
        old: Any = read.get(place)
        if type(old) in (int, float) and type(new) in (int, float) and _shifts(operator, args, space, place, old, new):
            effects.append(Effect(*place, "+=", new - old))
        else:
            effects.append(Effect(*place, "=", stored(new)))
    for (fact, key), new in writes.items():
        store(base, fact, key, new)
    return Step(name, args, tuple(requires), tuple(effects))


def _derive_beside_action(args: tuple[Any, ...], ruled: Ruled, space: Workspace, handles: Handles) -> Step | None:
    """A step runs under its action's rules anyway, so it states only what the operator adds to them."""
    outcome = ruled.outcome(space.beside(space.base), args)
    if outcome is None or (step := derive_step(ruled.__name__, args, ruled.operator, space, handles)) is None:
        return None
    for (fact, key), new in outcome.items():
        store(space.tables if space.tables and fact in space.tables else space.base, fact, key, new)
    own = [effect for effect in step.effects if not outcome.keys() & {(effect.fact, effect.key), (effect.fact, None)}]
    return Step(step.name, args, step.requires, tuple(own))


def _still_answers(tables: PredictedTables, name: str, key: Any) -> Compare:
    answer = tables[name].get(key)
    if is_search(key) and key[0] == IDS and len(answer) > _MOST_THINGS:
        return Compare(name, (COUNT, *key[1:]), "==", len(answer))
    return Compare(name, key, "==", answer)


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
        space = first.beside(nudged)
        with contextlib.suppress(Exception):  # the domain never promised to cope with this value
            # A run that reads more than the first would make the plan depend on facts outside its read set.
            if space.apply(operator, args) and not _reads_more(space, first):
                variable = space.variables[fact]
                return math.isclose(variable if key is None else variable[key], new + nudge, rel_tol=1e-12)
    return False


def _reads_more(space: Workspace, first: Workspace) -> bool:
    if space.tables and first.tables and not space.tables.asked.keys() <= first.tables.asked.keys():
        return True
    return not space.reads.keys() <= first.reads.keys()
