"""The one mutable state on which a search runs. Backtracking undoes its trail, so no state is ever copied."""

from collections import deque
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from retinue.model.refs import Ref, ThingPart
from retinue.model.values import HasId
from retinue.planners.htn.language import Function, State
from retinue.planners.htn.predicted_tables import PredictedTables
from retinue.planners.htn.slots import outermost, ref_of, refs_of
from retinue.planners.htn.state_facts import StateFacts
from retinue.planners.htn.states import classes_for
from retinue.planners.htn.tables import (
    ABSENT,
    ATOMIC,
    DICTS,
    UNREAD,
    LoggedTable,
    Name,
    Slot,
    Table,
    clone,
    is_immutable,
)

_MOST_SWITCHED = 32
"""With more tables than this, switching the log on for each operator costs more than leaving it on."""
CONTAINERS = (list, dict, deque)
"""What a method's changes are undone in. Other objects are dear to copy, and a copy of a set may change its order."""
_peek, _poke, _set = dict.get, dict.__setitem__, object.__setattr__


class Workspace:
    """`reads` has the slots that were read of `base`. If it is `logged`, `log` has every read since it was emptied."""

    __slots__ = (
        "_dicts",
        "_facts",
        "_table_class",
        "base",
        "handles",
        "has_nested",
        "is_all_keyed",
        "kinds",
        "log",
        "logs_methods",
        "mutables",
        "new_dicts",
        "reads",
        "state",
        "state_class",
        "tables",
        "trail",
        "variables",
    )

    def __init__(
        self, base: dict[str, Any], tables: PredictedTables | None, state_class: type, logged: bool = False
    ) -> None:
        self.base, self.tables, self.state_class, self.logs_methods = base, tables, state_class, True
        self.log: dict[Any, None] = tables.log if tables and logged else {}
        self._facts: StateFacts | None = None
        self.reads: dict[Any, None] = {}
        self.trail: list[tuple[Any, Any, Any]] = []
        self.handles: Collection[str] = ()
        self.kinds: Any = None
        """The variables that hold static data. Among the facts, its name stands for it."""
        self.mutables: dict[Slot, None] = {}
        """Where lists and the like are, which can change with no write that the trail would see."""
        self.new_dicts: list[tuple[Table, Any]] = []
        self._table_class = table = LoggedTable if logged else Table
        keyed = {name: table(self, name, value) for name, value in base.items() if type(value) in DICTS}
        self.variables = table(self, None, base)
        dict.update(self.variables, keyed)
        self._dicts = [self.variables, *keyed.values()]
        self.has_nested, self.is_all_keyed = False, len(keyed) == len(base) and not tables
        self.state: Any = object.__new__(classes_for(state_class)[0 if self.is_all_keyed else 1 + logged])
        _set(self.state, "__dict__", self.variables)

    @property
    def facts(self) -> StateFacts:
        if self._facts is None:
            self._facts = StateFacts(self, self.variables, self.tables)
            self._facts.kinds = self.kinds or {}
        return self._facts

    @property
    def is_asked(self) -> bool:
        """Whether a function may need more of its state than the variables: `state[...]`, or a table."""
        return self._facts is not None or self.tables is not None

    def expect_any_variable(self) -> None:
        self.is_all_keyed = False
        self.set_logging(self._table_class is LoggedTable)

    def log_operators_only(self) -> None:
        """From here on, only a method's first read of each key runs Python code, as if it never was logged."""
        self.logs_methods = False
        self.set_logging(False)

    def set_logging(self, is_on: bool) -> None:
        if not is_on and self._table_class is LoggedTable and len(self._dicts) > _MOST_SWITCHED:
            self.logs_methods = is_on = True
        self._table_class = kind = LoggedTable if is_on else Table
        for table in self._dicts:
            table.__class__ = kind
        if not self.is_all_keyed:
            _set(self.state, "__class__", classes_for(self.state_class)[1 + is_on])

    def beside(self, base: dict[str, Any]) -> "Workspace":
        """A new one on those variables, with the tables as they are here."""
        return Workspace(base, self.tables and self.tables.apart(), self.state_class)

    def edit(self, ref: ThingPart, value: Any) -> None:
        """Predict a field of a thing."""
        assert self.tables is not None
        self.trail.append((self.tables, ref.fact, view := self.tables[ref.fact]))
        self.tables[ref.fact] = ref.written_in(view, value)

    def apply(self, operator: Function, args: Any) -> bool:
        """Run an operator. If it declines, the caller undoes what it may have written."""
        if self.mutables or self.new_dicts:
            self.protect_mutables()
        result = operator(self.state, *args)
        if result is not self.state and not self.take_over(result):
            return False
        if self.new_dicts:
            self.take_in_new_dicts()
        return True

    def take_over(self, result: Any) -> bool:
        """Become the copy of the state that an operator has returned. False if that is no state."""
        if not isinstance(result, State | self.state_class):
            return False
        for name, value in vars(result).items():
            if name != "__name__" and differs(self.variables.get(name, ABSENT), value):
                setattr(self.state, name, value)
        return True

    def protect_mutables(self, kinds: Any = object) -> None:
        """Give the next function copies of those of these kinds."""
        self.take_in_new_dicts()
        for name, key in self.mutables:
            table = self._table_named(name)
            if table is not None and isinstance(value := _peek(table, key), kinds) and _is_mutable(value):
                self.trail.append((table, key, value))
                _poke(table, key, clone(value))

    def undo(self, mark: int) -> None:
        trail = self.trail
        while len(trail) > mark:
            table, key, old = trail.pop()
            table.restore(key, old)
            if type(old) is dict and key is not ABSENT:
                self.new_dicts.append((table, key))

    def adopt(self, table: Table, key: Any, value: Any) -> Any:
        """What a domain function gets on its first read of a container."""
        if type(value) in DICTS and key is not None:
            outer = table.name
            name = key if outer is None else (outer, key) if type(outer) is str else (*outer, key)
            self._dicts.append(inner := self._table_class(self, name, value))
            self.has_nested |= outer is not None
            return inner
        if is_immutable(value):
            return value
        self.mutables[table.name, key] = None
        return clone(value)

    def assigned(self, table: Table, key: Any, value: Any) -> None:
        if isinstance(value, HasId):
            _poke(table, key, value.id)
        elif (type(value) in DICTS or isinstance(value, Table)) and key is not None:
            self.new_dicts.append((table, key))
        elif not is_immutable(value):
            self.mutables[table.name, key] = None

    def take_in_new_dicts(self) -> None:
        """Make tables of the dicts that a function has assigned, now that it has done with them."""
        slots, self.new_dicts = self.new_dicts, []
        for table, key in slots:
            if type(value := _peek(table, key)) in DICTS or isinstance(value, Table):
                if isinstance(value, Table) and ref_of((value.name, None)) == ref_of((table.name, key)):
                    continue
                _poke(table, key, self.adopt(table, key, clone(value)))

    def refs_read(self, stored: Mapping[str, Any], among: Iterable[Slot] | None = None) -> list[Ref]:
        """The facts of `stored` that were read."""
        return [
            fact if fact in self.handles else ref
            for ref in refs_of(self.reads if among is None else among, self.base)
            if (fact := ref if isinstance(ref, str) else ref.fact) in stored
        ]

    def written(self, mark: int, with_mutables: bool = False) -> dict[Slot, Any]:
        """A copy of what is now in the slots that the trail has from `mark` on."""
        written: dict[Slot, Any] = {}
        entries, has_keys, has_wholes = self.trail[mark:], False, self.has_nested
        if with_mutables:
            slots = [(self._table_named(name), key) for name, key in self.mutables]
            entries += [
                (table, key, None) for table, key in slots if table is not None and _is_mutable(_peek(table, key))
            ]
        for table, key, _ in entries:
            if table is self.tables:
                continue
            name = table.name
            if key is ABSENT or key is None:
                if name is not None:
                    written[name, None], has_wholes = clone(table), True
            elif type(value := _peek(table, key)) in ATOMIC:
                written[name, key] = value
            elif self._table_named(name) is table:
                written[name, key] = _unread_copy(value)
            if name is None:
                has_wholes = True
            else:
                has_keys = True
        return outermost(written) if has_keys and has_wholes and len(written) > 1 else written

    def _table_named(self, name: Name) -> Table | None:
        """The one that is there now, as another dict may have taken its place."""
        found: Any = self.variables
        for part in () if name is None else (name,) if type(name) is str else name:
            found = _peek(found, part) if isinstance(found, Table) else None
        return found if isinstance(found, Table) else None

    def writes(self, mark: int = 0) -> dict[Ref, Any]:
        """The new value of each place that has been written since the trail had that length."""
        if len(self.trail) <= mark:
            return {}
        before = {}
        for table, key, old in reversed(self.trail[mark:]):
            if table is not self.tables and key is not ABSENT:
                before[table.name, key] = table._base.get(key) if old is UNREAD else old
        return {
            ref_of(slot): new
            for slot, new in self.written(mark).items()
            if is_immutable(new) or slot not in before or differs(_unread_copy(before[slot]), new)
        }


def _is_mutable(value: Any) -> bool:
    return not isinstance(value, Table) and not is_immutable(value)


def _unread_copy(value: Any) -> Any:
    """A copy that does not count as a read."""
    if not isinstance(value, Table):
        return clone(value)
    entries = dict(dict.items(value)) if value._whole else {**value._base, **dict(dict.items(value))}
    return {key: item if type(item) in ATOMIC else _unread_copy(item) for key, item in entries.items()}


def workspace_of(state: Any) -> Workspace:
    space: Workspace = state.__dict__._space
    return space


def differs(old: Any, new: Any) -> bool:
    """The order of a dict counts, since methods iterate over it."""
    try:
        return bool(old != new) or (isinstance(new, dict) and list(old) != list(new))
    except ValueError:  # an array has no one answer
        return True
