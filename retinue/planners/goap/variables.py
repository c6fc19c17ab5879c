"""What conditions, formulas and effects read and write, in terms that hold whichever things a plan picks.

A table counts by field, as `(table, ".field")`, and ".used" stands for which things are left. A key that depends on
a target stands for the whole fact.
"""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from retinue.model.binding import Placeholder, has_param
from retinue.model.conditions import Compare, Condition, Relation, formula_of
from retinue.model.declarations import TableRules
from retinue.model.effects import Effect
from retinue.model.formulas import Formula, is_data, walk
from retinue.model.tables.searches import Search, is_search
from retinue.model.values import Ref, Value, ref_of, split_ref

Tables: TypeAlias = Mapping[str, TableRules]
USED = ".used"


def refs_of_key(fact: str, key: Value, tables: Tables) -> list[Ref]:
    if fact not in tables:
        return [fact if has_param(key) else ref_of(fact, key)]
    if key is None:
        return [fact]
    if is_search(key):
        _, where, origin, _, score, _, need = Search(*key)
        start = origin and ("const", origin)
        return refs_of_formula(("find", fact, "all", where, start, None, score, None, need), tables)
    what, _, field = key[1].partition(" ")
    if what not in (".id", ".free", ".age", ".unclaimed", USED):
        return [(fact, what)]
    amounts: list[Ref] = [(fact, f".{field}")] if field else []
    return amounts if isinstance(key[0], Placeholder) else [*amounts, (fact, USED)]  # a target is never used up yet


def refs_of_formula(formula: Formula, tables: Tables) -> list[Ref]:
    refs: list[Ref] = []
    for part in walk(formula):
        if part[0] == "fact":
            refs += refs_of_key(part[1], part[2], tables)
        elif part[0] == "field":
            refs += refs_of_key(part[1], (None, f".{part[3]}"), tables)
        elif part[0] == "column":
            refs.append((part[1], f".{part[2]}"))
        elif part[0] == "find":
            fields = (part[4] and tables[part[1]].layout.position, part[8] and part[8][0])
            refs += [(part[1], USED), *((part[1], f".{field}") for field in fields if field)]
    return refs


def refs_of_condition(condition: Condition, tables: Tables) -> tuple[Ref, ...]:
    refs: list[Ref] = []
    for leaf in condition.leaves():
        if isinstance(leaf, Compare):
            refs += refs_of_key(leaf.fact, leaf.key, tables)
            refs += () if leaf.other is None else refs_of_key(leaf.other, leaf.other_key, tables)
        elif isinstance(leaf, Relation):
            refs += refs_of_formula(leaf.formula, tables)
    return tuple(dict.fromkeys(refs))


def written_ref(effect: Effect, tables: Tables) -> Ref:
    if effect.fact in tables:
        return effect.fact, effect.key[1].partition(" ")[0]
    return effect.fact if has_param(effect.key) else ref_of(effect.fact, effect.key)


def coarse(refs: Iterable[Ref], tables: Tables) -> frozenset[Ref]:
    """Without the keys of ordinary facts, so that a plain intersection says whether a write can touch a read."""
    return frozenset(ref if (fact := split_ref(ref)[0]) in tables else fact for ref in refs)


def calls_code(formula: Formula, tables: Tables) -> bool:
    """A search from a position runs its table's own distance."""
    return not is_data(formula) or any(p[0] == "find" and p[4] and tables[p[1]].distance for p in walk(formula))


def is_opaque(condition: Condition, tables: Tables) -> bool:
    """Whether it must be checked in each state, as no bit can stand for it."""
    if isinstance(condition, Compare):
        return has_param((condition.key, condition.value, condition.other_key))
    formula = formula_of(condition)
    return is_lifted(condition) or calls_code(formula, tables) or not refs_of_condition(condition, tables)


def is_lifted(condition: Condition) -> bool:
    """Whether it mentions a parameter."""
    return has_param(formula_of(condition))
