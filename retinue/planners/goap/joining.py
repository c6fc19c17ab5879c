"""Finding the arguments with which each action could ever start, without trying them all.

Conditions such as `next[a, b]` are relations, and an action's arguments are their join. A fact that actions write
starts as its present keys, and grows with the effects of the steps found so far, as if nothing were ever undone.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from operator import itemgetter
from typing import Any, TypeAlias

from retinue.model.actions import Action
from retinue.model.binding import Placeholder, bound, has_param, params_in
from retinue.model.conditions import Compare, Condition, formula_of
from retinue.model.effects import ANYTHING, Effect, outcomes_of
from retinue.model.errors import UsageError
from retinue.model.params import Param
from retinue.model.values import Value
from retinue.planners.goap.folding import Folder

Row: TypeAlias = tuple[Value, ...]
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

    fact: str
    key: Value
    names: tuple[str, ...]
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


class _Schema:
    def __init__(self, action: Action, options: Mapping[Param, Row], folder: Folder, joinable: set[str]) -> None:
        rules = action.rules(action.params)
        self.action, self.names = action, tuple(param.name for param in action.params)
        self.ranks = {p.name: {option: at for at, option in enumerate(options[p])} for p in action.params}
        self.found: dict[Row, None] = {}
        self.relations = [
            _Relation(need.fact, need.key, _names_in(need.key))
            for need in rules.requires
            if isinstance(need, Compare) and is_positive(need) and need.fact in joinable
        ]
        others = [need for need in rules.requires if not (isinstance(need, Compare) and is_positive(need))]
        self.filters = [
            (need, _names_in(formula_of(need)), dict[Any, bool]()) for need in others if folder.is_fixed(need)
        ]
        self.adds = [effect for effect in rules.effects if effect.fact in joinable and _may_be_true(effect)]


class Join:
    def __init__(self, actions: Sequence[Action], options: Mapping[Param, Row], folder: Folder, limit: int) -> None:
        """Actions with targets are left out, and what they write counts as possibly true."""
        self._folder, self._limit, self._work, self._count = folder, limit, 0, 0
        self.needed = 0
        """The least limit under which it would have got this far."""
        self._true: dict[str, set[Value]] = {name: set() for name in joinable_facts(actions, folder.is_plain)}
        self._schemas = [_Schema(a, options, folder, set(self._true)) for a in actions if not a.has_targets]
        self._listeners: dict[str, list[tuple[_Schema, _Relation]]] = {name: [] for name in self._true}
        for schema in self._schemas:
            for relation in schema.relations:
                self._listeners[relation.fact].append((schema, relation))

    def arguments(self) -> dict[str, tuple[Row, ...]]:
        """By action, in the order of its parameters' options."""
        for fact in self._true:
            value = self._folder.facts.untracked[fact]
            self._add(fact, [key for key in value if value[key]] if isinstance(value, dict) else [None] * bool(value))
        for schema in self._schemas:
            if not schema.relations:
                self._take(schema, self._join(schema, [()], (), []))
        while behind := [s for s in self._schemas if any(r.joined < len(r.rows) for r in s.relations)]:
            for schema in behind:
                self._catch_up(schema)
        return {schema.action.name: _in_order(schema) for schema in self._schemas}

    def blockage(self, wanted: Compare) -> tuple[list[str], Compare]:
        """The actions that would make it true if they could ever start, each with the need of the one before."""
        chain: list[str] = []
        while is_positive(wanted) and (link := self._blocked_achiever(wanted, chain)):
            chain.append(link[0])
            wanted = link[1]
        return chain, wanted

    def _blocked_achiever(self, wanted: Compare, named: list[str]) -> tuple[str, Compare] | None:
        for schema in self._schemas:
            for effect in schema.adds if schema.action.name not in named else ():
                binding: dict[str, Value] = {}
                if effect.fact == wanted.fact and _matches(effect.key, wanted.key, binding):
                    binding = {param.name: param for param in schema.action.params} | binding
                    for need in schema.relations:
                        key = bound(need.key, binding)
                        if not any(_matches(key, true, {}) for true in self._true[need.fact]):
                            return schema.action.name, Compare(need.fact, key, "is", True)
        return None

    def _add(self, fact: str, keys: Iterable[Value]) -> None:
        fresh = [key for key in dict.fromkeys(keys) if key not in self._true[fact]]
        self._true[fact].update(fresh)
        for schema, relation in self._listeners[fact] if fresh else ():
            for key in fresh:
                binding: dict[str, Value] = {}
                if _matches(relation.key, key, binding) and all(v in schema.ranks[n] for n, v in binding.items()):
                    relation.rows.append(tuple([binding[name] for name in relation.names]))

    def _catch_up(self, schema: _Schema) -> None:
        """Whatever is new uses a new row. The first time that is any row, so the smallest relation will do."""
        seeds = [relation for relation in schema.relations if relation.joined < len(relation.rows)]
        if unjoined := [relation for relation in schema.relations if not relation.joined]:
            seeds = [min(unjoined, key=lambda relation: len(relation.rows))]
        rows: list[Row] = []
        for seed in seeds:
            rows += self._join(
                schema, seed.rows[seed.joined :], seed.names, [r for r in schema.relations if r is not seed]
            )
        for relation in schema.relations:
            relation.joined = len(relation.rows)
        self._take(schema, rows)

    def _join(self, schema: _Schema, rows: list[Row], names: tuple[str, ...], left: list[_Relation]) -> list[Row]:
        filters = list(schema.filters)
        while True:
            for ready in [each for each in filters if set(each[1]) <= set(names)]:
                filters.remove(ready)
                rows = self._filtered(rows, names, *ready)
            if not rows or not (left or len(names) < len(schema.names)):
                return list(map(_as_row([names.index(name) for name in schema.names]), rows)) if rows else []
            if left:
                left.remove(relation := min(left, key=lambda relation: _growth(schema, relation, names)))
                known = tuple(at for at, name in enumerate(relation.names) if name in names)
                index, of_row = relation.index(known), _picker([names.index(relation.names[at]) for at in known])
                ends = [index.get(of_row(row), ()) for row in rows]
                names += tuple(name for name in relation.names if name not in names)
            else:
                names += (free := next(name for name in schema.names if name not in names),)
                ends = [[(option,) for option in schema.ranks[free]]] * len(rows)
            self._spend(schema, len(rows) + sum(map(len, ends)))
            rows = [row + end for row, each in zip(rows, ends, strict=True) for end in each]

    def _filtered(
        self, rows: list[Row], names: tuple[str, ...], need: Condition, used: tuple[str, ...], verdicts: dict[Any, bool]
    ) -> list[Row]:
        of_row = _as_row([names.index(name) for name in used])
        for values in filterfalse(verdicts.__contains__, map(of_row, rows)):
            verdicts[values] = need.bind(dict(zip(used, values, strict=True))).holds(self._folder.facts)
        return [row for row in rows if verdicts[of_row(row)]]

    def _take(self, schema: _Schema, rows: list[Row]) -> None:
        fresh = [row for row in dict.fromkeys(rows) if row not in schema.found]
        self._count += len(fresh)
        self._spend(schema, 0)
        schema.found |= dict.fromkeys(fresh)
        for effect in schema.adds if fresh else ():
            names = _names_in(effect.key)
            distinct = dict.fromkeys(map(_as_row([schema.names.index(name) for name in names]), fresh))
            self._add(effect.fact, [bound(effect.key, dict(zip(names, values, strict=True))) for values in distinct])

    def _spend(self, schema: _Schema, rows: int) -> None:
        self._work += rows
        self.needed = max(self._count, self._work // _ROWS_PER_STEP)
        if self.needed > self._limit:
            raise too_many(schema.action, self._limit)


def joinable_facts(actions: Sequence[Action], is_plain: Callable[[str], bool]) -> list[str]:
    """Those that some action needs to be true, and of which every write names its key."""
    rules = [action.rules(action.params) for action in actions]
    needs = [need for each in rules for need in each.requires if isinstance(need, Compare) and is_positive(need)]
    is_keyed = {need.fact: need.key is not None for need in needs}
    unfit = {need.fact for need in needs if (need.key is not None) != is_keyed[need.fact] or not is_plain(need.fact)}
    for action, each in zip(actions, rules, strict=True):
        unfit.update(e.fact for e in each.effects if action.has_targets or (e.key is not None) != is_keyed.get(e.fact))
    return [fact for fact in is_keyed if fact not in unfit]


def is_positive(need: Compare) -> bool:
    return need.op == "is" and need.value is True


def _may_be_true(effect: Effect) -> bool:
    return effect.op == "+=" or any(
        outcome is ANYTHING or has_param(outcome) or outcome for outcome in outcomes_of(effect)
    )


def _growth(schema: _Schema, relation: _Relation, names: tuple[str, ...]) -> tuple[bool, float]:
    """A relation that binds nothing new only thins the rows. Of the others, a guess at how many each row will meet."""
    known = [len(schema.ranks[name]) for name in relation.names if name in names]
    return len(known) < len(relation.names), len(relation.rows) / (math.prod(known) or 1)


def _in_order(schema: _Schema) -> tuple[Row, ...]:
    ranks = list(schema.ranks.values())
    return tuple(sorted(schema.found, key=lambda row: [rank[value] for rank, value in zip(ranks, row, strict=True)]))


def _names_in(template: Value) -> tuple[str, ...]:
    return tuple(dict.fromkeys(param.name for param in params_in(template)))


def _matches(template: Value, key: Value, binding: dict[str, Value]) -> bool:
    if isinstance(template, Placeholder):
        return bool(binding.setdefault(template.name, key) == key)
    if type(template) is not tuple or type(key) is not tuple:
        return bool(template == key)
    return len(template) == len(key) and all(
        _matches(part, value, binding) for part, value in zip(template, key, strict=True)
    )


def _picker(columns: Sequence[int]) -> Callable[[Row], Any]:
    return itemgetter(*columns) if columns else lambda row: ()


def _as_row(columns: Sequence[int]) -> Callable[[Row], Row]:
    return _picker(columns) if len(columns) != 1 else itemgetter(slice(columns[0], columns[0] + 1))
