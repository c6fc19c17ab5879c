"""Finding the arguments with which each action could ever start, without trying them all.

Conditions such as `next[a, b]` are relations, and an action's arguments are their join. A fact that actions write
starts as its present keys, and grows with the effects of the steps found so far, as if nothing were ever undone.
"""

import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from operator import itemgetter
from typing import Any, TypeAlias

from retinue.model.actions import Action, inputs_in
from retinue.model.effects import Effect
from retinue.model.errors import UsageError
from retinue.model.expr import Arg, Compare, Condition, Const, Expr, Get, Op, truth_of
from retinue.model.operators import TUPLE
from retinue.model.params import Param
from retinue.model.refs import fact_of, users_key
from retinue.model.values import Value
from retinue.model.view import View

Row: TypeAlias = tuple[Value, ...]
_Pattern: TypeAlias = Value
"""A key with `Arg`s in it, or None for a whole fact."""
_COMPUTED = object()
_ROWS_PER_STEP = 60
"""The work that the joins may do, for each ground action that is allowed."""


def too_many(action: Action, limit: int) -> UsageError:
    return UsageError(
        f"with the arguments of {action.name!r} there are over {limit:,} ground actions; give its parameters fewer "
        "options, or the search a larger budget"
    )


@dataclass(eq=False)
class _Relation:
    """The true keys of one condition, as rows of the values of its parameters."""

    condition: Condition
    fact: str
    key: _Pattern
    names: tuple[Arg, ...]
    rows: list[Row] = field(default_factory=list)
    joined: int = 0
    """So many of the rows have been joined."""
    _indexes: dict[tuple[int, ...], tuple[int, dict[Any, list[Row]]]] = field(default_factory=dict)

    def index(self, known: tuple[int, ...]) -> dict[Any, list[Row]]:
        """By the values in those columns: the values in the others."""
        filed, index = self._indexes.get(known, (0, {}))
        of_known, others = _picker(known), [at for at in range(len(self.names)) if at not in known]
        for row in self.rows[filed:]:
            index.setdefault(of_known(row), []).append(tuple([row[at] for at in others]))
        self._indexes[known] = len(self.rows), index
        return index


class _Rule:
    """An action, as the relations that it needs and the keys that it may make true."""

    def __init__(
        self, action: Action, options: Mapping[Param, Row], fixed: Container[str], joinable: list[str]
    ) -> None:
        rules = action.rules(action.params)
        self.action, self.names = action, tuple(Arg(param.name, at) for at, param in enumerate(action.params))
        self.ranks = {
            name: {option: at for at, option in enumerate(options[param])}
            for name, param in zip(self.names, action.params, strict=True)
        }
        self.found: dict[Row, None] = {}
        self.relations: list[_Relation] = []
        self.filters: list[tuple[Condition, tuple[Arg, ...], dict[Any, bool]]] = []
        for need in rules.requires:
            if (wanted := _wanted_true(need)) and wanted[0] in joinable:
                self.relations.append(_Relation(need, *wanted, _names_in(wanted[1])))
            elif need.is_data and all(name in fixed for name in need.names):
                self.filters.append((need, tuple({node: None for node in need.walk() if type(node) is Arg}), {}))
        self.adds = [(e.fact, _key_of(e.target)) for e in rules.effects if e.fact in joinable and _may_be_true(e)]


