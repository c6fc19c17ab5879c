"""The part of `waking.py` that watches one table: which NPCs' reads a changed row can have moved.

A read of one thing is moved by a change to the columns behind it. A change finds the searches that it may touch by the
row's values and its position. Each of those is made again, once for all who share it, and they wake only if its answer
is different.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import product
from typing import Any, TypeAlias

from msgspec import Struct

from retinue.model.declarations import CLAIMS, SEEN_AT, Layout, TableRules
from retinue.model.expr import Column, Const, Expr, Op, Search
from retinue.model.refs import Field, Free, Part, ThingPart
from retinue.model.tables.offers import Kinds, Sighted
from retinue.model.tables.table import Row, Table, ThingId
from retinue.model.tables.table_view import TableView, filter_of
from retinue.model.values import Value
from retinue.state.mind import Mind
from retinue.state.store import Address

_UNANSWERABLE = object()
_ANY_ROW = ("any",)
_IS_THERE, _IS_TAKEN, _OTHERS_CLAIMS, _FIRST_COLUMN, _ANYTHING = 1, 2, 4, 8, -1
"""What can change about a thing, as bits."""

_Slot: TypeAlias = tuple[Any, ...]
"""A search's columns and their values, with the size and place of a cell if it has a reach."""


class _Question(Struct, frozen=True, gc=False):
    """A read of a whole table: as that NPC makes it, which has claims on those things, or as someone with none does."""

    ref: Part
    npc: int = 0
    held: tuple[ThingId, ...] = ()


class Interest(Struct, gc=False):
    """What one NPC watches in one table."""

    address: Address
    things: dict[ThingId, int] = {}
    """The changes to each that matter."""
    questions: dict[_Question, None] = {}

    def note(self, ref: Part, view: TableView, mind: Mind, watched: Table | None) -> int | None:
        """It gives the tick at which the read must be made again, even if the `watched` version sees no change."""
        things, layout = self.things, view.rules.layout
        has_moved_on = view.table is not watched and bool(view.table.size or watched)  # it saw this tick's claims
        if isinstance(ref, ThingPart):
            things[ref.thing] = things.get(ref.thing, 0) | (changes := _changes_behind(ref, layout))
            is_due = has_moved_on and bool(
                changes & _changes(watched.get(ref.thing) if watched else None, view.table.get(ref.thing), view.npc)
            )
        else:
            question, is_due = _Question(ref), False
            if isinstance(ref, Search) and ref.need and ((held := _things_named(mind, ref.fact)) or view.held):
                if ref.origin is not None and not ref.counts:  # what it holds is likely to be the answer
                    question = _Question(ref, view.npc, held)
                else:  # a crowd shares the watch, so each minds its own things, and the rivals that could overtake them
                    rivals = ref.score is not None and answer_of(_as_asked(question, view, view.table), ref)
                    things |= dict.fromkeys(held + rivals if type(rivals) is tuple else held, _ANYTHING)
                    is_due = {*held} != {*view.held}  # its own claim could hide another change
            self.questions[question] = None
            if has_moved_on and not is_due:
                then, now = (_as_asked(question, view, table) for table in (watched or Table(layout), view.table))
                is_due = answer_of(then, ref) != answer_of(now, ref)
        return view.now + 1 if is_due else _next_change_of_age(view, ref) if layout.forget_after else None


NO_INTEREST = Interest(("", ""))


class _Watch(Struct, eq=False, gc=False):
    question: _Question
    answer: Value
    watchers: dict[int, None] = {}
    slots: tuple[_Slot, ...] = ()
    origin: Value = None
    reach: float = math.inf
    """No thing that is further from the origin can change the answer."""
    changes: int = _ANYTHING
    """Those to a row that can matter."""


