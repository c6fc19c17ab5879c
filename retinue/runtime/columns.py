"""Observing one fact of many NPCs, with Python code only for the few that it concerns.

Where few values have changed, those are found and observed one by one. Numbers and positions of which many have changed
become one input, and only the NPCs whose values leave their bands are looked at.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from functools import reduce
from itertools import chain, compress, count
from math import dist, isnan
from operator import attrgetter, countOf, iadd, is_not, itemgetter, ne
from typing import Any

from retinue.deciding.bands import Limits
from retinue.deciding.scheduler import Scheduler
from retinue.model.commands import NpcId, unknown_npc
from retinue.model.declarations import Declaration
from retinue.model.errors import UsageError
from retinue.model.kinds import Kind
from retinue.model.refs import Ref, fact_of, value_at
from retinue.model.values import NUMBERS, Value
from retinue.model.view import Declared
from retinue.planners.protocol import name_of
from retinue.runtime.intake import Intake
from retinue.runtime.npc import Npc
from retinue.state.crowd import Column

_UNKNOWN = object()
_SAMPLE, _FEWEST_CHANGED, _MOST_KEPT = 32, 3, 8
"""A report goes in bulk if so many of a sample have changed. So many sets of ids are remembered for each fact."""


class _Column:
    """One fact of some NPCs. It is kept while the game names the same NPCs, and none comes or goes."""

    def __init__(self, ref: Ref, ids: list[NpcId], npcs: list[Npc]) -> None:
        name = fact_of(ref)
        self.name, self._ref, self.ids, self.npcs = name, ref, ids, npcs
        self._facts = list(map(attrgetter("_mind.facts"), npcs))
        self._kind: Kind | None = None
        self._declared: list[Declaration] = []
        for npc in dict(zip(map(attrgetter("_chart"), npcs), npcs, strict=True)).values():
            if name not in npc._chart.sensed:
                error = npc._not_sensed(name)
                raise type(error)(f"{npc.id}: {error}")
            self._declared.append(npc._chart.sensed[name])
            self._kind = npc._chart.sensed[name].kind_at(ref)
        self._has_rate = any(found.rate for found in self._declared)
        self._stored = [_UNKNOWN] * len(ids)
        self._known: list[Any] = self._stored.copy()
        """What each NPC holds, as the game would write it. Reading that from so many minds takes longer."""
        self.is_current = False
        self._in_bulk: tuple[Column, Limits] | None = None

    def report(self, values: list[Any], scheduler: Scheduler) -> bool:
        """In bulk, if that is worth it and they need no converting."""
        if (plain := self._plain(values) if self._is_restless(values) else None) is None:
            return False
        if self._in_bulk is None:
            instances = tuple(map(attrgetter("instance"), self.npcs))
            self._in_bulk = Column.of(scheduler.crowd, self.name, instances), Limits(len(instances))
        scheduler.report(*self._in_bulk, plain)
        return True

    def _is_restless(self, values: list[Any]) -> bool:
        if not isinstance(self._ref, str) or not values:
            return False
        if self._has_rate:
            return True
        step = len(values) // _SAMPLE | 1
        sample = values[::step]
        if type(sample[0]) not in (int, float, tuple, list):
            return False
        try:
            known = map(itemgetter(self.name), self._facts[::step])
            changed = sum(map(ne, map(tuple, sample) if type(sample[0]) is list else sample, known))
        except (TypeError, ValueError):
            return False
        return changed >= _FEWEST_CHANGED

    def _plain(self, values: list[Any]) -> list[Value] | None:
        """Their stored form, if they are all numbers or all tuples of numbers, and any such will do."""
        numbers = stored = values
        if is_position := type(values[0]) not in NUMBERS:
            if not (types := set(map(type, values))) <= {tuple, list}:
                return None
            numbers, stored = reduce(iadd, values, []), list(map(tuple, values)) if list in types else values
        if not all(found.takes_any(tuple if is_position else float) for found in self._declared):
            return None
        if countOf(map(type, numbers), float) < len(numbers) and not (
            NUMBERS.issuperset(map(type, numbers)) and max(map(abs, numbers)) < 2**53
        ):
            return None
        has_no_nan = dist(numbers, numbers) == 0 or not any(map(isnan, numbers))  # the first is quicker, for the finite
        return stored if has_no_nan else None

    def differences(self, values: list[Any]) -> Iterable[int]:
        """The positions at which a value may be news."""
        if self._has_rate:  # what is stored is not the present value
            return range(len(values))
        if not self.is_current:
            self._read_all()
        try:
            return list(compress(count(), map(ne, values, self._known)))
        except ValueError:  # the values are arrays, which compare item by item
            return range(len(values))

    def read(self, at: int) -> None:
        self._stored[at] = value = value_at(self._ref, self._facts[at])
        self._known[at] = self._kind.revive(value) if self._kind else value

    def _read_all(self) -> None:
        values: Iterable[Value] = map(itemgetter(self.name), self._facts)
        stored = list(values if isinstance(self._ref, str) else map(self._ref.found_in, values))
        if self._kind is None:
            self._known = stored
        else:
            for at in compress(count(), map(is_not, stored, self._stored)):
                self._known[at] = self._kind.revive(stored[at])
        self._stored, self.is_current = stored, True


class Columns:
    def __init__(self, intake: Intake, npcs: Mapping[NpcId, Npc]) -> None:
        self._intake, self._npcs = intake, npcs
        self._columns: dict[Ref, list[_Column]] = {}
        self._regroupings = self._observations = -1

    def observe(self, fact: Any, ids: Iterable[NpcId], values: Iterable[object]) -> None:
        intake = self._intake
        intake.check_open()
        if not isinstance(name := name_of(fact), str):
            raise UsageError(f"observe takes a fact first, as in ai.observe(hp, ids, values), not {fact!r:.80}")
        ref = (fact._ref if isinstance(fact, Declared) else None) or name
        column, listed = self._column(ref, _as_list(ids, "ids")), _as_list(values, "values")
        npcs, which = column.npcs, name if getattr(fact, "key", None) is None else fact
        if len(listed) != len(npcs):
            raise UsageError(f"there are {len(npcs):,} ids, but {len(listed):,} values of {name!r}")
        if intake.busy:  # what counts as a change depends on the calls that are held already
            given = [(npc, {which: value}) for npc, value in zip(npcs, listed, strict=True)]
            for npc, facts in given:
                npc._changes(facts)
            for npc, facts in given:
                npc.observe(facts)
            return
        scheduler = intake.scheduler
        is_in_bulk = column.report(listed, scheduler)
        if not is_in_bulk:
            checked = [(at, npcs[at]._changes({which: listed[at]})) for at in column.differences(listed)]
            for at, changes in checked:
                if changes:
                    npcs[at]._take(changes)
                    column.read(at)
        for other in chain.from_iterable(self._columns.values()):
            other.is_current &= other.name != name or (other is column and not is_in_bulk)
        self._observations = scheduler.observations

    def _column(self, ref: Ref, ids: list[NpcId]) -> _Column:
        scheduler = self._intake.scheduler
        if self._intake.busy or self._regroupings != scheduler.regroupings:
            self._columns, self._regroupings = {}, -1 if self._intake.busy else scheduler.regroupings
        if self._observations != scheduler.observations:  # an NPC has been told something directly
            for outdated in chain.from_iterable(self._columns.values()):
                outdated.is_current = False
        kept = self._columns.setdefault(ref, [])
        for column in kept:
            if column.ids == ids:
                return column
        kept[:] = [_Column(ref, ids.copy(), self._find(ids)), *kept[: _MOST_KEPT - 1]]
        return kept[0]

    def _find(self, ids: list[NpcId]) -> list[Npc]:
        try:
            npcs = list(map(self._npcs.__getitem__, ids))
        except KeyError as missing:
            raise unknown_npc(missing.args[0], self._npcs) from None
        except TypeError:
            raise UsageError(f"ids are strings or integers, not {ids!r:.80}") from None
        if len(set(ids)) < len(ids):
            raise UsageError(f"the NPC {Counter(ids).most_common(1)[0][0]!r} is among the ids twice")
        return npcs


def _as_list(items: Any, role: str) -> list[Any]:
    if type(items) is list:
        return items
    if not isinstance(items, Iterable) or isinstance(items, str) or getattr(items, "ndim", 1) == 0:
        raise UsageError(f"{role} is a list or an array, with an item for each NPC, not {items!r:.80}")
    if role == "values" and isinstance(items, Mapping | Set):
        raise UsageError("values are in the order of the ids; for a dict, write observe(fact, found, found.values())")
    if not hasattr(items, "tolist"):
        return list(items)
    return list(map(tuple, items.tolist()) if getattr(items, "ndim", 1) == 2 else items.tolist())