class Join:
    def __init__(
        self,
        actions: Sequence[Action],
        options: Mapping[Param, Row],
        facts: View,
        fixed: Mapping[str, None],
        joinable: list[str],
        limit: int,
    ) -> None:
        """`fixed` are the keyed facts that no action writes, such as a map. Actions with targets are left out."""
        self.facts, self.fixed, self._limit, self._work, self._count = facts, fixed, limit, 0, 0
        self.needed = 0
        """The least limit under which it would have got this far."""
        every = [action.rules(action.params) for action in actions]
        self.tests = [part for rules in every for part in inputs_in(rules)]
        """All that decides whether an action can start, and what it does."""
        self._true: dict[str, set[Value]] = {name: set() for name in joinable}
        self._rules = [_Rule(action, options, fixed, joinable) for action in actions if not action.has_targets]
        self._listeners: dict[str, list[tuple[_Rule, _Relation]]] = {name: [] for name in self._true}
        for rule in self._rules:
            for relation in rule.relations:
                self._listeners[relation.fact].append((rule, relation))
        self._saturate()
        self.arguments = {rule.action.name: _in_order(rule) for rule in self._rules}
        """By action, in the order of its parameters' options."""

    def _saturate(self) -> None:
        for fact in self._true:
            value = self.facts.untracked[fact]
            is_keyed = any(relation.key is not None for _, relation in self._listeners[fact])
            self._add(fact, [key for key in value if value[key]] if is_keyed else [None] * bool(value))
        for rule in self._rules:
            if not rule.relations:
                self._take(rule, self._join(rule, [()], (), []))
        while behind := [s for s in self._rules if any(r.joined < len(r.rows) for r in s.relations)]:
            for rule in behind:
                self._catch_up(rule)

    def settles(self, need: Condition) -> bool:
        """Whether it holds for all the arguments that were found, in every state."""
        return need.is_data and need.names <= self.fixed.keys()

    def blockage(self, wanted: Condition) -> tuple[list[str], Condition]:
        """The actions that would make it true if they could ever start, each with the need of the one before."""
        chain: list[str] = []
        while (true := _wanted_true(wanted)) and (link := self._blocked_achiever(*true, chain)):
            chain.append(link[0])
            wanted = link[1]
        return chain, wanted

    def _blocked_achiever(self, fact: str, key: _Pattern, named: list[str]) -> tuple[str, Condition] | None:
        for rule in self._rules:
            for added, pattern in rule.adds if rule.action.name not in named else ():
                binding: dict[Arg, Value] = {}
                if added == fact and _matches(pattern, key, binding):
                    for need in rule.relations:
                        if not any(_matches(_filled(need.key, binding), true, {}) for true in self._true[need.fact]):
                            return rule.action.name, truth_of(need.condition.given(_filled(rule.names, binding)))
        return None

    def _add(self, fact: str, keys: Iterable[Value]) -> None:
        fresh = [key for key in dict.fromkeys(keys) if key not in self._true[fact]]
        self._true[fact].update(fresh)
        for rule, relation in self._listeners[fact] if fresh else ():
            for key in fresh:
                binding: dict[Arg, Value] = {}
                if _matches(relation.key, key, binding) and all(v in rule.ranks[n] for n, v in binding.items()):
                    relation.rows.append(tuple([binding[name] for name in relation.names]))

    def _catch_up(self, rule: _Rule) -> None:
        """Whatever is new uses a new row. The first time that is any row, so the smallest relation will do."""
        seeds = [relation for relation in rule.relations if relation.joined < len(relation.rows)]
        if unjoined := [relation for relation in rule.relations if not relation.joined]:
            seeds = [min(unjoined, key=lambda relation: len(relation.rows))]
        rows: list[Row] = []
        for seed in seeds:
            rows += self._join(rule, seed.rows[seed.joined :], seed.names, [r for r in rule.relations if r is not seed])
        for relation in rule.relations:
            relation.joined = len(relation.rows)
        self._take(rule, rows)

    def _join(self, rule: _Rule, rows: list[Row], names: tuple[Arg, ...], left: list[_Relation]) -> list[Row]:
        filters = list(rule.filters)
        while True:
            for ready in [each for each in filters if set(each[1]) <= set(names)]:
                filters.remove(ready)
                rows = self._filtered(rule, rows, names, *ready)
            if not rows or not (left or len(names) < len(rule.names)):
                return list(map(_as_row([names.index(name) for name in rule.names]), rows)) if rows else []
            if left:
                left.remove(relation := min(left, key=lambda relation: _growth(rule, relation, names)))
                known = tuple(at for at, name in enumerate(relation.names) if name in names)
                index, of_row = relation.index(known), _picker([names.index(relation.names[at]) for at in known])
                ends = [index.get(of_row(row), ()) for row in rows]
                names += tuple(name for name in relation.names if name not in names)
            else:
                names += (free := next(name for name in rule.names if name not in names),)
                ends = [[(option,) for option in rule.ranks[free]]] * len(rows)
            self._spend(rule, len(rows) + sum(map(len, ends)))
            rows = [row + end for row, each in zip(rows, ends, strict=True) for end in each]

    def _filtered(
        self,
        rule: _Rule,
        rows: list[Row],
        names: tuple[Arg, ...],
        need: Condition,
        used: tuple[Arg, ...],
        verdicts: dict[Any, bool],
    ) -> list[Row]:
        of_row = _as_row([names.index(name) for name in used])
        for values in filterfalse(verdicts.__contains__, map(of_row, rows)):
            args = _filled(rule.names, dict(zip(used, values, strict=True)))
            verdicts[values] = bool(need.evaluate(self.facts, args))
        return [row for row in rows if verdicts[of_row(row)]]

    def _take(self, rule: _Rule, rows: list[Row]) -> None:
        fresh = [row for row in dict.fromkeys(rows) if row not in rule.found]
        self._count += len(fresh)
        self._spend(rule, 0)
        rule.found |= dict.fromkeys(fresh)
        for fact, key in rule.adds if fresh else ():
            names = _names_in(key)
            distinct = dict.fromkeys(map(_as_row([rule.names.index(name) for name in names]), fresh))
            self._add(fact, [_filled(key, dict(zip(names, values, strict=True))) for values in distinct])

    def _spend(self, rule: _Rule, rows: int) -> None:
        self._work += rows
        self.needed = max(self._count, self._work // _ROWS_PER_STEP)
        if self.needed > self._limit:
            raise too_many(rule.action, self._limit)


def joinable_facts(actions: Sequence[Action], plain: Container[str]) -> list[str]:
    """Those that some action needs to be true, and of which every write names its key."""
    rules = [action.rules(action.params) for action in actions]
    needs = [wanted for each in rules for wanted in map(_wanted_true, each.requires) if wanted]
    is_keyed = {fact: key is not None for fact, key in needs}
    unfit = {fact for fact, key in needs if (key is not None) != is_keyed[fact] or fact not in plain}
    for action, each in zip(actions, rules, strict=True):
        for fact, key in [(effect.fact, _key_of(effect.target)) for effect in each.effects]:
            if action.has_targets or key is _COMPUTED or (key is not None) != is_keyed.get(fact):
                unfit.add(fact)
    return [fact for fact in is_keyed if fact not in unfit]


def _wanted_true(need: Condition) -> tuple[str, _Pattern] | None:
    """The fact and the key, if all that it asks is that those be true."""
    test = need.spelt_out() if type(need) is Compare else need
    return (fact_of(test.ref), key) if type(test) is Get and (key := _key_of(test)) is not _COMPUTED else None


def _key_of(entry: Get) -> _Pattern:
    return users_key(entry.ref) if entry.key is None else _pattern_of(entry.key)


def _pattern_of(key: Expr) -> _Pattern:
    if type(key) is Op and key.name == TUPLE:
        return _COMPUTED if _COMPUTED in (items := tuple(map(_pattern_of, key.parts))) else items
    return key if type(key) is Arg else key.value if type(key) is Const else _COMPUTED


def _may_be_true(effect: Effect) -> bool:
    return effect.op == "+=" or effect.formula is not None or bool(effect.value)


def _growth(rule: _Rule, relation: _Relation, names: tuple[Arg, ...]) -> tuple[bool, float]:
    """A relation that binds nothing new only thins the rows. Of the others, a guess at how many each row will meet."""
    known = [len(rule.ranks[name]) for name in relation.names if name in names]
    return len(known) < len(relation.names), len(relation.rows) / (math.prod(known) or 1)


def _in_order(rule: _Rule) -> tuple[Row, ...]:
    ranks = list(rule.ranks.values())
    return tuple(sorted(rule.found, key=lambda row: [rank[value] for rank, value in zip(ranks, row, strict=True)]))


def _names_in(pattern: _Pattern) -> tuple[Arg, ...]:
    if type(pattern) is tuple:
        return tuple(dict.fromkeys(name for item in pattern for name in _names_in(item)))
    return (pattern,) if type(pattern) is Arg else ()


def _filled(pattern: _Pattern, binding: Mapping[Arg, Value]) -> Value:
    if type(pattern) is tuple:
        return tuple([_filled(item, binding) for item in pattern])
    return binding.get(pattern, pattern) if type(pattern) is Arg else pattern


def _matches(pattern: _Pattern, key: Value, binding: dict[Arg, Value]) -> bool:
    if type(pattern) is Arg:
        return bool(binding.setdefault(pattern, key) == key)
    if type(pattern) is not tuple or type(key) is not tuple:
        return bool(pattern == key)
    return len(pattern) == len(key) and all(
        _matches(part, value, binding) for part, value in zip(pattern, key, strict=True)
    )


def _picker(columns: Sequence[int]) -> Callable[[Row], Any]:
    return itemgetter(*columns) if columns else lambda row: ()


def _as_row(columns: Sequence[int]) -> Callable[[Row], Row]:
    return _picker(columns) if len(columns) != 1 else itemgetter(slice(columns[0], columns[0] + 1))
