"""What can be said of a formula without the facts: its linear form, its least value, and the way that it walks."""

import math
from typing import NamedTuple

from retinue.model.binding import has_param
from retinue.model.conditions import Condition, Relation
from retinue.model.formulas import Formula
from retinue.model.values import Ref, ref_of

_ONE = ("const", 1)


class Linear(NamedTuple):
    """The condition `sum of weight * fact, op, target`."""

    weights: dict[Ref, float]
    op: str
    target: float


class Route(NamedTuple):
    """A cost's distances, where they lead from a fact through some stops. Each is charged `rate` or more a unit."""

    start: str
    stops: tuple[Formula, ...]
    measured_by: str | None
    rate: Formula
    rest: tuple[Formula, ...]
    """The other terms of the cost."""


def linear(condition: Condition) -> Linear | None:
    if not isinstance(condition, Relation) or condition.formula[0] not in ("==", "<", "<=", ">", ">="):
        return None
    op, left, right = condition.formula
    weights: dict[Ref, float] = {}
    constant = _add_up(("-", left, right), 1, weights)
    return Linear(weights, op, -constant) if math.isfinite(constant) else None


def _add_up(formula: Formula, factor: float, weights: dict[Ref, float]) -> float:
    """Adds its facts to `weights` and gives its constant, or NaN if it is not linear."""
    match formula:
        case ("const", int() | float() as number):
            return factor * number
        case ("fact", name, key):
            weights[ref_of(name, key)] = weights.get(ref_of(name, key), 0) + factor
            return 0
        case ("or 0", inner):
            return _add_up(inner, factor, weights)
        case ("+" | "-" as op, a, b):
            return _add_up(a, factor, weights) + _add_up(b, factor if op == "+" else -factor, weights)
        case ("*", ("const", int() | float() as number), inner) | ("*", inner, ("const", int() | float() as number)):
            return _add_up(inner, factor * number, weights)
        case ("/", inner, ("const", int() | float() as number)) if number:
            return _add_up(inner, factor / number, weights)
    return math.nan


def least(formula: Formula) -> float:
    """A lower bound, whatever the facts."""
    match formula:
        case ("const", int() | float() as number):
            return number
        case ("distance" | "abs", *_) | ("find", _, "count" | "any", *_):
            return 0
        case ("+", a, b):
            return bound if (bound := least(a) + least(b)) == bound else -math.inf
        case ("-", a, ("const", int() | float() as number)):
            return least(a) - number
        case ("*", a, b) if (smaller := min(least(a), least(b))) >= 0:
            return smaller and least(a) * least(b)
        case ("/", a, ("const", int() | float() as number)) if number > 0:
            return least(a) / number
        case ("min" | "max" as op, a, b):
            return (min if op == "min" else max)(least(a), least(b))
    return -math.inf


def route_of(cost: Formula) -> Route | None:
    terms = _terms(cost)
    legs = [(leg, term) for term in terms if (leg := _leg(term))]
    ends = [end for (way, _), _ in legs for end in way[2:]]
    at = start = next((end for end in ends if end[0] == "fact" and end[2] is None), None)
    stops, first = [], None
    for (way, rate), term in legs:
        if at in way[2:] and (first is None or first == (way[1], rate)):
            first, at = (way[1], rate), way[3] if at == way[2] else way[2]
            stops.append(at)
            terms.remove(term)
    return Route(start[1], tuple(stops), *first, tuple(terms)) if start and first else None


def _terms(formula: Formula) -> list[Formula]:
    return _terms(formula[1]) + _terms(formula[2]) if formula[0] == "+" else [formula]


def _leg(term: Formula) -> tuple[Formula, Formula] | None:
    """The distance in it, and what that is multiplied by."""
    if term[0] == "distance":
        return term, _ONE
    for inner, factor in (term[1:], term[:0:-1]) if term[0] == "*" else (term[1:],) if term[0] == "/" else ():
        is_negative = factor[0] == "const" and least(factor) <= 0
        if not is_negative and not has_param(factor) and (leg := _leg(inner)):
            return leg[0], (term[0], leg[1], factor)
    return None
