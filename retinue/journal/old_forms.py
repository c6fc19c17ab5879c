"""Formats 1 and 2 kept keys, formulas and conditions as tuples. Here each becomes what stands for it now."""

from typing import Any

from retinue.model.effects import Effect
from retinue.model.expr import (
    Column,
    Compare,
    Const,
    Distance,
    Expr,
    Find,
    Get,
    If,
    Need,
    Op,
    Search,
    compared,
    joined,
    negated,
    part_at,
    truth_of,
)
from retinue.model.operators import COMPARISONS
from retinue.model.reads import HOLDS, Read, read, read_of_ref
from retinue.model.refs import Field, Free, Key, Keys, Presence, Ref, Used, ref_at
from retinue.model.steps import Step


def dict_ref(fact: str, key: Any) -> Ref:
    """Where the fact is known to be no table."""
    match key:
        case ("#path", *keys) if len(keys) > 1:
            return ref_at(fact, tuple(keys))
        case ("#has", *keys) if keys:
            return Presence(fact, tuple(keys))
        case ("#keys", *keys):
            return Keys(fact, tuple(keys))
    return fact if key is None else Key(fact, key)


def ref(fact: str, key: Any) -> Ref:
    match key:
        case ("#ids" | "#count", _, _, _, _, _, _):
            return search(fact, key)
        case (thing, str(part)) if part.startswith("."):
            word, _, field = part[1:].partition(" ")
            kind = {"free": Free, "unclaimed": Free, "used": Used}.get(word)
            return Field(fact, thing, word) if kind is None else kind(fact, thing, field)
    return dict_ref(fact, key)


def search(table: str, old: Any) -> Search:
    verb, where, origin, radius, score, limit, need = old
    tests = tuple(map(formula, where))
    return Search(table, verb == "#count", tests, origin, radius, _maybe(score), limit, need and Need(*need))


def formula(old: Any) -> Expr:
    match old:
        case ("const", value):
            return Const(value)
        case ("fact", fact, key):
            return Get(ref(fact, key))
        case ("column", table, field):
            return Column(table, field)
        case ("field", table, thing, field):
            return part_at(ref(table, (None, f".{field}")), formula(thing))  # type: ignore[arg-type]
        case ("distance", table, a, b):
            return Distance((formula(a), formula(b)), table)
        case ("find", table, verb, where, origin, radius, score, limit, need):
            tests, need = tuple(map(formula, where)), need and Need(*need)
            return Find(table, verb, tests, _maybe(origin), _maybe(radius), _maybe(score), limit, need, "at")
    name, parts = old[0], tuple(map(formula, old[1:]))
    if name in ("and", "or"):
        return joined(name == "and", list(map(truth_of, parts)))
    if name in COMPARISONS:
        return compared(name, *parts)
    if name == "or 0":  # a missing key now counts as 0 unasked
        return parts[0]
    return If(parts) if name == "if" else negated(parts[0]) if name == "not" else Op(name, parts)  # type: ignore[arg-type]


def condition(old: Any) -> Expr:
    match old:
        case ("compare", *fields):
            fact, key, op, value, other, other_key = _padded(fields, *[None] * 6)
            if other is None:
                return Compare(ref(fact, key), op, value)
            return compared(op, Get(ref(fact, key)), Get(ref(other, other_key)))
        case ("relation", inner):
            return truth_of(formula(inner))
        case ("not", part):
            return ~condition(part)
    return joined(old[0] == "all", list(map(condition, old[1])))


def effect(old: Any) -> Effect:
    fact, key, op, value, other, other_key, source, expected = _padded(old, *[None] * 7, False)
    test = None
    if source is None:
        source = ("const", value) if other is None else ("fact", other, other_key)
    elif source[0] == "if" and source[3] == (("fact", fact, key) if op == "=" else ("const", 0)):
        test, source = formula(source[1]), source[2]
    return Effect.of(Get(ref(fact, key)), op, formula(source), expected, test)


def step(old: Any) -> Step:
    name, args, requires, effects = _padded(old, "", (), (), ())
    return Step(name, args, tuple(map(condition, requires)), tuple(map(effect, effects)))


def fact_read(old: Any) -> Read:
    fact, key, op, operand, version = old
    if op == HOLDS:
        return read(truth_of(formula(operand)), version)
    return read_of_ref(ref(fact, key), op, operand, version)


def _maybe(old: Any) -> Expr | None:
    return None if old is None else formula(old)


def _padded(old: Any, *defaults: Any) -> Any:
    """The last fields were left out where they had their defaults."""
    return (*old, *defaults[len(old) :])