class TableWatchers:
    """It keeps dicts where sets would do, since these are nothing to the collector."""

    def __init__(self, table: Table, rules: TableRules) -> None:
        self._view = TableView(table, rules)
        """The table as the tick found it, seen by someone with no claims."""
        self._things: dict[ThingId, dict[int, int]] = {}
        """By instance, the changes that matter."""
        self._watches: dict[_Question, _Watch] = {}
        self._filed: dict[_Slot, dict[_Watch, None]] = {}
        self._shapes: dict[tuple[tuple[int, ...], float | None, int], int] = {}
        """How many searches there are for each set of columns, size of cell and changes that matter."""

    @property
    def is_idle(self) -> bool:
        return not (self._things or self._watches)

    def add(self, instance: int, interest: Interest, before: Interest, seen: TableView) -> None:
        """What it did not watch `before`. `seen` is the view on which it decided."""
        for thing, changes in interest.things.items():
            self._things.setdefault(thing, {})[instance] = changes
        for question in interest.questions:
            if question in before.questions:
                continue
            if (watch := self._watches.get(question)) is None:
                answer = answer_of(_as_asked(question, seen, self._view.table), question.ref)
                watch = self._watches[question] = _Watch(question, answer)
                self._file(watch)
            watch.watchers[instance] = None

    def discard(self, instance: int, before: Interest, interest: Interest) -> None:
        """What it watches no longer."""
        for thing in before.things.keys() - interest.things.keys():
            del self._things[thing][instance]
            if not self._things[thing]:
                del self._things[thing]
        for question in before.questions:
            if question not in interest.questions:
                del (watch := self._watches[question]).watchers[instance]
                if not watch.watchers:
                    self._unfile(self._watches.pop(question))

    def moved_by(self, table: Table, olds: Mapping[ThingId, Row | None], now: int) -> Iterator[int]:
        """Move on to this version, and yield the instances whose reads may now have other answers."""
        rules, touched = self._view.rules, set[_Watch]()
        if table.layout != self._view.table.layout:
            olds, touched = {}, {*self._watches.values()}
            yield from [instance for watchers in self._things.values() for instance in watchers]
        self._view = common = TableView(table, rules, now)
        for thing, old in olds.items():
            new = table.get(thing)
            if watchers := self._things.get(thing):
                for_all = _changes(old, new, 0)
                claims_differ = for_all & (_FIRST_COLUMN << CLAIMS)
                for instance, changes in watchers.items():
                    if changes & (_changes(old, new, instance) if claims_differ else for_all):
                        yield instance
            if self._filed:
                touched.update(self._touched_by(old, new))
        for watch in touched:
            ref, npc, held = watch.question.ref, watch.question.npc, watch.question.held
            answer = answer_of(TableView(table, rules, now, npc, held) if npc else common, ref)
            if answer != watch.answer or _mentions_age(ref):
                watch.answer = answer
                yield from watch.watchers
            if isinstance(ref, Search) and ref.origin is not None and self._reach_of(ref, answer) != watch.reach:
                self._unfile(watch)
                self._file(watch)

    def _touched_by(self, old: Row | None, new: Row | None) -> list[_Watch]:
        changes, filed, layout = _changes(old, new, 0), self._filed, self._view.table.layout
        touched = [watch for watch in filed.get(_ANY_ROW, ()) if watch.changes & changes]
        shapes = {shape[:2] for shape in self._shapes if shape[2] & changes}
        for row in filter(None, (new,) if changes == _FIRST_COLUMN << CLAIMS else (old, new)) if shapes else ():
            at = row[layout.position_column] if layout.position else ()
            for columns, size in shapes:
                slot: _Slot = (columns, tuple(map(row.__getitem__, columns)), size)
                for watch in filed.get(slot if size is None else slot + tuple([part // size for part in at]), ()):
                    if watch.changes & changes and (size is None or math.dist(watch.origin, at) <= watch.reach):
                        touched.append(watch)
        return touched

    def _file(self, watch: _Watch) -> None:
        if isinstance(ref := watch.question.ref, Search):
            watch.origin, watch.reach = ref.origin, self._reach_of(ref, watch.answer)
            watch.slots = self._slots_for(ref, watch)
            is_timeless = watch.answer is not _UNANSWERABLE and not _mentions_age(ref)
            watch.changes = _columns_behind(ref, self._view.table.layout) if is_timeless else _ANYTHING
            shape = watch.slots[0][0], watch.slots[0][2], watch.changes
            self._shapes[shape] = self._shapes.get(shape, 0) + 1
        else:
            assert type(ref) is Kinds
            watch.slots, watch.changes = (_ANY_ROW,), _bits(ref.columns)
        for slot in watch.slots:
            self._filed.setdefault(slot, {})[watch] = None

    def _unfile(self, watch: _Watch) -> None:
        for slot in watch.slots:
            del (others := self._filed[slot])[watch]
            if not others:
                del self._filed[slot]
        if slot is not _ANY_ROW:
            self._shapes[shape := (slot[0], slot[2], watch.changes)] -= 1
            if not self._shapes[shape]:
                del self._shapes[shape]

    def _reach_of(self, search: Search, answer: Value) -> float:
        """NaN if it has no answer, so that it is filed anew at every change."""
        if answer is _UNANSWERABLE:
            return math.nan
        reach = math.inf if search.radius is None else search.radius
        answer = answer[0] if type(search) is Sighted else answer
        is_full = not search.counts and len(answer) == search.limit
        if search.origin is not None and is_full and search.score is None and not _mentions_age(search):
            position = self._view.table.layout.position or ""
            reach = math.dist(search.origin, self._view.field(Field(search.fact, answer[-1], position)))
        return max(reach * 1.001, 1e-6)

    def _slots_for(self, search: Search, watch: _Watch) -> tuple[_Slot, ...]:
        if watch.answer is _UNANSWERABLE:
            return (((), (), None),)
        wanted, reach = filter_of(search.where, self._view.table.layout), watch.reach
        if search.origin is None or not reach < 1e150:
            return ((wanted.columns, wanted.values, None),)
        size = 4.0 ** math.ceil(math.log(2 * reach, 4))  # so the reach spans two cells at most on each axis
        cells = product(*[{(part - reach) // size, (part + reach) // size} for part in search.origin])
        return tuple([(wanted.columns, wanted.values, size, *cell) for cell in cells])


def _as_asked(question: _Question, seen: TableView, table: Table) -> TableView:
    """That version of the table, in the tick of the view."""
    return TableView(table, seen.rules, seen.now, question.npc, seen.held if question.npc else ())


def _things_named(mind: Mind, table: str) -> tuple[ThingId, ...]:
    refs = [own.ref for own in (*mind.claims(), *mind.requests())]
    return tuple([ref.thing for ref in refs if type(ref) is Free and ref.fact == table])


def _bits(columns: Iterable[int]) -> int:
    return _IS_THERE + sum([_FIRST_COLUMN << column for column in set(columns)])


def _changes(old: Row | None, new: Row | None, npc: int) -> int:
    """As that NPC sees them."""
    if old is None or new is None:
        return 0 if old is new else _ANYTHING
    changes = sum([_FIRST_COLUMN << at for at, value in enumerate(old) if value != new[at]])
    if npc and old[CLAIMS] != new[CLAIMS]:
        before, now = ([mark for mark in row[CLAIMS] if mark[0] != npc] for row in (old, new))
        changes += _OTHERS_CLAIMS * (before != now) + _IS_TAKEN * (bool(before) != bool(now))
    return changes


def _changes_behind(ref: ThingPart, layout: Layout) -> int:
    column = layout.columns.get("seen_at" if ref.field == "age" else ref.field)
    claims = 0 if type(ref) is not Free else _OTHERS_CLAIMS if ref.field else _IS_TAKEN
    return _IS_THERE + claims + (0 if column is None else _FIRST_COLUMN << column)


def _columns_behind(search: Search, layout: Layout) -> int:
    fields = [column.field for column in search.columns]
    fields += [layout.position or ""] * (search.origin is not None) + ([search.need.field] if search.need else [])
    columns = [layout.columns[field] for field in fields if field in layout.columns]
    return _bits([*columns, *getattr(search, "kind_columns", ()), *[CLAIMS] * (search.need is not None)])


def _mentions_age(key: Part) -> bool:
    """Such an answer moves with time too, so the one on file is no guide."""
    if isinstance(key, Search):
        return any(column.field == "age" for column in key.columns)
    return type(key) is Field and key.field == "age"


def answer_of(view: TableView, key: Part) -> Value:
    try:
        return key.found_in(view)
    except Exception:  # the NPC meets the same error when it reads this, and reports it
        return _UNANSWERABLE


def _next_change_of_age(view: TableView, key: Part) -> int | None:
    """The next tick at which the passing of time alone may change the answer."""
    if not _mentions_age(key) or not view.table.size:
        return None
    if not isinstance(key, Search):
        return view.now + 1 if answer_of(view, key) is not None else None
    if (limits := _age_limits(key.fact, key.where, key.score)) is None:
        return view.now + 1
    ticks = (row[SEEN_AT] + int(limit) + past for _, row in view.table.items() for limit in limits for past in (0, 1))
    return min((tick for tick in ticks if tick > view.now), default=None)


@lru_cache(1024)
def _age_limits(table: str, where: tuple[Expr, ...], score: Expr | None) -> tuple[float, ...] | None:
    """The numbers with which a search compares ages. None if it uses an age in any other way."""
    age, limits = Column(table, "age"), []
    for node in (node for test in where for node in test.walk()):
        match node:
            case Op("<" | "<=" | ">" | ">=", (left, Const(int() | float() as limit))) if (
                left == age and abs(limit) < 2**60
            ):
                limits.append(limit)
    return tuple(limits) if len(limits) == Search(table, where=where, score=score).columns.count(age) else None
