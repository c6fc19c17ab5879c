"""The one mutable state on which a search runs. Backtracking undoes its trail, so no state is ever copied."""

from collections.abc import Iterable, Mapping
from typing import Any

from retinue.model.errors import UsageError
from retinue.model.rows import Rows
from retinue.model.values import HasId, Ref
from retinue.planners.htn.language import Function, State
from retinue.planners.htn.predicted_tables import PredictedTables
from retinue.planners.htn.state_facts import StateFacts
from retinue.planners.htn.tables import ABSENT, DICTS, UNREAD, LoggedTable, Table, clone, is_immutable


class _KeyedState(State):  # type: ignore[misc]
    """A GTPyhop state whose `__dict__` is a `Table`. `state[search]` asks anything of it."""

    __iter__ = None  # __getitem__ alone would make it iterable

    def __getitem__(self, question: object) -> Any:
        return workspace_of(self).facts.ask(question)

    @property
    def __name__(self) -> str:
        return "state"

    def __setattr__(self, name: str, value: Any) -> None:
        self.__dict__[name] = value

    def __delattr__(self, name: str) -> None:
        del self.__dict__[name]

    def __deepcopy__(self, memo: object) -> Any:
        return State("state", **clone(self.__dict__.copy()))


class _MixedState(_KeyedState):
    """Also sees the first read of a variable that has no keys. A `__getattr__` slows every read, so it is apart."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__[name]
        except KeyError:
            raise AttributeError(f"the state has no variable {name!r}; declare it as a Fact") from None


class _StateWithTables(_MixedState):
    """Tables are no variables, so nothing that goes through the variables copies or reads a whole one."""

    def __getattr__(self, name: str) -> Any:
        space = workspace_of(self)
        return Rows(space.facts, name) if name in (space.tables or ()) else super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in (workspace_of(self).tables or ()):
            raise UsageError(f"an operator cannot assign to the table {name}; give its Action effects on a target")
        self.__dict__[name] = value


class _LoggedState(_StateWithTables):
    def __getattribute__(self, name: str) -> Any:
        if name != "__dict__":
            _attribute(self, "__dict__")._space.log[None, name] = None
        return _attribute(self, name)


_attribute = object.__getattribute__


class Workspace:
    """`reads` has what was read of `base`. If it is `logged`, `log` has every read since someone last emptied that."""

    __slots__ = ("_facts", "_mutables", "_plain_state", "base", "log", "reads", "state", "tables", "trail", "variables")

    def __init__(self, base: dict[str, Any], tables: PredictedTables | None = None, logged: bool = False) -> None:
        self.base, self.tables = base, tables
        self.log: dict[Any, None] = tables.log if tables and logged else {}
        self._facts: StateFacts | None = None
        self.reads: dict[Any, None] = {}
        self.trail: list[tuple[Any, Any, Any]] = []
        self._mutables: dict[tuple[int, Any], tuple[Table, Any]] = {}
        table = LoggedTable if logged else Table
        keyed = {name: table(self, name, value) for name, value in base.items() if type(value) in DICTS}
        self.variables = table(self, None, base)
        dict.update(self.variables, keyed)
        self._plain_state = _StateWithTables if tables else _KeyedState if len(keyed) == len(base) else _MixedState
        self.state: Any = object.__new__(_LoggedState if logged else self._plain_state)
        object.__setattr__(self.state, "__dict__", self.variables)

    @property
    def facts(self) -> StateFacts:
        if self._facts is None:
            self._facts = StateFacts(self, self.variables, self.tables)
        return self._facts

    def stop_logging(self) -> None:
        """From here on, only the first read of each variable's key runs Python code, as if it never was logged."""
        tables = [self.variables, *dict.values(self.variables), *(entry[2] for entry in self.trail)]
        for table in tables:
            if type(table) is LoggedTable:
                object.__setattr__(table, "__class__", Table)
        object.__setattr__(self.state, "__class__", self._plain_state)

    def beside(self, base: dict[str, Any]) -> "Workspace":
        """A new one on those variables, with the tables as they are here."""
        return Workspace(base, self.tables and self.tables.apart())

    def edit(self, table: str, key: Any, value: Any) -> None:
        """Predict a field of a thing."""
        assert self.tables is not None
        self.trail.append((self.tables, table, view := self.tables[table]))
        self.tables[table] = view.with_entry(key, value)

    def apply(self, operator: Function, args: Any) -> bool:
        """Run an operator. If it declines, the caller undoes what it may have written."""
        for table, key in list(self._mutables.values()) if self._mutables else ():
            # A list or set can change with no write that the trail would see, so the operator gets a copy.
            value = dict.get(table, key)
            if not isinstance(value, Table) and not is_immutable(value):
                table[key] = clone(value)
        result = operator(self.state, *args)
        if result is self.state:
            return True
        if not isinstance(result, State):
            return False
        for name, value in vars(result).items():
            if name != "__name__" and _differs(self.variables.get(name, ABSENT), value):
                self.variables[name] = value
        return True

    def undo(self, mark: int) -> None:
        trail = self.trail
        while len(trail) > mark:
            table, key, old = trail.pop()
            table.restore(key, old)

    def adopt(self, table: Table, key: Any, value: Any) -> Any:
        """What a domain function gets on its first read of a container."""
        if not self.note(table, key, value):
            return value
        self.trail.append((table, key, UNREAD))
        return clone(value)

    def note(self, table: Table, key: Any, value: Any) -> bool:
        """Remember a slot that holds something mutable, and say whether this is one."""
        if is_immutable(value):
            return False
        if isinstance(value, HasId):
            dict.__setitem__(table, key, value.id)
            return False
        self._mutables[id(table), key] = (table, key)
        return True

    def refs_read(self, stored: Mapping[str, Any], among: Iterable[Any] | None = None) -> list[Ref]:
        """The facts of `stored` that were read. Reaching a keyed fact is no read until a key is asked for."""
        refs: list[Ref] = []
        for read in self.reads if among is None else among:
            if read is None:
                refs += [name for name, value in stored.items() if name in self.base and type(value) not in DICTS]
            elif type(read) is str:
                refs.append(read)
            elif read[0] is not None:
                refs.append(read if type(stored[read[0]]) in DICTS and read[1] is not None else read[0])
            elif read[1] in self.base and read[1] in stored and type(stored[read[1]]) not in DICTS:
                refs.append(read[1])
        return refs

    def writes(self) -> dict[tuple[str, Any], Any]:
        """The new value of each `(variable, key)` that was written. A key of None is the whole variable."""
        written: dict[tuple[str, Any], Any] = {}
        for table, key, _ in self.trail:
            if table is self.tables:
                continue
            if table.name is None or key is ABSENT or key is None:
                name = table.name or key
                if name is not ABSENT:
                    written[name, None] = clone(dict.get(self.variables, name))
            else:
                value = dict.get(table, key)
                if is_immutable(value) or _differs(self.base[table.name].get(key), value):
                    written[table.name, key] = value
        for name in [name for name, key in written if key is None]:
            value = written[name, None]
            written = {place: new for place, new in written.items() if place[0] != name}
            if is_immutable(value) or _differs(self.base.get(name), value):
                written[name, None] = value
        return written


def workspace_of(state: Any) -> Workspace:
    space: Workspace = state.__dict__._space
    return space


def _differs(old: Any, new: Any) -> bool:
    """The order of a dict counts, since methods iterate over it."""
    return bool(old != new) or (isinstance(new, dict) and list(old) != list(new))
