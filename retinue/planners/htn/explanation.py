"""Saying why decomposition failed, by running the function that declined on values that note comparisons."""

import contextlib
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from retinue.model.refs import Key, Keys, Path, Presence, ThingPart, fact_of, keys_of, value_at
from retinue.model.values import call_label
from retinue.planners.htn.derivation import state_after
from retinue.planners.htn.language import Domain, Multigoal, name_of
from retinue.planners.htn.later import Later
from retinue.planners.htn.scarcity import scarcity
from retinue.planners.htn.search import DeadEnd, events_of, unmet_part
from retinue.planners.htn.slots import refs_of
from retinue.planners.htn.state_facts import stored
from retinue.planners.htn.tables import clone
from retinue.planners.htn.workspace import Workspace
from retinue.planners.results import NoPlan

_LONGEST_CHAIN = 20
_SIGNS = {"__eq__": "==", "__ne__": "!=", "__lt__": "<", "__le__": "<=", "__gt__": ">", "__ge__": ">="}
_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}

Finding = tuple[str, str, Any]
"""A fact, what was wanted of it, and what it was."""


def explain(dead_end: DeadEnd, tasks: tuple[Any, ...], domain: Domain, start: Workspace) -> NoPlan:
    """`start` is the state from which the search began. The search was a `RecordingSearch`."""
    refusal = dead_end.item if isinstance(dead_end.item, NoPlan) else None  # that of a task's own planner
    chain = [] if refusal is not None else [_name(dead_end.item)]
    if dead_end.function is not None and name_of(dead_end.function) != chain[0].partition("(")[0]:
        chain.append(name_of(dead_end.function))
    ancestry = dead_end.ancestry
    while ancestry is not None and len(chain) < _LONGEST_CHAIN:
        task, method, ancestry, _ = ancestry
        chain[:0] = [_name(task), name_of(method)]
    goal = ", ".join(map(_name, tasks))
    why = f"no plan for {goal}: {' > '.join(chain)}"
    if refusal is not None:
        return replace(refusal, why=f"{why} has {refusal}", goal=goal, chain=(*chain, *refusal.chain), reads=None)
    hint = "; an operator that does must return the state" if dead_end.function in domain.operators.values() else ""
    met, finding = state_after(events_of(dead_end.trace), start), None
    with contextlib.suppress(Exception):  # it lacks what methods have written since the last step
        if lack := scarcity(dead_end, met.beside(met.base)):
            return NoPlan(f"{why} {lack}", goal, tuple(chain))
        finding = _find(dead_end, met.beside(met.base))
    if finding is None:
        return NoPlan(f"{why} does not apply{hint}", goal, tuple(chain))
    fact, wanted, actual = finding
    need = wanted if wanted[0] in "<>!" else f"to be {wanted}"
    return NoPlan(f"{why} needs {fact} {need}, but it is {actual!r}", goal, tuple(chain), fact, wanted, stored(actual))


def _name(item: Any) -> str:
    if isinstance(item, Later):
        item = item.task
    return str(item.__name__) if isinstance(item, Multigoal) else call_label(str(item[0]), tuple(item[1:]))


def _find(dead_end: DeadEnd, space: Workspace) -> Finding | None:
    base = space.base
    if dead_end.function is None:
        is_goal = isinstance(dead_end.item, Multigoal) or (len(dead_end.item) == 3 and dead_end.item[0] in base)
        if not is_goal or (part := unmet_part(dead_end.item, space.state)) is None:
            return None
        return str(Key(part[0], part[1])), repr(part[2]), base[part[0]].get(part[1])
    result = dead_end.function(space.state, *dead_end.args)
    if result is not None and result is not False:
        return None  # it would apply, but was to be avoided
    findings: list[Finding] = []
    watched = dict(base)
    for ref in refs_of(space.reads, base):
        value, fact = value_at(ref, base), fact_of(ref)
        findings[:] = [(str(ref), "something else", value)]
        if value is not None and not isinstance(ref, Presence | Keys):
            spy = _spy(str(ref), value, findings.append)
            watched[fact] = Path(fact, keys_of(ref)).written_in(watched[fact], spy, dict)
    for ref in space.tables.asked if space.tables else ():
        if isinstance(ref, ThingPart):
            findings[:] = [(str(ref), "something else", value_at(ref, space.tables))]
    with contextlib.suppress(Exception):  # a spy is not the real thing, and the last read is a fair guess
        dead_end.function(space.beside(watched).state, *dead_end.args)
    return findings[-1] if findings else None


def _spy(fact: str, value: Any, note: Callable[[Finding], None]) -> Any:
    """A stand-in for `value` that notes each test of it, as the condition that would have gone the other way."""

    def comparison(method: str) -> Callable[[Any, Any], Any]:
        def compare(_: Any, other: Any) -> Any:
            other = getattr(other, "spied_value", other)
            result = getattr(float(value) if type(other) is float and kind is int else value, method)(other)
            result = method == "__ne__" if result is NotImplemented else result
            sign = _OPPOSITE[_SIGNS[method]] if result else _SIGNS[method]
            note((fact, repr(other) if sign == "==" else f"{sign} {other!r}", value))
            return result

        return compare

    def truth(_: Any) -> bool:
        note((fact, repr(not value), value))
        return bool(value)

    kind = int if type(value) is bool else type(value)
    if kind not in (int, float, str, tuple):
        return clone(value)
    members: dict[str, Any] = {method: comparison(method) for method in _SIGNS}
    members |= {
        "__bool__": truth,
        "__hash__": kind.__hash__,
        "__deepcopy__": lambda spy, _: spy,
        "spied_value": value,
    }
    return type("Spy", (kind,), members)(value)
